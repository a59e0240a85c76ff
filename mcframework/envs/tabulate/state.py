"""The task's true state: the places that have been seen to change, saved and loaded together."""

import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from mcframework.envs.tabulate.freezing import Freezer, thaw
from mcframework.envs.tabulate.generators import Generators
from mcframework.envs.tabulate.inexact import unsaved
from mcframework.envs.tabulate.places import MISSING, Place, Watch
from mcframework.envs.tabulate.reach import Reach
from mcframework.envs.tabulate.sealed import NUMBERS, Restart, Seal, Sealed, is_log

Saved: TypeAlias = tuple[Any, ...]
"""For each place that varies, its frozen value or its `Seal`."""

_NEAR = 400
"""This many items are compared after every call. The rest take turns with the calls."""

_THOROUGH = 2_000_000
"""Until this many items have been compared, the rest are also compared after every call."""


class State:
    """Saves and loads the task's state, and raises `Restart` on learning that there is more."""

    def __init__(self, reach: Reach, generators: Generators, ignore: Sequence[str]) -> None:
        self._reach, self._tape, self._ignore = reach, generators.tape, ignore
        ignored = {name.rpartition(".")[2] for name in ignore}
        self._freezer = Freezer(reach.residents, generators, ignored)
        self._varying: dict[Place, Seal | None] = {}
        self._seals: dict[Place, Seal] = {}
        self._ignored: set[Place] = set()
        for name in reach.iterators:
            if not self._is_ignored(name):
                raise unsaved(name, "is an iterator")

    def begin(self) -> Saved:
        """Start a search afresh, and give the state before the first reset."""
        self._reach.rewind()
        self._tape.rewind()
        self._varying |= {place: None for place, seal in self._seals.items() if seal.is_open}
        self._seals = {place: seal for place, seal in self._varying.items() if seal}
        near, far, room = list[Place](), list[Place](), _NEAR
        for place in sorted(self._reach.places, key=lambda place: place.size):
            if place not in self._varying:
                room -= place.size
                (near if room >= 0 and place.size <= _NEAR // 4 else far).append(place)
        rosters = self._reach.rosters()
        self._near, self._far = _watch(near, rosters[:20]), _watch(far, rosters[20:])
        self._calls, self._due = 0, 0
        return self.save(holding=False)

    def load(self, saved: Saved, elapsed: int | None) -> None:
        """Put the task in a state, with its clocks after `elapsed` steps, or due for a reset."""
        made: dict[int, Any] = {}
        for place, frozen in zip(self._varying, saved, strict=True):
            place.put(frozen.at(elapsed) if type(frozen) is Seal else thaw(frozen, made))

    def save(self, holding: bool = True) -> Saved:
        """The state between calls. If `holding`, what is ignored is as a reset first left it."""
        seen: dict[int, Any] = {}
        freezer, saved, logs = self._freezer, [], []
        for place, seal in self._varying.items():
            value, freezer.place = place.get(), place.name
            if seal and type(value) in NUMBERS:
                saved.append(seal)
            elif seal and is_log(value):
                saved.append(seal)
                logs.append((place, seal, value))
            elif holding and place in self._ignored:
                saved.append(freezer.hold(place, value))
            else:
                saved.append(freezer.freeze(value, seen))
        # A log that is also reached in another way could be read unnoticed.
        for place, seal, log in logs:
            shared = id(log) in seen or self._reach.references[id(log)] > (log is place.initial)
            tally = isinstance(log, dict | np.ndarray)
            if shared or seal.tally not in (None, tally):
                seal.open()
            seal.tally = tally
        return tuple(saved)

    def save_with(self, variables: object) -> object:
        """The state in the middle of a call, with its variables; None if it cannot be saved."""
        # What this call has assigned to a sealed attribute, it may go on to read.
        values = [place.get() for place in self._varying]
        values = [(id(v.seal), v.base, v.added) if type(v) is Sealed else v for v in values]
        return self._freezer.try_to_freeze([variables, values])

    def check_constants(self) -> None:
        """Start again if the latest call changed a place that was taken to be constant."""
        self._calls += 1
        if self._near.changed():
            self.look_everywhere()
        if self._calls >= self._due and self._far.size:
            if self._calls * self._far.size > _THOROUGH:
                self._due = self._calls + min(self._calls // 2, self._far.size // 50)
            if self._far.changed():
                self.look_everywhere()

    def look_everywhere(self) -> None:
        """Start again if any place has changed that was taken to be constant."""
        for name, frame, copy in self._reach.frames:
            if not self._is_ignored(name) and not frame.equals(copy):
                raise unsaved(name, "is a pandas table that changes")
        changed = set(self._reach.changed()).difference(self._varying)
        # A log that changes in place is sealed through the variable that holds it.
        logs = {id(each) for place in changed for each in place.containers if is_log(each)}
        for place in self._reach.places:
            if place in changed or (id(place.initial) in logs and place not in self._varying):
                if ignored := self._is_ignored(place.name):
                    self._ignored.add(place)
                self._varying[place] = None if ignored or place.containers else Seal(self._tape)
        if changed:
            raise Restart

    def check_clocks(self, reset: bool) -> None:
        """Start again if what was taken for a clock does not keep time."""
        for place, seal in self._seals.items():
            if seal.keeps_time:
                seal.check_time(place.get(), reset)

    def first_alarm(self) -> tuple[float, Seal | None]:
        """The steps after which a clock first makes a difference, and that clock."""
        clock = min(self._seals.values(), key=Seal.alarm, default=None)
        return clock.alarm() if clock else math.inf, clock

    def open_seals(self) -> None:
        """Start again with nothing sealed, if anything is."""
        for seal in self._seals.values():
            seal.is_open = True
        if self._seals:
            raise Restart

    def value_of(self, name: str) -> Any:
        """What the attribute `name` holds now; None if it is not set."""
        words = name.split(".")
        for n in range(len(words), 0, -1):
            head = ".".join(words[:n])
            for place in (*self._varying, *self._reach.places):
                if not place.containers and f".{place.name}".endswith(f".{head}"):
                    if (value := place.get()) is MISSING:
                        return None
                    return operator.attrgetter(".".join(words[n:]))(value) if words[n:] else value
        return None

    def names(self) -> list[str]:
        """The name of each item of a `Saved`."""
        return [place.name for place in self._varying]

    def _is_ignored(self, place: str) -> bool:
        """Whether an ignored name is the place's dotted name, or a run of its words."""
        return any(f".{name}." in f".{place}." for name in self._ignore)


def _watch(places: list[Place], rosters: list[Any]) -> Watch:
    getters = [place.get for place in places if not place.containers]
    return Watch(getters + rosters, (each for place in places for each in place.containers))
