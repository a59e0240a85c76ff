"""What a call of `train` or `sweep` asks for, checked before anything is played."""

import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from mcframework._support import validation
from mcframework.engine.program import Engine

MAX_SNAPSHOTS = 1_000_000


class Options(TypedDict, total=False):
    """The keywords of both functions, for their overloads."""

    episodes: float | None
    steps: float | None
    start: object
    max_steps: int | None
    engine: Engine
    snapshots: Iterable[float] | None
    checkpoint: str | os.PathLike[str] | None
    checkpoint_seconds: float
    progress: bool


class Totals(NamedTuple):
    """The counts at which a run is to stop, including those of any run that it resumes."""

    episodes: int | None = None
    steps: int | None = None

    @property
    def unit(self) -> str:
        """What snapshots and the progress bar count."""
        return "steps" if self.episodes is None else "episodes"


class Plan(NamedTuple):
    """The options of a run. `snapshots` are in order."""

    totals: Totals = Totals()
    snapshots: Sequence[int] = ()
    start: object = None
    max_steps: int | None = None
    engine: Engine = "auto"
    checkpoint: Path | None = None
    checkpoint_seconds: float = 0.0

    @staticmethod
    def checked(
        episodes: float | None,
        steps: float | None,
        snapshots: Iterable[float] | None,
        start: object,
        max_steps: int | None,
        engine: Engine,
        checkpoint: str | os.PathLike[str] | None,
        checkpoint_seconds: float,
        resume: object = None,
    ) -> "Plan":
        """The plan for these arguments."""
        if episodes is None and steps is None:
            raise ValueError("No budget was given. Pass episodes=10_000 or steps=1_000_000, say.")
        totals = Totals(_total(episodes, "episodes", resume), _total(steps, "steps", resume))
        points = [] if snapshots is None else _points(snapshots)
        if points:
            _check_last(points[-1], totals, getattr(resume, totals.unit, 0))
        path = None if checkpoint is None else Path(checkpoint).expanduser()
        seconds = validation.number(checkpoint_seconds, "checkpoint_seconds", 0)
        return Plan(totals, points, start, max_steps, engine, path, seconds)


def _total(budget: float | None, unit: str, resume: object) -> int | None:
    done: int = getattr(resume, unit, 0)
    return None if budget is None else done + validation.whole_number(budget, unit, 0, 2**62)


def _points(snapshots: Iterable[float]) -> list[int]:
    """People space them with `np.linspace` or `np.logspace`, so each is rounded."""
    if isinstance(snapshots, str) or not isinstance(snapshots, Iterable):
        raise TypeError(f"snapshots is {snapshots!r}. Give a list, such as range(0, 1001, 100).")
    given = list(itertools.islice(snapshots, MAX_SNAPSHOTS + 1))
    if len(given) > MAX_SNAPSHOTS:
        raise ValueError(f"snapshots has over {MAX_SNAPSHOTS:,} points, too many. Give fewer.")
    points = {validation.number(point, "A snapshot", 0) for point in given}
    if points - {0, 1} and max(points) <= 1:
        raise ValueError(
            f"snapshots is {snapshots!r:.80}, but they are counts of episodes or steps, not shares "
            "of the budget. Multiply them by the budget."
        )
    return sorted(set(map(round, points)))


def _check_last(point: int, totals: Totals, first: int) -> None:
    if None not in totals:
        raise ValueError("snapshots are counted in the budget's unit. Give episodes or steps only.")
    last = getattr(totals, totals.unit)
    if point > last or (0 < first >= point and last > first):
        raise ValueError(
            f"The last snapshot is at {point:,} {totals.unit}, but this call goes from {first:,} "
            f"to {last:,}. Give points in that range, counted from the start of the whole run."
        )
