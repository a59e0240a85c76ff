"""Compilable Python that stands in for strings, dictionaries and some library functions.

None of this runs in the interpreter. A bare `raise` hands the episode back to Python, which then
gives its own result or its own error.
"""

import hashlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframework.records import replace


class Text:
    """A string that can be compared, measured, indexed and searched for a character."""

    def __init__(self, text: str) -> None:
        self.letters = np.array([ord(letter) for letter in text], np.int64)
        digest = int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:7])
        self.code = ord(text) if len(text) == 1 else -1 - digest

    def __len__(self) -> int:
        return len(self.letters)

    def __getitem__(self, index: int) -> "Text":
        check_position(self.letters, index)
        letters = self.letters[index:][:1]
        return replace(self, code=letters[0], letters=letters)

    def __contains__(self, other: "Text") -> bool:
        return contains(self.letters, other.letter())

    def index(self, other: "Text") -> int:
        return index(self.letters, other.letter())

    def letter(self) -> int:
        if len(self) != 1:
            raise ValueError
        return self.code


class Lookup:
    """A small dictionary that is only read."""

    def __init__(self, items: dict[Any, Any]) -> None:
        self.known, self.found = tuple(items), list(items.values())

    def __len__(self) -> int:
        return len(self.known)

    def __getitem__(self, key: object) -> Any:
        return self.found[index(self.known, key)]

    def __contains__(self, key: object) -> bool:
        return contains(self.known, key)

    def get(self, key: object, default: object = None) -> Any:
        return self[key] if contains(self.known, key) else default


def same_text(one: Text, other: Text) -> bool:
    return one.code == other.code


def other_text(one: Text, other: Text) -> bool:
    return one.code != other.code


def contains(items: Any, wanted: object) -> bool:
    for item in items:  # noqa: SIM110
        if item == wanted:
            return True
    return False


def index(items: Any, wanted: object) -> int:
    for position, item in enumerate(items):
        if item == wanted:
            return position
    raise ValueError


def count(items: Any, wanted: object) -> int:
    found = 0
    for item in items:
        found += item == wanted
    return found


def in_range(items: range, wanted: int) -> bool:
    position, left = divmod(wanted - items.start, items.step)
    return left == 0 and 0 <= position < len(items)


def range_item(items: range, position: int) -> int:
    check_position(items, position)
    return items.start + position % len(items) * items.step


def range_array(items: range) -> Any:
    return items.start + np.arange(len(items)) * items.step


def items_at(array: Any, positions: Any) -> Any:
    return array[np.array(positions)]


def set_items_at(array: Any, positions: Any, value: Any) -> None:
    array[np.array(positions)] = value


def largest(items: Any) -> Any:
    best = items[0]
    for item in items:
        best = max(best, item)
    return best


def smallest(items: Any) -> Any:
    best = items[0]
    for item in items:
        best = min(best, item)
    return best


def array_max(items: Any) -> Any:
    return largest(_without_nan(items))


def array_min(items: Any) -> Any:
    return smallest(_without_nan(items))


def array_argmax(items: Any) -> int:
    return index(items, array_max(items))


def array_argmin(items: Any) -> int:
    return index(items, array_min(items))


def _without_nan(items: Any) -> Any:
    for item in items:
        if item != item:
            raise ValueError
    return items


def mean(items: Any) -> Any:
    return total(items, 0.0) / len(items)


def total(items: Any, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def average(items: Any, *, weights: Any = None) -> Any:
    return mean(items) if weights is None else dot(items, weights) / total(weights)


def ravel(position: Any, shape: Any) -> int:
    if len(position) != len(shape):
        raise ValueError
    flat = 0
    for i in range(len(shape)):
        if not 0 <= position[i] < shape[i]:
            raise ValueError
        flat = flat * shape[i] + (position[i] | 0)
    return flat


def any_true(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def all_true(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def as_list(items: Any) -> list[Any]:
    return [item for item in items]  # noqa: C416


def as_long_as(items: list[Any], source: Any) -> tuple[Any, ...]:
    """`tuple(items)`, for items that were made one by one from the tuples in `source`."""
    return tuple(items)


def is_present(number: float | None) -> bool:
    return number is not None and number != 0


def is_absent(number: float | None) -> bool:
    return not is_present(number)


def same(value: Any) -> Any:
    return value


def spread(items: Any) -> Any:
    return np.max(items) - np.min(items)


def matching(first: Any, other: Any, strict: bool) -> Any:
    if strict and len(first) != len(other):
        raise ValueError
    return other


def reversed_view(array: Any) -> Any:
    return array[::-1]


def search_sorted(items: Any, wanted: float, side: str = "left") -> int:
    if wanted != wanted or (side != "left" and side != "right"):
        raise ValueError
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if items[middle] < wanted or (side == "right" and items[middle] == wanted):
            low = middle + 1
        else:
            high = middle
    return low


def backwards(items: Any) -> list[Any]:
    return as_list(items)[::-1]


def in_order(items: Any, *, reverse: bool = False) -> list[Any]:
    listed = as_list(items)
    return ordered_by(listed, listed, reverse)


def ordered_by(items: list[Any], keys: list[Any], reverse: bool) -> list[Any]:
    # Sorting the reversed keys and reversing again keeps ties in their order, as Python does.
    if reverse:
        last, order = len(keys) - 1, stable_order(keys[::-1], kind="stable")
        return [items[last - i] for i in order[::-1]]
    return [items[i] for i in stable_order(keys, kind="stable")]


def with_key(items: Any, key: Any, reverse: bool, finish: Any) -> Any:
    """A call with `key=`. It is spliced into the caller, where a lambda can then be inlined."""
    listed, keys = list(items), []
    for item in listed:
        keys.append(key(item))
    return finish(listed, keys, reverse)


def largest_by(items: list[Any], keys: list[Any], reverse: bool) -> Any:
    return items[index(keys, max(keys))]


def smallest_by(items: list[Any], keys: list[Any], reverse: bool) -> Any:
    return items[index(keys, min(keys))]


def stable_order(values: Any, *, kind: str) -> Any:
    if kind != "stable" and kind != "mergesort":
        raise ValueError
    order, merged, width = np.arange(len(_without_nan(values))), np.arange(len(values)), 1
    while width < len(values):
        for start in range(0, len(values), 2 * width):
            middle, end = min(start + width, len(values)), min(start + 2 * width, len(values))
            i, j = start, middle
            for k in range(start, end):
                if j == end or (i < middle and values[order[i]] <= values[order[j]]):
                    merged[k], i = order[i], i + 1
                else:
                    merged[k], j = order[j], j + 1
        order, merged, width = merged, order, 2 * width
    return order


def quotient_and_remainder(a: Any, b: Any) -> tuple[Any, Any]:
    return a // b, a % b


def log_in_base(value: float, base: float) -> float:
    return math.log(value) / math.log(base)


def factorial(n: int) -> int:
    if n | 0 < 0:
        raise ValueError
    result = 1
    for factor in range(2, n + 1):
        result *= factor
    return result


def combinations(n: int, k: int) -> int:
    if n | k < 0:
        raise ValueError
    result = 1 if k <= n else 0
    for i in range(min(k, n - k)):
        result = result * (n - i) // (i + 1)
    return result


def is_close(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    if min(rel_tol, abs_tol) < 0:
        raise ValueError
    gap = abs(float(a) - float(b))
    return a == b or (gap < math.inf and gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def clip(value: Any, low: Any, high: Any) -> Any:
    raised = value if low is None else np.maximum(value, low)
    return raised if high is None else np.minimum(raised, high)


def dot(a: Any, b: Any) -> Any:
    if len(a) != len(b):
        raise ValueError
    result = 0
    for i in range(len(a)):
        result += a[i] * b[i] + 0
    return result


def positions(items: Any) -> Any:
    found, n = np.empty(len(items), np.int64), 0
    for i in range(len(items)):
        found[n] = i
        n += bool(items[i])
    return found[:n]


def either(mask: Any, a: Any, b: Any) -> Any:
    """`np.where` on one axis, where the result is of floats."""
    chosen = np.empty(_broadcast(_broadcast(len(mask), a), b))
    for i in range(len(chosen)):
        chosen[i] = float(_at(a, i)) if _at(mask, i) else float(_at(b, i))
    return chosen


def _broadcast(length: int, items: Any) -> int:
    own = len(items) if hasattr(items, "__len__") else 1
    if own != length and own != 1 and length != 1:
        raise ValueError
    return own if length == 1 else length


def _at(items: Any, i: int) -> Any:
    return items[min(i, len(items) - 1)] if hasattr(items, "__len__") else items


def fill(array: Any, value: Any) -> None:
    for i in range(len(array)):
        array[i] = value


def copy_into(array: Any, values: Any) -> None:
    array[:] = values


def into(function: np.ufunc) -> Callable[..., Any]:
    """`function(..., out=out)`, whose shapes and overlaps Numba would not check."""

    def unary(a: Any, out: Any) -> Any:
        out[:] = function(a)
        return out

    def binary(a: Any, b: Any, out: Any) -> Any:
        out[:] = function(a, b)
        return out

    return unary if function.nin == 1 else binary


def on_array(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` for a tuple or a list, which NumPy converts and Numba doesn't."""

    def apply(items: Any, *, axis: int | None = None) -> Any:
        return function(np.asarray(items)) if axis is None else function(items, axis=axis)

    return apply


def in_place(operation: Callable[..., Any]) -> Callable[..., Any]:
    """`array op= other` as NumPy does it: as though the two could not overlap."""

    def apply(array: Any, other: Any) -> Any:
        array[:] = operation(array, other)
        return array

    return apply


def check_position(items: Any, position: int) -> None:
    if not -len(items) <= position < len(items):
        raise IndexError


def check_positions(items: Any, positions: Any) -> None:
    for position in positions:
        check_position(items, position)


def check_mask(items: Any, mask: Any) -> None:
    if len(items) != len(mask):
        raise IndexError
