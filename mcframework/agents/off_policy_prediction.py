"""Off-policy prediction: the values of one policy, from following another."""

from typing import Any

import attrs
import numpy as np

from mcframework._support.labels import labels_of, named
from mcframework._support.roles import plays, require
from mcframework.agents.backward import corrected, step_back, tail_sample
from mcframework.agents.fixed_policies import (
    PolicyLike,
    TablePolicy,
    as_policy,
    in_terms_of,
    require_size,
)
from mcframework.agents.fixed_policies.function import environment_of
from mcframework.agents.fixed_policies.noted import NotedPolicy
from mcframework.agents.importance import require_stated
from mcframework.agents.prediction_tables import PredictionTables, state_values
from mcframework.agents.settings import DISCOUNT, Visits, starts_rule, visit_rule
from mcframework.estimators import PolynomialStep, SampleAverage
from mcframework.protocols import (
    ActionValues,
    AnyEstimator,
    Decision,
    Episode,
    FloatArray,
    Policy,
    Return,
    StateValues,
    Visit,
)
from mcframework.returns import WeightedIS, bootstraps
from mcframework.statistics import sums


def _target(value: PolicyLike) -> TablePolicy | NotedPolicy:
    if isinstance(value, NotedPolicy):
        return value
    policy = as_policy(value, "OffPolicyPrediction's target")
    return policy if isinstance(policy, TablePolicy) else NotedPolicy(policy)


def _behaviour(value: PolicyLike) -> Policy:
    return as_policy(value, "OffPolicyPrediction's behaviour")


def _default(plain: object, bootstrapping: object) -> Any:
    """A default that depends on whether the agent's return bootstraps."""

    def choose(agent: "OffPolicyPrediction") -> object:
        # Defaults are made before any validator runs.
        require(agent.returns, "returns", "OffPolicyPrediction's returns")
        return bootstrapping if bootstraps(agent.returns) else plain

    return attrs.Factory(choose, takes_self=True)


@attrs.frozen
class OffPolicyPrediction:
    r"""Estimate V and Q of a target policy while following another.

    $$\rho_t = \frac{\pi(A_t | S_t)}{b(A_t | S_t)}$$

    Source: Sutton and Barto (2018), sections 5.5 and 5.6.

    Attributes:
        target: The policy to evaluate, in any form of `PolicyLike`. The agent runs in Python unless
            this is an array, or is a function or mapping and each row's state is known.
        behaviour: The policy to follow, likewise. It must cover the target's actions.
        gamma: The discount, in [0, 1].
        returns: How to correct for following the behaviour.
        estimator: How to learn one entry. By default it is `SampleAverage`, or `PolynomialStep` if
            the return bootstraps, because a plain mean would hardly forget its early errors.
        visits: Learn from the `"first"` visit in each episode, or from `"every"` one. By default it
            is the first, or every one if the return bootstraps.
        exploring_starts: Begin each episode anywhere, with a uniformly random action.

    Examples:
        >>> env = mc.envs.GridWorld()
        >>> target, uniform = mc.solve(env, gamma=0.9).policy, np.full((12, 4), 0.25)
        >>> run = mc.train(env, mc.OffPolicyPrediction(target, uniform, gamma=0.9), episodes=1e4)
        >>> round(float(run.v[8]), 4)
        0.6561
    """

    target: TablePolicy | NotedPolicy = attrs.field(converter=_target)
    behaviour: Policy = attrs.field(converter=_behaviour)
    gamma: float = attrs.field(kw_only=True, **DISCOUNT)
    returns: Return = attrs.field(default=WeightedIS(), validator=plays("returns"), kw_only=True)
    estimator: AnyEstimator = attrs.field(
        default=_default(SampleAverage(), PolynomialStep(0.65)),
        validator=plays("estimator"),
        kw_only=True,
    )
    visits: Visits = attrs.field(
        default=_default("first", "every"), converter=visit_rule, kw_only=True
    )
    exploring_starts: bool = attrs.field(default=False, converter=starts_rule, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not (isinstance(self.target, TablePolicy) and isinstance(self.behaviour, TablePolicy)):
            return
        target, behaviour = self.target.table, self.behaviour.table
        if len(target) != len(behaviour):
            raise ValueError(
                f"OffPolicyPrediction's target has {len(target)} states and its behaviour has "
                f"{len(behaviour)}. Give both one row for each state of the environment."
            )
        missed = target > 0
        missed[:, : behaviour.shape[1]] &= behaviour[:, : target.shape[1]] == 0
        # A function's answer matters only in the states that are reached.
        if missed.any() and self.target.origin is self.behaviour.origin is None:
            raise _not_covered(None, *np.argwhere(missed)[0])

    @property
    def python_only(self) -> str | None:
        noted = isinstance(self.target, NotedPolicy)
        return "its target is not known by row; give an array instead" if noted else None

    def in_terms_of(self, env: object, /) -> "OffPolicyPrediction":
        given = self.target.policy if isinstance(self.target, NotedPolicy) else self.target
        target = in_terms_of(env, given, as_table=True)
        return attrs.evolve(self, target=target, behaviour=in_terms_of(env, self.behaviour))

    def initial(self, n_states: int, n_actions: int, /) -> PredictionTables:
        require_size(self.target, n_states, n_actions)
        require_size(self.behaviour, n_states, n_actions)
        return PredictionTables.create(self.estimator, n_states, n_actions, self.returns.weighted)

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        wanted = out.copy()
        self.behaviour.probabilities(actions, out)
        require_stated(self.behaviour, actions)
        self.target.probabilities(actions, wanted)
        require_stated(self.target, actions)
        for i in range(len(out)):
            if out[i] == 0 and wanted[i] > 0:
                raise _not_covered(actions.scene, actions.state, actions.ids[i])

    def learn(self, memory: PredictionTables, episode: Episode, /) -> None:
        weighted, sample = self.returns.weighted, tail_sample(episode, memory.begin(episode))
        for t in range(episode.length - 1, -1, -1):
            visit = episode.visits[t]
            sample = step_back(sample, visit.reward, self.gamma)
            if visit.first_of_pair or self.visits == "every":
                memory.actions.update(self.estimator, visit.state, visit.action, sample, weighted)
            decision = decide(self.target.at_step(episode, t), memory.q, visit, memory.ratio)
            sample = corrected(sample, self.returns.correct(sample.value, decision))
            if visit.first_of_state or self.visits == "every":
                memory.update_state(self.estimator, visit, sample, weighted)

    def state_values(self, memory: PredictionTables, /) -> StateValues:
        return self.state_values_in(memory, None)

    def state_values_in(self, memory: PredictionTables, env: object, /) -> StateValues:
        return state_values(memory, self.estimator, self.returns, env, self.target, self.gamma)


def decide(wanted: FloatArray, q: FloatArray, visit: Visit, product: FloatArray) -> Decision:
    """How a target with the `wanted` probabilities sees a step, whose ratio joins `product[0]`."""
    v = 0.0
    for action in range(len(wanted)):
        v += float(wanted[action] * q[visit.state, action])
    ratio = float(wanted[visit.action]) / visit.probability if visit.action < len(wanted) else 0.0
    product[0] = min(product[0] * ratio, sums.LARGEST_RATIO)
    return Decision(ratio, float(q[visit.state, visit.action]), v)


def _not_covered(scene: object, row: int, column: int) -> ValueError:
    states, actions = labels_of(environment_of(scene))
    return ValueError(
        f"OffPolicyPrediction's behaviour never takes action {named(actions, column)} in state "
        f"{named(states, row)}, but the target does, so its value cannot be estimated. Give that "
        "action a positive probability in the behaviour."
    )
