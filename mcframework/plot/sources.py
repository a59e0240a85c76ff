"""From a run, a solution or an array to the numbers of a plot."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mcframework._support.roles import name_of
from mcframework.envs.tabular.model import HasModel
from mcframework.envs.textmap import cell_array
from mcframework.exact import Solution
from mcframework.protocols import BoolArray, FloatArray, HasLayout, Layout
from mcframework.results.run import Run

Grid: TypeAlias = HasLayout | Layout | Run[object]
"""Something that knows the grid: an environment, its layout, or a run in it."""

Source: TypeAlias = Run[object] | Solution | ArrayLike
"""Something that holds the numbers."""


def layout_and_source(grid: Grid, source: Source | None) -> tuple[Layout, Source]:
    """The two things that a grid plot needs, of which a run has both."""
    if isinstance(grid, Solution | np.ndarray | list):
        raise TypeError(
            f"A {name_of(grid)} does not know its grid. Pass the environment first, then this."
        )
    layout = grid if isinstance(grid, Layout) else getattr(grid, "layout", None)
    if not isinstance(layout, Layout):
        raise ValueError(
            f"{grid!r:.100} has no layout, so it cannot be drawn as a grid. Pass a GridWorld, "
            "FrozenLake or CliffWalking through `from_gymnasium`, or a `Layout` of your own."
        )
    if len({len(row) for row in layout.cells}) != 1:
        raise ValueError("The layout is empty or ragged. Give rows that are all the same length.")
    if source is not None:
        return layout, source
    if isinstance(grid, Run):
        return layout, grid
    raise TypeError("There is nothing to draw. Pass a Run, a Solution or an array after the grid.")


def numbers(source: Source, field: str, *shapes: tuple[int, ...]) -> FloatArray:
    """A copy of `source.q` or `source.v`, or of the array itself, in one of `shapes`."""
    given = getattr(source, field) if isinstance(source, Run | Solution) else source
    wanted = " or ".join(map(str, shapes))
    try:
        array = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise TypeError(
            f"Cannot draw {source!r:.80}. Give a Run, a Solution or an array of shape {wanted}."
        ) from None
    if array.shape not in shapes:
        raise ValueError(
            f"The table to draw has shape {array.shape}, but this plot needs {wanted}. Check that "
            "it belongs to this environment."
        )
    array[np.isinf(array)] = np.nan
    return array


def best_actions(source: Source, table: FloatArray) -> BoolArray:
    """(S, A): the largest entries of each row; none where a row is all NaN."""
    top = np.fmax.reduce(table, axis=1, keepdims=True)
    # Exact values that tie can differ by rounding.
    tolerance = 1e-10 if isinstance(source, Solution) else 0.0
    return np.isclose(table, top, rtol=tolerance, atol=0)


def idle_cells(grid: Grid, layout: Layout, table: FloatArray) -> BoolArray:
    """(S,): the cells in which no action is taken, so that there is nothing to learn."""
    cells = cell_array(layout.cells).ravel()
    if isinstance(grid, HasModel):
        # A fall off a cliff ends no episode, but it lands elsewhere, so the cell is never entered.
        model = grid.model()
        entered = np.bincount(model.next_states, minlength=len(cells)) > 0
        return model.terminal | (cells == "#") | ((cells == "H") & ~entered)
    # A layout does not say which holes end the episode, but those that do have no value.
    empty = ~np.nan_to_num(table).reshape(len(cells), -1).any(axis=1)
    idle: BoolArray = (cells == "#") | (np.isin(cells, ["G", "H"]) & empty)
    return idle
