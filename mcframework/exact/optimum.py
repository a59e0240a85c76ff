"""Policy iteration among the policies that surely end."""

import numpy as np

from mcframework.exact.dynamics import Dynamics
from mcframework.exact.graph import endless, heading, reaches
from mcframework.exact.iteration import blocks_of, iterate
from mcframework.exact.linear import PrecisionError, chain_values
from mcframework.protocols import BoolArray, FloatArray, IntArray

TIE = 1e-14
"""Gains below this share of the largest value are rounding error."""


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
    values = chain_values(dynamics.chain(dynamics.table(actions)), live, np.zeros(len(live)))
    blocks, record = blocks_of(dynamics, allowed, values), values
    while True:
        tie = TIE * np.abs(values).max()
        better, bound, spreading = iterate(blocks, actions, values, tie)
        if spreading:
            gain = bound - values
            better, bound = _leap(dynamics, allowed, better, bound, gain >= gain.max() / 2, tie)
        if (better == actions).all():
            return actions, values
        actions = _without_loops(dynamics, better, actions, live)
        values = chain_values(dynamics.chain(dynamics.table(actions)), live, bound)
        # Rounding error could otherwise swap tied actions back and forth forever.
        if not (values > record + tie).any():
            return actions, values
        record = np.maximum(record, values)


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
        trial = chain_values(dynamics.chain(dynamics.table(towards)), has_way & ~goals, values)
    except PrecisionError:
        return actions, values
    pays = trial > values + tie
    return np.where(pays, towards, actions), np.where(pays, trial, values)


def _without_loops(
    dynamics: Dynamics, actions: IntArray, before: IntArray, live: BoolArray
) -> IntArray:
    """`actions`, but as `before` wherever rounding error has closed a loop that gains nothing."""
    table = dynamics.table(actions)
    chain = dynamics.chain(table)
    trapped = live & ~reaches(chain, chain.ending > 0)
    if trapped.any():
        unbounded = live & endless(chain, np.any(table & dynamics.gains, axis=0))
        if unbounded.any():
            raise UnboundedError(unbounded)
    return np.where(trapped, before, actions)
