"""The laws of an agent."""

import functools
from typing import Any, TypeVar

import numpy as np

from mcframework.agents.rehearsal import Rehearsal
from mcframework.engine.session import empty_memory
from mcframework.engine.snapshot import arrays_of
from mcframework.envs.tabular.model import TabularMDP
from mcframework.protocols import AnyAgent, BoolArray, Environment, Transition
from mcframework.results.identity import fingerprints_of
from mcframework.results.run import Run
from mcframework.results.settings import describe
from mcframework.testing import strategies, tasks
from mcframework.testing.failures import Broken, for_all, require_role, trying
from mcframework.testing.policy import check_probabilities
from mcframework.testing.runs import check_engines, difference, short_run

State = TypeVar("State")

_EXAMPLES, _EPISODES, _STEPS_TO_LEARN = 15, 20, 4000


def check_agent(
    agent: AnyAgent, env: Environment[State] | None = None, *, compiled: bool = True
) -> None:
    """Check that `agent` keeps the laws of `Agent`.

    Its memory must be fresh arrays of the task's size. A run must leave the agent unchanged, and
    resuming must equal never having stopped. On a task of two choices it must find the best
    actions or, if it has `state_values`, the sign of each last reward. An agent that learns at each
    step must learn nothing from an illegal action's value, or from beyond a step that terminated.

    Args:
        agent: The agent to check.
        env: The task to use in place of small random ones, for an agent that fits only one, as a
            prediction agent's table does. It may be hard, so there any learning at all passes.
        compiled: Also check that it runs the same compiled. An agent that cannot be compiled
            passes, with a `NotCompiledWarning`.

    Raises:
        AssertionError: A law is broken. The message gives the smallest failing case found.

    Examples:
        >>> agent = mc.MonteCarloPrediction(np.full((12, 4), 0.25), gamma=0.9)
        >>> mc.testing.check_agent(agent, mc.envs.GridWorld(), compiled=False)
    """
    require_role(agent, "agent")
    # A fixed policy cannot know which actions a random task forbids.
    controls = not hasattr(agent, "state_values")
    if env is None:
        _check_memory(agent, tasks.easy_task(), "; if the agent fits only one task, pass it as env")
        if controls:
            scene = Rehearsal(agent.initial(8, 8), None)
            cases = strategies.action_values().map(lambda actions: actions._replace(scene=scene))
            check_probabilities(agent, cases)
        for_all(strategies.mdps(masks=controls), functools.partial(_check_runs, agent), _EXAMPLES)
        _check_easy_task(agent, controls)
        if controls and hasattr(agent, "learn_step"):
            _check_bootstrap(agent)
    else:
        require_role(env, "environment")
        _check_memory(agent, env)
        _check_runs(agent, env)
        with trying(agent, lambda: f"{_STEPS_TO_LEARN:,} steps of {_in_words(env)}"):
            _learned(agent, env)
    if compiled:
        check_engines(agent, tasks.varied_task(masks=controls) if env is None else env, agent)


def _check_memory(agent: AnyAgent, env: Environment[Any], hint: str = "") -> None:
    shape = (max(1, env.n_states), max(1, env.n_actions))
    with trying(agent, lambda: f"initial{shape}{hint}"):
        memory, other = empty_memory(agent, shape), empty_memory(agent, shape)
        for (name, a), (_, b) in zip(arrays_of(memory), arrays_of(other), strict=True):
            if a.flags.writeable and np.shares_memory(a, b):
                raise Broken(f"shares `{name}` between two memories. Make new arrays each time.")


def _check_runs(agent: AnyAgent, env: Environment[Any]) -> None:
    run = functools.partial(short_run, env, agent, "python")
    remedy = "Keep all that changes in the memory, and draw only from the `rng` that is given."
    with trying(agent, lambda: f"{_EPISODES} episodes with seed 0 of {_in_words(env)}"):
        before, content = describe(agent), fingerprints_of({"agent": agent})[0]
        whole = run(episodes=_EPISODES)
        changed = fingerprints_of({"agent": agent})[0] != content
        if found := difference(whole, run(episodes=_EPISODES)):
            raise Broken(f"gave two runs for one seed: {found}. {remedy}")
        resumed = run(episodes=_EPISODES // 2, resume=run(episodes=_EPISODES // 2))
        if found := difference(resumed, whole):
            raise Broken(f"differs if stopped halfway and resumed: {found}. {remedy}")
        if changed:
            raise Broken(
                f"is changed by a run: it was {before}, and is {describe(agent)}. {remedy}"
            )
        if not np.isfinite(whole.q[whole.counts > 0]).all():
            raise Broken("learned a value in `q` that is not finite.")


def _learned(agent: AnyAgent, env: Environment[Any]) -> Run:
    run = short_run(env, agent, "python", steps=_STEPS_TO_LEARN)
    seen = run.counts > 0
    if not seen.any():
        raise Broken("learns nothing: `counts` is still 0. Update the memory's arrays in place.")
    start = agent.initial(*seen.shape).q
    if run.curve.reward.any() and np.array_equal(run.q[seen], start[seen]):
        raise Broken("learns nothing: `q` never changed. Update the memory's arrays in place.")
    return run


def _check_easy_task(agent: AnyAgent, controls: bool) -> None:
    task = tasks.easy_task()
    with trying(agent, lambda: f"{_STEPS_TO_LEARN:,} steps of {_in_words(task)}"):
        run = _learned(agent, task)
        opening = f"does not learn an easy task: q is {run.q.round(3).tolist()}, but"
        if controls and (run.greedy_policy[(0, 1), tasks.BEST_ACTIONS] < 1).any():
            raise Broken(f"{opening} the best actions are {list(tasks.BEST_ACTIONS)}.")
        # Whichever policy is predicted, an action that ends the episode is worth its reward.
        if not controls and (run.q[1] * tasks.LAST_REWARDS <= 0).any():
            raise Broken(f"{opening} the actions of state 1 pay {list(tasks.LAST_REWARDS)}.")


class _Misled:
    """An agent, but with other numbers in the one place that it has no reason to read."""

    def __init__(self, agent: Any, illegal: BoolArray | None) -> None:
        self.agent, self.illegal, self.gamma = agent, illegal, agent.gamma
        self.probabilities, self.learn = agent.probabilities, agent.learn
        self.exploring_starts = getattr(agent, "exploring_starts", False)

    def initial(self, n_states: int, n_actions: int) -> Any:
        memory = self.agent.initial(n_states, n_actions)
        if self.illegal is not None:
            memory.q[self.illegal] = 1e6
        return memory

    def learn_step(self, memory: Any, step: Transition) -> None:
        moved = self.illegal is None and step.terminated
        self.agent.learn_step(memory, step._replace(next_state=1) if moved else step)


def _check_bootstrap(agent: AnyAgent) -> None:
    task = tasks.varied_task()
    faults = (
        (None, "`next_state` of a step that terminated. Add no value where `step.terminated`."),
        (~task.legal, "the values of illegal actions. Read only those in `step.legal[row]`."),
    )
    with trying(agent, lambda: f"{_EPISODES} episodes with seed 0 of {_in_words(task)}"):
        plain = short_run(task, agent, "python", episodes=_EPISODES)
        for illegal, fault in faults:
            misled = short_run(task, _Misled(agent, illegal), "python", episodes=_EPISODES)
            if not np.array_equal(misled.q, plain.q, equal_nan=True):
                raise Broken(f"learns from {fault}")


def _in_words(env: object) -> str:
    if not isinstance(env, TabularMDP) or len(env.rewards) > 12:
        return f"{env!r:.200}"
    pairs = np.repeat(np.arange(env.legal.size), np.diff(env.offsets))
    columns = (env.probabilities, env.next_states, env.rewards, env.terminated)
    rows = zip(*(c.tolist() for c in (*np.divmod(pairs, env.n_actions), *columns)), strict=True)
    names = "(state, action, probability, next state, reward, terminated)"
    return f"{env}, whose {names} are {list(rows)}"
