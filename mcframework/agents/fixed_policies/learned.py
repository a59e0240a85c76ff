"""Keeps a learned policy to the legal actions, which a new or shared row may not tell it."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from mcframework._support.validation import PROBABILITY_TOLERANCE
from mcframework.agents.fixed_policies.answers import column_of
from mcframework.agents.fixed_policies.table import TablePolicy
from mcframework.protocols import ActionValues, FloatArray


def is_learned(function: Any) -> bool:
    """Whether this is `Run.act` or `LearnedPolicy.policy`."""
    owner = getattr(function, "__self__", None)
    return hasattr(type(owner), "_preferences") and function.__name__ in ("act", "policy")


def scores_of(function: Any, states: Sequence[object], actions: Sequence[object]) -> FloatArray:
    """How much a learned policy likes each action in each state; -inf where it cannot say."""
    row_of, labels, table = function.__self__._preferences()
    rows = np.array([-1 if row is None else row for row in map(row_of, states)], int)
    found = (column_of(action, labels) for action in actions)
    columns = np.array([c if c in range(table.shape[1]) else -1 for c in found], int)
    scores = table[rows[:, None], columns]
    return np.where((rows[:, None] < 0) | (columns < 0) | np.isnan(scores), -np.inf, scores)


def keep_legal(out: FloatArray, scores: FloatArray) -> None:
    """Scale up the legal actions' probabilities, or if they have none take the best of them."""
    total = out.sum()
    if total == 0:
        out[scores.argmax()] = 1
    else:
        out /= total


@attrs.frozen(eq=False, repr=False)
class LearnedTable(TablePolicy):
    """A learned policy's answers, where only playing shows which actions are legal."""

    scores: FloatArray = attrs.field(kw_only=True)

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        total = 0.0
        for i in range(len(out)):
            out[i] = self.table[actions.state, actions.ids[i]]
            total += out[i]
        if total < 1 - PROBABILITY_TOLERANCE:
            if self.table[actions.state].sum() == 0:
                raise self.illegal(actions)
            keep_legal(out, self.scores[actions.state][actions.ids])
