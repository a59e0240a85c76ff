import importlib.util
import json
import sys

import numpy as np

import mcframework as mc
from mcframework._support import origins


def test_libraries_and_our_own_code_are_not_a_users():
    assert all(map(origins.is_library, (json.dumps, json, dict, np.ndarray, "numpy.random")))
    assert origins.is_ours(mc.EpsilonGreedy)
    assert origins.is_users(type("Made", (), {"__module__": "builtins"}))


def test_a_users_file_that_is_named_like_one_of_pythons(tmp_path, monkeypatch):
    (tmp_path / "trace.py").write_text("def epsilon(episode):\n    return 0.5\n")
    spec = importlib.util.spec_from_file_location("trace", tmp_path / "trace.py")
    monkeypatch.setitem(sys.modules, "trace", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    assert origins.is_users(module.epsilon)
    assert not origins.is_installed(module.epsilon)


def test_a_script_is_not_installed_because_its_runner_is(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", json)
    assert not origins.is_installed("__main__")
