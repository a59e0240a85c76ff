"""Tells LLVM what is certain about the arguments' arrays, so that loops over actions unroll.

Without it, control runs at 0.72x.
"""

from typing import Any

from numba.core import cgutils, types

from mcframework.engine.compiler.kinds import Kind, Object, Value
from mcframework.engine.inspection.nodes import Node


def with_known_shapes(context: Any, builder: Any, node: Node, kind: Kind, value: Value) -> Value:
    """`value`, with constants for its arrays' strides and owners, and for the widths surveyed."""
    if isinstance(kind, types.Array) and kind.layout == "C":
        return _known_array(context, builder, kind, value, node.key[-1])
    if isinstance(kind, Object | types.BaseTuple):
        path, kinds = ([0], kind.fields.values()) if isinstance(kind, Object) else ([], kind)
        for i, (child, own) in enumerate(zip(node.children.values(), kinds, strict=False)):
            if child.children or isinstance(own, types.Array):
                field = builder.extract_value(value, [*path, i])
                known = with_known_shapes(context, builder, child, own, field)
                value = builder.insert_value(value, known, [*path, i])
    return value


def _known_array(context: Any, builder: Any, kind: Kind, array: Value, width: object) -> Value:
    model = context.data_model_manager[kind]
    shape = cgutils.unpack_tuple(builder, model.get(builder, array, "shape"))
    if width:
        shape[-1] = cgutils.intp_t(width)
    strides = [cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for size in reversed(shape):
        strides.insert(0, builder.mul(strides[0], size))
    known = {
        # The caller holds the array throughout, so nothing need count references to it.
        "meminfo": cgutils.voidptr_t(None),
        "itemsize": strides[-1],
        "shape": cgutils.pack_array(builder, shape, cgutils.intp_t),
        "strides": cgutils.pack_array(builder, strides[1:], cgutils.intp_t),
    }
    for name, field in known.items():
        array = model.set(builder, array, field, name)
    return array
