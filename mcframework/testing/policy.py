"""The laws of a policy."""

import functools

import numpy as np
from hypothesis.strategies import SearchStrategy

from mcframework._support import validation
from mcframework._support.records import read_only
from mcframework.agents.monte_carlo_control import MonteCarloControl
from mcframework.agents.rehearsal import Rehearsal, check_fields
from mcframework.estimators import RunningVariance
from mcframework.protocols import ActionValues, AnyEstimator, FloatArray, Policy
from mcframework.testing import strategies
from mcframework.testing.failures import Broken, for_all, require_role, trying
from mcframework.testing.runs import check_engines
from mcframework.testing.tasks import varied_task

_EXAMPLES = 200


def check_policy(
    policy: Policy,
    *,
    n_states: int = 8,
    n_actions: int = 8,
    estimator: AnyEstimator | None = None,
    compiled: bool = True,
) -> None:
    """Check that `policy` keeps the laws of `Policy`.

    For any legal set, counts and episode, and any values up to 1e9 in size, ties included, it must
    write every entry of `out` with probabilities that sum to 1, leave its inputs alone, and give
    the same answer each time. A policy that samples is given the same draws each time.

    Args:
        policy: The policy to check.
        n_states: States are below this, for a policy that has a table of its own.
        n_actions: Actions are below this.
        estimator: The one whose estimates the policy reads; by default, `RunningVariance`.
        compiled: Also check that it runs the same compiled. A policy that cannot be compiled
            passes, with a `NotCompiledWarning`.

    Raises:
        AssertionError: A law is broken. The message gives the smallest failing case found.

    Examples:
        >>> mc.testing.check_policy(mc.Softmax(0.5), compiled=False)
    """
    n_states = validation.whole_number(n_states, "n_states", 1)
    n_actions = validation.whole_number(n_actions, "n_actions", 1)
    require_role(policy, "policy")
    estimator = estimator or RunningVariance()
    require_role(estimator, "estimator")
    cases = strategies.action_values(n_states=n_states, n_actions=n_actions, estimator=estimator)
    agent = MonteCarloControl(gamma=0.9, policy=policy, estimator=estimator)
    with trying(policy, lambda: "no `estimator=` that keeps this field was passed to the check"):
        check_fields(agent)
    check_probabilities(policy, cases)
    if compiled:
        check_engines(policy, varied_task(n_states, n_actions), agent)


def check_probabilities(policy: Policy, cases: SearchStrategy[ActionValues]) -> None:
    """The laws of the method `probabilities`, which agents have too."""
    answers: list[tuple[ActionValues, FloatArray]] = []

    def law(actions: ActionValues) -> None:
        with trying(policy, lambda: _in_words(actions)):
            out = _ask(policy, actions, np.nan)
            # A second answer on a finite background tells a NaN from an entry left alone.
            again = _ask(policy, actions, -1.0)
            _check_written(out, again)
            _check_distribution(out)
            _check_same(out, again)
            answers.append((actions, out))

    for_all(cases, law, _EXAMPLES)
    # A policy that counts its own calls may change too rarely for two in a row to show it.
    for actions, out in sorted(answers, key=lambda answer: len(answer[0].ids)):
        with trying(policy, functools.partial(_in_words, actions)):
            _check_same(out, _ask(policy, actions, np.nan))


def _ask(policy: Policy, actions: ActionValues, background: float) -> FloatArray:
    ids, values, counts = actions.ids.copy(), actions.values.copy(), actions.counts.copy()
    shown = actions._replace(ids=read_only(ids), values=read_only(values), counts=read_only(counts))
    shown = shown._replace(scene=Rehearsal(actions.memory, seed=actions.episode))
    out = np.full(len(ids), background)
    try:
        policy.probabilities(shown, out)
    except ValueError as error:
        if "read-only" in str(error):
            raise Broken("writes to its input, which is read-only. Work on a copy.") from error
        raise
    if not all(map(np.array_equal, (ids, values, counts), actions[1:4])):
        raise Broken("writes to its input, which is read-only. Work on a copy.")
    return out


def _check_written(out: FloatArray, again: FloatArray) -> None:
    unwritten = np.flatnonzero(np.isnan(out) & ~np.isnan(again))
    if len(unwritten):
        raise Broken(
            f"does not write out[{unwritten[0]}], or reads it first. `out` arrives holding "
            "anything, so set every entry in place, zeros too: `out[:] = ...`."
        )


def _check_distribution(out: FloatArray) -> None:
    given = f"gave the probabilities {out.tolist()}"
    if not np.isfinite(out).all():
        raise Broken(f"{given}, which are not finite. Look for an overflow, or for 0 / 0.")
    if (out < 0).any():
        raise Broken(f"{given}, of which one is negative.")
    if abs(out.sum() - 1) > validation.PROBABILITY_TOLERANCE:
        raise Broken(f"{given}, which sum to {out.sum():g}, not 1.")


def _check_same(out: FloatArray, again: FloatArray) -> None:
    if not np.array_equal(out, again):
        raise Broken(
            f"is not pure: the same input gave {out.tolist()} and then {again.tolist()}. Draw "
            "only from `actions.rng`, and take the time from `actions.episode`."
        )


def _in_words(actions: ActionValues) -> str:
    return (
        f"legal actions {actions.ids.tolist()} with values {actions.values.tolist()} and counts "
        f"{actions.counts.tolist()}, in state {actions.state} and episode {actions.episode}"
    )
