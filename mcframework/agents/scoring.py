"""An agent that learns nothing, and scores whole episodes: the heart of both evaluators."""

import math
from typing import NamedTuple

import attrs
import numpy as np

from mcframework.agents import spread, uncertainty
from mcframework.agents.backward import Sample, backward, corrected
from mcframework.agents.fixed import TablePolicy, in_terms_of, require_size
from mcframework.agents.prediction import decide
from mcframework.protocols import (
    ActionValues,
    Episode,
    FloatArray,
    IntArray,
    Policy,
    Return,
    Visit,
)
from mcframework.records import Records

LOWEST, HIGHEST, TRUNCATED = range(3)


class Scores(NamedTuple):
    """`totals` holds the extreme returns from any step, and the number of episodes cut short."""

    q: FloatArray
    counts: IntArray
    spreads: Records[spread.Spread]
    totals: FloatArray
    ratio: FloatArray


@attrs.frozen
class Scorer:
    """Scores the episodes of `policy`; or, given `returns`, anyone's episodes on its behalf."""

    policy: Policy
    gamma: float
    target: TablePolicy | None = None
    returns: Return | None = None

    def _in_terms_of(self, env: object) -> "Scorer":
        return attrs.evolve(self, policy=in_terms_of(env, self.policy))

    def initial(self, n_states: int, n_actions: int, /) -> Scores:
        require_size(self.policy, n_states, n_actions)
        shape = (n_states, n_actions)
        return Scores(
            np.zeros(shape),
            np.zeros(shape, np.int64),
            Records(spread.Spread(), (1,)),
            np.zeros(3),
            np.ones(1),
        )

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        self.policy.probabilities(actions, out)

    def learn(self, memory: Scores, episode: Episode, /) -> None:
        memory.ratio[0] = 1.0
        sample = backward(self, memory, episode, episode.last_value)
        weighted = self.returns is not None and self.returns.weighted
        sums = spread.add(memory.spreads[0], sample, weighted)
        memory.spreads[0] = spread.close(sums, float(memory.ratio[0]))
        memory.totals[TRUNCATED] += episode.truncated

    def _learn_step(self, memory: Scores, episode: Episode, visit: Visit, sample: Sample) -> Sample:
        memory.totals[LOWEST] = min(memory.totals[LOWEST], sample.value)
        memory.totals[HIGHEST] = max(memory.totals[HIGHEST], sample.value)
        if self.target is None or self.returns is None:
            return sample
        decision = decide(self.target, memory.q, visit, memory.ratio)
        return corrected(sample, self.returns.correct(sample.value, decision))


class Verdict(NamedTuple):
    """A mean return, the half-width that sampling alone gives it, and its whole 95% interval."""

    value: float
    half_width: float
    interval: tuple[float, float]
    notes: tuple[str, ...]


def verdict(
    scores: Scores, weighted: bool = False, tails: tuple[float, float] = (0.0, 0.0)
) -> Verdict:
    """What the scores say. `tails` is the range of the values that stood in for cut tails."""
    from scipy.special import stdtrit

    sums, summary = scores.spreads[0], uncertainty.summarise(scores.spreads.array, weighted)
    value, effective = float(summary.mean[0]), float(summary.effective[0])
    if not effective > 1:
        note = "One episode cannot show the spread of returns, so the interval is infinite."
        return Verdict(value, math.inf, (-math.inf, math.inf), (note,))
    half, notes = float(stdtrit(effective - 1, 0.975) * summary.error[0]), []
    lowest, highest = float(scores.totals[LOWEST]), float(scores.totals[HIGHEST])
    if sums.xx == 0 and sums.varied:
        # The rule of three: an outcome not seen in n trials has a chance below 3 / n.
        half += 3 / effective * (highest - lowest or 1.0)
        notes.append("Every return was the same, so the interval allows for a rare outcome unseen.")
    low, high = value - half, value + half
    share = sums.tail_share / sums.n
    if share > 0.5 or (share > 0.01 and lowest == highest):
        low, high = -math.inf, math.inf
        notes.append("Too much of the return lies beyond the time limit for any interval to hold.")
    elif share > 0:
        # A tail is taken to lie among the returns seen, which themselves lack their tails.
        low += share * (lowest / (1 - share) - tails[1])
        high += share * (highest / (1 - share) - tails[0])
        if high - low > 2.1 * half:
            notes.append(
                "Episodes were cut short, so the interval is widened to cover their tails."
            )
    return Verdict(value, half, (low, high), tuple(notes))
