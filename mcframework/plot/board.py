"""The parts of a grid plot that are not data: walls, marks, ticks and their key."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mcframework.envs.textmap import cell_array
from mcframework.plot import style
from mcframework.protocols import BoolArray, FloatArray

_MARKS = {
    "S": ("start", "o", "white"),
    "G": ("goal", "*", style.YELLOW),
    "H": ("hole", "D", style.VERMILION),
    "X": ("penalty", "X", style.VERMILION),
}


class Board:
    """A grid on an `Axes`. The cell in row r and column c is the unit square around (c, r).

    Attributes:
        ax: Where it is drawn.
        cells: (height, width): the character of each cell.
        points: Roughly the side of a cell on the page, which decides how much detail fits.
    """

    def __init__(self, rows: tuple[str, ...], ax: Axes | None) -> None:
        self.ax, self.cells = style.axes(ax), cell_array(rows)
        self.height, self.width = self.cells.shape
        room = np.array(self.ax.bbox.size) * 72 / self.ax.figure.dpi
        self.points = float(min(room[0] / self.width, room[1] / self.height))

    def draw(self, idle: BoolArray, unvisited: BoolArray, *, corner_marks: bool = False) -> None:
        """Draw the board under the data, and its marks over it.

        Args:
            idle: (S,): the cells with nothing to learn, whose marks fill them.
            unvisited: (S,): the cells that lack some of their data.
            corner_marks: Moves the marks of other cells towards a corner, clear of their text.
        """
        shape = self.cells.shape
        idle, unvisited = idle.reshape(shape), (unvisited & ~idle).reshape(shape)
        colours, key = np.ones((*shape, 3)), list[Artist]()
        for name, where, colour in (
            ("wall", self.cells == "#", style.WALL),
            ("not visited", unvisited, style.UNVISITED),
        ):
            colours[where] = to_rgb(colour)
            if where.any():
                key.append(Patch(facecolor=colour, edgecolor=style.WALL, label=name))
        self.image(colours, zorder=0, label="board")
        offset = 0.32 if corner_marks and self.points > 20 else 0.0
        marks = [self._mark(symbol, idle, offset) for symbol in _MARKS if symbol in self.cells]
        style.key_below(self.ax, [*marks, *key], drop=3.2)
        self._frame()

    def image(self, pixels: FloatArray, **options: Any) -> AxesImage:
        """Stretch `pixels` over the grid."""
        # Smoothing washes out walls, so it is kept for cells that are smaller than a pixel.
        sharp = self.points * self.ax.figure.dpi / 72 >= 1
        return self.ax.imshow(
            pixels,
            extent=(-0.5, self.width - 0.5, self.height - 0.5, -0.5),
            origin="upper",
            interpolation="nearest" if sharp else None,
            **options,
        )

    def _mark(self, symbol: str, idle: BoolArray, offset: float) -> Line2D:
        name, marker, colour = _MARKS[symbol]
        rows, columns = np.nonzero(self.cells == symbol)
        shift = np.where(idle[rows, columns], 0.0, offset)
        size = self.points * np.where(idle[rows, columns], 0.5, 0.2)
        # A few marks must be findable on any grid; a crowd of them must not bury it.
        few = len(rows) <= 10
        size = np.clip(size, (11 if symbol == "G" else 6) if few else min(self.points, 4), 36)
        self.ax.scatter(
            columns - shift,
            rows - shift,
            s=size**2,
            marker=marker,
            facecolors=colour,
            edgecolors="black",
            linewidths=0.7 if few or self.points > 12 else 0,
            zorder=4 if symbol in "HX" else 5,
            clip_on=False,
            label=name,
        )
        return Line2D([], [], ls="", marker=marker, ms=8, mfc=colour, mec="k", mew=0.7, label=name)

    def _frame(self) -> None:
        right, bottom = self.width - 0.5, self.height - 0.5
        if self.points >= 10:
            self.ax.hlines(np.arange(0.5, bottom), -0.5, right, "#999999", lw=0.6, zorder=2)
            self.ax.vlines(np.arange(0.5, right), -0.5, bottom, "#999999", lw=0.6, zorder=2)
        self.ax.set(xlim=(-0.5, right), ylim=(bottom, -0.5), aspect="equal")
        for axis in (self.ax.xaxis, self.ax.yaxis):
            axis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        self.ax.set_xlabel("Column", size="small")
        self.ax.set_ylabel("Row", size="small")
        self.ax.tick_params(length=0, labelsize="small")
        self.ax.grid(False)
