"""What a run learned, in tables and in the user's own terms."""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from mcframework._support.frames import make_frame
from mcframework._support.labels import Listed, Span, labels_at, labels_of
from mcframework._support.observing import observes_itself
from mcframework._support.records import columns, read_only
from mcframework._support.roles import has_model
from mcframework.agents.fixed_policies.function import BestAction
from mcframework.engine.snapshot import bin_bits
from mcframework.protocols import BoolArray, FloatArray, IntArray, Labels, Layout
from mcframework.results import identity, recovery
from mcframework.results.copies import unchanged
from mcframework.results.fingerprint import is_fixed
from mcframework.results.fit import require_fit
from mcframework.results.history import History, greedy
from mcframework.results.memory import Arrays, next_probabilities
from mcframework.results.result import Result

if TYPE_CHECKING:
    import pandas as pd
    import typing_extensions

    Action_co = typing_extensions.TypeVar("Action_co", covariant=True, default=int)
else:
    Action_co = TypeVar("Action_co", covariant=True)


class Curve(NamedTuple):
    """A learning curve of at most 1,024 points, each the mean of a stretch of episodes.

    Attributes:
        episodes: The episodes finished by the end of each stretch.
        steps: The steps taken by then.
        reward: The mean total reward of an episode, undiscounted, exploration included.
        length: The mean number of steps in an episode.
    """

    episodes: IntArray
    steps: IntArray
    reward: FloatArray
    length: FloatArray


class Run(Generic[Action_co]):
    """The result of `train`. It never changes, and its arrays are read-only.

    Examples:
        >>> run = mc.train(mc.envs.GridWorld(), mc.OffPolicyControl(gamma=0.9), steps=1e6, seed=0)
        >>> run.act(2), round(run.value(2), 3)
        (3, 1.0)
    """

    def __init__(self, result: Result, env: object = None, agent: object = None) -> None:
        self._result, self._agent = result, agent
        self._env: Any = env

    def __repr__(self) -> str:
        agent = self.settings["agent"].partition("(")[0]
        seen = int(self.counts.any(axis=1).sum())
        slow = [path for path, compiled in self.compiled.items() if not compiled]
        engine = f"{', '.join(slow)} in Python" if slow else "compiled"
        return (
            f"<Run of {agent}: {self.episodes:,} episodes, {self.steps:,} steps, {seen:,} of "
            f"{len(self.counts):,} states visited, seed {self.seed}, "
            f"{'in Python' if 'agent' in slow else engine}>"
        )

    @staticmethod
    def recover(error: BaseException | None = None) -> "Run":
        """The run so far, from the exception that stopped it; by default, the last one."""
        return recovery.recover(error, Run)

    @property
    def episodes(self) -> int:
        """The episodes finished, including those of the run that this one resumed."""
        return self._result.snapshot.episodes

    @property
    def steps(self) -> int:
        """The steps of those episodes."""
        return self._result.snapshot.steps

    @property
    def seed(self) -> int:
        """The seed, which was drawn at random if none was given."""
        return self._result.seed

    @property
    def gamma(self) -> float:
        """The agent's discount."""
        return self._result.gamma

    @property
    def max_steps(self) -> int:
        """The length at which episodes were truncated."""
        return self._result.max_steps

    @property
    def state_labels(self) -> Labels[object] | None:
        """The state that each row stands for, or None if the environment labels none."""
        return self._result.state_labels

    @property
    def action_labels(self) -> Labels[object] | None:
        """The action that each column stands for, or None if the actions are the columns."""
        return self._result.action_labels

    @property
    def compiled(self) -> Mapping[str, bool]:
        """Whether each component ran compiled, by its path: `"agent.policy"`, say."""
        return dict(self._result.compiled)

    @property
    def layout(self) -> Layout | None:
        """The environment's grid, if it has one."""
        return self._result.layout

    @property
    def settings(self) -> Mapping[str, str]:
        """The `"agent"` and the `"environment"`, as they were when the run began, as text."""
        return dict(self._result.settings)

    @functools.cached_property
    def q(self) -> FloatArray:
        """The (S, A) values of the actions, which are NaN where nothing was learned."""
        return read_only(np.where(self.counts > 0, self._result.q, np.nan))

    @functools.cached_property
    def v(self) -> FloatArray:
        """The (S,) values of the states, which are NaN where nothing was learned.

        A prediction estimates each directly. In control it is the highest `q` of the row, which
        favours lucky actions and so is optimistic: use `evaluate` for the policy's true value.
        """
        values = self._result.state_values
        return read_only(values.v if values else np.fmax.reduce(self.q, axis=1))

    @functools.cached_property
    def standard_error(self) -> FloatArray:
        """The (S,) standard errors of a prediction's `v`. Where one is NaN, `notes` says why."""
        values = self._result.state_values
        return read_only(values.standard_error if values else np.full(len(self.counts), np.nan))

    @property
    def notes(self) -> tuple[str, ...]:
        """Why standard errors are missing."""
        values = self._result.state_values
        return values.notes if values else (_NO_ERROR_IN_CONTROL,)

    @property
    def counts(self) -> IntArray:
        """The (S, A) numbers of times that each entry of `q` was updated."""
        return read_only(self._result.counts)

    @functools.cached_property
    def estimates(self) -> Mapping[str, NDArray[np.float64 | np.int64 | np.bool_]]:
        """An (S, A) array for each field of the estimates. A tuple of k makes it (S, A, k)."""
        found = {} if self._result.estimates is None else columns(self._result.estimates)
        return {name: read_only(array) for name, array in found.items()}

    @functools.cached_property
    def greedy_policy(self) -> FloatArray:
        """The (S, A) probabilities of taking the best action that was tried.

        Tied actions share the probability, as do all the legal ones of a row that was never seen.
        """
        return read_only(greedy(self.q, self._legal))

    @property
    def history(self) -> History:
        """The tables at each of the `snapshots` that `train` was given; by default at none."""
        return History(self)

    @functools.cached_property
    def policy(self) -> FloatArray:
        """The (S, A) probabilities with which the agent would act next, exploration included."""
        if self._agent is None:
            raise ValueError("A file holds no agent to ask. Pass it: load(path, agent=agent).")
        snapshot = self._result.snapshot
        return read_only(next_probabilities(self._agent, self._env, snapshot, self._legal))

    @property
    def memory(self) -> Arrays:
        """Every array of the agent's memory, by its name there."""
        return Arrays(self._result.snapshot.memory)

    @functools.cached_property
    def curve(self) -> Curve:
        """The learning curve."""
        width = 1 << bin_bits(self.episodes)
        ends = np.minimum(np.arange(width, self.episodes + width, width), self.episodes)
        reward, steps = self._result.snapshot.curve[: len(ends)].T
        sizes = np.diff(ends, prepend=0)
        points = (ends, steps.cumsum().astype(np.int64), reward / sizes, steps / sizes)
        return Curve._make(map(read_only, points))

    def act(self, observation: object) -> Action_co:
        """The first of the best visited actions, or the first legal one, in the user's terms.

        An observation may not tell which actions are legal. Given `run.act` itself as a policy,
        `evaluate` and the like then take the best of those that are.
        """
        row, names = self._row(observation), self._result.action_labels
        if row is None:
            if not hasattr(self._env, "first_action"):
                raise KeyError(f"This run never met {observation!r}. Pass its env to `load`.")
            return cast("Action_co", self._env.first_action(observation))
        if self._result.state_labels is None and hasattr(self._env, "legal_actions"):
            # The legal actions may depend on a part of the state that the row hides.
            ids = np.array(list(self._env.legal_actions(observation)))
            action = int(ids[np.argmax(np.nan_to_num(self.q[row, ids], nan=-np.inf))])
        else:
            action = int(self.greedy_policy[row].argmax())
        return cast("Action_co", action if names is None else names.label(action))

    def value(self, observation: object, *action: object) -> float:
        """The `v` of an observation, or its `q` if an action follows. It is NaN if unlearned."""
        row = self._row(observation)
        if row is None:
            return np.nan
        names = self._result.action_labels or Span(self.counts.shape[1])
        return float(self.q[row, names.number(*action)] if action else self.v[row])

    def to_frame(self) -> "pd.DataFrame":
        """One row for each visited state and action: `q`, `count`, `greedy` and `v`."""
        rows, actions = np.nonzero(self.counts)
        errors = {"standard_error": self.standard_error[rows]} if self._result.state_values else {}
        return make_frame(
            {
                "state": labels_at(self.state_labels, rows),
                "action": labels_at(self.action_labels, actions),
                "q": self.q[rows, actions],
                "count": self.counts[rows, actions],
                "greedy": self.greedy_policy[rows, actions] > 0,
                "v": self.v[rows],
                **errors,
            }
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, atomically. It holds data only, so opening it runs no code."""
        from mcframework.results import file_format

        snapshot = self._result.snapshot._replace(legal=self._legal)
        result = self._result._replace(snapshot=snapshot, identity=self._identity)
        file_format.write(result, Path(path).expanduser())

    def _has_rows_of(self, env: object) -> bool:
        """Whether `env` is the run's environment, of which the run may hold a copy."""
        return unchanged(env, self._env)

    def _actor(self) -> Callable[[Any], object]:
        """`act`, in a form that compiles if there is one."""
        if self._env is None or self.state_labels or self.action_labels:
            return self.act
        scores = np.where(self.counts > 0, self.q, -np.inf)
        return BestAction(self._env.observe, getattr(self._env, "legal_actions", None), scores)

    def _preferences(self) -> tuple[Callable[[Any], int | None], Labels[Any] | None, FloatArray]:
        """What chooses among the legal actions where that of `act` is not one of them."""
        return self._row, self.action_labels, self.q

    def _row(self, observation: object) -> int | None:
        labels = self.state_labels
        if isinstance(labels, Listed):
            found = labels.get(observation)
            if found is None and hasattr(self._env, "row_of_whole"):
                found = self._env.row_of_whole(observation)
            return found
        if labels is not None:
            return labels.number(observation)
        if self._env is None and not self._result.rows_are_states:
            raise ValueError(
                f"Only the environment knows the row of {observation!r}. Pass it: load(path, env)."
            )
        row = observation if self._env is None else self._env.observe(observation)
        return Span(len(self.counts)).number(row)

    def _content(self) -> object:
        """What `fingerprint` reads where a component holds a run."""
        return self._result.snapshot.memory, self.state_labels, self.action_labels

    @functools.cached_property
    def _identity(self) -> identity.Identity:
        """Components that cannot change are read only now, so that a short run stays short."""
        known = self._result.identity
        if self._agent is None or known.release:
            return known
        components = identity.components_of(self._env, self._agent)
        fixed = {role: component for role, component in components.items() if is_fixed(component)}
        return known._replace(release=identity.release()).knowing(fixed)

    @functools.cached_property
    def _legal(self) -> BoolArray:
        """The legal actions, as seen, or as the environment gives them for rows never seen."""
        legal, env = self._result.snapshot.legal, self._env
        if not hasattr(env, "legal_actions"):
            return legal
        unseen, legal = ~self.counts.any(axis=1), legal.copy()
        if has_model(env):
            legal[unseen] = env.model().legal[unseen]
        elif self._result.state_labels is None and observes_itself(env):
            for row in np.flatnonzero(unseen).tolist():
                # A terminal or impossible state need not have an answer.
                with contextlib.suppress(ValueError, LookupError, ArithmeticError):
                    legal[row] = np.isin(np.arange(legal.shape[1]), list(env.legal_actions(row)))
        legal[~legal.any(axis=1)] = True
        return legal


_NO_ERROR_IN_CONTROL = (
    "No standard errors: the policy changed while learning, so use `evaluate` on the greedy policy."
)


def load(path: str | os.PathLike[str], env: object = None, *, agent: object = None) -> Run:
    """Open a saved run, to inspect or to pass to `train` as `resume`.

    Args:
        path: A file from `Run.save`, or a checkpoint.
        env: Needed only by `act` and `value`, for states that `observe` must turn into rows, and
            to give back actions of a class that no imported module holds. It must be the one
            that the run learned in.
        agent: Needed only by `policy`: the agent that was trained.

    Raises:
        ValueError: The file is truncated, foreign or from a newer release, or `env` does not fit.
    """
    from mcframework.results import file_format

    result = file_format.read(Path(path).expanduser())
    if env is not None:
        require_fit(result, env)
    saved, own = result.action_labels, labels_of(env)[1]
    if isinstance(saved, Listed) and isinstance(own, Listed):
        for action in own.labels:
            if saved.get(action) is not None:
                saved.add(action)
    return Run(result, env, agent)
