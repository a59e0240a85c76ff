"""From a dataframe's rows, in any order, to checked episodes of numbered states and actions."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcframework._support.labels import Listed
from mcframework._support.validation import PROBABILITY_TOLERANCE, table_size
from mcframework.evaluation.logs.columns import (
    TRY_THE_MODEL,
    Columns,
    LogColumns,
    as_numbers,
    is_whole,
)
from mcframework.evaluation.logs.numbering import identities, labelled
from mcframework.protocols import BoolArray, FloatArray, IntArray

_VAGUE_FLAGS = ("done", "dones", "is_done", "terminal", "terminals", "is_terminal")
"""Libraries disagree on whether these mean an episode's end or its time limit."""

_EARLIEST_TIME = 10_000
"""Steps that all lie above this cannot be counts from 0: they are times, such as serial dates."""

_BY_ROW = "put the rows of each episode in order, and pass step=None"


class Steps(NamedTuple):
    """The steps of episode `e` are the entries `starts[e]:starts[e + 1]` of the next four arrays.

    `propensities` is empty unless it was asked for. `truncated` and `last_states` have an entry for
    each episode; a last state is -1 if the episode ended, or if the log does not give it.
    """

    starts: IntArray
    states: IntArray
    actions: IntArray
    rewards: FloatArray
    propensities: FloatArray
    truncated: BoolArray
    last_states: IntArray


class Log(NamedTuple):
    """A log that has been read.

    Attributes:
        steps: Its episodes, in the log's own numbers for states and actions.
        states: The label of each state's number.
        actions: The label of each action's number.
        columns: The frame.
        order: The frame's row for each step.
    """

    steps: Steps
    states: Listed[Any]
    actions: Listed[Any]
    columns: Columns
    order: IntArray


def read_log(frame: object, names: LogColumns, *, propensities: bool) -> Log:
    """Check a frame, and number its states and actions."""
    columns = Columns(frame, names, propensities)
    order, starts = _order(columns)
    # Gathering whole columns overlaps the waits for memory, which going row by row would not.
    rows = slice(None) if (order[1:] > order[:-1]).all() else order
    rewards = np.ascontiguousarray(columns.numbers(columns.names["reward"][0])[rows], np.float64)
    probabilities = _propensities(columns)[rows] if propensities else np.zeros(0)
    lasts = order[starts[1:] - 1]
    truncated = _truncated(columns, order, starts, lasts)
    labels, visited = labelled(columns, "state")
    states = Listed(labels)
    labels, taken = labelled(columns, "action")
    last_states = _last_states(columns, states, lasts, truncated)
    table_size(len(states), len(labels), "The log")
    steps = Steps(
        starts, visited[rows], taken[rows], rewards, probabilities, truncated, last_states
    )
    return Log(steps, states, Listed(labels), columns, order)


def _order(columns: Columns) -> tuple[IntArray, IntArray]:
    """The rows in order, and where each episode begins in that order, followed by the end."""
    if "episode" not in columns.names:
        return np.arange(len(columns)), np.arange(len(columns) + 1)
    _, episodes = identities(columns, columns.names["episode"][0])
    starts = np.append(0, np.bincount(episodes).cumsum())
    if "step" not in columns.names:
        return np.argsort(episodes, kind="stable"), starts
    steps = columns.values(columns.names["step"][0])
    if steps.dtype.kind not in "Mm" and not np.isnan(numbers := as_numbers(steps)).all():
        columns.require(columns.names["step"][0], np.isfinite(numbers), "Give a finite number.")
        if is_whole(numbers).all() and numbers.min() < _EARLIEST_TIME:
            counted = numbers.astype(np.int64, copy=False)
            return _by_count(columns, episodes, counted, starts), starts
        steps = numbers
    return _by_time(columns, episodes, steps), starts


def _by_count(columns: Columns, episodes: IntArray, steps: IntArray, starts: IntArray) -> IntArray:
    """Each row's place follows from its episode and step, so no sorting is needed."""
    name, first = columns.names["step"][0], 1 if steps.min() == 1 else 0
    remedy = (
        f"Number the steps of each episode {first}, {first + 1}, {first + 2} and so on. If they "
        f"are times, {_BY_ROW}."
    )
    columns.require(name, steps >= first, remedy)
    inside = steps - first < np.diff(starts)[episodes]
    if not inside.all():
        row = int(np.argmin(inside))
        own = steps[episodes == episodes[row]]
        missing = np.setdiff1d(np.arange(first, first + len(own)), own)[0]
        episode = columns.cell(columns.names["episode"][0], row)
        columns.require(
            name, inside, f"Step {missing} of its episode, {episode}, is missing. {remedy}"
        )
    places, rows = starts[episodes] + (steps - first), np.arange(len(steps))
    order = np.full(len(steps), -1)
    order[places] = rows
    if order.min() < 0:
        row = int(np.argmin(order[places] == rows))
        _repeated(columns, row, order[places[row]], remedy)
    return order


def _by_time(columns: Columns, episodes: IntArray, times: NDArray[Any]) -> IntArray:
    if times.dtype.kind in "OU":
        times = np.fromiter(map(_seconds, times.tolist()), np.float64, len(times))
        remedy = "Give a number, or a time such as 2024-01-31 09:30. Parse any other form first."
        columns.require(columns.names["step"][0], ~np.isnan(times), remedy)
    order = np.lexsort((times, episodes))
    times, episodes = times[order], episodes[order]
    for tie in np.flatnonzero((times[1:] == times[:-1]) & (episodes[1:] == episodes[:-1]))[:1]:
        _repeated(columns, order[tie], order[tie + 1], f"If both are real steps, {_BY_ROW}.")
    return order


def _seconds(time: object) -> float:
    """Only ISO 8601 is read, as 01/02/2024 has two meanings. Anything else gives NaN."""
    try:
        moment = datetime.fromisoformat(str(time).strip())
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _repeated(columns: Columns, row: int, other: int, remedy: str) -> None:
    episode = columns.cell(columns.names["episode"][0], row)
    problem = f"That step of episode {episode} is repeated in row {columns.position(other)}."
    columns.require(columns.names["step"][0], np.arange(len(columns)) != row, f"{problem} {remedy}")


def _propensities(columns: Columns) -> FloatArray:
    (name,) = columns.names["propensity"]
    columns.require(
        name,
        ~columns.blank(name),
        "Fill it in. For `collect` to record it, the policy must return {action: probability} "
        f"instead of drawing an action. {TRY_THE_MODEL}",
    )
    values = np.ascontiguousarray(columns.numbers(name), np.float64)
    columns.require(
        name,
        (values > 0) & (values <= 1 + PROBABILITY_TOLERANCE),
        "Give the probability, in (0, 1], with which the logged action was taken.",
    )
    return values


def _truncated(columns: Columns, order: IntArray, starts: IntArray, lasts: IntArray) -> BoolArray:
    remedy = "Its episode goes on, so mark only the last step."
    truncated = np.zeros(len(lasts), bool)
    for name in columns.names.get("truncated", ()):
        flags = columns.flags(name)
        truncated = flags[lasts]
        # Some logs mark every step of a truncated episode.
        stray = flags[order] & ~np.repeat(truncated, np.diff(starts))
        columns.require(name, ~stray, remedy, order)
    for name in columns.names.get("terminated", ()):
        stray = columns.flags(name).copy()
        truncated, stray[lasts] = ~stray[lasts], False
        columns.require(name, ~stray, remedy)
    if "terminated" not in columns.names and "terminated" not in columns.given:
        _ask_about_vague_flags(columns, lasts[~truncated])
    return truncated


def _ask_about_vague_flags(columns: Columns, ends: IntArray) -> None:
    """Refuse to take episodes for ended where an unnamed column may say that they are not."""
    used = [name for names in columns.names.values() for name in names]
    for name in (name for flag in _VAGUE_FLAGS for name in columns.called(flag)):
        if name not in used and len(rows := ends[~columns.blank(name, ends)]):
            remedy = (
                f"It is the last step of its episode. If that episode had not ended, pass "
                f"terminated={name!r}. If the column means something else, pass terminated=None."
            )
            columns.require(name, as_numbers(columns.values(name, rows)) != 0, remedy, rows)


def _last_states(
    columns: Columns, states: Listed[Any], lasts: IntArray, truncated: BoolArray
) -> IntArray:
    """Where each truncated episode stopped. `states` gains those in which no step was taken."""
    last_states, known = np.full(len(lasts), -1), np.flatnonzero(truncated)
    if "next_state" in columns.names and len(known):
        blank = [columns.blank(name, lasts[known]) for name in columns.names["next_state"]]
        if len(known := known[~np.all(blank, axis=0)]):
            labels, numbers = labelled(columns, "next_state", lasts[known])
            if columns.is_tuple("state"):
                width = len(columns.names["state"])
                fits = np.array([isinstance(x, tuple) and len(x) == width for x in labels])
                remedy = f"A state has {width} columns, so give next_state a list of as many."
                columns.require(columns.names["next_state"][0], fits[numbers], remedy, lasts[known])
            last_states[known] = np.array(list(map(states.add, labels)))[numbers]
    return last_states
