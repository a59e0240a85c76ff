"""Finds additions that cannot overflow. Without a check, the loops around them can vectorise.

Without it, control with 100 actions runs at 0.74x.
"""

import operator
from collections import defaultdict
from typing import Any

from numba.core import ir

from mcframework.engine.compiler.frontend.closures import assignments
from mcframework.engine.compiler.kinds import BOOL, INT, Constant, Kind, Operation

_UNITS = [Constant(INT, n) for n in (-1, 0, 1)]


def counting_by_ones(body: Any, kinds: dict[str, Kind]) -> set[int]:
    """The identities of the expressions that add at most 1 to an int that began at -1, 0 or 1."""
    sources = defaultdict(list)
    for statement in assignments(body):
        sources[statement.target.name].append(statement.value)

    def is_unit(value: Any) -> bool:
        return isinstance(value, ir.Global) and value.value in _UNITS

    def adds_a_unit(value: Any) -> bool:
        return (
            getattr(value, "op", "") in ("binop", "inplace_binop")
            and value.fn in (operator.add, operator.iadd)
            and value.lhs.name in counters
            and (kinds[value.rhs.name] == BOOL or value.rhs.name in units)
        )

    def keeps_count(value: Any) -> bool:
        copied = isinstance(value, ir.Var) and value.name in counters
        return copied or is_unit(value) or adds_a_unit(value)

    counters = {name for name in sources if kinds[name] == INT}
    units = {name for name in counters if all(map(is_unit, sources[name]))}
    while others := {name for name in counters if not all(map(keeps_count, sources[name]))}:
        counters -= others
    return {id(value) for name in counters for value in sources[name] if adds_a_unit(value)}


def _add(lower: Any, values: Any) -> Any:
    count, unit = values
    return lower.builder.add(count, lower.builder.zext(unit, count.type))


UNCHECKED_SUM = Operation(INT, _add)
