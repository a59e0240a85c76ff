import io
import json
import os
import pickle
import random
import signal
import subprocess
import sys
import time
import zipfile

import attrs
import gymnasium as gym
import numpy as np
import pytest

import mcframework as mc
from scripted import Loop, assert_same_run, textbook, uniform

GRID = mc.envs.GridWorld(slip=0.1)


@pytest.fixture
def saved(tmp_path):
    mc.train(GRID, textbook(), episodes=100, seed=0).save(tmp_path / "run.npz")
    return tmp_path / "run.npz"


@pytest.mark.parametrize(
    "task", ["mc.envs.GridWorld(slip=0.1)", "mc.from_gymnasium('Blackjack-v1')"]
)
def test_going_on_in_another_process_gives_the_whole_run(task, tmp_path):
    agent = "mc.OffPolicyControl(gamma=0.9)"
    path = str(tmp_path / "run")
    mc.train(eval(task), eval(agent), episodes=900, seed=5, max_steps=7).save(path)
    more = f"mc.train({task}, {agent}, episodes=1300, resume=mc.load({path!r})).save({path!r})"
    subprocess.run([sys.executable, "-c", f"import mcframework as mc; {more}"], check=True)
    assert_same_run(
        mc.load(path), mc.train(eval(task), eval(agent), episodes=2200, seed=5, max_steps=7)
    )


def test_a_loaded_run_is_whole(tmp_path):
    agent = mc.MonteCarloPrediction(uniform(GRID), gamma=0.9, estimator=mc.RunningVariance())
    run = mc.train(GRID, agent, episodes=40, engine="python")
    run.save(tmp_path / "run")
    loaded = mc.load(tmp_path / "run")
    assert_same_run(run, loaded)
    for name in ("seed", "gamma", "settings", "notes", "compiled", "layout", "max_steps"):
        assert getattr(loaded, name) == getattr(run, name)
    assert (repr(loaded), loaded.act(8)) == (repr(run), run.act(8))
    assert "slip=0.1" in loaded.settings["environment"]


def rewritten(path, change):
    buffer = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return buffer.getvalue()


def newer(name, data):
    return json.dumps(json.loads(data) | {"version": 99}) if name == "run.json" else data


def pickled(name, data):
    buffer = io.BytesIO()
    np.save(buffer, np.array([print], object))
    return buffer.getvalue() if name == "curve.npy" else data


def flipped(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    return bytes(data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.read_bytes()[:-30], "truncated or damaged"),
        (flipped, "truncated or damaged"),
        (lambda path: b"", "not a saved mcframework run"),
        (lambda path: pickle.dumps([1]), "not a saved mcframework run"),
        (lambda path: rewritten(path, newer), "format version 99.*Upgrade"),
        (lambda path: rewritten(path, pickled), "damaged.*allow_pickle=False"),
    ],
)
def test_bad_files_are_named_and_left_alone(saved, damage, message):
    content = damage(saved)
    saved.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        mc.load(saved)
    with pytest.raises(ValueError, match=message):
        mc.train(GRID, textbook(), episodes=1, checkpoint=saved)
    assert saved.read_bytes() == content


@pytest.mark.parametrize(
    ("env", "agent", "options", "message"),
    [
        (Loop(), textbook(), {}, "Loop has 1 states and 2 actions, but the run has 12 and 4"),
        (GRID, textbook(estimator=mc.RunningVariance()), {}, "do not fit this agent.*variance"),
        (GRID, mc.OffPolicyControl(gamma=0.9), {}, "do not fit this agent"),
        (GRID, textbook(0.5), {}, "gamma is 0.5, but the run's values are for gamma 0.9"),
        (GRID, textbook(), {"seed": 1}, "Leave the seed out"),
    ],
)
def test_resuming_with_what_does_not_fit(saved, env, agent, options, message):
    with pytest.raises(ValueError, match=message):
        mc.train(env, agent, episodes=1, resume=mc.load(saved), **options)


def test_a_full_disk_leaves_the_previous_file_whole(saved):
    resource = pytest.importorskip("resource")
    before, run = saved.read_bytes(), mc.train(GRID, textbook(), episodes=5)
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            run.save(saved)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_run_killed_at_random_moments_goes_on_to_the_same_result(tmp_path):
    path, chance = tmp_path / "run.npz", random.Random(0)
    options = {"seed": 0, "checkpoint": path, "checkpoint_seconds": 0}
    mc.train(GRID, textbook(), episodes=1, **options)
    for _ in range(20):
        if (child := os.fork()) == 0:
            try:
                mc.train(GRID, textbook(), episodes=1e12, **options)
            finally:
                os._exit(1)
        time.sleep(chance.uniform(0.01, 0.08))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        reached = mc.load(path).episodes
    assert reached > 1
    run = mc.train(GRID, textbook(), episodes=reached + 10, **options)
    assert_same_run(run, mc.train(GRID, textbook(), episodes=reached + 10, seed=0))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "its seed is 0, not 1"),
        ({"agent": textbook(policy=mc.EpsilonGreedy(0.2))}, "its agent is .*epsilon=0.1"),
        ({"env": mc.envs.GridWorld()}, "its environment is .*slip=0.1"),
        ({"episodes": 50}, "already past this budget"),
    ],
)
def test_another_runs_checkpoint_is_not_overwritten(saved, changes, message):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match=message):
        mc.train(
            **{"env": GRID, "agent": textbook(), "episodes": 200, "checkpoint": saved} | changes
        )
    assert saved.read_bytes() == before


def test_a_checkpoint_of_other_code_is_not_taken_for_this_runs(tmp_path):
    def train(schedule):
        agent = textbook(policy=mc.EpsilonGreedy(schedule))
        return mc.train(GRID, agent, episodes=5, engine="python", checkpoint=tmp_path / "run")

    train(lambda n: 0.1)
    with pytest.raises(ValueError, match="belongs to another run"):
        train(lambda n: 0.2)


def test_attributes_that_only_share_a_protocols_name(tmp_path):
    class Maze(Loop):
        layout, action_labels, model = "#", ("left", "right"), "v2"

    mc.train(Maze(stop=1), textbook(), episodes=5, engine="python").save(tmp_path / "run")
    assert mc.load(tmp_path / "run").act(0) in ("left", "right")


@pytest.mark.parametrize(
    "make",
    [
        lambda x: gym.make("FrozenLake-v1", is_slippery=bool(x)),
        lambda x: gym.wrappers.TransformReward(
            gym.make("FrozenLake-v1"), lambda reward: x * reward
        ),
    ],
)
def test_a_checkpoint_of_another_stepped_task(make, tmp_path):
    def train(task, episodes):
        env, options = mc.from_gymnasium(task, table=False), {"checkpoint": tmp_path / "run"}
        return mc.train(env, textbook(), episodes=episodes, engine="python", **options)

    task = make(1)
    train(task, 2)
    assert train(task, 4).episodes == 4
    with pytest.raises(ValueError, match="belongs to another run: its environment"):
        train(make(0), 6)


@attrs.frozen
class Shop:
    days: int
    shelves: int
    n_actions = 2

    @property
    def n_states(self):
        return self.days * self.shelves

    def reset(self, rng):
        return 0, 1

    def observe(self, state):
        return state[0] * self.shelves + state[1]

    def step(self, state, action, rng):
        return mc.Step((state[0] + 1, action), float(action), state[0] + 1 == self.days)


def coin(*sides):
    return mc.TabularMDP.from_outcomes([("up", side, 1, "up", 1, True) for side in sides], "up")


@pytest.mark.parametrize(
    ("own", "other", "cause"),
    [
        (Shop(2, 3), Shop(3, 3), "has 9 states and 2 actions, not 6 and 2"),
        (Shop(2, 3), Shop(3, 2), "has other settings"),
        (Shop(2, 3), mc.Simulator(Shop(2, 3).reset, Shop(2, 3).step, [0, 1]), "afresh"),
        (Shop(2, 3), "Taxi-v4", "must be an environment"),
        (coin("heads", "tails"), coin("tails", "heads"), "labels its states or actions otherwise"),
        (GRID, mc.envs.GridWorld(["S..", "...", "...", "..G"]), "another shape"),
    ],
)
def test_load_refuses_an_environment_that_does_not_fit(own, other, cause, tmp_path):
    run = mc.train(own, textbook(), episodes=20, seed=0, engine="python")
    run.save(tmp_path / "run")
    with pytest.raises((ValueError, TypeError), match=cause):
        mc.load(tmp_path / "run", other)
    start = "up" if own.n_states == 1 else own.reset(np.random.default_rng(0))
    assert mc.load(tmp_path / "run", own).value(start) == run.value(start)


def test_a_saved_run_may_go_on_with_other_settings(saved):
    icy = mc.envs.GridWorld(slip=0.3)
    run = mc.train(icy, textbook(), episodes=1, resume=mc.load(saved, icy), engine="python")
    assert run.episodes == 101
