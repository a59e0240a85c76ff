"""Every path through the draws of one call."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

from mcframework.envs.tabulate.inexact import SAMPLE_INSTEAD, Inexact, unrepeatable, users_line

NEGLIGIBLE = 1e-15
"""Paths less likely than this are dropped, which ends endless tails and rounding's slivers."""

MOST_BRANCHES = 100_000
"""The most values of one draw."""

SEED_OFFSETS = 100
"""A random seed stays one if less than this is added to it, as in `seed + 1`."""

Draw: TypeAlias = tuple[int, Sequence[float], float]
"""The branch taken, the probability of each branch, and that of the path before the draw."""


class Dropped(BaseException):
    """The path has become too unlikely to follow."""


class Tape:
    """The choices of one path. A call is replayed until every choice has been tried.

    Attributes:
        draws: The path's draws, of which this call has made the first `position`.
        shared: The number of draws with which all these paths begin.
        probability: That of the path so far.
        drawn_at: The file and line of the latest draw.
        seeds: Numbers that stand for random seeds in this call. One that was a draw with too many
            values to follow has the error to raise if it is not used as a seed.
        reseeded: The stand-ins that this call has seeded, each with a real generator if the seed
            was a fixed one.
        stopped: What was raised to end the call, in case the task swallows it.
    """

    def __init__(self) -> None:
        self.draws: list[Draw] = []
        self.shared, self.drawn_at = 0, ("the task", 0)
        self.rewind()

    def paths(self, beginning: Sequence[Draw] = ()) -> Iterator[None]:
        """Hold each path with this `beginning` in turn, for a call to follow."""
        self.draws, self.shared = list(beginning), len(beginning)
        yield
        while len(self.draws) > self.shared:
            if self._take_next_branch(*self.draws.pop()):
                yield

    def rewind(self) -> None:
        """Get ready for another call."""
        self.position, self.probability = 0, 1.0
        self.seeds: dict[int, Inexact | None] = {}
        self.reseeded: dict[object, Any] = {}
        self.stopped: BaseException | None = None

    def finish(self) -> None:
        """Refuse a call that has returned, but did not follow its path."""
        if reason := self.stopped or (self.seeds and next(filter(None, self.seeds.values()), None)):
            raise reason
        if self.position < len(self.draws):
            raise unrepeatable()

    def stop(self, reason: BaseException) -> NoReturn:
        """End the call."""
        self.stopped = self.stopped or reason
        raise reason

    def since_beginning(self) -> float:
        """The probability of this path, given the draws that it shares."""
        return self.probability / self.draws[self.shared][2] if self.position > self.shared else 1.0

    def choose(self, weights: Sequence[float]) -> int:
        """This path's branch of a draw."""
        is_new = self.position == len(self.draws)
        if is_new and not self._take_next_branch(-1, weights, self.probability):
            self.stop(Dropped())
        branch, recorded, _ = self.draws[self.position]
        if recorded is not weights and recorded != weights:
            self.stop(unrepeatable())
        self.position += 1
        self.probability *= weights[branch]
        return branch

    def below(self, n: int) -> int:
        """One of the first `n` whole numbers. A draw from too many can only be used as a seed."""
        if n < 1:
            raise ValueError("The range of a random draw is empty.")
        if n <= MOST_BRANCHES:
            return self.choose(_even(n))
        seed = n * 5 // 7 + SEED_OFFSETS * len(self.seeds) % (n // 4)
        self.seeds[seed] = too_many = Inexact(
            f"{users_line()} draws one of {n:,} values, and the limit is {MOST_BRANCHES:,}. Draw "
            f"from fewer, or compare `random()` with a probability, {SAMPLE_INSTEAD}."
        )
        if len(self.seeds) > SEED_OFFSETS:
            self.stop(too_many)
        return seed

    def _take_next_branch(self, taken: int, weights: Sequence[float], before: float) -> bool:
        for branch in range(taken + 1, len(weights)):
            if before * weights[branch] >= NEGLIGIBLE:
                self.draws.append((branch, weights, before))
                return True
        return False


@functools.lru_cache(maxsize=64)
def _even(n: int) -> list[float]:
    return [1 / n] * n
