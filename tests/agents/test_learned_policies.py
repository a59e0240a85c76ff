"""A learned policy takes its best legal action, even where its row cannot tell which are legal."""

import gymnasium
import numpy as np
import pandas as pd
import pytest

import mcframework as mc

PLAY = {"episodes": 100, "seed": 0, "engine": "python"}
AGENT = mc.MonteCarloControl(gamma=1, policy=mc.EpsilonGreedy(1), estimator=mc.SampleAverage())
# Each of two steps pays its action, so with the last action barred at the second the best is 3.
LEGAL = ([0, 1, 2], [0, 1])


def step(state, action, rng):
    return 1, float(action), state == 1


class Labelled:
    n_states, n_actions = 1, 3
    state_labels = ("any",)

    def reset(self, rng):
        return 0

    def observe(self, state):
        return 0

    def legal_actions(self, state):
        return range(3 - state)

    def step(self, state, action, rng):
        return mc.Step(1, float(action), state == 1)


class Stepped(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, size, legal=LEGAL):
        self.observation_space, self.legal = gymnasium.spaces.Discrete(size), legal

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {"admissible_actions": self.legal[0]}

    def step(self, action):
        self.time += 1
        seen = int(self.observation_space.n == 2)
        return seen, float(action), self.time == 2, False, {"admissible_actions": self.legal[1]}


def returns(env, policy):
    """The value of `policy` from each function that plays it."""
    log = mc.collect(env, policy, **PLAY)
    assert (log["propensity"] == 1).all()
    agents = [
        mc.MonteCarloPrediction(policy, gamma=1),
        mc.OffPolicyPrediction(policy, mc.EpsilonGreedy(1), gamma=1),
        mc.OffPolicyPrediction(policy, policy, gamma=1),
    ]
    predicted = [mc.train(env, agent, **PLAY).v[0] for agent in agents]
    return [mc.evaluate(env, policy, gamma=1, **PLAY).value, log["reward"].sum() / 100, *predicted]


@pytest.mark.parametrize(
    "env",
    [
        mc.Simulator(lambda rng: 0, step, LEGAL.__getitem__, observe=lambda state: "any"),
        Labelled(),
        mc.from_gymnasium(Stepped(1), action_mask=True),
        mc.from_gymnasium(Stepped(60_000), action_mask=True),
    ],
)
def test_a_row_that_hides_which_actions_are_legal(env):
    run = mc.train(env, AGENT, **PLAY)
    assert returns(env, run.act) == pytest.approx([3] * 5)


def test_it_compiles():
    run = mc.train(Labelled(), AGENT, **PLAY)
    assert mc.evaluate(Labelled(), run.act, gamma=1, episodes=5, engine="compiled").value == 3


def test_a_row_that_was_never_seen():
    env = mc.from_gymnasium(Stepped(2, ([2], [1, 2])), action_mask=True)
    run = mc.train(env, AGENT, **PLAY | {"episodes": 0})
    assert returns(env, run.act) == pytest.approx([3] * 5)
    assert mc.solve(env, gamma=1, policy=run.act).start_value == 3
    with pytest.raises(ValueError, match=r"give `run\.act`"):
        mc.evaluate(env, run.greedy_policy, gamma=1, **PLAY)


def test_a_state_that_a_log_never_saw():
    env = mc.from_gymnasium(Stepped(2, ([0, 1, 2], [1, 2])), action_mask=True)
    log = pd.DataFrame({"state": 0, "action": [0, 0, 0, 0, 1, 2, 2, 2], "reward": 0})
    learned = mc.learn_from_log(log, gamma=1, episode=None)
    assert mc.solve(env, gamma=1, policy=learned.policy).start_value == pytest.approx(7 / 8 + 7 / 4)
    second = mc.collect(env, learned.policy, **PLAY).query("step == 1")
    np.testing.assert_allclose(second["propensity"], np.where(second["action"] == 1, 0.25, 0.75))


def test_a_run_of_another_task_is_still_refused():
    run = mc.train(mc.Simulator(lambda rng: 0, lambda s, a, rng: (0, 0, True), "ab"), AGENT, **PLAY)
    with pytest.raises(ValueError, match="not legal"):
        mc.evaluate(mc.Simulator(lambda rng: 0, step, LEGAL.__getitem__), run.act, gamma=1, **PLAY)
