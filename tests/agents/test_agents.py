import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mcframework as mc
from mdps import random_mdp
from scripted import Loop, Script, assert_same_run, textbook, uniform

RETURNS = [mc.OrdinaryIS(), mc.WeightedIS(), mc.PerDecisionIS(), mc.Retrace(0.9)]
seeds = st.integers(0, 2**32)


def once(env, agent, episodes=1, **options):
    return mc.train(env, agent, episodes=episodes, seed=0, engine="python", **options)


def by_hand(env, agent, wanted):
    """The run of one episode in which the agent happened to take the actions `wanted`."""
    for seed in range(1000):
        learner = mc.Learner(env, agent, seed=seed)
        state, taken = env.reset(learner.rng), []
        for _ in wanted:
            taken.append(learner.act(state))
            step = env.step(state, taken[-1], learner.rng)
            state, _ = step.state, learner.record(step)
        if taken == wanted:
            return learner.run()
    raise AssertionError


@pytest.mark.parametrize(("visits", "expected"), [("first", 2), ("every", 1.5)])
def test_one_state_visited_twice(visits, expected):
    env = Script((0, 0), (1, 1))
    control = mc.MonteCarloControl(gamma=1, estimator=mc.SampleAverage(), visits=visits)
    for agent in (mc.MonteCarloPrediction([0], gamma=1, visits=visits), control):
        run = once(env, agent)
        assert run.v[0] == run.q[0, 0] == expected


def test_first_visits_are_per_pair():
    run = by_hand(Script((0, 0), (1, 2), 2), mc.MonteCarloPrediction([[0.5, 0.5]], gamma=1), [0, 1])
    assert run.q.tolist() == [[3, 2]]
    assert run.v[0] == 3


@pytest.mark.parametrize("epsilon", [0, 0.3, 1])
def test_an_illegal_action_is_never_taken(epsilon):
    env = mc.TabularMDP.from_outcomes([(0, 1, 1, 1, -1, True), (0, 2, 1, 1, -1, True)], start=0)
    policy = mc.EpsilonGreedy(epsilon)
    log = mc.collect(env, mc.EpsilonGreedy(1), episodes=50, seed=0, engine="python")
    assert set(log["action"]) == {1, 2}
    assert set(log["propensity"]) == {0.5}
    run = once(env, textbook(policy=policy, estimator=mc.SampleAverage()), 50)
    assert run.greedy_policy[0].tolist() == [0, 0.5, 0.5]


def test_an_actions_own_ratio_is_no_part_of_its_value():
    for returns, v in ((mc.WeightedIS(), math.nan), (mc.OrdinaryIS(), 0)):
        agent = mc.OffPolicyPrediction([0], [[0.5, 0.5]], gamma=1, returns=returns)
        run = by_hand(Script((0,), (1,), 2), agent, [1])
        np.testing.assert_equal([run.q[0, 1], run.v[0]], [1, v])


def test_a_long_episode_does_not_overflow_the_weights():
    env = Script((0,) * 1100, (0,) * 1099 + (1,), 2)
    rows = {"episode": 0, "step": range(1100), "state": 0, "action": 0, "propensity": 0.5}
    log = pd.DataFrame({**rows, "reward": env.rewards})
    assert mc.evaluate_log(log, [0], gamma=1, engine="python").value == 1
    with pytest.raises(OverflowError, match="Use WeightedIS"):
        mc.evaluate_log(log, [0], gamma=1, returns=mc.OrdinaryIS())
    # Live, the ratios are 0.02 or 1.98, and their product underflows instead.
    agent = mc.OffPolicyPrediction([[0.99, 0.01]], [[0.5, 0.5]], gamma=1, visits="every")
    assert once(env, agent, 3).q.tolist() == [[1, 1]]


@pytest.mark.parametrize("returns", RETURNS, ids=str)
def test_three_states_in_a_row(returns):
    agent = mc.OffPolicyPrediction([0, 0, 0], np.full((3, 2), 0.5), gamma=1, returns=returns)
    run = once(Script((0, 1, 2), (0, 0, 1), 2), agent, 2000)
    # The widest spread is that of ratios 4 or 0, whose variance is 3, over 1,000 samples.
    assert run.q == pytest.approx(np.ones((3, 2)), abs=4 * math.sqrt(3 / 1000))


def test_weighted_importance_sampling_is_exact():
    target, behaviour = [[0.9, 0.1], [0.3, 0.7]], np.full((2, 2), 0.5)

    class Paying(Script):
        def step(self, t, action, rng):
            return super().step(t, action, rng)._replace(reward=rng.random() + action)

    env = Paying((0, 1), (0, 0), 2)
    run = once(env, mc.OffPolicyPrediction(target, behaviour, gamma=1), 20)
    log = mc.collect(env, behaviour, episodes=20, seed=0, engine="python")
    ratios = (np.array(target)[log["state"], log["action"]] / 0.5).reshape(20, 2).prod(axis=1)
    returns = log["reward"].to_numpy().reshape(20, 2).sum(axis=1)
    assert run.v[0] == pytest.approx(np.average(returns, weights=ratios), rel=1e-12)


class Unweighted:
    def initial(self):
        return mc.Mean(0.0, 0)

    def update(self, mean, target, weight):
        return mc.Mean(mean.value + (target - mean.value) / (mean.n + 1), mean.n + 1)


class StaticUnweighted(Unweighted):
    @staticmethod
    def update(mean, target, _):
        return mc.Mean(target, mean.n + 1)


class Weighted(Unweighted):
    def update(self, mean, target, w):
        def step():
            return min(1, w / (mean.n + 1))

        return mc.Mean(mean.value + step() * (target - mean.value), mean.n + 1)


@pytest.mark.parametrize("own", [Unweighted(), StaticUnweighted(), mc.Optimistic(Unweighted(), 1)])
def test_an_estimator_that_never_reads_its_weight(own):
    env = mc.envs.GridWorld()
    target = 0.7 * mc.solve(env, gamma=0.9).policy + 0.3 * uniform(env)

    def v(estimator, returns):
        options = {"gamma": 0.9, "estimator": estimator, "returns": returns}
        return once(env, mc.OffPolicyPrediction(target, uniform(env), **options), 30).v[8]

    with pytest.raises(TypeError, match=r"takes no weights.*weight \* step"):
        v(own, mc.WeightedIS())
    for mended, returns in (Weighted(), mc.WeightedIS()), (Unweighted(), mc.Retrace()):
        assert v(mended, returns) == pytest.approx(v(mc.SampleAverage(), returns))


def test_retrace_predicts_a_long_task_with_its_default_estimator():
    env = mc.from_gymnasium("FrozenLake-v1")
    best = mc.solve(env, gamma=0.99)
    agent = mc.OffPolicyPrediction(best.policy, uniform(env), gamma=0.99, returns=mc.Retrace())
    with pytest.raises(TypeError, match="Call it"):
        mc.OffPolicyPrediction(best.policy, uniform(env), gamma=0.99, returns=mc.Retrace)
    values = [mc.train(env, agent, episodes=5e5, seed=seed).v[0] for seed in range(6)]
    # The last of the bias is under 2%; with a plain mean it is 80%.
    allowed = 0.02 * best.start_value + 4 * np.std(values, ddof=1) / math.sqrt(6)
    assert abs(np.mean(values) - best.start_value) < allowed < 0.05


def test_a_behaviour_that_misses_an_action():
    with pytest.raises(ValueError, match="never takes action 1 in state 2"):
        mc.OffPolicyPrediction([0, 0, 1], [0, 0, 0], gamma=1)

    class First:
        def probabilities(self, actions, out):
            out[:] = 0
            out[0] = 1

    with pytest.raises(ValueError, match="First never takes action 1 in state 0"):
        once(Loop(stop=1), mc.OffPolicyControl(gamma=1, behaviour=First()))


def test_a_table_that_takes_an_illegal_action():
    env = mc.TabularMDP.from_outcomes([(0, 1, 1, 1, 0, True)], start=0)
    with pytest.raises(ValueError, match=r"policy takes action 0 in state 0, where only \[1\]"):
        once(env, mc.MonteCarloPrediction([0, 0], gamma=1))


@pytest.mark.parametrize(
    "agent",
    [
        mc.MonteCarloPrediction([[0.5, 0.5]], gamma=0.9),
        mc.OffPolicyPrediction([0], [[0.5, 0.5]], gamma=0.9),
        mc.MonteCarloControl(gamma=0.9),
        mc.OffPolicyControl(gamma=0.9),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_a_time_limit_is_not_a_terminal_state(agent):
    assert once(Loop(), agent, 3000, max_steps=4).v[0] == pytest.approx(10, abs=0.3)


def test_the_tail_is_valued_under_the_policy_being_evaluated():
    class Cut(Script):
        def reset(self, rng):
            return int(rng.random() < 0.5)

        def step(self, t, action, rng):
            return mc.Step(1, float(action * t), t == 1, t == 0)

    env, explorer = Cut((0, 1), (), 2), mc.EpsilonGreedy(0.5)
    parts = {"gamma": 1, "estimator": mc.ConstantAlpha(1)}
    assert once(env, mc.MonteCarloControl(policy=explorer, **parts), 200).v[0] == 0.75
    assert once(env, mc.OffPolicyControl(behaviour=explorer, **parts), 200).v[0] == 1


@settings(max_examples=15)
@given(seeds, st.sampled_from(["first", "every"]), st.booleans())
def test_prediction_converges_to_solve(seed, visits, masked):
    env = random_mdp(seed, 6, 3, masked)
    agent = mc.MonteCarloPrediction(uniform(env), gamma=0.9, visits=visits)
    run = mc.train(env, agent, episodes=20_000, seed=seed)
    exact, known = mc.solve(env, gamma=0.9, policy=uniform(env)), np.isfinite(run.standard_error)
    assert known.any()
    assert (np.abs(run.v - exact.v)[known] <= 4.5 * run.standard_error[known] + 1e-12).all()


@pytest.mark.parametrize("returns", RETURNS, ids=str)
@pytest.mark.parametrize("visits", ["first", "every"])
def test_off_policy_prediction_converges_to_solve(returns, visits):
    for seed in range(3):
        env = random_mdp(seed, 5, 3)
        target = 0.8 / 3 + 0.2 * np.random.default_rng(seed).dirichlet([1] * 3, 5)
        agent = mc.OffPolicyPrediction(
            target, uniform(env), gamma=0.8, returns=returns, visits=visits
        )
        runs = mc.sweep(env, {"": agent}, seeds=12, episodes=10_000)[""]
        values = np.array([np.append(run.v[:4], run.q[:4]) for run in runs])
        exact = mc.solve(env, gamma=0.8, policy=target)
        error = values.mean(axis=0) - np.append(exact.v[:4], exact.q[:4])
        # Six standard errors, as twelve runs give a t distribution and many entries are compared.
        assert (np.abs(error) <= 6 * values.std(axis=0, ddof=1) / math.sqrt(12)).all()


@pytest.mark.parametrize("returns", RETURNS[:3], ids=str)
@pytest.mark.parametrize("visits", ["first", "every"])
def test_with_target_equal_to_behaviour_importance_sampling_is_on_policy(returns, visits):
    env, policy = random_mdp(0, 5, 3), np.random.default_rng(0).dirichlet([1] * 3, 5)
    on = mc.MonteCarloPrediction(policy, gamma=0.9, visits=visits)
    off = mc.OffPolicyPrediction(policy, policy, gamma=0.9, returns=returns, visits=visits)
    assert_same_run(once(env, on, 100, max_steps=6), once(env, off, 100, max_steps=6))


def test_exploring_starts_give_every_action_and_leave_v_unbiased():
    env = mc.envs.GridWorld(slip=0.2)
    policy = mc.solve(env, gamma=0.9).policy
    agent = mc.MonteCarloPrediction(policy, gamma=0.9, exploring_starts=True)
    run, exact = mc.train(env, agent, episodes=200_000, seed=0), mc.solve(env, gamma=0.9)
    live = ~env.model().terminal
    assert (np.abs(run.v - exact.v)[live] < 4.5 * run.standard_error[live]).all()
    # Returns lie within about 1 of their means.
    assert (np.abs(run.q - exact.q)[live] < 4.5 / np.sqrt(run.counts[live])).all()
    with pytest.raises(TypeError, match="Loop has no `reset_anywhere"):
        once(Loop(), textbook(exploring_starts=True))


def test_control_reaches_the_best_epsilon_greedy_values():
    env = mc.envs.GridWorld()
    model, best = env.model(), np.full((12, 4), 0.25)
    for _ in range(10):  # Policy iteration among ε-greedy policies.
        exact = mc.solve(env, gamma=0.9, policy=best).q
        best = np.array([mc.probabilities(mc.EpsilonGreedy(0.1), q) for q in np.nan_to_num(exact)])
    assert exact[8] == pytest.approx([0.6266100417, 0.5605510203, 0.5605510203, 0.6077050982])
    follower = mc.MonteCarloPrediction(
        best, gamma=0.9, estimator=mc.RunningVariance(), exploring_starts=True
    )
    variance = mc.train(env, follower, episodes=200_000, seed=0).estimates["variance"]
    # A plain mean would keep the returns of the early, bad policies for ever. A step of α forgets
    # them, and leaves an error whose variance is α / 2 times that of one return.
    agent = textbook(estimator=mc.PolynomialStep(0.7), exploring_starts=True)
    run, live = mc.train(env, agent, episodes=2_000_000, seed=0), ~model.terminal
    error = np.sqrt(variance[live] * run.counts[live] ** -0.7 / 2)
    assert (np.abs(run.q - exact)[live] <= 4.5 * error + 1e-9).all()


def test_a_bad_gamma():
    with pytest.raises(ValueError, match=r"gamma is 1.1.*\[0, 1\]"):
        mc.MonteCarloControl(gamma=1.1)


def test_a_users_own_agent_compiles():
    class Memory(NamedTuple):
        q: np.ndarray
        counts: np.ndarray

    class QLearning:
        gamma = 0.9

        def initial(self, n_states, n_actions):
            return Memory(np.zeros((n_states, n_actions)), np.zeros((n_states, n_actions), int))

        def probabilities(self, actions, out):
            out[:] = 1 / len(out)

        def learn(self, memory, episode):
            following = 0.0
            for t in reversed(range(episode.length)):
                visit = episode.visits[t]
                memory.q[visit.state, visit.action] = visit.reward + self.gamma * following
                memory.counts[visit.state, visit.action] += 1
                following = memory.q[visit.state].max()

    run = mc.train(mc.envs.GridWorld(), QLearning(), episodes=500, seed=0, engine="compiled")
    assert run.v[8] == pytest.approx(0.6561)


@pytest.mark.parametrize("returns", [mc.OrdinaryIS(), mc.PerDecisionIS()], ids=str)
def test_a_ratio_that_multiplies_is_that_of_the_target_before_the_episode(returns):
    agent = mc.OffPolicyControl(gamma=1, estimator=mc.SampleAverage(), returns=returns)
    # Both actions were tied, so the ratio is 1, not the 2 that the second's new value suggests.
    assert by_hand(Script((0, 1), (0, 1), 2), agent, [0, 0]).q[0, 0] == 1
