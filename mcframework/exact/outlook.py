"""What a model says can follow under a policy, however seldom episodes show it."""

import math
import weakref
from typing import Any, NamedTuple

import numpy as np

from mcframework._support.origins import is_ours
from mcframework._support.roles import has_model
from mcframework.envs.frozen import Frozen
from mcframework.envs.tabular.model import TabularMDP
from mcframework.exact.dynamics import Dynamics, sums
from mcframework.exact.graph import least_ahead, trapped
from mcframework.exact.horizon import Induction
from mcframework.exact.linear import PrecisionError, chain_values
from mcframework.protocols import BoolArray, FloatArray
from mcframework.statistics.intervals import Range, Rewards

_LARGEST_SOLVED = 200_000


class Outlook(NamedTuple):
    """What can follow each row.

    Attributes:
        lowest: (S,): the lowest reward that can follow.
        highest: (S,): the highest.
        certain: (S,): only one path can follow.
        rewards: All that can follow the start.
        start_certain: Every episode takes the same path.
        surprises: (S + 1, 2): the most by which one later outcome can lower the expected return,
            and raise it; last, the same for a whole episode. An outcome that leads to a trap does
            so by far more than any reward. They are 0 where the model was not solved.
    """

    lowest: FloatArray
    highest: FloatArray
    certain: BoolArray
    rewards: Rewards
    start_certain: bool
    surprises: FloatArray


# Reading a model can take longer than a short run, so a task that cannot change is read once.
_latest = weakref.WeakKeyDictionary[object, tuple[object, Outlook]]()


def outlook(
    env: Any, policy: FloatArray | None, gamma: float, horizon: int | None = None
) -> Outlook | None:
    """None if `env` has no model. Without a table, the policy may take any legal action."""

    def key(found: Outlook) -> object:
        if policy is None:
            return None
        used = policy if found.surprises.any() else np.packbits(policy > 0)
        return used.tobytes(), policy.shape, gamma, horizon

    if not has_model(env):
        return None
    frozen = isinstance(env, Frozen) and is_ours(type(env))
    if frozen and (known := _latest.get(env)) and known[0] == key(known[1]):
        return known[1]
    try:
        model = env.model()
    except Exception:
        # Sampling needs no model, so a broken one must not cost the run. `solve` reports it.
        return None
    if not isinstance(model, TabularMDP) or model.legal.shape != (env.n_states, env.n_actions):
        return None
    found = _read(model, policy, gamma, horizon)
    if frozen:
        _latest[env] = key(found), found
    return found


def _read(
    model: TabularMDP, policy: FloatArray | None, gamma: float, horizon: int | None
) -> Outlook:
    size, starts = model.n_states, model.start > 0
    pairs = np.repeat(np.arange(model.legal.size), np.diff(model.offsets))
    possible = np.ones(len(pairs), bool)
    if policy is not None:
        policy = np.pad(policy, ((0, 0), (0, model.n_actions - policy.shape[1])))
        possible = policy.ravel()[pairs] > 0
    rows, following = pairs[possible] // model.n_actions, model.next_states[possible]
    rewards, ends = model.rewards[possible], model.terminated[possible]
    sources, targets = rows[~ends], following[~ends]

    def least(per_outcome: FloatArray) -> FloatArray:
        own = np.full(size, np.inf)
        np.minimum.at(own, rows, per_outcome)
        return least_ahead(own, sources, targets)

    certain = least_ahead(np.bincount(rows, minlength=size) <= 1, sources, targets) > 0
    reached = (least_ahead(~starts, targets, sources) == 0)[rows]
    paid = Rewards(_range(rewards[reached & ~ends]), _range(rewards[reached & ends]))

    surprises, small = np.zeros((size + 1, 2)), len(pairs) * (horizon or 1) <= _LARGEST_SOLVED
    # Where only endings pay, the range of the rewards already holds every return.
    if policy is not None and small and rewards[~ends].any():
        v = _values(Dynamics.of(model, gamma), policy, horizon)
        worth = rewards + np.where(ends, 0, gamma * v[following])
        probabilities = (policy.ravel()[pairs] * model.probabilities)[possible]
        changes = worth - sums(rows, probabilities * worth, size)[rows]
        surprises[:-1] = np.column_stack([-least(changes), -least(-changes)]).clip(0)
        # The draw of the start is an outcome too. Escaping a trap only undoes falling into it.
        value, (low, high) = model.start @ v, paid.returns(gamma, horizon)
        drawn = value - v[starts].min(), v[starts].max() - value
        whole = np.maximum(surprises[:-1][starts].max(axis=0), drawn)
        surprises[-1] = np.minimum(whole, (value - low, high - value)).clip(0)
    one_path = certain[starts].tolist() == [True]
    return Outlook(least(rewards), -least(-rewards), certain, paid, one_path, surprises)


def _range(rewards: FloatArray) -> Range:
    return float(rewards.min(initial=math.inf)), float(rewards.max(initial=-math.inf))


def _values(dynamics: Dynamics, policy: FloatArray, horizon: int | None) -> FloatArray:
    """The policy's values, with 0 for any that do not exist."""
    zeros = np.zeros(len(policy))
    try:
        if horizon is not None:
            return Induction(dynamics, policy, horizon).first_step()[0]
        chain = dynamics.chain(policy)
        return chain_values(chain, ~trapped(chain), zeros)
    except PrecisionError:
        return zeros
