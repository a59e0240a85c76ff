"""The laws of an environment."""

import itertools
from typing import Any, TypeVar

from mcframework._support import validation
from mcframework._support.roles import has_model
from mcframework.engine.session import time_limit
from mcframework.protocols import Environment
from mcframework.testing.episodes import Move, Playthrough
from mcframework.testing.failures import Broken, require_role, trying
from mcframework.testing.model import check_model
from mcframework.testing.runs import check_engines, random_agent
from mcframework.training.setup import own_numbering

State = TypeVar("State")

_LONGEST_EPISODE = 500


def check_environment(
    env: Environment[State], *, steps: float = 10_000, compiled: bool = True
) -> None:
    """Check that `env` keeps the laws of `Environment`, by playing it at random.

    Rows and legal actions must be in range, rewards finite, and the same seed must give the same
    episode. If it has a `model`, then starts, legal actions, transitions and mean rewards must
    agree with it to within six standard errors. Episodes need not end.

    Args:
        env: The environment to check.
        steps: How many steps to try: fewer for a slow simulator, more to reach rare states.
        compiled: Also check that it runs the same compiled. An environment that cannot be compiled
            passes, with a `NotCompiledWarning`.

    Raises:
        AssertionError: A law is broken. The message gives the shortest failing episode found.

    Examples:
        >>> mc.testing.check_environment(mc.envs.GridWorld(), compiled=False)
    """
    budget = validation.whole_number(steps, "steps", 1)
    require_role(env, "environment")
    with trying(env, lambda: "reading n_states, n_actions and max_steps"):
        validation.whole_number(env.n_states, "n_states")
        validation.whole_number(env.n_actions, "n_actions")
        limit = min(time_limit(env, None), _LONGEST_EPISODE)
    _check_episodes(own_numbering(env), budget, limit)
    if has_model(env):
        check_model(env, budget, limit)
    if compiled:
        check_engines(env, env, random_agent())


def _check_episodes(env: Any, budget: int, limit: int) -> None:
    """After a failure, the rest of the budget goes on looking for a shorter one."""
    shortest, seeds = None, itertools.count()
    while budget > 0 and limit >= 0:
        episode = Playthrough(env, next(seeds))
        try:
            with trying(env, episode.in_words):
                _check_repeats(episode, list(episode.moves(limit)))
        except AssertionError as failure:
            shortest, limit = failure, len(episode.actions) - 1
        budget -= max(1, len(episode.actions))
    if shortest:
        raise shortest


def _check_repeats(episode: Playthrough, moves: list[Move]) -> None:
    for first, second in zip(moves, episode.moves(len(moves)), strict=True):
        if first != second:
            raise Broken(
                f"gave two episodes for one seed: {first} and then {second}. Draw only from the "
                "`rng` that is passed in, and carry nothing over from one episode to the next."
            )
