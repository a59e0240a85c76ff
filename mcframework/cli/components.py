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
    "ucb": Choice(mc.UCB, "c", 1.0),
    "thompson": Choice(mc.Thompson),
}
ESTIMATORS = {
    "polynomial": Choice(lambda *power: mc.PolynomialStep(*power) if power else None, "power"),
    "constant-alpha": Choice(mc.ConstantAlpha, "alpha", 0.1),
    "sample-average": Choice(mc.SampleAverage),
    "running-variance": Choice(mc.RunningVariance),
}
RETURNS = {
    "retrace": Choice(mc.Retrace, "lam"),
    "weighted": Choice(mc.WeightedIS),
    "ordinary": Choice(mc.OrdinaryIS),
    "per-decision": Choice(mc.PerDecisionIS),
}
_EPISODIC = ("visits", "exploring_starts")
AGENTS: dict[str, tuple[Callable[..., mc.AnyAgent], str, tuple[str, ...]]] = {
    # Each class, its name for the policy, and the options that not every agent has.
    "on-policy": (mc.MonteCarloControl, "policy", _EPISODIC),
    "off-policy": (mc.OffPolicyControl, "behaviour", (*_EPISODIC, "returns", "lam")),
    "sarsa": (mc.Sarsa, "policy", ("n",)),
    "q-learning": (mc.QLearning, "behaviour", ()),
}
AGENT_OPTIONS = (
    *("agent", "policy", "estimator", "returns", "visits", "exploring_starts", "n"),
    *(c.option for c in (POLICIES | ESTIMATORS | RETURNS).values() if c.option),
)


def make_agent(args: Namespace, gamma: float, textbook: bool) -> mc.AnyAgent:
    """The agent that the options describe, with the textbook's defaults or the library's."""
    policy = _component(args, "policy", POLICIES, "epsilon-greedy" if textbook else "decaying")
    usual = "constant-alpha" if textbook else "polynomial"
    estimator = _component(
        args, "estimator", ESTIMATORS, "running-variance" if args.policy == "thompson" else usual
    )
    owners = {option: name for name, (_, _, options) in AGENTS.items() for option in options}
    given = _given(**{option: getattr(args, option) for option in owners})
    # These two policies may never take a best action, so they give no importance ratios.
    on_policy = textbook or isinstance(policy, mc.UCB | mc.Thompson)
    implied = (owners[option] for option in ("returns", "lam", "n") if option in given)
    name = args.agent or next(implied, "on-policy" if on_policy else "off-policy")
    kind, acts_by, options = AGENTS[name]
    for option in given:
        if option not in options:
            raise ValueError(
                f"--{option.replace('_', '-')} does not apply to --agent {name}. Leave it out, or "
                f"use --agent {owners[option]}."
            )
    if name == "off-policy":
        given.pop("lam", None)
        given["returns"] = _component(args, "returns", RETURNS, "retrace")
    return kind(gamma=gamma, **_given(estimator=estimator, **{acts_by: policy}), **given)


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
