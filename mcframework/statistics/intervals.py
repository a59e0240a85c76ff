"""From some samples, or the sums of episodes, to a value and its 95% interval."""

import math
from typing import NamedTuple

import numpy as np

from mcframework.protocols import FloatArray
from mcframework.statistics.standard_errors import ROUNDING, Summary

Range = tuple[float, float]
INFINITE, EMPTY = (-math.inf, math.inf), (math.inf, -math.inf)


class Rewards(NamedTuple):
    """The lowest and highest reward of the steps that go on, and of those that end an episode."""

    going: Range
    ending: Range

    def extremes(self) -> Range:
        """The range of all rewards."""
        return min(self.going[0], self.ending[0]), max(self.going[1], self.ending[1])

    def returns(self, gamma: float, horizon: int | None = None) -> Range:
        """The range of the returns that such rewards can make."""
        steps = 1 / (1 - gamma) if gamma < 1 else math.inf
        if horizon is not None:
            steps, (low, high) = min(steps, horizon), self.extremes()
            return min(low * steps, low), max(high * steps, high)
        low, high = (reward and reward * steps for reward in self.going)
        return min(low, self.ending[0]), max(high, self.ending[1])

    def beyond(self, lowest: float, highest: float) -> Range:
        """How far a reward can lie below and above the given range."""
        low, high = self.extremes()
        return max(0.0, lowest - low), max(0.0, high - highest)


class Tails(NamedTuple):
    """What truncated episodes left out.

    Attributes:
        share: The mean discount on a tail, counting 0 for an episode that terminated.
        largest: The largest such discount.
        error: How far below and above what stood in for it a tail can lie.
    """

    share: float
    largest: float
    error: Range


class MeanReturn(NamedTuple):
    """A mean return, and how far below and above it each cause of doubt reaches.

    Attributes:
        sampling: What more episodes would remove.
        tails: What only longer episodes would.
        unseen: Not a side of the interval, but the size of a jump that no episode has shown.
    """

    value: float
    sampling: Range
    tails: Range
    unseen: Range
    notes: tuple[str, ...]
    summary: Summary

    @property
    def interval(self) -> Range:
        below, above = (self.sampling[side] + self.tails[side] for side in (0, 1))
        return (self.value - below, self.value + above) if math.isfinite(self.value) else INFINITE


def student_t(degrees: float) -> float:
    """The number of standard errors on each side of a 95% interval."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))


def score_sides(error: float, effective: float, episodes: float, jumps: Range) -> Range:
    """How far Wilson's score interval reaches below and above a mean, given each side's jump.

    A mean that is higher by d owes that to more jumps of size J, which add d J to the variance.
    So the upper end solves d² = t² error² + z² d J / n, and the lower end likewise.
    """
    half = student_t(effective - 1) * error
    below, above = (1.96**2 / 2 * max(0.0, jump) / episodes for jump in jumps)
    return below + math.hypot(half, below), above + math.hypot(half, above)


def mean_interval(samples: FloatArray, unseen: Range = (0.0, 0.0), size: float = 0.0) -> Range:
    """A 95% interval for the mean of independent samples, such as those of several seeds.

    Args:
        samples: The interval is infinite if there is only one, or if nothing shows how they vary.
        unseen: How far below and above them one that was not seen may lie.
        size: That of the numbers that they were worked out from, which sets their rounding error.
    """
    n, mean = len(samples), float(np.mean(samples))
    if n < 2 or not math.isfinite(mean):
        return INFINITE
    deviations, (below, above) = samples - mean, unseen
    variance, rounding = float(np.mean(deviations**2)), ROUNDING * max(size, abs(mean))
    if math.sqrt(variance) > rounding:
        jump = float(np.mean(deviations * deviations * deviations)) / variance
        below, above = max(below, -jump), max(above, jump)
    elif max(unseen) <= rounding:
        return INFINITE
    below, above = score_sides(math.sqrt(variance / (n - 1)), n, n, (below, above))
    return mean - below, mean + above


def mean_return(
    summary: Summary, unseen: Range, span: Range, tails: Tails, certain: bool
) -> MeanReturn:
    """What the summary of one record says.

    Args:
        summary: Of the episodes.
        unseen: How far a reward can lie below and above those that they earned.
        span: The range of returns, as far as it is known. It serves where nothing varied.
        tails: What they left out.
        certain: Every episode is known to be the same.
    """
    value, error, jump = float(summary.mean[0]), float(summary.error[0]), float(summary.jump[0])
    effective, episodes = float(summary.effective[0]), float(summary.supported[0])
    if not (min(effective, episodes + 1) > 1 and math.isfinite(error)):
        return MeanReturn(value, (math.inf, math.inf), (0.0, 0.0), unseen, (_ONE,), summary)
    notes = []
    if certain:
        sampling = unseen = (0.0, 0.0)
    else:
        if summary.same[0]:
            typical = float(summary.plain[0])
            unseen = max(unseen[0], typical - span[0]), max(unseen[1], span[1] - typical)
            if max(unseen) <= summary.rounding[0]:
                unseen = (math.inf, math.inf)
        jumps = max(unseen[0], -jump), max(unseen[1], jump)
        sampling = score_sides(error, effective, episodes, jumps)
        if summary.same[0]:
            notes.append(_SAME_BOUNDED if max(sampling) < math.inf else _SAME)
        elif max(sampling) > 1.5 * score_sides(error, effective, episodes, (0, 0))[0]:
            notes.append(_RARE)
        if summary.shortfall[0] > error / 5:
            notes.append(_SHORTFALL)

    widening = (0.0, 0.0)
    if tails.share > 0:
        # The share is itself a sampled mean, of numbers from 0 to `largest`.
        room = max(0.0, tails.largest - tails.share)
        noise = math.sqrt(tails.share * room / episodes)
        share = tails.share + min(room, score_sides(noise, effective, episodes, (0, room))[1])
        widening = share * max(0.0, tails.error[0]), share * max(0.0, tails.error[1])
        if sum(widening) > sum(sampling) / 20 or math.inf in widening:
            notes.append(_TAILS if max(widening) < math.inf else _UNBOUNDED)
    return MeanReturn(value, sampling, widening, unseen, tuple(notes), summary)


_ONE = "These episodes cannot show the spread of returns, so the interval is infinite."
_SAME = (
    "Every return was the same, and nothing limits a rare outcome that was not seen, so the "
    "interval is infinite."
)
_SAME_BOUNDED = "Every return was the same, so the interval allows for a rare outcome unseen."
_RARE = "The interval is widened to allow for outcomes that were seen rarely, or not at all."
_SHORTFALL = (
    "The importance ratios average under 1, so the interval is widened to allow for episodes that "
    "the behaviour has not shown."
)
_TAILS = "Episodes were truncated, so the interval is widened to cover their tails."
_UNBOUNDED = (
    "Episodes were truncated, and nothing limits what they would have gone on to earn, so the "
    "interval is infinite. Let them run longer, or use a lower gamma. If only the first steps "
    "count, as with a deadline, give evaluate that many as its horizon."
)
