"""A policy's answers in every state, as a table."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mcframework._support import validation
from mcframework._support.labels import Listed, Span, all_of, key
from mcframework._support.records import read_only
from mcframework._support.roles import has_model
from mcframework.agents.fixed_policies.answers import choices, column_of
from mcframework.agents.fixed_policies.function import BoundFunction, FunctionPolicy
from mcframework.agents.fixed_policies.learned import LearnedTable, keep_legal, scores_of
from mcframework.agents.fixed_policies.table import TablePolicy
from mcframework.protocols import ActionValues, BoolArray, FloatArray, IntArray, Labels, Policy

_REPEATS = 3_000
"""How often, over all states, a function that may draw its answers is asked again."""


def table_of_answers(policy: BoundFunction, states: Labels[Any], n_actions: int) -> TablePolicy:
    """The function's answers. A failure leaves a row empty, and matters only if it is reached."""
    table, function, actions = np.zeros((len(states), n_actions)), policy.function, policy.actions
    for row in range(len(states)):
        state = states.label(row)
        try:
            answer = choices(function(state), actions, policy.name, state)
            columns = [column_of(action, actions) for action, _ in answer]
        except Exception:
            continue
        if not policy.steady:
            _require_same(function, actions, policy.name, state, answer, len(states))
        if all(column is not None and 0 <= column < n_actions for column in columns):
            for column, (_, probability) in zip(columns, answer, strict=True):
                table[row, column] = probability
    return TablePolicy(read_only(table), policy.name, origin=policy)


def legal_table(policy: BoundFunction, states: Labels[Any], env: Any) -> TablePolicy:
    """The answers of a learned policy, which yields to the legal actions of `env`."""
    answers = table_of_answers(policy, states, env.n_actions)
    table, actions = answers.table.copy(), [*all_of(policy.actions or Span(env.n_actions))]
    legal = env.model().legal if has_model(env) else np.zeros(table.shape, bool)
    rows = np.flatnonzero((table * ~legal).any(axis=1)).tolist()
    scores = np.zeros(table.shape)
    scores[rows] = scores_of(policy.function, [*map(states.label, rows)], actions)
    if not has_model(env):
        return LearnedTable(answers.table, policy.name, origin=policy, scores=read_only(scores))
    for row in rows:
        if (shares := table[row, legal[row]]).size:
            keep_legal(shares, scores[row, legal[row]])
            table[row], table[row, legal[row]] = 0, shares
    return TablePolicy(read_only(table), policy.name, origin=policy)


def table_by_label(policy: FunctionPolicy, states: Listed[Any], actions: Listed[Any]) -> FloatArray:
    """The function's answers in a log's states. `actions` gains those that the log never took."""
    steady, rows = policy.is_pure(states), []
    for state in states.labels:
        answer = choices(policy.function(state), actions, policy.name, state)
        if not steady:
            _require_same(policy.function, actions, policy.name, state, answer, len(states))
        rows.append({actions.add(action): probability for action, probability in answer})
    validation.table_size(len(states), len(actions), "The log")
    table = np.zeros((len(states), len(actions)))
    for row, probabilities in enumerate(rows):
        table[row, list(probabilities)] = list(probabilities.values())
    return np.asarray(table / table.sum(axis=1, keepdims=True))


def table_by_row(policy: Policy, name: str, legal: BoolArray, rows: Iterable[int]) -> TablePolicy:
    """The probabilities of a `Policy` in some rows; the others are uniform over `legal`."""
    table = legal / legal.sum(axis=1, keepdims=True)
    for row in rows:
        ids = read_only(np.flatnonzero(legal[row]))
        out = np.full(len(ids), np.nan)
        policy.probabilities(nothing_learned(row, ids), out)
        table[row, ids] = out
    return TablePolicy.create(table, name)


def nothing_learned(row: int, ids: IntArray) -> ActionValues:
    """A row's legal actions, outside any run."""
    return ActionValues(row, ids, read_only(np.zeros(len(ids))), read_only(np.zeros_like(ids)), 0)


def _require_same(
    function: Callable[[Any], object],
    actions: Labels[Any] | None,
    name: str,
    state: object,
    answer: list[tuple[Any, float]],
    n_states: int,
) -> None:
    """A function that draws its action would be taken for one that always takes the first draw."""
    for _ in range(1 + _REPEATS // n_states):
        again = choices(function(state), actions, name, state)
        if key(again) != key(answer):
            raise ValueError(
                f"{name} gave state {state!r:.200} two different answers, but its probabilities "
                "are needed here. Return {action: probability} instead of drawing an action."
            )
