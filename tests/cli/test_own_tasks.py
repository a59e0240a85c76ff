import json
import sys
from pathlib import Path

import pytest

from mcframework.cli import main

MODULE = """
import gymnasium
import numpy as np
import mcframework as mc

def offer():
    outcomes = [("open", "take", 1, "shut", 1, True), ("open", "wait", 1, "shut", 3, True)]
    return mc.TabularMDP.from_outcomes(outcomes, "open")

class Door:
    n_states, n_actions = 1, 2
    def reset(self, rng): return 0
    def step(self, state, action, rng): return mc.Step(0, 1.0 + 2 * action, True)
    def observe(self, state): return 0

class Lever(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None): return 0, {}
    def step(self, action): return 0, 1 + 2 * action, True, False, {}

class Screen(Lever):
    observation_space = gymnasium.spaces.MultiDiscrete([8] * 12)
    def reset(self, *, seed=None, options=None): return [0] * 12, {}
    def step(self, action): return [0] * 12, 1 + 2 * action, True, False, {}

class Bare:
    def reset(self): return np.eye(2, dtype=int)
    def step(self, action): return "down", 1 + 2 * action, True

class Plain(Bare):
    n_actions = 2

class Turnstile(Door):
    def step(self, turn, action, rng): return mc.Step(turn + 1, 1.0 + action, turn == 1)
    def legal_actions(self, turn): return range(2 - turn)

simulator = mc.Simulator(lambda rng: "in", lambda s, a, rng: (s, len(a), True), ["a", "bcd"])
told = lambda: mc.tabulate(Bare(), actions=[0, 1])

if "OwnLever-v0" not in gymnasium.registry:
    gymnasium.register("OwnLever-v0", Lever, disable_env_checker=True)
model, number = offer(), 3
car = lambda: mc.from_gymnasium(gymnasium.make("MountainCar-v0", max_episode_steps=5), bins=3)
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("own_tasks.py").write_text(MODULE)

    def run(*words):
        status = main([*words, "--json"])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    yield run
    sys.modules.pop("own_tasks", None)


@pytest.mark.filterwarnings("ignore:.*latest versioned")
@pytest.mark.parametrize(
    "name", ["offer", "model", "Door", "Lever", "OwnLever-v0", "OwnLever", "Plain", "simulator"]
)
def test_module_and_name(command, name):
    assert command("train", f"own_tasks:{name}", "--steps=200", "--engine=python")["value"] == 3


def test_a_row_that_hides_which_actions_are_legal(command):
    options = ("--steps=200", "--engine=python", "--gamma=1")
    assert command("train", "own_tasks:Turnstile", *options)["interval"] == [3, 3]


def test_a_saved_model_is_named_without_its_arrays(command, capsys):
    command("train", "own_tasks:model", "--steps=9", "--engine=python", "--save=a.run")
    main(["show", "a.run"])
    assert "Task:  TabularMDP(n_states=2, n_actions=2, ...), gamma" in capsys.readouterr().out


def test_a_file_and_name_is_solved_in_its_own_terms(command):
    result = command("solve", "./own_tasks.py:offer")
    assert (result["states"], result["actions"]) == (["open", "shut"], ["take", "wait"])
    assert result["optimum"] == 3


@pytest.mark.parametrize("name", ["Door", "Lever", "Screen", "Plain", "told"])
def test_a_task_without_a_model_is_solved(command, name):
    assert command("solve", f"own_tasks:{name}")["optimum"] == 3


def test_a_grid_is_named_on_one_line(command):
    assert command("solve", "own_tasks:Plain")["states"][0] == "[[1 0] [0 1]]"


def test_what_is_not_a_task(command):
    assert "Did you mean Door?" in command("train", "own_tasks:door")
    assert "give it as module:name" in command("train", "own_tasks:Bare")
    assert "gives 3, which is not an environment" in command("train", "own_tasks:number")
    assert "No module named 'other_tasks'" in command("train", "other_tasks:Door")


def test_a_continuous_task_by_following_the_advice(command):
    assert "give it as module:name" in command("train", "MountainCar-v0")
    assert "mcframework train own_tasks:car" in command("solve", "own_tasks:car")
    assert command("train", "own_tasks:car", "--episodes=2", "--engine=python")["steps"] == 10


def test_a_legend_by_following_the_advice(command):
    Path("maze").write_text("SF G\nXXXX\n")
    assert "--legend 'F=floor'" in command("solve", "maze")
    assert "--legend ' =floor'" in command("solve", "maze", "--legend", "F=floor")
    for legend in ("F=floor, =floor,X=wall", " =floor F=. X=#", "X=wall, F=floor,=floor"):
        assert command("solve", "maze", "--legend", legend, "--gamma=0.5")["optimum"] == 0.25
    assert "only to map files" in command("solve", "gridworld", "--legend", "F=floor")
