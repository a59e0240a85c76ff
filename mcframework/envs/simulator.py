"""A task given by plain functions, whose states and actions are numbered as they are met."""

import copy
import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from mcframework._support.labels import Listed, Span, all_of
from mcframework._support.packed_states import Numbering
from mcframework._support.validation import whole_number
from mcframework.protocols import Labels, Step

State = TypeVar("State")
Action = TypeVar("Action", bound=Hashable)

_ENTRIES_PER_STATE = 10


class UnmetError(KeyError):
    """A run knows no action for an observation. As a policy it then takes the first legal one."""


class Simulator(Generic[State, Action]):
    """Any Python simulator, with any hashable states and actions.

    Each run numbers the states and actions for itself, so look results up with `run.value`,
    `run.act` and `run.to_frame`. It runs compiled if its functions compile and what it observes is
    a number or a tuple of numbers, and otherwise in Python.

    Args:
        reset: `reset(rng)` gives a start state.
        step: `step(state, action, rng)` gives `(state, reward, terminated)`, or a `Step`.
        actions: All the actions, or a pure function from a state to its legal ones.
        observe: From a state to the hashable thing that the agent sees, which is then what results
            are looked up by and what a policy is given. By default it is the state itself.
        max_steps: The time limit, if the task has one.
        max_states: The most states, beyond which a run stops before it fills memory. With more
            than 10 actions, it is 10 times this many (state, action) pairs.

    Examples:
        >>> def step(stock, action, rng):
        ...     return ("full", -1, False) if action == "refill" else ("empty", 3, stock == "empty")
        >>> shop = mc.Simulator(lambda rng: "full", step, actions=["sell", "refill"])
        >>> run = mc.train(shop, mc.OffPolicyControl(gamma=0.9), steps=10_000, seed=0)
        >>> run.act("empty")
        'refill'
    """

    def __init__(
        self,
        reset: "Callable[[np.random.Generator], State]",
        step: Callable[
            [State, Action, "np.random.Generator"],
            tuple[State, float, bool] | tuple[State, float, bool, bool],
        ],
        actions: Iterable[Action] | Callable[[State], Iterable[Action]],
        *,
        observe: Callable[[State], Hashable] | None = None,
        max_steps: int | None = None,
        max_states: int = 2_000_000,
    ) -> None:
        for name, function in (("reset", reset), ("step", step), ("observe", observe or reset)):
            if not callable(function):
                raise TypeError(f"Simulator's {name} is {function!r}. Give a function.")
        self._reset, self._step, self._observe = reset, step, observe
        self.max_steps = max_steps
        self.max_states = whole_number(max_states, "Simulator's max_states", 1)
        self._actions: tuple[Action, ...] | Callable[[State], Iterable[Action]]
        if isinstance(actions, Iterable):
            self._actions = tuple(_distinct(actions, "in any state"))
        elif callable(actions):
            self._actions = actions
        else:
            raise TypeError(f"Simulator's actions is {actions!r}. Give a list, or a function.")
        self._number(None, None)

    def __repr__(self) -> str:
        return f"Simulator({getattr(self._step, '__qualname__', type(self._step).__name__)})"

    @property
    def n_states(self) -> int:
        """The number of states met so far."""
        return len(self.state_labels)

    @property
    def n_actions(self) -> int:
        """The number of actions met so far."""
        return len(self.action_labels)

    @property
    def room(self) -> int:
        """The most states that a run may meet, given the actions so far."""
        return self.max_states * _ENTRIES_PER_STATE // max(_ENTRIES_PER_STATE, self.n_actions)

    def renumbered(self, states: Labels[Any] | None, actions: Labels[Any] | None) -> Self:
        """A copy that knows only the given states and actions: those of a run that is resumed."""
        other = copy.copy(self)
        other._number(states, actions)
        return other

    def actions_in(self, state: State) -> list[Action]:
        """The legal actions of any state, met or not."""
        listed = self._actions if isinstance(self._actions, tuple) else self._actions(state)
        return _distinct(listed, f"in state {state!r}")

    def first_action(self, observation: Any) -> Action:
        """What `run.act` gives where the run has learned nothing."""
        if self._observe is not None and not isinstance(self._actions, tuple):
            raise UnmetError(
                f"This run never met {observation!r:.200}, and its legal actions depend on the "
                "whole state. Train for longer, or take the first of the state's own actions."
            )
        return self.actions_in(observation)[0]

    def row_of_whole(self, state: Any) -> int | None:
        """The row of a whole state, if its form shows that it is not an observation."""
        if self._observe is None:
            return None
        try:
            seen = self._observe(state)
        except (AttributeError, LookupError, TypeError, ValueError):
            return None
        return None if _form(seen) == _form(state) else self.state_labels.get(seen)

    def reset(self, rng: "np.random.Generator", /) -> State:
        return self._reset(rng)

    def step(self, state: State, action: int, rng: "np.random.Generator", /) -> Step[State]:
        result = self._step(state, self.action_labels.labels[action], rng)
        if type(result) is Step:
            return result
        size = len(result) if isinstance(result, tuple) else 0
        if size not in (3, 4):
            raise TypeError(
                f"The simulator's step returned {result!r:.200} in state {state!r}. "
                "Return (state, reward, terminated)."
            )
        # This is `Step(*result)` in half the time, which shows beside a quick simulator.
        return tuple.__new__(Step, result + (False,) if size == 3 else result)  # noqa: RUF005

    def observe(self, state: State, /) -> int:
        seen = state if self._observe is None else self._observe(state)
        row = self.state_labels.get(seen)
        if row is None or row in self._unmet:
            row = self._discover(seen)
        if type(self._actions) is not tuple and row not in self._legal:
            # The tables get their new columns along with the row.
            self._columns(state, row)
        return row

    def _discover(self, seen: object) -> int:
        try:
            hash(seen)
        except TypeError:
            raise TypeError(
                f"The simulator's state {seen!r:.200} cannot be hashed. Use a tuple for a list or "
                "an array and a frozenset for a set, or pass an `observe` that makes one."
            ) from None
        if _holds_nan(seen):
            raise ValueError(
                f"The simulator's state {seen!r:.200} holds NaN, which never equals itself, so it "
                "would be a new state at every step. Use None for a missing value."
            )
        if self.n_states >= self.room and self.state_labels.get(seen) is None:
            raise ValueError(
                f"The simulator has reached {self.room:,} different states, the latest "
                f"{seen!r:.200}, and would fill memory. States must repeat for anything to be "
                "learned: pass an `observe` that rounds continuous parts and leaves out counters, "
                "or else raise max_states."
            )
        row = self.state_labels.add(seen)
        self._unmet.discard(row)
        return row

    def _columns(self, state: State, row: int | None) -> tuple[int, ...]:
        ids = tuple(map(self.action_labels.add, self.actions_in(state)))
        # With `observe`, they may depend on what the row hides.
        if self._observe is None:
            self._legal[row] = self._shared.setdefault(ids, ids)
        return ids

    def _legal_actions(self, state: State) -> tuple[int, ...]:
        if self._observe is not None:
            return self._columns(state, None)
        return self._legal.get(self.state_labels.get(state)) or self._legal[self.observe(state)]

    def _number(self, states: Labels[Any] | None, actions: Labels[Any] | None) -> None:
        self.state_labels: Numbering[Any] = (
            states.copy() if isinstance(states, Numbering) else Numbering(all_of(states or Span(0)))
        )
        self.action_labels: Listed[Action] = Listed(all_of(actions or Span(0)))
        self._shared: dict[tuple[int, ...], tuple[int, ...]] = {}
        self._legal: dict[int | None, tuple[int, ...]] = {}
        # A file may hold stand-ins, which the user's functions would not take for their own types.
        self._unmet = set(() if isinstance(states, Numbering) else range(self.n_states))
        if isinstance(self._actions, tuple):
            for action in self._actions:
                self.action_labels.add(action)
        else:
            # The loop is slower for an environment that has this method, so it has one only here.
            self.legal_actions = self._legal_actions


class Rules(NamedTuple):
    """A `Simulator`'s functions. `actions` is None if the actions are listed."""

    reset: Any
    step: Any
    actions: Any
    observe: Any


def rules_of(simulator: Simulator[Any, Any]) -> Rules:
    """The functions that the user gave."""
    actions = None if isinstance(simulator._actions, tuple) else simulator._actions
    return Rules(simulator._reset, simulator._step, actions, simulator._observe)


def _holds_nan(seen: object) -> bool:
    if isinstance(seen, tuple):
        return any(map(_holds_nan, seen))
    return isinstance(seen, float | np.floating) and math.isnan(seen)


def _form(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_form, value))
    return type(value.item() if isinstance(value, np.generic) else value)


def _distinct(actions: Iterable[Action], where: str) -> list[Action]:
    # A set of strings is in another order in each process, which would defeat the seed.
    listed = sorted(actions, key=repr) if isinstance(actions, set | frozenset) else list(actions)
    if not listed:
        raise ValueError(
            f"The simulator has no legal action {where}, yet the episode goes on. Terminate the "
            "step that leads there, or allow an action."
        )
    return list(dict.fromkeys(listed))
