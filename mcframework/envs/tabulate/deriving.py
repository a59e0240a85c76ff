"""`tabulate` itself."""

import importlib
import threading
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np

from mcframework._support.labels import Listed
from mcframework._support.progress import progress_bar
from mcframework._support.validation import suggestion, whole_number
from mcframework.envs.tabular.model import TabularMDP
from mcframework.envs.tabulate.checking import check_by_sampling
from mcframework.envs.tabulate.generators import Generators
from mcframework.envs.tabulate.inexact import SAMPLE_INSTEAD, Inexact
from mcframework.envs.tabulate.places import attribute
from mcframework.envs.tabulate.reach import Reach
from mcframework.envs.tabulate.search import Search
from mcframework.envs.tabulate.state import State
from mcframework.envs.tabulate.tasks import Task, task_for

# The stand-ins for the global generators serve one search at a time.
_ONE_AT_A_TIME = threading.RLock()


def tabulate(
    env: object,
    *,
    actions: Iterable[Any] | Callable[..., Iterable[Any]] | None = None,
    ignore: Iterable[str] = (),
    reveal: Iterable[str] = (),
    max_steps: int | None = None,
    max_states: int = 1_000_000,
    max_paths: int | None = None,
) -> TabularMDP:
    """The exact model of a simulator, found by following every branch of its random draws.

    The model runs compiled and can be solved, and it takes the task's own observations and
    actions. It is checked against real episodes before it is returned. The task and the global
    generators are left as they were.

    Args:
        env: An `Environment`, a `Simulator`, a Gymnasium task or its id, or any object whose
            `reset()` gives an observation and whose `step(action)` gives (observation, reward,
            done), with or without an `info` after them.
        actions: The actions, or a function that gives the legal ones, from an observation or from
            no argument. By default they are the task's `action_space`, `actions` or `n_actions`.
        ignore: The names of attributes that do not matter. Each is held at its value after `reset`.
        reveal: The names of attributes to show the agent. Each label becomes a tuple of the
            observation and their values.
        max_steps: The model's time limit; by default the task's own.
        max_states: The most states to search, counting those that look alike.
        max_paths: The most calls of `reset` and `step`; by default as many as take 8 seconds.

    Raises:
        ValueError: No exact model can be given. The message names the line or the attribute that
            is the cause, and the remedy.

    Examples:
        >>> import random
        >>> class Dice:
        ...     def reset(self):
        ...         self.face = random.randint(1, 6)
        ...         return self.face
        ...     def step(self, action):
        ...         if action == "keep":
        ...             return self.face, self.face, True
        ...         return self.reset(), -1, False
        >>> best = mc.solve(mc.tabulate(Dice(), actions=["keep", "roll"]), gamma=1)
        >>> round(best.start_value, 6)
        4.0
    """
    ignore, reveal = _names(ignore, "ignore"), _names(reveal, "reveal")
    for name in set(ignore) & set(reveal):
        raise ValueError(f"tabulate was told both to ignore and to reveal {name!r}. Choose one.")
    if max_steps is not None:
        max_steps = whole_number(max_steps, "tabulate's max_steps", 1)
    max_states = whole_number(max_states, "tabulate's max_states", 1)
    if max_paths is not None:
        max_paths = whole_number(max_paths, "tabulate's max_paths", 1)
    if isinstance(env, TabularMDP) and actions is None and not reveal:
        return attrs.evolve(env, max_steps=max_steps) if max_steps else env
    if isinstance(env, str):
        env = importlib.import_module("gymnasium").make(env)
    with _ONE_AT_A_TIME, progress_bar(max_paths, "paths") as report:
        generators = Generators()
        task, reach = task_for(env, actions, generators), Reach(generators)
        try:
            state = _take_over(task, reach, generators, ignore, reveal)
            search = Search(task, state, generators, max_states, max_paths, report)
            search.run()
            limit = min(filter(None, (task.max_steps, search.limit)), default=None)
            model = _model(task, search, max_steps or limit)
            reach.rewind()
            check_by_sampling(task, search, model.max_steps, bool(ignore))
            return model
        except Inexact as reason:
            name = type(getattr(task.env, "unwrapped", task.env)).__name__
            message = f"{name} cannot be tabulated: {reason}"
            if type(task) is Task and SAMPLE_INSTEAD in message:
                message += (
                    " Those take it as Simulator(lambda rng: env.reset(), lambda state, action, "
                    "rng: env.step(action)[:3], actions)."
                )
            raise ValueError(message) from None
        finally:
            generators.thread = None
            reach.restore()


def _names(names: Iterable[str], argument: str) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"tabulate's {argument} is {names!r:.80}. Give the names of attributes.")
    return [str(name).removeprefix("self.") for name in listed]


def _take_over(
    task: Task, reach: Reach, generators: Generators, ignore: list[str], reveal: list[str]
) -> State:
    """Put stand-ins in place of the task's generators, and get ready to save its state."""
    for wrapper, inner in task.shortcuts:
        reach.override(attribute("", wrapper, "env"), inner)
    reach.walk(task.roots)
    for owner, name, stand_in in generators.patches(reach.mentioned):
        reach.override(attribute("", owner, name), stand_in)
    state = State(reach, generators, ignore)
    for name in (*ignore, *reveal):
        for word in set(name.split(".")) - reach.mentioned:
            raise ValueError(
                f"tabulate's {'ignore' if name in ignore else 'reveal'} names {name!r}, but the "
                "task has no such attribute."
                + (suggestion(word, reach.mentioned) or " Give an attribute's name.")
            )
    task.residents = reach.residents
    if reveal:
        task.own_rows = None
        task.revealed = lambda: [_by_contents(state.value_of(name)) for name in reveal]
    return state


def _by_contents(value: Any) -> Any:
    """An object that is compared by identity would make a poor label."""
    kind: Any = type(value)
    by_identity = kind.__eq__ is object.__eq__ and kind.__hash__ is object.__hash__
    if by_identity and hasattr(value, "__dict__"):
        return tuple(map(_by_contents, vars(value).values()))
    return value


def _model(task: Task, search: Search, max_steps: int | None) -> TabularMDP:
    outcomes = [
        (row, column, probability, row if after is None else after, reward, terminated)
        for row, columns in search.table.items()
        for column, possible in columns.items()
        for (after, reward, terminated), probability in possible.items()
    ]
    states, actions = task.labels()
    start = np.zeros(task.own_rows or len(task.states))
    for (row, _, _), probability in search.start.items():
        start[row] = probability
    rows, columns, probabilities, afters, rewards, ends = map(np.array, zip(*outcomes, strict=True))
    return TabularMDP.from_columns(
        *(rows, columns, probabilities, afters, rewards, ends, start),
        n_actions=len(task.actions),
        max_steps=max_steps,
        layout=task.layout if task.own_rows else None,
        state_labels=Listed(states.labels) if isinstance(states, Listed) else states,
        action_labels=actions,
    )
