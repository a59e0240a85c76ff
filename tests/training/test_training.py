import math
import random
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mcframework as mc
from mdps import random_mdp
from scripted import Loop, Script, assert_same_run, textbook, uniform

GRID = mc.envs.GridWorld(slip=0.1)
AGENTS = {
    "textbook": lambda env: textbook(visits="every"),
    "softmax": lambda env: textbook(
        policy=mc.Softmax(mc.ExponentialDecay(2, 0.99, 0.1)),
        estimator=mc.Optimistic(mc.RunningVariance(), 3),
        exploring_starts=True,
    ),
    "off-policy": lambda env: mc.OffPolicyControl(gamma=0.9),
    "weighted": lambda env: mc.OffPolicyPrediction(
        mc.solve(env, gamma=0.9).policy / 2 + uniform(env) / 2, uniform(env), gamma=0.9
    ),
}


@pytest.mark.parametrize("name", AGENTS)
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(2, 9), st.booleans(), st.integers(1, 30))
def test_the_engines_agree_on_random_mdps(name, seed, n_states, masked, max_steps):
    env = random_mdp(seed, n_states, 3, masked)
    options = {"episodes": 60, "seed": seed, "max_steps": max_steps}
    compiled = mc.train(env, AGENTS[name](env), engine="compiled", **options)
    assert_same_run(compiled, mc.train(env, AGENTS[name](env), engine="python", **options))


@pytest.mark.parametrize("env", [GRID, mc.envs.Blackjack(), mc.envs.Racetrack()], ids=type)
def test_the_engines_agree_on_the_built_in_tasks(env):
    runs = [mc.train(env, textbook(), steps=3000, seed=1, engine=e) for e in ("compiled", "python")]
    assert_same_run(*runs)


def test_driving_by_hand_gives_the_same_run():
    learner = mc.Learner(GRID, textbook(), seed=3, max_steps=9)
    for _ in range(1100):
        state, done = GRID.reset(learner.rng), False
        while not done:
            step = GRID.step(state, learner.act(state), learner.rng)
            state, done = step.state, learner.record(step)
    assert_same_run(learner.run(), mc.train(GRID, textbook(), episodes=1100, seed=3, max_steps=9))
    with pytest.raises(RuntimeError, match="Call act first"):
        learner.record(step)


def test_budgets():
    env = Script((0, 1, 2), (0, 0, 1))
    first = mc.train(env, textbook(), steps=10, engine="python")
    assert (first.episodes, first.steps) == (4, 12)
    more = mc.train(env, textbook(), episodes=2, steps=100, resume=first, engine="python")
    assert (more.episodes, more.steps, first.counts.sum()) == (6, 18, 12)
    assert np.isnan(mc.train(env, textbook(), episodes=0, engine="python").q).all()


def test_a_task_that_never_ends_is_cut():
    assert mc.train(Loop(), textbook(), episodes=3).steps == 30_000


def test_the_curve_is_bounded_and_adds_up():
    run = mc.train(Loop(stop=0.5), textbook(), episodes=100_001, seed=0)
    curve = run.curve
    assert 512 < len(curve.episodes) <= 1024
    assert (curve.episodes[-1], curve.steps[-1]) == (run.episodes, run.steps)
    np.testing.assert_array_equal(curve.reward, curve.length)


def test_an_unvisited_state_is_uniform_over_its_legal_actions():
    class Masked(Loop):
        n_states, n_actions = 2, 3

        def legal_actions(self, state):
            return range(state, 3)

    run = mc.train(Masked(stop=1), textbook(), episodes=5, seed=0, engine="python")
    assert run.greedy_policy[1].tolist() == [0, 0.5, 0.5]
    assert run.act(1) == 1
    assert math.isnan(run.value(1))


class Faulty:
    """Behaves for a while, then gives a bad reward, row or list of actions."""

    n_states, n_actions = 2, 2

    def __init__(self, reward=0.0, row=0, legal=(0, 1)):
        self.reward, self.row, self.legal = reward, row, np.array(legal, np.int64)

    def reset(self, rng):
        return rng.random() < 0.001

    def step(self, broken, action, rng):
        return mc.Step(False, self.reward if broken else 1.0, True)

    def observe(self, broken):
        return self.row if broken else 0

    def legal_actions(self, broken):
        return self.legal if broken else np.arange(2)


class Gives:
    def __init__(self, chances):
        self.chances = np.array(chances)

    def probabilities(self, actions, out):
        for i in range(len(self.chances)):
            out[i] = self.chances[i]


@pytest.mark.parametrize(
    ("env", "agent", "message"),
    [
        (Faulty(reward=math.nan), textbook(), "Faulty.step gave the reward nan"),
        (Faulty(reward=-math.inf), textbook(), "Faulty.step gave the reward -inf"),
        (Faulty(row=2), textbook(), "Faulty.observe gave the state 2, which is out of range"),
        (Faulty(row=-1), textbook(), "Faulty.observe gave the state -1"),
        (Faulty(legal=[]), textbook(), "no legal action in state 0"),
        (Faulty(legal=[1, 1, 0, 1]), textbook(), r"gave 1 in state 0.*np.flatnonzero"),
        (Faulty(legal=[2]), textbook(), "Faulty.legal_actions gave 2"),
        (GRID, textbook(policy=Gives([0.5, 0.4, 0, 0])), "Gives gave .* sum to 0.9"),
        (GRID, textbook(policy=Gives([1.5, -0.5, 0, 0])), "Gives gave .* negative"),
        (GRID, textbook(policy=Gives([1.0])), "Gives gave .* never written"),
        (GRID, textbook(policy=mc.EpsilonGreedy(mc.LinearDecay(1, -1, 50))), "epsilon gave -0.04"),
        (Loop(1e308), textbook(), "ConstantAlpha.update returned the value inf"),
    ],
)
def test_both_engines_explain_a_fault_alike(env, agent, message):
    errors = []
    for engine in ("compiled", "python"):
        with pytest.raises(ValueError, match=message) as caught:
            mc.train(env, agent, episodes=50_000, seed=0, engine=engine)
        errors.append(caught.value)
    assert str(errors[0]) == str(errors[1])
    assert_same_run(*map(mc.Run.recover, errors))


def test_float32_probabilities_are_accepted():
    thirds = np.full(3, 1 / 3, np.float32)
    env = Script((0,), (1,), 3)
    for agent in (textbook(policy=Gives(thirds)), mc.MonteCarloPrediction([thirds], gamma=1)):
        assert mc.train(env, agent, episodes=50, seed=0, engine="python").counts.all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "No budget"),
        ({"episodes": -1}, "episodes is -1"),
        ({"episodes": 1, "seed": -1}, "seed is -1"),
        ({"episodes": 1, "max_steps": 10**12}, "max_steps is 1000000000000"),
        ({"episodes": 1, "engine": "compile"}, "Did you mean 'compiled'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        mc.train(GRID, textbook(), **options)


def test_a_table_too_large_for_memory():
    with pytest.raises(ValueError, match=r"Script has 1,000,000,000,001 states.*too large"):
        mc.train(Script((10**12,), (0,)), textbook(), episodes=1)


class Endless(Loop):
    def step(self, state, action, rng):
        while rng.random() >= self.stop:
            pass
        return mc.Step(0, 0.0, True)


@pytest.mark.parametrize(("env", "learned"), [(Loop(stop=0.5), True), (Endless(stop=0), False)])
def test_ctrl_c_stops_a_compiled_run(env, learned):
    mc.train(env, textbook(), episodes=0, engine="compiled")
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        mc.train(env, textbook(), steps=1e15, seed=0)
    assert (mc.Run.recover(caught.value).episodes > 0) == learned


def python(code, **options):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


def test_importing_loads_nothing_heavy():
    loaded = python("import sys, mcframework; print(*sys.modules)").stdout.split()
    heavy = {"numba", "scipy", "gymnasium", "matplotlib", "pandas", "hypothesis", "numpy.random"}
    assert heavy.isdisjoint(loaded)


def test_a_long_run_shows_a_bar_only_where_it_is_watched(monkeypatch, capsys):
    monkeypatch.setattr("mcframework._support.progress._QUIET_SECONDS", 0)
    mc.train(GRID, textbook(), episodes=1000)
    assert capsys.readouterr().err == ""
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    mc.train(GRID, textbook(), episodes=1000)
    assert "episodes" in capsys.readouterr().err


@pytest.mark.parametrize("module", [random, np.random])
def test_a_simulator_that_draws_from_a_global_generator(module, recwarn):
    def train(draw):
        env = mc.Simulator(lambda rng: "s", lambda s, a, rng: (s, draw(rng), True), [0])
        return mc.train(env, mc.MonteCarloControl(gamma=1), episodes=5, seed=0, engine="python").q

    assert train(lambda rng: rng.random()) == train(lambda rng: rng.random())
    assert not recwarn
    with pytest.warns(UserWarning, match="global (np.)?random, .* be repeated.*`rng`") as said:
        train(lambda rng: module.random())
    assert [warning.filename for warning in said] == [__file__]
