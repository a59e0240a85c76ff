"""The difference between two means, from samples that come in pairs."""

import math
from typing import NamedTuple

import attrs
import numpy as np

from mcframework.protocols import FloatArray
from mcframework.statistics.intervals import INFINITE, MeanReturn, Range, mean_interval
from mcframework.statistics.standard_errors import ROUNDING


@attrs.frozen
class Difference:
    """By how much one value exceeds another.

    Attributes:
        value: The estimate of the first less the second.
        interval: A 95% interval for it. If it holds 0, the data do not say which is larger.
        notes: Why the interval is infinite, or wider than sampling alone would make it.
    """

    value: float
    interval: tuple[float, float]
    notes: tuple[str, ...] = ()


def paired_difference(a: FloatArray, b: FloatArray, unseen: Range = (0.0, 0.0)) -> Difference:
    """The mean of `a - b`. An unseen pair may differ by `unseen` more, below and above."""
    differences, size = a - b, max(np.abs(a).max(), np.abs(b).max())
    value, notes = float(differences.mean()), tuple[str, ...]()
    if len(a) < 2 or not math.isfinite(value):
        return Difference(value, INFINITE, ("An interval needs two or more finite pairs.",))
    if differences.std() <= ROUNDING * size:
        span = float(max(np.ptp(a), np.ptp(b)))
        unseen = max(unseen[0], span), max(unseen[1], span)
        notes = ("Every pair differed alike, so the interval allows for a rare one unseen.",)
    if (interval := mean_interval(differences, unseen, size)) == INFINITE:
        notes = ("Nothing varied, so there is no interval.",)
    return Difference(value, interval, notes)


class Scored(NamedTuple):
    """A policy's mean return, and each episode's term in that mean and importance ratio."""

    mean: MeanReturn
    terms: FloatArray
    ratios: FloatArray

    def difference(self, other: "Scored") -> Range:
        """An interval for this value less the `other`, which was scored on the same episodes."""
        a, b, n = self.mean, other.mean, len(self.terms)
        low = high = value = a.value - b.value
        if max(a.sampling + b.sampling) > 0:
            # The policies may part in an episode that was not seen, by as much as returns differ:
            # the gap between the two values of a distribution with the same three moments.
            both, deviations = (a.summary, b.summary), self.terms - other.terms - value
            gap = max(math.sqrt(own.jump[0] ** 2 + 4 * max(0, own.variance[0])) for own in both)
            weight = n / min(own.supported[0] for own in both)
            below = max(weight * max(a.unseen[0], b.unseen[1]), weight * gap + deviations.min())
            above = max(weight * max(a.unseen[1], b.unseen[0]), weight * gap - deviations.max())
            low, high = paired_difference(self.terms, other.terms, (below, above)).interval

            # Both sets of ratios average 1, so what one lacks beyond noise is missing from the log.
            excess = self.ratios - other.ratios
            missing = gap * (abs(excess.mean()) - 1.96 * excess.std() / math.sqrt(n))
            widening = max(missing, 1.96 * abs(a.summary.shortfall[0] - b.summary.shortfall[0]))
            low, high = low - widening, high + widening
        return float(low - a.tails[0] - b.tails[1]), float(high + a.tails[1] + b.tails[0])
