"""The laws of an estimator."""

import functools
import math
from typing import Any, cast

from mcframework._support.records import Records
from mcframework.agents.tables import Tables
from mcframework.protocols import AnyEstimator, HasValue, ValueEstimator
from mcframework.testing import strategies
from mcframework.testing.failures import Broken, for_all, require_role, trying
from mcframework.testing.runs import check_engines, random_agent
from mcframework.testing.tasks import varied_task

_EXAMPLES = 100
_LARGEST_WEIGHT = 10_000
_DISAGREE = "has an `initial` and an `update` that disagree"
_PATIENCE, _CLOSE = (1_000, 10_000, 100_000), 0.02


def check_estimator(estimator: AnyEstimator, *, compiled: bool = True) -> None:
    """Check that `estimator` keeps the laws of `ValueEstimator`.

    Its estimates must be NamedTuples of one shape with a finite `value`, and the same each time.
    `initial` and `update` must agree: updates keep each field's type and length, and the first
    does not move the value away from the return. On a constant stream the value must settle within
    2% of the constant in 100,000 updates.

    A weight above 1 must not carry the value beyond every return and earlier value. An estimator
    that has `takes_weights = False` is given only the weight 1.

    Args:
        estimator: The estimator to check.
        compiled: Also check that it runs the same compiled. An estimator that cannot be compiled
            passes, with a `NotCompiledWarning`.

    Raises:
        AssertionError: A law is broken. The message gives the smallest failing case found.

    Examples:
        >>> mc.testing.check_estimator(mc.ConstantAlpha(0.1), compiled=False)
    """
    require_role(estimator, "estimator")
    rule = cast("ValueEstimator[Any]", estimator)
    with trying(rule, lambda: "initial()"):
        start = _table(rule)[0, 0]
        _check_same(start, _table(rule)[0, 0])
    weighted = getattr(rule, "takes_weights", True)
    for_all(strategies.streams(), functools.partial(_check_stream, rule, weighted), _EXAMPLES)
    if weighted:
        _check_large_weights(rule, start)
    for constant in (1.0, -2.5):
        _check_convergence(rule, start, constant)
    for direction in (1, -1):
        _check_first_step(rule, start, direction)
    if compiled:
        check_engines(rule, varied_task(), random_agent(rule))


def _table(rule: ValueEstimator[Any]) -> Records[HasValue]:
    """One entry of a real table, which refuses an estimate whose type or shape has changed."""
    return Tables.create(rule, 1, 1).estimates


def _store(table: Records[HasValue], estimate: HasValue) -> None:
    try:
        table[0, 0] = estimate
    except (TypeError, ValueError) as error:
        raise Broken(f"{_DISAGREE}. {error}") from None
    # NumPy would spread one number over a whole tuple.
    if _lengths(estimate) != _lengths(table.initial):
        raise Broken(f"{_DISAGREE}: {table.initial} became {estimate}. Keep each field's length.")


def _lengths(value: object) -> object:
    return [_lengths(item) for item in value] if isinstance(value, tuple) else None


def _check_first_step(rule: ValueEstimator[Any], start: HasValue, direction: int) -> None:
    """An initial `value` that the other fields do not imply shows as a jump the wrong way."""
    scale = max(1.0, abs(start.value))
    target = start.value + direction * scale / 10
    with trying(rule, lambda: f"the return {target}"):
        after = rule.update(start, target, 1.0)
        if (after.value - start.value) * direction < -1e-9 * scale:
            raise Broken(
                f"{_DISAGREE}: from {start} it moved away from the return, to {after}. Give "
                "`initial` the value that its other fields imply."
            )


def _check_stream(
    rule: ValueEstimator[Any], weighted: bool, stream: list[tuple[float, float]]
) -> None:
    if not weighted:
        stream = [(target, 1.0) for target, _ in stream]
    returns, weights = [pair[0] for pair in stream], [pair[1] for pair in stream]
    with trying(rule, lambda: f"the returns {returns} with weights {weights}"):
        table, seen = _table(rule), []
        for target, weight in stream:
            before = table[0, 0]
            _store(table, rule.update(before, target, weight))
            after = table[0, 0]
            if not math.isfinite(after.value):
                raise Broken(f"gave {after}, whose value is not finite.")
            table[0, 0] = rule.update(before, target, weight)
            _check_same(after, table[0, 0])
            seen += [before.value, target]
            if weight > 1:
                _check_within(after.value, min(seen), max(seen))


def _check_large_weights(rule: ValueEstimator[Any], estimate: HasValue) -> None:
    """A weight is at most the number of returns, so only a long stream can hold a large one."""
    n, low, high = 1, 0.0, 1.0
    with trying(rule, lambda: f"{n - 1} returns of 0, then a return of 1 with weight {n}"):
        for n in range(2, _LARGEST_WEIGHT + 1):
            low, high = min(low, estimate.value), max(high, estimate.value)
            estimate = rule.update(estimate, 0.0, 1.0)
            value = rule.update(estimate, 1.0, float(n)).value
            _check_within(value, min(low, estimate.value), max(high, estimate.value))


def _check_convergence(rule: ValueEstimator[Any], estimate: HasValue, constant: float) -> None:
    n, last_far, table = 0, 0, _table(rule)
    margin = _CLOSE * max(abs(constant), abs(constant - estimate.value))
    with trying(rule, lambda: f"{n:,} returns of {constant}"):
        for n in range(1, _PATIENCE[-1] + 1):
            estimate = rule.update(estimate, constant, 1.0)
            if n <= _PATIENCE[0] or n in _PATIENCE:
                _store(table, estimate)
            if not math.isfinite(estimate.value):
                raise Broken(f"gave {estimate}, whose value is not finite.")
            if abs(estimate.value - constant) > margin:
                last_far = n
            # Passing by is not converging: it must have stayed close for half of the stream.
            if n in _PATIENCE and last_far <= n // 2:
                return
        raise Broken(f"does not converge on a constant stream: it ended at {estimate}.")


def _check_same(first: HasValue, second: HasValue) -> None:
    # As text, a field that is NaN equals itself.
    if repr(first) != repr(second):
        raise Broken(
            f"is not pure: the same input gave {first} and then {second}. Keep all that changes "
            "in the estimate."
        )


def _check_within(value: float, low: float, high: float) -> None:
    rounding = 1e-9 * max(1.0, abs(low), abs(high))
    if not low - rounding <= value <= high + rounding:
        raise Broken(
            f"overshoots under a large weight: it gave the value {value}, but the returns and "
            f"earlier values lie in [{low}, {high}]. Move min(1, weight * step) of the way, "
            "or say `takes_weights = False`."
        )
