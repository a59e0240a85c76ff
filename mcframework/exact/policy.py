"""The policy that `solve` is given, as a table for its model."""

from typing import Any

import numpy as np

from mcframework._support.labels import named
from mcframework._support.observing import observes_itself
from mcframework._support.roles import name_of
from mcframework._support.validation import policy_table
from mcframework.agents.fixed_policies import PolicyLike, TablePolicy, as_policy, in_terms_of
from mcframework.agents.fixed_policies.as_table import nothing_learned, table_by_row
from mcframework.agents.fixed_policies.function import BestAction, FunctionPolicy
from mcframework.envs.tabular.model import TabularMDP
from mcframework.exact.dynamics import Dynamics
from mcframework.exact.graph import reaches
from mcframework.protocols import BoolArray, FloatArray

_NAME = "solve's policy"


def policy_for(
    env: Any, model: TabularMDP, given: PolicyLike, horizon: int | None
) -> tuple[FloatArray, BoolArray]:
    """(S, A) probabilities, and the rows that may lead where the policy has no answer."""
    policy, shape = as_policy(given, _NAME), model.legal.shape
    if isinstance(policy, FunctionPolicy):
        if model.state_labels or not hasattr(env, "observe") or observes_itself(env):
            answers: Any = in_terms_of(model, policy, as_table=True)
            return _completed(model, answers, horizon)
        policy = _by_row(env, model, policy, getattr(given, "__self__", None))
    elif not isinstance(policy, TablePolicy):
        policy = table_by_row(policy, _NAME, model.legal, np.flatnonzero(~model.terminal).tolist())
    rows = policy.table.argmax(axis=1) if policy.from_actions else policy.table
    table = policy_table(rows, _NAME, (shape[0], shape[1]))
    for state, action in np.argwhere((table > 0) & ~model.legal):
        legal = (named(model.action_labels, a) for a in np.flatnonzero(model.legal[state]))
        raise ValueError(
            f"{_NAME} takes action {named(model.action_labels, action)} in state "
            f"{named(model.state_labels, state)} with probability {table[state, action]:g}, but it "
            f"is illegal there. Use only the actions [{', '.join(legal)}]."
        )
    return table.copy(), np.zeros(len(table), bool)


def _by_row(env: Any, model: TabularMDP, policy: FunctionPolicy, owner: Any) -> TablePolicy:
    """Without the state of each row, only a function that reads nothing but the row will do."""
    actor = policy.function
    if not (isinstance(actor, BestAction) and owner._has_rows_of(env)):
        raise TypeError(
            f"{_NAME} is in terms of states, but the model of {name_of(env)} has only rows, and "
            "nothing says which state each stands for. Solve `tabulate(env)`, or give an array."
        )
    scores = np.where(model.legal, np.nan_to_num(actor.scores), -np.inf)
    return TablePolicy.create(scores.argmax(axis=1), _NAME)


def _completed(
    model: TabularMDP, answers: TablePolicy, horizon: int | None
) -> tuple[FloatArray, BoolArray]:
    """Fill in the rows where the function failed, or raise its error if one of them matters."""
    table = answers.table.copy()
    failed = ~table.any(axis=1) | ((table > 0) & ~model.legal).any(axis=1)
    table[failed] = model.legal[failed]
    table /= table.sum(axis=1, keepdims=True)
    failed &= ~model.terminal
    if not failed.any():
        return table, failed
    chain = Dynamics.of(model, 1.0).chain(table * ~failed[:, None])
    reached = reaches(chain._replace(sources=chain.targets, targets=chain.sources), model.start > 0)
    for row in np.flatnonzero(failed if horizon else failed & reached).tolist():
        raise answers.illegal(nothing_learned(row, np.flatnonzero(model.legal[row])))
    return table, reaches(chain, failed)
