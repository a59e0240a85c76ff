"""Decides what each operation means, so that inference and lowering cannot disagree."""

import dataclasses
import operator
import sys
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import attrs
from numba.core import cgutils, ir, types
from numba.core.datamodel import default_manager

from mcframework._support import origins, records
from mcframework.engine.compiler.kinds import (
    BOOL,
    FLOAT,
    INT,
    Kind,
    Library,
    Object,
    Operation,
    Value,
    for_numba,
    in_words,
    is_scalar,
    plain,
)
from mcframework.engine.compiler.operations import (
    arithmetic,
    calls,
    indexing,
    library_maths,
    picked,
    primitives,
    subset,
)
from mcframework.engine.compiler.runtime import arrays, objects, scalars, sequences
from mcframework.engine.fallback.components import Refusal
from mcframework.engine.inspection.nodes import Node

_METHODS: dict[object, str] = {
    len: "__len__",
    operator.contains: "__contains__",
    operator.getitem: "__getitem__",
    operator.setitem: "__setitem__",
}
_ON_TEXT = {operator.eq: objects.same_text, operator.ne: objects.other_text}


def meaning(
    unit: Any, kinds: dict[str, Kind], node: Any
) -> tuple[Operation | None, Any, list[Any]]:
    """Our operation for an expression or an item assignment, if any; its function; its operands."""
    function: Any = None
    operands = []
    if isinstance(node, ir.SetItem):
        function, operands = operator.setitem, [node.target, node.index, node.value]
    elif not isinstance(node, ir.Expr):
        pass
    elif node.op == "getattr":
        return attribute(unit, kinds[node.value.name], node.attr), None, [node.value]
    elif node.op == "call":
        operands, callee = [node.func, *node.args, *dict(node.kws).values()], kinds[node.func.name]
        given = [kinds[operand.name] for operand in operands[1:]]
        if node.vararg is not None:
            given[len(node.args) : len(node.args)] = kinds[node.vararg.name].types
        found = call(unit, callee, given, list(dict(node.kws)))
        if found and _is_compensated_sum(callee, given, kinds):
            summing = calls.function_call(unit, sequences.compensated_total, given, [])
            found = calls.on_operands(summing, lambda lower, values: values[1:])
        if found and node.vararg is not None:
            operands.append(node.vararg)
            found = calls.on_operands(found, lambda lower, v: _spread(lower, v, 1 + len(node.args)))
        return found, callee.source if isinstance(callee, Library) else callee, operands
    elif node.op in ("binop", "inplace_binop"):
        function, operands = node.fn, [node.lhs, node.rhs]
    elif node.op == "unary":
        function, operands = node.fn, [node.value]
    elif node.op == "getitem":
        function, operands = operator.getitem, [node.value, node.index]
    elif node.op == "static_getitem" and not isinstance(kinds[node.value.name], types.BaseTuple):
        function, operands = operator.getitem, [node.value, node.index_var]
    if function is None:
        return None, None, []
    return apply(unit, function, [kinds[v.name] for v in operands], []), function, operands


def attribute(unit: Any, owner: Kind, name: str) -> Operation | None:
    """Reading an attribute, or None where Numba's own version is right."""
    if isinstance(owner, types.Optional) and (found := attribute(unit, owner.type, name)):
        return calls.on_operands(found, lambda lower, v: [lower.convert(v[0], owner, owner.type)])
    if found := calls.attribute(unit, owner, name):
        return found
    if owner == INT and name == "bit_length":
        return calls.bound_method(unit, owner, int.bit_length)
    if isinstance(owner, types.RangeType) and name in ("start", "step"):
        model = default_manager[owner]
        return Operation(INT, lambda lower, values: model.get(lower.builder, values[0], name))
    methods = subset.ARRAY_METHODS if isinstance(owner, types.Array) else subset.SEQUENCE_METHODS
    if name in methods and isinstance(owner, types.IterableType):
        if not owner.is_precise():
            # Inference tries again once it knows the type of the items.
            raise Refusal("it uses a list that is always empty; leave it out")
        return calls.bound_method(unit, owner, methods[name])
    subset.check_attribute(owner, name)
    return None


def call(
    unit: Any, callee: Kind, kinds: Sequence[Kind], keywords: Sequence[str]
) -> Operation | None:
    """Calling a value, which is the first operand; None where Numba's own version is right."""
    if isinstance(callee, types.BoundFunction):
        return None
    if isinstance(callee, Library):
        found = apply(unit, callee.source, kinds, keywords)
    elif not isinstance(callee, Object):
        raise Refusal(f"it calls a {in_words(callee)}; call only functions and methods")
    else:
        calls.check_usable(callee)
        tag, source = callee.node.key[0], callee.node.source
        if tag == "method":
            return _method(unit, source, callee.fields["self"], kinds, keywords)
        if tag == "callback":
            example = unit.constant(source.example, None)
            return primitives.callback(example.kind, kinds)
        if "__call__" in callee.node.methods:
            return calls.function_call(
                unit, callee.node.methods["__call__"], [callee, *kinds], keywords
            )
        found = _static(unit, callee.node, kinds, keywords)
    return found and calls.on_operands(found, lambda lower, values: values[1:])


def apply(
    unit: Any, function: Any, kinds: Sequence[Kind], keywords: Sequence[str]
) -> Operation | None:
    """An operator or a function on its operands, or None where Numba's own version is right."""
    if found := picked.resolve(function, kinds):
        return found
    if function in primitives.PRIMITIVES:
        return primitives.PRIMITIVES[function](kinds, keywords)
    if function in (dataclasses.replace, attrs.evolve):
        return primitives.PRIMITIVES[records.replace](kinds, keywords)
    if not keywords and (found := library_maths.resolve(function, kinds)):
        return found
    if type(function) is FunctionType and not origins.is_library(function):
        return calls.function_call(unit, function, kinds, keywords)
    for kind in kinds:
        calls.check_usable(kind)
    if kinds and isinstance(kinds[0], Object):
        methods = kinds[0].node.methods
        if _METHODS.get(function) in methods:
            return calls.function_call(unit, methods[_METHODS[function]], kinds, keywords)
        if function in _ON_TEXT and all(in_words(kind) == "str" for kind in kinds):
            return calls.function_call(unit, _ON_TEXT[function], kinds, keywords)
    if function in (bool, operator.not_) and len(kinds) == 1 and not isinstance(kinds[0], Object):
        if isinstance(kinds[0], types.Optional):
            present = scalars.is_present if function is bool else scalars.is_absent
            return calls.function_call(unit, present, kinds, [])
        return _truth(kinds[0], negate=function is operator.not_)
    if not keywords and all(map(is_scalar, kinds)):
        scalar = operator.pow if function is pow else subset.not_in_place(function)
        if found := arithmetic.resolve(scalar, kinds):
            return found
    if found := indexing.resolve(function, kinds):
        return found
    substitute = subset.for_call(function, kinds, keywords)
    return substitute and calls.function_call(unit, substitute, kinds, keywords)


def _static(
    unit: Any, node: Node, kinds: Sequence[Kind], keywords: Sequence[str]
) -> Operation | None:
    source: Any = node.source
    if node.key[0] == "class" or (node.key[0] == "namespace" and source):
        return calls.construct(unit, source, kinds, keywords)
    if node.key[0] == "c function":
        return primitives.c_function(source.symbol, INT if type(source.example) is int else FLOAT)
    if node.key[0] == "function":
        return apply(unit, source, kinds, keywords)
    raise Refusal(
        f"it makes or calls a {node.key[1]}; make it before the run and keep it in a field, or use "
        "a NamedTuple if it only holds data"
    )


def _method(
    unit: Any, function: Any, owner: Kind, kinds: Sequence[Kind], keywords: Sequence[str]
) -> Operation:
    everything = [owner, *kinds]
    found = apply(unit, function, everything, keywords)
    if found is None:
        found = calls.function_call(unit, arrays.on_array(function), everything, keywords)

    def unbind(lower: Any, values: Sequence[Value]) -> list[Value]:
        return [lower.builder.extract_value(values[0], [0, 0]), *values[1:]]

    return calls.on_operands(found, unbind)


def _truth(kind: Kind, negate: bool) -> Operation:
    def emit(lower: Any, values: Sequence[Value]) -> Value:
        truth = lower.context.is_true(lower.builder, for_numba(kind), values[0])
        return lower.builder.not_(truth) if negate else truth

    return Operation(BOOL, emit)


def _spread(lower: Any, values: Sequence[Value], position: int) -> list[Value]:
    starred = cgutils.unpack_tuple(lower.builder, values[-1], len(values[-1].type))
    return [*values[:position], *starred, *values[position:-1]]


def _is_compensated_sum(callee: Kind, given: Sequence[Kind], kinds: dict[str, Kind]) -> bool:
    """Python's floats and NumPy's have one type here, so a function's arrays say which it holds."""
    summed = getattr(callee, "source", None) is sum and len(given) == 1
    if sys.version_info < (3, 12) or not summed or plain(getattr(given[0], "dtype", INT)) != FLOAT:
        return False
    return not any(isinstance(k, types.Array) and k.dtype == FLOAT for k in kinds.values())
