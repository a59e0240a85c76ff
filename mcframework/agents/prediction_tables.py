"""What a prediction agent remembers, and what that says about each state."""

import math
from typing import NamedTuple

import numpy as np

from mcframework._support.records import Records
from mcframework._support.roles import name_of
from mcframework.agents.backward import Sample
from mcframework.agents.fixed_policies import TablePolicy
from mcframework.agents.importance import RatioTables, multiplied
from mcframework.exact.outlook import outlook
from mcframework.protocols import (
    AnyEstimator,
    Episode,
    FloatArray,
    HasValue,
    IntArray,
    Return,
    StateValues,
    Visit,
)
from mcframework.returns import bootstraps
from mcframework.statistics import sums
from mcframework.statistics.standard_errors import (
    MIN_EPISODES,
    standard_error,
    summarise,
    unshown,
    without_model,
)


class PredictionTables(NamedTuple):
    """Estimates of each action, and of each state in a table of one column.

    `tails` values the states in which episodes are truncated. The last two hold one number each:
    the importance ratio of the steps that the backward pass has covered, and the size of the
    largest reward in any truncated episode.
    """

    actions: RatioTables
    states: RatioTables
    spreads: Records[sums.Sums]
    tails: FloatArray
    ratio: FloatArray
    tail_reward: FloatArray

    @staticmethod
    def create(
        estimator: AnyEstimator, n_states: int, n_actions: int, weighted: bool
    ) -> "PredictionTables":
        states = RatioTables.create(estimator, n_states, 1, weighted)
        return PredictionTables(
            RatioTables.create(estimator, n_states, n_actions, weighted),
            states,
            Records(sums.Sums(), (n_states,)),
            states.tables.q[:, 0].copy(),
            np.ones(1),
            np.zeros(1),
        )

    @property
    def q(self) -> FloatArray:
        return self.actions.tables.q

    @property
    def counts(self) -> IntArray:
        return self.actions.tables.counts

    @property
    def estimates(self) -> Records[HasValue]:
        return self.actions.tables.estimates

    def begin(self, episode: Episode) -> float:
        """Get ready for a backward pass, and give the value of the episode's tail."""
        self.ratio[0] = 1.0
        if not episode.truncated:
            return 0.0
        largest = float(self.tail_reward[0])
        for t in range(episode.length):
            largest = max(largest, abs(episode.visits[t].reward))
        self.tail_reward[0] = largest
        return float(self.tails[episode.last_state])

    def update_state(
        self, estimator: AnyEstimator, visit: Visit, sample: Sample, weighted: bool
    ) -> None:
        """Learn from the sample of a visit's state, unless an exploring start chose its action."""
        if visit.forced:
            return
        state = visit.state
        weight = self.states.update(estimator, state, 0, sample, weighted)
        added = add_sample(self.spreads, state, sample, weighted)
        if not visit.first_of_state:
            self.spreads[state] = added
            return
        ratio = float(self.ratio[0])
        self.spreads[state] = sums.close(added, ratio, sample.plain, sample.lowest, sample.highest)
        # A mean that fed on its own early errors would shed them only as a small power of n, so
        # the tails of truncated episodes come from an average that forgets faster.
        target = sample.value if weighted else multiplied(sample)
        counted = min(added.episodes + 1, int(self.states.tables.counts[state, 0]))
        step = min(1.0, weight / math.sqrt(max(1, counted)))
        self.tails[state] += step * (target - self.tails[state])


def add_sample(records: Records[sums.Sums], row: int, sample: Sample, weighted: bool) -> sums.Sums:
    """A record with one more sample, whose ratio either weights it or multiplies it."""
    value = sample.value if weighted else multiplied(sample)
    weight = sums.weigh(records, row, sample.log_ratio) if weighted else 1.0
    size = max(abs(sample.value), abs(sample.plain))
    return sums.add(records[row], value, weight, sample.tail_share, size)


def state_values(
    memory: PredictionTables,
    estimator: AnyEstimator,
    returns: Return | None = None,
    env: object = None,
    policy: object = None,
    gamma: float = 1.0,
) -> StateValues:
    """Each state's value under `policy`, with its standard error wherever that can be trusted."""
    seen, totals = memory.states.tables.counts[:, 0] > 0, memory.spreads.array
    v = np.where(seen, memory.states.tables.q[:, 0], np.nan)
    summary = summarise(totals, returns is not None and returns.weighted)
    error, same = standard_error(without_model(summary), 0.0), summary.same
    table = policy.table if isinstance(policy, TablePolicy) else None
    enough = (summary.supported >= MIN_EPISODES).any()
    if enough and (ahead := outlook(env, table, gamma)):
        unseen = np.maximum(totals["lowest"] - ahead.lowest, ahead.highest - totals["highest"])
        unseen = np.maximum(unseen, unshown(summary, ahead.surprises[:-1].max(axis=1)))
        error, same = standard_error(summary, unseen), same & ~ahead.certain

    with np.errstate(all="ignore"):
        # A tail is wrong by at most twice the largest return, seen or made of such rewards.
        tail = 2 * np.fmax(totals["largest"].max(), memory.tail_reward[0] / (1 - gamma))
        share = totals["tail_share"] / totals["n"]
        unfinished = (share * tail > error / 4) | (share > 0.01)
    doubts = {
        f"{name_of(returns)} bootstraps, so use an importance-sampling return": seen
        & (returns is not None and bootstraps(returns)),
        **summary.unsupported,
        f"{name_of(estimator)} does not give the plain mean, so use SampleAverage": (
            np.abs(v - summary.mean) > 1e-7 * totals["largest"]
        ),
        "episodes were truncated and the error of their estimated tails is unknown, so raise "
        "max_steps": unfinished,
        "every return was the same, so a rare outcome may be missing, which only more episodes "
        "or a model could show": same,
    }
    notes, trusted = [], seen
    for reason, doubted in doubts.items():
        if count := int((trusted & doubted).sum()):
            notes.append(f"No standard error for {count:,} of the states visited: {reason}.")
        trusted = trusted & ~doubted
    return StateValues(v, np.where(trusted, error, np.nan), tuple(notes))
