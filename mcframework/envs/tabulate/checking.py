"""A check from outside the search: that real episodes agree with the model."""

import collections
import math
import random
import time
from typing import Any

from mcframework.envs.tabulate.inexact import Inexact
from mcframework.envs.tabulate.search import Search, rounded, until_the_end
from mcframework.envs.tabulate.tasks import Task

_FALSE_ALARM = 1e-9
_PRIOR = 20
_SECONDS = 1.5


def check_by_sampling(task: Task, search: Search, limit: int | None, ignoring: bool) -> None:
    """Play the task as it really is, at random, and refuse a model that it contradicts."""
    counts = _sample(task, search, limit, ignoring)
    # Pairs with the same probabilities are also tested together, which finds a fault they share.
    pooled = collections.defaultdict[tuple[float, ...], collections.Counter[int]](
        collections.Counter
    )
    too_much = math.log(2 * len(counts) / _FALSE_ALARM)
    for pair, seen in counts.items():
        expected = _expected(search, pair)
        shape = tuple(expected.values())
        here = collections.Counter({i: seen[each] for i, each in enumerate(expected)})
        pooled[shape].update(here)
        if max(_evidence(shape, here), _evidence(shape, pooled[shape])) > too_much:
            raise _contradicted(task, pair, "gave its outcomes with other probabilities")


def _sample(task: Task, search: Search, limit: int | None, ignoring: bool) -> dict[Any, Any]:
    """How often each outcome followed each row and column, or None for `reset`."""
    counts: dict[Any, collections.Counter[Any]] = collections.defaultdict(collections.Counter)
    # The task's generators have small whole numbers for seeds, and must not echo this one.
    choose, deadline = random.Random("actions").choice, time.thread_time() + _SECONDS
    timed_out: int | None = None
    legal: tuple[int, ...] = ()
    steps, row, length, elapsed = max(3000, search.paths.count // 8), 0, 8, 0
    while steps > 0 and time.thread_time() < deadline:
        steps -= 1
        if legal and elapsed < min(length, limit or length):
            pair, elapsed = (row, choose(legal)), elapsed + 1
        else:
            pair, elapsed, length = None, 0, 8 * length if length < 500 else 8
        row, legal, reward, terminated, truncated = task.play(pair and pair[1])
        seen = None if terminated else row, rounded(reward)
        if ignoring and elapsed == limit:
            continue  # An ignored counter may end the episode here, as the user has vouched.
        if seen in counts[pair] or seen in _expected(search, pair):
            counts[pair][seen] += 1
        elif ignoring and terminated and timed_out in (None, elapsed):
            timed_out = elapsed  # An ignored time limit always falls on the same step.
        else:
            end = "ended" if terminated else f"led to {task.name(row)}"
            raise _contradicted(task, pair, f"{end} and paid {reward:g}, which no path does")
        if not ignoring and not terminated and truncated != (elapsed == search.limit):
            raise _contradicted(task, pair, f"gave truncated={truncated} at step {elapsed}")
        if legal and set(legal) != search.table.get(row, {}).keys():
            raise _contradicted(task, pair, "led to other legal actions than any path does")
    return counts


def _evidence(probabilities: tuple[float, ...], counts: collections.Counter[int]) -> float:
    """The log of the Bayes factor against `probabilities`, from a Dirichlet prior about them.

    If they are right it is a martingale, so it passes `log(1 / p)` with probability at most `p`,
    however long the sampling goes on.
    """
    evidence = math.lgamma(_PRIOR) - math.lgamma(_PRIOR + counts.total())
    for i, count in counts.items():
        weight = _PRIOR * probabilities[i]
        evidence += math.lgamma(weight + count) - math.lgamma(weight)
        evidence -= count * math.log(probabilities[i])
    return evidence


def _expected(search: Search, pair: tuple[int, int] | None) -> dict[Any, float]:
    return until_the_end(search.start if pair is None else search.table[pair[0]][pair[1]])


def _contradicted(task: Task, pair: tuple[int, int] | None, how: str) -> Inexact:
    call = "`reset`"
    if pair is not None:
        call = f"the action {task.actions.label(pair[1])!r} at {task.name(pair[0])}"
    return Inexact(
        f"when it was sampled, {call} {how}. So an ignored attribute matters, a draw escaped, or "
        "it keeps state out of reach. Reveal what matters, keep all state in attributes, and draw "
        "only from NumPy or `random`."
    )
