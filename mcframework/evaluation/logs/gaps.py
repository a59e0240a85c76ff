"""The parts of a target's path that a log never saw, and whether they could matter."""

from typing import Any, NamedTuple

import numpy as np

from mcframework._support.labels import Listed
from mcframework.evaluation.logs.counts import UNKNOWN, Counts, occupancy
from mcframework.evaluation.logs.reading import Steps
from mcframework.protocols import FloatArray, IntArray
from mcframework.statistics.standard_errors import MIN_EPISODES

MOST_UNSEEN = 1 / 3
"""The largest share of a target's episodes that may leave the log, for a finite interval."""

LARGEST_GAP = 0.05
"""The largest share of them that may leave it at one state and action."""

WELL_KNOWN = 10
"""With this many steps for each action, a state that lacks an action does not lack it by luck."""

DISASTER = 40
"""What a practised behaviour never does may cost this many times the range of its own returns."""

_NAMED = 5


class Gaps(NamedTuple):
    """Where a target leaves the log.

    Attributes:
        table: (S, A): the discounted probability that an episode first leaves it at each pair.
        earned: What the target earns until then.
        avoided: The width that sampling must give the interval, over the range of the returns, for
            the gaps that the behaviour avoids not to be the main doubt.
        endless: The probability of a loop from which the log shows no way out.
        unbounded: It may take an action that no state took, or loop for ever with rewards.
    """

    table: FloatArray
    earned: float
    avoided: float
    endless: float
    unbounded: bool

    @staticmethod
    def of(log: Steps, counts: Counts, target: FloatArray, gamma: float) -> "Gaps":
        trapped = counts.trapped(target, gamma)[:, None]
        chain = counts.chain(target * ~trapped, gamma)
        steps = occupancy(chain, counts.start)
        lost = gamma * counts.expected(counts.next_states == UNKNOWN)
        table = steps[:, None] * target * np.where(trapped | (counts.table == 0), 1.0, lost)
        paying = counts.chain(target * trapped, gamma).reward != 0
        return Gaps(
            table,
            float(steps @ chain.reward),
            _avoided(log, counts.table, target, table),
            float((table * trapped).sum()),
            bool(table[:, ~counts.table.any(axis=0)].any())
            or bool(paying.any() and (table * trapped).any()),
        )

    @property
    def unseen(self) -> float:
        return min(1.0, float(self.table.sum()))

    def matter(self, noise: float) -> bool:
        """Whether no interval can be given, where sampling gives this width."""
        return bool(
            self.unbounded
            or self.unseen > MOST_UNSEEN
            or self.table.max() > LARGEST_GAP
            or self.avoided > noise
        )


def _avoided(log: Steps, n: IntArray, target: FloatArray, gaps: FloatArray) -> float:
    """By how much the gaps that the behaviour avoids outweigh the others.

    A sparse log has many small gaps, which are like the pairs that it did see. What the behaviour
    avoids may be like nothing in the log.
    """
    steps, unseen = n.sum(axis=1, keepdims=True), gaps.sum()
    shunned = (n == 0) & (steps >= WELL_KNOWN * n.shape[1])
    avoided = gaps * (shunned | (gaps * len(log.truncated) >= MIN_EPISODES))
    if unseen and _won_or_lost(log):
        # The behaviour itself often meets the worst outcome, so the range of returns covers a
        # scatter of detours. It may not cover one gap, or states where the target only detours.
        return float(2 * max(avoided.max(), avoided[~(target * n).any(axis=1)].sum()) - unseen)
    # A behaviour that keeps to one action seems to know the task, and even a short log shows that.
    habitual = n.max(axis=1, keepdims=True) > np.maximum(WELL_KNOWN, steps / 2)
    feared = gaps[(n == 0) & habitual].sum()
    return float(max(2 * avoided.sum() - unseen, DISASTER * (2 * feared - unseen)))


def _won_or_lost(log: Steps) -> bool:
    """Whether only endings pay, and always one of two amounts, of which neither is rare."""
    endings = log.rewards[(log.starts[1:] - 1)[~log.truncated]]
    sizes = np.unique(endings, return_counts=True)[1]
    only = np.count_nonzero(endings) == np.count_nonzero(log.rewards)
    return bool(only and len(sizes) == 2 and sizes.min() >= MIN_EPISODES)


def listing(gaps: FloatArray, counts: Counts, states: Listed[Any], actions: Listed[Any]) -> str:
    """The largest of `gaps` in the user's terms, to follow the words "the log lacks"."""
    pairs = np.flatnonzero(gaps)
    largest = pairs[np.argsort(-gaps.ravel()[pairs], kind="stable")[:_NAMED]]
    names = []
    for row, column in zip(*np.divmod(largest, gaps.shape[1]), strict=True):
        state = f"state {states.label(row)!r}"
        # `learn_from_log` has one more column, for whatever the behaviour did.
        pair = state
        if column < len(actions):
            pair = f"the action {actions.label(column)!r} in {state}"
        if not counts.table[row].any():
            names.append(f"any step from {state}")
        elif not counts.table[row, column]:
            names.append(pair)
        else:
            own = counts.next_states[counts.pairs == row * gaps.shape[1] + column]
            names.append(f"what follows {pair}" if own.max() < 0 else f"an ending after {pair}")
    more = f", and {len(pairs) - _NAMED:,} more" if len(pairs) > _NAMED else ""
    return ", ".join(dict.fromkeys(names)) + more
