"""A target's value in the model of a log, and how far to trust it."""

import math
from typing import Any

import numpy as np

from mcframework._support.labels import Listed
from mcframework.evaluation.logs.counts import UNKNOWN, Counts, occupancy, values
from mcframework.evaluation.logs.reading import Steps
from mcframework.evaluation.logs.result import UNSUPPORTED, LogEvaluation
from mcframework.protocols import FloatArray, IntArray
from mcframework.statistics.intervals import INFINITE, Range, student_t
from mcframework.statistics.standard_errors import MIN_EPISODES

MOST_UNSEEN = 1 / 3
"""The largest share of a target's episodes that may leave the log, for a finite interval."""

LARGEST_GAP = 0.05
"""The largest share of them that may leave it at one state and action."""

WELL_KNOWN = 10
"""With this many steps for each action, a state that lacks an action does not lack it by luck."""

DISASTER = 40
"""What a practised behaviour never does may cost this many times the range of its own returns."""

MOST_UNTRIED = 1 / 5
"""That is feared if the log lacks over this share of the target's breaks with those habits."""

_Z_SQUARED = 3.84
"""Wilson's bound: an outcome not seen in n steps has a probability below this over n plus this."""


class ModelValue:
    """A target's value in a log's model.

    Attributes:
        value: With the logged behaviour standing in for whatever the log lacks.
        gaps: What the log lacks.
        returns: The range of the log's rewards plus the values that followed them.
        bounds: The value if every gap hides the worst of those, and if it hides the best.
        noise: How sampling moves the value, as `_half_width` takes it. Subtracting two targets'
            arrays pairs them.
        effective: The number of equally weighted episodes that the steps' weights are worth.
    """

    def __init__(self, steps: Steps, counts: Counts, target: FloatArray, gamma: float) -> None:
        policy, n, firsts = counts.completed(target, gamma), counts.table, steps.starts[:-1]
        chain = counts.chain(policy, gamma)
        v, uses = values(chain), occupancy(chain, counts.start)[:, None] * policy
        self.value, ahead = float(counts.start @ v), counts.ahead(v, gamma)
        q = counts.expected(counts.rewards + ahead)

        samples = steps.rewards + ahead[counts.outcomes]
        self.returns = low, high = float(samples.min()), float(samples.max())
        self.gaps = gaps = Gaps(steps, counts, target, gamma)
        worst, best = gaps.earned + gaps.unseen * low, gaps.earned + gaps.unseen * high
        self.bounds = min(worst, self.value), max(best, self.value)

        # A mean lies nearer to its own steps than to new ones, which this factor undoes.
        unbiased = np.sqrt(n / (n - 1).clip(1)).ravel()[counts.pairs]
        errors = (samples - q.ravel()[counts.pairs][counts.outcomes]) * unbiased[counts.outcomes]
        weights = uses.ravel()[counts.pairs] * counts.probabilities / counts.sizes
        effects = np.add.reduceat(weights[counts.outcomes] * errors, firsts)
        effects += (v[steps.states[firsts]] - self.value) / len(firsts)
        repeated = (n.ravel()[counts.pairs] > 1) & (counts.probabilities > 0)
        errors = errors[repeated[counts.outcomes]]
        spread = math.sqrt(np.square(errors).mean()) if len(errors) else high - low
        rare = uses * _Z_SQUARED / (n + _Z_SQUARED) * np.maximum(q - low, high - q)
        self.noise = effects, (uses * (n == 1))[n > 0] * spread, rare[n > 0]

        squares = float(np.square(weights) @ counts.sizes)
        self.effective = min(float(uses.sum()) / squares, len(firsts)) if squares else 0.0

    def difference(self, other: "ModelValue") -> Range:
        """A 95% interval for this value less another of the same log, if both have one."""
        half = _half_width(*map(np.subtract, self.noise, other.noise))
        return self.bounds[0] - other.bounds[1] - half, self.bounds[1] - other.bounds[0] + half

    def report(self, counts: Counts, states: Listed[Any], actions: Listed[Any]) -> LogEvaluation:
        """The value, or NaN if the log says nothing of it, with its interval and notes."""
        gaps, half, (low, high) = self.gaps, _half_width(*self.noise), self.returns
        episodes, varied = len(self.noise[0]), high - low > 1e-9 * max(abs(low), abs(high))
        lack = (
            f"{100 * gaps.unseen:.3g}% of the target's episodes come to something that the log "
            f"never saw. It lacks {counts.lacking(gaps.table, states, actions)}."
        )
        interval, notes = INFINITE, [lack] if gaps.unseen else []
        if gaps.matter(2 * half / (high - low) if varied else 0.0):
            notes = [f"{UNSUPPORTED}: {lack}"]
        elif episodes < MIN_EPISODES:
            few = f"it has fewer than {MIN_EPISODES} episodes to judge by"
            notes.insert(0, f"{UNSUPPORTED}: {few}.")
        elif not varied:
            same = "every return in it was the same, so it cannot show what is rare"
            notes.insert(0, f"{UNSUPPORTED}: {same}.")
        else:
            interval = self.bounds[0] - half, self.bounds[1] + half
            widened = "The interval is widened to allow there any return that the log shows."
            notes = [f"{note} {widened}" for note in notes]
        value = math.nan if gaps.unseen > 0.999 or gaps.endless > 0.5 else self.value
        return LogEvaluation(value, interval, self.effective, episodes, tuple(notes), gaps.unseen)


def _half_width(episodes: FloatArray, singles: FloatArray, rare: FloatArray) -> float:
    """How far sampling may have moved a value.

    Args:
        episodes: Each episode's effect on it. Their spread is the bootstrap's, to first order,
            without fitting the model again for each resample.
        singles: For each logged pair, its likely effect if one step alone stands for it.
        rare: For each logged pair, the largest effect of an outcome that it has not shown yet.
    """
    variance = np.square(episodes).sum() + np.square(singles).sum()
    usual = student_t(max(1, len(episodes) - 1)) * math.sqrt(variance)
    return math.hypot(usual, np.abs(rare).max())


class Gaps:
    """Where a target leaves the log.

    Attributes:
        table: (S, A): the discounted probability that an episode first leaves it at each pair.
        unseen: Their sum.
        earned: What the target earns until then.
        avoided: By how much the gaps that the behaviour avoids outweigh the others.
        endless: The probability of a loop from which the log shows no way out.
        unbounded: It may take an action that no state took, or loop for ever with rewards.
    """

    def __init__(self, log: Steps, counts: Counts, target: FloatArray, gamma: float) -> None:
        trapped = counts.trapped(target, gamma)[:, None]
        chain = counts.chain(target * ~trapped, gamma)
        steps = occupancy(chain, counts.start)
        lost = gamma * counts.expected(counts.next_states == UNKNOWN)
        self.table = steps[:, None] * target * np.where(trapped | (counts.table == 0), 1.0, lost)
        self.unseen = min(1.0, float(self.table.sum()))
        self.earned = float(steps @ chain.reward)
        self.avoided = _avoided(log, counts.table, steps[:, None] * target, self.table)
        self.endless = float((self.table * trapped).sum())
        paying = self.endless > 0 and counts.chain(target * trapped, gamma).reward.any()
        self.unbounded = paying or self.table[:, ~counts.table.any(axis=0)].any()

    def matter(self, noise: float) -> bool:
        """Whether they forbid an interval. `noise` is sampling's width, over the returns' range."""
        large = self.unseen > MOST_UNSEEN or self.table.max() > LARGEST_GAP
        return bool(large or self.unbounded or self.avoided > noise)


def _avoided(log: Steps, n: IntArray, uses: FloatArray, gaps: FloatArray) -> float:
    """A sparse log's gaps are like the pairs that it saw, but avoided ones may be like none."""
    steps, unseen = n.sum(axis=1, keepdims=True), gaps.sum()
    shunned = (n == 0) & (steps >= WELL_KNOWN * n.shape[1])
    avoided = gaps * (shunned | (gaps * len(log.truncated) >= MIN_EPISODES))
    if unseen and _won_or_lost(log):
        # The behaviour itself often meets the worst outcome, so the range of returns covers a
        # scatter of detours. It may not cover one gap, or states where the target only detours.
        return float(2 * max(avoided.max(), avoided[~(uses * n).any(axis=1)].sum()) - unseen)
    # A behaviour that keeps to one action seems to know the task, and even a short log shows that.
    habit = n.max(axis=1, keepdims=True)
    breaks = (n < habit) & (habit > np.maximum(WELL_KNOWN, steps / 2))
    untried = gaps[breaks & (n == 0)].sum()
    feared = untried if untried > MOST_UNTRIED * uses[breaks].sum() else 0.0
    return float(max(2 * avoided.sum() - unseen, DISASTER * (2 * feared - unseen)))


def _won_or_lost(log: Steps) -> bool:
    """Whether only endings pay, and always one of two amounts, of which neither is rare."""
    endings = log.rewards[(log.starts[1:] - 1)[~log.truncated]]
    sizes = np.unique(endings, return_counts=True)[1]
    only = np.count_nonzero(endings) == np.count_nonzero(log.rewards)
    return bool(only and len(sizes) == 2 and sizes.min() >= MIN_EPISODES)
