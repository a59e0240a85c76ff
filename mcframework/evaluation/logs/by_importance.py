"""A target's value by importance sampling, and whether a log can support that."""

import itertools
import math
from typing import Any

import numpy as np

from mcframework._support import roles
from mcframework._support.records import Records, first, read_only
from mcframework._support.validation import PROBABILITY_TOLERANCE
from mcframework.agents.fixed_policies import TablePolicy
from mcframework.agents.off_policy_prediction import OffPolicyPrediction
from mcframework.engine.fallback.components import Diverged
from mcframework.engine.program import Engine, Program
from mcframework.engine.snapshot import arrays_of, overlay
from mcframework.engine.workspace import visit_buffer
from mcframework.estimators import PolynomialStep
from mcframework.evaluation.logs.columns import TRY_THE_MODEL
from mcframework.evaluation.logs.reading import Log, Steps
from mcframework.evaluation.logs.result import UNSUPPORTED, LogEvaluation
from mcframework.evaluation.logs.targets import Target
from mcframework.evaluation.scoring import Scorer
from mcframework.protocols import Agent, BoolArray, Episode, FloatArray, IntArray, Return, Visit
from mcframework.returns import Retrace, bootstraps
from mcframework.statistics.differences import Scored

_FITTING_ROWS, _CHUNK_ROWS = 3_000_000, 1_000_000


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
    _feed(scorer, scores, steps, tails, engine)
    used = np.where(steps.last_states >= 0, tails[steps.last_states], 0.0)[steps.truncated]
    extremes = (float(used.min()), float(used.max())) if len(used) else (0.0, 0.0)
    mean = scorer.mean(scores, used=extremes)

    doubts = [reason for reason, where in mean.summary.unsupported.items() if where[0]]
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
        note = f"{UNSUPPORTED}: {doubts[0]}." + ("" if pair else f" {TRY_THE_MODEL}")
        mean = mean._replace(sampling=(math.inf, math.inf), notes=(note,))
    elif (steps.truncated & (steps.last_states < 0)).any():
        note = "Truncated episodes have no next state, so the value leaves out their tails."
        mean = mean._replace(notes=(*mean.notes, note))
    own, (terms, ratios) = scores.sums[0], scores.latest
    if returns.weighted and own.r:
        # The delta method: to first order, the weighted mean is the plain mean of these.
        terms = mean.value + ratios * (terms - mean.value) * (own.episodes / own.r)
    supported = float(mean.summary.supported[0])
    result = LogEvaluation(mean.value, mean.interval, supported, own.episodes, mean.notes)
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
    passes = min(200, 1 + _FITTING_ROWS // len(log.states))
    _feed(agent, memory, known, memory.tails, engine, passes)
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


def _feed(
    agent: Any, memory: Any, log: Steps, tails: FloatArray, engine: Engine, passes: int = 1
) -> None:
    """Show `agent` every episode, as the engine would. `tails` values their last states."""
    visits = visit_buffer(int(np.diff(log.starts).max()))
    reached, legal = np.zeros(1, np.int64), np.ones(memory.q.shape, bool)
    # A dataframe's arrays may or may not be writable, which would make two types of one.
    data = (memory, Steps._make(map(read_only, log)), tails, visits, legal, reached)
    firsts = np.searchsorted(log.starts, np.arange(0, len(log.states), _CHUNK_ROWS))
    edges = [*np.unique(firsts).tolist(), len(log.truncated)]
    program = Program(_show, {"agent": agent}, engine)
    before = {name: array.copy() for name, array in arrays_of(memory)}
    while True:
        compiled = program.bind((*data, (0, 0)), legal.shape[1])
        try:
            for span in list(itertools.pairwise(edges)) * passes:
                compiled(span) if compiled else _show(agent, *data, span)
            return
        except Diverged as error:
            _show(agent, *data, (int(reached[0]), int(reached[0]) + 1))
            program.diverged(error)
            overlay(memory, before)


def _show(
    agent: Agent[Any],
    memory: Any,
    log: Steps,
    tails: FloatArray,
    visits: Records[Visit],
    legal: BoolArray,
    reached: IntArray,
    span: tuple[int, int],
) -> None:
    for number in range(span[0], span[1]):
        reached[0], start = number, int(log.starts[number])
        length = int(log.starts[number + 1]) - start
        for t in range(length):
            state, action = int(log.states[start + t]), int(log.actions[start + t])
            reward, probability = float(log.rewards[start + t]), float(log.propensities[start + t])
            visits[t] = Visit(state, action, reward, probability, True, True, False)
        last = int(log.last_states[number])
        tail = float(tails[last]) if last >= 0 else 0.0
        steps, truncated = first(visits, length), bool(log.truncated[number])
        agent.learn(memory, Episode(steps, length, truncated, max(last, 0), tail, legal))
