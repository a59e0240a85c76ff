import enum
import functools
import itertools
import math
import random
import time
from dataclasses import dataclass

import numpy as np
import pytest

from mcframework._support.purity import reach

TABLE, MOVES, TURNS, RNG = np.zeros((3, 2)), [0, 1], itertools.cycle([0, 1]), random.Random(0)


@dataclass(frozen=True, slots=True)
class Threshold:
    level: int

    def __call__(self, state):
        return int(state > self.level)


class Counter:
    calls = 0

    def __call__(self, state):
        self.calls += 1
        return self.calls


class Move(enum.IntEnum):
    LEFT, RIGHT = 0, 1

    def opposite(self):
        return Move(1 - self.value)

    def slipped(self):
        return random.choice([self, self.opposite()])

    @classmethod
    def any(cls):
        return random.choice(list(cls))


class Source(enum.Enum):
    SHARED = RNG


class Noise:
    def __get__(self, owner, kind):
        return RNG.random()

    def __radd__(self, number):
        return number + RNG.random()


class Noisy:
    level = Noise()

    @functools.cached_property
    def rng(self):
        return random.Random(0)


def with_its_own_generator(state):
    return with_its_own_generator.rng.randrange(2)


with_its_own_generator.rng = RNG


def helper(state, weight=2):
    return {action: math.exp(weight * state) for action in MOVES}


def counting():
    calls = 0

    def policy(state):
        nonlocal calls
        calls += 1
        return calls

    return policy


def in_place(state, seen=[]):  # noqa: B006
    seen += [state]
    return len(seen)


@pytest.mark.parametrize(
    "function",
    [
        lambda state: int(np.argmax(TABLE[state])),
        lambda state: max(helper(state), key=abs),
        functools.partial(helper, weight=1),
        Threshold(1),
        {0: 1}.get,
        lambda state: Move.LEFT if state else Move(state).opposite(),
    ],
)
def test_pure(function):
    assert reach([function]).pure


@pytest.mark.parametrize(
    "function",
    [
        lambda state: MOVES.pop(),
        lambda state: next(TURNS),
        lambda state: [turn for turn, _ in zip(TURNS, MOVES, strict=False)],
        lambda state: RNG.random(),
        lambda state: random.choice(MOVES),
        lambda state: np.random.default_rng().integers(2),
        lambda state: time.time(),
        lambda state: np.add(TABLE, 1, out=TABLE),
        lambda state: Counter()(state),
        MOVES.pop,
        Counter(),
        counting(),
        in_place,
        lambda state: Move.any(),
        lambda state: Move(state).slipped(),
        Move.LEFT.slipped,
        lambda state: Source.SHARED.value.random(),
        lambda state, noise=Noise(): state + noise,  # noqa: B008
        lambda state, noisy=Noisy(): noisy.level,  # noqa: B008
        lambda state, noisy=Noisy(): noisy.rng.random(),  # noqa: B008
        np.frompyfunc(lambda state: RNG.random(), 1, 1),
        with_its_own_generator,
    ],
)
def test_impure(function):
    assert not reach([function]).pure
