"""The draws of NumPy and `random`, written as choices on a tape."""

import functools
import math
import operator
import random
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from mcframework.envs.tabulate.inexact import SAMPLE_INSTEAD, Inexact, users_line
from mcframework.envs.tabulate.tape import MOST_BRANCHES, NEGLIGIBLE, Tape
from mcframework.envs.tabulate.uniform import Uniform

_SCALARS = frozenset({int, float, np.int64, np.float64})

# Each gives its least and greatest values, and the ratio of the probabilities of k + 1 and of k.
_Family: TypeAlias = tuple[float, float, Callable[[Any], Any]]


def _binomial(n: int, p: float) -> _Family:
    return n * (p == 1), n * (p > 0), lambda k: (n - k) * p / ((k + 1) * (1 - p))


def _poisson(mean: float) -> _Family:
    return 0, math.inf if mean else 0, lambda k: mean / (k + 1)


def _negative_binomial(n: float, p: float) -> _Family:
    return 0, math.inf if p != 1 else 0, lambda k: (k + n) * (1 - p) / (k + 1)


def _hypergeometric(good: int, bad: int, n: int) -> _Family:
    return (
        max(0, n - bad),
        min(n, good),
        lambda k: (good - k) * (n - k) / (k + 1) / (bad - n + k + 1),
    )


@functools.lru_cache(maxsize=4096)
def _distribution(family: Callable[..., _Family], *parameters: float) -> tuple[int, list[float]]:
    """The least value, and the probabilities from there on; none if there are too many."""
    low, high, ratio = family(*parameters)
    for width in (64, 1024, MOST_BRANCHES):
        ratios = ratio(np.arange(low, min(high, low + width), dtype=float))
        if low > high or min(parameters) < 0 or not (ratios > 0).all():
            raise ValueError(
                f"A {family.__name__[1:]} draw cannot have the parameters {parameters}."
            )
        logs = np.append(0, np.log(ratios).cumsum())
        weights = np.exp(logs - logs.max())
        if low + width >= high or weights[-1] < NEGLIGIBLE / 10:
            weights /= weights.sum()
            return int(low), weights[: np.flatnonzero(weights >= NEGLIGIBLE)[-1] + 1].tolist()
    return int(low), []


def _count(tape: Tape, family: Callable[..., _Family], *parameters: float) -> int:
    least, weights = _distribution(family, *parameters)
    if not weights:
        problem = f"{users_line()} makes a draw with over {MOST_BRANCHES:,} values"
        tape.stop(Inexact(f"{problem}. Draw from fewer, {SAMPLE_INSTEAD}."))
    return least + tape.choose(weights)


def _each(draw: Callable[..., Any], size: Any, dtype: Any, *parameters: Any) -> Any:
    """One draw, or an array of them over `size` and the broadcast parameters."""
    if size is None and _SCALARS.issuperset(map(type, parameters)):
        return draw(*parameters)
    shape = np.broadcast_shapes(*map(np.shape, parameters)) if size is None else size
    out = np.empty(shape, dtype)
    columns = [np.full(out.shape, p).ravel().tolist() for p in parameters]
    for i in range(out.size):
        out.flat[i] = draw(*(column[i] for column in columns))
    return out.item() if size is None and not out.ndim else out


def _distinct(tape: Tape, n: int, k: int) -> list[int]:
    """`k` of the first `n` whole numbers, in a random order."""
    if not 0 <= k <= n:
        raise ValueError(f"A sample of {k} cannot be taken from {n} without replacement.")
    left = list(range(n))
    return [left.pop(tape.below(len(left))) for _ in range(k)]


class NumPyDraws:
    """The discrete and uniform draws of `Generator` and `RandomState`, with NumPy's parameters."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape

    def _counts(self, family: Callable[..., _Family], size: Any, *parameters: Any) -> Any:
        return _each(functools.partial(_count, self._tape, family), size, np.int64, *parameters)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        def draw(low: float, high: float) -> int:
            return int(low) + self._tape.below(int(high) + int(endpoint) - int(low))

        drawn = _each(draw, size, dtype, *((0, low) if high is None else (low, high)))
        return dtype(drawn) if type(drawn) is int and callable(dtype) else drawn

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return self.integers(low, high, size, dtype)

    def random(self, size: Any = None, dtype: Any = None) -> Any:
        return Uniform(self._tape) if size is None else self.uniform(size=size)

    random_sample = random

    def rand(self, *shape: int) -> Any:
        return self.random(shape or None)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return _each(lambda a, b: Uniform(self._tape) * (b - a) + a, size, object, low, high)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._counts(_binomial, size, n, p)

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._counts(_negative_binomial, size, n, p)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._counts(_poisson, size, lam)

    def geometric(self, p: Any, size: Any = None) -> Any:
        return self.negative_binomial(1, p, size) + 1

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        return self._counts(_hypergeometric, size, ngood, nbad, nsample)

    def multinomial(self, n: int, pvals: Any, size: Any = None) -> Any:
        out = np.zeros((*np.empty(() if size is None else size).shape, len(pvals)), np.int64)
        for counts in out.reshape(-1, len(pvals)):
            left, mass = int(n), 1.0
            for i, p in enumerate(map(float, pvals[:-1])):
                counts[i] = drawn = _count(self._tape, _binomial, left, p / mass if p < mass else 1)
                left, mass = left - drawn, mass - p
            counts[-1] = left
        return out

    def choice(
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0
    ) -> Any:
        items = np.asarray(a)
        n = items.shape[axis] if items.ndim else operator.index(items.item())
        k = 1 if size is None else int(np.prod(size))
        if p is None:
            tape = self._tape
            drawn = [tape.below(n) for _ in range(k)] if replace else _distinct(tape, n, k)
        else:
            weights, drawn = list(map(float, p)), []
            if len(weights) != n or min(weights) < 0 or not abs(sum(weights) - 1) < 1e-3:
                raise ValueError(f"choice's p is {p!r:.80}. Give {n} probabilities that sum to 1.")
            for _ in range(k):
                total = sum(weights)
                drawn.append(self._tape.choose([weight / total for weight in weights]))
                weights[drawn[-1]] *= bool(replace)
        index = drawn[0] if size is None else np.array(drawn, np.int64).reshape(size)
        return items.take(index, axis) if items.ndim else index

    def permutation(self, x: Any, axis: int = 0) -> Any:
        items = np.asarray(x) if np.ndim(x) else np.arange(x)
        return items.take(_distinct(self._tape, items.shape[axis], items.shape[axis]), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = self.permutation(x, axis)
        else:
            for i, item in enumerate([x[j] for j in _distinct(self._tape, len(x), len(x))]):
                x[i] = item


class RandomDraws:
    """Those of `random.Random`, whose own code builds most of them from the first two."""

    def __init__(self, tape: Tape) -> None:
        self._tape, self._randbelow = tape, tape.below

    def random(self) -> Uniform:
        return Uniform(self._tape)

    def getrandbits(self, k: int) -> int:
        return self._tape.below(1 << k)

    def binomialvariate(self, n: int = 1, p: float = 0.5) -> int:
        return _count(self._tape, _binomial, n, p)

    def sample(self, population: Sequence[Any], k: int, *, counts: Any = None) -> list[Any]:
        if counts is not None:
            population = [x for x, n in zip(population, counts, strict=True) for _ in range(n)]
        return [population[i] for i in _distinct(self._tape, len(population), k)]


for _name in ("choice", "choices", "randint", "randrange", "shuffle", "uniform"):
    setattr(RandomDraws, _name, getattr(random.Random, _name))
