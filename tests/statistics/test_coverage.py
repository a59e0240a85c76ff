"""Coverage on awkward distributions. COVERAGE_RUNS=2000 with `-s` prints a table worth reading."""

import itertools
import math
import os
import random

import attrs
import numpy as np
import pandas as pd
import pytest

import mcframework as mc

RUNS = int(os.environ.get("COVERAGE_RUNS", "100"))
INFINITE = (-math.inf, math.inf)


@attrs.frozen
class Gamble:
    """One step that pays `jump` with some probability, with normal or lognormal noise. No model."""

    probability: float = 0.0
    jump: float = 0.0
    noise: float = 0.0
    sigma: float = 0.0
    n_states, n_actions = 1, 2

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        reward = self.jump * (rng.random() < self.probability) + self.noise * rng.normal()
        return mc.Step(0, reward + math.exp(self.sigma * rng.normal()) - 1, True)

    def observe(self, state):
        return 0


@attrs.frozen
class Claims(Gamble):
    """A rare loss of lognormal size."""

    def step(self, state, action, rng):
        size = self.jump * math.exp(self.sigma * rng.normal())
        return mc.Step(0, size * (rng.random() < self.probability), True)


def one_step(*outcomes):
    """A model of one step, from (probability, reward) pairs."""
    rows = [(0, action, p, 0, reward, True) for action in (0, 1) for p, reward in outcomes]
    return mc.TabularMDP.from_outcomes(rows, 0)


def hidden(probability, jump):
    return one_step((probability, jump), *[((1 - probability) / 2, noise) for noise in (-1, 1)])


def sticky(probability, reward, max_steps):
    """Some episodes stick in a state that pays `reward` for ever."""
    first = [(probability, 1, reward, False), (1 - probability, 0, 0, True)]
    rows = [(0, action, *outcome) for action in (0, 1) for outcome in first]
    rows += [(1, action, 1.0, 1, reward, False) for action in (0, 1)]
    return mc.TabularMDP.from_outcomes(rows, 0, max_steps=max_steps)


def without_model(env):
    return Unmodelled(env, env.n_states, env.n_actions, env.max_steps)


@attrs.frozen
class Unmodelled:
    inner: mc.TabularMDP
    n_states: int
    n_actions: int
    max_steps: int | None

    def reset(self, rng):
        return self.inner.reset(rng)

    def step(self, state, action, rng):
        return self.inner.step(state, action, rng)

    def observe(self, state):
        return state


# Each has its environment, its value at γ 0.99, and the number of episodes.
CASES = {
    "gain of 1 in 1,000": (Gamble(0.001, 1000.0), 1, 1000),
    "gain of 3 in 1,000": (Gamble(0.003, 1.0), 0.003, 1000),
    "gain of 1 in 100": (Gamble(0.01, 1.0), 0.01, 500),
    "loss of 1 in 250": (Gamble(0.004, -500.0), -2, 1000),
    "loss of 1 in 100": (Gamble(0.01, -1.0), -0.01, 700),
    "claims of varying size": (Claims(0.005, -100.0, sigma=1.0), -0.5 * math.exp(0.5), 1000),
    "gain under noise": (Gamble(0.005, 100.0, 1.0), 0.5, 1000),
    "unseen gain, with a model": (hidden(0.001, 1000), 1, 1000),
    "unseen loss, with a model": (hidden(0.002, -200), -0.4, 500),
    "gains and losses": (one_step((0.004, 30), (0.006, -10), (0.99, 0)), 0.06, 1000),
    "lognormal, σ 1": (Gamble(sigma=1.0), math.exp(0.5) - 1, 200),
    "lognormal, σ 1.5": (Gamble(sigma=1.5), math.exp(1.125) - 1, 1000),
    "two values, 9 to 1": (Gamble(0.9, 5.0), 4.5, 100),
    "two values, even": (Gamble(0.5, 1.0), 0.5, 100),
    "truncated losses": (without_model(sticky(0.1, -1, 100)), -10, 300),
    "truncated gains, with a model": (sticky(0.02, 1, 20), 2, 500),
}


def by_evaluate(env, policy, episodes, seed):
    return mc.evaluate(env, policy, gamma=0.99, episodes=episodes, seed=seed).interval


def by_standard_error(env, policy, episodes, seed):
    run = mc.train(env, mc.MonteCarloPrediction(policy, gamma=0.99), episodes=episodes, seed=seed)
    half = np.nan_to_num(1.96 * run.standard_error[0], nan=math.inf)
    return run.v[0] - half, run.v[0] + half


def by_evaluate_log(env, policy, episodes, seed):
    # A fifth of the log is the target's, and the rest shows the range of the rewards.
    behaviour = np.array([[0.2, 0.8], [1.0, 0.0]])[: env.n_states]
    log = mc.collect(env, behaviour, episodes=5 * episodes, seed=seed)
    return mc.evaluate_log(log.drop(columns="next_state"), policy, gamma=0.99).interval


@pytest.mark.parametrize("method", [by_evaluate, by_standard_error, by_evaluate_log])
@pytest.mark.parametrize("name", CASES)
def test_coverage(name, method):
    env, exact, episodes = CASES[name]
    policy = [0] * env.n_states
    low, high = np.array([method(env, policy, episodes, seed) for seed in range(RUNS)]).T
    covered, finite = (low <= exact) & (exact <= high), high - low < math.inf
    print(f"\n{name}, {method.__name__}: {covered.mean():.1%} cover, {finite.mean():.0%} finite")
    assert covered.mean() >= 0.93 - 3 * math.sqrt(0.93 * 0.07 / RUNS)
    assert (high > low).all()
    if "truncated" in name and method is by_standard_error:
        assert not finite.any()
    else:
        # The rarest outcome is seen in 63% of runs.
        assert finite.mean() >= 0.63 - 3.5 * math.sqrt(0.63 * 0.37 / RUNS)


@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_a_precision_is_not_judged_from_too_few_episodes(noise):
    env = Gamble(0.001, 1000.0, noise)
    results = [mc.evaluate(env, [0], gamma=1, precision=0.3, seed=seed) for seed in range(RUNS)]
    low, high = np.array([result.interval for result in results]).T
    assert np.mean((low < 1) & (high > 1)) >= 0.95 - 3 * math.sqrt(0.95 * 0.05 / RUNS)
    assert (high - low <= 0.6).all()


def test_where_nothing_varied():
    never = mc.evaluate(Gamble(1e-12, 1000.0), [0], gamma=1, seed=0)
    assert never.interval == INFINITE
    assert "Every return was the same" in never.notes[0]
    patient = mc.evaluate(Gamble(1e-12, 1000.0), [0], gamma=1, precision=0.1, seed=0)
    assert (patient.interval, patient.episodes >= 1_000_000) == (INFINITE, True)

    env = one_step((1e-12, 1000), (1 - 1e-12, 0))
    assert mc.evaluate(env, [0], gamma=1, seed=0).interval == pytest.approx((0, 1.96**2 / 10))
    run = mc.train(env, mc.MonteCarloPrediction([0], gamma=1), episodes=100, seed=0)
    assert np.isnan(run.standard_error[0])
    assert "every return was the same" in run.notes[0]


@pytest.mark.parametrize(("sigma", "share"), [(1.0, 0.945), (1.5, 0.92)])
def test_a_few_claims_of_varying_size(sigma, share):
    env, exact = Claims(0.005, -100.0, sigma=sigma), -0.5 * math.exp(sigma**2 / 2)
    low, high = np.array([by_evaluate(env, [0], 1000, seed) for seed in range(1000)]).T
    assert np.mean((low < exact) & (exact < high)) >= share - 3 * math.sqrt(
        share * (1 - share) / 1000
    )


@pytest.mark.parametrize("method", [by_evaluate, by_standard_error])
@pytest.mark.parametrize("at_once", [False, True])
def test_a_rare_trap_in_which_an_ordinary_reward_repeats(method, at_once):
    rows = [(0, 0, 0.5, 0, -1, False), (0, 0, 0.499, 0, -1, True), (0, 0, 0.001, 1, -1, False)]
    rows += [(1, 0, 0.99, 1, -1, False), (1, 0, 0.01, 1, -1, True)]
    start = [0.995, 0.005] if at_once else 0
    env = mc.TabularMDP.from_outcomes(rows, start)
    solution = mc.solve(env, gamma=0.99)
    exact = solution.start_value if method is by_evaluate else solution.v[0]
    low, high = np.array([method(env, [0, 0], 100, seed) for seed in range(RUNS)]).T
    assert np.mean((low < exact) & (exact < high)) >= 0.95 - 3 * math.sqrt(0.0475 / RUNS)
    # Three more falls into the trap, of 50 each, would lower the mean by 1.5.
    assert exact - 4 < np.median(low) < exact - 1


@pytest.mark.parametrize(
    "source",
    [
        lambda: random.random,
        lambda: random.Random(0).random,
        lambda: np.random.default_rng(0).random,
        lambda: lambda: np.random.default_rng().random(),
        lambda: lambda own=np.random.default_rng(0): own.random(),  # noqa: B008
        lambda: itertools.count(1).__next__,
    ],
    ids=range(6),
)
def test_another_source_of_variation_is_not_taken_for_certainty(source):
    def interval(reward, policy):
        env = mc.Simulator(lambda rng: 0, lambda s, a, rng: (0, a + reward(), True), [0, 1])
        return mc.evaluate(env, policy, gamma=1, episodes=50, engine="python").interval

    draw = source()
    assert interval(lambda: 1000.0 * (draw() < 1e-12), {0: 0}) == INFINITE
    assert interval(lambda: 2.0, lambda state: int(draw() < 1e-12)) == INFINITE
    assert interval(lambda: 2.0, {0: 0}) == interval(lambda: 2.0, lambda state: 0) == (2, 2)


def test_a_rare_state_that_pays_for_ever_is_allowed_for():
    result = mc.evaluate(sticky(1e-12, -1, 100), [0, 0], gamma=0.99, seed=0)
    assert result.interval == pytest.approx((-100 * 1.96**2 / 10_000, 0))


@pytest.mark.parametrize(("gamma", "reward", "worth"), [(1, -1, -200), (0.99, 1, 0.99 / 0.01495)])
def test_a_rare_trap_under_noise_is_allowed_for(gamma, reward, worth):
    rows = [(0, 0, 0.5, 0, 1, True), (0, 0, 0.5 - 1e-12, 0, -1, True), (0, 0, 1e-12, 1, 0, False)]
    rows += [(1, 0, 0.995, 1, reward, False), (1, 0, 0.005, 1, reward, True)]
    env = mc.TabularMDP.from_outcomes(rows, 0)
    result = mc.evaluate(env, [0, 0], gamma=gamma, episodes=100, seed=0, engine="python")
    near, far = sorted(abs(end - result.value) for end in result.interval)
    assert abs(result.interval[worth > 0] - result.value) == far
    assert near < 0.21
    assert far == pytest.approx(1.96**2 * abs(worth) / 100, rel=0.02)


def test_a_model_shows_what_is_certain():
    env = mc.envs.GridWorld()
    agent = mc.MonteCarloPrediction(mc.solve(env, gamma=0.9).policy, gamma=0.9)
    assert mc.train(env, agent, episodes=100, seed=0).standard_error[8] == 0


@pytest.mark.parametrize("length", [3, 300])
def test_an_unseen_reward_counts_only_where_it_can_follow(length):
    # State 0 leads down a corridor to a rare prize, or to the last state, which has none.
    rows = [(0, 0, 0.5, 1, 0, False), (0, 0, 0.5, length + 1, 0, False)]
    rows += [(state, 0, 1.0, state + 1, 0, False) for state in range(1, length)]
    rows += [(state, 0, 0.5, 0, 1, True) for state in (length, length + 1)]
    rows += [(length, 0, 0.5 - 1e-12, 0, 0, True), (length, 0, 1e-12, 0, 1001, True)]
    env = mc.TabularMDP.from_outcomes([*rows, (length + 1, 0, 0.5, 0, 0, True)], 0)
    agent = mc.MonteCarloPrediction([0] * env.n_states, gamma=1)
    run = mc.train(env, agent, episodes=1000, seed=0)
    counts = run.counts[:, 0]
    np.testing.assert_allclose(run.standard_error[:-1], 3000 / counts[:-1], rtol=1e-3)
    assert run.standard_error[-1] == pytest.approx(0.5 / math.sqrt(counts[-1]), rel=0.05)


def clicks(actions, rewards, propensities):
    columns = {"episode": range(len(actions)), "step": 0, "state": 0, "action": actions}
    return pd.DataFrame(columns | {"reward": rewards * 1.0, "propensity": propensities})


def test_an_item_that_was_never_clicked():
    rows = np.arange(296 * 34)
    log = clicks(rows % 34, rows % 340 == 0, 1 / 34)
    result = mc.evaluate_log(log, [16], gamma=1)
    assert result.interval == pytest.approx((0, 1.96**2 / 296))
    assert "rare outcome" in result.notes[0]


@pytest.mark.parametrize("returns", [mc.WeightedIS(), mc.OrdinaryIS(), mc.PerDecisionIS()], ids=str)
def test_clicks_that_were_seen_only_in_rows_of_little_weight(returns):
    def covers(seed):
        rng = np.random.default_rng(seed)
        actions = (rng.random(2000) < 0.05).astype(int)
        log = clicks(actions, rng.random(2000) < 0.01, np.where(actions, 0.05, 0.95))
        low, high = mc.evaluate_log(log, [[0.1, 0.9]], gamma=1, returns=returns).interval
        return low < 0.01 < high < math.inf

    assert np.mean([covers(seed) for seed in range(RUNS)]) >= 0.95 - 3 * math.sqrt(0.0475 / RUNS)


def test_an_interval_widened_for_missing_ratios_says_so():
    actions = (np.arange(10_000) < 35).astype(int)
    log = clicks(actions, np.arange(10_000) % 7 == 0, np.where(actions, 0.005, 0.995))
    result = mc.evaluate_log(log, [1], gamma=1)
    assert result.interval[1] < math.inf
    assert any("ratios average under 1" in note for note in result.notes)


@pytest.mark.parametrize("env", [mc.envs.GridWorld(), mc.envs.Blackjack()], ids=["grid", "cards"])
def test_ordinary_intervals_are_little_wider_than_students(env):
    policy = np.full((env.n_states, env.n_actions), 1 / env.n_actions)
    result = mc.evaluate(env, policy, gamma=0.9, episodes=1000, seed=0)
    students = 2 * 1.9623 * result.returns.std(ddof=1) / math.sqrt(1000)
    assert students <= result.interval[1] - result.interval[0] <= 1.07 * students
    assert result.notes == ()


def test_a_broken_model_does_not_stop_sampling():
    class Unfinished(Gamble):
        def model(self):
            raise NotImplementedError

    result = mc.evaluate(Unfinished(0.5, 1.0), [0], gamma=1, episodes=100, engine="python")
    assert result.interval[1] < 1
