"""Gymnasium tasks as environments."""

import pickle
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mcframework._support.labels import Span
from mcframework._support.origins import warn_caller
from mcframework._support.validation import table_size
from mcframework.envs.gym import published_table
from mcframework.envs.gym.copying import pickled_whole
from mcframework.envs.gym.global_draws import (
    global_states,
    outlasting,
    own_generators,
    unseeded_draws,
)
from mcframework.envs.gym.masks import allowed_columns
from mcframework.envs.gym.spaces import bins_for, labels_for
from mcframework.envs.tabular.model import TabularMDP
from mcframework.protocols import Step

if TYPE_CHECKING:
    import gymnasium

Observation = TypeVar("Observation")
Action = TypeVar("Action")
MaskReader: TypeAlias = Callable[[dict[str, Any]], Iterable[object]]
"""A function from a Gymnasium task's `info` to its legal actions."""

_CHECK_EVERY = 64
_OWN_CHECKS = 16
_MOST_MASKS = 10_000


class GymEnvironment:
    """A Gymnasium task that is stepped in Python. Make one with `from_gymnasium`.

    Attributes:
        env: The task.
        state_labels: Numbers its observations.
        action_labels: Numbers its actions.
        read_mask: Reads the legal actions from `info`, if the task is masked.
        max_steps: The smallest of its `TimeLimit` wrappers, if it has any.
    """

    python_only = "Gymnasium steps it; for speed, train on tabulate(env)"

    def __init__(
        self,
        env: "gymnasium.Env[Observation, Action]",
        read_mask: MaskReader | None,
        bins: ArrayLike | None = None,
        bounds: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> None:
        self.env: gymnasium.Env[object, object] = env  # type: ignore[assignment]
        cuts = None if bins is None else iter(bins_for(env.observation_space, bins, bounds))
        given = {"bins": bins, "bounds": bounds}.items()
        self._cutting = "".join(f", {name}={value}" for name, value in given if value is not None)
        self.state_labels = labels_for(env.observation_space, "observation", cuts)
        self.action_labels = actions = labels_for(env.action_space, "action")
        self.n_states, self.n_actions = self.state_labels.size, actions.size
        table_size(self.n_states, self.n_actions, str(env))
        self.max_steps = published_table.time_limit(env)
        self.layout = published_table.read_layout(env)
        self.read_mask, self._info = read_mask, dict[str, Any]()
        self._first_action = actions.start if isinstance(actions, Span) else None
        self._rows: dict[object, int] = {}
        self._masks: dict[object, tuple[int, ...]] = {}
        self._raised_limits: list[Any] = []
        self._warned: set[str] = set()
        self._rng: object = None
        self._episodes, self._globals = 0, dict[str, Any]()
        self._own: dict[str, Any] = {}
        if read_mask is not None:
            self.legal_actions = self._legal_actions

    def __repr__(self) -> str:
        return f"from_gymnasium({self.env}{self._cutting})"

    def __getstate__(self) -> bytes:
        return pickled_whole({n: v for n, v in vars(self).items() if n != "legal_actions"})

    def __setstate__(self, state: bytes) -> None:
        self._adopt(pickle.loads(state))

    def with_max_steps(self, max_steps: int) -> Self:
        """The same task, whose `TimeLimit` wrappers allow this many steps while we step it."""
        limits = published_table.time_limits(self.env)
        raised = [limit for limit in limits if limit._max_episode_steps < max_steps]
        if not raised:
            return self
        other = object.__new__(type(self))
        other._adopt({**vars(self), "max_steps": max_steps, "_raised_limits": raised})
        return other

    def reset(self, rng: "np.random.Generator", /) -> int:
        """Start an episode with a seed of its own, so that a saved run resumes exactly."""
        if rng is not self._rng:
            self._rng, self._episodes, self._globals, self._own = rng, 0, global_states(), {}
        seed = int(rng.integers(2**32))
        try:
            result: Any = self.env.reset(seed=seed)
        except TypeError as error:
            if re.search("unexpected keyword argument '(seed|options)'", str(error)):
                raise self._old_api("reset takes no `seed` or `options`") from error
            raise
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise self._old_api(f"reset returned {result!r:.80}")
        observation, self._info = result
        self._episodes += 1
        if self._episodes < _CHECK_EVERY or self._episodes % _CHECK_EVERY == 0:
            self._check_draws(seed)
        return self.row_of(observation)

    def step(self, state: int, action: int, rng: "np.random.Generator", /) -> Step[int]:
        """Step the task, whose latest observation has the row `state`."""
        first = self._first_action
        chosen = self.action_labels.label(action) if first is None else first + action
        try:
            observation, reward, terminated, truncated, self._info = (
                self._step_for_longer(chosen) if self._raised_limits else self.env.step(chosen)
            )
        except ValueError as error:
            # A wrapper may be the first to unpack the result.
            if "values to unpack (expected 5" in str(error):
                raise self._old_api(f"step did not return five values: {error}") from error
            raise
        try:
            paid = float(reward)
        except (TypeError, ValueError):
            paid = self._only_number(reward)
        row = state if terminated else self.row_of(observation)
        # This is `Step(...)` in half the time, which shows beside a task as quick as FrozenLake.
        return tuple.__new__(Step, (row, paid, terminated, truncated))

    def observe(self, state: int, /) -> int:
        """A state is its own row."""
        return state

    def row_of(self, observation: object) -> int:
        """The row of one of the task's observations."""
        try:
            return self._rows[observation]
        except (KeyError, TypeError) as miss:
            hashable = isinstance(miss, KeyError)
        try:
            row = self.state_labels.number(observation)
        except KeyError as error:
            raise ValueError(
                f"{self.env} gave the observation {observation!r}, which is outside its space "
                f"{self.env.observation_space}: {error.args[0]} Correct one or the other."
            ) from None
        # Observations that are cut into bins need never repeat.
        if hashable and len(self._rows) < self.n_states:
            self._rows[observation] = row
        return row

    def legal_in(self, info: dict[str, Any]) -> Iterable[int]:
        """The columns that the task's `info` allows."""
        if self.read_mask and self.read_mask is not _standard_mask:
            listed: Any = self.read_mask(info)
            if isinstance(listed, np.ndarray) and listed.dtype == bool:
                return self._masked(listed)
            listed = list(listed)
            kinds = set(map(type, listed))
            # Gymnasium's masks are int8. With two actions, their flags would pass for columns.
            standard = kinds == {np.int8} and len(listed) == self.n_actions and max(listed) < 2
            if standard or (kinds and kinds <= {bool, np.bool_}):
                return self._masked(np.array(listed))
            column = self.action_labels.number
            return [n if isinstance(n, int | np.integer) else column(n) for n in listed]  # type: ignore[misc]
        if "admissible_actions" in info:
            return sorted(map(self.action_labels.number, info["admissible_actions"]))
        return self._masked(_standard_mask(info))

    def _adopt(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if self.read_mask is not None:
            self.legal_actions = self._legal_actions

    def _step_for_longer(self, action: object) -> Any:
        # The wrappers are the user's, so they have their own limits again after every step.
        own = [(limit, limit._max_episode_steps) for limit in self._raised_limits]
        try:
            for limit, _ in own:
                limit._max_episode_steps = self.max_steps
            return self.env.step(action)
        finally:
            for limit, steps in own:
                limit._max_episode_steps = steps

    def _check_draws(self, seed: int) -> None:
        if self._warned:
            return
        self._warned.update(f"the global {name}" for name in unseeded_draws(self._globals, seed))
        if self._episodes <= _OWN_CHECKS:
            before, self._own = self._own, own_generators(self.env.unwrapped)
            self._warned.update(outlasting(before, self._own))
        if self._warned:
            warn_caller(
                f"While {self.env} ran, {' and '.join(sorted(self._warned))} was drawn from, "
                "which the run's seed does not control, so the run cannot be repeated. In "
                "the task, call super().reset(seed=seed) and draw only from self.np_random."
            )

    def _old_api(self, problem: str) -> TypeError:
        return TypeError(
            f"{self.env} does not follow Gymnasium's API: its {problem}. Write `reset(self, *, "
            "seed=None, options=None)` to return (observation, info), and `step` to return "
            "(observation, reward, terminated, truncated, info)."
        )

    def _only_number(self, reward: Any) -> float:
        if isinstance(reward, np.ndarray) and reward.size == 1:
            return float(reward.item())
        raise TypeError(
            f"{self.env} gave the reward {reward!r:.80}, which is not one number. Combine a vector "
            "of rewards with gymnasium.wrappers.TransformReward(env, sum), say."
        ) from None

    def _legal_actions(self, state: int) -> Iterable[int]:
        return self.legal_in(self._info)

    def _masked(self, mask: Any) -> tuple[int, ...]:
        if not isinstance(mask, np.ndarray) or mask.dtype == object:
            known: object = pickle.dumps(mask)
        else:
            known = mask.dtype, mask.shape, mask.tobytes()
        if known not in self._masks:
            if len(self._masks) == _MOST_MASKS:
                self._masks.clear()
            self._masks[known] = allowed_columns(self.env.action_space, mask)
        return self._masks[known]


def from_gymnasium(
    env: "gymnasium.Env[Observation, Action] | str",
    /,
    *,
    action_mask: bool | MaskReader = False,
    table: bool | None = None,
    bins: ArrayLike | None = None,
    bounds: tuple[ArrayLike, ArrayLike] | None = None,
) -> TabularMDP | GymEnvironment:
    """Any Gymnasium task with discrete actions, as an environment.

    Where the task's transition table provably is the task, the result is a `TabularMDP`, which
    runs compiled. Otherwise the task itself is stepped, with its wrappers.

    Args:
        env: A task, or its id.
        action_mask: Allow only the actions that `action_space.sample(info["action_mask"])` can
            give, or those listed in `info["admissible_actions"]`. A function from `info` to the
            legal actions, or to a mask of bools, reads any other form. Integers that it gives are
            columns, from 0.
        table: True vouches that `env.unwrapped.P` is the task, and False always steps it.
        bins: Cut each coordinate of a `Box` of observations into this many equal bins: one number,
            or one for each coordinate. `run.act` and `run.value` still take raw observations.
        bounds: The (low, high) between which to cut, each likewise; by default those of the `Box`.
            Values beyond them go in the outer bins.

    Examples:
        >>> lake = mc.from_gymnasium("FrozenLake-v1")
        >>> round(mc.solve(lake, gamma=0.99).start_value, 4)
        0.542
        >>> mc.from_gymnasium("MountainCar-v0", bins=20).n_states
        400
    """
    import gymnasium

    task: Any = gymnasium.make(env) if isinstance(env, str) else env
    if not isinstance(task, gymnasium.Env):
        raise TypeError(
            f"from_gymnasium was given {env!r:.80}, which is not a gymnasium.Env. Give one task, "
            'not a vector of them, or an id such as "FrozenLake-v1". For an old `gym` task, or '
            "a class with `reset()` and `step(action)`, use tabulate(env)."
        )
    if bins is None and bounds is not None:
        raise ValueError("bounds says where to cut observations into bins. Pass bins too.")
    if bins is not None and table:
        raise ValueError("A table has no Box to cut into bins. Leave out table, or bins.")
    if table is None:
        maskable = not action_mask or (
            action_mask is True and hasattr(task.unwrapped, "action_mask")
        )
        table = maskable and bins is None and published_table.table_is_the_task(task)
    if table:
        if callable(action_mask):
            raise ValueError("A table has no `info` for action_mask to read. Pass table=False.")
        return published_table.read_table(task, action_mask)
    read_mask = action_mask if callable(action_mask) else _standard_mask if action_mask else None
    return GymEnvironment(task, read_mask, bins, bounds)


def _standard_mask(info: dict[str, Any]) -> Any:
    if "action_mask" not in info:
        raise ValueError(
            f"action_mask=True, but the task's info has only {sorted(info)}. Pass action_mask a "
            "function from info to the legal actions' columns, from 0, or to a bool for each."
        )
    return info["action_mask"]
