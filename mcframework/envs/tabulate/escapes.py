"""Notices a draw from a real generator, and tells it from the draws of other threads."""

import contextlib
import pickle
import threading
import time
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

from mcframework.envs.tabulate.inexact import Escaped, Inexact, users_frame, users_line
from mcframework.envs.tabulate.loops import traced
from mcframework.envs.tabulate.tape import Dropped

_TRIES = 5


class Escapes:
    """Watches real generators from the moment when it is made."""

    def __init__(self, generators: Iterable[Any]) -> None:
        self._generators = [getattr(each, "bit_generator", each) for each in generators]
        self._first = self._states()

    def suspect(self) -> bool:
        """Keep to the generators that have moved and are now still. Are there any?"""
        before = self._states()
        if before != self._first and threading.active_count() > 1:
            time.sleep(0.05)
        watched = zip(self._generators, self._first, before, self._states(), strict=True)
        suspects = [(each, first) for each, first, then, now in watched if first != then == now]
        self._generators = [generator for generator, _ in suspects]
        self._first = [first for _, first in suspects]
        return bool(suspects)

    def check(self, attempt: Callable[[], object], call: Callable[[], object]) -> None:
        """Refuse an `attempt` that moves one every time. `call` is the same, but is not traced."""
        for _ in range(_TRIES):
            before = self._states()
            with contextlib.suppress(Exception, Inexact, Dropped):
                attempt()
            if self._states() == before:
                return
        line = self._line_that_draws(call)
        for generator, state in zip(self._generators, self._first, strict=True):
            generator.__setstate__(pickle.loads(state))
        raise Escaped(line)

    def _line_that_draws(self, call: Callable[[], object]) -> str:
        before, lines = self._states(), []

        def trace(frame: FrameType, *_: object) -> Any:
            if self._states() == before:
                lines.append(users_frame(frame))
                return trace

        with contextlib.suppress(Exception, Inexact, Dropped):
            traced(call, trace)
        return users_line(lines[-1])

    def _states(self) -> list[bytes]:
        return [pickle.dumps(generator.__getstate__()) for generator in self._generators]
