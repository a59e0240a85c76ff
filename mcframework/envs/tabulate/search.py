"""The search outwards from the start states, through every action of every state."""

import collections
import contextlib
import math
import time
from collections.abc import Callable
from typing import NoReturn, TypeAlias

from mcframework.envs.tabulate.escapes import Escapes
from mcframework.envs.tabulate.generators import Generators
from mcframework.envs.tabulate.inexact import SAMPLE_INSTEAD, Inexact, unrepeatable, users_line
from mcframework.envs.tabulate.paths import Call, Example, Node, Paths, Result
from mcframework.envs.tabulate.sealed import Restart
from mcframework.envs.tabulate.state import Saved, State
from mcframework.envs.tabulate.tasks import Task

_SECONDS = 8
_RESETS = 2000

Outcomes: TypeAlias = dict[tuple[int | None, float, bool], float]
"""The probability of each next row, reward and whether the episode terminates."""


class Search:
    """Finds what each action can lead to from each row, or raises `Inexact`.

    Attributes:
        start: The outcomes of `reset`.
        table: The outcomes of each legal column of each row.
        limit: The number of steps after which the task truncates an episode itself, if it does.
    """

    def __init__(
        self,
        task: Task,
        state: State,
        generators: Generators,
        max_states: int,
        max_paths: int | None,
        report: Callable[[int], None],
    ) -> None:
        self._task, self._state, self._generators = task, state, generators
        self._max_states, self._max_paths, self._report = max_states, max_paths, report

    def run(self) -> None:
        """Search. If a real generator has moved, search again to see whether the task moves it."""
        escapes = Escapes(self._generators.watched.values())
        try:
            self._search(_SECONDS, None)
        except (Exception, Inexact):
            if not escapes.suspect():
                raise
            self._search(_SECONDS, escapes)
        else:
            if escapes.suspect():
                self._search(math.inf, escapes)

    def _search(self, seconds: float, escapes: Escapes | None) -> None:
        """Start again whenever more of the state comes to light."""
        self._deadlines = time.thread_time() + seconds, time.monotonic() + 8 * seconds
        state, generators = self._state, self._generators
        while True:
            self.paths = Paths(self._task, state, generators.tape, escapes, self._check_limits)
            with contextlib.suppress(Restart):
                try:
                    generators.exploring = True
                    return self._attempt()
                except (Exception, Inexact) as error:
                    # The failure may be of our making.
                    state.look_everywhere()
                    if not isinstance(error, Inexact):
                        state.open_seals()
                    raise
                finally:
                    generators.exploring = False

    def _attempt(self) -> None:
        self.table: dict[int, dict[int, Outcomes]] = {}
        self.limit: int | None = None
        self._depths: dict[Node, int] = {}
        self._queue = collections.deque[Node]()
        self._first: dict[int, Node] = {}
        self._stops: dict[Saved, None] = {}
        self._truncations: dict[int | None, Node] = {}
        self._one_depth = True
        self._task.forget()
        self.start = self._record(self.paths.results(Call(self._state.begin())), None)
        resets, checked = list(self.paths.examples), 0
        while self._queue:
            while self._queue:
                self._visit(self._queue.popleft())
            # `reset` may undo a change that has not been noticed yet.
            self._state.look_everywhere()
            stops = list(self._stops)[checked:]
            self._check_next_starts(stops, resets)
            checked += len(stops)
        steps = self.paths.examples[len(resets) :]
        if not all(self.paths.repeats(example, example.call.saved) for example in steps):
            raise unrepeatable()
        self._check_truncations()
        self._find_time_limit()
        self._state.look_everywhere()

    def _visit(self, node: Node) -> None:
        assert node.row is not None
        row = {
            column: self._record(self.paths.results(Call(node.saved, column, 0)), node)
            for column in node.legal
        }
        first = self._first.setdefault(node.row, node)
        known = self.table.setdefault(node.row, row)
        if known is not row and not (
            known.keys() == row.keys() and all(_alike(known[c], row[c]) for c in row)
        ):
            what = f"what follows the observation {self._task.name(node.row)}"
            names = self._differences(first.saved, node.saved, what)
            raise Inexact(f"{what} depends on {_either(names)}, which that hides. {_remedy(names)}")

    def _record(self, results: dict[Result, float], source: Node | None) -> Outcomes:
        """Queue the new states among `results`, and give them as the agent sees them."""
        outcomes: Outcomes = {}
        depth = self._depths[source] + 1 if source else 0
        for (node, reward, terminated, truncated), probability in results.items():
            outcome = node.row, reward, terminated
            outcomes[outcome] = outcomes.get(outcome, 0.0) + probability
            self._stops[node.saved] = None
            if truncated and source:
                self._truncations[node.row] = source
                self._one_depth &= self.limit in (None, depth)
                self.limit = depth
            elif node in self._depths:
                self._one_depth &= self._depths[node] == depth
            elif not terminated:
                self._depths[node] = depth
                self._queue.append(node)
        if len(self._depths) > self._max_states:
            self._too_large(f"more than {self._max_states:,} states", "max_states")
        return outcomes

    def _check_next_starts(self, stops: list[Saved], resets: list[Example]) -> None:
        """An episode may begin wherever another has stopped, and must begin alike."""
        each = min(len(resets), max(2, _RESETS // len(self._stops)))
        for i, saved in enumerate(stops):
            some = {(each * i + j) * 7919 % len(resets) for j in range(each)}
            if all(self.paths.repeats(resets[j], saved) for j in some):
                continue
            if not _alike(self._record(self.paths.results(Call(saved)), None), self.start):
                what = "the next episode's start"
                names = self._differences(resets[0].call.saved, saved, what)
                raise Inexact(
                    f"{what} depends on {_either(names)}, which is left over from the last "
                    "episode. Set it afresh in `reset`."
                )

    def _check_truncations(self) -> None:
        """Truncation has no place in a model, unless it always comes after the same steps."""
        if self.limit is None:
            return
        reached = [row in self.table for row in self._truncations]
        regular = self._one_depth and max(self._depths.values()) < self.limit
        if not regular or any(reached) != all(reached):
            source = next(iter(self._truncations.values()))
            raise Inexact(
                f"it truncates episodes itself, as after {self._task.name(source.row or 0)}, and "
                "not as a plain time limit does. Terminate them there instead, or leave the "
                "truncation out and pass max_steps."
            )

    def _find_time_limit(self) -> None:
        """A clock is a time limit if the first difference that it makes is to truncate."""
        alarm, clock = self._state.first_alarm()
        if clock is None or alarm >= (self.limit or math.inf):
            return
        for node in self._depths:
            for column, outcomes in self.table[node.row or 0].items():
                late: Outcomes = collections.defaultdict(float)
                results = self.paths.results(Call(node.saved, column, int(alarm)))
                for (after, reward, terminated, truncated), probability in results.items():
                    late[after.row, reward, terminated] += probability * (terminated or truncated)
                if not _alike(late, outcomes):
                    clock.open()
        self.limit = int(alarm) + 1

    def _check_limits(self) -> None:
        count = self.paths.count
        # The progress bar's own use of randomness is not the task's.
        self._generators.exploring = False
        self._report(count)
        self._generators.exploring = True
        if self._max_paths is not None:
            if count > self._max_paths:
                self._too_large(f"more than {self._max_paths:,} paths", "max_paths")
        elif time.thread_time() > self._deadlines[0] or time.monotonic() > self._deadlines[1]:
            self._too_large(f"more than the {count:,} paths of {_SECONDS} s", "max_paths")

    def _too_large(self, amount: str, argument: str) -> NoReturn:
        nodes = list(self._depths)[:: 1 + len(self._depths) // 20_000]
        if len(nodes) > 1.5 * len({node.row for node in nodes}):
            _, name = max(
                (len({(node.row, node.saved[i]) for node in nodes}), name)
                for i, name in enumerate(self._state.names())
            )
            cause = f"`{name}` grows, or takes many values, where the observation is the same. "
            cause += _remedy([name]) + " If the task is just large"
        elif len(nodes) > 100 and self.paths.count < 1000 * len(self._depths):
            cause = (
                f"Its observations go on, the latest being {self._task.name(nodes[-1].row or 0)}. "
                "Bound or round whatever grows in them. If they do end"
            )
        else:
            line = users_line(self._generators.tape.drawn_at)
            cause = (
                f"One call makes too many draws, as at {line}. Draw only what each step needs, "
                "such as one card and not a whole deck, and draw again only in a `while` loop. If "
                "they do end"
            )
        raise Inexact(f"it has {amount}. {cause}, pass a larger {argument}, {SAMPLE_INSTEAD}.")

    def _differences(self, one: Saved, other: Saved, what: str) -> list[str]:
        """The names that could be why `what` differs between two states."""
        items = zip(self._state.names(), one, other, strict=True)
        if names := list(dict.fromkeys(name for name, a, b in items if a != b)):
            return names
        raise Inexact(
            f"{what} depends on more than its state: the legal actions are drawn at random, or a "
            "draw escaped. Put what is drawn in the observation."
        )


def _either(names: list[str]) -> str:
    return " or ".join(f"`{name}`" for name in names)


def _remedy(names: list[str]) -> str:
    return (
        f"Pass reveal={names} to add it to the observation, if the agent may know it, or "
        f"ignore={names} if it does not matter. If it only counts steps up to a time limit, ignore "
        "it, and pass that limit as max_steps here and as horizon to solve."
    )


def rounded(reward: float) -> float:
    """A reward without the error of the sums that led to it."""
    return reward if reward.is_integer() else float(f"{reward:.12g}")


def until_the_end(outcomes: Outcomes) -> dict[object, float]:
    """The probability of each next row and rounded reward, with None for every end."""
    totals: dict[object, float] = collections.defaultdict(float)
    for (row, reward, terminated), probability in outcomes.items():
        totals[None if terminated else row, rounded(reward)] += probability
    return totals


def _alike(one: Outcomes, other: Outcomes) -> bool:
    """Whether two sets of outcomes agree, but for what is seen once an episode is over."""
    if one == other:
        return True
    first, second = until_the_end(one), until_the_end(other)
    return all(abs(first.get(k, 0) - second.get(k, 0)) < 1e-12 for k in (*first, *second))
