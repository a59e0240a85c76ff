"""Driving an agent by hand."""

from typing import Generic, TypeVar

import numpy as np

from mcframework.engine.manual import ManualSession
from mcframework.protocols import AnyAgent, Environment, Step
from mcframework.results.run import Run
from mcframework.training.job import Job
from mcframework.training.plan import Plan

State = TypeVar("State")


class Learner(Generic[State]):
    """An agent and its memory, for a loop that you write yourself. It runs in Python.

    Stepping `learner.env` with `learner.rng` gives exactly the run of `train` with the same seed.

    Args:
        env: The task; only its sizes, `observe` and `legal_actions` are used.
        agent: What learns.
        seed: For `rng`.
        max_steps: As in `train`.
        resume: A run to go on from.

    Attributes:
        env: The environment to step, which for a `Simulator` is this learner's own copy.
        rng: The generator from which actions are drawn.

    Examples:
        >>> env = mc.envs.GridWorld()
        >>> learner = mc.Learner(env, mc.MonteCarloControl(gamma=0.9), seed=0)
        >>> state, done = env.reset(learner.rng), False
        >>> while not done:
        ...     step = env.step(state, learner.act(state), learner.rng)
        ...     state, done = step.state, learner.record(step)
        >>> learner.run().episodes
        1
    """

    def __init__(
        self,
        env: Environment[State],
        agent: AnyAgent,
        *,
        seed: int | None = None,
        max_steps: int | None = None,
        resume: Run[object] | None = None,
    ) -> None:
        plan = Plan(max_steps=max_steps, engine="python")
        self._job = Job(ManualSession, env, agent, plan, seed, resume)
        self.env: Environment[State] = self._job.setup.env
        self.rng: np.random.Generator = self._job.session.rng

    def act(self, state: State) -> int:
        """Draw the agent's action in `state`."""
        return self._job.session.act(state)

    def record(self, step: Step[State]) -> bool:
        """Note what the action led to. If that ends the episode, learn from it and give True."""
        return self._job.session.record(step)

    def run(self) -> Run:
        """What has been learned from the finished episodes."""
        return self._job.run(copy=True)
