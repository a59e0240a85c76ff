"""Attributes that are only ever added to: totals, histories, and counters of steps.

Such an attribute is replaced by a `Sealed`, which has no value to give. If a whole search ends and
none has been asked for, the attribute cannot matter, and it has not multiplied the states. A
counter that is only compared with numbers is a clock, and is held at one time for the search.
"""

import collections
import math
import operator
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from mcframework.envs.tabulate.inexact import in_task, unrepeatable
from mcframework.envs.tabulate.tape import Tape
from mcframework.envs.tabulate.uniform import Uniform

_LOGS = {list, set, collections.deque}
_TALLIES = {dict, collections.Counter, collections.defaultdict}
_SUMMARIES = (np.mean, np.median, np.std, np.sum, np.min, np.max)


class Restart(BaseException):
    """More is now known about the task's state, so the search must begin again."""


class Seal:
    """What is known about how one attribute is used.

    Attributes:
        is_open: Whether it has been read, and so is an ordinary piece of the state.
        tally: Whether it is a dictionary or an array of numbers, once it has held a container.
        keeps_time: Whether it has always been `start` after a reset, and gained `tick` at a step.
        comparisons: Each relation, and number of the clock's own units, that it was tested by.
    """

    def __init__(self, tape: Tape) -> None:
        self._tape, self.is_open, self.keeps_time = tape, False, True
        self.tally: bool | None = None
        self.start: int | None = None
        self.tick: int | None = None
        self.comparisons: set[tuple[Callable[[Any, Any], bool], float]] = set()
        self.unread = Sealed(self, None, 0)

    def open(self) -> NoReturn:
        """Give up, and start again."""
        if self.is_open and not self._tape.stopped:
            # A stand-in has outlasted its search, so it is somewhere that is not put back.
            self._tape.stop(unrepeatable())
        self.is_open = True
        self._tape.stop(Restart())

    def at(self, elapsed: int | None) -> "Sealed":
        """The stand-in for the attribute after that many steps; None is before a reset."""
        if elapsed is None or self.start is None or not self.keeps_time:
            return self.unread
        return Sealed(self, self.start + elapsed * (self.tick or 0), 0)

    def check_time(self, value: Any, reset: bool) -> None:
        """Take note of the value that a reset or a step has left."""
        moved_on = type(value) is Sealed and value.seal is self and value.base is not None
        if reset and type(value) is int and self.start in (None, value):
            self.start = value
        elif not reset and moved_on and self.tick in (None, value.added):
            self.tick = value.added
        elif self.comparisons:
            self.open()
        else:
            self.keeps_time = False

    def alarm(self) -> float:
        """The number of steps after which a comparison of the clock first comes out otherwise."""
        start, tick = self.start or 0, self.tick
        return min(
            (
                steps
                for relation, number in self.comparisons
                if tick and math.isfinite(number)
                for near in [math.floor((number - start) / tick)]
                for steps in (1, near, near + 1)
                if steps > 0 and relation(start + steps * tick, number) != relation(start, number)
            ),
            default=math.inf,
        )


class Sealed:
    """A number or a container that can be added to. Any other use of it opens its seal."""

    __slots__ = ("added", "base", "seal")

    def __init__(self, seal: Seal, base: int | None, added: int) -> None:
        self.seal, self.base, self.added = seal, base, added

    def __add__(self, other: object) -> "Sealed":
        if self.base is not None and type(other) is int:
            return Sealed(self.seal, self.base, self.added + other)
        return self.seal.unread

    def __sub__(self, other: object) -> "Sealed":
        return self + (-other if type(other) is int else None)

    def _derived(self, *_: object) -> "Sealed":
        return self.seal.unread

    def _fallible(self, *_: object) -> "Sealed":
        # Code that catches errors could learn from one that an entry is missing, or a divisor 0.
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_globals.get("__name__") != f"{__package__}.tasks":
            if frame.f_code.co_exceptiontable and in_task(frame):
                self.seal.open()
            frame = frame.f_back
        return self.seal.unread

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> "Sealed":
        if function not in _SUMMARIES or len(arguments) > 1 or keywords:
            self.seal.open()
        return self._fallible()

    def append(self, *_: object) -> None:
        """Nothing can read the item back."""

    def get(self, key: object, default: object = None) -> "Sealed":
        """A tally's entry is as unread as the tally."""
        self[key] = default
        return self.seal.unread

    def __getitem__(self, key: object) -> "Sealed":
        if type(key) is slice and self.seal.tally is False:
            return self._fallible()
        return self.get(key, 0)._fallible()

    def __setitem__(self, key: object, value: object) -> None:
        if not self.seal.tally or type(value) not in NUMBERS:
            self.seal.open()

    def _compare(self, relation: Callable[[Any, Any], bool], other: Any) -> bool:
        if self.base is None or type(other) not in (int, float, np.int64):
            self.seal.open()
        self.seal.comparisons.add((relation, other - self.added))
        return bool(relation(self.base + self.added, other))

    def _read(self, *_: object, **__: object) -> NoReturn:
        self.seal.open()

    __radd__, add, fill, clear = __add__, append, append, append
    __rsub__ = __mul__ = __rmul__ = __neg__ = __abs__ = __round__ = _derived
    __truediv__ = __rtruediv__ = _fallible
    __class__ = property(_read)


def _comparison(relation: Callable[[Any, Any], bool]) -> Callable[[Sealed, object], bool]:
    return lambda sealed, other: sealed._compare(relation, other)


# Now a `match` asks for its length, and does not just take it for no list.
Sequence.register(Sealed)
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Sealed, f"__{_name}__", _comparison(getattr(operator, _name)))
_OPERATORS = "floordiv mod divmod pow matmul and or xor lshift rshift"
_READS = """getattr hash bool int float complex index trunc floor ceil pos invert repr str format
    len iter reversed contains delitem array reduce_ex"""
for _name in (*_READS.split(), *_OPERATORS.split(), *(f"r{name}" for name in _OPERATORS.split())):
    setattr(Sealed, f"__{_name}__", Sealed._read)

NUMBERS = frozenset({int, float, np.int64, np.int32, np.float64, np.float32, Uniform, Sealed})
"""The types of number that are sealed."""


def is_log(value: Any) -> bool:
    """Whether a `Sealed` can stand for this container."""
    if (kind := type(value)) is np.ndarray:
        return value.dtype.kind in "iuf" and value.base is None and value.flags.c_contiguous
    return kind in _LOGS or (kind in _TALLIES and NUMBERS.issuperset(map(type, value.values())))
