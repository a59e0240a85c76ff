"""From options to an agent."""

from argparse import Namespace
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import mcframework as mc


class Choice(NamedTuple):
    """A component, with the option that gives its one number and that number's default.

    `make` gives None to leave the agent with its own default, which differs between the agents.
    """

    make: Callable[..., Any]
    option: str | None = None
    default: float | None = None


POLICIES = {
    "decaying": Choice(lambda: None),
    "epsilon-greedy": Choice(mc.EpsilonGreedy, "epsilon", 0.1),
    "softmax": Choice(mc.Softmax, "temperature", 1.0),
    "greedy": Choice(mc.Greedy),
}
ESTIMATORS = {
    "polynomial": Choice(lambda *power: mc.PolynomialStep(*power) if power else None, "power"),
    "constant-alpha": Choice(mc.ConstantAlpha, "alpha", 0.1),
    "sample-average": Choice(mc.SampleAverage),
}
RETURNS = {
    "retrace": Choice(mc.Retrace, "lam"),
    "weighted": Choice(mc.WeightedIS),
    "ordinary": Choice(mc.OrdinaryIS),
    "per-decision": Choice(mc.PerDecisionIS),
}
AGENT_OPTIONS = (
    *("agent", "policy", "estimator", "returns", "visits", "exploring_starts"),
    *(c.option for c in (POLICIES | ESTIMATORS | RETURNS).values() if c.option),
)


def make_agent(
    args: Namespace, gamma: float, textbook: bool
) -> mc.MonteCarloControl | mc.OffPolicyControl:
    """The agent that the options describe, with the textbook's defaults or the library's."""
    policy = _component(args, "policy", POLICIES, "epsilon-greedy" if textbook else "decaying")
    estimator = _component(
        args, "estimator", ESTIMATORS, "constant-alpha" if textbook else "polynomial"
    )
    shared = _given(
        gamma=gamma, estimator=estimator, visits=args.visits, exploring_starts=args.exploring_starts
    )
    corrections = [name for name in ("returns", "lam") if getattr(args, name) is not None]
    if args.agent == "on-policy" and corrections:
        raise ValueError(
            f"--{corrections[0]} does not apply to --agent on-policy. Leave it out, or use "
            "--agent off-policy."
        )
    if args.agent == "on-policy" or (textbook and not args.agent and not corrections):
        return mc.MonteCarloControl(**_given(policy=policy), **shared)
    returns = _component(args, "returns", RETURNS, "retrace")
    return mc.OffPolicyControl(**_given(behaviour=policy), returns=returns, **shared)


def _given(**settings: object) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _component(args: Namespace, role: str, choices: Mapping[str, Choice], default: str) -> Any:
    """The component that is named, or else the one whose number is given, or else `default`."""
    numbers = {
        name: getattr(args, choice.option)
        for name, choice in choices.items()
        if choice.option and getattr(args, choice.option) is not None
    }
    chosen = getattr(args, role) or next(iter(numbers), default)
    for name in numbers:
        if name != chosen:
            raise ValueError(
                f"--{choices[name].option} does not apply to --{role} {chosen}. Leave it out, or "
                f"use --{role} {name}."
            )
    number = numbers.get(chosen, choices[chosen].default)
    return choices[chosen].make() if number is None else choices[chosen].make(number)
