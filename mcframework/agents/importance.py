"""Importance ratios, applied without overflow however long the episode."""

import math
import sys
from typing import NamedTuple

import numpy as np

from mcframework._support.roles import name_of
from mcframework._support.weights import takes_weights
from mcframework.agents.backward import Sample
from mcframework.agents.tables import Tables
from mcframework.protocols import ActionValues, AnyEstimator, FloatArray

_LOG_LARGEST = math.log(sys.float_info.max)


class RatioTables(NamedTuple):
    """`Tables` for off-policy learning. An array that is not needed has no columns.

    Attributes:
        tables: The estimates.
        log_largest: With `total`, each entry's sum of ratios: `exp(log_largest) * total`.
        target: In control, the greedy policy as it was before the episode was learned from.
    """

    tables: Tables
    log_largest: FloatArray
    total: FloatArray
    target: FloatArray

    @staticmethod
    def create(
        estimator: AnyEstimator, n_states: int, n_actions: int, weighted: bool, target: bool = False
    ) -> "RatioTables":
        if weighted and not takes_weights(estimator):
            raise TypeError(
                f"The estimator {name_of(estimator)} takes no weights, but a weighted return such "
                "as WeightedIS corrects only through them. Use PerDecisionIS or Retrace, or have "
                "`update` move min(1, weight * step) of the way, as SampleAverage does."
            )
        shape = (n_states, n_actions if weighted else 0)
        tables = Tables.create(estimator, n_states, n_actions)
        return RatioTables(
            tables,
            np.zeros(shape),
            np.zeros(shape),
            np.zeros((n_states, n_actions if target else 0)),
        )

    def update(
        self, estimator: AnyEstimator, state: int, action: int, sample: Sample, weighted: bool
    ) -> float:
        """Apply `estimator` to one entry, and give the weight that was used."""
        target, weight = sample.value, 1.0
        if not weighted:
            target = multiplied(sample)
        elif sample.log_ratio == -math.inf:
            weight = 0.0
        else:
            weight = self._over_mean_ratio(state, action, sample.log_ratio)
        if weight > 0:
            self.tables.update(estimator, state, action, target, weight)
        return weight

    def _over_mean_ratio(self, state: int, action: int, log_ratio: float) -> float:
        total = float(self.total[state, action])
        excess = log_ratio - float(self.log_largest[state, action]) if total else math.inf
        if excess > 0:
            self.log_largest[state, action] = log_ratio
            ratio, total = 1.0, total * math.exp(-excess)
        else:
            ratio = math.exp(excess)
        self.total[state, action] = total + ratio
        return (int(self.tables.counts[state, action]) + 1) * ratio / (total + ratio)


def require_stated(policy: object, actions: ActionValues) -> None:
    """Refuse a policy that has just sampled, since a ratio needs its true probabilities."""
    if actions.scene is not None and actions.scene.sampled:
        raise TypeError(
            f"The policy {name_of(policy)} draws from `actions.rng`, so the probabilities of its "
            "actions are unknown, and importance ratios need them. Use a policy that states them, "
            "such as Softmax, or an agent that needs no ratios, such as QLearning."
        )


def multiplied(sample: Sample) -> float:
    """A sample's value times its ratio."""
    if sample.log_ratio == 0 or sample.value == 0:
        return sample.value
    if sample.log_ratio > _LOG_LARGEST:
        raise OverflowError(
            f"An importance ratio reached exp({sample.log_ratio}), so the return that it "
            "multiplies is too large for a float. Use WeightedIS or Retrace on episodes this long."
        )
    return sample.value * math.exp(sample.log_ratio)
