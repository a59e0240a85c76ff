"""The runs of a sweep, and tables of them."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import attrs
import numpy as np

from mcframework._support.frames import make_frame
from mcframework.protocols import FloatArray
from mcframework.results import recovery
from mcframework.results.exact_values import gap, model_of, start_value
from mcframework.results.fingerprint import is_fixed
from mcframework.results.run import Action_co, Run
from mcframework.statistics.differences import Difference, paired_difference
from mcframework.statistics.intervals import INFINITE, Range, mean_interval

if TYPE_CHECKING:
    import pandas as pd
    import typing_extensions

    Key = typing_extensions.TypeVar("Key", bound=Hashable, default=str)
else:
    Key = TypeVar("Key", bound=Hashable)


_WHILE_EXPLORING = (
    "The task has no model, so this compares the reward earned while exploring, which need not "
    "favour the better policy. To compare the policies, give each run's `act` to `compare`."
)


class _ModelOf:
    """An environment's model or None, which is built at once if the environment might change."""

    def __init__(self, env: object) -> None:
        self._env = env
        # A `model` that fails is no reason not to train. It fails again when it is needed.
        with contextlib.suppress(Exception):
            if not is_fixed(env):
                self.model = model_of(env)

    @functools.cached_property
    def model(self) -> Any:
        return model_of(self._env)


class Sweep(Mapping[Key, Sequence[Run[Action_co]]], Generic[Action_co, Key]):
    """Each agent's runs by its key, in the order of the seeds.

    In every frame the key is the column `agent`. The fields of a NamedTuple or a dataclass are
    columns too, as are the items of a plain tuple, which are called `agent_0`, `agent_1` and so on.
    """

    def __init__(
        self,
        env: object,
        runs: Mapping[Key, Sequence[Run[Action_co]]],
        failures: Mapping[tuple[Key, int], BaseException],
    ) -> None:
        self._runs, self._failures = runs, failures
        # `env` is the environment of every run, or a dictionary of each seed's.
        seeds = {run.seed for own in runs.values() for run in own}
        envs = {seed: env[seed] if isinstance(env, dict) else env for seed in seeds}
        models = {place: _ModelOf(e) for place, e in {id(e): e for e in envs.values()}.items()}
        self._models = {seed: models[id(own)] for seed, own in envs.items()}

    def __getitem__(self, key: Key) -> Sequence[Run[Action_co]]:
        if key not in self._runs:
            raise KeyError(f"The sweep has no agent {key!r}, only {list(self._runs)}.")
        return self._runs[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    def __repr__(self) -> str:
        lines = [f"<Sweep of {sum(map(len, self.values())):,} runs, {len(self.failures):,} failed"]
        for key, runs in list(self.items())[:10]:
            reward = np.mean([_final_reward(run) for run in runs] or [0])
            final = f", final reward {reward:.4g} an episode while exploring" if runs else ""
            lines.append(f"  {key}: {len(runs):,} runs{final}")
        return "\n".join(lines + [f"  and {len(self) - 10} more"] * (len(self) > 10)) + ">"

    @staticmethod
    def recover(error: BaseException | None = None) -> "Sweep[int, Any]":
        """The finished runs, from the exception that stopped a sweep; by default the last one."""
        return recovery.recover(error, Sweep)

    @property
    def failures(self) -> Mapping[tuple[Key, int], BaseException]:
        """The exception of each run that failed, by key and seed."""
        return dict(self._failures)

    def to_frame(self) -> "pd.DataFrame":
        """One row a run: `agent`, `seed`, `episodes`, `steps` and `final_reward`.

        `final_reward` is the mean total reward of the last tenth of the episodes. Where there is a
        model, `value` is the exact start value of the greedy policy (NaN if at γ 1 it never ends),
        and `gap` is its distance below the `optimum`. A prediction's `value` is its own estimate.
        """
        return _frame([(key, row) for key, rows in self._rows.items() for row in rows])

    def summary(self) -> "pd.DataFrame":
        """One row an agent: the mean over seeds, with a 95% interval from `low` to `high`.

        The figure is `value` where there is a model, with the mean `optimum` and `gap` and the
        `worst` seed's value; otherwise it is `final_reward`, which includes exploration. Each value
        is at its own agent's gamma, so compare only agents that share one.
        """
        figure, summaries = self._figure, []
        for key, rows in self._rows.items():
            values = np.array([row[figure] for row in rows] or [math.nan])
            mean = float(values.mean())
            low, high = self._interval(key, values)
            summary = {"runs": len(rows), figure: mean, "low": low, "high": high}
            if figure == "value":
                optima = [row["optimum"] for row in rows] or [math.nan]
                best = optima[0] if len(set(optima)) == 1 else float(np.mean(optima))
                summary |= {"worst": float(np.min(values)), "optimum": best, "gap": gap(best, mean)}
            summaries.append((key, summary))
        return _frame(summaries)

    def difference(self, a: Key, b: Key) -> Difference:
        """By how much agent `a` beats agent `b` in the figure of `summary`, paired by seed.

        A seed whose run failed for either agent is left out.
        """
        first, second = (
            {run.seed: row[self._figure] for run, row in zip(self[k], self._rows[k], strict=True)}
            for k in (a, b)
        )
        pairs = np.array([(first[seed], second[seed]) for seed in first if seed in second])
        if not len(pairs) or np.isnan(pairs).any():
            raise ValueError(
                f"{a!r} and {b!r} have no seed in common, or one whose `{self._figure}` is NaN, as "
                "for a policy that never ends at γ 1. Look at to_frame(), and train for longer."
            )
        difference = paired_difference(pairs[:, 0], pairs[:, 1])
        if self._figure != "value":
            return attrs.evolve(difference, notes=(*difference.notes, _WHILE_EXPLORING))
        if len(gammas := sorted({self[key][0].gamma for key in (a, b)})) > 1:
            raise ValueError(
                f"The values of {a!r} and {b!r} are for the gammas {gammas}, so their difference "
                "says nothing of which is better. Measure both at one gamma: "
                "solve(env, gamma=gamma, policy=run.greedy_policy).start_value."
            )
        return difference

    def history(self) -> "pd.DataFrame":
        """One row for each snapshot of each run, numbered by `snapshot`, as `History.to_frame`."""
        if not any(len(run.history) for runs in self.values() for run in runs):
            raise ValueError("These runs have no history. Give sweep snapshots=[...].")
        return _frame(
            [
                (key, {"seed": run.seed, "snapshot": k} | {n: c[k] for n, c in columns.items()})
                for key, runs in self.items()
                for run, columns in zip(runs, self._histories[key], strict=True)
                for k in range(len(run.history))
            ]
        )

    def _interval(self, key: Key, values: FloatArray) -> Range:
        if len(values) < 2 or np.isnan(values).any():
            return math.nan, math.nan
        if (interval := mean_interval(values)) != INFINITE or self._figure != "value":
            return interval
        # All seeds agree, but another might fall as far short as acting at random does.
        run, optimum = self[key][0], self._rows[key][0]["optimum"]
        model = self._models[run.seed].model
        uniform = model.legal / model.legal.sum(axis=1, keepdims=True)
        if math.isnan(short := optimum - start_value(model, run.gamma, uniform)):
            return INFINITE
        low, high = mean_interval(values, (short, short))
        return low, min(high, max(optimum, float(values.mean())))

    @functools.cached_property
    def _histories(self) -> dict[Key, list[dict[str, Any]]]:
        solutions: dict[Any, Any] = {}
        return {
            key: [run.history._columns(self._models[run.seed].model, solutions) for run in runs]
            for key, runs in self.items()
        }

    @functools.cached_property
    def _figure(self) -> str:
        exact = all("value" in row for rows in self._rows.values() for row in rows)
        return "value" if exact else "final_reward"

    @functools.cached_property
    def _rows(self) -> dict[Key, list[dict[str, Any]]]:
        optimum = functools.cache(start_value)

        def row(run: Run[object]) -> dict[str, Any]:
            facts = {"seed": run.seed, "episodes": run.episodes, "steps": run.steps}
            found = {**facts, "final_reward": _final_reward(run)}
            if (model := self._models[run.seed].model) is None:
                return found
            if run._result.state_values:
                starts = model.start > 0
                value, best = float(model.start[starts] @ run.v[starts]), math.nan
            else:
                value = start_value(model, run.gamma, run.greedy_policy)
                best = optimum(model, run.gamma)
            return found | {"value": value, "optimum": best, "gap": gap(best, value)}

        return {key: list(map(row, runs)) for key, runs in self.items()}


def _frame(rows: Sequence[tuple[Hashable, Mapping[str, Any]]]) -> "pd.DataFrame":
    """Each row, after the columns of its key."""
    own = dict.fromkeys(name for _, row in rows for name in row)
    keys = {key: _key_columns(key, {"agent", *own}) for key in dict(rows)}
    names = dict.fromkeys(name for columns in keys.values() for name in columns)
    leading = {name: [keys[key].get(name) for key, _ in rows] for name in names or ["agent"]}
    return make_frame(leading | {n: [row.get(n, math.nan) for _, row in rows] for n in own})


def _key_columns(key: Any, taken: set[str]) -> dict[str, object]:
    fields: dict[str, object] = {}
    if isinstance(key, tuple):
        names = getattr(key, "_fields", [f"agent_{i}" for i in range(len(key))])
        fields = dict(zip(names, key, strict=True))
    elif dataclasses.is_dataclass(type(key)):
        fields = {field.name: getattr(key, field.name) for field in dataclasses.fields(key)}
    elif attrs.has(type(key)):
        fields = attrs.asdict(key, recurse=False)
    return {"agent": key} | {f"agent_{n}" if n in taken else n: v for n, v in fields.items()}


def _final_reward(run: Run[object]) -> float:
    curve = run.curve
    last = curve.episodes > 0.9 * run.episodes
    sizes = np.diff(curve.episodes, prepend=0)
    return float(np.average(curve.reward[last], weights=sizes[last])) if last.any() else math.nan
