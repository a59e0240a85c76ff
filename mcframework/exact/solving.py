"""`solve`, and what it means for a value to exist when episodes need not end."""

from typing import Any

import attrs
import numpy as np

from mcframework._support.labels import Listed, labels_of, named
from mcframework._support.roles import has_model, name_of
from mcframework._support.validation import not_a_class, number, whole_number
from mcframework.agents.fixed_policies import PolicyLike, TablePolicy, as_policy
from mcframework.envs.tabular.model import TabularMDP
from mcframework.exact.dynamics import REST, Dynamics
from mcframework.exact.graph import endless, heading, reaches, surely_ending, sustainable
from mcframework.exact.horizon import LONGEST_HORIZON, Induction
from mcframework.exact.linear import chain_values
from mcframework.exact.optimum import UnboundedError, improve
from mcframework.exact.policy import policy_for
from mcframework.exact.solution import Solution, solution_of
from mcframework.protocols import BoolArray, FloatArray


def solve(
    env: object,
    *,
    gamma: float,
    policy: PolicyLike | None = None,
    horizon: int | None = None,
) -> Solution:
    """The exact values of `policy`, or the optimal ones. `max_steps` is not applied.

    At γ 1 with no horizon, a return exists if the episode ends, or settles in a loop that pays
    nothing. A state that risks any other endless loop has no value: `v` is NaN there, as is `q` for
    the actions that may lead there. The optimum avoids such loops wherever it can.

    Args:
        env: An environment with a `model()` method, or anything else that `tabulate` takes. Then
            only the states that an episode can reach are solved.
        gamma: The discount, from 0 to 1.
        policy: A policy in any form. By default the optimal one is found. A function or mapping
            need not cover the states that it never reaches, whose values are then NaN.
        horizon: Count only this many steps, up to a million. The optimum then depends on the time
            left; see `Solution.with_steps_left`. It does not limit the search for a model, so a
            simulator whose states grow without bound must itself terminate.

    Raises:
        ValueError: `env` cannot be tabulated, `policy` takes an illegal action, a start state has
            no value, or the optimum is infinite in some state.

    Examples:
        >>> import mcframework as mc
        >>> uniform = [[0.25] * 4] * 12
        >>> round(mc.solve(mc.envs.GridWorld(), gamma=0.9, policy=uniform).start_value, 4)
        -0.1034
    """
    gamma = number(gamma, "solve's gamma", 0, 1)
    if horizon is not None:
        horizon = whole_number(horizon, "solve's horizon", 1, LONGEST_HORIZON)
    model = _model(env)
    observe = None if labels_of(env)[0] is not None else getattr(env, "observe", None)
    if policy is not None:
        _require_rows(env, model, policy)
    dynamics = Dynamics.of(model, gamma)
    table, unknown = (None, False) if policy is None else policy_for(env, model, policy, horizon)
    # Overflow is reported once, as a PrecisionError.
    with np.errstate(over="ignore", invalid="ignore"):
        if horizon is not None:
            induction = Induction(dynamics, table, horizon)
            return solution_of(model, observe, *induction.first_step(), horizon, induction)
        if table is None:
            table, v = _optimum(model, dynamics, gamma)
        else:
            v = _policy_values(model, dynamics, table)
            v[unknown] = np.nan
    return solution_of(model, observe, v, dynamics.action_values(v), table)


def _model(env: Any) -> TabularMDP:
    """The environment's own model, with its labels, or else the one that `tabulate` finds."""
    not_a_class(env, "solve's env")
    if not has_model(env):
        return _tabulated(env)
    model: object = env.model()
    if not isinstance(model, TabularMDP):
        raise TypeError(
            f"{type(env).__name__}.model() returned {model!r:.80}. Return a TabularMDP, or solve "
            "`tabulate(env)`."
        )
    states, actions = labels_of(env)
    if model.state_labels and not states and hasattr(env, "observe"):
        for row in np.flatnonzero(~model.terminal).tolist():
            if env.observe(model.state_labels.label(row)) != row:
                raise ValueError(
                    f"{type(env).__name__}.model() and `observe` give the state "
                    f"{named(model.state_labels, row)} different rows. In the model's outcomes, "
                    "give each state as `self.observe(state)`."
                )
    if env is model or not (states or actions):
        return model
    return attrs.evolve(
        model,
        state_labels=model.state_labels or states,
        action_labels=model.action_labels or actions,
    )


def _tabulated(env: object) -> TabularMDP:
    from mcframework.envs.tabulate.deriving import tabulate

    try:
        return tabulate(env)
    except (TypeError, ValueError) as error:
        error.add_note(
            "solve called tabulate(env), as env has no model(). To give it options, call it "
            "yourself and solve the result. `evaluate` samples a policy's value without a model."
        )
        raise


def _require_rows(env: object, model: TabularMDP, policy: PolicyLike) -> None:
    """An array means nothing where only the search for the model has numbered the states."""
    numbered = has_model(env) or labels_of(env)[0] is model.state_labels
    searched = isinstance(model.state_labels, Listed) and not numbered
    if searched and isinstance(as_policy(policy, "solve's policy"), TablePolicy):
        raise TypeError(
            f"solve's policy is an array, but the states of {name_of(env)} have no fixed rows. "
            "Give a function from a state to an action, such as `run.act`, or a mapping."
        )


def _policy_values(model: TabularMDP, dynamics: Dynamics, policy: FloatArray) -> FloatArray:
    chain = dynamics.chain(policy)
    pays = np.any((policy.T > 0) & dynamics.pays[:REST], axis=0)
    trapped = endless(chain, pays)
    undefined = reaches(chain, trapped)
    if model.start[undefined].any():
        raise ValueError(
            f"solve's policy never ends from {_listed(model, trapped)}, where rewards go on "
            "forever, and an episode can get there, so at gamma=1 it has no finite value. Use a "
            "gamma below 1 or a horizon, or change the policy there."
        )
    values = chain_values(chain, reaches(chain, pays) & ~undefined, np.zeros(model.n_states))
    return np.where(undefined, np.nan, values)


def _optimum(model: TabularMDP, dynamics: Dynamics, gamma: float) -> tuple[FloatArray, FloatArray]:
    # Where a policy can go on at no reward, `REST` takes its place, so that every policy worth
    # considering ends. With a discount they all do already.
    allowed, idle = dynamics.legal.copy(), np.zeros_like(dynamics.legal)
    if gamma == 1:
        idle = sustainable(dynamics, allowed & ~dynamics.pays)
        allowed[REST] = idle.any(axis=0)
        allowed, actions = surely_ending(dynamics, allowed)
    else:
        # Any start would do. This one still arrives from too far away for the values to tell.
        actions, _ = heading(Dynamics.of(model, 1.0), allowed)
    doomed = ~np.any(allowed, axis=0)
    try:
        if (dynamics.gains & ~allowed).any():
            # The pairs just ruled out may hide an infinite gain, which resting anywhere exposes.
            anything = dynamics.legal.copy()
            anything[REST] = True
            improve(dynamics, anything, np.full(model.n_states, model.n_actions))
        if model.start[doomed].any():
            raise ValueError(
                f"solve found no policy that surely ends from {_listed(model, doomed)}: each may "
                "be caught where it never ends and rewards go on forever. An episode can start "
                "there, so at gamma=1 there is no finite value. Use a gamma below 1 or a horizon, "
                "or add a way out."
            )
        actions, values = improve(dynamics, allowed, actions)
    except UnboundedError as error:
        raise ValueError(
            f"solve found a policy that never ends from {_listed(model, error.states)} and keeps "
            "gaining, so at gamma=1 the optimum is infinite. Use a gamma below 1 or a horizon, or "
            "take the reward out of that loop."
        ) from None

    # Where nothing more can be earned, the value is 0 rather than rounding error.
    chain = dynamics.chain(actions)
    values[~reaches(chain, chain.reward != 0)] = 0
    resting = actions == model.n_actions
    if resting.any():
        actions[resting] = heading(dynamics, idle)[0][resting]
    actions[doomed] = model.legal[doomed].argmax(axis=1)
    policy = dynamics.table(actions)[:REST].T.astype(np.float64, order="C")
    return policy, np.where(doomed, np.nan, values)


def _listed(model: TabularMDP, mask: BoolArray) -> str:
    states = np.flatnonzero(mask)
    more = f" and {len(states) - 10:,} more" if len(states) > 10 else ""
    names = ", ".join(named(model.state_labels, row) for row in states[:10])
    return f"state{'s' if len(states) > 1 else ''} {names}{more}"
