"""Returns: how the episodes of a behaviour policy are made to speak for a target policy."""

import attrs

from mcframework._support.validation import as_float, within
from mcframework.protocols import Correction, Decision, Return


@attrs.frozen
class OrdinaryIS:
    r"""Multiply each return by its importance ratio. Unbiased; the variance can be infinite.

    $$V = \frac{1}{n} \sum_i \rho_i G_i, \qquad \rho = \prod_t \frac{\pi(A_t|S_t)}{b(A_t|S_t)}$$

    Source: Sutton and Barto (2018), equation 5.5.

    Examples:
        >>> mc.OrdinaryIS().correct(1.0, mc.Decision(ratio=0.4, q=0.0, v=0.0))
        Correction(value=1.0, ratio=0.4)
    """

    weighted = False

    def correct(self, target: float, decision: Decision, /) -> Correction:
        return Correction(target, decision.ratio)


@attrs.frozen
class WeightedIS:
    r"""Weight each return by its importance ratio. Bounded; the bias vanishes with more episodes.

    $$V = \frac{\sum_i \rho_i G_i}{\sum_i \rho_i}$$

    Source: Sutton and Barto (2018), equation 5.6.

    Examples:
        >>> mc.WeightedIS().weighted
        True
    """

    weighted = True

    def correct(self, target: float, decision: Decision, /) -> Correction:
        return Correction(target, decision.ratio)


@attrs.frozen
class PerDecisionIS:
    r"""Multiply each reward by the ratios of only the decisions before it. Unbiased.

    $$G_t = \rho_t (R_{t+1} + \gamma G_{t+1})$$

    Source: Precup, Sutton and Singh (2000).

    Examples:
        >>> mc.PerDecisionIS().correct(1.0, mc.Decision(ratio=0.4, q=0.0, v=0.0)).value
        0.4
    """

    weighted = False

    def correct(self, target: float, decision: Decision, /) -> Correction:
        return Correction(decision.ratio * target)


@attrs.frozen
class Retrace:
    r"""Cap each ratio at 1, and let the current estimates stand in for what the cap removes.

    $$G_t = V(S_t) + \lambda \min(1, \rho_t) \big(R_{t+1} + \gamma G_{t+1} - Q(S_t, A_t)\big)$$

    **It bootstraps**, so it is not pure Monte Carlo: it needs observations that hide nothing of
    the state, and has no standard error. In exchange its variance does not grow with the episode's
    length.

    Source: Munos, Stepleton, Harutyunyan and Bellemare (2016).

    Attributes:
        lam: λ, in [0, 1]. At 0 only one step of each episode is used.

    Examples:
        >>> mc.Retrace(0.5).correct(3.0, mc.Decision(ratio=2.0, q=1.0, v=1.0)).value
        2.0
    """

    lam: float = attrs.field(default=0.8, converter=as_float, validator=within(0, 1))
    weighted = False

    def correct(self, target: float, decision: Decision, /) -> Correction:
        trace = self.lam * min(1.0, decision.ratio)
        return Correction(decision.v + trace * (target - decision.q))


def bootstraps(returns: Return) -> bool:
    """Whether a return depends on the current estimates."""
    plain, other = Decision(0.5, 0.0, 0.0), Decision(0.5, 0.3, 0.7)
    return returns.correct(1.0, plain) != returns.correct(1.0, other)
