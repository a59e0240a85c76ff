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

    def at_step(self, episode: Episode, t: int) -> FloatArray:
        """The probability of each column at step `t`. Steps are asked for from last to first."""
        row = self._notes[t - episode.length - episode.truncated]
        if t == 0:
            self._notes.clear()
        return row
