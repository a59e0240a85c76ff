import collections
import importlib
import io
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import mcframework as mc
from mcframework import plot
from mcframework.statistics.intervals import mean_interval

GRID = mc.envs.GridWorld()
OPTIMUM = mc.solve(GRID, gamma=0.9)
GRID_PLOTS = [plot.action_values, plot.state_values, plot.policy]
UP, DOWN, LEFT, RIGHT = (-1, 0), (1, 0), (0, -1), (0, 1)


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def learn(env=GRID, episodes=30, seed=0, gamma=0.9):
    agent = mc.MonteCarloControl(gamma=gamma)
    return mc.train(env, agent, episodes=episodes, seed=seed, engine="python")


def artist(ax, label):
    (found,) = (child for child in ax.get_children() if child.get_label() == label)
    return found


def render(ax):
    ax.figure.savefig(io.BytesIO(), format="raw")


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def triangles(ax):
    """The value of each (cell, direction), read from the geometry."""
    found, collection = {}, artist(ax, "values")
    for path, value in zip(collection.get_paths(), collection.get_array(), strict=True):
        centre, a, b = path.vertices[:3, ::-1]
        found[tuple(centre), tuple(a + b - 2 * centre)] = value
    return found


def arrows(ax):
    found, quiver = {}, artist(ax, "policy")
    for x, y, u, v in zip(quiver.X, quiver.Y, quiver.U, quiver.V, strict=True):
        found.setdefault((round(y), round(x)), set()).add((np.sign(v), np.sign(u)))
    return found


def test_triangles_hold_the_value_of_the_move_they_point_to(ax):
    assert plot.action_values(GRID, OPTIMUM, ax=ax) is ax
    found = triangles(ax)
    assert len(found) == 10 * 4
    assert found[(0, 2), RIGHT] == 1
    assert found[(1, 2), RIGHT] == pytest.approx(-1 + 0.9)
    assert found[(2, 0), UP] == pytest.approx(0.6561)
    assert "-0.10" in [text.get_text() for text in ax.texts]


@pytest.mark.parametrize(
    ("name", "cell", "move", "value"),
    [("CliffWalking-v1", (3, 0), UP, -12.2478977), ("FrozenLake-v1", (0, 0), LEFT, 0.542025932)],
)
def test_gymnasium_grids_use_their_own_order_of_moves(name, cell, move, value):
    env = mc.from_gymnasium(name)
    solution, (left, right) = mc.solve(env, gamma=0.99), Figure().subplots(1, 2)
    assert triangles(plot.action_values(env, solution, ax=left))[cell, move] == pytest.approx(value)
    drawn = arrows(plot.policy(env, solution, ax=right))
    assert drawn[cell] == {move}
    assert all(env.layout.cells[row][column] in "S." for row, column in drawn)


def test_the_cliff_does_not_use_up_the_colours(ax):
    env = mc.from_gymnasium("CliffWalking-v1")
    colours = artist(plot.action_values(env, mc.solve(env, gamma=0.99), ax=ax), "values")
    assert colours.get_array().min() < -100 < -30 < colours.norm.vmin
    assert colours.colorbar.extend == "min"


@pytest.mark.parametrize("grid", [GRID, GRID.layout])
def test_heat_map_and_marks(ax, grid):
    image = artist(plot.state_values(grid, OPTIMUM, ax=ax), "values").get_array()
    assert [image[0, 0], image[1, 3], image[2, 0]] == pytest.approx([0.81, 1, 0.6561])
    assert np.argwhere(image.mask).tolist() == [[0, 3], [1, 1]]
    for name, place in (("start", [0, 2]), ("goal", [3, 0]), ("penalty", [3, 1])):
        assert artist(ax, name).get_offsets().round().tolist() == [place]
    assert key(ax) == ["start", "goal", "penalty", "wall"]


@pytest.mark.parametrize("draw", GRID_PLOTS)
def test_unvisited_cells_differ_from_walls_and_goals(ax, draw):
    run = learn(mc.envs.GridWorld("SG.#"))
    board = artist(draw(run, ax=ax), "board").get_array()
    assert len({tuple(board[0, column]) for column in (1, 2, 3)}) == 3
    assert "not visited" in key(ax)


@pytest.mark.parametrize("draw", GRID_PLOTS)
def test_a_run_that_learned_nothing_can_be_drawn(ax, draw):
    render(draw(learn(episodes=0), ax=ax))
    assert not ax.texts


def test_arrows_show_ties(ax):
    drawn = arrows(plot.policy(GRID, OPTIMUM, ax=ax))
    assert drawn[2, 0] == {UP, RIGHT}
    assert drawn[1, 3] == {UP}
    assert len(drawn) == 10


def test_arrows_from_an_array_of_actions(ax):
    assert set().union(*arrows(plot.policy(GRID, [2] * 12, ax=ax)).values()) == {LEFT}


def test_large_grids_drop_text_and_thin_arrows():
    layout = mc.Layout(("S" + "." * 299, *["." * 300] * 299), (RIGHT, LEFT, DOWN, UP))
    q = np.tile([4.0, 3, 2, 1], (300 * 300, 1))
    a, b, c = (Figure().add_subplot() for _ in range(3))
    cell = artist(plot.action_values(layout, q, ax=a), "values").get_array()[:4, :4]
    assert [cell[1, 3], cell[1, 0], cell[3, 1], cell[0, 1]] == [4, 3, 2, 1]
    plot.state_values(layout, q[:, 0], ax=b)
    assert not a.texts
    assert not b.texts
    assert 100 < artist(plot.policy(layout, q, ax=c), "policy").N < 1000
    assert "one cell in each" in c.get_title()


@pytest.mark.parametrize("draw", GRID_PLOTS)
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((mc.envs.Blackjack(), OPTIMUM), ValueError, r"Blackjack\(\) has no layout"),
        ((GRID, np.zeros((5, 2))), ValueError, r"shape \(5, 2\), but this plot needs \(12,"),
        ((GRID, "q"), TypeError, "Give a Run, a Solution or an array"),
        ((GRID,), TypeError, "nothing to draw"),
        ((OPTIMUM,), TypeError, "Pass the environment first"),
    ],
)
def test_bad_grids(draw, arguments, error, message):
    with pytest.raises(error, match=message):
        draw(*arguments)


def test_triangles_refuse_diagonal_moves():
    with pytest.raises(ValueError, match="Use `state_values` and `policy`"):
        plot.action_values(mc.Layout(("S.",), ((1, 1),)), [[0], [0]])


def test_curves_are_means_with_intervals(ax):
    runs = [learn(seed=seed) for seed in range(4)]
    plot.learning_curves(runs, points=3, measure="length", ax=ax)
    samples = np.array([run.curve.length.reshape(3, 10).mean(axis=1) for run in runs])
    assert ax.lines[0].get_xydata() == pytest.approx(np.c_[[10, 20, 30], samples.mean(axis=0)])
    band = ax.collections[0].get_paths()[0].vertices
    interval = mean_interval(samples[:, 1])
    assert np.unique(band[band[:, 0] == 20, 1]) == pytest.approx(interval)


def test_curves_of_different_lengths_end_with_the_shortest(ax):
    short, long = learn(episodes=10), learn(episodes=20, seed=1)
    rewards = plot.learning_curves([short, long], ax=ax).lines[0].get_ydata()
    assert rewards == pytest.approx((short.curve.reward + long.curve.reward[:10]) / 2)


def test_curves_by_steps(ax):
    run = learn()
    line = plot.learning_curves(run, by="steps", points=1, ax=ax).lines[0]
    assert line.get_xydata()[0] == pytest.approx([run.steps, run.curve.reward.mean()])
    assert not ax.collections


def test_names_show_as_typed_and_add_up(ax):
    names = ["_first", r"$\oops{ and $5", "a<b_c"]
    plot.learning_curves(mc.Sweep(GRID, {name: [learn()] for name in names[:2]}, {}), ax=ax)
    plot.learning_curves({names[2]: learn(), "failed": []}, ax=ax)
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    assert key(ax) == names
    assert f">{names[1]}</text>" in svg.getvalue()
    assert len({line.get_color() for line in ax.lines}) == 3


def test_bad_curves():
    with pytest.raises(ValueError, match="no finished episode"):
        plot.learning_curves([])
    with pytest.raises(TypeError, match="Give a Run"):
        plot.learning_curves([OPTIMUM])
    with pytest.raises(ValueError, match="Did you mean 'steps'"):
        plot.learning_curves(learn(), by="step")


class LastReturn:
    def initial(self):
        return mc.Mean(7.0, 0)

    def update(self, estimate, target, weight):
        return mc.Mean(target, estimate.n + 1)


@pytest.mark.parametrize(
    ("estimator", "weights"),
    [
        (mc.SampleAverage(), [0.2] * 5),
        (mc.ConstantAlpha(0.1), 0.1 * 0.9 ** np.arange(4, -1, -1)),
        (mc.Optimistic(mc.ConstantAlpha(0.1), 10), 0.1 * 0.9 ** np.arange(4, -1, -1)),
        (LastReturn(), [0, 0, 0, 0, 1]),
    ],
)
def test_sample_weights(ax, estimator, weights):
    assert plot.sample_weights(estimator, 5, ax=ax).lines[0].get_ydata() == pytest.approx(weights)
    assert key(ax)[0].startswith(type(estimator).__name__)
    assert ax.get_ylim()[0] <= 0


def letters(ax):
    return {text.get_position(): text.get_text() for text in ax.texts}


def test_blackjack_chart_is_the_known_optimum(ax):
    chart = letters(plot.blackjack_strategy(mc.solve(mc.envs.Blackjack(), gamma=1), ax=ax))
    sticks_from = [
        [min(total for total in range(12, 22) if chart[x, total] == "S") for x in columns]
        for columns in (range(1, 11), range(12, 22))
    ]
    assert sticks_from == [[17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, *[18] * 7, 19, 19]]


def test_blackjack_chart_reads_gymnasium_rows(ax):
    env = mc.from_gymnasium("Blackjack-v1")
    q = np.full((env.n_states, 2), np.nan)
    for hand, values in {(13, 2, 1): [0, 1], (20, 10, 0): [1, 0], (12, 1, 0): [1, 1]}.items():
        q[env.state_labels.number(hand)] = values
    chart = letters(plot.blackjack_strategy(q, ax=ax))
    assert [chart[11 + 2, 13], chart[10, 20], chart[1, 12], chart[5, 15]] == ["H", "S", "=", "?"]
    with pytest.raises(ValueError, match=r"needs \(210, 2\) or \(704, 2\)"):
        plot.blackjack_strategy(OPTIMUM)


def test_optimal_routes_take_the_optimal_number_of_steps(ax):
    track = mc.envs.Racetrack(["#.....F", "......F", "....###", "....###", "#SS####"], noise=0)
    solution = mc.solve(track, gamma=1)
    plot.trajectories(track, solution, ax=ax)
    assert len(ax.lines) == 2
    for line in ax.lines:
        cells = line.get_xydata().astype(int)[:, ::-1].tolist()
        assert len(cells) - 1 == pytest.approx(-solution.v[track.encode(*cells[0])])
        assert track.map[cells[-1][0]][cells[-1][1]] == "F"
    assert "crash or stall" not in key(ax)


@pytest.mark.parametrize(("action", "end"), [(4, [0, 0]), (5, [2, 0]), (7, [0, -1])])
def test_routes_that_stall_or_crash_end_in_a_cross(ax, action, end):
    plot.trajectories(mc.envs.Racetrack("S.#.F\nS...F"), lambda state: action, n=1, ax=ax)
    assert ax.collections[0].get_offsets().tolist() == [end]


def test_bad_routes():
    with pytest.raises(TypeError, match="Pass the Racetrack"):
        plot.trajectories(GRID, OPTIMUM)
    with pytest.raises(ValueError, match=r"shape \(12, 4\)"):
        plot.trajectories(mc.envs.Racetrack(), learn())


def test_missing_matplotlib_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ModuleNotFoundError, match="pip install matplotlib"):
        importlib.reload(plot)


@pytest.mark.parametrize("order", [1, -1])
def test_arrows_over_state_values_leave_the_numbers_clear(ax, order):
    for draw in [plot.state_values, plot.policy][::order]:
        draw(GRID, OPTIMUM, ax=ax)
    render(ax)
    arrows = artist(ax, "policy")
    tails = np.asarray(arrows.get_offsets())
    tips = tails + np.column_stack([arrows.U, arrows.V])
    points = ax.transData.transform(np.linspace(tails, tips, 20).reshape(-1, 2))
    assert len(ax.texts) == 10
    assert [text.get_window_extent().count_contains(points) for text in ax.texts] == [0] * 10
    assert (tips.round() == tails.round()).all()


@pytest.mark.parametrize("draw", GRID_PLOTS)
def test_a_grid_names_its_axes_and_its_colours(ax, draw):
    draw(GRID, OPTIMUM, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Column", "Row")
    labels = [bar.get_ylabel() for bar in ax.child_axes]
    assert labels == ([] if draw is plot.policy else ["Expected return"])


def test_curves_of_a_grid_are_drawn_in_the_unit_of_their_snapshots(ax):
    setting = collections.namedtuple("Setting", "epsilon name")(np.float64(0.1) * 3, "a")
    agent = mc.MonteCarloControl(gamma=0.9)
    run = mc.train(GRID, agent, steps=500, snapshots=[100, 500], seed=0, engine="python")
    line = plot.learning_curves({setting: run}, ax=ax).lines[0]
    assert (line.get_label(), ax.get_xlabel()) == ("epsilon=0.3, name=a", "Steps")
    assert list(line.get_xdata()) == list(run.history.steps)


def test_a_curve_says_why_it_is_blank(ax):
    # Staying has the better return, and it never ends.
    env = mc.TabularMDP.from_outcomes([(0, 0, 1, 0, 1, False), (0, 1, 1, 0, 0, True)], 0)
    agent = mc.MonteCarloControl(gamma=1, policy=mc.EpsilonGreedy(1))
    run = mc.train(env, agent, episodes=50, snapshots=[50], seed=0, engine="python")
    assert "never ends" in plot.learning_curves(run, ax=ax).lines[0].get_label()
