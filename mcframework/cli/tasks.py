"""From a name to an environment, and the settings that suit it."""

import contextlib
import difflib
import importlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import attrs

import mcframework as mc
from mcframework._support.roles import has_model, is_gymnasium

_COMPILED_STEPS, _OWN_STEPS, _STEPPED_STEPS = 10_000_000, 1_000_000, 40_000
_IN_PYTHON = "Do that in a Python file, and give it as module:name."
_BUILT_IN: dict[str, Callable[[], object]] = {
    "gridworld": mc.envs.GridWorld,
    "blackjack": mc.envs.Blackjack,
    "racetrack": mc.envs.Racetrack,
}


class Task(NamedTuple):
    """An environment, with its default discount and budget."""

    env: Any
    gamma: float
    budget: dict[str, int]
    textbook: bool = False


def find_task(
    name: str, slip: float | None, action_mask: bool, legend: dict[str, str] | None
) -> Task:
    """A built-in task, a map file, the user's own or a Gymnasium task, in that order."""
    path = Path(os.path.expanduser(name))
    is_map = name not in _BUILT_IN and path.exists() and not path.is_dir()
    if legend and not is_map:
        raise ValueError(f"--legend does not apply to {name}, only to map files.")
    own = None
    if name in _BUILT_IN or is_map:
        env = _read_map(path, legend) if is_map else _BUILT_IN[name]()
    else:
        env = own = _imported(name)
    if env is None or is_gymnasium(env):
        env = _gymnasium(name if env is None else env, action_mask)
    elif action_mask:
        raise ValueError(f"--action-mask does not apply to {name}, only to Gymnasium tasks.")
    elif not hasattr(env, "observe") and not has_model(env):
        try:
            env = mc.tabulate(env)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{error} {_IN_PYTHON}") from None
    if slip is not None:
        if not isinstance(env, mc.envs.GridWorld):
            raise ValueError(f"--slip does not apply to {name}, only to gridworld and map files.")
        env = attrs.evolve(env, slip=slip)
    if name == "gridworld":
        return Task(env, 0.9, {"episodes": 10_000}, textbook=True)
    gamma = 1.0 if name.lower().partition("-v")[0] == "blackjack" else 0.99
    if isinstance(env, mc.GymEnvironment):
        return Task(env, gamma, {"steps": _STEPPED_STEPS})
    quick = own is None or isinstance(env, mc.TabularMDP)
    return Task(env, gamma, {"steps": _COMPILED_STEPS if quick else _OWN_STEPS})


def _read_map(path: Path, legend: dict[str, str] | None) -> mc.envs.GridWorld:
    try:
        return mc.envs.GridWorld(path.read_text(encoding="utf-8"), legend=legend)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save the map as UTF-8.") from None
    except ValueError as error:
        message = re.sub(r"legend=\{.(.).: '(\w+)'\}", r"--legend '\1=\2'", str(error))
        raise ValueError(f"{path}: {message}") from None


def _imported(name: str) -> Any:
    """What `module:name` or `file.py:name` names, called if it is a class or a function."""
    place, _, attribute = name.rpartition(":")
    if not place:
        return None
    file = Path(place).expanduser()
    folder, module_name = (file.parent, file.stem) if file.suffix == ".py" else (Path(), place)
    sys.path.insert(0, str(folder.resolve()))
    if not attribute.isidentifier():
        return None
    module = importlib.import_module(module_name)
    if not hasattr(module, attribute):
        # Gymnasium reads `module:id` as an id that the module registers.
        registry = getattr(sys.modules.get("gymnasium"), "registry", {})
        if any(spec.name == attribute for spec in registry.values()):
            return None
        near = difflib.get_close_matches(attribute, dir(module), n=1)
        hint = f" Did you mean {near[0]}?" if near else ""
        raise ValueError(f"{module} has no {attribute!r}.{hint} Name an environment in it.")
    made = getattr(module, attribute)
    if isinstance(made, type) or (callable(made) and not hasattr(made, "step")):
        made = made()
    if not (hasattr(made, "step") or has_model(made)):
        raise TypeError(
            f"{name} gives {made!r:.80}, which is not an environment. Name one, or a class or a "
            "function that makes one without arguments."
        )
    return made


def _gymnasium(name: Any, action_mask: bool) -> object:
    import gymnasium

    try:
        return mc.from_gymnasium(name, action_mask=action_mask)
    except ValueError as error:
        if not isinstance(name, str) and not action_mask:
            # Spaces that are too large to number may hold few states that can be reached.
            with contextlib.suppress(TypeError, ValueError):
                return mc.tabulate(name)
        raise ValueError(f"{error} {_IN_PYTHON}") from None
    except gymnasium.error.Error as error:
        unknown = isinstance(error, gymnasium.error.UnregisteredEnv) or "Malformed" in str(error)
        if not unknown:
            raise ValueError(str(error)) from None
    names = {known.lower(): known for known in (*gymnasium.registry, *_BUILT_IN)}
    near = [names[match] for match in difflib.get_close_matches(name.lower(), names, n=2)]
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    raise ValueError(
        f"There is no task or file called {name!r}.{hint} Give {', '.join(_BUILT_IN)}, a Gymnasium "
        "id such as FrozenLake-v1, the path of a map, or module:name."
    )
