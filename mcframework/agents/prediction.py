"""Agents that estimate the values of a given policy."""

import math
from typing import TYPE_CHECKING, NamedTuple

import attrs
import numpy as np
from numpy.typing import ArrayLike

from mcframework.agents import spread, uncertainty
from mcframework.agents.backward import Sample, backward, corrected
from mcframework.agents.fixed import PolicyLike, TablePolicy, as_policy, in_terms_of, require_size
from mcframework.agents.importance import RatioTables, multiplied
from mcframework.agents.settings import DISCOUNT, Visits, starts_rule, visit_rule
from mcframework.estimators import SampleAverage
from mcframework.protocols import (
    ActionValues,
    AnyEstimator,
    Decision,
    Episode,
    FloatArray,
    HasValue,
    IntArray,
    Policy,
    Return,
    StateValues,
    Visit,
)
from mcframework.records import Records
from mcframework.returns import WeightedIS, bootstraps
from mcframework.roles import name_of, plays


class Predictions(NamedTuple):
    """Estimates of each action, and of each state in a table of one column.

    `tails` values the states in which episodes are cut. `ratio` holds one number: the importance
    ratio of the steps that the backward pass has covered.
    """

    actions: RatioTables
    states: RatioTables
    spreads: Records[spread.Spread]
    tails: FloatArray
    ratio: FloatArray

    @property
    def q(self) -> FloatArray:
        return self.actions.q

    @property
    def counts(self) -> IntArray:
        return self.actions.counts

    @property
    def estimates(self) -> Records[HasValue]:
        return self.actions.estimates


class _Prediction:
    """What the two prediction agents share: all but the correction for acting off-policy."""

    __slots__ = ()
    if TYPE_CHECKING:

        @property
        def gamma(self) -> float: ...
        @property
        def estimator(self) -> AnyEstimator: ...
        @property
        def visits(self) -> Visits: ...
        @property
        def _weighted(self) -> bool: ...

    def _empty(self, n_states: int, n_actions: int, *policies: Policy) -> Predictions:
        for policy in policies:
            require_size(policy, n_states, n_actions)
        states = RatioTables.create(self.estimator, n_states, 1, self._weighted)
        return Predictions(
            RatioTables.create(self.estimator, n_states, n_actions, self._weighted),
            states,
            Records(spread.Spread(), (n_states,)),
            states.q[:, 0].copy(),
            np.ones(1),
        )

    def learn(self, memory: Predictions, episode: Episode, /) -> None:
        tail = float(memory.tails[episode.last_state]) if episode.truncated else 0.0
        memory.ratio[0] = 1.0
        backward(self, memory, episode, tail)

    def _learn_step(
        self, memory: Predictions, episode: Episode, visit: Visit, sample: Sample
    ) -> Sample:
        if visit.first_of_pair or self.visits == "every":
            memory.actions.update(self.estimator, visit.state, visit.action, sample, self._weighted)
        sample = self._corrected(memory, visit, sample)
        if not visit.forced and (visit.first_of_state or self.visits == "every"):
            self._learn_state(memory, visit, sample)
        return sample

    def _corrected(self, memory: Predictions, visit: Visit, sample: Sample) -> Sample:
        return sample

    def _learn_state(self, memory: Predictions, visit: Visit, sample: Sample) -> None:
        state = visit.state
        weight = memory.states.update(self.estimator, state, 0, sample, self._weighted)
        sums = spread.add(memory.spreads[state], sample, self._weighted)
        if visit.first_of_state:
            sums = spread.close(sums, float(memory.ratio[0]))
            # A mean that fed on its own early errors would shed them only as a small power of n,
            # so the tails of cut episodes come from an average that forgets faster.
            target = sample.value if self._weighted else multiplied(sample)
            counted = min(sums.episodes, int(memory.states.counts[state, 0]))
            step = min(1.0, weight / math.sqrt(max(1, counted)))
            memory.tails[state] += step * (target - memory.tails[state])
        memory.spreads[state] = sums

    def _state_values(self, memory: Predictions, returns: Return | None) -> StateValues:
        seen = memory.states.counts[:, 0] > 0
        v = np.where(seen, memory.states.q[:, 0], np.nan)
        summary = uncertainty.summarise(memory.spreads.array, self._weighted)
        scale = memory.spreads.array["largest"]
        doubts = {
            f"{name_of(returns)} bootstraps, so use an importance-sampling return": seen
            & (returns is not None and bootstraps(returns)),
            **summary.unsupported,
            f"{name_of(self.estimator)} does not give the plain mean, so use SampleAverage": (
                np.abs(v - summary.mean) > 1e-7 * scale
            ),
            **summary.unfinished,
        }
        notes, trusted = [], seen
        for reason, doubted in doubts.items():
            if count := int((trusted & doubted).sum()):
                notes.append(f"No standard error for {count:,} of the states visited: {reason}.")
            trusted = trusted & ~doubted
        return StateValues(v, np.where(trusted, summary.error, np.nan), tuple(notes))


def _policy(value: PolicyLike) -> Policy:
    return as_policy(value, "MonteCarloPrediction's policy")


def _target(value: ArrayLike | TablePolicy) -> TablePolicy:
    if isinstance(value, TablePolicy):
        return value
    return TablePolicy.create(value, "OffPolicyPrediction's target")


def _behaviour(value: ArrayLike | TablePolicy) -> TablePolicy:
    if isinstance(value, TablePolicy):
        return value
    return TablePolicy.create(value, "OffPolicyPrediction's behaviour")


@attrs.frozen
class MonteCarloPrediction(_Prediction):
    r"""Estimate V and Q of a policy by following it, with a standard error for V.

    $$V(s) = \text{mean}\{G_t : S_t = s\}$$

    Source: Sutton and Barto (2018), sections 5.1 and 5.2.

    Attributes:
        policy: An (S, A) table of probabilities, an (S,) array of actions, or a function from an
            observation to an action or to `{action: probability}`, which runs in Python.
        gamma: The discount, in [0, 1].
        estimator: How to learn one entry.
        visits: Learn from the `"first"` visit in each episode, or from `"every"` one.
        exploring_starts: Begin each episode anywhere, with a uniformly random action.

    Examples:
        >>> agent = mc.MonteCarloPrediction(np.full((12, 4), 0.25), gamma=0.9)
        >>> run = mc.train(mc.envs.GridWorld(), agent, episodes=10_000, seed=0)
        >>> bool(abs(run.v[8] - -0.1034) < 4 * run.standard_error[8])
        True
    """

    policy: Policy = attrs.field(converter=_policy)
    gamma: float = attrs.field(kw_only=True, **DISCOUNT)
    estimator: AnyEstimator = attrs.field(
        default=SampleAverage(), validator=plays("estimator"), kw_only=True
    )
    visits: Visits = attrs.field(default="first", converter=visit_rule, kw_only=True)
    exploring_starts: bool = attrs.field(default=False, converter=starts_rule, kw_only=True)

    @property
    def _weighted(self) -> bool:
        return False

    def _in_terms_of(self, env: object) -> "MonteCarloPrediction":
        return attrs.evolve(self, policy=in_terms_of(env, self.policy))

    def initial(self, n_states: int, n_actions: int, /) -> Predictions:
        return self._empty(n_states, n_actions, self.policy)

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        self.policy.probabilities(actions, out)

    def state_values(self, memory: Predictions, /) -> StateValues:
        return self._state_values(memory, None)


@attrs.frozen
class OffPolicyPrediction(_Prediction):
    r"""Estimate V and Q of a target policy while following another.

    $$\rho_t = \frac{\pi(A_t | S_t)}{b(A_t | S_t)}$$

    Source: Sutton and Barto (2018), sections 5.5 and 5.6.

    Attributes:
        target: The table of the policy to evaluate.
        behaviour: The table of the policy to follow. It must cover the target's actions.
        gamma: The discount, in [0, 1].
        estimator: How to learn one entry.
        returns: How to correct for following the behaviour.
        visits: Learn from the `"first"` visit in each episode, or from `"every"` one.
        exploring_starts: Begin each episode anywhere, with a uniformly random action.

    Examples:
        >>> env = mc.envs.GridWorld()
        >>> target, uniform = mc.solve(env, gamma=0.9).policy, np.full((12, 4), 0.25)
        >>> run = mc.train(env, mc.OffPolicyPrediction(target, uniform, gamma=0.9), episodes=1e4)
        >>> round(float(run.v[8]), 4)
        0.6561
    """

    target: TablePolicy = attrs.field(converter=_target)
    behaviour: TablePolicy = attrs.field(converter=_behaviour)
    gamma: float = attrs.field(kw_only=True, **DISCOUNT)
    estimator: AnyEstimator = attrs.field(
        default=SampleAverage(), validator=plays("estimator"), kw_only=True
    )
    returns: Return = attrs.field(default=WeightedIS(), validator=plays("returns"), kw_only=True)
    visits: Visits = attrs.field(default="first", converter=visit_rule, kw_only=True)
    exploring_starts: bool = attrs.field(default=False, converter=starts_rule, kw_only=True)

    def __attrs_post_init__(self) -> None:
        target, behaviour = self.target.table, self.behaviour.table
        if len(target) != len(behaviour):
            raise ValueError(
                f"OffPolicyPrediction's target has {len(target)} states and its behaviour has "
                f"{len(behaviour)}. Give both one row for each state of the environment."
            )
        missed = target > 0
        missed[:, : behaviour.shape[1]] &= behaviour[:, : target.shape[1]] == 0
        if missed.any():
            state, action = np.argwhere(missed)[0]
            raise ValueError(
                f"OffPolicyPrediction's behaviour never takes action {action} in state {state}, "
                "but the target does, so its value cannot be estimated. Give that action a "
                "positive probability in the behaviour."
            )

    @property
    def _weighted(self) -> bool:
        return self.returns.weighted

    def _in_terms_of(self, env: object) -> "OffPolicyPrediction":
        in_terms_of(env, self.target)
        return self

    def initial(self, n_states: int, n_actions: int, /) -> Predictions:
        return self._empty(n_states, n_actions, self.target, self.behaviour)

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        self.behaviour.probabilities(actions, out)

    def state_values(self, memory: Predictions, /) -> StateValues:
        return self._state_values(memory, self.returns)

    def _corrected(self, memory: Predictions, visit: Visit, sample: Sample) -> Sample:
        decision = decide(self.target, memory.q, visit, memory.ratio)
        return corrected(sample, self.returns.correct(sample.value, decision))


def decide(target: TablePolicy, q: FloatArray, visit: Visit, product: FloatArray) -> Decision:
    """How a table policy with the values `q` sees a step, whose ratio goes into `product[0]`."""
    state, v = visit.state, 0.0
    for action in range(target.table.shape[1]):
        v += float(target.table[state, action] * q[state, action])
    ratio = target.chance(state, visit.action) / visit.probability
    product[0] = min(product[0] * ratio, spread.LARGEST_RATIO)
    return Decision(ratio, float(q[state, visit.action]), v)
