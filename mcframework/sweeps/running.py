"""`sweep`: every agent with every seed, on many cores."""

import inspect
import numbers
import os
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, TypeVar, Unpack, overload

from mcframework._support import roles, validation
from mcframework._support.progress import progress_bar
from mcframework.engine.fixed_start import Start, as_modelled
from mcframework.engine.program import Engine
from mcframework.engine.session import Session
from mcframework.envs.gym.stepped import GymEnvironment
from mcframework.envs.simulator import Simulator
from mcframework.envs.tabular.model import TabularMDP
from mcframework.protocols import Environment
from mcframework.results import recovery
from mcframework.results.copies import copy_of
from mcframework.results.run import Run
from mcframework.sweeps.batches import Finished
from mcframework.sweeps.dispatch import Dispatcher
from mcframework.sweeps.results import Sweep
from mcframework.training.job import Job
from mcframework.training.plan import Options, Plan
from mcframework.training.snapshots import require_room

State = TypeVar("State")
Label = TypeVar("Label", bound=Hashable)
Action = TypeVar("Action", bound=Hashable)
Key = TypeVar("Key", bound=Hashable)
_Runs = dict[tuple[Hashable, int], Finished]

MAX_RUNS = 1_000_000


class _Options(Options, total=False):
    executor: Executor | None


# A dictionary of two kinds of agent is inferred to hold `object`, so its values are checked later.
@overload
def sweep(  # type: ignore[overload-overlap]
    env: Simulator[Label, Action] | Callable[[int], Simulator[Label, Action]],
    agents: Mapping[Key, object],
    *,
    seeds: int | Iterable[int],
    **options: Unpack[_Options],
) -> Sweep[Action, Key]: ...
@overload
def sweep(
    env: TabularMDP | GymEnvironment | Callable[[int], TabularMDP | GymEnvironment],
    agents: Mapping[Key, object],
    *,
    seeds: int | Iterable[int],
    **options: Unpack[_Options],
) -> Sweep[Any, Key]: ...
@overload
def sweep(
    env: Environment[State] | Callable[[int], Environment[State]],
    agents: Mapping[Key, object],
    *,
    seeds: int | Iterable[int],
    **options: Unpack[_Options],
) -> Sweep[int, Key]: ...
def sweep(
    env: object,
    agents: Mapping[Any, object],
    *,
    seeds: int | Iterable[int],
    episodes: float | None = None,
    steps: float | None = None,
    executor: Executor | None = None,
    max_steps: int | None = None,
    start: object = None,
    engine: Engine = "auto",
    snapshots: Iterable[float] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_seconds: float = 60.0,
    progress: bool = True,
) -> Sweep[object, Any]:
    """Train every agent with every seed. Each run is exactly that of `train` with its seed.

    A run that fails is reported in a warning and in `failures`, and the others go on. After
    Ctrl-C, `Sweep.recover(error)` gives the runs that finished.

    Args:
        env: The task, as in `train`; or a function that makes it from the seed, which is called
            once for each seed.
        agents: The agents, by any hashable key. The items of a tuple, and the fields of a
            NamedTuple or a frozen dataclass, become columns of the sweep's frames.
        seeds: The seeds, or how many, counting from 0.
        episodes: The budget of each run, as in `train`.
        steps: Likewise.
        executor: Where to run. By default on all cores: in threads if everything compiles, and
            otherwise in processes.
        max_steps: As in `train`.
        start: As in `train`. Exact values are then those of this state.
        engine: As in `train`.
        snapshots: As in `train`.
        checkpoint: A folder for one file a run. After a crash the same call goes on from there.
        checkpoint_seconds: The time between saves of a run.
        progress: Show a bar for a long sweep, on a terminal or in a notebook.

    Examples:
        >>> agents = {"on": mc.MonteCarloControl(gamma=0.9), "off": mc.OffPolicyControl(gamma=0.9)}
        >>> result = mc.sweep(mc.envs.GridWorld(), agents, seeds=3, episodes=1000)
        >>> [run.seed for run in result["off"]]
        [0, 1, 2]
    """
    if not isinstance(agents, Mapping) or not agents:
        raise TypeError(f'agents is {agents!r:.80}. Give a dictionary such as {{"name": agent}}.')
    numbered = _seeds(seeds, len(agents))
    # Workers may have another working folder.
    folder = None if checkpoint is None else Path(checkpoint).expanduser().resolve()
    plan = Plan.checked(
        episodes, steps, snapshots, start, max_steps, engine, folder, checkpoint_seconds
    )
    make = _maker(env)
    envs, kinds, compiled = {}, set(), list[Mapping[str, bool]]()
    for seed in numbered:
        envs[seed] = made = make(seed)
        if type(made) not in kinds:
            kinds.add(type(made))
            # Starting a run finds bad arguments now, and compiles once for all the workers.
            for agent in agents.values():
                session = Job(Session, made, agent, plan._replace(snapshots=()), 0).session
                snapshot_count = len(plan.snapshots) * len(agents) * len(numbered)
                require_room(snapshot_count, session.memory.q.shape)
                compiled.append(session.compiled)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    finished: _Runs = {}
    try:
        with progress_bar(len(agents) * len(numbered), "runs", progress) as report:

            def receive(key: Hashable, seed: int, result: Finished) -> None:
                finished[key, seed] = result
                report(len(finished))

            Dispatcher(envs, agents, plan, compiled, executor).run(receive)
            result = _gather(envs, agents, finished, start)
    except BaseException as error:
        recovery.attach(error, _gather(envs, agents, finished, start))
        raise
    if result.failures:
        (name, seed), failure = next(iter(result.failures.items()))
        if len(result.failures) == len(finished):
            raise failure
        warnings.warn(
            f"{len(result.failures)} of {len(finished)} runs failed, first {name!r} with seed "
            f"{seed}: {failure!r}. The sweep's `failures` holds every exception.",
            RuntimeWarning,
            stacklevel=2,
        )
    return result


def _maker(env: Any) -> Callable[[int], object]:
    """The function from a seed to its environment."""
    if isinstance(env, type) and list(inspect.signature(env).parameters)[:1] != ["seed"]:
        raise TypeError(
            f"env is the class {env.__name__}, whose first parameter is not `seed`. Call it: "
            f"{env.__name__}(...), or for each seed: lambda seed: {env.__name__}(...)."
        )
    makes = isinstance(env, type) or (callable(env) and roles.role_of(env) is None)
    if inspect.isfunction(env) and not inspect.signature(env).parameters:
        raise TypeError("env is a function without a parameter. Write lambda seed: ... instead.")
    return env if makes else lambda seed: env


def _seeds(seeds: int | Iterable[int], n_agents: int) -> list[int]:
    most = MAX_RUNS // n_agents
    if isinstance(seeds, numbers.Real) or not isinstance(seeds, Iterable):
        return list(range(validation.whole_number(seeds, "seeds", 1, most)))
    listed = [
        validation.whole_number(s, "A seed") for s, _ in zip(seeds, range(most + 1), strict=False)
    ]
    if not 0 < len(set(listed)) == len(listed) <= most:
        raise ValueError(f"seeds is {seeds!r:.80}. Give from 1 to {most:,} seeds, all different.")
    return listed


def _gather(
    envs: Mapping[int, object], agents: Mapping[Hashable, object], finished: _Runs, start: object
) -> Sweep[object, Any]:
    distinct = {id(env): env for env in envs.values()}
    copies = {place: copy_of(env) for place, env in distinct.items()}
    models = {
        place: as_modelled(env, None if start is None else Start(env, start))
        for place, env in distinct.items()
    }
    runs: dict[Hashable, list[Run[object]]] = {key: [] for key in agents}
    failures = {}
    for key, agent in zip(agents, map(copy_of, agents.values()), strict=True):
        for seed, env in envs.items():
            result = finished.get((key, seed))
            if isinstance(result, BaseException):
                failures[key, seed] = result
            elif result is not None:
                runs[key].append(Run(result, copies[id(env)], agent))
    modelled = {seed: models[id(env)] for seed, env in envs.items()}
    return Sweep(modelled, {key: tuple(own) for key, own in runs.items()}, failures)
