"""A target's value by importance sampling, and whether a log can support that."""

import math

import numpy as np

from mcframework._support import roles
from mcframework._support.validation import PROBABILITY_TOLERANCE
from mcframework.agents.fixed_policies import TablePolicy
from mcframework.agents.off_policy_prediction import OffPolicyPrediction
from mcframework.engine.program import Engine
from mcframework.estimators import PolynomialStep
from mcframework.evaluation.logs.columns import TRY_THE_MODEL
from mcframework.evaluation.logs.feeding import feed
from mcframework.evaluation.logs.numbering import spelling_notes
from mcframework.evaluation.logs.reading import Log, Steps
from mcframework.evaluation.logs.result import LogEvaluation
from mcframework.evaluation.logs.targets import Target
from mcframework.evaluation.scoring import Scorer
from mcframework.protocols import FloatArray, Return
from mcframework.returns import Retrace, bootstraps
from mcframework.statistics.differences import Scored
from mcframework.statistics.intervals import Rewards, mean_return
from mcframework.statistics.standard_errors import summarise, without_model

_FITTING_ROWS = 3_000_000


def by_importance(
    log: Log, target: Target, gamma: float, returns: Return, engine: Engine, kept: int = 1
) -> tuple[LogEvaluation, Scored]:
    """The target's value by importance sampling, and the scores of the last `kept` episodes."""
    steps, shape = log.steps, target.table.shape
    policy = TablePolicy.create(target.table, "The target")
    scorer = Scorer(policy, gamma, policy, returns, kept)
    scores, tails = scorer.initial(*shape), np.zeros(shape[0])
    if bootstraps(returns) or (steps.last_states >= 0).any():
        scores.q[:], tails = _fit(steps, policy, gamma, engine)
    feed(scorer, scores, steps, tails, engine)
    used = np.where(steps.last_states >= 0, tails[steps.last_states], 0.0)[steps.truncated]
    extremes = (float(used.min()), float(used.max())) if len(used) else (0.0, 0.0)
    summary = without_model(summarise(scores.sums.array, returns.weighted))
    # The episodes that do not count for the target still show what can be earned.
    seen, own = scores.seen[0], scores.sums[0]
    unseen = Rewards(seen.going, seen.ending).beyond(own.lowest, own.highest)
    left_out = scores.tails(gamma, None, None, extremes)
    mean = mean_return(summary, unseen, seen.returns, left_out, certain=False)

    doubts = [reason for reason, where in summary.unsupported.items() if where[0]]
    if bootstraps(returns):
        doubts.append(
            f"{roles.name_of(returns)} bootstraps and its bias is unknown, so use WeightedIS"
        )
    if pair := _unsupported_pair(steps, target.table):
        doubts.insert(
            0,
            f"the behaviour never takes the action {target.actions.label(pair[1])!r} in state "
            f"{log.states.label(pair[0])!r}, but the target does",
        )
    if doubts:
        note = f"The log cannot support an interval: {doubts[0]}."
        note += "" if pair else f" {TRY_THE_MODEL}"
        mean = mean._replace(sampling=(math.inf, math.inf), notes=(note,))
    elif (steps.truncated & (steps.last_states < 0)).any():
        note = "Truncated episodes have no next state, so the value leaves out their tails."
        mean = mean._replace(notes=(*mean.notes, note))
    notes = (*mean.notes, *spelling_notes(log.states, target.actions))
    supported, (terms, ratios) = float(summary.supported[0]), scores.latest
    if returns.weighted and own.r:
        # The delta method: to first order, the weighted mean is the plain mean of these.
        terms = mean.value + ratios * (terms - mean.value) * (own.episodes / own.r)
    result = LogEvaluation(mean.value, mean.interval, supported, own.episodes, notes)
    return result, Scored(mean, terms, ratios)


def _fit(
    log: Steps, policy: TablePolicy, gamma: float, engine: Engine
) -> tuple[FloatArray, FloatArray]:
    """The target's action and state values, as far as the log shows them."""
    agent = OffPolicyPrediction(
        policy,
        policy,
        gamma=gamma,
        estimator=PolynomialStep(),
        returns=Retrace(1.0),
        visits="every",
    )
    memory = agent.initial(*policy.table.shape)
    # Where the last state is unknown, no tail can be added.
    known = log._replace(truncated=log.last_states >= 0)
    feed(agent, memory, known, memory.tails, engine, min(200, 1 + _FITTING_ROWS // len(log.states)))
    return memory.q, (policy.table * memory.q).sum(axis=1)


def _unsupported_pair(log: Steps, target: FloatArray) -> tuple[int, int] | None:
    """A state that the target reaches, where other actions' propensities already sum to 1."""
    pairs = log.states * target.shape[1] + log.actions
    least = np.full(target.shape, np.inf)
    np.minimum.at(least.ravel(), pairs, log.propensities)
    unseen = np.isinf(least)
    complete = np.where(unseen, 0, least).sum(axis=1) >= 1 - PROBABILITY_TOLERANCE
    missed = unseen & (target > 0) & complete[:, None]
    if not missed.any():
        return None
    # The target reaches a step if it could have taken every earlier step of the episode.
    departs = target.ravel()[pairs] == 0
    departures = departs.cumsum() - departs
    reached = departures == np.repeat(departures[log.starts[:-1]], np.diff(log.starts))
    states = log.states[reached]
    states = states[missed.any(axis=1)[states]]
    return (int(states[0]), int(missed[states[0]].argmax())) if len(states) else None
