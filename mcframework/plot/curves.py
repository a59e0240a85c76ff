"""Learning curves, with bands across seeds."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from mcframework._support import validation
from mcframework.plot import style
from mcframework.protocols import FloatArray, IntArray
from mcframework.results.exact_values import model_of
from mcframework.results.run import Run
from mcframework.statistics.intervals import mean_interval
from mcframework.sweeps.results import Sweep

Runs: TypeAlias = Run[object] | Sequence[Run[object]]
"""One run, or several seeds of one agent."""

_MEASURES = {
    "reward": "Reward per episode",
    "length": "Steps per episode",
    "value": "Exact value of the greedy policy",
    "q_error": "Root mean square error in Q",
}


def learning_curves(
    runs: Runs | Mapping[Any, Runs],
    *,
    by: Literal["episodes", "steps"] | None = None,
    measure: Literal["reward", "length", "value", "q_error"] | None = None,
    points: int = 100,
    ax: Axes | None = None,
) -> Axes:
    """Progress over training: the mean over seeds, with a 95% band where there are several.

    Where runs differ in length, the line ends with the shortest, since those that last longer are
    no fair sample.

    Args:
        runs: A `Run`, a sequence of seeds, or a `Sweep` or other mapping from names to either.
        by: What the horizontal axis counts: by default episodes, or the snapshots' own unit.
        measure: The `"value"` of the greedy policy or the `"q_error"`, as in `History.to_frame`,
            which need `snapshots` and a model. Or an episode's `"length"` or undiscounted
            `"reward"`, which include exploration and so do not show which agent learned more. By
            default the value where it is known, and otherwise the reward.
        points: The most points in a line of rewards or lengths. Fewer make it smoother.
        ax: Where to draw; by default a new figure.

    Examples:
        >>> env, agent = mc.envs.GridWorld(), mc.MonteCarloControl(gamma=0.9)
        >>> runs = [mc.train(env, agent, episodes=500, seed=seed) for seed in range(5)]
        >>> mc.plot.learning_curves({"default": runs}, by="steps").get_xlabel()
        'Steps'
    """
    validation.option(by or "episodes", "learning_curves' by", ("episodes", "steps"))
    validation.option(measure or "reward", "learning_curves' measure", _MEASURES)
    points = validation.whole_number(points, "learning_curves' points", 1)
    named = runs.items() if isinstance(runs, Mapping) else [(None, runs)]
    groups = {name: seeds for name, group in named if (seeds := _started(group))}
    if not groups:
        raise ValueError("There is no finished episode to draw. Train for at least one.")
    histories = {} if measure in ("reward", "length") else _histories(runs, groups)
    every = [columns for own in histories.values() for columns in own]
    if measure is None:
        measure = "value" if every and all("value" in own for own in every) else "reward"
    exact = measure in ("value", "q_error")
    if exact and not (every and all(measure in own for own in every)):
        raise ValueError(
            f"learning_curves cannot draw the {measure} of these runs. Train with snapshots=[...] "
            "in an environment that has a model, such as tabulate(env). A prediction has only a "
            "q_error."
        )

    if by is None:
        in_steps = exact and all(_asked(seeds)[:, 1].min() >= 0 for seeds in groups.values())
        by = "steps" if in_steps else "episodes"

    ax = style.axes(ax)
    for name, seeds in groups.items():
        if exact:
            length = len(_asked(seeds))
            x = np.mean([own[by][:length] for own in histories[name]], axis=0)
            samples = [own[measure][:length] for own in histories[name]]
        else:
            shortest = min(getattr(run, by) for run in seeds)
            edges = np.unique(np.linspace(0, shortest, points + 1).round())
            x, samples = edges[1:], [_means(run, edges, by, measure) for run in seeds]
        mean, label = np.mean(samples, axis=0), None if name is None else _label(name)
        if measure == "value" and np.isnan(mean).any():
            label = f"{label or 'value'} (blank where a policy never ends)"
        line = style.add_line(ax, x, mean, label)
        if len(x) == 1 or (exact and len(x) <= 30):
            line.set(marker="o", markersize=4)
        if len(seeds) > 1:
            sides = np.array([mean_interval(own) for own in np.transpose(samples)]).T
            # Where all seeds agree there is no interval, and a gap would hide the neighbours' too.
            low, high = np.where(np.isfinite(sides), sides, mean)
            ax.fill_between(x, low, high, color=line.get_color(), alpha=0.2, lw=0)
    if measure == "value":
        optima = [np.mean([own["optimum"][0] for own in group]) for group in histories.values()]
        for k, optimum in enumerate(np.unique(optima)):
            ax.axhline(optimum, color=style.WALL, ls=":", label=None if k else "optimum")
    banded = any(len(seeds) > 1 for seeds in groups.values())
    title = "Mean over seeds, with 95% intervals" if banded else "Learning curve"
    ax.set_title(title if exact else f"{title}\n(while exploring)")
    ax.set(xlabel=by.capitalize(), ylabel=_MEASURES[measure])
    if ax.get_xlim()[1] >= 10_000:
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    style.name_lines(ax)
    return ax


def _label(key: object) -> str:
    """A grid's key without its class, NumPy's types or a float's rounding error."""
    if isinstance(key, tuple):
        names = [f"{name}=" for name in getattr(key, "_fields", ())] or [""] * len(key)
        return ", ".join(name + _label(item) for name, item in zip(names, key, strict=True))
    return f"{key:.12g}" if isinstance(key, float) else str(key)


def _histories(runs: object, groups: Mapping[Any, list[Run[object]]]) -> dict[Any, list[Any]]:
    """The columns of each run's history; nothing unless every run has one."""
    if not all(len(run.history) for seeds in groups.values() for run in seeds):
        return {}
    if isinstance(runs, Sweep):
        return {name: runs._histories[name] for name in groups}
    solutions: dict[Any, Any] = {}
    return {
        name: [run.history._columns(model_of(run._env), solutions) for run in seeds]
        for name, seeds in groups.items()
    }


def _asked(seeds: list[Run[object]]) -> IntArray:
    """(K, 2): the episodes or steps of the snapshots that all these runs reached."""
    asked = [run.history._asked for run in seeds]
    shortest = min(asked, key=len)
    if any((own[: len(shortest)] != shortest).any() for own in asked):
        raise ValueError(
            "These runs have snapshots at different points, so they cannot be averaged. Give them "
            "the same `snapshots`, or draw each under a name of its own."
        )
    return shortest


def _started(group: Runs) -> list[Run[object]]:
    seeds = group if isinstance(group, Sequence) else [group]
    if not all(isinstance(run, Run) for run in seeds):
        raise TypeError(
            f"learning_curves cannot draw {group!r:.80}. Give a Run, a sequence of them or a Sweep."
        )
    return [run for run in seeds if run.episodes]


def _means(run: Run[object], edges: FloatArray, by: str, measure: str) -> FloatArray:
    """The mean of an episode between each pair of edges."""
    curve = run.curve
    clock, sizes = np.append(0, getattr(curve, by)), np.diff(curve.episodes, prepend=0)
    # Running totals can be read off at any edge, so runs need not share their own stretches.
    total, episodes = (
        np.diff(np.interp(edges, clock, np.append(0, amounts.cumsum())))
        for amounts in (sizes * getattr(curve, measure), sizes)
    )
    means: FloatArray = total / episodes
    return means
