"""A run's tables at chosen points of its training, and how far each was from the exact answer."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mcframework._support.frames import make_frame
from mcframework._support.labels import Span, all_of, labels_of
from mcframework._support.records import read_only
from mcframework._support.roles import name_of
from mcframework.protocols import BoolArray, FloatArray, IntArray, Labels
from mcframework.results.exact_values import gap, model_of, solved, start_value
from mcframework.results.identity import components_of

if TYPE_CHECKING:
    import pandas as pd

    from mcframework.results.run import Run


class History:
    """What `train(..., snapshots=[...])` kept. Each entry is the run that stopped there.

    Attributes:
        episodes: (K,): the episodes finished at each snapshot.
        steps: (K,): the steps taken by then.
        q: (K, S, A): `Run.q` at each; NaN where nothing had been learned.
        counts: (K, S, A): `Run.counts` at each.

    Examples:
        >>> agent = mc.OffPolicyControl(gamma=0.9)
        >>> run = mc.train(mc.envs.GridWorld(), agent, episodes=900, snapshots=[0, 900], seed=0)
        >>> run.history.to_frame()["value"].round(4).tolist()
        [-0.1034, 0.6561]
    """

    def __init__(self, run: "Run[object]") -> None:
        kept = run._result.history or empty_history(0, run.counts.shape)
        self.episodes: IntArray = read_only(kept["episodes"])
        self.steps: IntArray = read_only(kept["steps"])
        self.q: FloatArray = read_only(kept["q"])
        self.counts: IntArray = read_only(kept["counts"])
        self._asked: IntArray = kept["asked"]
        self._run = run

    def __len__(self) -> int:
        return len(self.episodes)

    def __repr__(self) -> str:
        return f"<History of {len(self):,} snapshots>"

    def to_frame(self, env: object = None) -> "pd.DataFrame":
        """One row a snapshot: `episodes` and `steps`, and more where there is a model.

        `value` is the greedy policy's exact value from the model's own start (NaN if at γ 1 it
        never ends), and `gap` is its distance below the `optimum`. `q_error` is the root mean
        square distance of `q` from the optimal Q, over the entries updated so far, which are the
        share `visited` of all. A prediction has only the last two, measured against the Q of its
        policy.

        Args:
            env: The model to measure against, by default the run's environment. Give it for a
                run that was loaded without one, or as `tabulate(env)` for a simulator.
        """
        if env is not None and model_of(env) is None:
            raise TypeError(f"env is {name_of(env)}, which has no model. Give tabulate(env).")
        return make_frame(self._columns(model_of(self._run._env if env is None else env), {}))

    def _columns(self, model: Any, solutions: dict[Any, Any]) -> dict[str, Any]:
        """`solutions` keeps each optimum for other runs."""
        run, columns = self._run, dict[str, Any](episodes=self.episodes, steps=self.steps)
        if model is None:
            return {name: column.copy() for name, column in columns.items()}
        q, predicts = _in_model(run, self.q, model), run._result.state_values is not None
        if predicts and run._agent is None:
            raise ValueError(
                "A file does not hold the policy that a prediction followed. Compare `history.q` "
                "with solve(env, gamma=gamma, policy=policy).q."
            )
        policy = components_of(run._env, run._agent)["policy"] if predicts else None
        key = (model, run.gamma, id(policy))
        if key not in solutions:
            solutions[key] = solved(model, run.gamma, policy)
        exact = solutions[key]
        if not predicts:
            best = exact.start_value if exact else math.nan
            values = list(_greedy_values(q, model, run.gamma))
            gaps = [gap(best, value) for value in values]
            columns |= {"value": values, "optimum": [best] * len(q), "gap": gaps}
        live = model.legal & ~model.terminal[:, None]
        errors = q[:, live] - (exact.q[live] if exact else math.nan)
        seen = ~np.isnan(q[:, live])
        with np.errstate(invalid="ignore"):
            mean_square = np.square(errors).sum(axis=1, where=seen) / seen.sum(axis=1)
        columns |= {"q_error": np.sqrt(mean_square), "visited": seen.mean(axis=1)}
        return {name: np.array(column) for name, column in columns.items()}


def empty_history(length: int, shape: tuple[int, ...]) -> dict[str, Any]:
    """The arrays of a history. `asked` is each snapshot's point, in the column of its unit."""
    return {
        "episodes": np.zeros(length, np.int64),
        "steps": np.zeros(length, np.int64),
        "asked": np.full((length, 2), -1),
        "q": np.full((length, *shape), np.nan),
        "counts": np.zeros((length, *shape), np.int64),
    }


def greedy(q: FloatArray, legal: BoolArray) -> FloatArray:
    """The policy that shares ties among the best entries, or is uniform in a row of NaN."""
    best = q == np.fmax.reduce(q, axis=1, keepdims=True)
    chosen = np.where(best.any(axis=1, keepdims=True), best, legal)
    policy: FloatArray = chosen / chosen.sum(axis=1, keepdims=True)
    return policy


def _greedy_values(tables: FloatArray, model: Any, gamma: float) -> Iterator[float]:
    """The exact value of each table's greedy policy, which is solved only when it changes."""
    before, value = None, math.nan
    for policy in (greedy(table, model.legal) for table in tables):
        if before is None or not np.array_equal(policy, before):
            before, value = policy, start_value(model, gamma, policy)
        yield value


def _in_model(run: "Run[object]", q: FloatArray, model: Any) -> FloatArray:
    """Tables with the model's rows and columns, since a simulator's run numbers its own."""
    (states, actions), shape = labels_of(model), (model.n_states, model.n_actions)
    try:
        rows = _places(run.state_labels, q.shape[1], states, shape[0])
        columns = _places(run.action_labels, q.shape[2], actions, shape[1])
    except KeyError as error:
        raise ValueError(
            f"The run's tables, of the shape {q.shape[1:]}, do not fit the model's {shape}. "
            f"{error.args[0]} Give the model of the run's own environment."
        ) from None
    moved = np.full((len(q), *shape), np.nan)
    moved[:, np.array(rows, int)[:, None], columns] = q[:, : len(rows), : len(columns)]
    return moved


def _places(
    own: Labels[Any] | None, length: int, theirs: Labels[Any] | None, size: int
) -> Sequence[int]:
    """Where each of a run's `length` rows or columns is among a model's `size`."""
    if own is None and length != size:
        raise KeyError("They have no labels to match.")
    if own is None or own is theirs:
        return range(size)
    return [(theirs or Span(size)).number(label) for label in all_of(own)]
