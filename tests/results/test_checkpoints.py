import contextlib
import errno
import io
import itertools
import json
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import mcframework as mc
from fixtures.saved_runs import EPISODES, cases
from mcframework.cli import console, main
from mcframework.results import identity
from scripted import Loop, assert_same_run, textbook, uniform

GRID = mc.envs.GridWorld(slip=0.1)
FIXTURES = Path(__file__).parents[1] / "fixtures"


def train(env=GRID, agent=None, **options):
    return mc.train(env, agent or textbook(), **{"engine": "python"} | options)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


def test_a_checkpoint_belongs_to_the_run_that_it_began_from(path):
    a, b = (train(episodes=n, seed=0) for n in (10, 20))
    first = train(episodes=30, resume=a, checkpoint=path)
    assert_same_run(train(episodes=30, resume=a, checkpoint=path), first)
    for options in ({"resume": b}, {"seed": 0}):
        with pytest.raises(ValueError, match="did not begin from"):
            train(episodes=100, checkpoint=path, **options)


def test_a_loop_that_resumes_its_own_checkpoint_may_change_the_agent(path):
    run = None
    for epsilon in (0.3, 0.2, 0.1):
        agent = textbook(policy=mc.EpsilonGreedy(epsilon))
        run = train(agent=agent, episodes=10, resume=run, checkpoint=path)
    assert mc.load(path).episodes == 30
    with pytest.raises(ValueError, match="did not begin from nothing"):
        train(agent=agent, episodes=30, checkpoint=path)


def test_a_path_in_place_of_the_run_to_resume(path):
    with pytest.raises(TypeError, match=r"use load\(path\)"):
        train(episodes=1, resume=path, checkpoint=path)


def test_a_time_limit_that_is_taken_out_of_the_call(path):
    train(episodes=5, max_steps=3, checkpoint=path)
    with pytest.raises(ValueError, match="its max_steps is 3, not 10000"):
        train(episodes=10, checkpoint=path)


def test_a_smaller_budget_of_steps(path):
    first = train(steps=500, seed=0, checkpoint=path)
    assert_same_run(train(steps=500, seed=0, checkpoint=path), first)
    with pytest.raises(ValueError, match="already past this budget"):
        train(steps=300, seed=0, checkpoint=path)


class Counting:
    n_states, n_actions = 2, 2

    def __init__(self, fails_at=None):
        self.resets, self.fails_at = 0, fails_at

    def reset(self, rng):
        self.resets += 1
        if self.resets == self.fails_at:
            raise ConnectionError
        return 0

    def step(self, state, action, rng):
        return mc.Step(0, float(self.resets), True)

    def observe(self, state):
        return state

    def legal_actions(self, state):
        return range(2)


def test_only_the_run_plays_the_environment(path):
    env = Counting()
    run = train(env, episodes=1000, seed=0, checkpoint=path, checkpoint_seconds=0)
    run.save(path), run.act(0), run.to_frame(), repr(run)
    assert env.resets == 1000
    assert_same_run(run, train(Counting(), episodes=1000, seed=0))


@pytest.mark.parametrize("same_object", [True, False])
def test_the_same_call_goes_on_though_the_environment_keeps_state(path, same_object):
    env = Counting(fails_at=300)
    with pytest.raises(ConnectionError):
        train(env, episodes=400, checkpoint=path)
    saved = mc.load(path)
    run = train(env if same_object else Counting(fails_at=300), episodes=400, checkpoint=path)
    assert (0 < saved.episodes < 400, run.episodes, run.seed) == (True, 400, saved.seed)


def test_a_recovered_run_takes_over_its_checkpoint(path):
    with pytest.raises(ConnectionError) as caught:
        train(env := Counting(fails_at=300), episodes=400, checkpoint=path)
    run = train(env, episodes=101, resume=mc.Run.recover(caught.value), checkpoint=path)
    assert run.episodes == mc.load(path).episodes == 400


def test_what_cannot_be_read_is_resumed_by_hand(path):
    class Streamed(Loop):
        prices = (n for n in itertools.count())

    env = Streamed(stop=0.5)
    train(env, episodes=10, seed=0, checkpoint=path)
    with pytest.raises(ValueError, match=r"class generator.* 10 episodes.*resume=load\(path\)"):
        train(env, episodes=30, seed=0, checkpoint=path)
    run = train(env, episodes=20, seed=0, checkpoint=path, resume=mc.load(path))
    assert_same_run(run, train(env, episodes=30, seed=0))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_earlier_releases_checkpoint_is_resumed_by_hand_once(release, path):
    path.write_bytes((FIXTURES / release / "gymnasium-stepped.run").read_bytes())
    env, agent = cases()["gymnasium-stepped"]
    with pytest.raises(ValueError, match=r"an earlier release.*resume=load\(path\)"):
        train(env, agent, episodes=100, checkpoint=path)
    train(env, agent, episodes=0, checkpoint=path, resume=mc.load(path))
    run = train(env, agent, episodes=100, checkpoint=path)
    old = mc.load(FIXTURES / release / "gymnasium-stepped.run")
    np.testing.assert_array_equal(run.curve.reward[:EPISODES], old.curve.reward)
    assert (run.episodes, run.seed) == (100, 0)


def test_the_command_line_resumes_an_earlier_releases_file(capsys):
    old = FIXTURES / "0.1.0" / "on-policy.run"
    command = "train gridworld --agent on-policy --episodes 5 --engine python --json --resume"
    assert main([*command.split(), str(old), "--slip", "0.1"]) == 0
    assert json.loads(capsys.readouterr().out)["episodes"] == EPISODES + 5
    assert main([*command.split(), str(old)]) == 1
    assert "another environment" in capsys.readouterr().err


def test_a_gymnasium_task_that_is_changed_after_it_is_made(path):
    task = gym.make("Blackjack-v1")
    train(mc.from_gymnasium(task), episodes=5, checkpoint=path)
    task.set_wrapper_attr("sab", False)
    with pytest.raises(ValueError, match="had other code or data"):
        train(mc.from_gymnasium(task), episodes=9, checkpoint=path)


def choose(action):
    return lambda state: action


@pytest.mark.parametrize(
    "agent",
    [
        lambda a: mc.MonteCarloPrediction([a] * 12, gamma=0.9),
        lambda a: mc.MonteCarloPrediction(choose(a), gamma=0.9),
        lambda a: mc.OffPolicyPrediction([a] * 12, uniform(GRID), gamma=0.9),
    ],
)
def test_a_prediction_is_not_resumed_with_another_policy_or_task(agent, path):
    run = train(agent=agent(0), episodes=3, max_steps=5)
    run.save(path)
    for past in (run, mc.load(path)):
        assert train(agent=agent(0), episodes=3, resume=past).episodes == 6
        with pytest.raises(ValueError, match="values for another policy"):
            train(agent=agent(1), episodes=3, resume=past)
        with pytest.raises(ValueError, match="values for another environment"):
            train(mc.envs.GridWorld(), agent(0), episodes=3, resume=past)


def test_a_patch_release_still_knows_a_predictions_policy(path, monkeypatch):
    train(agent=mc.MonteCarloPrediction([0] * 12, gamma=0.9), episodes=1, max_steps=5).save(path)
    later = identity.release().replace(", Python", "1, Python")
    monkeypatch.setattr(identity, "release", lambda: later)
    with pytest.raises(ValueError, match="values for another policy"):
        train(agent=mc.MonteCarloPrediction([1] * 12, gamma=0.9), episodes=1, resume=mc.load(path))


class Shelf:
    n_states, n_actions, LOWEST = 3, 2, 0

    def __init__(self):
        self.offset, self.mask = 0, np.array([True, False])

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return mc.Step(0, 1.0, True)

    def observe(self, state):
        return state + self.offset - self.LOWEST

    def legal_actions(self, state):
        return np.flatnonzero(self.mask)


def test_a_run_does_not_change_with_its_environment(monkeypatch):
    run, same = train(env := Shelf(), episodes=3), train(Shelf(), episodes=3)
    env.offset, env.mask[:] = 1, (False, True)
    monkeypatch.setattr(Shelf, "LOWEST", -1)
    run.settings["agent"] = run.compiled["agent"] = None
    assert (run.settings, run.compiled) == (same.settings, same.compiled)
    assert (run.act(0), run.value(0)) == (0, run.v[0])
    assert not run.curve.reward.flags.writeable


def test_a_run_does_not_change_with_its_agent():
    class Biased:
        first = 0.25

        def probabilities(self, actions, out):
            out[:] = self.first, 1 - self.first

    run = train(Loop(stop=1.0), textbook(policy=(policy := Biased())), episodes=1)
    policy.first = 0.5
    assert run.policy.tolist() == [[0.25, 0.75]]


def test_an_agent_that_is_passed_to_load_is_not_taken_for_the_files(path):
    mc.load(FIXTURES / "0.2.0" / "on-policy.run", GRID, agent=textbook()).save(path)
    with pytest.raises(ValueError, match="an earlier release"):
        train(episodes=100, checkpoint=path)


def test_recording_an_environment_runs_none_of_its_code():
    class Options:
        __slots__ = ()

        def __getattr__(self, name):
            raise KeyError(name)

    class Unusual(Shelf):
        price = property(lambda self: vars(self)["price"])

        def __init__(self):
            super().__init__()
            vars(self).update(price=1, options=Options(), huge=10**5000, text="x" * 10**6)

    assert len(train(Unusual(), episodes=1).settings["environment"]) < 200


def walk(interrupt, at):
    calls = itertools.count()

    def step(state, action, rng):
        move = int(rng.integers(-1, 2))
        if next(calls) == at:
            interrupt()
        return state + move + action, rng.random(), rng.random() < 0.1

    return mc.Simulator(lambda rng: 0, step, lambda state: range(1 + abs(state) % 3))


def raise_it():
    raise KeyboardInterrupt


def press():
    signal.raise_signal(signal.SIGINT)


def press_while_stuck():
    press()
    time.sleep(60)


@pytest.mark.filterwarnings("ignore::mcframework.NotCompiledWarning")
@pytest.mark.parametrize("engine", ["python", "auto"])
@pytest.mark.parametrize(
    ("interrupt", "at"), [(raise_it, 7), (raise_it, 333), (press, 334), (press_while_stuck, 335)]
)
def test_ctrl_c_on_a_simulator_resumes_exactly(interrupt, at, engine):
    with pytest.raises(KeyboardInterrupt) as caught:
        train(walk(interrupt, at), episodes=100, seed=0, engine=engine)
    past = mc.Run.recover(caught.value)
    assert at - 100 < past.steps < at + 100
    resumed = train(walk(None, -1), episodes=100 - past.episodes, resume=past)
    assert_same_run(resumed, train(walk(None, -1), episodes=100, seed=0))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_waits_for_an_agent_to_finish_learning_and_is_checkpointed(path):
    class Pressing:
        def __init__(self, at):
            self.updates, self.at = 0, at

        def initial(self):
            return mc.SampleAverage().initial()

        def update(self, estimate, target, weight):
            self.updates += 1
            if self.updates == self.at:
                press()
            return mc.SampleAverage().update(estimate, target, weight)

    agent = textbook(estimator=Pressing(500))
    with pytest.raises(KeyboardInterrupt) as caught:
        train(agent=agent, episodes=200, seed=0, checkpoint=path)
    assert_same_run(mc.load(path), mc.Run.recover(caught.value))
    whole = train(agent=textbook(estimator=Pressing(-1)), episodes=200, seed=0)
    assert_same_run(train(agent=agent, episodes=200, seed=0, checkpoint=path), whole)


def test_a_save_clears_what_killed_saves_left(path):
    others = [path.with_name(name) for name in ("run.notes.partial", "run2.0123abcd.partial")]
    for file in (*others, path.with_name("run.0123abcd.partial")):
        file.touch()
    train(episodes=1).save(path)
    assert {*path.parent.iterdir()} == {path, *others}


@pytest.mark.parametrize("number", [errno.EPIPE, errno.EINVAL, errno.ENOSPC])
def test_a_closed_pipe_on_any_system_is_no_error(number, path):
    class Failing(io.TextIOWrapper):
        def write(self, text):
            raise OSError(number, "")

    expected = pytest.raises(OSError, match="28") if number == errno.ENOSPC else None
    with Failing(path.open("wb")) as out, expected or contextlib.nullcontext():
        console.write(out, "text")
