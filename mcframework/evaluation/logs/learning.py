"""`learn_from_log`: a better policy, as far as a log supports one."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

import attrs
import numpy as np

from mcframework._support import validation
from mcframework._support.frames import make_frame
from mcframework._support.labels import Listed
from mcframework.evaluation.logs.by_model import ModelValue
from mcframework.evaluation.logs.columns import LogColumns
from mcframework.evaluation.logs.counts import Counts, values
from mcframework.evaluation.logs.numbering import spelling_notes
from mcframework.evaluation.logs.reading import Steps, read_log
from mcframework.evaluation.logs.result import LogEvaluation
from mcframework.protocols import BoolArray, FloatArray, IntArray
from mcframework.statistics.standard_errors import MIN_EPISODES

if TYPE_CHECKING:
    import pandas as pd

HELD_OUT = 0.2
"""The share of episodes that judge the policy, and so take no part in choosing it."""

MIN_STEPS = 10
"""The fewest steps that must have taken an action, in a state, for it to be chosen there."""

MARGIN = 0.3
"""An action with the logged share p must beat the behaviour by this times ln(1/p) standard errors.

The rarer an action, the more rivals it has for a lucky mean, and the more it would displace.
"""

_AS_LOGGED = -1
_MOST_ROUNDS = 50


@attrs.frozen(eq=False)
class LearnedPolicy:
    """A policy learned from a log, and its value on episodes that it did not learn from.

    Attributes:
        value: Its value from the log's start states, in the model of the held-out episodes. It is
            NaN if they hold none of its first steps.
        interval: A 95% interval. It is infinite where those episodes cannot support one.
        logged_value: The value of the logged behaviour, in the same model.
        changes: Each state in which the policy departs from the logged behaviour, with its action.
        episodes: The number of episodes that were held out.
        notes: Why the interval is infinite, or wider than sampling alone would make it.
    """

    value: float
    interval: tuple[float, float]
    logged_value: float
    changes: list[tuple[Any, Any]] = attrs.field(repr=False)
    episodes: int
    notes: tuple[str, ...]
    _table: FloatArray = attrs.field(repr=False)
    _counts: IntArray = attrs.field(repr=False)
    _states: Listed[Any] = attrs.field(repr=False)
    _actions: Listed[Any] = attrs.field(repr=False)

    def policy(self, state: Any) -> dict[Any, float]:
        """The probability of each action. A new state takes them as often as the whole log did."""
        row = self._states.get(state)
        shares = self._table[-1 if row is None else row]
        return {self._actions.label(a): float(shares[a]) for a in np.flatnonzero(shares).tolist()}

    def to_frame(self) -> "pd.DataFrame":
        """A row for each logged state and action, with its `probability` and its logged `count`."""
        rows, columns = np.nonzero(self._counts)
        return make_frame(
            {
                "state": [self._states.label(row) for row in rows.tolist()],
                "action": [self._actions.label(column) for column in columns.tolist()],
                "probability": self._table[rows, columns],
                "count": self._counts[rows, columns],
            }
        )

    def _preferences(self) -> tuple[Callable[[Any], int | None], Listed[Any], IntArray]:
        """What chooses among the legal actions where those of `policy` are not among them."""
        return self._states.get, self._actions, self._counts


def learn_from_log(
    log: object, *, gamma: float, seed: int = 0, **columns: Unpack[LogColumns]
) -> LearnedPolicy:
    """Learn a policy that departs from the logged behaviour only where the log supports it.

    Four episodes in five fit a model, in which policy iteration starts from the logged behaviour.
    A state changes to one action only if that was taken there ten times or more, and beats the
    behaviour by a margin that grows with its standard error and its rarity. The other episodes give
    the value.

    As with `evaluate_log(method="model")`, the state must hide nothing that the behaviour acted on.

    Args:
        log: A pandas, polars or pyarrow frame with one row a step. It needs no propensities.
        gamma: The discount.
        seed: Chooses the episodes to hold out. Picking the best of several seeds would make the
            value optimistic.
        **columns: The names of the log's columns, as `LogColumns` lists them.

    Examples:
        >>> log = mc.collect(mc.envs.GridWorld(), np.full((12, 4), 0.25), episodes=500, seed=0)
        >>> learned = mc.learn_from_log(log, gamma=0.9)
        >>> round(learned.value, 4), learned.policy(0)
        (0.6561, {3: 1.0})
    """
    gamma = validation.number(gamma, "gamma", 0, 1)
    rng = np.random.default_rng(validation.whole_number(seed, "seed"))
    steps, states, actions, *_ = read_log(log, columns, propensities=False)
    episodes, (n_states, n_actions) = len(steps.truncated), (len(states), len(actions))
    if episodes < 2:
        raise ValueError(
            "The log has one episode, so none can be held out to judge the policy. Split it into "
            "many, and mark each as truncated."
        )
    held = rng.permutation(episodes) < HELD_OUT * episodes
    choices = _improve(_select(steps, ~held), (n_states, n_actions), gamma)
    judged, logged_value = _judge(_select(steps, held), choices, gamma, states, actions)
    notes = tuple(f"Of the held-out episodes: {n[0].lower()}{n[1:]}" for n in judged.notes)

    pairs = steps.states * n_actions + steps.actions
    counts = np.bincount(pairs, minlength=n_states * n_actions).reshape(n_states, n_actions)
    # The last row is for states in which the log took no step.
    shares = np.vstack([counts, np.zeros(n_actions)])
    shares[~shares.any(axis=1)] = counts.sum(axis=0)
    table = _follow(np.append(choices, _AS_LOGGED), shares / shares.sum(axis=1, keepdims=True))
    changed = np.flatnonzero(choices != _AS_LOGGED).tolist()
    changes = [(states.label(row), actions.label(choices[row])) for row in changed]
    if not changes:
        notes += ("No action is clearly better, so the policy keeps to the logged behaviour.",)
    notes += spelling_notes(states, actions)
    return LearnedPolicy(
        judged.value,
        judged.interval,
        logged_value,
        changes,
        judged.episodes,
        notes,
        table,
        counts,
        states,
        actions,
    )


def _select(steps: Steps, episodes: BoolArray) -> Steps:
    lengths = np.diff(steps.starts)
    kept = np.repeat(episodes, lengths)
    return steps._replace(
        starts=np.append(0, lengths[episodes].cumsum()),
        states=steps.states[kept],
        actions=steps.actions[kept],
        rewards=steps.rewards[kept],
        truncated=steps.truncated[episodes],
        last_states=steps.last_states[episodes],
    )


def _follow(choices: IntArray, behaviour: FloatArray) -> FloatArray:
    """The policy that takes each state's choice, and `behaviour` where there is none."""
    chosen = choices[:, None]
    return np.where(chosen == _AS_LOGGED, behaviour, chosen == np.arange(behaviour.shape[1]))


def _improve(steps: Steps, shape: tuple[int, int], gamma: float) -> IntArray:
    """Each state's action, by policy iteration in which an action must beat its own noise."""
    counts = Counts(steps, shape)
    n, behaviour = counts.table, counts.behaviour()
    deviations = steps.rewards - counts.rewards[counts.outcomes]
    variances = np.bincount(counts.outcomes, deviations**2) / counts.sizes
    eligible = (n >= MIN_STEPS) & (behaviour < 1)
    margins = -MARGIN * np.log(np.where(eligible, behaviour, 1.0))
    choices, met = np.full(len(n), _AS_LOGGED), set[bytes]()
    while eligible.any() and choices.tobytes() not in met and len(met) < _MOST_ROUNDS:
        met.add(choices.tobytes())
        policy = counts.completed(_follow(choices, behaviour), gamma)
        gains, errors = _advantages(counts, variances, values(counts.chain(policy, gamma)), gamma)
        scores = np.where(eligible, gains - margins * errors, 0.0)
        choices = np.where(scores.max(axis=1) > 0, scores.argmax(axis=1), _AS_LOGGED)
        choices[counts.trapped(_follow(choices, behaviour), gamma)] = _AS_LOGGED
    return choices


def _advantages(
    counts: Counts, variances: FloatArray, v: FloatArray, gamma: float
) -> tuple[FloatArray, FloatArray]:
    """(S, A): by how much each action beats the behaviour, and the standard error of that.

    `variances` are those of each outcome's rewards.
    """
    n, behaviour = counts.table, counts.behaviour()
    samples = counts.rewards + counts.ahead(v, gamma)
    q = counts.expected(samples)
    squares = n * counts.expected((samples - q.ravel()[counts.pairs]) ** 2 + variances)
    # A few steps can agree by luck, so each state borrows some of the whole log's variance.
    free = (n - 1).clip(0).sum(axis=1, keepdims=True)
    borrowed = MIN_EPISODES * squares.sum() / max(1, free.sum())
    pooled = (squares.sum(axis=1, keepdims=True) + borrowed) / (free + MIN_EPISODES)
    of_q = np.maximum(pooled, squares / (n - 1).clip(1)) / n.clip(1)
    of_gain = (1 - 2 * behaviour) * of_q + (behaviour**2 * of_q).sum(axis=1, keepdims=True)
    rounding = 1e-12 * (behaviour * np.abs(q)).sum(axis=1, keepdims=True) + 1e-150
    gains = q - (behaviour * q).sum(axis=1, keepdims=True)
    return gains, np.sqrt(of_gain.clip(0)) + rounding


def _judge(
    steps: Steps, choices: IntArray, gamma: float, states: Listed[Any], actions: Listed[Any]
) -> tuple[LogEvaluation, float]:
    """The value of `choices`, and that of the behaviour."""
    # Where the policy keeps to the behaviour, every logged step speaks for it, whichever action it
    # took. So those steps count as one more action, and rare actions leave no gaps.
    extra = len(actions)
    columns = np.where(choices == _AS_LOGGED, extra, choices)
    steps = steps._replace(actions=np.where(choices[steps.states] < 0, extra, steps.actions))
    counts = Counts(steps, (len(choices), extra + 1))
    model = ModelValue(steps, counts, 1.0 * (columns[:, None] == np.arange(extra + 1)), gamma)
    # The other episodes took each chosen action, so the behaviour avoids none of them.
    model.gaps.avoided = 0.0
    logged = values(counts.chain(counts.completed(counts.behaviour(), gamma), gamma))
    return model.report(counts, states, actions), float(counts.start @ logged)
