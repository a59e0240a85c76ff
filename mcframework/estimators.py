"""Estimators: from one entry's estimate and a new return to its next estimate."""

from functools import cached_property
from typing import Generic, NamedTuple

import attrs

from mcframework._support import validation
from mcframework._support.powers import StepSizes, step_sizes
from mcframework._support.records import replace
from mcframework._support.roles import plays
from mcframework._support.weights import takes_weights
from mcframework.protocols import Estimate, Schedule, ValueEstimator
from mcframework.schedules import value_at


class Mean(NamedTuple):
    """An estimate, and the number of returns behind it."""

    value: float
    n: int


class Moments(NamedTuple):
    """A mean, the number of returns behind it, and their variance (divided by n, not n - 1)."""

    value: float
    n: int
    variance: float


def _move(estimate: Mean, target: float, step: float) -> Mean:
    return Mean(estimate.value + min(1.0, step) * (target - estimate.value), estimate.n + 1)


def _alpha(value: float | Schedule) -> float | Schedule:
    return validation.number_or_schedule(value, "ConstantAlpha's alpha", 0, 1, above=True)


@attrs.frozen
class SampleAverage:
    r"""The incremental mean, in which every return counts equally.

    $$Q \leftarrow Q + \frac{1}{n} (G - Q)$$

    Source: Sutton and Barto (2018), section 2.4.

    Examples:
        >>> mc.estimate(mc.SampleAverage(), [1, 2, 6])
        Mean(value=3.0, n=3)
    """

    def initial(self) -> Mean:
        return Mean(0.0, 0)

    def update(self, estimate: Mean, target: float, weight: float, /) -> Mean:
        return _move(estimate, target, weight / (estimate.n + 1))


@attrs.frozen
class ConstantAlpha:
    r"""An exponentially weighted mean, which forgets old returns.

    $$Q \leftarrow Q + \alpha (G - Q)$$

    Source: Sutton and Barto (2018), section 2.5.

    Attributes:
        alpha: A number in (0, 1], or a schedule of the entry's updates, counted from 1.

    Examples:
        >>> mc.estimate(mc.ConstantAlpha(0.5), [4, 4])
        Mean(value=3.0, n=2)
    """

    alpha: float | Schedule = attrs.field(converter=_alpha)

    def initial(self) -> Mean:
        return Mean(0.0, 0)

    def update(self, estimate: Mean, target: float, weight: float, /) -> Mean:
        alpha = value_at(self.alpha, estimate.n + 1)
        if not 0 <= alpha <= 1:
            raise validation.bad_schedule("ConstantAlpha's alpha", alpha, "[0, 1]")
        return _move(estimate, target, weight * alpha)


@attrs.frozen
class PolynomialStep:
    r"""A step that shrinks more slowly than the mean's: it forgets old policies, yet converges.

    $$Q \leftarrow Q + n^{-p} (G - Q)$$

    Source: Even-Dar and Mansour (2003).

    Attributes:
        power: In (0, 1]. It converges above 0.5, and 1 is `SampleAverage`.

    Examples:
        >>> mc.estimate(mc.PolynomialStep(0.5), [0, 0, 0, 8])
        Mean(value=4.0, n=4)
    """

    power: float = attrs.field(
        default=0.7, converter=validation.as_float, validator=validation.within(0, 1, above=True)
    )

    @cached_property
    def _step_sizes(self) -> StepSizes:
        return step_sizes(self.power)

    def initial(self) -> Mean:
        return Mean(0.0, 0)

    def update(self, estimate: Mean, target: float, weight: float, /) -> Mean:
        return _move(estimate, target, weight * self._step_sizes[estimate.n + 1])


@attrs.frozen
class RunningVariance:
    r"""The incremental mean, with the variance of the returns beside it.

    $$\sigma^2 \leftarrow (1 - \tfrac{1}{n}) \big(\sigma^2 + \tfrac{1}{n} (G - Q)^2\big)$$

    Source: Welford (1962), and West (1979) for weights.

    Examples:
        >>> mc.estimate(mc.RunningVariance(), [1, 5])
        Moments(value=3.0, n=2, variance=4.0)
    """

    def initial(self) -> Moments:
        return Moments(0.0, 0, 0.0)

    def update(self, estimate: Moments, target: float, weight: float, /) -> Moments:
        n = estimate.n + 1
        step, error = min(1.0, weight / n), target - estimate.value
        variance = (1 - step) * (estimate.variance + step * error * error)
        return Moments(estimate.value + step * error, n, variance)


@attrs.frozen
class Optimistic(Generic[Estimate]):
    r"""Another estimator, started high so that even a greedy policy tries everything.

    $$Q_0 = q_\text{start}$$

    Source: Sutton and Barto (2018), section 2.6.

    Examples:
        >>> mc.estimate(mc.Optimistic(mc.ConstantAlpha(0.5), start=10), [0])
        Mean(value=5.0, n=1)
    """

    estimator: ValueEstimator[Estimate] = attrs.field(validator=plays("estimator"))
    start: float = attrs.field(converter=validation.as_float, validator=validation.within())

    @property
    def takes_weights(self) -> bool:
        """Whether the estimator inside takes weights."""
        return takes_weights(self.estimator)

    def initial(self) -> Estimate:
        return replace(self.estimator.initial(), value=self.start)

    def update(self, estimate: Estimate, target: float, weight: float, /) -> Estimate:
        return self.estimator.update(estimate, target, weight)
