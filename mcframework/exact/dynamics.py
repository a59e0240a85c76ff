"""A model in the form that dynamic programming needs."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcframework.envs.tabular.model import TabularMDP
from mcframework.protocols import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

REST = -1
"""An extra, last action that ends at no reward. It stands for looping forever at no reward."""


class Chain(NamedTuple):
    """One policy's Markov chain: its edges, and each state's reward and probability of ending."""

    sources: IntArray
    targets: IntArray
    probabilities: FloatArray
    reward: FloatArray
    ending: FloatArray


class Dynamics(NamedTuple):
    """A model without a discount: γ has become the probability that the episode goes on.

    Tables are (A + 1, S), because NumPy is much faster over a few long rows than many short ones.

    Attributes:
        pairs: For each edge, an outcome that does not end: its flat index in the tables.
        sources: The state that it leaves.
        targets: The state that it reaches.
        probabilities: Its probability.
        reward: The table of expected rewards.
        ending: The table of probabilities of ending.
        gains: The table of pairs that may pay more than 0.
        pays: The table of pairs that may pay anything but 0.
        legal: The table of legal pairs; `REST` is not one.
    """

    pairs: IntArray
    sources: IntArray
    targets: IntArray
    probabilities: FloatArray
    reward: FloatArray
    ending: FloatArray
    gains: BoolArray
    pays: BoolArray
    legal: BoolArray

    @staticmethod
    def of(model: TabularMDP, gamma: float) -> "Dynamics":
        """The dynamics of `model` under the discount `gamma`."""
        shape = (model.n_actions + 1, model.n_states)
        owners = np.repeat(np.arange(model.legal.size), np.diff(model.offsets))
        states, actions = np.divmod(owners, model.n_actions)
        pairs = actions * model.n_states + states

        def total(weights: FloatArray | BoolArray) -> FloatArray:
            return sums(pairs, weights, shape[0] * shape[1]).reshape(shape)

        ending = total(model.probabilities * np.where(model.terminated, 1, 1 - gamma))
        ending[REST] = ending[:, model.terminal] = 1
        edges = ~model.terminated & (gamma > 0)
        return Dynamics(
            pairs=pairs[edges],
            sources=states[edges],
            targets=model.next_states[edges],
            probabilities=gamma * model.probabilities[edges],
            reward=total(model.probabilities * model.rewards),
            ending=ending,
            gains=total(model.rewards > 0) > 0,
            pays=total(model.rewards != 0) > 0,
            legal=np.vstack([model.legal.T, np.zeros(model.n_states, bool)]),
        )

    def expected(self, per_edge: FloatArray | BoolArray) -> FloatArray:
        """The table of each pair's sum of `per_edge`, weighted by probability."""
        totals = sums(self.pairs, self.probabilities * per_edge, self.reward.size)
        return totals.reshape(self.reward.shape)

    def action_values(self, values: FloatArray) -> FloatArray:
        """(A, S): the value of each action, where the next states have `values`."""
        return (self.reward + self.expected(values[self.targets]))[:REST]

    def matrix(self) -> "csr_array":
        """The probabilities from pairs to states. On a large model it is faster than `expected`."""
        from scipy.sparse import csr_array

        edges = self.pairs.astype(np.int32), self.targets.astype(np.int32)
        return csr_array((self.probabilities, edges), shape=(self.legal.size, self.legal.shape[1]))

    def table(self, policy: NDArray[Any]) -> NDArray[Any]:
        """The table of a policy: (S,) actions, or (S, A) probabilities."""
        if policy.ndim == 2:
            return np.vstack([policy.T, np.zeros(len(policy))])
        table = np.zeros(self.reward.shape, bool)
        table[policy, np.arange(len(policy))] = True
        return table

    def chain(self, policy: IntArray | FloatArray) -> Chain:
        """The chain of a policy, in either form that `table` takes."""
        table = self.table(policy)
        weights = table.ravel()[self.pairs]
        used = np.flatnonzero(weights)
        return Chain(
            self.sources[used],
            self.targets[used],
            self.probabilities[used] * weights[used],
            (table * self.reward).sum(axis=0),
            (table * self.ending).sum(axis=0),
        )


def is_small(n_states: int, n_edges: int = 0) -> bool:
    """Whether working with NumPy alone takes less time than importing SciPy."""
    return n_states <= 1000 and n_edges <= 50_000


def sums(groups: IntArray, weights: FloatArray | BoolArray, size: int) -> FloatArray:
    """The total weight of each group, as floats even where there are no weights."""
    return np.bincount(groups, weights, size).astype(np.float64, copy=False)
