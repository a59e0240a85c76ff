"""`fit_model`, `evaluate_log(method="model")` and `learn_from_log`."""

import math

import numpy as np
import pandas as pd
import pytest

import mcframework as mc
from mdps import random_mdp

INFINITE = (-math.inf, math.inf)
ENV = random_mdp(1, 6, 3)
UNIFORM = np.full((6, 3), 1 / 3)


def modelled(log, target, gamma=1, **columns):
    return mc.evaluate_log(log, target, gamma=gamma, method="model", **columns)


def logs(count, episodes, max_steps=None):
    log = mc.collect(ENV, UNIFORM, episodes=count * episodes, seed=0, max_steps=max_steps)
    return [part for _, part in log.drop(columns="propensity").groupby(log["episode"] // episodes)]


def assert_covers(intervals, truths):
    lows, highs = np.transpose(intervals)
    assert np.isfinite(lows).mean() > 0.9
    covered = ((lows <= truths) & (truths <= highs))[np.isfinite(lows)]
    assert covered.mean() > 0.95 - 3 * math.sqrt(0.95 * 0.05 / len(covered))


def arms(rng, means, counts, state="here"):
    """A log of single steps, with normal noise."""
    actions = np.repeat(list(means), counts)
    rewards = rng.normal([means[action] for action in actions])
    return pd.DataFrame({"state": state, "action": actions, "reward": rewards})


@pytest.fixture
def shop():
    rows = [
        (1, "new", "offer", -1, False),
        (1, "keen", "sell", 10, True),
        (2, "new", "offer", -3, False),
        (2, "keen", "sell", 6, True),
        (3, "new", "offer", -2, True),
        (4, "new", "sell", 1, True),
        (5, "keen", "sell", 8, True),
    ]
    return pd.DataFrame(rows, columns=["episode", "state", "action", "reward", "terminated"])


def test_the_model_that_counts_imply(shop):
    model = mc.fit_model(shop, step=None)
    solution = mc.solve(model, gamma=0.5)
    assert solution.value("keen") == pytest.approx(8)
    assert (solution.act("new"), solution.value("new")) == ("sell", pytest.approx(1))
    assert solution.start_value == pytest.approx(0.8 * 1 + 0.2 * 8)
    assert mc.solve(model, gamma=1).value("new") == pytest.approx(-2 + 2 / 3 * 8)
    run = mc.train(model, mc.OffPolicyControl(gamma=1), episodes=500, seed=0, engine="python")
    assert run.act("new") == "offer"
    result = modelled(shop, {"new": "offer", "keen": "sell"}, step=None)
    assert result.value == pytest.approx(mc.solve(model, gamma=1).start_value)
    assert result.interval == INFINITE
    assert "fewer than 30 episodes" in result.notes[0]


def test_whole_numbers_keep_their_rows():
    env = mc.envs.GridWorld()
    log = mc.collect(env, np.full((12, 4), 0.25), episodes=60, seed=0, engine="python")
    fitted, exact = mc.solve(mc.fit_model(log), gamma=0.9), mc.solve(env, gamma=0.9)
    assert fitted.v == pytest.approx(exact.v)


def test_a_model_names_what_the_log_stops_short_of(shop):
    shop.loc[5, "terminated"] = False
    with pytest.warns(UserWarning, match="what follows the action 'sell' in state 'new'"):
        mc.fit_model(shop, step=None)
    with pytest.warns(UserWarning, match="any step from state 'gone'"):
        mc.fit_model(shop.assign(next_state="gone"), step=None)
    with pytest.warns(UserWarning, match="'Sell' and 'sell'"):
        mc.fit_model(shop[:5].replace({"action": {"offer": "Sell"}}), step=None)


@pytest.mark.parametrize(
    ("gamma", "max_steps", "dropped"), [(0.9, None, []), (1, 3, []), (1, 3, ["next_state"])]
)
def test_intervals_cover_the_exact_value(gamma, max_steps, dropped):
    target = mc.solve(ENV, gamma=gamma).policy
    exact = mc.solve(ENV, gamma=gamma, policy=target).start_value
    parts = logs(100, 600, max_steps)
    results = [modelled(log.drop(columns=dropped), target, gamma) for log in parts]
    assert_covers([result.interval for result in results], exact)
    values = np.array([result.value for result in results])
    assert values.mean() == pytest.approx(exact, abs=4 * values.std() / 10)
    assert np.median([np.ptp(result.interval) for result in results]) < 1.5 * 3.92 * values.std()


def test_the_interval_is_the_bootstraps():
    (log,), rng = logs(1, 3000), np.random.default_rng(0)
    rows, values = list(log.groupby("episode").indices.values()), []
    for _ in range(100):
        drawn = [rows[i] for i in rng.integers(3000, size=3000)]
        episodes = np.repeat(np.arange(3000), list(map(len, drawn)))
        values.append(
            modelled(log.iloc[np.concatenate(drawn)].assign(episode=episodes), [0] * 6).value
        )
    error = np.ptp(modelled(log, [0] * 6).interval) / 3.92
    assert error == pytest.approx(np.std(values), rel=4 / math.sqrt(2 * 100))


def test_rare_rewards_are_covered():
    rng = np.random.default_rng(0)
    actions = np.arange(3000) % 10
    clicks = (
        pd.DataFrame({"state": 0, "action": actions, "reward": rng.random(3000) < 0.01})
        for _ in range(200)
    )
    assert_covers([modelled(log, [3], episode=None).interval for log in clicks], 0.01)
    never = pd.DataFrame({"state": 0, "action": actions, "reward": 0})
    assert modelled(never, [3], episode=None).interval == INFINITE


@pytest.mark.parametrize("share", [0.02, 0.3, 1])
def test_an_action_that_the_behaviour_avoids(share):
    rng = np.random.default_rng(0)
    log = pd.concat([arms(rng, {"a": 0}, 5000), arms(rng, {"a": 0, "b": 0}, 20, "there")])
    result = modelled(log, lambda state: {"a": 1 - share, "b": share}, episode=None)
    assert result.interval == INFINITE
    assert result.unseen == pytest.approx(share * 5000 / 5040)
    assert "the action 'b' in state 'here'" in result.notes[0]


@pytest.mark.parametrize("epsilon", [0.05, 0.01])
@pytest.mark.parametrize("episodes", [30, 100, 1000])
def test_a_cliff_that_the_behaviour_keeps_from(episodes, epsilon):
    env = mc.from_gymnasium("CliffWalking-v1")
    best = mc.solve(env, gamma=0.99).policy
    careful = 0.9 * best + 0.025
    careful[25:35, 2] = careful[36, 1] = 0
    log = mc.collect(env, careful / careful.sum(axis=1, keepdims=True), episodes=episodes, seed=0)
    # No logged return is near that of a fall, which costs 100.
    assert modelled(log, (1 - epsilon) * best + epsilon / 4, gamma=0.99).interval == INFINITE


@pytest.mark.parametrize(("task", "episodes"), [("CliffWalking-v1", 300), ("Taxi-v4", 3000)])
def test_a_behaviour_that_tries_every_action_supports_an_interval(task, episodes):
    env = mc.from_gymnasium(task)
    best = mc.solve(env, gamma=0.99).policy
    behaviour, target = ((1 - epsilon) * best + epsilon / env.n_actions for epsilon in (0.3, 0.1))
    result = modelled(mc.collect(env, behaviour, episodes=episodes, seed=0), target, gamma=0.99)
    # At 1.5 times its half-width, a 95% interval reaches three standard errors.
    reach = 0.75 * (result.interval[1] - result.interval[0])
    assert abs(result.value - mc.solve(env, gamma=0.99, policy=target).start_value) < reach < 10


@pytest.mark.parametrize("visits", [25, 2500])
def test_scattered_gaps_are_bounded_where_episodes_are_won_or_lost(visits):
    states = np.arange(40 * visits) % 40
    won = np.random.default_rng(0).random(len(states)) < 0.5
    log = pd.DataFrame({"state": states, "action": 1 * (states < 10), "reward": 1.0 * won})
    target = np.where(np.arange(40)[:, None] < 10, [0, 1], [0.8, 0.2])
    low, high = modelled(log, target, episode=None).interval
    # The 15% that is unseen may be all lost or all won.
    assert 0.3 < low < 0.85 * won.mean() < 0.85 * won.mean() + 0.15 < high < 0.7
    assert modelled(log.assign(reward=won + states / 40), target, episode=None).interval == INFINITE
    assert modelled(log, 1 * (np.arange(40) < 20), episode=None).interval == INFINITE


def test_a_note_names_only_logged_actions():
    rows = np.arange(2000)
    log = pd.DataFrame({"episode": rows // 2, "state": rows, "action": 0, "reward": rows % 3})
    note = mc.learn_from_log(log.assign(terminated=False), gamma=0.9, step=None).notes[0]
    assert "It lacks what follows state " in note


def test_a_small_gap_widens_the_interval():
    rng = np.random.default_rng(0)
    log = pd.concat([arms(rng, {"a": 0, "b": 0}, 495), arms(rng, {"a": 0}, 10, "there")])
    seen = modelled(log, {"here": "b", "there": "a"}, episode=None)
    unseen = modelled(log, {"here": "b", "there": "b"}, episode=None)
    assert (seen.unseen, seen.notes, unseen.unseen) == (0, (), pytest.approx(0.01))
    widening = np.ptp(unseen.interval) - np.ptp(seen.interval)
    assert widening == pytest.approx(0.01 * np.ptp(log["reward"]))
    assert "1% of the target's episodes" in unseen.notes[0]
    unheard_of = modelled(log, {"here": "b", "there": "c"}, episode=None)
    assert unheard_of.interval == INFINITE


def test_a_target_that_never_ends():
    steps = {"step": [0, 1] * 50, "action": ["wait", "go"] * 50, "episode": np.arange(100) // 2}
    log = pd.DataFrame(steps).assign(state="door", reward=-1)
    result = modelled(log, {"door": "wait"})
    assert math.isnan(result.value)
    assert result.interval == INFINITE
    assert "an ending after the action 'wait' in state 'door'" in result.notes[0]
    assert modelled(log, {"door": "wait"}, 0.9).value == pytest.approx(-10)


def test_importance_sampling_points_to_the_model():
    log = mc.collect(ENV, UNIFORM, episodes=60, seed=0, engine="python")
    with pytest.raises(ValueError, match='method="model"'):
        mc.evaluate_log(log.drop(columns="propensity"), [0] * 6, gamma=0.9)
    result = mc.evaluate_log(log, [0] * 6, gamma=0.9, engine="python")
    assert result.interval == INFINITE
    assert 'method="model"' in result.notes[-1]
    low, high = modelled(log.drop(columns="propensity"), [0] * 6, 0.9).interval
    assert -math.inf < low < mc.solve(ENV, gamma=0.9, policy=[0] * 6).start_value < high
    with pytest.raises(ValueError, match="returns"):
        modelled(log, [0] * 6, returns=mc.OrdinaryIS())


@pytest.mark.parametrize(("gamma", "max_steps"), [(0.9, None), (1, 3)])
def test_learned_policies_improve_and_their_intervals_cover(gamma, max_steps):
    results = [mc.learn_from_log(log, gamma=gamma) for log in logs(60, 1000, max_steps)]
    tables = [[[r.policy(s).get(a, 0) for a in range(3)] for s in range(6)] for r in results]
    truths = np.array([mc.solve(ENV, gamma=gamma, policy=t).start_value for t in tables])
    assert_covers([result.interval for result in results], truths)
    before, best = (mc.solve(ENV, gamma=gamma, policy=p).start_value for p in (UNIFORM, None))
    assert truths.min() > before + 0.7 * (best - before)


def test_the_value_of_a_policy_learned_from_noise_is_not_optimistic():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"state": rng.integers(100, size=40_000), "reward": rng.normal(size=40_000)})
    log["action"] = rng.integers(5, size=40_000)
    assert mc.solve(mc.fit_model(log, episode=None), gamma=1).start_value > 0.1
    result = mc.learn_from_log(log, gamma=1, episode=None)
    assert result.value == pytest.approx(0, abs=4 / math.sqrt(8000 / 5))


def test_a_policy_departs_only_where_the_log_supports_it():
    rng = np.random.default_rng(0)
    clear = arms(rng, {"a": 0, "b": 3}, [400, 100])
    lucky = arms(rng, {"a": 0, "b": 50}, [95, 5], "there")
    result = mc.learn_from_log(pd.concat([clear, lucky]), gamma=1, episode=None)
    assert result.changes == [("here", "b")]
    assert result.policy("here") == {"b": 1}
    assert result.policy("there") == pytest.approx({"a": 0.95, "b": 0.05})
    assert result.policy("elsewhere") == pytest.approx({"a": 495 / 600, "b": 105 / 600})
    assert result.to_frame().to_numpy().tolist()[:2] == [
        ["here", "a", 0, 400],
        ["here", "b", 1, 100],
    ]


def test_a_good_behaviour_is_not_given_up_for_rare_actions_that_were_lucky():
    rng = np.random.default_rng(0)
    means = {"usual": 0} | dict.fromkeys("abcde", -0.3)
    log = pd.concat([arms(rng, means, [2000] + [20] * 5, state) for state in range(200)])
    changes = mc.learn_from_log(log, gamma=1, episode=None).changes
    # A rare action is 1.3 standard errors worse, and must seem 1.4 better. One of five does so in
    # about 2% of states; the best mean is a rare action's in over a third.
    assert sum(action != "usual" for _, action in changes) < 4 + 4 * math.sqrt(4)


def test_logs_too_small_to_learn_from(shop):
    result = mc.learn_from_log(shop, gamma=1, step=None)
    assert (result.changes, result.interval) == ([], INFINITE)
    assert "keeps to the logged behaviour" in result.notes[-1]
    with pytest.raises(ValueError, match="one episode"):
        mc.learn_from_log(shop[:2], gamma=1, step=None)


class Countdown:
    """The best return is 2. Its rows are in the order met, which is not that of its states."""

    n_states = n_actions = 2

    def reset(self, rng):
        return 1

    def observe(self, state):
        return 1 - state

    def step(self, state, action, rng):
        return mc.Step(0, float(action == state), state == 0)


@pytest.mark.parametrize("labelled", [False, True])
def test_a_fitted_model_has_the_rows_and_columns_of_a_collected_log(labelled):
    outcomes = [("z", "y", 1, "a", 0, False), ("z", "x", 1, "a", 1, False)]
    outcomes += [("a", "y", 1, "a", 0, True), ("a", "x", 1, "a", 1, True)]
    env = mc.TabularMDP.from_outcomes(outcomes, "z") if labelled else Countdown()
    log = mc.collect(env, mc.EpsilonGreedy(1), episodes=50, seed=0, engine="python")
    table = mc.solve(mc.fit_model(log), gamma=1).policy
    assert modelled(log, table).value == 2
    assert mc.solve(env, gamma=1, policy=table).start_value == 2


def test_a_table_does_not_suit_the_log_of_a_simulator():
    env = mc.Simulator(Countdown().reset, Countdown().step, [0, 1])
    log = mc.collect(env, mc.EpsilonGreedy(1), episodes=50, seed=0, engine="python")
    best = mc.solve(env, gamma=1)
    with pytest.raises(TypeError, match="numbers its states afresh"):
        modelled(log, best.policy)
    for target in (best.act, pd.DataFrame(np.eye(2)), pd.Series([0, 1])):
        assert modelled(log, target).value == 2
