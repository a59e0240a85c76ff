"""Parameters that change as a run goes on. Any function from an int to a float is a schedule."""

import attrs

from mcframework._support.powers import to_the_power
from mcframework._support.validation import as_float, within
from mcframework.protocols import Schedule


def value_at(parameter: float | Schedule, n: int) -> float:
    """A parameter at time `n`, whether it is a number or a schedule."""
    if callable(parameter):
        return float(parameter(n))
    return parameter


@attrs.frozen
class LinearDecay:
    r"""A straight line from `start` to `end`, then constant.

    $$x_n = x_\text{start} + (x_\text{end} - x_\text{start}) \min(1, n / N)$$

    Here $N$ is `over`. Source: Mnih et al. (2015), who anneal ε this way.

    Examples:
        >>> mc.LinearDecay(start=1.0, end=0.5, over=100)(50)
        0.75
    """

    start: float = attrs.field(converter=as_float, validator=within())
    end: float = attrs.field(converter=as_float, validator=within())
    over: float = attrs.field(converter=as_float, validator=within(0, above=True))

    def __call__(self, n: int) -> float:
        if n >= self.over:
            return self.end
        return self.start + (self.end - self.start) * (n / self.over)


@attrs.frozen
class ExponentialDecay:
    r"""A geometric approach from `start` to `end`.

    $$x_n = x_\text{end} + (x_\text{start} - x_\text{end})\, r^n$$

    Here $r$ is `rate`. Source: the cooling schedule of Kirkpatrick, Gelatt and Vecchi (1983).

    Examples:
        >>> mc.ExponentialDecay(start=1.0, rate=0.5)(2)
        0.25
    """

    start: float = attrs.field(converter=as_float, validator=within())
    rate: float = attrs.field(converter=as_float, validator=within(0, 1, above=True))
    end: float = attrs.field(default=0.0, converter=as_float, validator=within())

    def __call__(self, n: int) -> float:
        return self.end + (self.start - self.end) * self.rate**n


@attrs.frozen
class PolynomialDecay:
    r"""A decay that never stops exploring, and needs no knowledge of the budget.

    $$x_n = x_\text{start} \left(\frac{c}{c + n}\right)^p$$

    Here $c$ is `scale` and $p$ is `power`. With $p \le 1$ and a state's visits as the clock,
    ε-greedy is greedy in the limit with infinite exploration.

    Source: Singh, Jaakkola, Littman and Szepesvári (2000).

    Examples:
        >>> mc.PolynomialDecay(scale=100, power=0.5)(300)
        0.5
    """

    scale: float = attrs.field(converter=as_float, validator=within(0, above=True))
    power: float = attrs.field(default=1.0, converter=as_float, validator=within(0))
    start: float = attrs.field(default=1.0, converter=as_float, validator=within())

    def __call__(self, n: int) -> float:
        return self.start * to_the_power(self.scale / (self.scale + n), self.power)
