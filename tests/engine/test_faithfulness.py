"""Ordinary code that naive compilation gets wrong: both engines must give Python's answer."""

import dataclasses
import functools
import math
import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import mcframework as mc
from both_engines import Pays, agree, outcome
from scripted import Loop, assert_same_run, textbook

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def lcg(t, rng):
    x = 12345
    for _ in range(t):
        x = (x * 6364136223846793005 + 1) % 1000003
    return x % 1000


def maybe_unset(t, rng):
    if t < 60:
        reward = 1.0
    return reward


def guarded(t, rng):
    try:
        return 1 / t
    except ZeroDivisionError:
        return -1.0


def overlapping(t, rng):
    values = np.arange(5.0) + t
    values[1:] += values[:-1]
    return values[4]


def list_of_ints(t, rng):
    shares = [0] * 3
    shares[1] = 0.5
    return shares[1]


def nested_keyword(t, rng):
    def cost(x, scale=1.0):
        return x * scale

    return cost(t, scale=0.5)


def changes_while_reversing(t, rng):
    items, total = [1.0, 2.0, 3.0], 0.0
    for i, item in enumerate(reversed(items)):
        items[1 - i] += item
        total += item
    return total


@dataclass(frozen=True)
class Clamped:
    x: int

    def __post_init__(self):
        object.__setattr__(self, "x", min(self.x, 5))


def with_default(default):
    class Made(NamedTuple):
        v: float = default

    return Made


ONE, TWO, ORIGIN = with_default(1.0), with_default(2.0), Clamped(0)
SQUARE, PAIRS, ODD = np.arange(16.0).reshape(4, 4), [[0, 1], [2, 3]], {1, 3}


def maybe_unset_copy(t, rng):
    if t < 60:
        reward = 1.0
    reward = reward if t > 2 else 2.0
    return reward


BYTES = np.array([200, 200], np.uint8)
SINGLES = np.array([0.1, 0.2], np.float32)
ZEROS = np.zeros(2, np.int64)
ROW = np.array([1.0, 1.0, 0.0, 1.0] * 8)
GOAL, NOTHING = [3, 3], []
GRID_STEP = mc.envs.GridWorld.step


def tally_from_the_top(t, rng):
    count = 0 if t < 60 else 2**63 - 2
    for item in ROW:
        count += bool(item)
    return count % 7


def indexed_by_itself(t, rng):
    order = np.array([1, 2, 0, t % 4])
    order[order] = 3 - t % 3
    first = order @ np.array([1, 4, 16, 64])
    order = np.array([1, 2, 3, 0])
    order[order] = np.array([3, 3, t % 4, 1])
    return first + 256 * (order @ np.array([1, 4, 16, 64]))


def ints_at_positions(t, rng):
    tally = np.arange(4)
    tally[np.array([-1, t % 4, 0])] = np.array([t, 5, 7])
    tally[np.array([t % 3])] = 2
    tally[np.array([1, 2])] += 1
    return tally @ np.array([1, 100, 10_000, 1_000_000])


def grows_an_axis(t, rng):
    row = SQUARE[0].copy()
    row += SQUARE[:1]
    return row[0]


DIVERGES = {
    "an array indexed by itself": indexed_by_itself,
    "an int and a float in tuples": lambda t, rng: (0, (2**53 + t,)) > (0, (2.0**53,)),
    "a tally that starts high": tally_from_the_top,
    "overflow": lcg,
    "negative power": lambda t, rng: 2**-t,
    "big power": lambda t, rng: t**12 % 1001,
    "shift": lambda t, rng: (1 << t) % 1001,
    "numpy division by zero": lambda t, rng: min(1.0, np.float64(1.0) / ZEROS[0]),
    "int or float": lambda t, rng: ((2**53 + t if t > 5 else 0.5) + 1) % 7,
}
REFUSED = {
    "try": (guarded, "`try`"),
    "uint8": (lambda t, rng: float(BYTES[0] * BYTES[1]), "uint8"),
    "float32": (lambda t, rng: float(SINGLES[0] * t), "float32"),
    "adding booleans": (lambda t, rng: float((ROW[0] > 0) + (ROW[1] > 0)), "booleans"),
    "inverting a boolean": (lambda t, rng: float(~(ROW[0] > 0)), "booleans"),
    "rounding to digits": (lambda t, rng: round(2.675 + t, 2), "round"),
    "ties in argsort": (lambda t, rng: np.argsort(ROW)[t % 32], 'kind="stable"'),
    "a rare argument": (lambda t, rng: rng.uniform(0, 1, size=2)[0], "leave out the rare ones"),
    "flat": (lambda t, rng: ROW.flat[t % 32], "flat"),
    "a list of ints": (list_of_ints, "start the list with 0.0"),
    "a nested function's keyword": (nested_keyword, "local function"),
    "a list changed while reversed": (changes_while_reversing, "reverses a list"),
    "replace that runs code": (lambda t, rng: dataclasses.replace(ORIGIN, x=t).x, "did not make"),
    "a dataclass is no tuple": (lambda t, rng: Point(t) in ((0, 0.0), (1, 0.0)), "as a tuple"),
    "an empty list is no tuple": (lambda t, rng: NOTHING == (), "list and tuple"),
    "a list is no tuple": (lambda t, rng: (t, t) == GOAL, "tuple and list"),
}
RAISES = {
    "log of zero": (lambda t, rng: math.log(60 - t), ValueError),
    "exp overflow": (lambda t, rng: math.exp(20.0 * t), OverflowError),
    "division by zero": (lambda t, rng: 1 / (60 - t), ZeroDivisionError),
    "int of nan": (lambda t, rng: int(math.nan * t), ValueError),
    "unset local": (maybe_unset, UnboundLocalError),
    "unset local, copied": (maybe_unset_copy, UnboundLocalError),
    "array index": (lambda t, rng: ROW[t], IndexError),
    "list index": (lambda t, rng: [1.0, 2.0][t], IndexError),
    "where's lengths": (lambda t, rng: np.where(ROW > 0, ROW[: 32 - t // 60], 0.0)[0], ValueError),
    "letter index": (lambda t, rng: MAP[0][-1 - t] == "#", IndexError),
    "an axis more, in place": (grows_an_axis, ValueError),
    "an axis more, in out": (lambda t, rng: np.exp(SQUARE[:1], out=np.zeros(4))[0], ValueError),
    "mask length": (lambda t, rng: ROW[np.ones(32 + t) > 0].sum(), IndexError),
    "choice from a set": (lambda t, rng: rng.choice(ODD), (TypeError, ValueError)),
    "strict zip": (
        lambda t, rng: sum(a * b for a, b in zip(ROW[:t], range(t), strict=True)),
        ValueError,
    ),
    "missing key": (lambda t, rng: {0: 1.0, 1: 2.0}[t], KeyError),
    "bad probability": (lambda t, rng: rng.binomial(3, t / 60), ValueError),
    "bad scale": (lambda t, rng: rng.normal(0, 60 - t), ValueError),
    "empty range": (lambda t, rng: rng.integers(60 - t), ValueError),
    "bad scale, no draws": (lambda t, rng: rng.normal(0, -1, 0).sum(), ValueError),
    "a flag for a dtype": (lambda t, rng: rng.integers(1, 3, None, True), TypeError),
    "no such item": (lambda t, rng: Pair(t)[2], IndexError),
    "no such field": (lambda t, rng: Pair(t)._replace(third=1)[0], (TypeError, ValueError)),
    "gamma's pole": (lambda t, rng: math.gamma(60 - t), ValueError),
    "bad probabilities": (lambda t, rng: rng.choice(2, p=[0.5, 0.5 + t // 60]), ValueError),
}


def draws(t, rng):
    total = rng.random() + rng.integers(1 + 7**t % 2**40 if t < 22 else t) % 9 + rng.integers(-t, 5)
    total += rng.choice(t + 1) + rng.choice([2, 5, 9], p=[0.2, 0.3, 0.5]) + rng.choice(ROW)
    total += rng.normal(1, t) + rng.poisson(t) + rng.binomial(10 * t, t / 69)
    total += rng.uniform(-1, t) + rng.exponential(2) + rng.geometric(0.1) + rng.beta(1, 2)
    return (
        total + rng.lognormal() + rng.gamma(0.5 + t) + rng.integers(1, 6, size=2, endpoint=True)[1]
    )


@dataclass(frozen=True)
class Point:
    x: int
    y: float = 0

    @property
    def size(self):
        return self.x + self.y


MAP = ["S.#", "..G"]
MOVES = {0: (-1, 0), 1: (1, 0)}


def everyday(t, rng):
    window = (t, *(1, 2, 3)[:-1])
    doubled = tuple(2 * x + i for i, x in enumerate(window))
    low, high = (x % 7 for x in doubled[:2])
    best = max(range(3), key=lambda i: -abs(window[i] - 2))
    ranked = sorted(window, key=lambda x: x % 2, reverse=True)
    cell = MAP[t % 2][t % 3]
    bonus = 5 if cell == "G" else 1 if cell in "S#" else MOVES[t % 2][0] + MOVES.get(t, (9, 9))[1]
    point = dataclasses.replace(Point(t), y=0.5)
    return low + high + best + ranked[0] + bonus + point.size + any(x > 9 for x in window)


def more(t, rng):
    (low, high), copied, found = PAIRS[t % 2], GOAL.copy(), MOVES.get(t)
    copied[0] = np.searchsorted(np.array(SQUARE[1]), t, side="right") + np.clip(t, None, 3)
    return low * high + sum(i * x for i, x in enumerate(copied, start=1)) + (found is None)


def scaled(values, factor):
    shifted = values + 1.0
    return (shifted * factor)[1:], shifted - factor


def keep(held, values):
    held.append((values * 2.0, 0))


def arrays_returned(t, rng):
    earlier = latest = scaled(ROW, 1.0)
    for factor in range(t % 5):
        earlier, latest = latest, scaled(ROW, float(factor))
    return earlier[0][0] + 10 * earlier[1][0] + 100 * latest[0][0]


def arrays_in_a_loop(t, rng):
    rolling, earlier = ROW * 1.0, ROW * 2.0
    for i in range(3):
        rolling, earlier = rolling[::-1] * i + np.arange(32), rolling
    return rolling[t % 32] + earlier[3]


def arrays_in_a_list(t, rng):
    held = [(ROW * 1.0, 0)]
    for i in range(2 + t):
        keep(held, ROW + i)
    return held[1][0][0] + 10 * held[2][0][0]


def where(t, rng):
    row = SQUARE[t % 4]
    mixed = np.where(row > t % 16, row, -1) + np.where(row[:1], 0.5, np.arange(4))
    return mixed @ row + np.flatnonzero(ROW[: t % 32]).sum() + np.where(row > 5, 1, 2).sum() // 3


COMPILES = {
    "arrays that are returned": arrays_returned,
    "arrays in a loop": arrays_in_a_loop,
    "arrays in a list": arrays_in_a_list,
    "arrays too large for the stack": lambda t, rng: ((np.arange(5.0 * t) + 1) * 2).sum(),
    "where": where,
    "ints stored at positions": ints_at_positions,
    "an empty list": lambda t, rng: len(NOTHING) + ((t, t) in NOTHING) + (not NOTHING),
    "bit lengths": lambda t, rng: (t - 9).bit_length() + (1 << t % 63).bit_length(),
    "a letter from the end": lambda t, rng: MAP[0][-1 - t % 3] == "#",
    "sums in NumPy's order": lambda t, rng: np.full(t, 0.1).sum() + np.mean([0.1] * (t + 1)),
    "last digits": lambda t, rng: (
        math.gamma(0.3 + t / 9) * math.lgamma(t + 0.5) * math.hypot(t, 0.7) * np.tanh(t / 50 + 0.1)
    ),
    "dtypes of ints": lambda t, rng: (
        rng.integers(3, dtype=int) + rng.integers(1, 9, None, np.int64)
    ),
    "ranges backwards": lambda t, rng: sum(
        i * x for i, x in enumerate(reversed(range(9, t, t % 3 * 2 - 1)))
    ),
    "generators": lambda t, rng: (
        any(x > t for x in ROW) + all(x < t for x in GOAL) * max(x * y for x in GOAL for y in ROW)
    ),
    "the C library's pow": lambda t, rng: 0.99**t + (t + 0.3) ** 2 + (t + 1.1) ** 0.5,
    "overlapping slices": overlapping,
    "stable order": lambda t, rng: np.argsort(-ROW, kind="stable")[t % 32],
    "negative indices": lambda t, rng: ROW[-1 - t % 32] + (1, 2, 3)[-1 - t % 3] + GOAL[-1],
    "allocation": lambda t, rng: np.max(ROW * t) + sum([1.5, t]) + len([x for x in ROW if x]),
    "NumPy's own stream": draws,
    "classes of one name": lambda t, rng: ONE().v + 10 * TWO().v + (Point(t) == Point(3)),
    "lists as indices": lambda t, rng: (
        SQUARE[GOAL[:1]].sum() + SQUARE.sum(axis=0)[t % 4] + (t in ODD)
    ),
    "more everyday code": more,
    "everyday Python": everyday,
    "everyday NumPy": lambda t, rng: (
        np.ravel_multi_index((t // 10, t % 10), (7, 10))
        + np.average((SCALE,) * 2 + (t,), weights=[1, 1, 2])
    ),
}


@pytest.mark.parametrize("name", COMPILES)
def test_compiles(name):
    run, said = agree(Pays(COMPILES[name]))
    assert all(run.compiled.values())
    assert not said


@pytest.mark.parametrize("name", DIVERGES)
def test_moves_to_python_where_machine_numbers_fall_short(name):
    run, said = agree(Pays(DIVERGES[name]))
    assert run.compiled["agent"]
    assert not run.compiled["environment"]
    assert len(said) == 1
    assert "test_faithfulness.py, line" in said[0]


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused_with_a_reason(name):
    function, reason = REFUSED[name]
    run, said = agree(Pays(function))
    assert not run.compiled["environment"]
    assert len(said) == 1
    assert reason in said[0]
    with pytest.raises(mc.NotCompiledError, match="The environment Pays cannot be compiled"):
        mc.train(Pays(function), textbook(), episodes=1, engine="compiled")


@pytest.mark.parametrize("name", RAISES)
def test_raises_pythons_own_error(name):
    function, kind = RAISES[name]
    error, said = agree(Pays(function))
    assert isinstance(error, kind)
    assert "not with your code" not in str(said)


def test_a_negative_index_into_a_built_in_table_counts_from_the_end():
    class Backwards(mc.envs.GridWorld):
        def step(self, state, action, rng):
            return GRID_STEP(self, state, action - 4, rng)

    run, _ = agree(Backwards(), textbook())
    assert_same_run(run, mc.train(mc.envs.GridWorld(), textbook(), episodes=3, seed=0))


def test_a_partial_function_keeps_its_arguments_as_a_schedule():
    policy = mc.EpsilonGreedy(functools.partial(lambda high, n: high / (n + 1), 0.9))
    run, _ = agree(mc.envs.GridWorld(), textbook(policy=policy), episodes=20)
    assert run.compiled["agent"]


def test_initial_estimates_that_are_equal_but_of_other_types():
    class Halves:
        def initial(self):
            return mc.Mean(0.0, 0.0)

        def update(self, estimate, target, weight):
            return mc.Mean(target, estimate.n + 0.5)

    agree(Loop(stop=1))
    run, said = agree(Loop(stop=1), textbook(estimator=Halves()))
    assert run.estimates["n"].sum() == 1.5
    assert not said


def test_an_overflow_late_in_a_run():
    def epsilon(episode):
        return episode**5 % 7 / 7

    run, said = agree(Loop(stop=0.9), textbook(policy=mc.EpsilonGreedy(epsilon)), episodes=7000)
    assert [path for path, compiled in run.compiled.items() if not compiled] == [
        "agent.policy.epsilon"
    ]
    assert "episode**5" in said[0]


@pytest.mark.parametrize("draw", [lambda t, rng: random.random(), lambda t, rng: np.random.rand()])
def test_global_randomness_is_said_to_defeat_the_seed(draw):
    with pytest.warns(mc.NotCompiledWarning, match="`seed` cannot repeat the run"):
        mc.train(Pays(draw), textbook(), episodes=1)


SCALE = 1
TABLE = np.array([1.0])


class Pair(NamedTuple):
    first: float
    second: float = 1.0


def helper():
    return 1


def test_changes_between_runs_are_seen(monkeypatch):
    enclosed = 1
    env = Pays(lambda t, rng: SCALE * TABLE[0] * enclosed * helper() * Pair(0).second)

    def reward():
        return mc.train(env, textbook(0, estimator=mc.SampleAverage()), episodes=1).v[0]

    class Other(NamedTuple):
        first: float
        second: float = 11.0

    assert reward() == 1
    monkeypatch.setitem(globals(), "SCALE", 2)
    assert reward() == 2
    monkeypatch.setitem(globals(), "TABLE", TABLE.copy())
    TABLE[0] = 3
    assert reward() == 6
    enclosed = 5
    monkeypatch.setitem(globals(), "helper", lambda: 7)
    assert reward() == 210
    monkeypatch.setitem(globals(), "Pair", Other)
    assert reward() == 2310


STARTED = 0


def test_a_global_that_python_changes_during_the_run():
    class Counting(Loop):
        def reset(self, rng):
            global STARTED
            STARTED = (STARTED + 1) % 2
            return 0

    agent = textbook(policy=mc.EpsilonGreedy(lambda episode: float(STARTED)))
    _, said = agree(Counting(stop=0.5), agent, episodes=200)
    assert "shares changeable data" in said[1]


HEAT = np.zeros(1)


class Level:
    level = 0

    def __call__(self, episode):
        return float(self.level < 5)


class Raises(Loop):
    def reset(self, rng):
        Level.level += 1
        return 0


class Heats(Loop):
    heat = HEAT

    def reset(self, rng):
        self.heat[0] += 1
        return 0


class Inherits(Heats):
    def reset(self, rng):
        return super().reset(rng)


@pytest.mark.parametrize(
    ("kind", "schedule"),
    [
        (Raises, Level()),
        (Heats, lambda n: float(HEAT[0] < 5)),
        (Inherits, lambda n: float(HEAT[0] < 5)),
    ],
)
def test_other_data_that_python_changes_during_the_run(kind, schedule):
    runs = []
    for engine in ("python", "auto"):
        Level.level = HEAT[0] = 0
        runs.append(
            outcome(kind(stop=1.0), textbook(policy=mc.EpsilonGreedy(schedule)), engine, 50)[0]
        )
    assert_same_run(*runs)


def test_using_the_library_is_not_sharing_data():
    class Estimator(mc.SampleAverage):
        def update(self, estimate, target, weight):
            return mc.Mean(target, 1)

    run, _ = agree(Pays(guarded), textbook(estimator=Estimator()))
    assert run.compiled["agent.estimator"]


def test_steps_with_mixed_types_and_defaults():
    class Mixed(Loop):
        def step(self, state, action, rng):
            if action:
                return mc.Step(0, 0, True)
            return mc.Step(state=0, reward=1.5, terminated=False, truncated=rng.random() < 0.1)

    run, _ = agree(Mixed(), textbook(), episodes=100)
    assert all(run.compiled.values())


def test_an_int_starts_a_float_field():
    class Total(NamedTuple):
        value: float
        total: float

    class Summing:
        def initial(self):
            return Total(0, 0)

        def update(self, estimate, target, weight):
            return estimate._replace(value=target, total=estimate.total + target)

    run, _ = agree(Loop(0.25, stop=1.0), textbook(estimator=Summing()))
    assert run.estimates["total"].sum() == 0.75
    assert all(run.compiled.values())


def test_a_fraction_in_an_int_field_is_an_error():
    class Halving(mc.SampleAverage):
        def update(self, estimate, target, weight):
            return mc.Mean(target, estimate.n + 0.5)

    error, _ = agree(Loop(stop=1.0), textbook(estimator=Halving()))
    assert "Annotate that field as float" in str(error)


def test_a_component_that_changes_its_own_array_runs_in_python():
    @dataclass
    class Tally:
        seen: np.ndarray

        def probabilities(self, actions, out):
            self.seen[0] += 1
            out[:] = 1 / len(out)

    policy = Tally(np.zeros(1))
    with pytest.warns(mc.NotCompiledWarning, match="changes data that outlives the call"):
        run = mc.train(Loop(stop=1.0), textbook(policy=policy), episodes=5)
    assert policy.seen[0] == 5
    assert run.compiled["environment"]


def test_class_attributes_properties_helpers_and_list_fields():
    class Weighted:
        FLOOR = 0.5

        def __init__(self):
            self.weights, self.name = [1, 2.5], "weighted"

        @property
        def total(self):
            return sum(self.weights) + 2 * Weighted.FLOOR

        @staticmethod
        def share(part, whole):
            return part / whole

        def probabilities(self, actions, out):
            if len(out) != 2:
                raise ValueError(f"{self.name!r} needs 2 actions, not {len(out):d}")
            for i in range(2):
                out[i] = self.share(self.weights[i] + self.FLOOR, whole=self.total)

    run, _ = agree(Loop(stop=0.5), textbook(policy=Weighted()), episodes=50)
    assert all(run.compiled.values())
    error, _ = agree(mc.envs.GridWorld(), textbook(policy=Weighted()))
    assert str(error) == "'weighted' needs 2 actions, not 4"


def test_each_kind_of_component_moves_to_python_alone():
    class Policy:
        def probabilities(self, actions, out):
            mc.EpsilonGreedy(float("0.3")).probabilities(actions, out)

    class Estimator(mc.SampleAverage):
        def update(self, estimate, target, weight):
            return super().update(estimate, target, weight)

    class Return:
        weighted = True

        def correct(self, target, decision):
            return mc.Correction(float(str(target)), decision.ratio)

    agent = mc.OffPolicyControl(
        gamma=0.9, behaviour=Policy(), estimator=Estimator(), returns=Return()
    )
    run, said = agree(mc.envs.GridWorld(), agent, episodes=50)
    assert [path for path, compiled in run.compiled.items() if compiled] == ["environment", "agent"]
    assert len(said) == 3
