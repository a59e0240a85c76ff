import matplotlib.figure
import numpy as np
import pytest

import mcframework as mc
from scripted import Loop, Script, assert_same_run, textbook, uniform

GRID = mc.envs.GridWorld(slip=0.1)


def growing():
    def step(state, action, rng):
        return state + int(rng.integers(2)), rng.random() + action, rng.random() < 0.15

    return mc.Simulator(lambda rng: 0, step, lambda state: range(1 + state // 4))


def train(env=GRID, agent=None, **options):
    return mc.train(env, agent or textbook(), **{"engine": "python"} | options)


def assert_same_history(one, other):
    for name in ("episodes", "steps", "q", "counts"):
        np.testing.assert_array_equal(getattr(one.history, name), getattr(other.history, name))


@pytest.mark.parametrize("unit", ["episodes", "steps"])
@pytest.mark.parametrize(("env", "engine"), [(GRID, "compiled"), (growing(), "python")])
def test_a_snapshot_is_the_run_that_stopped_there(env, engine, unit):
    points, options = [0, 1, 2, 37, 1024, 1100], {"seed": 3, "engine": engine}
    run = train(env, snapshots=points[::-1], **options, **{unit: 1200})
    assert_same_run(run, train(env, **options, **{unit: 1200}))
    history = run.history
    assert history.q.shape == history.counts.shape == (6, *run.q.shape)
    assert not history.q.flags.writeable
    for k, point in enumerate(points):
        stopped = train(env, **options, **{unit: point})
        assert (history.episodes[k], history.steps[k]) == (stopped.episodes, stopped.steps)
        known = tuple(map(slice, stopped.q.shape))
        np.testing.assert_array_equal(history.q[k][known], stopped.q)
        np.testing.assert_array_equal(history.counts[k][known], stopped.counts)
        assert history.counts[k].sum() == stopped.counts.sum()
        np.testing.assert_array_equal(np.isnan(history.q[k]), history.counts[k] == 0)


@pytest.mark.parametrize("env", [GRID, growing()], ids=type)
def test_a_history_is_saved_resumed_and_checkpointed(env, tmp_path):
    points, path = [5, 20, 50, 90], tmp_path / "run"
    whole = train(env, episodes=100, seed=0, snapshots=points)
    first = train(env, episodes=30, seed=0, snapshots=points[:2], checkpoint=path)
    assert_same_history(first, loaded := mc.load(path))
    for again in (points, points[2:]):
        assert_same_history(train(env, episodes=70, resume=loaded, snapshots=again), whole)
    kept = train(env, episodes=70, resume=first).history
    np.testing.assert_array_equal(kept.q, whole.history.q[:2])
    with pytest.raises(ValueError, match=r"wanted at 10 episodes.*kept none there"):
        train(env, episodes=100, snapshots=[10, 90], checkpoint=path)
    assert_same_history(train(env, episodes=100, snapshots=points, checkpoint=path), whole)
    assert len(first.history) == 2


@pytest.mark.parametrize(
    ("given", "points"),
    [
        (np.linspace(0, 100, 7), [0, 17, 33, 50, 67, 83, 100]),
        (np.logspace(0, np.log10(100), 12), [1, 2, 4, 5, 8, 12, 19, 28, 43, 66, 100]),
        (np.array([1, 100], np.float32), [1, 100]),
        (np.linspace(0, 1, 5) * 100, [0, 25, 50, 75, 100]),
    ],
)
def test_points_are_rounded(given, points):
    assert train(Loop(stop=1), episodes=100, snapshots=given).history.episodes.tolist() == points


def test_a_run_without_snapshots_has_an_empty_history():
    history = train(episodes=1).history
    assert (history.q.shape, len(history.to_frame())) == ((0, 12, 4), 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"snapshots": 10}, "Give a list"),
        ({"snapshots": [np.nan]}, "A snapshot is nan"),
        ({"snapshots": np.linspace(0, 1, 5)}, "not shares of the budget"),
        ({"snapshots": [-1]}, "A snapshot is -1"),
        ({"snapshots": [101]}, "at 101 episodes, but this call goes from 0 to 100"),
        ({"snapshots": [5], "resume": train(episodes=10)}, "from the start of the whole run"),
        ({"snapshots": [5], "steps": 10}, "episodes or steps only"),
        ({"snapshots": range(10**12)}, "too many"),
        ({"snapshots": range(101), "env": Script((10**6,), (0,), 2)}, r"3.2 GB, too large"),
    ],
)
def test_bad_snapshots(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train(episodes=100, **options)


def test_the_frame_measures_each_snapshot_against_the_exact_answer(tmp_path):
    run, exact = train(episodes=300, seed=0, snapshots=[0, 3, 300]), mc.solve(GRID, gamma=0.9)
    frame = run.history.to_frame()
    for row in frame[1:].itertuples():
        stopped = train(episodes=row.episodes, seed=0)
        assert row.value == mc.solve(GRID, gamma=0.9, policy=stopped.greedy_policy).start_value
        assert row.gap == pytest.approx(exact.start_value - row.value)
        assert row.q_error == pytest.approx(np.sqrt(np.nanmean((stopped.q - exact.q) ** 2)))
        assert row.visited == np.count_nonzero(stopped.counts) / 40
    assert np.isnan(frame["q_error"][0])
    run.save(tmp_path / "run")
    loaded = mc.load(tmp_path / "run").history
    assert list(loaded.to_frame()) == ["episodes", "steps"]
    assert loaded.to_frame(GRID).equals(frame)
    with pytest.raises(TypeError, match="has no model"):
        loaded.to_frame(Loop())


def test_a_prediction_is_measured_against_its_own_policy():
    agent = mc.MonteCarloPrediction(uniform(GRID), gamma=0.9)
    run = train(agent=agent, episodes=50, seed=0, snapshots=[50])
    errors = run.q - mc.solve(GRID, gamma=0.9, policy=uniform(GRID)).q
    frame = run.history.to_frame()
    assert frame["q_error"][0] == pytest.approx(np.sqrt(np.nanmean(errors**2)))
    assert "value" not in frame


def test_a_simulators_history_is_measured_against_a_model_with_its_labels():
    pay = {("far", "go"): 2.0, ("far", "stay"): 0.0, ("near", "go"): 0.0, ("near", "stay"): 1.0}
    simulator = mc.Simulator(
        lambda rng: "near", lambda s, a, _: (s, pay[s, a], True), ["stay", "go"]
    )
    outcomes = [(s, a, 1.0, s, reward, True) for (s, a), reward in pay.items()]
    run = train(simulator, mc.MonteCarloControl(gamma=1), episodes=50, seed=0, snapshots=[0, 50])
    frame = run.history.to_frame(mc.TabularMDP.from_outcomes(outcomes, start="near"))
    assert frame[["value", "visited"]].to_numpy().tolist() == [[0.5, 0], [1, 0.5]]
    assert frame["q_error"][1] == 0
    with pytest.raises(ValueError, match=r"'near'.*run's own environment"):
        run.history.to_frame(mc.TabularMDP.from_outcomes(outcomes[:2], start="far"))


def test_the_plot_shows_what_was_learned_wherever_that_is_known():
    def draw(runs, **options):
        return mc.plot.learning_curves(runs, ax=matplotlib.figure.Figure().subplots(), **options)

    runs = [train(episodes=20, seed=seed, snapshots=[5, 20]) for seed in (0, 1)]
    mean = sum(run.history.to_frame() for run in runs) / 2
    value, optimum = draw({(0.1, "a"): runs}).lines
    np.testing.assert_allclose(value.get_xydata(), mean[["episodes", "value"]])
    assert optimum.get_ydata()[0] == mc.solve(GRID, gamma=0.9).start_value
    (error,) = draw(runs, by="steps", measure="q_error").lines
    np.testing.assert_allclose(error.get_xydata(), mean[["steps", "q_error"]])
    assert "while exploring" in draw(train(episodes=5)).get_title()
    unlike = [runs[0], train(episodes=20, snapshots=[10, 20])]
    with pytest.raises(ValueError, match="snapshots at different points"):
        draw(unlike)
    assert len(draw(dict(enumerate(unlike))).lines) == 3
    with pytest.raises(ValueError, match="Train with snapshots"):
        draw(train(episodes=5), measure="value")
