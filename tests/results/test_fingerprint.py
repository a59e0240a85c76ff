import os
import subprocess
import sys
import threading
import types
import warnings
from importlib.machinery import ModuleSpec
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mcframework as mc
from holders import HOLDERS, ordinary_components
from mcframework.results.fingerprint import Unreadable, fingerprint
from scripted import Loop, textbook


def held_in(role, value):
    class Task(Loop):
        kept = value if role == "environment" else None

    class Uniform:
        def __init__(self, kept):
            self._kept = kept

        def probabilities(self, actions, out):
            out[:] = 1 / len(out)

    return Task(stop=1.0), textbook(policy=Uniform(value if role == "agent" else None))


def nested(names, number):
    value = HOLDERS[names[0]](number)
    for name in names[1:]:
        value = HOLDERS[name](value)
    return value


@pytest.mark.parametrize("name", HOLDERS)
def test_each_way_of_holding_a_number(name):
    first, again, other = (fingerprint(HOLDERS[name](x)) for x in (1.5, 1.5, 1.5 + 2**-52))
    assert first == again != other


@settings(max_examples=40)
@given(
    st.sampled_from(list(HOLDERS)),
    st.lists(st.sampled_from([name for name in HOLDERS if "number" not in name]), max_size=7),
    st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=2, unique=True),
    st.sampled_from(["agent", "environment"]),
)
def test_one_changed_number_anywhere_refuses_the_checkpoint(
    tmp_path_factory, innermost, around, numbers, role
):
    options = {"engine": "python", "checkpoint": tmp_path_factory.mktemp("runs") / "run"}

    def train(number, episodes):
        components = held_in(role, nested([innermost, *around], number))
        return mc.train(*components, episodes=episodes, **options)

    first = train(numbers[0], 1)
    with pytest.raises(ValueError, match=f"belongs to another run: its {role}"):
        train(numbers[1], 2)
    assert train(numbers[0], 2).seed == first.seed


def test_every_process_gives_the_same_fingerprints():
    code = (
        "from holders import *; from mcframework.results.fingerprint import fingerprint\n"
        "for name, value in ordinary_components().items(): print(name, fingerprint(value))"
    )
    env = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": str(Path(__file__).parents[1])}
    there = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    here = [f"{name} {fingerprint(value)}" for name, value in ordinary_components().items()]
    assert there.stdout.splitlines() == here, there.stderr


def test_comments_and_blank_lines_are_not_content():
    spaces = [{}, {}]
    exec("def f(x):\n    return x + 1", spaces[0])
    exec("\n\ndef f(x):\n    # One more.\n\n    return x + 1", spaces[1])
    assert fingerprint(spaces[0]["f"]) == fingerprint(spaces[1]["f"])


def test_a_module_that_is_imported_inside_a_function(monkeypatch):
    def price():
        from shop_settings import PRICE

        return PRICE

    monkeypatch.setitem(sys.modules, "shop_settings", module := types.ModuleType("shop_settings"))
    module.PRICE = 1
    before, module.PRICE = fingerprint(price), 2
    assert fingerprint(price) != before


def test_a_library_that_warns_when_asked_for_its_version(monkeypatch, recwarn):
    module = types.ModuleType("shop")
    module.__spec__ = ModuleSpec("shop", None, origin="built-in")
    module.__getattr__ = lambda name: warnings.warn(name, DeprecationWarning, stacklevel=2)
    monkeypatch.setitem(sys.modules, "shop", module)
    fingerprint(module)
    assert not recwarn


@pytest.mark.parametrize("name", ["Blackjack-v1", "Taxi-v4"])
def test_what_an_episode_leaves_in_a_gymnasium_task_is_not_content(name):
    task = gym.make(name)
    before = fingerprint(mc.from_gymnasium(task, table=False))
    task.reset()
    task.step(1)
    assert fingerprint(mc.from_gymnasium(task, table=False)) == before


class Priced(gym.Env):
    def __init__(self):
        self.maybe = self.added = self.read_by_helper = self.passed = 1
        self.always = self.set_by_helper = 1

    def reset(self, *, seed=None, options=None):
        if options:
            self.maybe = options["price"]
        self.added += 1
        self.read_by_helper = self.doubled()
        self.place(self.passed)
        self.clear()
        self.always = 0

    def doubled(self):
        return 2 * self.read_by_helper

    def place(self, value):
        self.passed = value

    def clear(self):
        self.set_by_helper = 0


class Inheriting(Priced):
    def reset(self, **options):
        return super().reset(**options)


@pytest.mark.parametrize("kind", [Priced, Inheriting])
def test_only_what_reset_surely_replaces_is_left_out(kind):
    left_out = set()
    for name in vars(kind()):
        setattr(task := kind(), name, 5)
        if fingerprint(task) == fingerprint(kind()):
            left_out.add(name)
    assert left_out == {"always", "set_by_helper"}


def test_a_constant_of_an_installed_task(monkeypatch):
    before = fingerprint(gym.make("Blackjack-v1"))
    monkeypatch.setattr("gymnasium.envs.toy_text.blackjack.deck", [1, 2, 3])
    assert fingerprint(gym.make("Blackjack-v1")) != before


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ((n for n in (1, 2)), "class generator"),
        (threading.local(), "class _local"),
        (lambda: globals()["PRICE"], "a call of globals"),
        (lambda: sys.modules["__main__"].PRICE, "a use of sys.modules"),
        (nested(["list"] * 5000, 1), "nested too deeply"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_is_named(value, cause):
    with pytest.raises(Unreadable, match=cause):
        fingerprint(value)
