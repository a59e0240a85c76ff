"""Whether an environment's model agrees with its sampling."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import bdtr, bdtrc, ndtr

from mcframework.envs.tabular.model import TabularMDP
from mcframework.protocols import FloatArray
from mcframework.testing.episodes import Move, Playthrough, row_of
from mcframework.testing.failures import Broken, trying

_STANDARD_ERRORS = 6
_TOO_RARE = float(ndtr(-_STANDARD_ERRORS))
_SECOND_OPINION = 10


def check_model(env: Any, steps: int, limit: int) -> None:
    """Fail if about `steps` steps, in episodes of at most `limit`, contradict `env.model()`."""
    with trying(env, lambda: "model()"):
        model = env.model()
        if not isinstance(model, TabularMDP):
            raise Broken(f"has the model {model!r:.80}, which is not a TabularMDP.")
        if (model.n_states, model.n_actions) != (env.n_states, env.n_actions):
            raise Broken(f"has {env.n_states} states and {env.n_actions} actions, unlike {model}.")
    with trying(env, lambda: "sampling it at random"):
        found = next(_disagreements(env, model, steps, limit), None)
        # A rare large reward that has not come up yet looks like a wrong mean, so look harder.
        if found:
            found = next(_disagreements(env, model, steps * _SECOND_OPINION, limit), None)
    if found:
        with trying(env, lambda: found[0]):
            raise Broken(f"disagrees with its model: {found[1]}.")


def _disagreements(
    env: Any, model: TabularMDP, steps: int, limit: int
) -> Iterator[tuple[str, str]]:
    """Each case that contradicts the model, and how."""
    rng = np.random.default_rng(0)
    starts: list[int | None] = [row_of(env, env.reset(rng)) for _ in range(1 + steps // 5)]
    possible = np.flatnonzero(model.start).tolist()
    for wrong in _wrong_frequencies(starts, {row: float(model.start[row]) for row in possible}):
        yield "reset", wrong

    by_pair: dict[tuple[int, int], list[Move]] = defaultdict(list)
    episodes = (Playthrough(env, seed).moves(limit) for seed in itertools.count())
    for move in itertools.islice(itertools.chain.from_iterable(episodes), steps):
        by_pair[move.row, move.action].append(move)

    errors = {}
    for (row, action), moves in sorted(by_pair.items()):
        case = f"action {action} in state {row}"
        legal = [] if model.terminal[row] else np.flatnonzero(model.legal[row]).tolist()
        for sampled in {move.legal for move in moves}:
            if sorted(sampled) != legal:
                yield f"state {row}", f"the legal actions are {sorted(sampled)}, not {legal}"
        expected, rewards = _outcomes(model, row, action)
        for wrong in _wrong_frequencies([move.reached for move in moves], expected):
            yield case, wrong
        errors[case] = np.array([move.reward - rewards.get(move.reached, 0.0) for move in moves])
    yield from _wrong_rewards(errors, float(np.abs(model.rewards).max()))


def _outcomes(
    model: TabularMDP, row: int, action: int
) -> tuple[dict[int | None, float], dict[int | None, float]]:
    """The probability and the mean reward of reaching each row, or None for terminating."""
    probabilities: dict[int | None, float] = defaultdict(float)
    totals: dict[int | None, float] = defaultdict(float)
    pair = row * model.n_actions + action
    for i in range(model.offsets[pair], model.offsets[pair + 1]):
        reached = None if model.terminated[i] else int(model.next_states[i])
        probabilities[reached] += float(model.probabilities[i])
        totals[reached] += float(model.probabilities[i] * model.rewards[i])
    return probabilities, {end: total / probabilities[end] for end, total in totals.items()}


def _wrong_frequencies(
    samples: list[int | None], probabilities: Mapping[int | None, float]
) -> Iterator[str]:
    n, counts = len(samples), Counter(samples)
    for outcome in {**counts, **probabilities}:
        k, probability = counts[outcome], min(1.0, probabilities.get(outcome, 0.0))
        # Exact binomial tails, since the normal curve misjudges rare outcomes.
        if min(bdtr(k, n, probability), bdtrc(k - 1, n, probability)) < _TOO_RARE:
            event = "the episode terminated" if outcome is None else f"state {outcome} followed"
            stated = f"the model gives that the probability {probability:.4g}"
            yield f"{event} {k:,} times in {n:,}, but {stated}"


def _wrong_rewards(errors: Mapping[str, FloatArray], scale: float) -> Iterator[tuple[str, str]]:
    """Only means are compared, because a model may hold the mean of a noisy reward."""
    largest = max(float(np.abs(each).max()) for each in errors.values())
    for case, each in errors.items():
        n, mean = len(each), float(each.mean())
        # Bernstein's inequality: its second term covers a small sample whose spread misleads.
        margin = _STANDARD_ERRORS * each.std() / math.sqrt(n) - math.log(_TOO_RARE) * largest / n
        if abs(mean) > margin + 1e-6 * scale:
            yield case, f"over {n:,} steps the mean reward is {mean:+.4g} from the model's"
