"""`fit_model`: a log as a task."""

import contextlib
import warnings
from typing import Any, Unpack

import numpy as np

from mcframework._support.labels import Listed
from mcframework.envs.tabular.model import TabularMDP
from mcframework.evaluation.logs.columns import TABLE_NUMBERS, LogColumns
from mcframework.evaluation.logs.counts import UNKNOWN, Counts
from mcframework.evaluation.logs.numbering import spelling_notes
from mcframework.evaluation.logs.reading import Log, read_log
from mcframework.evaluation.logs.targets import table_numbers
from mcframework.protocols import IntArray


def fit_model(log: object, **columns: Unpack[LogColumns]) -> TabularMDP:
    """The model that a log's counts imply, labelled with the log's own states and actions.

    Each outcome has the share of steps that had it, and their mean reward. An action that a state
    never took is illegal there. Where the log stops without showing what follows, the model ends
    the episode, and a warning names the place.

    The model takes the log's luck for fact, so its optimum promises far more than it delivers. Use
    `learn_from_log` to choose a policy, and `evaluate_log` to put an interval on one.

    Args:
        log: A pandas, polars or pyarrow frame with one row a step. It needs no propensities.
        **columns: The names of the log's columns, as `LogColumns` lists them.

    Examples:
        >>> log = mc.collect(mc.envs.GridWorld(), np.full((12, 4), 0.25), episodes=100, seed=0)
        >>> mc.solve(mc.fit_model(log), gamma=0.9)
        Solution(start_value=0.6561)
    """
    read = read_log(log, columns, propensities=False)
    steps, states, actions, *_ = read
    counts = Counts(steps, (len(states), len(actions)))
    lost = counts.expected(counts.next_states == UNKNOWN)
    lost[~counts.table.any(axis=1), 0] = 1
    if lost.any():
        warnings.warn(
            f"The log lacks {counts.lacking(lost, states, actions)}. The model ends the episode "
            "there, so its values leave out whatever follows.",
            stacklevel=2,
        )
    for note in spelling_notes(states, actions):
        warnings.warn(note, stacklevel=2)

    state_labels, rows = _as_numbered(read, "state") or _arranged(states)
    action_labels, numbers = _as_numbered(read, "action") or _arranged(actions)
    sources, taken = np.divmod(counts.pairs, len(actions))
    ends = counts.next_states < 0
    return TabularMDP.from_columns(
        rows[sources],
        numbers[taken],
        counts.probabilities,
        rows[np.where(ends, sources, counts.next_states)],
        counts.rewards,
        ends,
        np.bincount(rows, counts.start, len(state_labels)),
        n_actions=len(action_labels),
        state_labels=state_labels,
        action_labels=action_labels,
    )


def _as_numbered(log: Log, kind: str) -> tuple[Listed[Any], IntArray] | None:
    """Like `_arranged`, in the order of the log's table numbers, if each label has its own."""
    labels = (log.states if kind == "state" else log.actions).labels
    if TABLE_NUMBERS[kind] in log.columns.names:
        with contextlib.suppress(ValueError):
            distinct, numbers = np.unique(table_numbers(log, kind), return_inverse=True)
            if len(distinct) == len(labels):
                return Listed(labels[n] for n in numbers.argsort().tolist()), numbers
    return None


def _arranged(labels: Listed[Any]) -> tuple[Listed[Any], IntArray]:
    """The labels in order, and the new number of each.

    Small whole numbers keep their own rows, so that the model's arrays line up with the task's.
    """
    ordered = labels.labels
    if all(type(label) is int and 0 <= label < 2 * len(labels) + 100 for label in ordered):
        return Listed(range(max(ordered) + 1)), np.array(ordered)
    with contextlib.suppress(TypeError):
        ordered = sorted(ordered)
    arranged = Listed(ordered)
    return arranged, np.array(list(map(arranged.number, labels.labels)))
