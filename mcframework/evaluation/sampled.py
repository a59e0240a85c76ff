"""`evaluate`: a policy's mean return, by sampling."""

import math
from typing import Any, TypeVar

import attrs
import numpy as np

from mcframework._support import validation
from mcframework._support.progress import progress_bar
from mcframework._support.purity import reach
from mcframework._support.records import read_only
from mcframework.agents.fixed_policies import PolicyLike, TablePolicy, as_policy
from mcframework.agents.fixed_policies.function import FunctionPolicy, keeps_no_state
from mcframework.engine.program import Engine
from mcframework.engine.session import LONGEST_EPISODE, Session
from mcframework.engine.streams import Streams
from mcframework.evaluation.scoring import Scorer
from mcframework.exact.outlook import outlook
from mcframework.protocols import Environment, FloatArray, Policy
from mcframework.statistics.intervals import MeanReturn, score_sides
from mcframework.training.setup import Setup

State = TypeVar("State")

DEFAULT_EPISODES = 10_000
MAX_STEPS_FOR_PRECISION = 10_000_000_000
"""A precision that would take more steps than this is refused, unless `episodes` caps the work."""

MAX_RETURNS = 10_000_000
"""The most returns that an evaluation keeps, which take 80 MB."""

_STEPS_TO_SEE_VARIATION = 1_000_000
_BATCH = 1 << 16


@attrs.frozen
class Evaluation:
    """A policy's value from the start states, as sampled.

    Attributes:
        value: The mean discounted return; of a truncated episode, only what it earned counts.
        interval: A 95% interval for the value. It allows for skew, for rare outcomes and for the
            tails of truncated episodes, and is infinite where the episodes support no other.
        episodes: The number of episodes played.
        truncated: The share of them that were truncated.
        notes: Why the interval is wider than sampling alone would make it.
        returns: The discounted return of each episode, in order, up to the first 10 million.
    """

    value: float
    interval: tuple[float, float]
    episodes: int
    truncated: float
    notes: tuple[str, ...]
    returns: FloatArray = attrs.field(factory=lambda: np.zeros(0), repr=False, eq=False)


def evaluate(
    env: Environment[State],
    policy: PolicyLike,
    *,
    gamma: float,
    episodes: float | None = None,
    precision: float | None = None,
    horizon: int | None = None,
    start: object = None,
    seed: int | None = None,
    max_steps: int | None = None,
    engine: Engine = "auto",
) -> Evaluation:
    """Estimate a policy's value by following it.

    Args:
        env: The task. It needs no model.
        policy: The policy in any form, such as `run.act` or a table.
        gamma: The discount.
        episodes: How many to play: 10,000 by default. With `precision`, the most to play.
        precision: Play until sampling error makes the interval at most this wide on each side.
            At least 10,000 are played, unless `episodes` is less.
        horizon: Count only this many steps, and nothing after them. It replaces any time limit.
        start: As in `train`: the value is then that of this state.
        seed: The same seed gives the same result.
        max_steps: As in `train`.
        engine: As in `train`.

    Examples:
        >>> uniform = np.full((12, 4), 0.25)
        >>> result = mc.evaluate(mc.envs.GridWorld(), uniform, gamma=0.9, precision=0.002, seed=0)
        >>> round(result.value, 2)
        -0.1
    """
    cap = None if episodes is None else validation.whole_number(episodes, "episodes", 1)
    goal = cap or DEFAULT_EPISODES
    if precision is not None:
        precision = validation.number(precision, "precision", 0, above=True)
        goal = min(goal, DEFAULT_EPISODES)
    name = "evaluate's policy"
    trial = Trial(env, policy, name, gamma, horizon, seed, max_steps, engine, start=start)
    while True:
        mean = trial.play(goal)
        side, steps = max(mean.sampling), trial.session.steps
        if precision is None or side <= precision or goal == cap:
            return trial.result(mean)
        if side == math.inf:
            if steps >= _STEPS_TO_SEE_VARIATION:
                return trial.result(mean)
            growth = min(10, 1.05 * _STEPS_TO_SEE_VARIATION / steps)
        else:
            # The allowance for a jump shrinks as 1 / n, and the rest as its square root.
            plain = score_sides(float(mean.summary.error[0]), goal, goal, (0, 0))[0]
            growth = plain * plain * (1 / precision - 1 / side) / precision + side / precision
            if cap is None and growth * steps > MAX_STEPS_FOR_PRECISION:
                raise ValueError(
                    f"precision is {precision}, which would take about {growth * goal:.0e} "
                    "episodes. Ask for less, or pass episodes to set the most that you will wait "
                    "for."
                )
        goal = int(min(1.05 * growth * goal + 1, 10 * goal, cap or 10 * goal))


class _PairedSession(Session):
    def __init__(self, env: Any, agent: Scorer, rng: "np.random.Generator", *rest: Any) -> None:
        super().__init__(env, attrs.evolve(agent, streams=Streams.create(rng)), rng, *rest)


class Trial:
    """One policy being followed. `paired` trials with one seed draw alike in every episode."""

    def __init__(
        self,
        env: Any,
        policy: PolicyLike,
        name: str,
        gamma: float,
        horizon: int | None,
        seed: int | None,
        max_steps: int | None,
        engine: Engine,
        paired: bool = False,
        start: object = None,
    ) -> None:
        if horizon is not None:
            horizon = validation.whole_number(horizon, "horizon", 1, LONGEST_EPISODE)
            if max_steps is not None and validation.whole_number(max_steps, "max_steps") < horizon:
                raise ValueError(
                    f"max_steps is {max_steps}, which would stop episodes before the horizon of "
                    f"{horizon}. Leave max_steps out."
                )
        gamma = validation.number(gamma, "gamma", 0, 1)
        scorer = Scorer(as_policy(policy, name), gamma, kept=_BATCH, horizon=horizon or 0)
        kind = _PairedSession if paired else Session
        setup = Setup(env, seed, horizon or max_steps, start)
        self.session = setup.session(kind, scorer, engine)
        self._seed, self._given = setup.seed, (scorer.policy, env)
        bound = self.session.agent.policy
        table = bound.table if isinstance(bound, TablePolicy) else None
        self._ahead = outlook(setup.modelled, table, gamma, horizon)
        self._returns: list[FloatArray] = []

    def play(self, goal: int) -> MeanReturn:
        """Go on until `goal` episodes are finished, and give their mean."""
        session = self.session
        with progress_bar(goal, "episodes") as report:
            while (done := session.episodes) < goal:
                first = done % _BATCH
                count = min(goal - done, _BATCH - first) if done < MAX_RETURNS else goal - done
                for _ in session.run(done + count, None):
                    report(session.episodes)
                if done < MAX_RETURNS:
                    self._returns.append(session.memory.latest[0, first : first + count].copy())
        scorer: Scorer = session.agent
        return scorer.mean(session.memory, self._ahead, drew_nothing=self._drew_nothing)

    def result(self, mean: MeanReturn) -> Evaluation:
        """The episodes so far, whose mean is `mean`."""
        episodes, returns = self.session.episodes, np.concatenate(self._returns)[:MAX_RETURNS]
        truncated = self.session.memory.seen[0].truncated / episodes
        return Evaluation(
            mean.value, mean.interval, episodes, truncated, mean.notes, read_only(returns)
        )

    def _drew_nothing(self) -> bool:
        """Whether the only draws were the loop's one a step, each for a choice of one action.

        Code that could draw from another source, or remember an earlier episode, may have done so.
        """
        scores, alone = self.session.memory, np.random.default_rng(self._seed)
        bits: Any = alone.bit_generator
        if len(first := scores.streams.first):
            bits.advance(int(first[2]))
            same = bool((Streams.create(alone).words == first[:2]).all())
        else:
            same = bits.advance(self.session.steps).state == self.session.rng.bit_generator.state
        return same and not scores.seen[0].random and _is_pure(*self._given)


def _is_pure(policy: Policy, env: object) -> bool:
    if isinstance(policy, FunctionPolicy):
        steady = policy.is_pure(None)
    else:
        steady = isinstance(policy, TablePolicy) or reach([policy], ["probabilities"]).pure
    return steady and keeps_no_state(env)
