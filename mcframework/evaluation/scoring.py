"""An agent that learns nothing, and scores whole episodes: the heart of every evaluator."""

from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from mcframework._support.records import Records
from mcframework.agents.backward import corrected, step_back, tail_sample
from mcframework.agents.fixed_policies import TablePolicy, in_terms_of, require_size
from mcframework.agents.importance import multiplied
from mcframework.agents.off_policy_prediction import decide
from mcframework.agents.prediction_tables import add_sample
from mcframework.engine.streams import Streams
from mcframework.exact.outlook import Outlook
from mcframework.protocols import ActionValues, Episode, FloatArray, IntArray, Policy, Return
from mcframework.statistics import sums
from mcframework.statistics.intervals import (
    EMPTY,
    INFINITE,
    MeanReturn,
    Range,
    Rewards,
    Tails,
    mean_return,
)
from mcframework.statistics.standard_errors import summarise, unshown, without_model


class Seen(NamedTuple):
    """What all the episodes showed, whether or not they count for the target.

    Attributes:
        going: The range of the rewards of steps that went on.
        ending: The range of the rewards of steps that terminated.
        returns: The range of the plain returns.
        truncated: The number of episodes that were truncated.
        share: The sum of the discounts on their tails, each times its episode's ratio.
        largest_share: The largest such discount.
        random: Some action had a probability under 1.
    """

    going: tuple[float, float] = EMPTY
    ending: tuple[float, float] = EMPTY
    returns: tuple[float, float] = EMPTY
    truncated: int = 0
    share: float = 0.0
    largest_share: float = 0.0
    random: bool = False


class Scores(NamedTuple):
    """`latest` holds the value and ratio of the latest episodes, written round and round."""

    q: FloatArray
    counts: IntArray
    sums: Records[sums.Sums]
    seen: Records[Seen]
    latest: FloatArray
    ratio: FloatArray
    streams: Streams


@attrs.frozen
class Scorer:
    """Scores the episodes of `policy`; or, given `returns`, anyone's episodes on its behalf.

    Attributes:
        kept: The length of `Scores.latest`.
        horizon: An episode of this length has no tail.
        streams: Restarts the generator after each episode, if at all.
    """

    policy: Policy
    gamma: float
    target: TablePolicy | None = None
    returns: Return | None = None
    kept: int = 1
    horizon: int = 0
    streams: Streams = attrs.field(factory=lambda: Streams.create(None))

    def in_terms_of(self, env: object, /) -> "Scorer":
        return attrs.evolve(self, policy=in_terms_of(env, self.policy))

    def initial(self, n_states: int, n_actions: int, /) -> Scores:
        require_size(self.policy, n_states, n_actions)
        shape = (n_states, n_actions)
        return Scores(
            np.zeros(shape),
            np.zeros(shape, np.int64),
            Records(sums.Sums(), (1,)),
            Records(Seen(), (1,)),
            np.zeros((2, self.kept)),
            np.ones(1),
            self.streams,
        )

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        self.policy.probabilities(actions, out)

    def learn(self, memory: Scores, episode: Episode, /) -> None:
        going, ending, returns, truncated, share, largest_share, random = memory.seen[0]
        memory.ratio[0], sample = 1.0, tail_sample(episode, episode.last_value)
        for t in range(episode.length - 1, -1, -1):
            visit = episode.visits[t]
            if t == episode.length - 1 and not episode.truncated:
                ending = _with(ending, visit.reward, visit.reward)
            else:
                going = _with(going, visit.reward, visit.reward)
            random = random or visit.probability < 1
            sample = step_back(sample, visit.reward, self.gamma)
            if self.target is not None and self.returns is not None:
                decision = decide(self.target.at_step(episode, t), memory.q, visit, memory.ratio)
                sample = corrected(sample, self.returns.correct(sample.value, decision))

        total, ratio = memory.sums[0], float(memory.ratio[0])
        weighted = self.returns is not None and self.returns.weighted
        position = total.episodes % self.kept
        memory.latest[0, position] = sample.value if weighted else multiplied(sample)
        memory.latest[1, position] = ratio
        memory.streams.restart(total.episodes + 1, episode.length)
        total = add_sample(memory.sums, 0, sample, weighted)
        memory.sums[0] = sums.close(total, ratio, sample.plain, sample.lowest, sample.highest)
        if episode.truncated and episode.length != self.horizon:
            truncated, share = truncated + 1, share + ratio * sample.tail_share
            largest_share = max(largest_share, sample.tail_share)
        returns = _with(returns, sample.plain, sample.plain)
        memory.seen[0] = Seen(going, ending, returns, truncated, share, largest_share, random)

    def mean(
        self,
        scores: Scores,
        ahead: Outlook | None = None,
        used: Range = (0.0, 0.0),
        drew_nothing: Callable[[], bool] = lambda: False,
    ) -> MeanReturn:
        """The mean return so far.

        Args:
            scores: This scorer's memory.
            ahead: What a model allows. Without one, all the episodes show what can be earned, even
                those that do not count for the target.
            used: The range of the values that stood in for the tails of truncated episodes.
            drew_nothing: Whether every episode must be the same. It is asked only if they were.
        """
        seen, own, horizon = scores.seen[0], scores.sums[0], self.horizon or None
        summary = summarise(scores.sums.array, self.returns is not None and self.returns.weighted)
        possible = ahead.rewards if ahead else Rewards(seen.going, seen.ending)
        unseen, span, certain = possible.beyond(own.lowest, own.highest), seen.returns, False
        if ahead:
            fall, rise = unshown(summary, ahead.surprises[-1]).tolist()
            unseen = max(unseen[0], fall), max(unseen[1], rise)
            span = possible.returns(self.gamma, horizon)
            certain = ahead.start_certain or span[0] == span[1]
        else:
            summary = without_model(summary)
        certain = bool(summary.same[0]) and (certain or drew_nothing())

        # A tail may end with no further reward, and a model may be incomplete.
        ending = _with(_with(seen.ending, 0.0, 0.0), *possible.ending)
        low, high = Rewards(_with(seen.going, *possible.going), ending).returns(self.gamma, horizon)
        share = seen.share / own.r if own.r else 0.0
        if not ahead and (share > 0.5 or low == high):
            # The rewards seen so far say too little about those to come.
            low, high = INFINITE
        tails = Tails(share, seen.largest_share, (used[1] - low, high - used[0]))
        return mean_return(summary, unseen, span, tails, certain)


def _with(extremes: tuple[float, float], low: float, high: float) -> tuple[float, float]:
    lowest, highest = extremes
    return low if low < lowest else lowest, high if high > highest else highest
