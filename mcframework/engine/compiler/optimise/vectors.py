"""Passes over a long row a block at a time, and prefetches.

LLVM will not reorder arithmetic on floats by itself. Without the blocks, control runs at 0.8x with
100 actions and at 0.6x with 1,000.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir as llvm
from numba.core import cgutils, types

from mcframework._support.hardware import BLOCK
from mcframework.engine.compiler.kinds import FLOAT, INT, NONE, Kind, Operation, Value

_VECTOR, _LANES = llvm.VectorType(llvm.DoubleType(), BLOCK), llvm.VectorType(cgutils.int32_t, BLOCK)
_ZEROS = _VECTOR([0.0] * BLOCK)
# To shift in plain zeros, LLVM picks an instruction that is far slower on AMD's processors.
_PADDING = _VECTOR([-0.0] * BLOCK)


def prefetch(kinds: Sequence[Kind], keywords: Sequence[str]) -> Operation:
    def emit(lower: Any, values: Sequence[Value]) -> Value:
        start = _address(lower, kinds[0], values[0], values[1], cgutils.int8_t)
        for_reading, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        for offset in (0, 64):
            line = lower.builder.gep(start, [cgutils.intp_t(offset)])
            lower.call_c("llvm.prefetch.p0", llvm.VoidType(), [line, for_reading, to_keep, as_data])
        return lower.context.get_dummy_value()

    return Operation(NONE, emit)


def sum_blocks(kinds: Sequence[Kind], keywords: Sequence[str]) -> Operation:
    result = types.Tuple((INT, FLOAT, FLOAT))

    def emit(lower: Any, values: Sequence[Value]) -> Value:
        builder, end = lower.builder, _end_of_blocks(lower, kinds[0], values[0])
        total, lowest = (cgutils.alloca_once_value(builder, _ZEROS) for _ in range(2))
        with cgutils.for_range_slice(builder, end.type(0), end, end.type(BLOCK)) as (i, _):
            sums = block = builder.load(_address(lower, kinds[0], values[0], i), align=8)
            _keep(builder, lowest, "<", block)
            for shift in (1, 2, 4):
                moved = _LANES([BLOCK + lane - shift for lane in range(BLOCK)])
                sums = builder.fadd(sums, builder.shuffle_vector(_PADDING, sums, moved))
            before = builder.load(total)
            below = builder.fadd(before, builder.fsub(sums, block))
            builder.store(below, _address(lower, kinds[1], values[1], i), align=8)
            builder.store(builder.fadd(before, _spread(builder, sums, BLOCK - 1)), total)
        first_lane = builder.extract_element(builder.load(total), cgutils.int32_t(0))
        found = [end, first_lane, _best_lane(builder, lowest, "<")]
        return lower.context.make_tuple(builder, result, found)

    return Operation(result, emit)


def largest_in_blocks(kinds: Sequence[Kind], keywords: Sequence[str]) -> Operation:
    result = types.Tuple((INT, FLOAT))

    def emit(lower: Any, values: Sequence[Value]) -> Value:
        builder, end = lower.builder, _end_of_blocks(lower, kinds[0], values[0])
        # Every lane begins at the first item, as `max` keeps a NaN only if it comes first.
        first = builder.insert_element(_ZEROS, values[1], cgutils.int32_t(0))
        best = cgutils.alloca_once_value(builder, _spread(builder, first, 0))
        with cgutils.for_range_slice(builder, end.type(0), end, end.type(BLOCK)) as (i, _):
            _keep(
                builder, best, ">", builder.load(_address(lower, kinds[0], values[0], i), align=8)
            )
        return lower.context.make_tuple(builder, result, [end, _best_lane(builder, best, ">")])

    return Operation(result, emit)


def _address(lower: Any, kind: Kind, row: Value, index: Value, item: Any = _VECTOR) -> Value:
    data = lower.context.make_array(kind)(lower.context, lower.builder, row).data
    return lower.builder.bitcast(lower.builder.gep(data, [index]), item.as_pointer())


def _end_of_blocks(lower: Any, kind: Kind, row: Value) -> Value:
    """The number of items in whole blocks: none, for a row that is not known to be contiguous."""
    shape = lower.context.make_array(kind)(lower.context, lower.builder, row).shape
    length = lower.builder.extract_value(shape, 0)
    return lower.builder.and_(length, length.type(-BLOCK if kind.layout == "C" else 0))


def _spread(builder: Any, block: Value, lane: int) -> Value:
    return builder.shuffle_vector(block, block, _LANES([lane] * BLOCK))


def _keep(builder: Any, slot: Value, comparison: str, block: Value) -> None:
    kept = builder.load(slot)
    builder.store(builder.select(builder.fcmp_ordered(comparison, block, kept), block, kept), slot)


def _best_lane(builder: Any, slot: Value, comparison: str) -> Value:
    for distance in (4, 2, 1):
        kept, others = builder.load(slot), _LANES([lane ^ distance for lane in range(BLOCK)])
        _keep(builder, slot, comparison, builder.shuffle_vector(kept, kept, others))
    return builder.extract_element(builder.load(slot), cgutils.int32_t(0))
