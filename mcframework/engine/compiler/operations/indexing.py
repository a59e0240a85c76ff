"""Indexing an array with ints. Numba takes seven instructions an index, and this two.

Without it, control runs at 0.9x.
"""

import operator
from collections.abc import Sequence
from typing import Any

from numba.core import cgutils, types
from numba.np.arrayobj import make_view

from mcframework.engine.compiler.kinds import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    Kind,
    Operation,
    Value,
    is_scalar,
    plain,
)

_DEPTHS = {INT: 1, types.UniTuple(INT, 2): 2, types.UniTuple(INT, 3): 3}


def resolve(function: object, kinds: Sequence[Kind]) -> Operation | None:
    """Reading an item or a row, or writing an item, where that is what `function` does."""
    if function is not operator.getitem and function is not operator.setitem:
        return None
    array, index = kinds[:2]
    depth = _DEPTHS.get(index, 0)
    if not isinstance(array, types.Array) or not 0 < depth <= array.ndim:
        return None

    def read(lower: Any, values: Sequence[Value]) -> Value:
        return lower.context.unpack_value(
            lower.builder, array.dtype, pointer(lower, array, *values)
        )

    def read_row(lower: Any, values: Sequence[Value]) -> Value:
        context, builder = lower.context, lower.builder
        whole = context.make_array(array)(context, builder, values[0])
        shape, strides = (
            cgutils.unpack_tuple(builder, v)[depth:] for v in (whole.shape, whole.strides)
        )
        start = pointer(lower, array, *values)
        return make_view(context, builder, array, whole, row, start, shape, strides)._getvalue()

    def write(lower: Any, values: Sequence[Value]) -> Value:
        item = lower.convert(values[2], kinds[2], array.dtype)
        lower.context.pack_value(
            lower.builder, array.dtype, item, pointer(lower, array, *values[:2])
        )
        return lower.context.get_dummy_value()

    if function is operator.getitem:
        row = array.copy(ndim=array.ndim - depth)
        return Operation(row, read_row) if row.ndim else Operation(array.dtype, read)
    fits = plain(kinds[2]) in (BOOL, array.dtype) or (array.dtype == FLOAT and is_scalar(kinds[2]))
    return Operation(NONE, write) if fits and array.mutable and depth == array.ndim else None


def pointer(lower: Any, kind: Kind, value: Value, index: Value) -> Value:
    """The address of an item or a row."""
    builder, model = lower.builder, lower.context.data_model_manager[kind]
    shape, strides = (
        cgutils.unpack_tuple(builder, model.get(builder, value, name))
        for name in ("shape", "strides")
    )
    given = [index] if index.type == cgutils.intp_t else cgutils.unpack_tuple(builder, index)
    indices = [_within(lower, position, size) for position, size in zip(given, shape, strict=False)]
    data = model.get(builder, value, "data")
    return cgutils.get_item_pointer2(
        lower.context, builder, data, shape, strides, kind.layout, indices
    )


def _within(lower: Any, position: Value, size: Value) -> Value:
    """The position, checked and counted from the start.

    In a user's code a negative index counts from the end. Ours uses none, so it hands one back to
    Python, and LLVM can then merge the checks of one index.
    """
    builder = lower.builder
    if lower.ours:
        lower.require(builder.icmp_unsigned("<", position, size))
        return position
    slot = cgutils.alloca_once_value(builder, position)
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", position, size)):
        builder.store(builder.add(position, size), slot)
        lower.require(builder.icmp_unsigned("<", builder.load(slot), size))
    return builder.load(slot)
