"""`records.picked` and `first`, compiled: some of a table's items, read only when asked for.

With lists in their place, control runs at 0.4x to 0.7x.
"""

import operator
from collections.abc import Sequence
from typing import Any

from numba.core import cgutils, imputils, types
from numba.extending import lower_builtin, models, register_model

from mcframework._support import records
from mcframework.engine.compiler.kinds import INT, NONE, Kind, Operation, Value
from mcframework.engine.compiler.operations import indexing


class Picked(types.SimpleIterableType):  # type: ignore[misc]
    """Held as a tuple: the row, as an array of `item`, and the columns, or None for all."""

    def __init__(self, item: Kind, columns: Kind) -> None:
        self.dtype, self.held = item, types.Tuple([types.Array(item, 1, "C"), columns])
        super().__init__(f"sequence({item}, {columns})", _Cursor(self))

    key = property(lambda self: self.held)


class _Cursor(types.SimpleIteratorType):  # type: ignore[misc]
    """Held as a `Picked`, followed by the address of its position."""

    def __init__(self, picked: Picked) -> None:
        self.held = types.Tuple([*picked.held, types.EphemeralPointer(INT)])
        super().__init__(f"cursor({picked.held})", picked.dtype)

    key = Picked.key


for _kind in (Picked, _Cursor):
    register_model(_kind)(lambda manager, kind: models.TupleModel(manager, kind.held))


def resolve(function: object, kinds: Sequence[Kind]) -> Operation | None:
    """Making, measuring or indexing one, where that is what `function` does."""

    def make(lower: Any, values: Sequence[Value]) -> Value:
        context, builder, kind = lower.context, lower.builder, first.fields["array"]
        array = builder.extract_value(values[0], [0, list(first.fields).index("array")])
        changes = {}
        if function is records.picked:
            view: Any = indexing.resolve(operator.getitem, [kind, INT])
            kind, array, columns = view.result, view.emit(lower, [array, values[1]]), values[2]
        else:
            columns = context.get_dummy_value()
            changes = {"nitems": values[1], "shape": cgutils.pack_array(builder, [values[1]])}
        row = context.make_array(kind)(context, builder, array)
        typed = context.make_array(result.held[0])(context, builder)
        changes["data"] = builder.bitcast(row.data, typed.data.type)
        cgutils.copy_struct(typed, row, changes)
        return context.make_tuple(builder, result.held, [typed._getvalue(), columns])

    def item(lower: Any, values: Sequence[Value]) -> Value:
        row, columns = cgutils.unpack_tuple(lower.builder, values[0], 2)
        column = values[1]
        if first.held[1] != NONE:
            column = lower.builder.load(indexing.pointer(lower, first.held[1], columns, column))
        pointer = indexing.pointer(lower, first.held[0], row, column)
        return lower.context.unpack_value(lower.builder, first.dtype, pointer)

    def length(lower: Any, values: Sequence[Value]) -> Value:
        return _length(lower.context, lower.builder, first, values[0])

    first: Kind = kinds[0] if kinds else None
    if function is records.picked or function is records.first:
        result = Picked(first.fields["initial"], kinds[2] if function is records.picked else NONE)
        return Operation(result, make)
    if isinstance(first, Picked) and function is operator.getitem and kinds[1] == INT:
        return Operation(first.dtype, item)
    return Operation(INT, length) if isinstance(first, Picked) and function is len else None


def _length(context: Any, builder: Any, kind: Kind, value: Value) -> Value:
    at = int(kind.held[1] != NONE)
    array = context.make_array(kind.held[at])(context, builder, builder.extract_value(value, at))
    return array.nitems


@lower_builtin("getiter", Picked)  # type: ignore[untyped-decorator]
def _begin(context: Any, builder: Any, signature: Any, values: Sequence[Value]) -> Value:
    position = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
    items = [*cgutils.unpack_tuple(builder, values[0], 2), position]
    cursor = context.make_tuple(builder, signature.return_type.held, items)
    return imputils.impl_ret_borrowed(context, builder, signature.return_type, cursor)


@lower_builtin("iternext", _Cursor)  # type: ignore[untyped-decorator]
@imputils.iternext_impl(imputils.RefType.UNTRACKED)  # type: ignore[untyped-decorator]
def _next(context: Any, builder: Any, signature: Any, values: Sequence[Value], result: Any) -> None:
    kinds, (row, columns, position) = signature.args[0].held, cgutils.unpack_tuple(builder, *values)
    index = builder.load(position)
    size = _length(context, builder, signature.args[0], values[0])
    result.set_valid(more := builder.icmp_signed("<", index, size))
    with builder.if_then(more):
        builder.store(builder.add(index, index.type(1)), position)
        for kind, array in ((kinds[1], columns), (kinds[0], row)):
            if kind != NONE:
                read = context.get_function(operator.getitem, kind.dtype(kind, INT))
                index = read(builder, (array, index))
        result.yield_(index)
