"""Attributes and calls of components, helper functions and NamedTuples."""

import inspect
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from numba.core import types

from mcframework._support import origins
from mcframework._support.records import float_fields, replace
from mcframework.engine.compiler.kinds import (
    BOOL,
    FLOAT,
    MIXED,
    Constant,
    Kind,
    Object,
    Operation,
    Value,
    in_words,
    is_scalar,
    pack,
    plain,
    unwrapped,
)
from mcframework.engine.compiler.runtime import draws
from mcframework.engine.fallback.components import Refusal
from mcframework.engine.inspection.nodes import Node
from mcframework.protocols import Step

Source = int | Constant
"""Where a parameter's value comes from: an operand, by position, or its default."""


def attribute(unit: Any, owner: Kind, name: str) -> Operation | None:
    """Reading an attribute, or None where Numba knows how."""
    if isinstance(owner, Object):
        check_usable(owner)
        if name in owner.fields:
            position, kind = list(owner.fields).index(name), owner.fields[name]
            check_usable(kind)
            return Operation(
                kind, lambda lower, v: lower.builder.extract_value(v[0], [0, position])
            )
        if isinstance(owner.node.source, draws.Draws) and name in draws.faulty():
            raise RuntimeError(
                f"Compiled code cannot repeat what `rng.{name}` draws in this NumPy."
            )
        member = owner.node.methods.get(name)
    elif isinstance(owner, types.BaseNamedTuple):
        if name in owner.fields:
            position = owner.fields.index(name)
            return Operation(
                owner[position], lambda lower, v: lower.builder.extract_value(v[0], position)
            )
        methods = unit.survey.describe(owner.instance_class, frozenset(), "constant").methods
        member = replace if name == "_replace" else methods.get(name)
    else:
        return None
    if member is None:
        raise Refusal(f"{in_words(owner)} has no `{name}` that compiles; use a field or a method")
    if isinstance(member, property):
        return function_call(unit, member.fget, [owner], [])
    return bound_method(unit, owner, member)


def bound_method(unit: Any, owner: Kind, function: object) -> Operation:
    """Pairing a function with its first argument."""
    node = Node(("method", id(function), owner.name), (), function)
    bound = Object(node, {"self": owner}, unit)

    def bind(lower: Any, values: Sequence[Value]) -> Value:
        fields = lower.context.make_tuple(lower.builder, bound.layout, values)
        return pack(lower.context, lower.builder, bound, fields)

    return Operation(bound, bind)


def check_usable(kind: Kind) -> None:
    """Raise the reason for which the survey set a value aside."""
    if isinstance(kind, Object) and kind.node.key[0] == "refused":
        raise Refusal(str(kind.node.key[1]))


def function_call(
    unit: Any, function: Any, kinds: Sequence[Kind], keywords: Sequence[str]
) -> Operation:
    """Calling a Python function, whose last operands are named by `keywords`."""
    sources = _bind(unit, function, function, kinds, keywords)
    compiled = unit.function(function, tuple(_kinds(sources, kinds)))

    def emit(lower: Any, values: Sequence[Value]) -> Value:
        return lower.call_compiled(compiled, _values(lower, sources, values))

    return Operation(compiled.result, emit, compiled.counts_references, function)


def construct(unit: Any, kind: Any, given: Sequence[Kind], keywords: Sequence[str]) -> Operation:
    """Making a NamedTuple. An int in a field annotated `float` is held as a float."""
    sources = _bind(unit, kind, kind.__new__, given, keywords)
    kinds, floats = _kinds(sources, given), float_fields(kind)
    if kind is Step and kinds[1] == BOOL and kinds[2] != BOOL:
        raise Refusal(
            "it gives Step a flag for its reward and a number for `terminated`; swap them"
        )
    # A user's code can still tell that it was an int, by the dtype of an array made from it.
    wide = FLOAT if origins.is_ours(kind) else MIXED
    fields = [
        _wide(k, wide) if n in floats else k for n, k in zip(kind._fields, kinds, strict=True)
    ]
    result = types.BaseTuple.from_types(fields, kind)

    def emit(lower: Any, values: Sequence[Value]) -> Value:
        items = zip(_values(lower, sources, values), kinds, fields, strict=True)
        return lower.context.make_tuple(
            lower.builder, plain(result), [lower.convert(*i) for i in items]
        )

    return Operation(result, emit)


def on_operands(operation: Operation, prepare: Callable[[Any, Sequence[Value]], Any]) -> Operation:
    """`operation`, applied to operands that `prepare` makes from the given ones."""
    return operation._replace(emit=lambda lower, v: operation.emit(lower, prepare(lower, v)))


def _wide(kind: Kind, wide: Kind) -> Kind:
    if isinstance(kind, types.BaseAnonymousTuple):
        return types.Tuple([_wide(item, wide) for item in kind])
    return kind if not is_scalar(kind) else FLOAT if unwrapped(kind) == FLOAT else wide


def _bind(
    unit: Any, target: Any, home: FunctionType, kinds: Sequence[Kind], keywords: Sequence[str]
) -> list[Source]:
    declared, first = inspect.signature(target, follow_wrapped=False), len(kinds) - len(keywords)
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in declared.parameters.values()):
        raise Refusal(f"`{target.__name__}` takes *args or **kwargs; name its parameters")
    try:
        bound = declared.bind(*range(first), **{k: first + i for i, k in enumerate(keywords)})
    except TypeError as error:
        if target.__module__.startswith("mcframework.engine."):
            raise Refusal(
                "it passes arguments that do not compile; leave out the rare ones"
            ) from None
        raise Refusal(f"the call does not fit `{target.__name__}` ({error}); correct it") from None
    return [
        bound.arguments[name] if name in bound.arguments else unit.constant(parameter.default, home)
        for name, parameter in declared.parameters.items()
    ]


def _kinds(sources: Sequence[Source], kinds: Sequence[Kind]) -> list[Kind]:
    return [kinds[source] if isinstance(source, int) else source.kind for source in sources]


def _values(lower: Any, sources: Sequence[Source], values: Sequence[Value]) -> list[Value]:
    return [values[s] if isinstance(s, int) else lower.constant(s) for s in sources]
