"""The figure that `--plot` writes. Matplotlib is imported only once a picture is wanted."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import mcframework as mc
from mcframework._support.files import write_atomically
from mcframework.cli.tables import Table

_PANEL_INCHES = (6.4, 4.8)


def panels(env: object, table: Table) -> list[Callable[..., object]]:
    """The plots that suit a task, each waiting for its `ax`."""
    from mcframework import plot
    from mcframework.plot.blackjack import SHAPES

    source, layout = table.source, table.layout
    found: list[Callable[..., object]] = []
    if layout is not None:
        grids = (plot.action_values, plot.state_values, plot.policy)
        grid: Any = layout if env is None else env
        found += [partial(draw, grid, source) for draw in grids]
    elif isinstance(env, mc.envs.Racetrack):
        found.append(partial(plot.trajectories, env, source))
    elif "Blackjack" in table.environment and source.q.shape in SHAPES:
        found.append(partial(plot.blackjack_strategy, source))
    if isinstance(source, mc.Run):
        found.append(partial(plot.learning_curves, source))
    return found


def save_picture(drawings: list[Callable[..., object]], path: Path) -> None:
    """Draw the panels two to a row, without a window."""
    from matplotlib.figure import Figure

    columns, rows = min(2, len(drawings)), math.ceil(len(drawings) / 2)
    width, height = _PANEL_INCHES
    figure = Figure((width * columns, height * rows), layout="constrained")
    for index, draw in enumerate(drawings, start=1):
        draw(ax=figure.add_subplot(rows, columns, index))
    with write_atomically(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
