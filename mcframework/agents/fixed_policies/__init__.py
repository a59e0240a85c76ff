"""Every form in which a fixed policy can be given, as a component.

An array is indexed by row and column. A function, a mapping or a pandas object is in the user's
own states and actions. `as_policy` reads the form, and `in_terms_of` fits it to an environment.
"""

import sys
from collections.abc import Mapping
from typing import Any, TypeAlias, cast

import attrs
from numpy.typing import ArrayLike

from mcframework._support import roles
from mcframework._support.labels import Listed, key
from mcframework.agents.fixed_policies.as_table import legal_table, table_of_answers
from mcframework.agents.fixed_policies.blind import BlindPolicy, blind
from mcframework.agents.fixed_policies.function import (
    BoundFunction,
    Entries,
    FunctionPolicy,
    PolicyFunction,
    keeps_no_state,
)
from mcframework.agents.fixed_policies.table import TablePolicy, require_size
from mcframework.protocols import Policy

__all__ = [
    "PolicyFunction",
    "PolicyLike",
    "TablePolicy",
    "as_policy",
    "in_terms_of",
    "require_size",
]

PolicyLike: TypeAlias = ArrayLike | PolicyFunction | Mapping[Any, object] | Policy
"""A fixed policy: an (S, A) array of probabilities or an (S,) array of actions; a function, a
mapping or a pandas Series from states to actions or to `{action: probability}`; a DataFrame of
probabilities with states for its index and actions for its columns; or a `Policy` that ignores
what has been learned."""

_FEW_STATES = 50_000
"""Up to here, asking a function about every state is much quicker than compiling it."""


def as_policy(policy: PolicyLike, name: str) -> Policy:
    """A policy in any of its forms, as a component."""
    if isinstance(policy, TablePolicy | FunctionPolicy | BoundFunction | BlindPolicy):
        return policy
    if (pd := sys.modules.get("pandas")) and isinstance(policy, pd.Series | pd.DataFrame):
        policy = _from_pandas(policy, name)
    if isinstance(policy, Mapping):
        if hasattr(policy, "__missing__"):
            return FunctionPolicy(policy.__getitem__, name)
        entries = {key(s): dict(a) if isinstance(a, Mapping) else a for s, a in policy.items()}
        return FunctionPolicy(Entries(entries, name), name, steady=True)
    if roles.role_of(policy) == "agent":
        raise TypeError(
            f"{name} is the agent {roles.name_of(policy)}, which holds nothing that it has "
            "learned. Train it, and give `run.act`."
        )
    if hasattr(policy, "probabilities"):
        roles.require(policy, "policy", name)
        return blind(cast("Policy", policy), name)
    if callable(policy):
        roles.require_function_of_state(policy, name)
        # `Run.act` and `Solution.act` read tables that never change.
        owner = getattr(policy, "__self__", None)
        ours = hasattr(owner, "_actor") and policy == owner.act  # type: ignore[union-attr]
        return FunctionPolicy(owner._actor() if ours else policy, name, steady=ours)  # type: ignore[union-attr]
    return TablePolicy.create(policy, name)


def in_terms_of(env: Any, policy: Policy, *, as_table: bool = False) -> Policy:
    """`policy`, ready to act in `env`.

    A function becomes a table where each row's state is known and its answers cannot change, or
    where the caller needs one.
    """
    if isinstance(policy, TablePolicy) and hasattr(env, "renumbered"):
        raise TypeError(
            f"{policy.name} is a table, but a Simulator numbers its states afresh in each run. "
            "Give a function from a state to an action, such as `run.act`."
        )
    if not isinstance(policy, FunctionPolicy):
        return policy
    bound = policy.bound_to(env)
    states = bound.states
    if states is None or not (as_table or bound.steady) or hasattr(env, "renumbered"):
        return bound
    listed = isinstance(states, Listed)
    known = len(states) == env.n_states and (not listed or keeps_no_state(env))
    # Without a model, the legal actions may differ within a row. So no table can stand for such a
    # target afterwards, and no answer can be remembered.
    varies = bound.yields and not roles.has_model(env)
    if known and (not varies if as_table else listed or len(states) <= _FEW_STATES):
        if bound.yields:
            return legal_table(bound, states, env)
        return table_of_answers(bound, states, env.n_actions)
    return attrs.evolve(bound, steady=False) if varies else bound


def _from_pandas(policy: Any, name: str) -> dict[Any, object]:
    if policy.ndim == 2 and {"state", "action"} <= set(policy.columns):
        raise ValueError(
            f"{name} has the columns {list(policy.columns)}, but a frame's columns must be actions "
            "and its index states. For one action a state, give frame.set_index('state')['action']"
            "; for probabilities, frame.pivot(index='state', columns='action', values=...)."
        )
    for axis in policy.axes:
        if axis.has_duplicates:
            twice = axis[axis.duplicated()].tolist()[0]
            raise ValueError(f"{name} lists {twice!r} twice. Give each state and action once.")
    # `pivot` and `unstack` leave NaN for the actions that a state never takes.
    found = policy.dropna().to_dict() if policy.ndim == 1 else policy.fillna(0).to_dict("index")
    return cast("dict[Any, object]", found)
