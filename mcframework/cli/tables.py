"""A run or a solution as one kind of table, with names for its states and actions."""

import numpy as np

import mcframework as mc
from mcframework._support.labels import labels_of
from mcframework.results.settings import describe

MOVES = {(-1, 0): "up", (1, 0): "down", (0, -1): "left", (0, 1): "right"}


class Table:
    """What is printed about each state of a run, or of the solution of `env`.

    Attributes:
        environment: The environment as text, which is all that a file holds of it.
        arrays: `q`, `v` and `policy`, and for a run `counts`.
        shown: (S,): the states worth a line: those visited, or those that are not terminal.
        actions: The name of each column.
    """

    def __init__(self, source: mc.Run[object] | mc.Solution, env: object = None) -> None:
        self.source = source
        self.arrays: dict[str, mc.FloatArray | mc.IntArray] = {"q": source.q, "v": source.v}
        if isinstance(source, mc.Run):
            self.environment, self.layout = source.settings["environment"], source.layout
            self.arrays |= {"policy": source.greedy_policy, "counts": source.counts}
            self.shown = np.asarray(source.counts.any(axis=1))
        else:
            self.environment, self.layout = describe(env), getattr(env, "layout", None)
            self.arrays["policy"], self.shown = source.policy, ~source.model.terminal
        self._states, actions = labels_of(getattr(source, "model", source))
        self._blackjack = self.environment == describe(mc.envs.Blackjack())
        if self.layout is not None:
            self.actions = [MOVES.get(move, str(move)) for move in self.layout.moves]
        elif self._blackjack:
            self.actions = ["stick", "hit"]
        else:
            self.actions = [_name(actions, column) for column in range(source.q.shape[1])]

    def state(self, row: int) -> str:
        """The name of a row."""
        if self.layout is not None:
            return str(divmod(row, len(self.layout.cells[0])))
        return _hand(row) if self._blackjack else _name(self._states, row)


def _name(labels: mc.Labels[object] | None, number: int) -> str:
    """A grid, as an array or as text, would otherwise break the table's lines."""
    label = labels.label(number) if labels else number
    return " ".join(line.strip() for line in str(label).splitlines())


def _hand(row: int) -> str:
    hand = mc.envs.Blackjack().hand(row)
    kind = "natural" if hand.natural else "soft" if hand.usable_ace else "hard"
    return f"{kind} {hand.player} v {'A' if hand.dealer == 1 else hand.dealer}"
