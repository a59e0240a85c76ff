"""`evaluate_log`: a policy's value from someone else's episodes."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

import attrs
from numpy.typing import ArrayLike

from mcframework._support import roles, validation
from mcframework.agents.fixed_policies import PolicyFunction
from mcframework.engine.program import Engine
from mcframework.evaluation.logs.by_importance import by_importance
from mcframework.evaluation.logs.by_model import ModelValue
from mcframework.evaluation.logs.columns import LogColumns
from mcframework.evaluation.logs.counts import Counts
from mcframework.evaluation.logs.numbering import spelling_notes
from mcframework.evaluation.logs.reading import Log, read_log
from mcframework.evaluation.logs.result import LogEvaluation
from mcframework.evaluation.logs.targets import read_target
from mcframework.protocols import Return
from mcframework.returns import WeightedIS
from mcframework.statistics.differences import Scored


def evaluate_log(
    frame: object,
    target: ArrayLike | PolicyFunction | Mapping[Any, object],
    *,
    gamma: float,
    method: Literal["importance", "model"] = "importance",
    returns: Return = WeightedIS(),  # noqa: B008
    engine: Engine = "auto",
    **columns: Unpack[LogColumns],
) -> LogEvaluation:
    """Estimate the value of `target` from logged episodes.

    Args:
        frame: A pandas, polars or pyarrow frame with one row a step, in any order.
        target: A table or an array of actions, for states and actions that are numbers from 0. For
            any others, a function or dictionary from a state to an action or to
            `{action: probability}`.
        gamma: The discount.
        method: Importance sampling needs the behaviour's true probabilities. The model that the
            log's counts imply needs none, and is usually far more precise, but is right only if
            the state hides nothing.
        returns: How importance sampling corrects for the logged behaviour.
        engine: As in `train`.
        **columns: The names of the log's columns, as `LogColumns` lists them.

    Examples:
        >>> env = mc.envs.GridWorld()
        >>> log = mc.collect(env, np.full((12, 4), 0.25), episodes=100_000, seed=0)
        >>> round(mc.evaluate_log(log, mc.solve(env, gamma=0.9).policy, gamma=0.9).value, 4)
        0.6561
    """
    gamma = validation.number(gamma, "gamma", 0, 1)
    log = read_for(method, returns, frame, columns)
    return estimate(log, target, "evaluate_log's target", gamma, returns, engine)[0]


def read_for(method: str, returns: Return, frame: object, columns: LogColumns) -> Log:
    """The log, with its propensities only if `method` is importance sampling."""
    roles.require(returns, "returns", "returns")
    sampling = validation.option(method, "method", ("importance", "model")) == "importance"
    if not (sampling or isinstance(returns, WeightedIS)):
        raise ValueError(
            f'returns is {roles.name_of(returns)}, but method="model" weights no returns. Leave '
            "one of them out."
        )
    return read_log(frame, columns, propensities=sampling)


def estimate(
    log: Log, given: object, name: str, gamma: float, returns: Return, engine: Engine, kept: int = 1
) -> tuple[LogEvaluation, Scored | ModelValue]:
    """A target's value by the method that `log` was read for, and what pairs it with another."""
    target = read_target(log, given, name)
    pairing: Scored | ModelValue
    if len(log.steps.propensities):
        result, pairing = by_importance(log, target, gamma, returns, engine, kept)
    else:
        counts = Counts(log.steps, target.table.shape)
        pairing = ModelValue(log.steps, counts, target.table, gamma)
        result = pairing.report(counts, log.states, target.actions)
    notes = result.notes + spelling_notes(log.states, target.actions)
    return attrs.evolve(result, notes=notes), pairing
