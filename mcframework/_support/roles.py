"""The type checker's complaints about components, at run time, for those who don't run one."""

import difflib
import functools
import inspect
import itertools
import numbers
import sys
from collections.abc import Callable, Sized
from typing import Any, NamedTuple


class Role(NamedTuple):
    noun: str
    attributes: tuple[str, ...]
    methods: dict[str, tuple[str, ...]]


ROLES = {
    "agent": Role(
        "an agent",
        ("gamma",),
        {
            "initial": ("n_states", "n_actions"),
            "probabilities": ("actions", "out"),
            "learn": ("memory", "episode"),
        },
    ),
    "environment": Role(
        "an environment",
        ("n_states", "n_actions"),
        {"reset": ("rng",), "step": ("state", "action", "rng"), "observe": ("state",)},
    ),
    "estimator": Role(
        "an estimator", (), {"initial": (), "update": ("estimate", "target", "weight")}
    ),
    "policy": Role("a policy", (), {"probabilities": ("actions", "out")}),
    "returns": Role("a return", ("weighted",), {"correct": ("target", "decision")}),
}

_OPTIONAL: dict[str, dict[str, Any]] = {
    "agent": {"learn_step": Callable},
    "environment": {
        "legal_actions": Callable,
        "max_steps": numbers.Integral,
        "state_labels": Sized,
        "action_labels": Sized,
    },
    "estimator": {"takes_weights": bool},
}
_OPTIONAL_METHODS: dict[str, dict[str, tuple[str, ...]]] = {
    "agent": {"learn_step": ("memory", "step")},
    "environment": {"legal_actions": ("state",)},
}


def name_of(component: object) -> str:
    """What to call a component in a message."""
    return str(getattr(component, "__qualname__", type(component).__name__))


def role_of(component: object) -> str | None:
    """The role whose methods `component` has, if any."""
    for role, needs in ROLES.items():
        if all(callable(getattr(component, method, None)) for method in needs.methods):
            return role
    return None


def has_model(env: object) -> bool:
    """Whether `env` offers its own table, through a `model` method."""
    return callable(getattr(env, "model", None))


def is_gymnasium(env: object) -> bool:
    """Whether `env` is a Gymnasium task or wrapper. Gymnasium is not imported to find out."""
    gymnasium = sys.modules.get("gymnasium")
    return gymnasium is not None and isinstance(env, gymnasium.Env)


def require(component: object, role: str, where: str) -> None:
    """Raise a TypeError that says what keeps `component` from playing `role`."""
    needs, name = ROLES[role], name_of(component)
    opening = f"{where} must be {needs.noun}, but"
    if isinstance(component, type):
        raise TypeError(f"{opening} it is the class {name}. Call it: {name}(...).")
    if role == "environment":
        _require_own_kind(component, opening)
    _require_spelling(component, role, where)
    # An agent that lacks a method may still have all of a policy's.
    meant = any(hasattr(component, member) for member in needs.attributes)
    if (actual := role_of(component)) not in (role, None) and not meant:
        raise TypeError(f"{opening} {name} is {ROLES[actual or ''].noun}. Pass it as that.")
    for member in (*needs.methods, *needs.attributes):
        if not hasattr(component, member):
            near = difflib.get_close_matches(member, dir(component), n=1, cutoff=0.75)
            hint = f" Is `{near[0]}` a misspelling?" if near else ""
            wanted = _written(member, needs.methods[member]) if member in needs.methods else member
            raise TypeError(f"{opening} {component!r:.60} has no `{member}`. Add `{wanted}`.{hint}")
    for method, parameters in (needs.methods | _OPTIONAL_METHODS.get(role, {})).items():
        function = getattr(getattr(component, method, None), "__func__", None)
        if function is not None and not _takes(function, 1 + len(parameters)):
            raise TypeError(
                f"{opening} {name}.{method} takes {inspect.signature(function)}. "
                f"Write `{_written(method, parameters)}`."
            )


def _require_own_kind(env: object, opening: str) -> None:
    if isinstance(env, str) or is_gymnasium(env):
        raise TypeError(f"{opening} it is {env!r}. Wrap it in from_gymnasium(...).")
    step = getattr(getattr(env, "step", None), "__func__", None)
    if step and _takes(step, 2) and hasattr(env, "reset") and not hasattr(env, "observe"):
        actions = "" if hasattr(env, "action_space") else ", actions=[...]"
        raise TypeError(
            f"{opening} {name_of(env)} keeps its state to itself, behind `reset()` and "
            f"`step(action)`. Pass its exact model, tabulate(env{actions})."
        )


def _require_spelling(component: object, role: str, where: str) -> None:
    """An optional member under a slightly wrong name would be ignored without a word."""
    for name, wanted in _misspellings(tuple(dir(component)), role):
        kind = _OPTIONAL[role][wanted]
        if not hasattr(component, wanted) and isinstance(getattr(component, name, None), kind):
            raise TypeError(
                f"{where}, {name_of(component)}, has `{name}`, which would be ignored. Did you "
                f"mean `{wanted}`? If it is something else, rename it `_{name}`."
            )


@functools.lru_cache(maxsize=256)
def _misspellings(names: tuple[str, ...], role: str) -> list[tuple[str, str]]:
    """Each name that is about a letter from an optional member's, apart from case and `_`."""
    found = []
    for wanted, name in itertools.product(_OPTIONAL.get(role, ()), names):
        one, other = (text.lower().replace("_", "") for text in (name, wanted))
        near = abs(len(one) - len(other)) <= 1 and not name.startswith("_")
        if near and difflib.SequenceMatcher(None, one, other).ratio() > 0.85:
            found.append((name, wanted))
    return found


def require_function_of_state(function: Callable[..., object], where: str) -> None:
    """Refuse a plain function that cannot be called with one state."""
    if inspect.isfunction(function) and not _takes.__wrapped__(function, 1):
        raise TypeError(
            f"{where}, {name_of(function)}, takes {inspect.signature(function)}. Write it to take "
            "only the state; to act at random, return {action: probability}."
        )


def plays(role: str) -> Callable[[object, object, object], None]:
    """An attrs validator that applies `require`."""
    return lambda owner, field, value: require(
        value, role, f"{name_of(owner)}'s {getattr(field, 'name', role)}"
    )


def _written(method: str, parameters: tuple[str, ...]) -> str:
    return f"def {method}({', '.join(('self', *parameters))})"


@functools.lru_cache(maxsize=1024)
def _takes(function: Callable[..., object], n_arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(n_arguments))
    except TypeError:
        return False
    return True
