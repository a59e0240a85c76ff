"""The laws of a return."""

import functools
import math

import numpy as np
from hypothesis import strategies as st

from mcframework._support import validation
from mcframework.agents.off_policy_control import OffPolicyControl
from mcframework.policies import EpsilonGreedy
from mcframework.protocols import Correction, Decision, Return
from mcframework.testing import strategies
from mcframework.testing.failures import Broken, for_all, require_role, trying
from mcframework.testing.runs import check_engines
from mcframework.testing.tasks import varied_task

_EXAMPLES = 100


def check_return(returns: Return, *, exact_up_to: float = 2.0, compiled: bool = True) -> None:
    """Check that `returns` keeps the laws of `Return`.

    For any ratio from 0 to 1e6 it must give a finite `Correction` whose ratio is not negative, the
    same each time, and no lower for a better return. Where the estimates are already right, it
    must keep them right: averaged over the behaviour's actions, its ratio must be 1, and its ratio
    times its value must be the state's value under the target.

    Args:
        returns: The return to check.
        exact_up_to: The largest importance ratio for which the averages must be right. For a
            return that accepts a bias by capping its ratios, give the cap.
        compiled: Also check that it runs the same compiled. A return that cannot be compiled
            passes, with a `NotCompiledWarning`.

    Raises:
        AssertionError: A law is broken. The message gives the smallest failing case found.

    Examples:
        >>> mc.testing.check_return(mc.Retrace(), compiled=False)
    """
    largest = validation.number(exact_up_to, "exact_up_to", 1, 1e6)
    require_role(returns, "returns")
    with trying(returns, lambda: "reading `weighted`"):
        if not isinstance(returns.weighted, bool | np.bool_):
            raise Broken(f"has weighted = {returns.weighted!r}. Make it True or False.")
    value, ratio = strategies.values(), st.sampled_from([1.0, 0.0]) | st.floats(1e-6, 1e6)
    steps = st.tuples(value, st.builds(Decision, ratio, value, value))
    for_all(steps, lambda step: _check_step(returns, *step), _EXAMPLES)
    ratios = st.sampled_from([0.0, 1.0]) | st.floats(0.01, 1)
    states = st.tuples(ratios, st.floats(1, largest), value, value)
    for_all(states, functools.partial(_check_averages, returns), _EXAMPLES)
    if compiled:
        agent = OffPolicyControl(gamma=0.9, behaviour=EpsilonGreedy(1.0), returns=returns)
        check_engines(returns, varied_task(n_actions=2), agent)


def _check_step(returns: Return, target: float, decision: Decision) -> None:
    with trying(returns, lambda: f"correct({target}, {decision})"):
        first, again, better = (returns.correct(target + more, decision) for more in (0, 0, 1))
        if not isinstance(first, Correction):
            raise Broken(f"returned {first!r}. Return Correction(value, ratio).")
        if not math.isfinite(first.value) or not 0 <= first.ratio < math.inf:
            raise Broken(f"gave {first}. Keep both finite, and the ratio not negative.")
        if first != again:
            raise Broken(f"is not pure: the same input gave {first} and then {again}.")
        if better.value < first.value - 1e-12 * max(map(abs, (target, *decision, first.value))):
            raise Broken(f"gave {first}, but the lower {better} for a return that is 1 higher.")


def _check_averages(returns: Return, state: tuple[float, float, float, float]) -> None:
    """A state with two actions, whose ratios lie on either side of 1."""
    ratios, q = np.array(state[:2]), np.array(state[2:])
    if 1 in ratios:
        ratios[:], share = 1, 0.5
    else:
        share = (1 - ratios[0]) / (ratios[1] - ratios[0])
    behaviour = np.array([1 - share, share])
    target = behaviour * ratios
    v = float(target @ q)
    case = f"values {q.tolist()}, behaviour {behaviour.tolist()} and target {target.tolist()}"
    with trying(returns, lambda: f"two actions with {case}"):
        decisions = map(Decision, ratios.tolist(), q.tolist(), (v, v))
        values, factors = np.array([returns.correct(each.q, each) for each in decisions]).T
        means = {"ratio": (behaviour @ factors, 1.0), "value": (behaviour @ (factors * values), v)}
        for name, (mean, right) in means.items():
            if abs(mean - right) > 1e-9 * max(1.0, *np.abs(q) * (name == "value")):
                raise Broken(
                    f"is biased: its mean {name} is {mean}, not {right}. Apply the importance "
                    "ratio exactly once; if it is capped on purpose, pass the cap as exact_up_to."
                )
