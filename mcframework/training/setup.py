"""From a caller's arguments to a session: what training, evaluating and collecting share."""

import os
from typing import Any, TypeVar

import numpy as np

from mcframework._support import roles, validation
from mcframework.engine.fixed_start import Start, as_modelled
from mcframework.engine.program import Engine
from mcframework.engine.session import Session, time_limit
from mcframework.results.result import Result

S = TypeVar("S", bound=Session)


class Setup:
    """The arguments, checked and with their defaults, which are those of `past` if it is resumed.

    Attributes:
        env: The environment to play. One that discovers its states is copied, so that no run
            disturbs another.
        modelled: What to read a model from: one that starts where the episodes do.
    """

    def __init__(
        self,
        env: Any,
        seed: int | None,
        max_steps: int | None,
        start: object = None,
        past: Result | None = None,
    ) -> None:
        roles.require(env, "environment", "env")
        self.env, self.past = own_numbering(env, past), past
        self.seed = past.seed if past else chosen_seed(seed)
        limit = past.max_steps if past and max_steps is None else max_steps
        self.max_steps = time_limit(self.env, limit)
        self.start = None if start is None else Start(self.env, start)
        self.modelled: Any = as_modelled(self.env, self.start)

    def session(self, kind: type[S], agent: Any, engine: Engine) -> S:
        """A new session, with a generator that starts from the seed."""
        # A wrapper that forwards every attribute would be replaced by the agent inside it.
        if hasattr(type(agent), "in_terms_of"):
            agent = agent.in_terms_of(self.env)
        rng, snapshot = np.random.default_rng(self.seed), self.past and self.past.snapshot
        return kind(self.env, agent, rng, self.max_steps, engine, snapshot, self.start)


def own_numbering(env: Any, past: Result | None = None) -> Any:
    """`env`, or if it discovers its states a copy that knows only those of `past`."""
    if not hasattr(env, "renumbered"):
        return env
    return env.renumbered(past and past.state_labels, past and past.action_labels)


def chosen_seed(seed: int | None) -> int:
    """`seed`, or a random one that can be recorded."""
    return int.from_bytes(os.urandom(6)) if seed is None else validation.whole_number(seed, "seed")
