"""Checks of users' arguments. Each error names the value, the cause and the remedy."""

import difflib
import math
import numbers
import operator
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

import attrs
import numpy as np
from numpy.typing import ArrayLike

from mcframework.protocols import FloatArray, Schedule

T = TypeVar("T")

PROBABILITY_TOLERANCE = 1e-5
"""How far from 1 probabilities may sum: room for float32, but not for a mistake."""

MAX_ENTRIES = 200_000_000
"""The most (state, action) pairs in a table."""


def number(
    value: object,
    name: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    above: bool = False,
) -> float:
    """`value` as a finite float from `low` (excluded if `above`) to `high`."""
    opening = "(" if above or low == -math.inf else "["
    interval = f"{opening}{low:g}, {high:g}{')' if high == math.inf else ']'}"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}, which is not a number. Give a number in {interval}.")
    result = float(value)
    if not (math.isfinite(result) and low <= result <= high) or (above and result == low):
        raise ValueError(f"{name} is {value}, which is out of range. Give a number in {interval}.")
    return result


def whole_number(value: object, name: str, low: int = 0, high: float = math.inf) -> int:
    """`value` as an int from `low` to `high`. People type `1e6`, so whole floats count."""
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    span = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} is {value!r}, which is not a whole number. Give one {span}.")
    result = operator.index(value)
    if not low <= result <= high:
        raise ValueError(f"{name} is {value}, which is out of range. Give a whole number {span}.")
    return result


def as_float(value: float) -> float:
    """An attrs converter that leaves anything but a number for `within` to refuse."""
    given: object = value
    return (
        float(given) if isinstance(given, numbers.Real) and not isinstance(value, bool) else value
    )


def within(
    low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> "Callable[[object, attrs.Attribute[float], float], float]":
    """An attrs validator that applies `number`."""
    return lambda owner, field, value: number(
        value, f"{type(owner).__name__}'s {field.name}", low, high, above=above
    )


def not_a_class(value: object, name: str) -> None:
    """Refuse a class that was given in place of its instance."""
    if isinstance(value, type):
        raise TypeError(f"{name} is the class {value.__name__}. Call it: {value.__name__}(...).")


def number_or_schedule(
    value: float | Schedule, name: str, low: float, high: float, *, above: bool = False
) -> float | Schedule:
    """A checked number, or a schedule, whose values are checked as they are used."""
    not_a_class(value, name)
    return value if callable(value) else number(value, name, low, high, above=above)


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence to append to a message, if `word` looks like a misspelling of a known one."""
    near = difflib.get_close_matches(word, list(known), 1, cutoff)
    return f" Did you mean {near[0]!r}?" if near else ""


def option(value: T, name: str, choices: Collection[str]) -> T:
    """`value`, which must be one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        listed, hint = ", ".join(map(repr, choices)), suggestion(str(value).lower(), choices)
        raise ValueError(f"{name} is {value!r}, which is not an option. Use one of {listed}.{hint}")
    return value


def table_size(n_states: int, n_actions: int, name: str) -> None:
    """Refuse a table that is too large, before it is allocated."""
    if n_states * n_actions > MAX_ENTRIES:
        raise ValueError(
            f"{name} has {n_states:,} states and {n_actions:,} actions, a table too large for "
            f"memory: the limit is {MAX_ENTRIES:,} entries. Merge similar states in `observe`, or "
            "use `Simulator`, which stores only the states that it meets."
        )


def policy_table(policy: ArrayLike, name: str, shape: tuple[int, int] | None = None) -> FloatArray:
    """A read-only (S, A) copy of a table of probabilities, or of an (S,) array of actions.

    Without `shape`, an array of actions gives a table as wide as its largest action needs.
    """
    remedy = "Give an (S, A) array of probabilities or an (S,) array of actions."
    try:
        table = np.array(policy, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise TypeError(
            f"{name} is a {type(policy).__name__} that is not a table of numbers. {remedy} Or give "
            "a function of the state, such as `run.act`, `solution.act` or `learned.policy`."
        ) from None
    if table.ndim not in (1, 2) or table.size == 0:
        raise ValueError(f"{name} has shape {table.shape}. {remedy}")
    if shape is not None and table.shape != shape[: table.ndim]:
        raise ValueError(
            f"{name} has shape {table.shape}, but the environment has {shape[0]} states and "
            f"{shape[1]} actions. {remedy}"
        )
    if table.ndim == 1:
        table = _one_hot(table, name, shape[1] if shape else None)
    totals = table.sum(axis=1)
    valid = (table >= 0).all(axis=1) & (np.abs(totals - 1) <= PROBABILITY_TOLERANCE)
    if not valid.all():
        state = int(np.argmin(valid))
        raise ValueError(
            f"{name} gives state {state} the probabilities {table[state]}, which sum to "
            f"{totals[state]:g}. Make every row non-negative with sum 1."
        )
    table /= totals[:, None]
    table.flags.writeable = False
    return table


def _one_hot(actions: FloatArray, name: str, n_actions: int | None) -> FloatArray:
    valid = (actions >= 0) & (actions < (n_actions or MAX_ENTRIES)) & (actions == actions.round())
    if not valid.all():
        state = int(np.argmin(valid))
        span = f"from 0 to {n_actions - 1}" if n_actions else "from 0"
        raise ValueError(
            f"{name} gives state {state} the action {actions[state]:g}, which is not an action. "
            f"Number actions {span}, or give an (S, A) array of probabilities."
        )
    width = n_actions or int(actions.max()) + 1
    table_size(len(actions), width, name)
    table = np.zeros((len(actions), width))
    table[np.arange(len(actions)), actions.astype(np.int64)] = 1.0
    return table


def bad_schedule(name: str, value: float, interval: str) -> ValueError:
    """The error for a schedule that left its range."""
    return ValueError(
        f"The schedule for {name} gave {value}, which is out of range. Keep it in {interval}."
    )
