import gc

import numpy as np
import pytest
from numba.np import linalg

import mcframework as mc
from mcframework.engine import program


class TooFew:
    def probabilities(self, actions, out):
        out[:] = np.ones(3) / 3


def test_compiling_leaves_the_process_as_it_was_and_the_error_is_numpys(monkeypatch, tmp_path):
    monkeypatch.setenv("MCFRAMEWORK_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(program, "_loaded", {})
    check, agent = linalg.ensure_blas, mc.MonteCarloControl(gamma=0.9, policy=TooFew())
    with pytest.raises(ValueError, match="could not broadcast"):
        mc.train(mc.envs.GridWorld(), agent, episodes=1, engine="compiled")
    assert gc.isenabled()
    assert linalg.ensure_blas is check
