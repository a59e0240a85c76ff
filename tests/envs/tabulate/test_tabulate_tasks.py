import bisect
import collections
import dataclasses
import enum
import random
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from simulators import Corridor, assert_is_the_corridor, outcomes

import mcframework as mc


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("FrozenLake-v1", {}),
        ("CliffWalking-v1", {"is_slippery": True}),
        ("Taxi-v4", {"is_rainy": True}),
    ],
)
def test_a_stepped_task_equals_its_published_table(name, options):
    task = gymnasium.make(name, **options)
    model, table = mc.tabulate(task), task.unwrapped.P
    assert model.max_steps == task.spec.max_episode_steps
    assert model.start == pytest.approx(task.unwrapped.initial_state_distrib, abs=1e-12)
    assert (~model.terminal).sum() == {16: 11, 48: 37, 500: 400}[model.n_states]
    for state in np.flatnonzero(~model.terminal).tolist():
        for action, published in table[state].items():
            expected = collections.defaultdict(float)
            for probability, after, reward, ended in published:
                expected[None if ended else after, reward] += probability
            assert outcomes(model, state, action) == pytest.approx(expected, abs=1e-12)


def test_an_id_is_tabulated_before_gymnasium_has_been_imported():
    code = "import mcframework as mc; assert mc.tabulate('FrozenLake-v1').n_states == 16"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_masks_are_kept():
    model = mc.tabulate(mc.from_gymnasium("Taxi-v4", action_mask=True, table=False))
    published = mc.from_gymnasium("Taxi-v4", action_mask=True)
    assert np.array_equal(model.legal[~model.terminal], published.legal[~model.terminal])


def test_wrappers_are_followed_and_an_inner_time_limit_is_found():
    class Doubled(gymnasium.Wrapper):
        def step(self, action):
            observation, reward, *rest = self.env.step(action)
            return observation, 2 * reward, *rest

    model = mc.tabulate(Doubled(gymnasium.make("FrozenLake-v1")))
    assert model.max_steps == 100
    assert mc.solve(model, gamma=0.99).start_value == pytest.approx(2 * 0.5420259320)


class Walker(gymnasium.Env):
    """Hands out its own array, and makes a generator from each seed."""

    action_space = gymnasium.spaces.Discrete(2, start=5)

    def __init__(self, dtype):
        self.observation_space = gymnasium.spaces.Box(0, 2, (1,), dtype)
        self.at = np.zeros(1, dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rng = np.random.default_rng(seed)
        self.at[:] = self.np_random.integers(2)
        return self.at, {}

    def step(self, action):
        self.at += action == 6 and self.rng.random() < 0.5
        return self.at, -1.0, self.at[0] == 2, False, {}


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_an_observation_that_is_changed_in_place(dtype):
    model = mc.tabulate(Walker(dtype))
    assert outcomes(model, np.array([0], dtype), 6) == {((0,), -1): 0.5, ((1,), -1): 0.5}
    assert mc.solve(model, gamma=1).start_value == pytest.approx(-3)


def test_every_generator_may_be_seeded_from_the_seed_of_reset():
    class Seeded(gymnasium.Env):
        action_space = gymnasium.spaces.Discrete(1)
        observation_space = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(2)] * 2)

        def reset(self, *, seed=None, options=None):
            self.rng = np.random.Generator(np.random.PCG64(seed + 1))
            self.observation_space.seed(seed)
            random.seed(seed)
            return self.observation_space.sample(), {}

        def step(self, action):
            return (0, 0), self.rng.integers(2) + random.randrange(2), True, False, {}

    model = mc.tabulate(Seeded())
    assert model.start.tolist() == [0.25] * 4
    assert outcomes(model, (1, 0), 0) == {(None, 0): 0.25, (None, 1): 0.5, (None, 2): 0.25}


def test_a_last_observation_may_look_like_a_live_one():
    class Returning(Corridor):
        def step(self, action):
            x, reward, ended = super().step(action)
            return x % 3, reward, ended, {}

    assert mc.solve(mc.tabulate(Returning()), gamma=0.5).start_value == pytest.approx(0.25)


def test_legal_actions_come_from_the_observation_or_from_the_task():
    task = Corridor()
    for actions in (lambda x: [1, -1] if x else [1], lambda: [1, -1] if task.x else [1]):
        model = mc.tabulate(task, actions=actions)
        assert_is_the_corridor(model)
        assert outcomes(model, 0, -1) == {}
    own = type("Own", (Corridor,), {"actions": lambda self, x: [1, -1] if x else [1]})
    assert outcomes(mc.tabulate(own()), 0, -1) == {}


def leaps(task):
    return [1, 2] if task.x == 1 else [1]


@pytest.mark.parametrize(
    ("name", "first", "change"),
    [
        ("actions", property(leaps), lambda task: None),
        ("actions", [1], lambda task: setattr(task, "actions", leaps(task))),
        ("actions", [1], lambda task: task.actions.__setitem__(slice(None), leaps(task))),
        ("n_actions", 2, lambda task: setattr(task, "n_actions", 1 + max(leaps(task)))),
        (
            "action_space",
            gymnasium.spaces.Discrete(1, start=1),
            lambda task: setattr(task.action_space, "n", len(leaps(task))),
        ),
    ],
)
def test_a_task_whose_own_actions_change_is_asked_in_every_state(name, first, change):
    members = {"actions": None, name: first, "x": 0, "begin": change, "extra": change}
    task = type("Leaping", (Corridor,), members)()
    assert mc.solve(mc.tabulate(task), gamma=0.5).start_value == pytest.approx(0.5)


@pytest.mark.parametrize("members", [{}, {"x": None}, {"n_actions": 2}])
def test_a_property_for_the_actions_is_not_read_before_a_reset(members):
    actions = property(lambda self: [1, -1] if self.x > 0 else [1])
    model = mc.tabulate(type("Walled", (Corridor,), {"actions": actions, **members})())
    assert model.legal.sum(axis=1)[:2].tolist() == [1, 2]


def test_actions_that_are_the_letters_of_a_string_may_change():
    class Letters:
        actions = "ab"

        def reset(self):
            self.actions = "ab"
            return self.actions

        def step(self, letter):
            self.actions = self.actions.replace(letter, "")
            return self.actions, {"a": 1, "b": 2}[letter], not self.actions

    assert mc.solve(mc.tabulate(Letters()), gamma=0.9).start_value == pytest.approx(2.9)


def test_actions_may_be_an_enum_or_an_iterator():
    for actions in (enum.IntEnum("Move", {"BACK": -1, "ON": 1}), iter([-1, 1])):
        assert_is_the_corridor(mc.tabulate(Corridor(), actions=actions))


@dataclasses.dataclass(frozen=True)
class Stock:
    """Its states are -1 to 2, and its rows 0 to 4, of which the last is never reached."""

    n_states, n_actions = 5, 2

    def reset(self, rng):
        return 0

    def observe(self, stock):
        return stock + 1

    def legal_actions(self, stock):
        return [0, 1] if stock < 2 else [0]

    def step(self, stock, order, rng):
        stock = max(-1, stock + order - rng.binomial(1, 0.5))
        return mc.Step(stock, -abs(stock), False)


def test_an_environment_keeps_its_rows_and_takes_its_states():
    model = mc.tabulate(Stock())
    assert model.terminal.tolist() == [False] * 4 + [True]
    assert outcomes(model, -1, 1) == pytest.approx({(-1, -1): 0.5, (0, 0): 0.5})
    agent = mc.OffPolicyControl(gamma=0.9)
    run = mc.train(model, agent, steps=3000, seed=0, engine="python")
    assert (run.act(-1), run.act(1)) == (1, 0)
    with pytest.raises(KeyError, match="No episode reaches 3"):
        model.state_labels.number(3)


class Reminiscing(Stock):
    """Its state also holds the last order, which its rows leave out."""

    def reset(self, rng):
        return 0, 0

    def observe(self, state):
        return state[0] + 1

    def legal_actions(self, state):
        return super().legal_actions(state[0])

    def step(self, state, order, rng):
        stock, *rest = super().step(state[0], order, rng)
        return mc.Step((stock, order), *rest)


def test_a_policy_that_reads_what_the_rows_hide_cannot_be_solved():
    plain = mc.solve(Stock(), gamma=0.9, policy=lambda stock: int(stock < 0))
    same = mc.solve(Reminiscing(), gamma=0.9, policy=lambda state: int(state[0] < 0))
    assert same.start_value == pytest.approx(plain.start_value)
    with pytest.raises(ValueError, match="share a row"):
        mc.solve(Reminiscing(), gamma=0.9, policy=lambda state: int(state[0] < 2 and not state[1]))


def test_a_run_on_a_tabulated_environment_can_be_saved(tmp_path):
    agent = mc.OffPolicyControl(gamma=0.9)
    run = mc.train(mc.tabulate(Stock()), agent, steps=3000, seed=0, engine="python")
    run.save(tmp_path / "run.npz")
    assert mc.load(tmp_path / "run.npz").value(-1) == run.value(-1)
    assert set(run.to_frame()["state"]) >= {-1, 0, 1}


def test_a_built_in_environment_gives_its_own_model():
    grid = mc.envs.GridWorld(["S..", "H.G"], slip=0.2)
    found, known = (mc.solve(env, gamma=0.9) for env in (mc.tabulate(grid), grid))
    assert found.start_value == pytest.approx(known.start_value)


def test_a_simulator_is_labelled_with_its_states():
    def operate(condition, action, rng):
        if action == "repair":
            return "good", -2.0, False
        return "worn" if rng.random() < 0.3 else condition, 3.0 * (condition == "good"), False

    model = mc.tabulate(mc.Simulator(lambda rng: "good", operate, ["run", "repair"], max_steps=9))
    assert outcomes(model, "good", "run") == pytest.approx({("worn", 3): 0.3, ("good", 3): 0.7})
    assert model.max_steps == 9


SAMPLERS = [
    lambda rng, p: rng.choice(len(p), p=p),
    lambda rng, p: np.argmax(np.cumsum(p) > np.random.rand()),
    lambda rng, p: random.choices(range(len(p)), p)[0],
    lambda rng, p: bisect.bisect(np.cumsum(p)[:-1].tolist(), rng.random()),
    lambda rng, p: rng.multinomial(1, p).argmax(),
]


class Generated:
    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        n, self.n_actions = rng.integers(2, 7), rng.integers(1, 4)
        self.start = rng.dirichlet(np.ones(n))
        self.p = rng.dirichlet(np.full(3, 0.7), (n, self.n_actions))
        self.after, self.reward = rng.integers(n, size=(2, *self.p.shape))
        self.ends = rng.random(self.p.shape) < 0.2
        self.sample = SAMPLERS[seed % len(SAMPLERS)]

    def reset(self):
        self.state, self.last = {"at": int(self.sample(self.rng, self.start))}, None
        return self.state

    def step(self, action):
        i = self.state["at"], action
        i = *i, self.sample(self.rng, self.p[i])
        self.state["at"], self.last = int(self.after[i]), i
        return self.state, self.reward[i], self.ends[i]


@pytest.mark.parametrize("seed", range(15))
def test_a_generated_simulator_gives_the_model_it_was_made_from(seed):
    task = Generated(seed)
    model = mc.tabulate(task)
    rows = [model.state_labels.number({"at": at}) for at in range(len(task.start))]
    assert model.start[rows] == pytest.approx(task.start, abs=1e-12)
    for at, action in np.ndindex(task.p.shape[:2]):
        expected = collections.defaultdict(float)
        for i in ((at, action, branch) for branch in range(3)):
            after = (dict, frozenset({("at", task.after[i])}))
            expected[None if task.ends[i] else after, task.reward[i]] += task.p[i]
        assert outcomes(model, {"at": at}, action) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("env", "options", "error", "message"),
    [
        (Corridor, {}, TypeError, "Call it"),
        (3, {}, TypeError, "lacks `reset` or `step`"),
        (Corridor(), {"actions": []}, ValueError, "no legal action"),
        (Corridor(), {"max_steps": 0}, ValueError, "max_steps"),
        (Corridor(), {"ignore": "x", "reveal": "x"}, ValueError, "Choose one"),
        (type("Mute", (Corridor,), {"actions": None})(), {}, TypeError, "Pass actions="),
        (type("Short", (Corridor,), {"step": lambda s, a: (0, 1)})(), {}, TypeError, "Return"),
        (type("New", (Corridor,), {"reset": lambda s: Corridor()})(), {}, TypeError, "dataclass"),
        ("CartPole-v1", {}, ValueError, "continuous"),
    ],
)
def test_bad_input_names_its_cause(env, options, error, message):
    with pytest.raises(error, match=message):
        mc.tabulate(env, **options)
