"""A uniform draw that is decided only as far as the task's use of it requires."""

import functools
import math
import numbers
import operator
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np

from mcframework.envs.tabulate.inexact import SAMPLE_INSTEAD, Inexact, users_line
from mcframework.envs.tabulate.tape import MOST_BRANCHES, Tape


@functools.lru_cache(maxsize=256)
def _split(
    low: float, high: float, scale: float, shift: float, edges: tuple[float, ...]
) -> tuple[list[float], list[float]]:
    """The bounds and probabilities of the pieces of `u`'s interval that lie between `edges`."""
    # Probabilities that are summed fall a little short of 1, which is no branch of the task's.
    top = min(high, 1 - 1e-12)
    inside = {u for edge in edges if low < (u := (edge - shift) / scale) < top}
    bounds = [low, *sorted(inside), high]
    return bounds, [(b - a) / (high - low) for a, b in pairwise(bounds)]


class Uniform:
    """`scale * u + shift`, where all that is known of the uniform draw `u` is its interval."""

    __array_priority__ = 100.0

    def __init__(
        self, tape: Tape, like: "Uniform | None" = None, scale: float = 1, shift: float = 0
    ) -> None:
        self._tape, self._scale, self._shift = tape, scale, shift
        self._interval: list[float] = like._interval if like else [0.0, 1.0]
        self._drawn_at: tuple[str, int] = like._drawn_at if like else tape.drawn_at

    def _settle(self, *edges: float) -> float:
        """Branch on which of the `edges` it lies between, and give a value from there."""
        low, high = self._interval
        bounds, weights = _split(low, high, self._scale, self._shift, edges)
        if len(weights) > 1:
            branch = self._tape.choose(weights)
            low, high = self._interval[:] = bounds[branch : branch + 2]
        return self._scale * (low + high) / 2 + self._shift

    def _on_grid(self, step: float, offset: float = 0) -> float:
        low, high = sorted((self._scale * u + self._shift) / step for u in self._interval)
        if high - low > MOST_BRANCHES:
            self._continuous()
        return self._settle(*((k + offset) * step for k in range(math.floor(low), math.ceil(high))))

    def _compare(self, relation: Callable[[Any, Any], Any], other: Any) -> Any:
        if other is self:
            return relation(0, 0)
        if isinstance(other, np.ndarray) and other.dtype.kind in "fiub":
            return relation(np.float64(self._settle(*other.ravel().tolist())), other)
        return relation(self._settle(edge := self._number(other)), edge)

    def _mapped(self, scale: float, shift: float) -> "Uniform | float":
        scale, shift = self._scale * scale, self._shift * scale + shift
        return Uniform(self._tape, self, scale, shift) if scale else shift

    def _number(self, other: Any) -> float:
        if type(other) is not float and not isinstance(other, numbers.Real | np.bool_):
            self._continuous()
        return float(other)

    def _continuous(self, *_: object) -> NoReturn:
        self._tape.stop(
            Inexact(
                f"it uses the value of the continuous draw at {users_line(self._drawn_at)}, which "
                "has endless outcomes. Use a discrete draw, or only compare a uniform one with "
                f"numbers; for noise in a reward, pay its mean; {SAMPLE_INSTEAD}."
            )
        )

    def __lt__(self, other: Any) -> Any:
        return self._compare(operator.lt, other)

    def __gt__(self, other: Any) -> Any:
        return self._compare(operator.gt, other)

    def __le__(self, other: Any) -> Any:
        return self._compare(operator.le, other)

    def __ge__(self, other: Any) -> Any:
        return self._compare(operator.ge, other)

    def __add__(self, other: Any) -> "Uniform | float":
        return self._mapped(1, self._number(other))

    def __sub__(self, other: Any) -> "Uniform | float":
        return self._mapped(1, -self._number(other))

    def __rsub__(self, other: Any) -> "Uniform | float":
        return self._mapped(-1, self._number(other))

    def __mul__(self, other: Any) -> "Uniform | float":
        return self._mapped(self._number(other), 0)

    def __truediv__(self, other: Any) -> "Uniform | float":
        return self._mapped(1 / self._number(other), 0)

    def __neg__(self) -> "Uniform | float":
        return self._mapped(-1, 0)

    def __abs__(self) -> "Uniform | float":
        return -self if self < 0 else self

    def __floordiv__(self, other: Any) -> float:
        return self._on_grid(abs(self._number(other))) // float(other)

    def __int__(self) -> int:
        return int(self._on_grid(1))

    def __floor__(self) -> int:
        return math.floor(self._on_grid(1))

    def __ceil__(self) -> int:
        return math.ceil(self._on_grid(1))

    def __round__(self, digits: int | None = None) -> float:
        return round(self._on_grid(10.0 ** -(digits or 0), 0.5), digits)

    def __getattr__(self, name: str) -> NoReturn:
        # NumPy looks for its protocols here, and for functions such as `log` as methods.
        if name.startswith("__"):
            raise AttributeError(name)
        self._continuous()

    def __deepcopy__(self, memo: object) -> "Uniform":
        return self

    __radd__, __rmul__, __trunc__ = __add__, __mul__, __int__
    __float__ = __hash__ = __str__ = __format__ = __reduce_ex__ = _continuous
    __pow__ = __rpow__ = __mod__ = __rtruediv__ = _continuous
