import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import mcframework as mc
from mcframework.statistics.intervals import mean_interval
from scripted import Loop, assert_same_run, textbook

GRID = mc.envs.GridWorld(slip=0.1)


def agents():
    class Own:
        def probabilities(self, actions, out):
            out[:] = 1 / len(out)

    return {"textbook": textbook(), "own": textbook(policy=Own())}


def check(env, executor):
    result = mc.sweep(env, agents(), seeds=[5, 2, 9], episodes=50, executor=executor)
    assert list(result) == ["textbook", "own"]
    for name, agent in agents().items():
        for run, seed in zip(result[name], [5, 2, 9], strict=True):
            assert_same_run(run, mc.train(env, agent, episodes=50, seed=seed))


@pytest.mark.parametrize("env", [GRID, mc.from_gymnasium("Blackjack-v1")], ids=type)
def test_each_run_equals_train(env):
    check(env, None)
    with ThreadPoolExecutor(3) as threads:
        check(env, threads)


def test_a_process_pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        check(GRID, processes)


def test_a_dask_cluster():
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        check(GRID, client.get_executor())


def test_a_run_that_fails_or_kills_its_worker_loses_no_other():
    doomed = {np.random.default_rng(seed).random(): seed for seed in (1, 3)}

    def reset(rng):
        fate = doomed.get(rng.random())
        return os._exit(1) if fate == 3 else 1 / (fate != 1)

    simulator = mc.Simulator(reset, lambda state, action, rng: (state, 1, True), ["go"])
    with pytest.warns(RuntimeWarning, match="2 of 4 runs failed, first 'a' with seed 1"):
        result = mc.sweep(simulator, {"a": textbook()}, seeds=4, episodes=1, engine="python")
    assert [run.seed for run in result["a"]] == [0, 2]
    assert isinstance(result.failures["a", 1], ZeroDivisionError)
    assert "in reset" in result.failures["a", 1].__notes__[0]
    assert result["a"][0].act(1) == "go"


def test_if_every_run_fails_the_error_is_raised():
    with pytest.raises(ValueError, match="reward nan"):
        mc.sweep(Loop(np.nan), {"a": textbook()}, seeds=2, episodes=1)


def test_tables_and_repr():
    name = "$x_1$ <b>"
    result = mc.sweep(GRID, {name: textbook()}, seeds=5, episodes=20)
    frame, (summary,) = result.to_frame(), result.summary().to_dict("records")
    values = [
        mc.solve(GRID, gamma=0.9, policy=run.greedy_policy).start_value for run in result[name]
    ]
    assert frame["value"].tolist() == values
    assert summary["gap"] == pytest.approx(mc.solve(GRID, gamma=0.9).start_value - np.mean(values))
    # The side away from the skew is Student's.
    near, far = sorted([summary["high"] - summary["value"], summary["value"] - summary["low"]])
    assert far > near == pytest.approx(2.776445 * np.std(values, ddof=1) / np.sqrt(5), rel=1e-5)
    assert f"{name}: 5 runs" in repr(result)
    without_model = mc.sweep(Loop(stop=1.0), {"a": textbook()}, seeds=2, episodes=20).summary()
    assert without_model[["final_reward", "low", "high"]].values.tolist() == [[1, -np.inf, np.inf]]


def test_seeds_that_all_agree_leave_room_for_one_that_would_not():
    arms = mc.TabularMDP.from_outcomes([(0, 0, 1, 0, 1, True), (0, 1, 1, 0, -1, True)], 0)
    result = mc.sweep(arms, {"a": textbook()}, seeds=20, episodes=20)
    (summary,) = result.summary().to_dict("records")
    assert (summary["value"], summary["high"]) == (1, 1)
    assert summary["low"] == pytest.approx(1 - 1.96**2 / 20)


def test_an_interval_over_seeds_allows_for_skew():
    # Student's interval holds the mean of these 92% of the time.
    shortfalls = np.random.default_rng(0).exponential(size=(3000, 30))
    low, high = np.array([mean_interval(1 - own) for own in shortfalls]).T
    assert np.mean((low < 0) & (high > 0)) >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / 3000)


def test_a_checkpointed_sweep_goes_on(tmp_path):
    named = {"../a": textbook(), "../A": textbook(visits="every")}
    mc.sweep(GRID, named, seeds=2, episodes=30, checkpoint=tmp_path / "runs")
    result = mc.sweep(GRID, named, seeds=3, episodes=80, checkpoint=tmp_path / "runs")
    assert_same_run(result["../A"][1], mc.train(GRID, named["../A"], episodes=80, seed=1))
    assert [mc.load(path).episodes for path in tmp_path.glob("*/*")] == [80] * 6


@pytest.mark.parametrize("seeds", [0, [], [1, 1], range(10**12)])
def test_bad_seeds(seeds):
    with pytest.raises(ValueError, match="seeds is"):
        mc.sweep(GRID, {"a": textbook()}, seeds=seeds, episodes=1)


def test_a_bad_interval_between_checkpoints():
    with pytest.raises(ValueError, match="checkpoint_seconds is -1"):
        mc.sweep(GRID, {"a": textbook()}, seeds=1, episodes=1, checkpoint_seconds=-1)


def test_the_value_of_a_prediction_is_its_estimate():
    agent = mc.MonteCarloPrediction(np.full((12, 4), 0.25), gamma=0.9)
    result = mc.sweep(GRID, {"a": agent}, seeds=2, episodes=50)
    assert result.to_frame()["value"].tolist() == [run.v[8] for run in result["a"]]
    assert result.summary()["gap"].isna().all()
