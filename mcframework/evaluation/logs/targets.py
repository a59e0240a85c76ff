"""A target policy as a table over a log's own states and actions."""

import ast
import contextlib
from typing import Any, NamedTuple

import numpy as np

from mcframework._support.labels import Listed, key
from mcframework._support.validation import table_size
from mcframework.agents.fixed_policies import TablePolicy, as_policy
from mcframework.agents.fixed_policies.as_table import table_by_label, table_by_row
from mcframework.agents.fixed_policies.function import Entries, FunctionPolicy
from mcframework.evaluation.logs.columns import TABLE_NUMBERS, as_numbers, is_whole
from mcframework.evaluation.logs.numbering import spelling_notes
from mcframework.evaluation.logs.reading import Log
from mcframework.protocols import BoolArray, FloatArray, IntArray, Policy


class Target(NamedTuple):
    """The probabilities in each of a log's states. Actions that it never took come last."""

    table: FloatArray
    actions: Listed[Any]


def read_target(log: Log, given: Any, name: str) -> Target:
    """A policy in any form. The log is left as it is, so one reading serves many targets."""
    policy = as_policy(given, name)
    if not isinstance(policy, FunctionPolicy):
        actions = Listed(log.actions.labels)
        return Target(_by_number(log, _as_table(log, policy, name), actions), actions)
    states, actions = _as_collected(log, "state"), _as_collected(log, "action")
    try:
        if isinstance(policy.function, Entries):
            known = np.array([key(state) in policy.function.entries for state in states.labels])
            _require(log, "state", known, "The target does not cover it. Add it to the dictionary.")
        table = table_by_label(policy, states, actions)
    except Exception as error:
        for note in spelling_notes(states, actions):
            error.add_note(note)
        raise
    compound = [isinstance(action, tuple | list | np.ndarray) for action in actions.labels]
    if any(compound) and not any(compound[: len(log.actions)]):
        raise ValueError(
            f"{name} takes the action {actions.label(compound.index(True))!r}, but the log's are "
            f"single values, such as {actions.label(0)!r}. Give probabilities as a dictionary, "
            "{action: probability}."
        )
    return Target(table, actions)


def _as_collected(log: Log, kind: str) -> Listed[Any]:
    """A CSV file turns the tuples that `collect` wrote into text."""
    labels = (log.states if kind == "state" else log.actions).labels
    if TABLE_NUMBERS[kind] in log.columns.names and not log.columns.attrs:
        with contextlib.suppress(ValueError, SyntaxError):
            read = [ast.literal_eval(label) for label in labels]
            if all(type(item) is tuple for item in read) and list(map(repr, read)) == labels:
                return Listed(read)
    return Listed(labels)


def _as_table(log: Log, policy: Policy, name: str) -> TablePolicy:
    if isinstance(policy, TablePolicy):
        if "renumbered" in log.columns.attrs:
            raise TypeError(
                f"{name} is a table, but this log is of a Simulator, which numbers its states "
                "afresh in each run. Give a function such as `run.act`, or for a table that is "
                "indexed by the states themselves, a pandas DataFrame or Series of it."
            )
        return policy
    if "n_actions" not in log.columns.attrs:
        raise TypeError(
            f"{name} is a Policy, which chooses among the legal actions, and this log does not say "
            "which they are. Give a function from a state to {action: probability}."
        )
    rows = np.unique(table_numbers(log, "state").clip(0)).tolist()
    shape = rows[-1] + 1, log.columns.attrs["n_actions"]
    table_size(*shape, "The log")
    return table_by_row(policy, name, np.ones(shape, bool), rows)


def _by_number(log: Log, policy: TablePolicy, actions: Listed[Any]) -> FloatArray:
    """The rows and columns of an array that the log uses. `actions` gains the other columns."""
    height, width = policy.table.shape
    rows, columns = table_numbers(log, "state"), table_numbers(log, "action")
    remedy = "The target does not cover it: it has {}s 0 to {}."
    _require(log, "state", (rows >= 0) & (rows < height), remedy.format("state", height - 1))
    covered = (columns >= 0) & ((columns < width) | policy.from_actions)
    _require(log, "action", covered, remedy.format("action", width - 1))
    others = np.setdiff1d(np.flatnonzero(policy.table[rows].any(axis=0)), columns)
    for column in others.tolist():
        actions.add(f"column {column}" if TABLE_NUMBERS["action"] in log.columns.names else column)
    columns = np.append(columns, others)
    table_size(len(rows), len(columns), "The log")
    return np.where(columns < width, policy.table[rows[:, None], columns.clip(0, width - 1)], 0.0)


def table_numbers(log: Log, kind: str) -> IntArray:
    """The row of each state, or the column of each action."""
    labels = (log.states if kind == "state" else log.actions).labels
    places = [place for place in _places(log, kind) if len(place.rows)]
    if all(TABLE_NUMBERS[place.role] in log.columns.names for place in places):
        numbers = np.zeros(len(labels))
        given = [log.columns.names[TABLE_NUMBERS[place.role]][0] for place in places]
        for name, place in zip(given, places, strict=True):
            numbers[place.numbers] = as_numbers(log.columns.values(name, place.rows))
        for name, place in zip(given, places, strict=True):
            same = numbers[place.numbers] == as_numbers(log.columns.values(name, place.rows))
            remedy = f"The same {kind} has another elsewhere. Give the target as a function."
            log.columns.require(name, same, remedy, place.rows)
    else:
        numbers = as_numbers(np.fromiter(labels, object, len(labels)))
    remedy = (
        "An array is indexed by whole numbers. For other states and actions, give the target as a "
        "function or a dictionary."
    )
    _require(log, kind, is_whole(numbers), remedy)
    return numbers.astype(np.int64)


class _Place(NamedTuple):
    """The rows at which a role's column is read, and the number of the label in each."""

    role: str
    rows: IntArray
    numbers: IntArray


def _places(log: Log, kind: str) -> list[_Place]:
    steps = log.steps
    if kind == "action":
        return [_Place("action", log.order, steps.actions)]
    known = np.flatnonzero(steps.last_states >= 0)
    lasts = log.order[steps.starts[known + 1] - 1]
    return [
        _Place("state", log.order, steps.states),
        _Place("next_state", lasts, steps.last_states[known]),
    ]


def _require(log: Log, kind: str, valid: BoolArray, remedy: str) -> None:
    """Name a row that has a state, or an action, which is not `valid`."""
    if not valid.all():
        for role, rows, numbers in _places(log, kind):
            for name in log.columns.names.get(role, ()):
                log.columns.require(name, valid[numbers], remedy, rows)
