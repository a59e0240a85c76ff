"""A policy given as an array, which is indexed by row and column."""

import attrs
import numpy as np
from numpy.typing import ArrayLike

from mcframework._support import validation
from mcframework.protocols import ActionValues, Episode, FloatArray, Policy


@attrs.frozen(eq=False, repr=False)
class TablePolicy:
    """Acts by a table of probabilities, whatever has been learned.

    Attributes:
        table: (S, A), or narrower if it came from actions that leave the last ones unused.
        name: What messages call it.
        from_actions: It was given as an (S,) array of actions.
        origin: The policy whose answers these are, if any. A row is empty where that one failed.
    """

    table: FloatArray
    name: str
    from_actions: bool = False
    origin: Policy | None = None

    @staticmethod
    def create(policy: "ArrayLike | TablePolicy", name: str) -> "TablePolicy":
        if isinstance(policy, TablePolicy):
            return policy
        return TablePolicy(validation.policy_table(policy, name), name, np.ndim(policy) == 1)

    def __repr__(self) -> str:
        return f"<table of {len(self.table):,} states>"

    def probability(self, row: int, column: int) -> float:
        return float(self.table[row, column]) if column < self.table.shape[1] else 0.0

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        total = 0.0
        for i in range(len(out)):
            out[i] = self.probability(actions.state, actions.ids[i])
            total += out[i]
        if total < 1 - validation.PROBABILITY_TOLERANCE:
            raise self.illegal(actions)

    def at_step(self, episode: Episode, t: int) -> FloatArray:
        """The probability of each column at step `t`."""
        row: FloatArray = self.table[episode.visits[t].state]
        return row

    def illegal(self, actions: ActionValues) -> ValueError:
        # The origin raises the error in the user's terms. Naming it only in a string keeps its
        # code out of the cache key, so one compiled loop serves every such policy.
        if (origin := getattr(self, "origin", None)) is not None:
            origin.probabilities(actions, np.zeros(len(actions.ids)))
        action = min(set(np.flatnonzero(self.table[actions.state])) - set(actions.ids))
        return ValueError(
            f"{self.name} takes action {action} in state {actions.state}, where only "
            f"{actions.ids.tolist()} are legal. Give illegal actions the probability 0, or for "
            "what a run learned, give `run.act`."
        )


def require_size(policy: object, n_states: int, n_actions: int) -> None:
    """Refuse a table that was made for an environment of another size."""
    if isinstance(policy, TablePolicy):
        rows, width = policy.table.shape
        if rows != n_states or width > n_actions or (width < n_actions and not policy.from_actions):
            given = policy.table.argmax(axis=1) if policy.from_actions else policy.table
            validation.policy_table(given, policy.name, (n_states, n_actions))
