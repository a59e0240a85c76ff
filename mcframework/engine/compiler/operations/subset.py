"""The stated subset: which operations on arrays, lists and tuples compile, and by what means.

Each function here gives a substitute written in Python, gives None to use Numba's own version, or
refuses. Anything that is not listed is refused.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.core import types, utils

from mcframework.engine.compiler.kinds import (
    BOOL,
    FLOAT,
    INT,
    MIXED,
    NONE,
    FixedList,
    Kind,
    Library,
    Object,
    in_words,
    is_scalar,
    plain,
    unwrapped,
)
from mcframework.engine.compiler.operations.arithmetic import COMPARISONS
from mcframework.engine.compiler.runtime import arrays, scalars, sequences, sorting
from mcframework.engine.compiler.runtime.loading import ELEMENTWISE_LOOPS
from mcframework.engine.fallback.components import Refusal

Substitute = Callable[..., Any] | None


def _numpy(names: str) -> list[Any]:
    return [getattr(np, name) for name in names.split()]


BORROWERS = (range, len, enumerate, zip, slice)
"""Functions whose results hold no new array."""

_ELEMENTWISE = _numpy(
    """abs ceil cos exp expm1 floor isfinite isinf isnan log log10 log1p log2 logaddexp logical_and
    logical_not logical_or maximum minimum sign sin sqrt square tanh"""
)
_AS_OPERATORS = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
}
_ELEMENTWISE += _AS_OPERATORS
_NUMBA = _numpy(
    """all any arange argmax argmin argwhere array asarray concatenate copy count_nonzero cumsum
    digitize empty empty_like eye flatnonzero full full_like isclose linspace max median min
    nonzero ones ones_like prod sort sum where zeros zeros_like"""
)
_ON_SEQUENCES: dict[object, Substitute] = {
    max: sequences.largest,
    min: sequences.smallest,
    sum: sequences.total,
    any: sequences.any_true,
    all: sequences.all_true,
    list: sequences.as_list,
    reversed: sequences.backwards,
    sorted: sorting.in_order,
    operator.contains: sequences.contains,
    np.average: arrays.average,
    np.searchsorted: sorting.search_sorted,
    np.ravel_multi_index: arrays.ravel,
}
# Numba has these too, but the substitutes compile faster and need no reference counting.
_REDUCTIONS: dict[object, Substitute] = {
    np.sum: sequences.total,
    np.max: arrays.array_max,
    np.min: arrays.array_min,
    np.amax: arrays.array_max,
    np.amin: arrays.array_min,
    np.ptp: arrays.peak_to_peak,
    np.argmax: arrays.array_argmax,
    np.argmin: arrays.array_argmin,
}
_ON_ARRAYS: dict[object, Substitute] = {
    abs: arrays.on_array(np.abs),
    reversed: arrays.reversed_view,
    np.array: arrays.on_array(np.copy),
    np.var: arrays.variance,
    np.std: arrays.deviation,
    np.diff: arrays.differences,
}
_ON_RANGES: dict[object, Substitute] = {
    operator.contains: sequences.in_range,
    reversed: sequences.range_backwards,
    np.array: arrays.range_array,
    np.asarray: arrays.range_array,
}
_ON_NUMBERS: dict[object, Substitute] = {
    divmod: scalars.quotient_and_remainder,
    math.log: scalars.log_in_base,
    math.factorial: scalars.factorial,
    math.comb: scalars.combinations,
    math.isclose: scalars.is_close,
}
_NUMPY_METHODS = "all any argmax argmin argsort clip copy cumsum dot max mean min nonzero prod std"
ARRAY_METHODS: dict[str, Any] = {
    **{function.__name__: function for function in _numpy(f"{_NUMPY_METHODS} sum var")},
    "fill": arrays.fill,
    "tolist": list,
}
SEQUENCE_METHODS: dict[str, Any] = {
    "index": sequences.index,
    "count": sequences.count,
    "copy": list,
}
_OUTLIVES = "it changes data that outlives the call; change a `.copy()` instead"
_ARRAY_ATTRIBUTES = ("shape", "size", "ndim", "astype")
_LIST_ATTRIBUTES = ("append", "extend", "pop", "reverse")
_ARITHMETIC: set[Any] = {operator.add, operator.sub, operator.mul, operator.truediv, operator.neg}
_ARITHMETIC |= {operator.floordiv, operator.mod, operator.pow}
_LOGIC = {operator.and_, operator.or_, operator.xor, operator.invert}
_IN_PLACE = {
    function: utils.BINOPS_TO_OPERATORS[sign.removesuffix("=")]
    for sign, function in utils.INPLACE_BINOPS_TO_OPERATORS.items()
}


def not_in_place(function: object) -> object:
    """`+` for `+=`, and so on."""
    return _IN_PLACE.get(function, function)


def check_attribute(owner: Kind, name: str) -> None:
    """Refuse an attribute of a library's type, unless it is listed."""
    if isinstance(owner, types.BaseTuple) and name in (*_LIST_ATTRIBUTES, "add", "insert", "sort"):
        raise Refusal(_OUTLIVES)
    of_array = isinstance(owner, types.Array) and name in _ARRAY_ATTRIBUTES
    if not (of_array or (isinstance(owner, types.List) and name in _LIST_ATTRIBUTES)):
        prefix = owner.source.__name__ if isinstance(owner, Library) else in_words(owner)
        raise _outside(f"`{prefix}.{name}`")


def for_call(function: Any, kinds: Sequence[Kind], keywords: Sequence[str]) -> Substitute:
    """A library function or an operator, other than on single numbers."""
    kinds = [unwrapped(kind) for kind in kinds]
    first = kinds[0] if kinds else NONE
    if function in (np.array, np.asarray, np.arange, np.full, np.where):
        _check_certain_dtype(kinds[1:] if function in (np.full, np.where) else kinds)
    if function is operator.getitem or function is operator.setitem:
        return _for_indexing(function, kinds)
    if function in BORROWERS and not any(isinstance(k, types.Float) for k in kinds):
        return None
    if function in _ON_NUMBERS and all(map(is_scalar, kinds)):
        return _ON_NUMBERS[function]
    if isinstance(first, types.Array) and len(kinds) == 1 and function in _ON_ARRAYS:
        return _ON_ARRAYS[function]
    if isinstance(first, types.RangeType) and function in _ON_RANGES:
        return _ON_RANGES[function]
    if substitute := _for_rounding(function, kinds):
        return substitute
    if function is operator.contains and isinstance(first, types.BaseTuple) and len(first) == 0:
        return sequences.in_nothing
    if (
        function is max
        and isinstance(first, types.Array)
        and (first.ndim, first.dtype) == (1, FLOAT)
    ):
        return arrays.largest_float
    if function in _ON_SEQUENCES and _is_flat(first):
        return _ON_SEQUENCES[function]
    if function in _REDUCTIONS and len(kinds) == 1 and _is_flat(first) and is_scalar(_item(first)):
        return _REDUCTIONS[function]
    if function is tuple and type(first) in (types.Tuple, types.UniTuple):
        return sequences.same
    if function is print:
        raise Refusal("it prints; remove the call when you have finished debugging")
    if function is np.argsort:
        if len(kinds) == 1:
            raise Refusal('np.argsort orders ties unpredictably; pass kind="stable"')
        return sorting.stable_order
    if function is np.copyto and len(kinds) == 2:
        return arrays.copy_into
    if function in _ELEMENTWISE and len(kinds) == function.nin + 1 and [*keywords] in ([], ["out"]):
        _check_axes(kinds[-1], kinds)
        return arrays.into(function)
    if isinstance(first, types.Array) and all(map(_is_row_or_number, kinds)):
        if function is np.flatnonzero:
            return arrays.positions
        if function is np.where and len(kinds) == 3 and FLOAT in map(_item, kinds[1:]):
            return arrays.either
    if function is np.clip:
        return arrays.clip
    if function in _NUMBA or (
        function in _ELEMENTWISE and len(kinds) == function.nin and not keywords
    ):
        _check_elementwise(_AS_OPERATORS.get(function), kinds)
        makes = function in (np.array, np.asarray, np.concatenate, np.empty, np.ones, np.zeros)
        listed = isinstance(first, types.List | types.BaseTuple)
        return arrays.on_array(function) if listed and len(kinds) == 1 and not makes else None
    if function in utils.OPERATORS_TO_BUILTINS:
        return _for_operator(function, kinds)
    raise _outside(f"`{getattr(function, '__name__', function)}` of {_listed(kinds)}")


def guard_for(function: object, kinds: Sequence[Kind]) -> Substitute:
    """A check of the first two operands that Numba's own version leaves out."""
    if function is not operator.getitem and function is not operator.setitem:
        return None
    items, index = map(unwrapped, kinds[:2])
    if isinstance(index, types.Array):
        return arrays.check_lengths if index.dtype == BOOL else arrays.check_positions
    return sequences.check_position if isinstance(items, types.List) and index == INT else None


def _check_certain_dtype(kinds: Sequence[Kind]) -> None:
    """Refuse to make an array that would be of ints on some paths and of floats on others."""
    items = {plain(_item(k)) if isinstance(k, FixedList) else _item(k) for k in kinds}
    items.update(*(kind for kind in kinds if isinstance(kind, types.Tuple | types.NamedTuple)))
    if MIXED in items and FLOAT not in items and not any(isinstance(k, Library) for k in kinds):
        raise Refusal("it makes an array from what may be an int or a float; wrap it in float()")


def check_value(kind: Kind) -> None:
    """Refuse numbers that wrap or round unlike Python's, and containers that Numba mishandles."""
    number = getattr(kind, "dtype", kind) if isinstance(kind, types.Array | types.List) else kind
    if isinstance(number, types.Number) and plain(number) not in (INT, FLOAT):
        raise Refusal(f"it computes with {number}; use int, float or bool")
    if isinstance(kind, types.LiteralList):
        raise Refusal("it builds a list whose items differ in type; use a tuple")
    if isinstance(kind, types.List) and isinstance(kind.dtype, types.List | types.Array):
        raise Refusal("it builds a list of lists or of arrays; make the inner ones tuples")


def _for_rounding(function: Any, kinds: Sequence[Kind]) -> Substitute:
    """Functions that must round as NumPy does, on operands that `library_maths` cannot take yet."""
    if not kinds or not all(is_scalar(_item(kind)) for kind in kinds):
        return None
    first, floats = kinds[0], FLOAT in (plain(_item(kind)) for kind in kinds)
    is_array = [isinstance(kind, types.Array) for kind in kinds]
    if function in (np.sum, np.mean, np.var, np.std) and len(kinds) == 1 and not is_array[0]:
        return arrays.on_array(function)
    if function is np.mean:
        return arrays.mean
    if function is np.sum and floats:
        return arrays.float_sum if _is_flat(first) else arrays.grid_sum
    if function in (np.dot, operator.matmul) and len(kinds) == 2 and all(map(_is_flat, kinds)):
        ready = all(is_array) and first.dtype == kinds[1].dtype
        return (arrays.float_dot if ready else arrays.converted_dot) if floats else arrays.whole_dot
    ufunc = arrays.UFUNCS.get(function, function)
    if ufunc in ELEMENTWISE_LOOPS and len(kinds) == ufunc.nin:
        if len({kind.ndim for kind in kinds if isinstance(kind, types.Array)}) > 1:
            raise _outside(f"`{ufunc.__name__}` of arrays with different numbers of axes")
        if (floats and any(is_array)) or (ufunc.nin == 1 and _item(first) != BOOL):
            return arrays.on_floats(ufunc)
    return arrays.float_range if function is np.arange and floats and len(kinds) > 1 else None


def _for_indexing(function: Any, kinds: Sequence[Kind]) -> Substitute:
    items, index = kinds[:2]
    if function is operator.setitem:
        if not getattr(items, "mutable", False):
            raise Refusal(_OUTLIVES)
        given = plain(_item(kinds[2]))
        if isinstance(items, types.List) and given != items.dtype and items.dtype != FLOAT:
            raise Refusal("it stores another type in a list of ints; start the list with 0.0")
        if (
            isinstance(items, types.Array)
            and given not in (items.dtype, BOOL)
            and items.dtype != FLOAT
        ):
            raise Refusal(f"it stores a wider type in an array of {items.dtype}; make it of floats")
        if isinstance(items, types.List) and index != INT:
            raise _outside("assigning to a slice of a list")
    if isinstance(items, types.RangeType) and index == INT:
        return sequences.range_item
    if isinstance(items, types.Array) and isinstance(index, types.List | FixedList):
        return arrays.items_at if function is operator.getitem else arrays.set_items_at
    if function is operator.setitem and _is_row_of_ints(items) and _is_row_of_ints(index):
        return arrays.set_ints_at
    if function is operator.getitem and isinstance(items, types.Array) and index == types.ellipsis:
        return arrays.whole_view
    indices = index if isinstance(index, types.BaseTuple) else [index]
    simple = all(
        each in (INT, NONE, types.ellipsis) or isinstance(each, types.SliceType) for each in indices
    )
    fancy = isinstance(index, types.Array) and index.ndim == 1 and index.dtype != FLOAT
    if isinstance(items, types.Array | types.List | types.UniTuple) and (simple or fancy):
        return None
    if isinstance(items, types.BaseTuple) and index == INT:
        raise Refusal("it indexes a tuple whose items differ in type; make them all floats, say")
    raise _outside(f"indexing {in_words(items)} with {in_words(index)}")


def _for_operator(function: Any, kinds: Sequence[Kind]) -> Substitute:
    operation = not_in_place(function)
    if operation in (operator.is_, operator.is_not) and NONE in kinds:
        return None
    if any(isinstance(kind, types.Array) for kind in kinds):
        if operation in {*_ARITHMETIC, *COMPARISONS, *_LOGIC}:
            _check_elementwise(operation, kinds)
            if operation is not function and isinstance(kinds[0], types.Array):
                _check_axes(kinds[0], kinds)
                return arrays.in_place(operation)
            return None
    elif all(isinstance(k, types.BaseTuple) and not isinstance(k, FixedList) for k in kinds):
        if operation in COMPARISONS or operation is operator.add:
            return None
    elif isinstance(kinds[0], types.List) and len(kinds) == 2:
        joins = operation in (operator.add, operator.eq, operator.ne) and kinds[0] == kinds[1]
        if joins or (operation is operator.mul and kinds[1] == INT):
            return None
    raise _outside(f"`{utils.OPERATORS_TO_BUILTINS[function]}` on {_listed(kinds)}")


def _check_elementwise(operation: object, kinds: Sequence[Kind]) -> None:
    items = {plain(_item(kind)) for kind in kinds}
    if operation in _ARITHMETIC and items == {BOOL}:
        raise Refusal("it does arithmetic on arrays of booleans; use .astype(float) first")
    if operation is operator.pow and FLOAT not in items:
        raise Refusal("it raises an array of ints to an int power; make either one a float")


def _check_axes(result: Kind, kinds: Sequence[Kind]) -> None:
    if any(getattr(kind, "ndim", 0) > getattr(result, "ndim", 0) for kind in kinds):
        raise Refusal("it stores a result in an array with fewer axes; give them the same shape")


def _item(kind: Kind) -> Kind:
    return INT if isinstance(kind, types.RangeType) else getattr(kind, "dtype", kind)


def _is_flat(kind: Kind) -> bool:
    if isinstance(kind, types.Array):
        return bool(kind.ndim == 1)
    return isinstance(kind, types.IterableType) and not isinstance(kind, Object)


def _is_row_or_number(kind: Kind) -> bool:
    return is_scalar(kind) or (isinstance(kind, types.Array) and kind.ndim == 1)


def _is_row_of_ints(kind: Kind) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 1 and kind.dtype == INT


def _listed(kinds: Sequence[Kind]) -> str:
    return " and ".join(map(in_words, kinds)) or "nothing"


def _outside(what: str) -> Refusal:
    return Refusal(f"{what} is outside the compiled subset; write it with arithmetic and loops")
