"""Stand-ins for the task's generators. Other threads still reach the real ones through them."""

import functools
import itertools
import os
import random
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from mcframework.envs.tabulate.draws import NumPyDraws, RandomDraws
from mcframework.envs.tabulate.inexact import (
    SAMPLE_INSTEAD,
    Escaped,
    Inexact,
    users_frame,
    users_line,
)
from mcframework.envs.tabulate.tape import SEED_OFFSETS, Tape

_Generator, _Random = np.random.Generator, random.Random
KINDS: dict[type, Callable[..., Any]] = {
    _Generator: np.random.default_rng,
    np.random.RandomState: np.random.RandomState,
    _Random: _Random,
}
"""Each kind of generator, and what makes one from a seed."""

_GLOBAL: tuple[Any, ...] = (np.random.rand.__self__, random.random.__self__)  # type: ignore[attr-defined]
_GYM_SEEDING = ("gymnasium.utils.seeding", "gym.utils.seeding")
_SEED = 1_618_033_988


class StandIn:
    """Takes the place of the generator `real`, or of a new one of its kind."""

    def __init__(self, owner: "Generators", kind: type, real: Any = None) -> None:
        self._owner, self._kind, self._real = owner, kind, real
        self._draws = (RandomDraws if kind is _Random else NumPyDraws)(owner.tape)
        # A fixed seed makes the draws of that one call certain, and those of later calls unknown.
        self._seeded_at: str | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._kind

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__") and callable(getattr(self._kind, name)):
            return vars(self).setdefault(name, functools.partial(StandIn._call, self, name))
        if not name.startswith("_") and self._owner.following():
            self._unfollowed(name)
        return getattr(self._source(), name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._unfollowed("copy") if self._owner.following() else self._source().__reduce__()

    def _call(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        if not self._owner.following():
            return getattr(self._source(), name)(*arguments, **keywords)
        tape = self._owner.tape
        tape.drawn_at = users_frame(sys._getframe(1))
        if name == "seed":
            return self._seed(*arguments, *keywords.values())
        if self._seeded_at and self not in tape.reseeded:
            tape.stop(
                Inexact(
                    f"{self._seeded_at} gives a generator a fixed seed, so the later draw at "
                    f"{users_line()} is not random. Seed it once, when the task is made."
                )
            )
        if draw := getattr(tape.reseeded.get(self) or self._draws, name, None):
            return draw(*arguments, **keywords)
        if name == "spawn":
            return [self._owner.fresh(self._kind) for _ in range(*arguments, *keywords.values())]
        self._unfollowed(name)

    def _source(self) -> Any:
        others = self._real is not None and self._owner.thread != threading.get_ident()
        return self._real if others else self._private

    @functools.cached_property
    def _private(self) -> Any:
        return KINDS[self._kind](next(self._owner.seeds))

    def _seed(self, seed: Any = None, *_: object) -> "StandIn":
        tape = self._owner.tape
        number = getattr(getattr(seed, "seed_seq", seed), "entropy", seed)
        for random_seed in tape.seeds if isinstance(number, int | np.integer) else ():
            if 0 <= int(number) - random_seed < SEED_OFFSETS:
                seed = tape.seeds[random_seed] = None
        if seed is None or type(seed) is StandIn:
            tape.reseeded[self] = None
        else:
            tape.reseeded[self] = KINDS[self._kind](seed)
            self._seeded_at = self._seeded_at or users_line()
        return self

    def _unfollowed(self, name: str) -> NoReturn:
        self._owner.tape.stop(
            Inexact(
                f"{users_line()} uses a generator's `{name}`, which is a continuous draw or one "
                "that cannot be followed. Use a discrete draw, such as `choice` with `p`; for "
                f"noise in a reward, pay its mean; {SAMPLE_INSTEAD}."
            )
        )


class Generators:
    """Every stand-in of one search.

    Attributes:
        thread: The thread that runs the task, until the search is over.
        exploring: Whether its draws follow the tape, and not a private generator.
        watched: The real generators, by id. Only an escaped draw or another thread can move one.
    """

    def __init__(self) -> None:
        self.tape, self.exploring, self.seeds = Tape(), False, itertools.count()
        self.thread: int | None = threading.get_ident()
        self.watched: dict[int, Any] = {id(generator): generator for generator in _GLOBAL}
        self._stand_ins: dict[object, Any] = {}
        for kind, make in KINDS.items():
            self._stand_ins |= {id(real): self._maker(real, kind) for real in (kind, make)}
        # These are functions of the module, where the other draws are methods of its generator.
        legacy = self.replace(_GLOBAL[0])
        self._stand_ins[id(np.random.seed)] = legacy.seed
        for alias in (np.random.sample, np.random.ranf):
            self._stand_ins[id(alias)] = legacy.random_sample
        self._stand_ins[id(os.urandom)] = functools.partial(self._urandom, os.urandom)
        for seeding in filter(None, map(sys.modules.get, _GYM_SEEDING)):
            self._stand_ins[id(seeding.np_random)] = self._gym_maker(seeding.np_random)

    def following(self) -> bool:
        """Whether a draw made now is the task's, on a path."""
        return self.exploring and self.thread == threading.get_ident()

    def fresh(self, kind: type = _Generator) -> Any:
        """A stand-in for a generator that is yet to be made."""
        return StandIn(self, kind)

    def random_seed(self) -> int:
        """A seed for the task. On a path it is one number that stands for them all."""
        self.tape.seeds[_SEED] = None
        return _SEED if self.exploring else next(self.seeds)

    def lasting(self, stand_in: StandIn, place: str) -> Any:
        """One stand-in for all like this that the task makes and keeps in `place`."""
        return self._stand_ins.setdefault((place, stand_in._kind, stand_in._seeded_at), stand_in)

    def replace(self, value: Any) -> Any:
        """What should take the place of `value`: itself, unless it gives access to a generator."""
        kind = type(value)
        if id(value) in self._stand_ins:
            return self._stand_ins[id(value)]
        if kind in KINDS:
            self.watched[id(value)] = value
            return self._stand_ins.setdefault(id(value), StandIn(self, kind, value))
        if kind is tuple:
            items = tuple(map(self.replace, value))
            return value if all(a is b for a, b in zip(items, value, strict=True)) else items
        if kind is functools.partial:
            call = value.func, *value.args
            if (replaced := self.replace(call)) is not call:
                return functools.partial(*replaced, **value.keywords)
        elif hasattr(kind, "__self__") and type(value.__self__) in KINDS:
            return getattr(self.replace(value.__self__), value.__name__)
        return value

    def patches(self, mentioned: Collection[str]) -> Iterator[tuple[object, str, object]]:
        """The libraries' attributes to replace. A class is replaced only if the task names it."""
        for module in map(sys.modules.get, ("numpy.random", "random", "os", *_GYM_SEEDING)):
            for name, value in list(vars(module).items()) if module else ():
                wanted = callable(value) and (name in mentioned or not isinstance(value, type))
                if wanted and (stand_in := self.replace(value)) is not value:
                    yield module, name, stand_in
        if spaces := sys.modules.get("gymnasium.spaces"):
            yield spaces.Box, "sample", self._box_sampler(spaces.Box.sample)
        # A SciPy distribution that is frozen during a call looks the global generator up itself.
        scipy = sys.modules.get("scipy.stats._distn_infrastructure")
        if find := getattr(scipy, "check_random_state", None):
            yield scipy, "check_random_state", lambda seed: self.replace(find(seed))

    def _maker(self, real: Any, kind: type) -> Any:
        def make(*arguments: Any, **keywords: Any) -> Any:
            if not self.following() or _importing():
                given = arguments and type(arguments[0]) is StandIn
                return arguments[0] if given else real(*arguments, **keywords)
            return StandIn(self, kind)._seed(*arguments, *keywords.values())

        if not isinstance(real, type):
            return make
        methods = {
            "__call__": staticmethod(make),
            "__instancecheck__": staticmethod(lambda value: isinstance(value, real)),
        }
        return type("Maker", (type,), methods)(real.__name__, (real,), {})

    def _gym_maker(self, real: Any) -> Any:
        make = self._maker(real, next(kind for kind in KINDS if isinstance(real(0)[0], kind)))
        return lambda seed=None: (make(seed), seed or 0) if self.following() else real(seed)

    def _box_sampler(self, real: Callable[..., Any]) -> Callable[..., Any]:
        """Gymnasium samples a `Box` of integers by rounding down an array of continuous draws."""

        def sample(box: Any, *arguments: Any, **keywords: Any) -> Any:
            if self.following() and box.dtype.kind in "iu" and box.is_bounded():
                return box.np_random.integers(box.low, box.high, dtype=box.dtype, endpoint=True)
            return real(box, *arguments, **keywords)

        return sample

    def _urandom(self, real: Callable[[int], bytes], size: int) -> bytes:
        if self.following() and not _importing():
            self.tape.stop(Escaped(users_line()))
        return real(size)


def _importing() -> bool:
    """Whether a module that the task imports late is setting itself up."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") != f"{__package__}.tasks":
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False
