"""Policy iteration among the policies that surely end."""

from collections.abc import Callable

import numpy as np

from mcframework.exact.dynamics import Dynamics, is_small
from mcframework.exact.graph import distances, endless, heading, trapped
from mcframework.exact.linear import PrecisionError, chain_values
from mcframework.protocols import BoolArray, FloatArray, IntArray

TIE = 1e-14
"""Gains below this share of the largest value are rounding error."""

_MOST_PASSES, _QUIET_PASSES, _SPREADING_PASSES = 300, 10, 60
_STEPS_PER_BLOCK, _STATES_PER_BLOCK = 12, 2500

_Block = tuple[IntArray, Callable[[FloatArray], FloatArray]]
"""Some states, and the function from all states' values to their table of action values."""


class UnboundedError(Exception):
    """Some policy earns without limit from `states`."""

    def __init__(self, states: BoolArray) -> None:
        self.states = states


def improve(
    dynamics: Dynamics, allowed: BoolArray, actions: IntArray
) -> tuple[IntArray, FloatArray]:
    """The best `allowed` actions and their values, starting from `actions`, which surely end.

    An action is replaced only by a strictly better one. That is what keeps a policy out of loops
    that merely tie with it, so any loop that it does enter gains on every lap.
    """
    live = np.any(allowed, axis=0)
    values = chain_values(dynamics.chain(actions), live, np.zeros(len(live)))
    blocks, record = _blocks(dynamics, allowed, values), values
    while True:
        tie = TIE * np.abs(values).max()
        better, bound, spreading = _iterate(blocks, actions, values, tie)
        if spreading:
            gain = bound - values
            better, bound = _leap(dynamics, allowed, better, bound, gain >= gain.max() / 2, tie)
        if (better == actions).all():
            return actions, values
        actions = _without_loops(dynamics, better, actions, live)
        values = chain_values(dynamics.chain(actions), live, bound)
        # Rounding error could otherwise swap tied actions back and forth forever.
        if not (values > record + tie).any():
            return actions, values
        record = np.maximum(record, values)


def _blocks(dynamics: Dynamics, allowed: BoolArray, values: FloatArray) -> list[_Block]:
    """The states, in the order in which to update them.

    Each block is one step further than the last from the most valuable state, in a cycle. A pass
    then spreads news by as many steps as there are blocks, instead of by one. A shallow model
    stays whole, because there the errors of its states soon become equal, and so change no action.
    """
    n_rows, n_states = allowed.shape
    reward = np.where(allowed, dynamics.reward, -np.inf)

    def whole(values: FloatArray) -> FloatArray:
        return reward + dynamics.expected(values[dynamics.targets])

    if is_small(n_states, len(dynamics.pairs)):
        return [(np.arange(n_states), whole)]

    matrix = dynamics.matrix()

    def block(states: IntArray) -> _Block:
        own = matrix[(np.arange(n_rows)[:, None] * n_states + states).ravel()]
        paid = np.ascontiguousarray(reward[:, states])
        return states, lambda values: paid + (own @ values).reshape(paid.shape)

    entered = np.bincount(dynamics.targets, minlength=n_states) > 0
    best = np.where(entered, whole(values).max(axis=0), -np.inf)
    distance = distances(dynamics.sources, dynamics.targets, best == best.max())
    depth = distance[distance < n_states].max(initial=0)
    numbers = distance % (1 + min(depth // _STEPS_PER_BLOCK, n_states // _STATES_PER_BLOCK))
    return [block(np.flatnonzero(numbers == number)) for number in np.unique(numbers)]


def _iterate(
    blocks: list[_Block], actions: IntArray, values: FloatArray, tie: float
) -> tuple[IntArray, FloatArray, bool]:
    """Value iteration from a policy's values, until the actions stop changing.

    It finds better actions far more cheaply than exact evaluations do.

    Returns:
        Better actions, a lower bound on their values, and whether it gave up because news was
        still reaching new states.
    """
    actions, values, floor, last_change = actions.copy(), values.copy(), values + tie, 0
    for passes in range(_MOST_PASSES):
        before = values.copy()
        for states, backup in blocks:
            q = backup(values)
            best = q.max(axis=0)
            held = q.take(actions[states] * len(states) + np.arange(len(states)))
            switch = np.flatnonzero(best > held + tie)
            if len(switch):
                actions[states[switch]], held[switch] = q[:, switch].argmax(axis=0), best[switch]
                last_change = passes
            values[states] = np.maximum(values[states], held)
        if passes == last_change + _QUIET_PASSES or not (values > before + tie).any():
            break
        if passes >= _SPREADING_PASSES and ((values > floor) & (before <= floor)).any():
            return actions, values, True
    return actions, values, False


def _leap(
    dynamics: Dynamics,
    allowed: BoolArray,
    actions: IntArray,
    values: FloatArray,
    goals: BoolArray,
    tie: float,
) -> tuple[IntArray, FloatArray]:
    """Head for `goals` wherever that pays. Value iteration spreads news only so far."""
    towards, has_way = heading(dynamics, allowed, goals)
    try:
        trial = chain_values(dynamics.chain(towards), has_way & ~goals, values)
    except PrecisionError:
        return actions, values
    pays = trial > values + tie
    return np.where(pays, towards, actions), np.where(pays, trial, values)


def _without_loops(
    dynamics: Dynamics, actions: IntArray, before: IntArray, live: BoolArray
) -> IntArray:
    """`actions`, but as `before` wherever rounding error has closed a loop that gains nothing."""
    chain = dynamics.chain(actions)
    stuck = live & trapped(chain)
    if stuck.any():
        unbounded = live & endless(chain, dynamics.gains[actions, np.arange(len(actions))])
        if unbounded.any():
            raise UnboundedError(unbounded)
    return np.where(stuck, before, actions)
