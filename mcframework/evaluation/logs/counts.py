"""The model that a log's counts imply, and the Markov chain of a policy in it."""

from typing import Any

import numpy as np

from mcframework._support.labels import Listed
from mcframework.evaluation.logs.numbering import distinct
from mcframework.evaluation.logs.reading import Steps
from mcframework.exact.dynamics import Chain, sums
from mcframework.exact.graph import reaches, trapped
from mcframework.exact.linear import chain_values
from mcframework.protocols import BoolArray, FloatArray

ENDED, UNKNOWN = -2, -1
"""The next state of a step that ended its episode, and of one after which the log just stops."""

_NAMED = 5


class Counts:
    """What followed each pair of a state and an action. A pair is `state * A + action`.

    Attributes:
        table: (S, A): how often each pair was logged.
        start: (S,): the share of episodes that began in each state.
        pairs: For each outcome, its pair.
        next_states: Its next state, `ENDED` or `UNKNOWN`.
        probabilities: Its probability.
        rewards: Its mean reward.
        sizes: The number of steps that had it.
        outcomes: For each step of the log, its outcome.
    """

    def __init__(self, steps: Steps, shape: tuple[int, ...]) -> None:
        n_states, n_actions = shape
        lasts, base = steps.starts[1:] - 1, n_states - ENDED
        codes = np.roll(steps.states, -1)
        codes[lasts] = np.where(steps.truncated, steps.last_states, ENDED)
        codes += (steps.states * n_actions + steps.actions) * base - ENDED
        codes, self.outcomes = distinct(codes)
        self.pairs = pairs = codes // base
        self.next_states = codes % base + ENDED
        self.sizes = sizes = np.bincount(self.outcomes)
        self.rewards = np.bincount(self.outcomes, steps.rewards) / sizes
        self.start = np.bincount(steps.states[steps.starts[:-1]], minlength=n_states) / len(lasts)

        # A step whose next state is unknown still shows that the episode went on. Dropping it would
        # make endings look likelier, so it is shared among the next states that its pair did show.
        known, unknown = self.next_states >= 0, self.next_states == UNKNOWN
        table, shown, missing = (
            sums(pairs, sizes * counted, n_states * n_actions) for counted in (1, known, unknown)
        )
        weights = np.where(known, 1 + missing[pairs] / shown[pairs].clip(1), 1.0)
        weights[unknown & (shown[pairs] > 0)] = 0
        self.table = table.astype(np.int64).reshape(shape)
        self.probabilities = weights * sizes / table[pairs]

    def behaviour(self) -> FloatArray:
        """(S, A): the share of each action in each state; all 0 where no step was taken."""
        return np.asarray(self.table / self.table.sum(axis=1, keepdims=True).clip(1))

    def expected(self, per_outcome: FloatArray | BoolArray) -> FloatArray:
        """(S, A): each pair's mean of `per_outcome`."""
        totals = sums(self.pairs, self.probabilities * per_outcome, self.table.size)
        return totals.reshape(self.table.shape)

    def ahead(self, v: FloatArray, gamma: float) -> FloatArray:
        """The discounted value that follows each outcome."""
        return np.where(self.next_states >= 0, gamma * v[self.next_states.clip(0)], 0.0)

    def chain(self, policy: FloatArray, gamma: float) -> Chain:
        """The chain of `policy`, which ends wherever it or the log has nothing more to say."""
        n_states, n_actions = self.table.shape
        weights = policy.ravel()[self.pairs] * self.probabilities
        sources, goes_on = self.pairs // n_actions, gamma * (self.next_states >= 0)
        edges = np.flatnonzero(weights * goes_on)
        # Rounding error in a row's sum must not pass for a way out of a loop.
        lacking = (1 - (policy * (self.table > 0)).sum(axis=1)).round(12).clip(0)
        return Chain(
            sources[edges],
            self.next_states[edges],
            gamma * weights[edges],
            sums(sources, weights * self.rewards, n_states),
            lacking + sums(sources, weights * (1 - goes_on), n_states),
        )

    def trapped(self, policy: FloatArray, gamma: float) -> BoolArray:
        """The states from which the chain of `policy` never ends."""
        return trapped(self.chain(policy, gamma))

    def completed(self, policy: FloatArray, gamma: float) -> FloatArray:
        """`policy`, with the logged behaviour for its unlogged actions and its endless loops."""
        behaviour = self.behaviour()
        logged = policy * (self.table > 0)
        policy = logged + (policy - logged).sum(axis=1, keepdims=True) * behaviour
        policy = np.where(self.trapped(policy, gamma)[:, None], behaviour, policy)
        return np.where(self.trapped(policy, gamma)[:, None], 0.0, policy)

    def lacking(self, gaps: FloatArray, states: Listed[Any], actions: Listed[Any]) -> str:
        """The largest of `gaps` in the user's terms, to follow the words "the log lacks"."""
        pairs, names = np.flatnonzero(gaps), []
        for pair in pairs[np.argsort(-gaps.ravel()[pairs], kind="stable")[:_NAMED]].tolist():
            row, column = divmod(pair, gaps.shape[1])
            name = state = f"state {states.label(row)!r}"
            # `learn_from_log` has one more column, for whatever the behaviour did.
            if column < len(actions):
                name = f"the action {actions.label(column)!r} in {state}"
            if not self.table[row].any():
                name = f"any step from {state}"
            elif self.table[row, column]:
                loops = self.next_states[self.pairs == pair].max() >= 0
                name = f"an ending after {name}" if loops else f"what follows {name}"
            names.append(name)
        more = f", and {len(pairs) - _NAMED:,} more" if len(pairs) > _NAMED else ""
        return ", ".join(dict.fromkeys(names)) + more


def values(chain: Chain) -> FloatArray:
    """The value of each state, in a chain that surely ends."""
    return chain_values(chain, np.ones(len(chain.reward), bool), np.zeros(len(chain.reward)))


def occupancy(chain: Chain, start: FloatArray) -> FloatArray:
    """The discounted number of steps in each state, which are values of the reversed chain."""
    sources, targets, probabilities, *_ = chain
    ending = 1 - sums(targets, probabilities, len(start))
    reached = reaches(reverse := Chain(targets, sources, probabilities, start, ending), start > 0)
    return chain_values(reverse, reached, np.zeros(len(start))).clip(0)
