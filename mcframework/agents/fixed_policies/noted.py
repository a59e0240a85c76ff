"""A target policy that is asked as an episode is played, and consulted once it has ended."""

import attrs
import numpy as np

from mcframework._support.validation import PROBABILITY_TOLERANCE
from mcframework.protocols import ActionValues, Episode, FloatArray, Policy


@attrs.frozen
class NotedPolicy:
    """A target that no table can hold. Its probabilities are noted at each step of an episode."""

    policy: Policy
    _notes: list[FloatArray] = attrs.field(factory=list, init=False, repr=False, eq=False)

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        self.policy.probabilities(actions, out)
        if not (out.min() >= 0 and abs(out.sum() - 1) <= PROBABILITY_TOLERANCE):
            raise ValueError(
                f"OffPolicyPrediction's target gave the probabilities {out} in row "
                f"{actions.state}. Make them non-negative with sum 1."
            )
        if actions.scene is not None:
            actions.scene.look()
        self._notes.append(np.bincount(actions.ids, out).astype(np.float64))

    def take(self, episode: Episode) -> list[FloatArray]:
        """The probability of each column at each step of the episode that has just ended."""
        notes = self._notes[-episode.length - episode.truncated :]
        self._notes.clear()
        return notes
