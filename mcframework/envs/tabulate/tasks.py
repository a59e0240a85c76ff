"""Each kind of simulator behind one interface, with its observations and actions numbered."""

import copy
import enum
import inspect
import math
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from mcframework._support.labels import Listed, Span, all_of, key, labels_of, named
from mcframework._support.roles import is_gymnasium, require
from mcframework._support.validation import not_a_class
from mcframework.envs.gym import published_table
from mcframework.envs.gym.spaces import labels_for
from mcframework.envs.gym.stepped import GymEnvironment
from mcframework.envs.simulator import Simulator, rules_of
from mcframework.envs.tabulate.generators import Generators
from mcframework.envs.tabulate.observed import Observed
from mcframework.envs.tabulate.places import CONTAINERS, Watch
from mcframework.protocols import Labels, Layout

_MOST_ENTRIES = 20_000_000
"""Spaces that would make a larger table are not numbered whole."""


class Task:
    """Any object with `reset()` and `step(action)`. The other kinds are its subclasses.

    Attributes:
        roots: The user's objects and functions, from which all of the state can be reached.
        shortcuts: Wrappers, each with what it should wrap while the search lasts.
        residents: The ids of the objects that the task held to begin with.
        own_rows: The number of rows, where the task numbers its states itself.
        states: Otherwise, the labels that have been met.
        actions: The actions, by column.
        revealed: Gives the values of the attributes that are added to each label, if any are.
    """

    max_steps: int | None = None
    layout: Layout | None = None
    own_rows: int | None = None
    shortcuts: Sequence[tuple[object, object]] = ()
    residents: Container[int] = ()
    revealed: Callable[[], Sequence[Any]] | None = None

    def __init__(self, env: Any, given: Any, own_actions: Labels[Any] | None = None) -> None:
        """`given` is the legal actions, or a function for them; `own_actions` numbers them."""
        # An iterator would run out, and an `Enum` would be taken for a function.
        given = list(given) if isinstance(given, Iterator | enum.EnumType) else given
        self.env, self.roots, self.states = env, [env, given], Listed[Any]()
        self.actions: Labels[Any] = own_actions or (met := Listed[Any]())
        self._column = own_actions.number if own_actions else met.add
        self._given, self._info, self._every = given, dict[str, Any](), (*range(len(self.actions)),)
        self._numbered: tuple[object, Watch | None, tuple[int, ...]] = (None, None, ())
        self._takes_observation = callable(given) and bool(inspect.signature(given).parameters)

    def forget(self) -> None:
        """Drop the labels of a search that was given up."""
        self.states = Listed()

    def play(self, column: int | None) -> tuple[Any, tuple[int, ...], float, bool, bool]:
        """Take an action, or with None reset the task.

        This gives the row, the legal columns, the reward, and whether the episode terminated or
        was truncated. Where it ends no column is legal, and the row may be None.
        """
        if column is None:
            observation, reward, terminated, truncated = self._reset(), 0.0, False, False
        else:
            observation, reward, terminated, truncated = _read_step(*self._step(column))
        row = self._row(observation, terminated)
        if terminated or truncated:
            return row, (), reward, terminated, truncated
        if not (legal := self._legal(observation)):
            raise ValueError(
                f"The task has no legal action at {observation!r:.120}, yet the episode goes on. "
                "End the episode on the step that leads there, or allow an action."
            )
        return row, legal, reward, False, False

    def labels(self) -> tuple[Labels[Any] | None, Labels[Any] | None]:
        """The model's labels."""
        return self.states, self.actions

    def name(self, row: int) -> str:
        """A row in the user's terms."""
        return named(self.labels()[0], row)

    def _reset(self, **seed: int) -> Any:
        result = self.env.reset(**seed)
        if type(result) is tuple and len(result) == 2 and type(result[1]) is dict:
            result, self._info = result
        return result

    def _step(self, column: int) -> Sequence[Any]:
        """The observation, the reward, whether the episode terminated, and maybe if truncated."""
        result = self.env.step(self.actions.label(column))
        size = len(result) if isinstance(result, tuple | list) else 0
        if size == 5:
            self._info = result[4]
        elif size == 4 and not isinstance(result[3], bool | np.bool_):
            observation, reward, done, self._info = result
            timed_out = isinstance(self._info, Mapping) and self._info.get("TimeLimit.truncated")
            return observation, reward, done and not timed_out, done and timed_out
        elif size not in (3, 4):
            raise TypeError(
                f"{type(self.env).__name__}.step returned {result!r:.80}. Return (observation, "
                "reward, done)."
            )
        return result[:4]  # type: ignore[no-any-return]

    def _row(self, observation: Any, terminated: bool) -> int | None:
        label = observation if self.revealed is None else (observation, *self.revealed())
        if (row := self.states.get(label)) is not None:
            return row
        # A label that can be hashed may still be changed in place.
        if key(kept := copy.deepcopy(label)) == key(label):
            label = kept
        elif hasattr(label, "__dict__") and id(label) not in self.residents:
            raise TypeError(
                f"The observation {label!r:.80} is a new object that equals no other, so no "
                "state can recur. Make its class a dataclass, or return a tuple."
            )
        return self.states.add(label)

    def _legal(self, observation: Any) -> tuple[int, ...]:
        actions = self._given
        if callable(actions):
            actions = actions(observation) if self._takes_observation else actions()
        # Most tasks give one list for ever, which need not be numbered again.
        latest, watch, columns = self._numbered
        if actions is not latest or watch is None or watch.changed():
            held = actions if isinstance(actions, CONTAINERS) else getattr(actions, "__dict__", ())
            watch = Watch([], [held]) if actions is latest else None
            self._numbered = actions, watch, (columns := self._columns(actions))
        return columns

    def _among(self, allowed: Iterable[int] | None, observation: Any) -> tuple[int, ...]:
        """The given actions that the task itself allows, where it has a rule."""
        own = self._every if allowed is None else tuple(map(int, allowed))
        if self._given is None:
            return own
        return tuple(column for column in Task._legal(self, observation) if column in own)

    def _columns(self, actions: Any) -> tuple[int, ...]:
        if (listed := _listed(actions)) is None:
            raise TypeError(
                f"tabulate's actions are {actions!r:.80}. Give a list, or a function from an "
                "observation to its legal actions."
            )
        try:
            return tuple(dict.fromkeys(map(self._column, listed)))
        except KeyError as error:
            problem = error.args[0]
            raise ValueError(f"tabulate's actions are not all the task's: {problem}") from None


class GymTask(Task):
    """A Gymnasium task, which keeps the numbering of its spaces if they are small enough."""

    def __init__(self, env: Any, given: Any, generators: Generators) -> None:
        from gymnasium import wrappers

        self._generators, self._stepped = generators, _numbered(env)
        env = env.env if isinstance(env, GymEnvironment) else env
        checker = wrappers.PassiveEnvChecker
        harmless = wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.RecordEpisodeStatistics
        while type(env) in (checker, *harmless):
            limit = vars(env).get("_max_episode_steps")
            self.max_steps = min(filter(None, (limit, self.max_steps)), default=None)
            env = env.env
        if stepped := self._stepped:
            super().__init__(env, given, stepped.action_labels)
            self.own_rows, self.layout = stepped.n_states, stepped.layout
            self.roots.append(stepped.read_mask)
        else:
            super().__init__(env, _own_actions(env) if given is None else given)
        layers = list(published_table.layers(env))
        self.roots[:1] = layers
        # The checker's first step is unlike the rest.
        self.shortcuts = [(a, b.env) for a, b in pairwise(layers) if type(b) is checker]
        parameters = inspect.signature(env.unwrapped.reset).parameters.values()
        self._seeded = any(p.name == "seed" or p.kind is p.VAR_KEYWORD for p in parameters)

    def labels(self) -> tuple[Labels[Any] | None, Labels[Any] | None]:
        return self._stepped.state_labels if self.own_rows else self.states, self.actions

    def _reset(self, **seed: int) -> Any:
        return super()._reset(**({"seed": self._generators.random_seed()} if self._seeded else {}))

    def _row(self, observation: Any, terminated: bool) -> int | None:
        if self.own_rows is None:
            return super()._row(observation, terminated)
        key(observation)  # A continuous draw in it is refused here, with its line.
        try:
            return int(self._stepped.row_of(observation))
        except ValueError:
            if terminated:
                return None
            raise

    def _legal(self, observation: Any) -> tuple[int, ...]:
        if self._stepped is None:
            return super()._legal(observation)
        masked = self._stepped.read_mask is not None
        return self._among(self._stepped.legal_in(self._info) if masked else None, observation)


class SimulatorTask(Task):
    """A `Simulator`. It hands its state back, so here the state is what is observed."""

    def __init__(self, env: Any, given: Any, generators: Generators) -> None:
        self._rules = rules = rules_of(env)
        listed = given is None and rules.actions is None
        super().__init__(env, tuple(env.actions_in(None)) if listed else given)
        self._keep_states(generators, rules)

    def _keep_states(self, generators: Generators, roots: Iterable[object]) -> None:
        # In a tuple, a state that is a number is never taken for a counter.
        self._latest, self._rng = SimpleNamespace(state=()), generators.fresh()
        self.max_steps = getattr(self.env, "max_steps", None)
        self.roots[:1] = self._latest, *roots

    def _reset(self, **seed: int) -> Any:
        self._latest.state = ()
        return self._reach(self._rules.reset(self._rng))

    def _step(self, column: int) -> Sequence[Any]:
        state, reward, terminated, *rest = self._move(self._latest.state[0], column)
        self._latest.state = ()
        return None if terminated else self._reach(state), reward, terminated, *rest[:1]

    def _move(self, state: Any, column: int) -> Any:
        return self._rules.step(state, self.actions.label(column), self._rng)

    def _reach(self, state: Any) -> Any:
        self._latest.state = (state,)
        return self._rules.observe(state) if self._rules.observe else state

    def _row(self, observation: Any, terminated: bool) -> int | None:
        return None if terminated else super()._row(observation, terminated)

    def _legal(self, observation: Any) -> tuple[int, ...]:
        if self._given is not None:
            return super()._legal(observation)
        return self._columns(self.env.actions_in(self._latest.state[0]))


class EnvironmentTask(SimulatorTask):
    """An `Environment`, which keeps its own rows and columns."""

    def __init__(self, env: Any, given: Any, generators: Generators) -> None:
        require(env, "environment", "tabulate's env")
        self._rules, self._own_labels = env, labels_of(env)
        Task.__init__(self, env, given, self._own_labels[1] or Span(int(env.n_actions)))
        self._keep_states(generators, [env])
        self.own_rows, self.layout = int(env.n_states), getattr(env, "layout", None)
        self._met: dict[int, dict[Hashable, Any]] = {}

    def labels(self) -> tuple[Labels[Any] | None, Labels[Any] | None]:
        states, actions = self._own_labels
        if self.own_rows is None:
            return self.states, actions
        if states is None and any(list(met) != [row] for row, met in self._met.items()):
            by_row = {row: list(met.values()) for row, met in self._met.items()}
            states = Observed(self.env.observe, by_row, self.own_rows)
        return states, actions

    def _move(self, state: Any, column: int) -> Any:
        return self.env.step(state, column, self._rng)

    def _row(self, observation: Any, terminated: bool) -> int | None:
        if self.own_rows is None or terminated:
            return super()._row(observation, terminated)
        key(observation)
        state = self._latest.state[0]
        if not isinstance(observation, int | np.integer) or not 0 <= observation < self.own_rows:
            raise ValueError(
                f"{type(self.env).__name__}.observe gave {observation!r} for the state "
                f"{state!r:.120}. Give a row from 0 to {self.own_rows - 1}."
            )
        met = self._met.setdefault(int(observation), {})
        if key(state) not in met:
            state = copy.deepcopy(state)
            met[key(state)] = state
        return int(observation)

    def _legal(self, observation: Any) -> tuple[int, ...]:
        state, rule = self._latest.state[0], getattr(self.env, "legal_actions", None)
        return self._among(rule(state) if rule else None, state)


def task_for(env: Any, actions: Any, generators: Generators) -> Task:
    """The right kind of `Task`."""
    not_a_class(env, "tabulate's env")
    if isinstance(env, GymEnvironment) or is_gymnasium(env):
        return GymTask(env, actions, generators)
    if isinstance(env, Simulator):
        return SimulatorTask(env, actions, generators)
    if not all(callable(getattr(env, name, None)) for name in ("reset", "step")):
        raise TypeError(
            f"tabulate's env is {env!r:.80}, which lacks `reset` or `step`. Give an object with "
            "`reset()` and `step(action)`, or wrap two functions in `Simulator`."
        )
    try:
        inspect.signature(env.step).bind("action")
    except TypeError:
        return EnvironmentTask(env, actions, generators)
    return Task(env, _own_actions(env) if actions is None else actions)


def _numbered(env: Any) -> Any:
    """The task as a `GymEnvironment`; None if its spaces are too large or not discrete."""
    if isinstance(env, GymEnvironment):
        return env
    try:
        stepped = GymEnvironment(env, None)
    except ValueError:
        return None
    return stepped if stepped.n_states * stepped.n_actions <= _MOST_ENTRIES else None


def _listed(actions: Any) -> list[Any] | None:
    """The members of a collection or a space, or so many numbers; None for anything else."""
    if isinstance(actions, set | frozenset):
        return sorted(actions, key=repr)
    if type(actions).__module__.startswith("gymnasium."):
        return list(all_of(labels_for(actions, "action")))
    if isinstance(actions, Iterable):
        return None if isinstance(actions, str) else list(actions)
    size, start = getattr(actions, "n", actions), getattr(actions, "start", 0)
    return list(range(start, start + size)) if isinstance(size, int | np.integer) else None


def _own_actions(env: Any) -> Any:
    def now(name: str) -> Any:
        found = getattr(env, name)
        return list(found) if isinstance(found, str) else found

    for name in ("action_space", "actions", "n_actions"):
        # A property may fail, or be empty, until the task has been reset.
        computed = isinstance(getattr(type(env), name, None), property)
        if computed or (hasattr(env, name) and _listed(now(name))):
            # They may change with the state.
            return lambda: now(name)
    if inspect.ismethod(getattr(env, "actions", None)):
        return env.actions
    raise TypeError(
        f"tabulate does not know the actions of {type(env).__name__}, which has no `action_space`, "
        "`actions` or `n_actions` before it is reset. Pass actions=[...], or a function from an "
        "observation to its legal actions."
    )


def _read_step(observation: Any, reward: Any, terminated: Any, truncated: Any = False) -> Any:
    """A step with its reward and flags as plain values. Terminating wins over being truncated."""
    if type(reward) is np.ndarray and reward.size == 1:
        reward = reward.item()
    for flag in (terminated, truncated):
        if type(flag) is not bool and (np.size(flag) != 1 or np.ravel(flag)[0] not in (0, 1, None)):
            raise TypeError(
                f"The task's step gave {flag!r:.80} for whether the episode ended. Return the "
                "observation, then the reward, then True or False."
            )
    if type(reward) in (bool, np.bool_) and type(terminated) is float:
        raise TypeError("The task's step gave `done` before the reward. Return it after.")
    try:
        paid = math.nan if isinstance(reward, str) else float(reward)
    except (TypeError, ValueError):
        paid = math.nan
    if not math.isfinite(paid):
        raise ValueError(f"The task's step gave the reward {reward!r:.80}. Give a finite number.")
    return observation, paid, bool(terminated), bool(truncated) and not terminated
