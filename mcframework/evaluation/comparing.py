"""`compare`: several policies on the same episodes, so that their luck cancels."""

from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, overload

import numpy as np

from mcframework._support import validation
from mcframework._support.frames import make_frame
from mcframework.agents.fixed_policies import PolicyLike
from mcframework.engine.program import Engine
from mcframework.evaluation.logs.by_model import ModelValue
from mcframework.evaluation.logs.columns import LogColumns
from mcframework.evaluation.logs.estimating import estimate, read_for
from mcframework.evaluation.logs.result import LogEvaluation
from mcframework.evaluation.sampled import DEFAULT_EPISODES, MAX_RETURNS, Evaluation, Trial
from mcframework.protocols import Environment, Return
from mcframework.returns import WeightedIS
from mcframework.statistics.differences import Difference, Scored
from mcframework.statistics.intervals import INFINITE
from mcframework.training.setup import chosen_seed

if TYPE_CHECKING:
    import pandas as pd

Name = TypeVar("Name", bound=Hashable)
Result = TypeVar("Result", Evaluation, LogEvaluation)
State = TypeVar("State")


class Comparison(Mapping[Name, Result]):
    """Each policy's result by its name, as `evaluate` or `evaluate_log` gives it."""

    def __init__(self, results: Mapping[Name, tuple[Result, Scored | ModelValue]]) -> None:
        self._results: Mapping[Name, tuple[Result, Any]] = results

    def __getitem__(self, name: Name) -> Result:
        return self._entry(name)[0]

    def __iter__(self) -> Iterator[Name]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        lines: list[str] = []
        for name, own in self.items():
            low, high = own.interval
            lines.append(f"  {name}: {own.value:.4g} in ({low:.4g}, {high:.4g})")
            lines += [f"    {note}" for note in own.notes]
        return "\n".join([f"<Comparison of {len(self):,} policies", *lines]) + ">"

    def difference(self, a: Name, b: Name) -> Difference:
        """The value of policy `a` less that of `b`, with an interval that pairs their episodes."""
        (one, scores), (other, others) = self._entry(a), self._entry(b)
        if a == b:
            return Difference(0.0, (0.0, 0.0))
        value, notes = one.value - other.value, tuple(dict.fromkeys(one.notes + other.notes))
        if INFINITE in (one.interval, other.interval):
            return Difference(value, INFINITE, notes)
        return Difference(value, scores.difference(others), notes)

    def to_frame(self) -> "pd.DataFrame":
        """One row a policy: its name, and its `value` with a 95% interval from `low` to `high`."""
        low, high = zip(*(own.interval for own in self.values()), strict=True)
        values = [own.value for own in self.values()]
        return make_frame({"policy": list(self), "value": values, "low": low, "high": high})

    def _entry(self, name: Name) -> tuple[Result, Any]:
        if name not in self._results:
            raise KeyError(f"The comparison has no policy {name!r}, only {list(self)}.")
        return self._results[name]


@overload
def compare(  # type: ignore[overload-overlap]
    env_or_log: Environment[State],
    policies: Mapping[Name, PolicyLike],
    *,
    gamma: float,
    episodes: float | None = None,
    seed: int | None = None,
    horizon: int | None = None,
    start: object = None,
    max_steps: int | None = None,
    engine: Engine = "auto",
) -> Comparison[Name, Evaluation]: ...


@overload
def compare(
    env_or_log: object,
    policies: Mapping[Name, object],
    *,
    gamma: float,
    seed: int | None = None,
    method: Literal["importance", "model"] | None = None,
    returns: Return | None = None,
    engine: Engine = "auto",
    **columns: Unpack[LogColumns],
) -> Comparison[Name, LogEvaluation]: ...


def compare(
    env_or_log: Any,
    policies: Mapping[Name, Any],
    *,
    gamma: float,
    episodes: float | None = None,
    seed: int | None = None,
    horizon: int | None = None,
    start: object = None,
    max_steps: int | None = None,
    method: Literal["importance", "model"] | None = None,
    returns: Return | None = None,
    engine: Engine = "auto",
    **columns: Unpack[LogColumns],
) -> Comparison[Name, Any]:
    """Estimate the values of several policies, and the differences between them.

    In an environment, every policy's nth episode draws the same random numbers. On a log, every
    policy is judged by the same episodes.

    Args:
        env_or_log: A task, as for `evaluate`, or a frame, as for `evaluate_log`.
        policies: Each policy by its name, in any form that those functions take.
        gamma: The discount.
        episodes: How many each policy plays: 10,000 by default, and at most 10 million.
        seed: The same seed gives the same result.
        horizon: As in `evaluate`.
        start: As in `train`.
        max_steps: As in `train`.
        method: As in `evaluate_log`.
        returns: As in `evaluate_log`.
        engine: As in `train`.
        **columns: As in `evaluate_log`.

    Examples:
        >>> env = mc.envs.GridWorld()
        >>> best = mc.solve(env, gamma=0.9).policy
        >>> policies = {"careful": 0.9 * best + 0.025, "hasty": 0.8 * best + 0.05}
        >>> low, high = mc.compare(env, policies, gamma=0.9).difference("careful", "hasty").interval
        >>> low > 0
        True
    """
    if not isinstance(policies, Mapping) or not policies:
        raise TypeError(
            f"compare's policies is {policies!r:.60}. Give a dictionary of policies by name, such "
            'as {"old": old, "new": new}.'
        )
    gamma = validation.number(gamma, "gamma", 0, 1)
    called = {name: f"compare's policy {name!r}" for name in policies}
    results: dict[Name, Any] = {}
    # A frame has its columns as attributes, but they cannot be called.
    if any(callable(getattr(env_or_log, member, None)) for member in ("reset", "step")):
        _refuse({"method": method, "returns": returns, **columns}, "an environment")
        goal = DEFAULT_EPISODES if episodes is None else episodes
        goal, seed = validation.whole_number(goal, "episodes", 1, MAX_RETURNS), chosen_seed(seed)
        for name, policy in policies.items():
            options = gamma, horizon, seed, max_steps, engine
            trial = Trial(env_or_log, policy, called[name], *options, paired=True, start=start)
            result = trial.result(mean := trial.play(goal))
            results[name] = result, Scored(mean, result.returns, np.ones(1))
        return Comparison(results)

    live = {"episodes": episodes, "horizon": horizon, "start": start, "max_steps": max_steps}
    _refuse(live, "a log")
    returns = WeightedIS() if returns is None else returns
    log = read_for("importance" if method is None else method, returns, env_or_log, columns)
    kept = len(log.steps.truncated)
    for name, policy in policies.items():
        results[name] = estimate(log, policy, called[name], gamma, returns, engine, kept)
    return Comparison(results)


def _refuse(arguments: Mapping[str, object], given: str) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise TypeError(
                f"compare was given {given}, which has no use for {name}. Leave it out."
            )
