"""Keeps a session's tables at the points that `snapshots=` names."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mcframework._support import validation
from mcframework.engine.session import Session
from mcframework.engine.snapshot import overlay
from mcframework.results.history import empty_history
from mcframework.training.plan import Totals


def require_room(snapshots: int, shape: tuple[int, ...]) -> None:
    """Refuse a history that would fill memory."""
    if (entries := snapshots * shape[0] * shape[1]) > validation.MAX_ENTRIES:
        raise ValueError(
            f"{snapshots:,} snapshots of {shape[0]:,} states and {shape[1]:,} actions would take "
            f"{entries * 16 / 1e9:,.1f} GB, too large for memory: the limit is "
            f"{validation.MAX_ENTRIES:,} entries. Ask for fewer snapshots."
        )


class Recorder:
    """Runs a session to `totals`, adding an entry at each of `points` to the `past` history."""

    def __init__(
        self,
        session: Session,
        totals: Totals,
        points: Sequence[int],
        past: Mapping[str, Any] | None,
    ) -> None:
        self._session, self._totals, self._axis = session, totals, totals._fields.index(totals.unit)
        self._arrays, self._length = past, len(past["episodes"]) if past else 0
        taken = set(past["asked"][:, self._axis].tolist()) if past else set()
        self._waiting = [point for point in reversed(points) if point not in taken]
        if self._waiting and self._waiting[-1] < self.count():
            raise ValueError(
                f"A snapshot is wanted at {self._waiting[-1]:,} {totals.unit}, but the run that "
                f"goes on is at {self.count():,} and kept none there. Leave that point out, or "
                "start a new run."
            )
        if self._waiting:
            self._make_room()

    def count(self) -> int:
        """How far the run is, in the budget's unit."""
        return self._session.steps if self._axis else self._session.episodes

    def run(self) -> Iterator[None]:
        """Like `Session.run`. No snapshot is outstanding when it pauses."""
        self._take_those_due()
        while self._waiting:
            for _ in self._session.run(*Totals(**{self._totals.unit: self._waiting[-1]})):
                self._take_those_due()
                yield
        yield from self._session.run(*self._totals)

    def history(self, shape: tuple[int, ...]) -> dict[str, Any] | None:
        """The entries so far, as tables of this shape."""
        if self._arrays is None:
            return None
        if self._arrays["q"].shape[1:] != shape:
            return self._resized(self._length, shape)
        # Entries are written once, so the run can share them.
        return {name: array[: self._length] for name, array in self._arrays.items()}

    def _take_those_due(self) -> None:
        while self._waiting and self.count() >= self._waiting[-1]:
            session, k, arrays = self._session, self._length, self._arrays
            q, counts = session.memory.q, session.memory.counts
            if arrays is None or arrays["q"].shape[1:] != q.shape:
                arrays = self._make_room()
            arrays["episodes"][k], arrays["steps"][k] = session.episodes, session.steps
            arrays["counts"][k] = counts
            np.copyto(arrays["q"][k], q, where=counts > 0)
            arrays["asked"][k, self._axis], self._length = self._waiting.pop(), k + 1

    def _make_room(self) -> dict[str, Any]:
        length, shape = self._length + len(self._waiting), self._session.memory.q.shape
        require_room(length, shape)
        self._arrays = self._resized(length, shape)
        return self._arrays

    def _resized(self, length: int, shape: tuple[int, ...]) -> dict[str, Any]:
        arrays = empty_history(length, shape)
        for name, array in (self._arrays or {}).items():
            overlay(arrays[name], {"": array})
        return arrays
