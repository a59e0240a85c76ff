"""A dataframe's columns as arrays. Errors give a row's position in the frame, from 0."""

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from mcframework._support.validation import suggestion
from mcframework.protocols import BoolArray, IntArray


class LogColumns(TypedDict, total=False):
    """The keywords by which every log function is told the names of a log's columns.

    Each column is named after its keyword by default. Letter case, spaces and underscores in a
    name do not matter. An optional column is ignored if its keyword is None.

    Attributes:
        episode: What tells episodes apart. With None, each row is an episode.
        step: Each episode's steps, counted from 0 or from 1, or their times. With None, the rows
            of each episode are in order.
        state: The state in which the action was taken. A list of columns makes it a tuple.
        action: The action. A list of columns makes it a tuple.
        reward: What the action earned.
        propensity: The probability with which the behaviour took the action. Only importance
            sampling reads it.
        terminated: Optional: true on the step that ended an episode. An episode whose last step
            has false here was truncated.
        truncated: Optional: true on the last step of an episode that was stopped before its end.
            Where both flags are true, the episode ended.
        next_state: Optional: the state that followed. It is read only where an episode was
            truncated, to estimate the rest of its return.

    Examples:
        >>> names: mc.LogColumns = {"episode": "customer", "state": ["segment", "region"]}
    """

    episode: str | None
    step: str | None
    state: str | Sequence[str]
    action: str | Sequence[str]
    reward: str
    propensity: str
    terminated: str | None
    truncated: str | None
    next_state: str | Sequence[str] | None


ROLES = tuple(LogColumns.__annotations__)
TABLE_NUMBERS = {"state": "state_row", "action": "action_column", "next_state": "next_state_row"}
"""The columns in which `collect` gives rows and columns that differ from their labels."""

TRY_THE_MODEL = 'If the state hides nothing, try method="model".'

_OPTIONAL = ("terminated", "truncated", "next_state")
_WITHOUT = {
    "episode": " If each row is an episode of one step, pass episode=None.",
    "step": " If the rows of each episode are in order, pass step=None.",
    "propensity": f" Without it, importance sampling is impossible. {TRY_THE_MODEL}",
}
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_TITLE_ROWS = 20


class Columns:
    """The frame's columns, without its empty rows.

    Attributes:
        given: The caller's keywords.
        attrs: What a pandas frame holds besides its cells, where `collect` leaves notes.
        names: The frame's own names for each role that it has: one, or several for a tuple.
    """

    def __init__(self, frame: Any, given: Mapping[str, Any], propensities: bool) -> None:
        import narwhals as nw

        wrapped: Any = nw.from_native(frame, pass_through=True)
        if not isinstance(wrapped, nw.DataFrame | nw.LazyFrame):
            raise TypeError(
                f"The log is a {type(frame).__name__}. Give a pandas, polars or pyarrow frame, "
                "such as pandas.read_csv(path)."
            )
        if wrapped.implementation.is_pandas():
            levels = [name for name in frame.index.names if name not in (None, *frame.columns)]
            wrapped = nw.from_native(frame.reset_index(levels)) if levels else wrapped
        self._frame = wrapped.collect() if isinstance(wrapped, nw.LazyFrame) else wrapped
        self.given = given
        self.attrs: Mapping[str, Any] = getattr(frame, "attrs", {})
        for keyword in given.keys() - ROLES:
            near = difflib.get_close_matches(keyword, ROLES, 1)
            raise TypeError(
                f"{keyword} is not a keyword. Those that name columns are {', '.join(ROLES)}."
                + (f" Did you mean {near[0]}?" if near else "")
            )
        wanted = {role: role for role in ROLES if role not in _OPTIONAL or self.called(role)}
        # A row's number says nothing of a column that the caller has put in its label's place.
        wanted |= {
            n: n
            for role, n in TABLE_NUMBERS.items()
            if given.get(role, role) == role and self.called(n)
        }
        wanted |= given
        if not propensities:
            del wanted["propensity"]
        if wanted["episode"] is None:
            del wanted["step"]
        self.names = {
            role: self._find(role, names)
            for role, names in wanted.items()
            if names is not None or role not in ("episode", "step", *_OPTIONAL)
        }
        self._positions = self._drop_empty_rows()
        if len(self) == 0:
            raise ValueError("The log has no rows. Give at least one episode.")

    def __len__(self) -> int:
        return len(self._frame)

    def called(self, name: object) -> list[Any]:
        """The column of this name, or else those whose names differ only in case and spacing."""
        if name in self._frame.columns:
            return [name]
        return [column for column in self._frame.columns if letters(column) == letters(name)]

    def is_tuple(self, role: str) -> bool:
        """Whether a state or an action was given as a list of columns."""
        names = self.given.get(role)
        return role in TABLE_NUMBERS and isinstance(names, list | tuple) and len(names) > 0

    def _find(self, role: str, names: Any) -> list[Any]:
        found = []
        for name in names if self.is_tuple(role) else [names]:
            matches = self.called(name)
            if len(matches) > 1:
                raise ValueError(
                    f"The log's columns {matches} could each be {name!r}. Choose one: "
                    f"{role}={matches[0]!r}."
                )
            if not matches:
                raise ValueError(
                    f"The log has no column {name!r}, only {self._frame.columns!r:.300}. "
                    + self._advice(role, name)
                )
            found += matches
        return found

    def _advice(self, role: str, name: object) -> str:
        """Why a column may be missing, and what to do then."""

        def among(cells: Sequence[object]) -> bool:
            parts = [part for cell in cells for part in re.split("[,;\t|]", str(cell))]
            return len(parts) > 2 and letters(name) in map(letters, parts)

        if among(self._frame.columns):
            return "Its columns were not split. Read the file again with the right separator."
        top = self._frame.head(_TITLE_ROWS)
        # Under a short title, pandas takes the first columns for an index.
        rows = top.to_native().itertuples() if top.implementation.is_pandas() else top.iter_rows()
        if any(map(among, rows)):
            return "A title seems to stand above the header. Remove the lines above the header."
        hint = suggestion(str(name), map(str, self._frame.columns), 0.7)
        return f'Add it, or name it: {role}="...".{hint}{_WITHOUT.get(role, "")}'

    def _drop_empty_rows(self) -> IntArray | None:
        """The position of each row that is kept, unless all are."""
        empty = np.flatnonzero(self.blank(self.names["reward"][0]))
        for name in {name for names in self.names.values() for name in names}:
            empty = empty[self.blank(name, empty)] if len(empty) else empty
        if not len(empty):
            return None
        kept = np.delete(np.arange(len(self)), empty)
        self._frame = self._frame[kept]
        return kept

    def _series(self, name: Any, rows: IntArray | None) -> Any:
        series = self._frame.get_column(name)
        return series if rows is None else series[rows]

    def blank(self, name: Any, rows: IntArray | None = None) -> BoolArray:
        """Which cells are null, NaN or nothing but spaces."""
        import narwhals as nw

        series = self._series(name, rows)
        blank = series.is_null()
        if series.dtype.is_float():
            blank |= series.is_nan().fill_null(True)
        elif series.dtype == nw.String:
            blank |= (series.str.strip_chars() == "").fill_null(True)
        return np.asarray(blank.to_numpy(), bool)

    def position(self, row: int) -> int:
        """Where a row stood before the empty ones were dropped."""
        return int(row if self._positions is None else self._positions[row])

    def cell(self, name: Any, row: int) -> object:
        return self._frame.get_column(name)[[int(row)]].to_list()[0]

    def require(
        self, name: Any, valid: BoolArray, remedy: str, rows: IntArray | None = None
    ) -> None:
        """Name the first row that is not `valid`; `rows` says which rows `valid` is about."""
        if not valid.all():
            row = int(np.argmin(valid) if rows is None else rows[np.argmin(valid)])
            raise ValueError(
                f"Row {self.position(row)} of the log has {self.cell(name, row)!r} as its "
                f"{str(name).strip()}. {remedy}"
            )

    def values(self, name: Any, rows: IntArray | None = None) -> NDArray[Any]:
        series = self._series(name, rows)
        remedy = (
            "Fill it in, or drop its whole episode. If the file has a word such as None or NA "
            "there, read it with keep_default_na=False."
        )
        self.require(name, ~series.is_null().to_numpy(), remedy, rows)
        nested = series.dtype.is_nested()
        values = np.fromiter(series.to_list(), object) if nested else series.to_numpy()
        if values.dtype.kind == "f":
            self.require(name, ~np.isnan(values), remedy, rows)
        return np.asarray(values)

    def numbers(self, name: Any) -> NDArray[Any]:
        values = as_numbers(self.values(name))
        remedy = 'Give a plain, finite number, such as 0.5. For 0,5 read the file with decimal=",".'
        self.require(name, np.isfinite(values), remedy)
        return values

    def flags(self, name: Any) -> BoolArray:
        """A column that is only ever true or blank has its blanks for false."""
        blank = self.blank(name)
        rows = np.flatnonzero(~blank) if blank.any() else None
        values = self.values(name, rows)
        if values.dtype.kind != "b":
            values = as_numbers(values)
            self.require(name, (values == 0) | (values == 1), "Give true or false.", rows)
        if rows is None:
            return values.astype(bool, copy=False)
        if not (len(values) and values.all()):
            self.require(name, ~blank, "Give true or false. If blanks mean false, fill them in so.")
        return ~blank


def as_numbers(values: NDArray[Any]) -> NDArray[Any]:
    """NaN stands for anything that is not a number, which the caller then names."""
    if values.dtype.kind in "iuf":
        return values
    return np.fromiter(map(_number, values.tolist()), np.float64, len(values))


def is_whole(numbers: NDArray[Any]) -> BoolArray:
    """Which numbers are whole, and small enough for a float to have kept every digit."""
    if numbers.dtype.kind in "iu":
        return np.ones(len(numbers), bool)
    return np.asarray((numbers == numbers.round()) & (abs(numbers) < np.float64(2**53)))


def letters(name: object) -> str:
    """What is left of a name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, str(name).casefold())) or str(name)


def _number(value: Any) -> float:
    try:
        return float(_TRUTH.get(value.strip().lower(), value) if isinstance(value, str) else value)
    except (TypeError, ValueError):
        return np.nan
