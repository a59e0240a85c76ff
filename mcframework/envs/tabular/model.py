"""A task given by its full table of outcomes."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

import attrs
import numpy as np
from numpy.typing import ArrayLike

from mcframework._support.hardware import prefetch
from mcframework._support.labels import as_labels, named
from mcframework._support.validation import table_size, whole_number
from mcframework.envs.frozen import Frozen
from mcframework.envs.tabular.alias import alias_tables, draw
from mcframework.envs.tabular.matrices import Matrices, in_order, read_matrices, states_of
from mcframework.envs.tabular.numbering import number_outcomes, start_in_rows
from mcframework.envs.tabular.outcomes import (
    check_ranges,
    count_states,
    flags,
    normalised,
    read_columns,
    start_distribution,
)
from mcframework.protocols import BoolArray, FloatArray, IntArray, Labels, Layout, Step

_CACHED_OUTCOMES = 2**15
"""A model with more outcomes than this does not fit in the processor's nearer caches."""

_PREFETCHED_OUTCOMES = 32
"""Where a state has more outcomes than this, a prefetch of its first few is mostly wasted."""


@runtime_checkable
class HasModel(Protocol):
    """An environment that knows its own dynamics, so that `solve` can be exact.

    `testing.check_environment` tests that the model agrees with `reset` and `step`. See
    [Build a model](../guides/models.md#build-a-model).

    Examples:
        >>> class Coin:
        ...     def model(self):
        ...         outcomes = [(0, 0, 0.5, 0, prize, True) for prize in (0, 1)]
        ...         return mc.TabularMDP.from_outcomes(outcomes, start=0)
        >>> mc.solve(Coin(), gamma=1).start_value
        0.5
    """

    def model(self) -> "TabularMDP":
        """The same task as a table, whose states are this environment's rows."""
        ...


def _time_limit(value: int | None) -> int | None:
    return None if value is None else whole_number(value, "TabularMDP's max_steps", 1)


@attrs.frozen(eq=False, repr=False, kw_only=True, getstate_setstate=False)
class TabularMDP(Frozen):
    """A finite Markov decision process, stored sparsely and sampled in constant time.

    Build one with `from_arrays`, `from_outcomes` or `from_columns`. It has a `legal_actions`
    method only if some action is illegal.

    Attributes:
        n_states: The number of states, S.
        n_actions: The number of actions, A.
        start: (S,): the probability of starting in each state.
        terminal: (S,): the states in which no action is ever taken.
        legal: (S, A): the allowed actions. The rows of terminal states are all True, so that
            normalising the rows always gives a policy.
        offsets: (S * A + 1,): the outcomes of pair `i = state * A + action` are the entries
            `offsets[i]:offsets[i + 1]` of the next four arrays.
        probabilities: The probability of each outcome, above 0.
        next_states: The state that each outcome leads to.
        rewards: What each outcome pays.
        terminated: Whether each outcome ends the episode.
        max_steps: The time limit of sampled episodes, if any.
        layout: How to draw the states, if they form a grid.
        state_labels: The user's state of each row, or None where the states are the rows. The
            arrays above, `reset` and `step` always speak in rows and columns.
        action_labels: The user's action of each column, likewise.

    Examples:
        Take 1 now, or toss a coin for 3:

        >>> import mcframework as mc
        >>> outcomes = [
        ...     ("offer", "take", 1.0, "paid", 1, True),
        ...     ("offer", "toss", 0.5, "paid", 3, True),
        ...     ("offer", "toss", 0.5, "paid", 0, True),
        ... ]
        >>> mdp = mc.TabularMDP.from_outcomes(outcomes, start="offer")
        >>> mc.solve(mdp, gamma=1).start_value
        1.5
    """

    n_states: int
    n_actions: int
    start: FloatArray
    terminal: BoolArray
    legal: BoolArray
    offsets: IntArray
    probabilities: FloatArray
    next_states: IntArray
    rewards: FloatArray
    terminated: BoolArray
    max_steps: int | None = attrs.field(default=None, converter=_time_limit)
    layout: Layout | None = None
    state_labels: Labels[Any] | None = attrs.field(default=None, repr=False)
    action_labels: Labels[Any] | None = attrs.field(default=None, repr=False)

    _keep: FloatArray = attrs.field(init=False)
    _alias: IntArray = attrs.field(init=False)
    _ahead: IntArray | None = attrs.field(init=False)
    _starts: IntArray = attrs.field(init=False)
    _start_keep: FloatArray = attrs.field(init=False)
    _start_alias: IntArray = attrs.field(init=False)
    _live: IntArray = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        if self.layout is not None:
            drawn = sum(map(len, self.layout.cells)), len(self.layout.moves)
            if drawn != (self.n_states, self.n_actions):
                raise ValueError(
                    f"TabularMDP's layout has {drawn[0]} cells and {drawn[1]} moves. Give a cell "
                    f"for each of {self.n_states} states and a move for each of {self.n_actions} "
                    "actions."
                )
        starts = np.flatnonzero(self.start)
        keep, alias = alias_tables(self.probabilities, np.diff(self.offsets))
        start_keep, start_alias = alias_tables(self.start[starts], np.array([len(starts)]))
        prefetched = _CACHED_OUTCOMES < len(keep) <= _PREFETCHED_OUTCOMES * self.n_states
        self._freeze(
            _keep=keep,
            _alias=alias,
            _ahead=self.offsets[:: self.n_actions][self.next_states] if prefetched else None,
            _starts=starts,
            _start_keep=start_keep,
            _start_alias=start_alias,
            _live=np.flatnonzero(~self.terminal),
        )

    def __repr__(self) -> str:
        limit = "" if self.max_steps is None else f", max_steps={self.max_steps}"
        return f"TabularMDP(n_states={self.n_states}, n_actions={self.n_actions}{limit})"

    def reset(self, rng: "np.random.Generator", /) -> int:
        """Draw a state from `start`."""
        index = draw(0, len(self._starts), self._start_keep, self._start_alias, rng)
        return int(self._starts[index])

    def reset_anywhere(self, rng: "np.random.Generator", /) -> int:
        """Draw evenly from the states that are not terminal."""
        return int(self._live[int(rng.random() * len(self._live))])

    def step(self, state: int, action: int, rng: "np.random.Generator", /) -> Step[int]:
        """Draw an outcome of `action`, which must be legal in `state`."""
        pair = state * self.n_actions + action
        first = int(self.offsets[pair])
        count = int(self.offsets[pair + 1]) - first
        if count < 1 or not 0 <= action < self.n_actions:
            raise ValueError(
                "TabularMDP.step needs a legal action, in a state that is not terminal."
            )
        i = draw(first, count, self._keep, self._alias, rng)
        if self._ahead is not None:
            self._prefetch_after(i, self._ahead)
        return Step(
            int(self.next_states[i]), float(self.rewards[i]), bool(self.terminated[i]), False
        )

    def _prefetch_after(self, outcome: int, ahead: IntArray) -> None:
        """Ask for all that the next step will read, so that it waits for memory only once.

        `ahead` holds, for each outcome, the first outcome of the state that it leads to. Without
        this, control runs at 0.75x on 10,000 states and at 0.55x on 300,000.
        """
        first = int(ahead[outcome])
        prefetch(self.offsets, int(self.next_states[outcome]) * self.n_actions)
        prefetch(self._keep, first)
        prefetch(self._alias, first)
        prefetch(self.next_states, first)
        prefetch(self.terminated, first)
        prefetch(ahead, first)

    def observe(self, state: int, /) -> int:
        """A state is its own row."""
        return state

    def model(self) -> "TabularMDP":
        """A table is its own model."""
        return self

    @staticmethod
    def from_arrays(
        transitions: Matrices,
        rewards: Matrices,
        start: ArrayLike | Mapping[int, float],
        terminal: ArrayLike | None = None,
        legal: ArrayLike | None = None,
        *,
        max_steps: int | None = None,
        layout: Layout | None = None,
    ) -> "TabularMDP":
        """Build a model from dense arrays or SciPy sparse matrices.

        A pandas object is read by its labels, where these are the integers from 0 or the index of
        the first matrix of transitions.

        Args:
            transitions: Probabilities, as an (S, A, S) array, a sparse (S * A, S) matrix or a list
                of A (S, S) matrices. Rows of terminal states and illegal actions are
                ignored, so they may be all zero.
            rewards: (S, A), or one for each transition in any of the forms above.
            start: (S,) probabilities, a mapping from states to them, or the one start state.
            terminal: (S,) bools: the states whose entry ends the episode; by default none.
            legal: (S, A) bools; by default every action is legal.
            max_steps: The time limit of sampled episodes.
            layout: How to draw the states.
        """
        states = states_of(transitions)
        transitions, rewards, first, terminal, legal = (
            in_order(given, states) for given in (transitions, rewards, start, terminal, legal)
        )
        outcomes, n_states, n_actions = read_matrices(transitions, rewards)
        return TabularMDP.from_columns(
            *outcomes,
            start_in_rows(start, None, n_states) if isinstance(start, Mapping) else first,
            n_states=n_states,
            n_actions=n_actions,
            terminal=np.zeros(n_states, bool) if terminal is None else terminal,
            legal=np.ones((n_states, n_actions), bool) if legal is None else legal,
            max_steps=max_steps,
            layout=layout,
        )

    @staticmethod
    def from_outcomes(
        outcomes: Iterable[tuple[object, object, float, object, float, bool]],
        start: object,
        *,
        n_states: int | None = None,
        n_actions: int | None = None,
        max_steps: int | None = None,
        layout: Layout | None = None,
    ) -> "TabularMDP":
        """Build a model from a list of everything that can happen.

        An action with no outcome is illegal, and a state with none is terminal. States and actions
        may be anything hashable, or lists, arrays and dictionaries. Integers from 0 are their own
        rows and columns; anything else is numbered in the order in which it is listed.

        Args:
            outcomes: Tuples of (state, action, probability, next_state, reward, terminated). A
                next state may appear twice, with different rewards.
            start: The one start state, or a mapping from states to probabilities. Where the
                states are integers from 0, it may also be (S,) probabilities.
            n_states: For integers from 0: by default the length of `start`, or else enough for
                every outcome.
            n_actions: Likewise; by default enough for every outcome.
            max_steps: The time limit of sampled episodes.
            layout: How to draw the states.
        """
        rows = list(outcomes)
        for index, row in enumerate(rows):
            if not hasattr(row, "__len__") or len(row) != 6:
                raise ValueError(
                    f"TabularMDP's outcome {index} is {row!r:.80}. Give (state, action, "
                    "probability, next_state, reward, terminated). For a pandas frame with those "
                    "columns, pass frame.itertuples(index=False)."
                )
        columns: list[Any] = [[row[field] for row in rows] for field in range(6)]
        states, actions = number_outcomes(columns[0], columns[1], columns[3], start)
        for field, labels in ((0, states), (1, actions), (3, states)):
            if labels is not None:
                columns[field] = list(map(labels.number, columns[field]))
        table = read_columns(*columns)
        return TabularMDP.from_columns(
            *table,
            start_in_rows(start, states, len(states or ()) or n_states or count_states(table, 0)),
            n_states=n_states,
            n_actions=n_actions,
            state_labels=states,
            action_labels=actions,
            max_steps=max_steps,
            layout=layout,
        )

    @staticmethod
    def from_columns(
        states: ArrayLike,
        actions: ArrayLike,
        probabilities: ArrayLike,
        next_states: ArrayLike,
        rewards: ArrayLike,
        terminated: ArrayLike,
        start: ArrayLike,
        *,
        n_states: int | None = None,
        n_actions: int | None = None,
        terminal: ArrayLike | None = None,
        legal: ArrayLike | None = None,
        max_steps: int | None = None,
        layout: Layout | None = None,
        state_labels: Labels[Any] | Iterable[object] | None = None,
        action_labels: Labels[Any] | Iterable[object] | None = None,
    ) -> "TabularMDP":
        """Build a model from six arrays that broadcast together, one entry an outcome.

        This is `from_outcomes` without a Python loop, for large models. The arrays and `start`
        are in rows and columns, whatever the labels are.

        Args:
            states: The state in which each outcome can happen.
            actions: The action that it follows.
            probabilities: Its probability.
            next_states: The state that it leads to.
            rewards: What it pays.
            terminated: Whether it ends the episode; entering a terminal state always does.
            start: (S,) probabilities, or the one start state.
            n_states: By default the length of `start`, or else enough for every outcome.
            n_actions: By default enough for every outcome.
            terminal: (S,) bools; by default the states with no outcome.
            legal: (S, A) bools; by default the pairs with an outcome.
            max_steps: The time limit of sampled episodes.
            layout: How to draw the states.
            state_labels: The user's state of each row, in order.
            action_labels: The user's action of each column, in order.
        """
        outcomes = read_columns(states, actions, probabilities, next_states, rewards, terminated)
        names = (
            as_labels(state_labels, "TabularMDP's state_labels"),
            as_labels(action_labels, "TabularMDP's action_labels"),
        )
        start, terminal, legal = (in_order(given) for given in (start, terminal, legal))
        if n_states is None:
            n_states = len(names[0]) if names[0] else count_states(outcomes, start)
        if n_actions is None:
            n_actions = len(names[1]) if names[1] else max(int(outcomes.actions.max()), 0) + 1
        n_states = whole_number(n_states, "TabularMDP's n_states", 1)
        n_actions = whole_number(n_actions, "TabularMDP's n_actions", 1)
        table_size(n_states, n_actions, "TabularMDP")
        for kind, labels, count in ("state", names[0], n_states), ("action", names[1], n_actions):
            if labels is not None and len(labels) != count:
                raise ValueError(
                    f"TabularMDP has {len(labels)} {kind} labels, but n_{kind}s is {count}. Give a "
                    f"label for each {kind}, or leave n_{kind}s out."
                )
        check_ranges(outcomes, n_states, n_actions)

        listed = np.zeros((n_states, n_actions), bool)
        listed[outcomes.states, outcomes.actions] = True
        ends = flags(~listed.any(axis=1) if terminal is None else terminal, "terminal", (n_states,))
        allowed = listed if legal is None else flags(legal, "legal", listed.shape)
        allowed[ends] = True
        stuck = np.flatnonzero(~allowed.any(axis=1))
        if len(stuck):
            raise ValueError(
                f"TabularMDP's state {named(names[0], stuck[0])} has no legal action. Allow one, "
                "or mark the state terminal."
            )

        outcomes = normalised(outcomes, allowed & ~ends[:, None], names)
        pairs = outcomes.states * n_actions + outcomes.actions
        return (TabularMDP if allowed.all() else MaskedMDP)(
            n_states=n_states,
            n_actions=n_actions,
            start=start_distribution(start, ends, names),
            terminal=ends,
            legal=allowed,
            offsets=np.append(0, np.bincount(pairs, minlength=allowed.size).cumsum()),
            probabilities=outcomes.probabilities,
            next_states=outcomes.next_states,
            rewards=outcomes.rewards,
            terminated=outcomes.terminated | ends[outcomes.next_states],
            max_steps=max_steps,
            layout=layout,
            state_labels=names[0],
            action_labels=names[1],
        )


@attrs.frozen(eq=False, repr=False, kw_only=True, getstate_setstate=False)
class MaskedMDP(TabularMDP):
    """A `TabularMDP` with illegal actions: a class apart, as `legal_actions` slows every step."""

    _legal_ids: IntArray = attrs.field(init=False)
    _legal_offsets: IntArray = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self._freeze(
            _legal_ids=np.flatnonzero(self.legal) % self.n_actions,
            _legal_offsets=np.append(0, self.legal.sum(axis=1).cumsum()),
        )

    def legal_actions(self, state: int, /) -> IntArray:
        """The actions allowed in `state`, in ascending order."""
        return self._legal_ids[self._legal_offsets[state] : self._legal_offsets[state + 1]]
