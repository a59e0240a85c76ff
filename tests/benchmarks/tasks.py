"""The tasks and the users' components that the benchmarks share."""

import contextlib
import io
from typing import NamedTuple

import attrs
import numpy as np

import mcframework as mc

GAMMA = 0.99
STANDARD = {
    "grid": mc.envs.GridWorld,
    "FrozenLake": lambda: mc.from_gymnasium("FrozenLake-v1"),
    "FrozenLake8x8": lambda: mc.from_gymnasium("FrozenLake8x8-v1"),
    "Taxi": lambda: mc.from_gymnasium("Taxi-v4"),
    "CliffWalking": lambda: mc.from_gymnasium("CliffWalking-v1"),
    "Blackjack": mc.envs.Blackjack,
}


def textbook(**changes):
    parts = {"policy": mc.EpsilonGreedy(0.1), "estimator": mc.ConstantAlpha(0.1)}
    return mc.MonteCarloControl(gamma=GAMMA, **parts | changes)


def training(env, agent, **options):
    """Work for `timing.rate`."""
    return lambda budget: mc.train(env, agent, steps=budget, seed=0, **options).steps


def uniform(env):
    return np.full((env.n_states, env.n_actions), 1 / env.n_actions)


def random_model(n_states, n_actions, length=20, masked=False):
    """Each action leads to one of two random states, or ends the episode."""
    rng, shape = np.random.default_rng(0), (n_states, n_actions, 3)
    legal = (rng.random(shape[:2]) < 0.5) | (np.arange(n_actions) == 0) if masked else None
    return mc.TabularMDP.from_columns(
        np.arange(n_states)[:, None, None],
        np.arange(n_actions)[:, None],
        [1 / length, (1 - 1 / length) / 2, (1 - 1 / length) / 2],
        rng.integers(n_states, size=shape),
        rng.normal(size=shape),
        [True, False, False],
        np.full(n_states, 1 / n_states),
        legal=legal,
    )


def sepsis(masked=True):
    """ICU-Sepsis, by Choudhary, Gupta and Thomas (2024), and the clinicians' policy."""
    import gymnasium

    with contextlib.redirect_stderr(io.StringIO()):
        import icu_sepsis  # noqa: F401
    task = gymnasium.make("Sepsis/ICU-Sepsis-v2").unwrapped
    data, legal = task.dynamics, np.zeros((716, 25), bool)
    for state, actions in enumerate(data["admissible_actions"]):
        legal[state, actions] = True
    arrays = data["tx_mat"], data["r_mat"], data["d_0"], np.arange(716) >= 713
    return mc.TabularMDP.from_arrays(*arrays, legal if masked else None), task.expert_policy


@attrs.frozen
class OwnEpsilonGreedy:
    epsilon: float

    def probabilities(self, actions, out):
        best, ties = max(actions.values), 0
        for value in actions.values:
            if value == best:
                ties += 1
        for i, value in enumerate(actions.values):
            out[i] = self.epsilon / len(out) + ((1 - self.epsilon) / ties if value == best else 0.0)


class Average(NamedTuple):
    value: float
    n: int


class OwnSampleAverage:
    def initial(self):
        return Average(0.0, 0)

    def update(self, estimate, target, weight):
        n = estimate.n + 1
        return Average(estimate.value + weight / n * (target - estimate.value), n)


class NumpyEpsilonGreedy:
    def probabilities(self, actions, out):
        best = actions.values == actions.values.max()
        out[:] = 0.1 / len(out) + 0.9 * best / best.sum()


class NumpySoftmax:
    def probabilities(self, actions, out):
        weights = np.exp((actions.values - actions.values.max()) / 0.05)
        out[:] = weights / weights.sum()


class NumpyInPlace:
    def probabilities(self, actions, out):
        scores = actions.values / 0.05
        scores -= scores.max()
        np.exp(scores, out=out)
        out /= out.sum()


class NumpyTies:
    def probabilities(self, actions, out):
        best = np.flatnonzero(actions.values == actions.values.max())
        out[:] = 0.1 / len(out)
        out[best] += 0.9 / len(best)


class NumpyUpperBound:
    def probabilities(self, actions, out):
        bonus = np.sqrt(np.log(actions.counts.sum() + 1) / np.maximum(actions.counts, 1))
        scores = np.where(actions.counts == 0, np.inf, actions.values + 0.05 * bonus)
        best = (scores == scores.max()).astype(np.float64)
        out[:] = 0.1 / len(out) + 0.9 * best / best.sum()


class Ranked:
    def probabilities(self, actions, out):
        order = sorted(actions.values)
        best = [1.0 if value == order[-1] else 0.0 for value in actions.values]
        for i in range(len(out)):
            out[i] = 0.1 / len(out) + 0.9 * best[i] / sum(best)


class Walk:
    """A short random walk that counts its steps, so it runs in Python."""

    n_states, n_actions, python_only = 21, 2, "it counts its steps"

    def __init__(self):
        self.steps = 0

    def reset(self, rng):
        return 10

    def step(self, state, action, rng):
        self.steps += 1
        state += 1 if (rng.random() < 0.7) == (action == 1) else -1
        return mc.Step(state, float(state == 20), state in (0, 20))

    def observe(self, state):
        return state
