"""Every result of one call of the task, with its probability."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from mcframework.envs.tabulate.escapes import Escapes
from mcframework.envs.tabulate.inexact import SAMPLE_INSTEAD, Inexact
from mcframework.envs.tabulate.loops import Rounds, over_all_rounds
from mcframework.envs.tabulate.state import Saved, State
from mcframework.envs.tabulate.tape import Draw, Dropped, Tape
from mcframework.envs.tabulate.tasks import Task

_MOST_DROPPED = 1e-9
_RARE = 1e-13
_BEFORE_TRACING = 300
_EXAMPLE_EVERY = 61


class Node(NamedTuple):
    """A true state, with what the agent is shown of it. Where the episode ends, none is legal."""

    saved: Saved
    row: int | None
    legal: tuple[int, ...]


class Call(NamedTuple):
    """An action in a state, with the clocks after `elapsed` steps; or, with None, a reset."""

    saved: Saved
    column: int | None = None
    elapsed: int | None = None


Result: TypeAlias = tuple[Node, float, bool, bool]
"""Where a path led, what it paid, and whether it terminated or was truncated."""


class Example(NamedTuple):
    """One path, which can be replayed."""

    call: Call
    draws: list[Draw]
    result: Result
    probability: float


class Paths:
    """Calls the task once for each path through its draws.

    Attributes:
        count: The number of paths so far.
        examples: The first paths, and some of the rest.
    """

    def __init__(
        self,
        task: Task,
        state: State,
        tape: Tape,
        escapes: Escapes | None,
        check_limits: Callable[[], None],
    ) -> None:
        self._task, self._state, self._tape = task, state, tape
        self._escapes, self._check_limits = escapes, check_limits
        self._has_loops: dict[int | None, bool] = {}
        self.count, self.examples = 0, list[Example]()

    def results(self, call: Call) -> dict[Result, float]:
        """The probability of each result."""
        # Tracing is slow, so it is tried once an action has many paths, and kept if it finds loops.
        has_loops = self._has_loops.get(call.column)
        most = _BEFORE_TRACING if has_loops is None else math.inf
        if not has_loops and (results := self._sum(call, None, most)):
            return results
        rounds = Rounds(self._tape, self._state)
        results = self._sum(call, rounds, math.inf)
        self._has_loops.setdefault(call.column, len(rounds.beginnings) > 1)
        return results

    def repeats(self, example: Example, saved: Saved) -> bool:
        """Whether the draws of a path give its result again, from the state `saved`."""
        self._tape.draws = list(example.draws)
        try:
            result = self._follow(example.call._replace(saved=saved), None)
        except Inexact:
            return False
        return (result, self._tape.probability) == (example.result, example.probability)

    def _sum(self, call: Call, rounds: Rounds | None, most: float) -> dict[Result, float]:
        """The probability of each result; nothing, if there are over `most` paths."""
        tape, last, rare = self._tape, self.count + most, 0.0
        # Paths of `reset` are replayed from many states, so more of them are kept.
        first = 5000 if call.column is None else 200
        found: list[dict[Any, float]] = []
        for beginning in rounds.beginnings if rounds else [[]]:
            here: dict[Any, float] = {}
            found.append(here)
            for _ in tape.paths(beginning):
                self.count += 1
                if self.count > last:
                    return {}
                if not self.count % 64:
                    self._check_limits()
                if (result := self._follow(call, rounds)) is not None:
                    here[result] = here.get(result, 0.0) + tape.since_beginning()
                if isinstance(result, tuple):
                    rare += tape.probability * abs(result[1]) if tape.probability < _RARE else 0
                    if self.count < first or not self.count % _EXAMPLE_EVERY:
                        self.examples.append(Example(call, [*tape.draws], result, tape.probability))
        results = over_all_rounds(found) if len(found) > 1 else found[0]
        dropped = 1 - math.fsum(results.values())
        if not abs(dropped) < _MOST_DROPPED or (
            rare and rare > 1e-6 * sum(p * abs(result[1]) for result, p in results.items()) + 1e-9
        ):
            raise Inexact(
                f"one {'reset' if call.column is None else 'step'} has endless paths, and those "
                f"too rare to follow (together {dropped:.1g}) could change the answer. Bound the "
                f"loop or the draw, {SAMPLE_INSTEAD}."
            )
        return results

    def _follow(self, call: Call, rounds: Rounds | None) -> Result | int | None:
        """The result of the tape's path, or the round that it leads to; None if it is dropped."""
        try:
            if self._escapes:
                self._escapes.check(lambda: self._play(call, rounds), lambda: self._play(call))
            result = self._play(call, rounds)
        except Dropped:
            result = None
        self._state.check_constants()
        return result

    def _play(self, call: Call, rounds: Rounds | None = None) -> Result | int:
        if rounds:
            return rounds.until_a_round(lambda: self._play(call))
        task, state, tape, column = self._task, self._state, self._tape, call.column
        tape.rewind()
        state.load(call.saved, call.elapsed)
        try:
            row, legal, reward, terminated, truncated = task.play(column)
        except Exception as error:
            if tape.stopped:
                raise tape.stopped from None
            if column is not None:
                error.add_note(f"tabulate was trying the action {task.actions.label(column)!r}.")
            raise
        tape.finish()
        if legal:
            state.check_clocks(reset=column is None)
        return Node(state.save(), row, legal), reward, terminated, truncated
