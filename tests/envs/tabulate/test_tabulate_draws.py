import bisect
import collections
import functools
import math
import os
import random
import secrets
import sys
import threading
import time
from random import choice as imported_choice
from random import random as imported_random

import gymnasium
import numpy as np
import pytest
from scipy import stats
from simulators import OneStep, distribution

import mcframework as mc

RNG, LEGACY, PLAIN = np.random.default_rng(1), np.random.RandomState(1), random.Random(1)
BOUND, PARTIAL = RNG.integers, functools.partial(random.randint, 0, 2)
LISTED = [RNG.integers]
SPACE, GRID = gymnasium.spaces.Discrete(3), gymnasium.spaces.MultiDiscrete([3, 2])
BOX = gymnasium.spaces.Box(0, 2, (2,), np.int8)
THIRDS, SKEWED = dict.fromkeys(range(3), 1 / 3), {0: 0.2, 1: 0.3, 2: 0.5}
P, EDGES, COIN = [0.2, 0.3, 0.5], np.array([0.2, 0.5, 1.0]), {0: 0.7, 1: 0.3}
BINOMIAL = {0: 0.49, 1: 0.42, 2: 0.09}
POISSON = {k: math.exp(-2) * 2**k / math.factorial(k) for k in range(30)}
GEOMETRIC = {k: 0.5**k for k in range(1, 60)}


def shuffled(shuffle, items):
    shuffle(items)
    return items[0]


def subtracted():
    left = random.random()
    for i, p in enumerate(P):
        left -= p
        if left <= 0:
            return i


def until_heads():
    tosses = 1
    while random.random() < 0.5:
        tosses += 1
    return tosses


def free_cell():
    while True:
        cell = random.randrange(3), random.randrange(3)
        if cell[0] == cell[1]:
            return cell[0]


def two_free_cells():
    first, second = free_cell(), free_cell()
    while second == first:
        second = free_cell()
    return first + second - 1


def two_odd_dice():
    total = 0
    for _ in (0, 0):
        face = 0
        while face % 2 == 0:
            face = random.randrange(4)
        total += face
    return total


def three_tries():
    tries = 0
    while tries < 3:
        tries += 1
        if random.randrange(10) == 0:
            return 1
    return 0


def three_tries_unnamed():
    for _ in (0, 0, 0):
        if random.randrange(10) == 0:
            return 1
    return 0


def with_default(rng=np.random.default_rng()):  # noqa: B008
    return rng.integers(3)


def reseeded():
    np.random.seed()
    return np.random.randint(3)


DRAWS = [
    (lambda: RNG.integers(3), THIRDS),
    (lambda: RNG.integers(-1, 1, endpoint=True) + 1, THIRDS),
    (lambda: RNG.integers([3, 2])[0], THIRDS),
    (lambda: RNG.integers(2, size=(2, 1)).sum(), {0: 0.25, 1: 0.5, 2: 0.25}),
    (lambda: LEGACY.randint(3), THIRDS),
    (lambda: np.random.randint(1, 4, size=1)[0] - 1, THIRDS),
    (lambda: random.randint(0, 2), THIRDS),
    (lambda: PLAIN.randrange(0, 6, 2) // 2, THIRDS),
    (lambda: imported_choice([0, 1, 2]), THIRDS),
    (lambda: BOUND(3), THIRDS),
    (lambda: PARTIAL(), THIRDS),
    (with_default, THIRDS),
    (reseeded, THIRDS),
    (lambda: RNG.choice(3, p=P), SKEWED),
    (lambda: np.random.choice([0, 1, 2], 2, p=P)[1], SKEWED),
    (lambda: RNG.choice([[0, 9], [1, 9], [2, 9]])[0], THIRDS),
    (lambda: RNG.choice(3, 2, replace=False).sum() - 1, THIRDS),
    (
        lambda: 3 - np.random.choice(3, 2, replace=False, p=P).sum(),
        {2: 0.06 / 0.8 + 0.06 / 0.7, 1: 0.1 / 0.8 + 0.1 / 0.5, 0: 0.15 / 0.7 + 0.15 / 0.5},
    ),
    (lambda: random.choices(range(3), [2, 3, 5])[0], SKEWED),
    (lambda: random.choices(range(3), k=2)[1], THIRDS),
    (lambda: sum(random.sample(range(3), 2)) - 1, THIRDS),
    (lambda: random.sample(range(3), 1, counts=[2, 3, 5])[0], SKEWED),
    (lambda: shuffled(random.shuffle, [0, 1, 2]), THIRDS),
    (lambda: shuffled(RNG.shuffle, np.arange(3)), THIRDS),
    (lambda: shuffled(np.random.shuffle, [0, 1, 2]), THIRDS),
    (lambda: RNG.permutation(3)[1], THIRDS),
    (lambda: RNG.binomial(2, 0.3), BINOMIAL),
    (lambda: np.random.binomial(1, [0.3, 0.3]).sum(), BINOMIAL),
    (lambda: RNG.multinomial(2, P)[1], BINOMIAL),
    (lambda: np.random.multinomial(1, P, size=1).argmax(), SKEWED),
    (lambda: RNG.hypergeometric(2, 3, 2), {0: 0.3, 1: 0.6, 2: 0.1}),
    (lambda: np.random.poisson(2), POISSON),
    (lambda: RNG.poisson(300), {k: stats.poisson.pmf(k, 300) for k in range(600)}),
    (lambda: RNG.hypergeometric(9, 4, 7), {k: stats.hypergeom.pmf(k, 13, 9, 7) for k in range(8)}),
    (lambda: RNG.poisson(0) + RNG.binomial(0, 0.5) + RNG.binomial(3, 1), {3: 1}),
    (lambda: stats.poisson.rvs(2), POISSON),
    (lambda: stats.bernoulli.rvs(0.3, random_state=RNG), COIN),
    (lambda: stats.binom(2, 0.3).rvs(), BINOMIAL),
    (lambda: LISTED[0](3), THIRDS),
    (lambda: RNG.geometric(0.5), GEOMETRIC),
    (lambda: RNG.negative_binomial(1, 0.5) + 1, GEOMETRIC),
    (until_heads, GEOMETRIC),
    (free_cell, THIRDS),
    (two_free_cells, THIRDS),
    (two_odd_dice, {2: 0.25, 4: 0.5, 6: 0.25}),
    (three_tries, {0: 0.729, 1: 0.271}),
    (three_tries_unnamed, {0: 0.729, 1: 0.271}),
    (lambda: random.getrandbits(1), {0: 0.5, 1: 0.5}),
    (lambda: SPACE.sample(), THIRDS),
    (lambda: SPACE.sample(np.array([1, 0, 1], np.int8)), {0: 0.5, 2: 0.5}),
    (lambda: GRID.sample()[0], THIRDS),
    (lambda: BOX.sample()[1], THIRDS),
    (lambda: np.random.default_rng().integers(3), THIRDS),
    (lambda: np.random.RandomState().randint(3), THIRDS),
    (lambda: random.Random().randrange(3), THIRDS),
    (lambda: np.random.default_rng(RNG.integers(2**32)).integers(3), THIRDS),
    (lambda: random.Random(5).randrange(100), {random.Random(5).randrange(100): 1}),
    (lambda: imported_random() < 0.3, COIN),
    (lambda: np.float64(0.7) <= np.random.rand(), COIN),
    (lambda: 1 - RNG.random() < 0.3, COIN),
    (lambda: random.uniform(-5, 5) / 2 > 1, COIN),
    (lambda: abs(RNG.uniform(-1, 1)) < 0.3, COIN),
    (lambda: (u := RNG.random()) <= u, {1: 1}),
    (lambda: 0.5 < np.random.random() <= 0.8, COIN),
    (lambda: (RNG.random(2) < 0.3).sum(), BINOMIAL),
    (lambda: int(RNG.random() * 3), THIRDS),
    (lambda: int(np.random.uniform(-1.5, 1.5)), {-1: 1 / 6, 0: 2 / 3, 1: 1 / 6}),
    (lambda: math.floor(3 - 3 * random.random()), THIRDS),
    (lambda: round(2 * random.random()), {0: 0.25, 1: 0.5, 2: 0.25}),
    (lambda: random.random() * 6 // 2, THIRDS),
    (lambda: np.argmax(RNG.random() < EDGES), SKEWED),
    (lambda: np.searchsorted(EDGES, RNG.random()), SKEWED),
    (lambda: bisect.bisect([0.2, 0.5], random.random()), SKEWED),
    (subtracted, SKEWED),
]


@pytest.mark.parametrize(("pay", "expected"), DRAWS)
def test_a_draw_has_its_exact_distribution(pay, expected):
    found = collections.defaultdict(float, distribution(pay))
    for value in {*found, *expected}:
        assert found[value] == pytest.approx(expected.get(value, 0), abs=1e-12)


@pytest.mark.parametrize(
    "pay",
    [
        lambda: RNG.normal(),
        lambda: random.gauss(0, 1),
        lambda: np.random.exponential() > 1,
        lambda: RNG.random(),
        lambda: 2 * random.uniform(0, 1),
        lambda: RNG.random() < RNG.random(),
        lambda: math.log(random.random()) < -1,
        lambda: np.log(RNG.random()) < -1,
    ],
)
def test_a_continuous_draw_is_refused_with_its_line(pay):
    line = pay.__code__.co_firstlineno
    with pytest.raises(ValueError, match=f"line {line} of test_tabulate_draws.py") as error:
        distribution(pay)
    assert "continuous" in str(error.value)


def test_a_refusal_that_the_task_swallows_still_counts():
    def pay():
        try:
            return RNG.normal()
        except BaseException:
            return 0

    with pytest.raises(ValueError, match="continuous"):
        distribution(pay)


def test_a_tail_that_outweighs_its_rarity_is_refused():
    with pytest.raises(ValueError, match="too rare to follow"):
        distribution(lambda: 2.0 ** until_heads())


def test_a_draw_with_too_many_values_is_refused():
    with pytest.raises(ValueError, match="one of 1,000,000,000 values"):
        distribution(lambda: RNG.integers(10**9) % 2)


class Own(random.Random):
    pass


OWN = Own(0)


@pytest.mark.parametrize(
    "pay",
    [
        lambda: OWN.random() < 1e-9,
        lambda: np.random.mtrand._rand.random() < 1e-9,
        lambda: os.urandom(4) == b"rare",
        lambda: secrets.randbelow(10**9) == 0,
    ],
)
def test_an_escaped_draw_is_refused_however_rarely_it_matters(pay):
    before = OWN.getstate(), np.random.get_state()[1:3]
    with pytest.raises(ValueError, match=f"escaped at line {pay.__code__.co_firstlineno} "):
        distribution(pay)
    np.testing.assert_equal((OWN.getstate(), np.random.get_state()[1:3]), before)


def test_a_module_that_the_task_imports_late_may_use_randomness(tmp_path, monkeypatch):
    (tmp_path / "late.py").write_text(
        "import os, numpy\nos.urandom(1), numpy.random.default_rng().normal()"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def pay():
        import late  # noqa: F401

        return random.randrange(3)

    assert distribution(pay) == pytest.approx(THIRDS)
    del sys.modules["late"]


def test_what_does_not_repeat_is_refused():
    with pytest.raises(ValueError, match="did not repeat"):
        distribution(lambda: time.perf_counter_ns() % 2**40)


def test_a_fixed_seed_in_reset_is_refused():
    class Seeded(OneStep):
        def reset(self):
            self.rng = np.random.default_rng(42)
            return 0

        def step(self, action):
            return 0, self.rng.integers(3), True

    with pytest.raises(ValueError, match=r"default_rng\(42\).*fixed seed"):
        mc.tabulate(Seeded(None))


@pytest.mark.parametrize("last", [lambda: 0, lambda: RNG.normal(), lambda: 1 / 0])
def test_generators_are_left_as_they_were(last):
    def everything():
        names = dict(vars(np.random)), dict(vars(random)), RNG, BOUND, os.urandom
        return names, RNG.bit_generator.state, random.getstate(), str(np.random.get_state())

    before = everything()
    try:
        distribution(lambda: RNG.integers(2) + np.random.randint(2) + random.randint(0, 1) + last())
    except (ValueError, ZeroDivisionError):
        assert last.__code__.co_consts != (None, 0)
    assert everything() == before


def test_another_thread_keeps_its_own_stream():
    drawn, stop = [], threading.Event()

    def draw():
        while not stop.wait(0.0005):
            drawn.append((random.random(), np.random.rand()))

    random.seed(3)
    np.random.seed(3)
    thread = threading.Thread(target=draw)
    thread.start()
    try:
        found = distribution(lambda: (random.randrange(30) + np.random.randint(30)) % 3)
    finally:
        stop.set()
        thread.join()
    assert found == pytest.approx(THIRDS)
    plain, legacy = random.Random(3), np.random.RandomState(3)
    assert len(drawn) > 2
    assert drawn == [(plain.random(), legacy.rand()) for _ in drawn]
