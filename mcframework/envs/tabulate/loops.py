"""`while` loops that draw, such as those that draw again until a cell is free.

Their paths multiply with every round. But a round that begins as an earlier one did goes on as it
did, so each distinct beginning is followed once, and weighted by how often it is met.
"""

import dis
import functools
import inspect
import sys
from collections.abc import Callable, Hashable
from types import CodeType, FrameType
from typing import Any, TypeVar

import numpy as np

from mcframework._support.bytecode import instructions
from mcframework.envs.tabulate.inexact import in_task
from mcframework.envs.tabulate.state import State
from mcframework.envs.tabulate.tape import NEGLIGIBLE, Draw, Tape

Result = TypeVar("Result")

_MOST_ROUNDS = 100_000


class _Round(BaseException):
    """A loop has begun another round, which ends this path."""


def traced(call: Callable[[], Result], tracer: Callable[[FrameType, str, Any], Any]) -> Result:
    """What `call` gives, with `tracer` told of each function that it enters."""
    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        return call()
    finally:
        sys.settrace(before)


class Rounds:
    """The beginnings of rounds within one call. Number 0 is the beginning of the call itself.

    Attributes:
        beginnings: The draws of the first path that led to each.
    """

    def __init__(self, tape: Tape, state: State) -> None:
        self._tape, self._state = tape, state
        self.beginnings: list[list[Draw]] = [[]]
        self._numbers: dict[Hashable, int] = {}

    def until_a_round(self, call: Callable[[], Result]) -> Result | int:
        """What `call` gives, or the number of the first round that begins after a new draw."""
        self._entries, self._top = 0, sys._getframe()
        try:
            return traced(call, self._on_call)
        except _Round as stop:
            return int(stop.args[0])

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        if not in_task(frame) or not (loops := _while_loops(frame.f_code)):
            return None
        # What cannot be seen, such as the iterator of an enclosing `for`, follows from the draws
        # made before the loop was entered. So only rounds since the same entry are compared.
        tape, entry = self._tape, self._entry()
        entries = {head: entry for head, loop in loops.items() if 0 in loop}

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            here = frame.f_lasti
            for head in [head for head in entries if here not in loops[head]]:
                del entries[head]
            if event == "line" and here in loops:
                if here not in entries:
                    entries[here] = self._entry()
                if tape.position > tape.shared:
                    self._begin_round(frame, entries[here])
            return on_line

        return on_line

    def _entry(self) -> tuple[int, ...]:
        self._entries += 1
        return self._entries, *(draw[0] for draw in self._tape.draws[: self._tape.position])

    def _begin_round(self, frame: FrameType, entry: tuple[int, ...]) -> None:
        variables, caller = [], frame
        while caller is not self._top and caller.f_back:
            if in_task(caller):
                variables.append(dict(caller.f_locals))
            caller = caller.f_back
        if frozen := self._state.save_with(variables):
            number = self._numbers.setdefault((entry, frame.f_lasti, frozen), len(self.beginnings))
            if number == len(self.beginnings):
                self.beginnings.append(list(self._tape.draws))
            self._tape.stop(_Round(number))


def over_all_rounds(found: list[dict[Result | int, float]]) -> dict[Result, float]:
    """The probability of each result, from what can follow each beginning: a result or another."""
    flows = [(a, b, p) for a, here in enumerate(found) for b, p in here.items() if type(b) is int]
    sources, targets, probabilities = map(np.array, zip(*flows, strict=True))
    arriving, visits = np.eye(1, len(found))[0], np.zeros(len(found))
    for _ in range(_MOST_ROUNDS):
        visits += arriving
        arriving = np.bincount(targets, arriving[sources] * probabilities, len(found))
        if arriving.sum() < NEGLIGIBLE:
            break
    results: dict[Result, float] = {}
    for here, times in zip(found, visits.tolist(), strict=True):
        for result, probability in here.items():
            if not isinstance(result, int):
                results[result] = results.get(result, 0.0) + times * probability
    return results


@functools.lru_cache(maxsize=4096)
def _while_loops(code: CodeType) -> dict[int, range]:
    """The offsets of each `while` loop in `code`, by that at which its rounds begin.

    Outside any `for` loop nothing is unseen, so such a loop counts as the whole function.
    """
    listed = [] if code.co_flags & inspect.CO_GENERATOR else instructions(code)
    fors = [range(i.offset, i.argval) for i in listed if i.opname == "FOR_ITER"]
    return {
        jump.argval: range(jump.argval, jump.offset + 1)
        if any(jump.argval in loop for loop in fors)
        else range(len(code.co_code))
        for jump in listed
        if jump.opcode in dis.hasjrel and jump.argval <= jump.offset
        if next(i for i in listed if i.offset >= jump.argval).opname != "FOR_ITER"
    }
