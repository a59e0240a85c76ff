"""`collect`: a log of a policy's episodes."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from mcframework._support import validation
from mcframework._support.frames import make_frame
from mcframework._support.labels import key, labels_at, labels_of
from mcframework._support.observing import observes_itself
from mcframework._support.progress import progress_bar
from mcframework._support.purity import reach
from mcframework._support.records import Records, columns
from mcframework.agents.fixed_policies import PolicyLike, as_policy, in_terms_of, require_size
from mcframework.agents.fixed_policies.function import BoundFunction
from mcframework.agents.importance import require_stated
from mcframework.engine.program import Engine
from mcframework.engine.session import Session
from mcframework.evaluation.logs.columns import TABLE_NUMBERS
from mcframework.evaluation.logs.own_states import Witness
from mcframework.protocols import (
    ActionValues,
    Environment,
    Episode,
    FloatArray,
    IntArray,
    Labels,
    Policy,
)
from mcframework.training.setup import Setup

if TYPE_CHECKING:
    import pandas as pd

State = TypeVar("State")
_Columns: TypeAlias = dict[str, NDArray[Any]]

MAX_ROWS = 100_000_000
_BATCH = 250_000


class _Row(NamedTuple):
    step: int = 0
    state: int = 0
    action: int = 0
    reward: float = 0.0
    propensity: float = 0.0
    terminated: bool = False
    truncated: bool = False
    next_state: int = 0


class _Buffer(NamedTuple):
    q: FloatArray
    counts: IntArray
    rows: Records[_Row]
    used: IntArray


@attrs.frozen
class _Recorder:
    policy: Policy
    capacity: int

    def initial(self, n_states: int, n_actions: int, /) -> _Buffer:
        shape, rows = (n_states, n_actions), Records(_Row(), (self.capacity,))
        return _Buffer(np.zeros(shape), np.zeros(shape, np.int64), rows, np.zeros(1, np.int64))

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        self.policy.probabilities(actions, out)
        require_stated(self.policy, actions)

    def learn(self, buffer: _Buffer, episode: Episode, /) -> None:
        following = episode.last_state if episode.truncated else -1
        for t in range(episode.length - 1, -1, -1):
            state, action, reward, probability = episode.visits[t][:4]
            truncated = episode.truncated and t == episode.length - 1
            row = _Row(t, state, action, reward, probability, following < 0, truncated, following)
            buffer.rows[int(buffer.used[0]) + t], following = row, state
        buffer.used[0] += episode.length


def collect(
    env: Environment[State],
    policy: PolicyLike,
    *,
    episodes: float,
    start: object = None,
    seed: int | None = None,
    max_steps: int | None = None,
    engine: Engine = "auto",
) -> "pd.DataFrame":
    """Record a policy's episodes, one row a step, in the columns that `evaluate_log` reads.

    States and actions are the environment's own: those that `run.act` takes and gives. Where they
    are not the numbers of table rows and columns, those follow as `state_row`, `action_column` and
    `next_state_row`, so that a table can be the target too. After a terminal step the next row is
    -1, and a next state that is not a row is None. `propensity` is NaN if the policy is a function
    that is seen to draw its own actions.

    Args:
        env: The task.
        policy: The policy to follow, in any form.
        episodes: How many to record. A log has at most 100 million rows.
        start: As in `train`.
        seed: The same seed gives the same log.
        max_steps: As in `train`.
        engine: As in `train`.

    Examples:
        >>> log = mc.collect(mc.envs.GridWorld(), np.full((12, 4), 0.25), episodes=2, seed=0)
        >>> " ".join(log)
        'episode step state action reward propensity terminated truncated next_state'
    """
    setup = Setup(env, seed, max_steps, start)
    total = validation.whole_number(episodes, "episodes", 1, MAX_ROWS)
    task, limit, first = setup.env, setup.max_steps, setup.start
    acting = in_terms_of(task, as_policy(policy, "collect's policy"))
    require_size(acting, task.n_states, task.n_actions)
    (states, actions), rng = labels_of(task), np.random.default_rng(setup.seed)

    def new_session(following: Policy) -> Session:
        return Session(task, _Recorder(following, _BATCH + limit), rng, limit, engine, None, first)

    witness = None
    if states is None and not observes_itself(task):
        witness = Witness(acting, task.reset if first is None else first.fresh, _BATCH + limit)
    log = _record(new_session, acting, witness, total)
    own = {} if actions is None else {"action": _labelled(actions, log["action"])}
    if witness is not None:
        seen = np.concatenate([*witness.batches, [None]])
        places = np.arange(len(log["step"])) + np.cumsum(log["truncated"]) - log["truncated"]
        own["state"] = _narrowed(seen[places])
        own["next_state"] = seen[np.where(log["terminated"], -1, places + 1)]
    elif states is not None:
        own |= {name: _labelled(states, log[name]) for name in ("state", "next_state")}
    if isinstance(acting, BoundFunction) and not (acting.steady or acting.yields):
        _hide_false_certainty(log, own.get("state", log["state"]), acting)
    episode = np.cumsum(log["step"] == 0)
    episode -= 1
    # A Simulator's rows mean nothing outside this call.
    numbered = not hasattr(task, "renumbered")
    frame = make_frame({"episode": episode, **_in_own_terms(log, own, numbered)})
    frame.attrs["collected"] = True
    if not numbered:
        frame.attrs["renumbered"] = True
    if numbered and not hasattr(task, "legal_actions"):
        frame.attrs["n_actions"] = int(task.n_actions)
    return frame


def _hide_false_certainty(log: _Columns, states: NDArray[Any], policy: BoundFunction) -> None:
    """A function that was certain of two actions in one state draws them, by odds unknown."""
    if not reach([policy.function]).pure:
        certain, first = log["propensity"] == 1, dict[object, int]()
        pairs = zip(
            map(key, states[certain].tolist()), log["action"][certain].tolist(), strict=True
        )
        if any(first.setdefault(state, action) != action for state, action in pairs):
            log["propensity"][:] = np.nan


def _in_own_terms(log: _Columns, own: _Columns, numbered: bool) -> _Columns:
    """The log with the user's states and actions, followed by the numbers that differ from them."""
    for names in (("state", "next_state"), ("action",)) if numbered else ():
        if names[0] in own and all(_are_numbers(own[name], log[name]) for name in names):
            own = {name: column for name, column in own.items() if name not in names}
    numbers = {extra: log[name] for name, extra in TABLE_NUMBERS.items() if name in own}
    return log | own | (numbers if numbered else {})


def _are_numbers(labels: NDArray[Any], numbers: IntArray) -> bool:
    used = numbers >= 0
    labels = _narrowed(labels[used])
    return not used.any() or (labels.dtype == np.int64 and np.array_equal(labels, numbers[used]))


def _labelled(labels: Labels[Any], numbers: IntArray) -> NDArray[Any]:
    """The label of each number, and None for -1."""
    met = np.flatnonzero(np.bincount(numbers + 1)[1:])
    found = np.fromiter([*labels_at(labels, met), None], object)
    places = np.full(numbers.max() + 2, -1)
    places[met] = np.arange(len(met))
    return (found if numbers.min() < 0 else _narrowed(found[:-1]))[places[numbers]]


def _narrowed(column: NDArray[Any]) -> NDArray[Any]:
    """A column of integers with their own dtype."""
    if column.dtype == object and all(type(item) in (int, np.int64) for item in column):
        with contextlib.suppress(OverflowError):
            return column.astype(np.int64)
    return column


def _record(
    new_session: Callable[[Policy], Session], policy: Policy, witness: Witness | None, total: int
) -> _Columns:
    """The columns of `total` episodes, played in batches that each fill one buffer."""
    log = columns(Records(_Row(), (0,)).array)
    done = rows = 0
    with progress_bar(total, "episodes") as report:
        while done < total:
            session, before = witness.begin(new_session) if witness else new_session(policy), rows
            for _ in session.run(total - done, _BATCH):
                report(done + session.episodes)
            if witness and not witness.finish(session):
                continue
            done, rows = done + session.episodes, rows + session.steps
            expected = rows * total // done
            if expected > MAX_ROWS:
                raise ValueError(
                    f"episodes is {total:,}, which would make a log of about {expected:,} rows; "
                    f"the limit is {MAX_ROWS:,}. Record fewer, or lower max_steps."
                )
            for name, batch in columns(session.memory.rows.array[: session.steps]).items():
                if len(log[name]) < rows:
                    # Room that is never written takes no memory.
                    roomy = np.empty(expected + (expected - rows) // 4, batch.dtype)
                    roomy[:before], log[name] = log[name][:before], roomy
                log[name][before:rows] = batch
    return {name: column[:rows] for name, column in log.items()}
