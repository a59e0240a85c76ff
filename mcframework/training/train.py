"""`train`: the main entry point."""

import os
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar, Unpack, overload

from mcframework._support import ctrl_c
from mcframework._support.progress import progress_bar
from mcframework.engine.program import Engine
from mcframework.engine.session import Session
from mcframework.envs.gym.stepped import GymEnvironment
from mcframework.envs.simulator import Simulator
from mcframework.envs.tabular.model import TabularMDP
from mcframework.protocols import AnyAgent, Environment
from mcframework.results import recovery
from mcframework.results.run import Run
from mcframework.training.checkpoints import Checkpoint
from mcframework.training.job import Job
from mcframework.training.plan import Options, Plan

State = TypeVar("State")
Label = TypeVar("Label", bound=Hashable)
Action = TypeVar("Action", bound=Hashable)


class _Options(Options, total=False):
    seed: int | None
    resume: Run[object] | None


@overload
def train(  # type: ignore[overload-overlap]
    env: Simulator[Label, Action], agent: AnyAgent, **options: Unpack[_Options]
) -> Run[Action]: ...
@overload
def train(
    env: TabularMDP | GymEnvironment, agent: AnyAgent, **options: Unpack[_Options]
) -> Run[Any]: ...
@overload
def train(env: Environment[State], agent: AnyAgent, **options: Unpack[_Options]) -> Run[int]: ...
def train(
    env: object,
    agent: AnyAgent,
    *,
    episodes: float | None = None,
    steps: float | None = None,
    start: object = None,
    seed: int | None = None,
    max_steps: int | None = None,
    engine: Engine = "auto",
    snapshots: Iterable[float] | None = None,
    resume: Run[object] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_seconds: float = 60.0,
    progress: bool = True,
) -> Run[object]:
    """Let `agent` learn in `env`.

    If Ctrl-C or an error stops the run, `Run.recover(error)` gives what was learned.

    Args:
        env: The task: any `Environment`, such as a `TabularMDP` or a `Simulator`.
        agent: What learns. It is not changed, so it can serve many runs.
        episodes: The episodes to play in this call.
        steps: The steps to take in this call; the episode that reaches them is finished. With both
            budgets, the first to run out ends the call.
        start: Begin every episode in this state: the environment's own, or a model's label. Give it
            again when resuming. With exploring starts, only the first action is then random.
        seed: The same seed gives the same run, on either engine.
        max_steps: Truncate episodes at this length, and estimate the rest of their returns. By
            default the environment's limit, or else 10,000.
        engine: `"auto"` compiles what it can, `"compiled"` makes anything else an error, and
            `"python"` interprets everything, for debugging.
        snapshots: The points at which to keep the tables in `run.history`, in the budget's unit
            and counted from the start of the whole run. Fractions are rounded, and a point that
            repeats is kept once. They do not change the run.
        resume: A run to go on from, exactly as if it had never stopped. It is not changed.
        checkpoint: A file to save to while running and at the end. After a crash the same call
            goes on from that file, to the same result. Another call's file is refused.
        checkpoint_seconds: The time between saves.
        progress: Show a bar for a long run, on a terminal or in a notebook.

    Examples:
        >>> agent = mc.MonteCarloControl(gamma=0.9)
        >>> mc.train(mc.envs.GridWorld(), agent, episodes=1000, seed=0).episodes
        1000
    """
    plan = Plan.checked(
        episodes, steps, snapshots, start, max_steps, engine, checkpoint, checkpoint_seconds, resume
    )
    unit = plan.totals.unit
    before = getattr(resume, unit, 0)
    with progress_bar(getattr(plan.totals, unit) - before, unit, progress) as report:
        return follow(plan, env, agent, seed, resume, lambda count: report(count - before))


def follow(
    plan: Plan,
    env: object,
    agent: object,
    seed: int | None,
    resume: Run[object] | None = None,
    report: Callable[[int], None] = lambda count: None,
) -> Run[Any]:
    """`train`, without its progress bar. `report` is told now and then how far the run is."""
    file = plan.checkpoint and Checkpoint(plan.checkpoint, plan, env, agent)
    job = Job(Session, env, agent, plan, seed, file.start(resume, seed) if file else resume)
    press = job.session.press
    try:
        with ctrl_c.deferred(press):
            for _ in job.recorder.run():
                report(job.recorder.count())
                press.check()
                if file and file.is_due():
                    file.save(job.run(copy=False))
            return file.save(job.run(copy=False)) if file else job.run(copy=False)
    except BaseException as error:
        run = job.run(copy=False)
        if file:
            run = file.stamped(run)
            clean = isinstance(error, KeyboardInterrupt) and press.waiting and not press.forced
            file.save_after_error(run if clean else None)
        recovery.attach(error, run)
        raise
