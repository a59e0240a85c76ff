"""How far to trust a mean return, and when not to say."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcframework.protocols import BoolArray, FloatArray

MIN_EPISODES = 30
"""The fewest effective episodes from which a standard error is given."""

MIN_CARRIERS = 4
"""The fewest episodes among which the variance of the ratios must effectively be shared."""

ROUNDING = 1e-13
"""Returns that differ by less than this share of their size are the same."""


class Summary(NamedTuple):
    """What an array of `Sums` says.

    Attributes:
        mean: The weighted mean return.
        error: Its standard error, with no allowance for skew.
        shortfall: What `error` includes to allow for ratios that average under 1.
        plain: The mean of the target's plain returns.
        variance: Their variance.
        jump: Their third moment over their variance: the size and sign of a rare outcome.
        same: They were all the same, to within `rounding`.
        effective: The number of equally weighted episodes that the weights are worth.
        supported: The number of the target's own episodes that the ratios are worth.
        unsupported: Each way in which the episodes can fail to speak for the target, and where.
    """

    mean: FloatArray
    error: FloatArray
    shortfall: FloatArray
    plain: FloatArray
    variance: FloatArray
    jump: FloatArray
    same: BoolArray
    rounding: FloatArray
    effective: FloatArray
    supported: FloatArray
    unsupported: dict[str, BoolArray]


def summarise(sums: NDArray[np.void], weighted: bool) -> Summary:
    """The mean and its error, by the delta method for a ratio of sums over episodes."""
    with np.errstate(all="ignore"):
        offset, effective = sums["x"] / sums["n"], sums["n"] ** 2 / sums["nn"]
        mean = sums["origin"] + offset
        squares = np.maximum(0, sums["xx"] - 2 * offset * sums["xn"] + offset**2 * sums["nn"])
        error = np.sqrt(squares * effective / (effective - 1)) / sums["n"]

        g, gg, ggg = (sums[name] / sums["r"] for name in ("rg", "rgg", "rggg"))
        variance, rounding = gg - g * g, ROUNDING * sums["largest"]
        same = np.where(np.isnan(variance), error == 0, variance <= rounding**2)
        # No jump exceeds the range of the returns, which serves where the moments are unknown.
        jump, most = (ggg - 3 * g * gg + 2 * g * g * g) / variance, sums["largest"] + np.abs(mean)
        jump = np.where(same, 0, np.fmax(np.fmin(jump, most), -most))

        # Ratios average 1. A shortfall is the probability of episodes that the behaviour has not
        # yet shown, which could have any return. It is mere noise where many episodes share the
        # variance, so it counts in full only where few do.
        episodes, supported = sums["episodes"], np.nan_to_num(sums["r"] ** 2 / sums["rr"])
        missing, carriers = 1 - sums["r"] / episodes, sums["rr"] ** 2 / sums["rrrr"]
        reach = most if weighted else sums["largest"]
        shortfall = np.maximum(0, missing) * reach * np.minimum(1, MIN_EPISODES / carriers) / 1.96
        noise = np.sqrt(np.maximum(0, sums["rr"] / episodes - (1 - missing) ** 2) / episodes)
    unsupported = {
        _FEW: ~(np.minimum(effective, supported) >= MIN_EPISODES),
        _MISSING: np.abs(missing) > 4 * noise + 1e-3,
        _HEAVY: carriers < MIN_CARRIERS,
    }
    shape = sums["first"] + g, variance, jump, same, rounding
    return Summary(mean, error + shortfall, shortfall, *shape, effective, supported, unsupported)


def without_model(summary: Summary) -> Summary:
    """Allow for larger jumps than those seen, since a few claims seldom include a large one."""
    with np.errstate(all="ignore"):
        # Where k rare outcomes carry the variance, this is 1 / k.
        rarity = np.nan_to_num(summary.jump**2 / (summary.supported * summary.variance))
    return summary._replace(jump=summary.jump * (1 + 6 * np.clip(rarity, 0, 1)))


def unshown(summary: Summary, jumps: FloatArray) -> FloatArray:
    """Those possible `jumps` that exceed six standard deviations, which the spread cannot hold."""
    return np.where(jumps**2 > 6**2 * summary.variance, jumps, 0.0)


def standard_error(summary: Summary, unseen: FloatArray | float) -> FloatArray:
    """An error that allows for three more jumps, of the size seen or of the size `unseen`."""
    with np.errstate(all="ignore"):
        jumps = 3 * np.fmax(np.abs(summary.jump), unseen) / summary.supported
    return np.asarray(np.hypot(summary.error, jumps))


_FEW = f"fewer than {MIN_EPISODES} effective episodes count, so more are needed"
_MISSING = (
    "the importance ratios do not average 1, so the behaviour rarely or never did what the target "
    "does, or its probabilities are wrong"
)
_HEAVY = (
    "a few episodes with large importance ratios carry the variance, which may be infinite, so "
    "the behaviour must be closer to the target"
)
