import random

import numpy as np
import pytest
import twenty_simulators as sims

import mcframework as mc

# Each has its actions, where it declares none, or the name of the method that gives them.
AT_FIRST_SIGHT = {
    sims.AdBandit: range(3),
    sims.BatteryEnv: None,
    sims.CourierEnv: None,
    sims.Easy21: None,
    sims.Gambler: "get_actions",
    sims.Game: None,
    sims.InventoryEnv: None,
    sims.Junction: None,
    sims.Machine: None,
    sims.MiniPacman: None,
    sims.Nim: range(12),
    sims.Pig: ["roll", "hold"],
    sims.RecyclingRobot: "available_actions",
    sims.TicTacToe: "legal_actions",
    sims.WardOutbreak: None,
    sims.WindyGridworld: None,
}
STEPS, EPISODES = 12, 400


def assert_real_episodes_earn_the_optimum(env, model, revealed=None):
    """Plain Python plays the model's best plan in the task itself."""
    best = mc.solve(model, gamma=1, horizon=STEPS)
    plans = [best.with_steps_left(left) for left in range(STEPS, 0, -1)]
    random.seed(0)
    np.random.seed(0)
    if gymnasium := hasattr(env, "unwrapped"):
        env.reset(seed=0)
        env.action_space.seed(1)
    returns = np.zeros(EPISODES)
    for episode in range(EPISODES):
        seen = env.reset()[0] if gymnasium else env.reset()
        for plan in plans:
            state = (seen, getattr(env, revealed)) if revealed else seen
            seen, reward, done, *_ = env.step(plan.act(state))
            returns[episode] += reward
            if done:
                break
    standard_error = returns.std(ddof=1) / EPISODES**0.5
    assert returns.mean() == pytest.approx(best.start_value, abs=4.5 * standard_error + 1e-9)


@pytest.mark.parametrize("make", AT_FIRST_SIGHT)
def test_a_simulator_is_tabulated_as_it_stands(make):
    seeds = {sims.Machine: {"seed": 0}, sims.WardOutbreak: {"rng": np.random.default_rng(0)}}
    env, actions = make(**seeds.get(make, {})), AT_FIRST_SIGHT[make]
    actions = getattr(env, actions) if isinstance(actions, str) else actions
    assert_real_episodes_earn_the_optimum(env, mc.tabulate(env, actions=actions, max_paths=10**6))


@pytest.mark.parametrize(
    ("make", "actions", "name"),
    [(sims.QueueEnv, None, "t"), (sims.HighLow, sims.HighLow.ACTIONS, "deck")],
)
def test_a_simulator_is_tabulated_by_following_the_advice(make, actions, name):
    env = make()
    with pytest.raises(ValueError, match=rf"reveal=\['{name}'\]"):
        mc.tabulate(env, actions=actions, max_states=2000)
    model = mc.tabulate(env, actions=actions, reveal=[name])
    if make is sims.QueueEnv:
        env.seed(0)
    assert_real_episodes_earn_the_optimum(env, model, name)


def test_normal_draws_are_refused_and_the_task_can_be_sampled_as_advised():
    with pytest.raises(ValueError, match=r"willingness = .*`normal`"):
        mc.tabulate(sims.SeatPricing())
    env, actions = sims.Fishery(), range(4)
    with pytest.raises(ValueError, match="`normal`") as refusal:
        mc.tabulate(env, actions=actions)
    advice = str(refusal.value).partition("take it as ")[2].removesuffix(".")
    task = eval(advice, {"Simulator": mc.Simulator, "env": env, "actions": actions})
    assert mc.evaluate(task, lambda stock: 1, gamma=1, episodes=20, engine="python").value > 0
