"""A policy given in the user's own states and actions: a function, or a mapping."""

import contextlib
import inspect
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from mcframework._support import origins
from mcframework._support.labels import Listed, Span, key, labels_of
from mcframework._support.observing import observes_itself
from mcframework._support.packed_states import fitted
from mcframework._support.purity import reach
from mcframework._support.roles import name_of
from mcframework.agents.fixed_policies.answers import choices, column_of
from mcframework.agents.fixed_policies.learned import is_learned, keep_legal, scores_of
from mcframework.envs.simulator import Simulator, UnmetError, rules_of
from mcframework.envs.tabulate.observed import Observed
from mcframework.protocols import ActionValues, FloatArray, IntArray, Labels

PolicyFunction: TypeAlias = Callable[[Any], object]
"""From what `run.act` takes to an action, or to a mapping from actions to their probabilities."""

_NOT_COMPILED = "only a function that you wrote, of an environment's own states, compiles"


@attrs.frozen
class Entries:
    """A copy of a mapping from states, as a function."""

    entries: dict[Hashable, object] = attrs.field(repr=lambda entries: f"<{len(entries):,} states>")
    name: str

    def __call__(self, state: object) -> object:
        try:
            return self.entries[key(state)]
        except KeyError:
            raise ValueError(
                f"{self.name} does not cover the state {state!r:.200}. Add it. The keys of a "
                "mapping or a pandas object are states. For table rows give an array, and for a "
                "Series indexed by state and action, its `unstack()`."
            ) from None


@attrs.frozen(eq=False)
class BestAction:
    """What `act` does where nothing is labelled, in a form that compiles.

    Attributes:
        scores: (S, A): the first legal action with the highest of these is taken.
    """

    observe: Callable[[Any], Any]
    legal_actions: Callable[[Any], Iterable[int]] | None
    scores: FloatArray = attrs.field(repr=False)
    best: IntArray = attrs.field(init=False, repr=False)

    @best.default
    def _best(self) -> IntArray:
        return np.asarray(self.scores.argmax(axis=1))

    def __call__(self, state: object) -> int:
        row = self.observe(state)
        if not 0 <= row < len(self.best):
            raise KeyError(f"The state {state!r:.200} has the row {row}, which the tables lack.")
        if self.legal_actions is None:
            return int(self.best[row])
        best = -1
        for action in self.legal_actions(state):
            if best < 0 or self.scores[row, action] > self.scores[row, best]:
                best = int(action)
        return best


@attrs.frozen
class FunctionPolicy:
    """Acts by a function, in whichever environment it finds itself.

    Attributes:
        function: What the user gave.
        name: What messages call it.
        steady: It is known to give the same answer whenever it is asked.
    """

    function: PolicyFunction
    name: str = attrs.field(repr=False)
    steady: bool = attrs.field(default=False, repr=False)
    python_only = "it has not been told its environment; give the agent `in_terms_of`"
    reads_state = True

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        prepared = getattr(getattr(actions.scene, "env", None), "prepared", {})
        if id(self) not in prepared:
            prepared[id(self)] = self, self.bound_to(environment_of(actions.scene))
        prepared[id(self)][1].probabilities(actions, out)

    def bound_to(self, env: Any) -> "BoundFunction":
        """The same policy, for one environment. Without one, states and actions are numbers."""
        states, actions = labels_of(env)
        if isinstance(states, Observed):
            self._require_one_answer_a_row(states)
        rules = rules_of(env) if isinstance(env, Simulator) else None
        listed = tuple(actions.labels) if isinstance(actions, Listed) else None
        compiles = states is None and (actions is None or listed is not None)
        if states is None and (env is None or observes_itself(env)):
            states = Span(getattr(env, "n_states", 0))
        steady = self.steady or env is None or (self.is_pure(states) and keeps_no_state(env))
        if rules:
            compiles = rules.actions is None
            steady &= rules.actions is None or rules.observe is None
        held = _Held(self.function, rules and rules.observe)
        compiles &= _is_users(self.function) or isinstance(self.function, BestAction)
        example = _example_state(env) if steady and states is None else None
        yields = hasattr(env, "legal_actions") and is_learned(self.function)
        return BoundFunction(
            held, self.name, states, actions, listed, steady, compiles, example, yields
        )

    def _require_one_answer_a_row(self, labels: Observed) -> None:
        """Only one state of each row will be asked about."""
        for first, *others in labels.states.values():
            for other in others:
                if self._answer(first) != self._answer(other):
                    raise ValueError(
                        f"{self.name} acts differently in {first!r:.80} and {other!r:.80}, which "
                        "share a row. Make `observe` tell them apart, or use `evaluate` on the "
                        "environment itself."
                    )

    def _answer(self, state: object) -> object:
        try:
            return key(choices(self.function(state), None, self.name, state))
        except Exception:
            return None  # A failure matters only if its state is reached.

    def is_pure(self, states: Labels[Any] | None) -> bool:
        """Whether the function's answer surely depends on nothing but its argument."""
        labels = states.labels if type(states) is Listed else ()
        kinds = {type(state): state for state in labels}
        return self.steady or reach([self.function, *kinds.values()]).pure


class _Held(NamedTuple):
    """In a field of its own, a function would be taken for a schedule."""

    function: PolicyFunction
    observe: Any


@attrs.frozen
class BoundFunction:
    """Acts by a function in one environment.

    Attributes:
        held: The function, and a `Simulator`'s way from its state to the function's argument.
        states: The state of each row, where the row tells all that the function is given.
        actions: The action of each column, unless that is the column itself.
        listed: The same as a tuple, for compiled code.
        steady: Its answer for a state never changes during a run.
        compiles: Compiled code has the function's argument, and can read its answer.
        example: A state, if the function is steady and compiled code can pass it such states.
        yields: It was learned, so where its action is not legal it takes its best legal one.
    """

    held: _Held
    name: str
    states: Labels[Any] | None
    actions: Labels[Any] | None
    listed: tuple[object, ...] | None
    steady: bool
    compiles: bool
    example: object
    yields: bool

    @property
    def function(self) -> PolicyFunction:
        return self.held.function

    @property
    def python_only(self) -> str | None:
        return None if self.compiles else _NOT_COMPILED

    @property
    def reads_state(self) -> bool:
        return self.states is None and self.example is None

    @property
    def needs_compiled_state(self) -> bool:
        return not isinstance(self.states, Span)

    @property
    def same_by(self) -> str | None:
        """What its answers can be remembered by, if it has to run in Python."""
        if self.states is None:
            return None if self.example is None else "state"
        return "row" if self.steady else None

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        scene: Any = actions.scene
        # Compiled arrays have no such method. There, any trouble hands the episode to Python.
        if hasattr(out, "tolist"):
            self.answer(self._state(scene, actions.state), actions.ids.tolist(), out)
        else:
            state = scene.look()
            seen = state if self.held.observe is None else self.held.observe(state)
            self._compiled(self.function(seen), actions, out)

    def _compiled(self, chosen: Any, actions: ActionValues, out: FloatArray) -> None:
        """`chosen` is an action, or the compiler's `Lookup` for a dictionary of probabilities."""
        total = 0.0
        for i in range(len(out)):
            action = actions.ids[i] if self.listed is None else self.listed[actions.ids[i]]
            if not hasattr(chosen, "found"):
                out[i] = 1.0 if action == chosen else 0.0
            else:
                out[i] = chosen[action] if action in chosen else 0.0  # noqa: SIM401
            total += out[i]
        if hasattr(chosen, "found") and not abs(sum(chosen.found) - total) < 1e-12:
            raise ValueError

    def _state(self, scene: Any, row: int) -> object:
        if self.states is None:
            return scene.look()
        if not self.steady and scene is not None:
            scene.look()  # So that the loop asks again at each step.
        return self.states.label(row)

    def answer(self, state: object, ids: list[int], out: FloatArray) -> None:
        """Write the probability of each of the legal columns `ids`."""
        out.fill(0)
        try:
            chosen = self.held.function(state)
        except UnmetError:
            out[0] = 1
            return
        scores = None
        for action, probability in choices(chosen, self.actions, self.name, state):
            column = column_of(action, self.actions)
            if column in ids:
                out[ids.index(column)] = probability
                continue
            if self.yields and scores is None:
                legal = ids if self.actions is None else [*map(self.actions.label, ids)]
                scores = scores_of(self.function, [state], legal)[0]
            # With neither action known to the other side, it was learned in another task.
            if scores is None or (column is None and scores.max() == -np.inf):
                raise _not_legal(self, state, action, ids)
        if scores is not None:
            keep_legal(out, scores)


def environment_of(scene: object) -> object:
    """The user's environment, in Python. None outside a run."""
    return getattr(getattr(scene, "env", None), "bridged", None)


def keeps_no_state(env: object) -> bool:
    """Whether playing `env` surely changes nothing that a policy reads, nor a class's size."""
    if isinstance(env, Simulator):
        return reach(rules_of(env)).pure
    methods = ("reset", "reset_anywhere", "step", "observe", "legal_actions", "n_states")
    return reach([env], methods).pure


def _is_users(function: object) -> bool:
    """Whether calling it runs Python code that is neither a library's nor ours."""
    called = function if inspect.isroutine(function) else type(function).__call__
    called = getattr(called, "__func__", called)
    return (
        inspect.isfunction(called) and origins.is_users(called) and not origins.is_installed(called)
    )


def _example_state(env: Any) -> object:
    """A state, if making one surely disturbs nothing and it is made of numbers."""
    with contextlib.suppress(Exception):
        if keeps_no_state(env) and fitted(state := env.reset(np.random.default_rng(0)), state):
            return state
    return None


def _not_legal(
    policy: BoundFunction, state: object, action: object, ids: Iterable[int]
) -> Exception:
    """The error for an action that is not among the columns `ids`."""
    legal = list(ids if policy.actions is None else map(policy.actions.label, ids))
    called = "" if isinstance(policy.function, Entries) else f", {name_of(policy.function)},"
    return ValueError(
        f"{policy.name}{called} takes the action {action!r:.200} in state {state!r:.200}, where it "
        f"is not legal. Give one of {legal!r:.200}, or a mapping from them to probabilities."
    )
