"""A quick copy of a user's component, so that changing it later does not change a result."""

from types import MemberDescriptorType
from typing import Any

import attrs
import numpy as np

from mcframework._support import origins
from mcframework._support.objects import attributes_of, written_in_python
from mcframework.results.fingerprint import is_fixed

# Anything larger is shared, because copying it would be most of a short run.
_BYTES, _ITEMS, _DEPTH = 256_000, 256, 3
_CONSTANTS = (int, float, str, tuple, list, dict, set, np.ndarray, np.generic)


def copy_of(value: Any, depth: int = _DEPTH) -> Any:
    """`value` as it is now. None of the user's code runs, as it would in `copy.deepcopy`."""
    kind = type(value)
    if kind in (int, float, str, bool, tuple):
        return value
    if kind is np.ndarray:
        return value.copy() if value.nbytes <= _BYTES else value
    if kind in (list, dict, set) and len(value) <= _ITEMS:
        if kind is list and depth:
            return [copy_of(item, 0) for item in value]
        if kind is dict and depth:
            return {name: copy_of(item, 0) for name, item in value.items()}
        return value.copy()
    # Our own agents never change, but may hold a user's policy that does.
    ours = origins.is_ours(kind) and attrs.has(kind) and not hasattr(kind, "step")
    if depth == 0 or not ((ours and not is_fixed(value)) or _is_plain_object(kind)):
        return value
    copy, attributes = object.__new__(kind), attributes_of(value)
    for base in kind.__mro__[:-1] if kind.__dictoffset__ else ():
        for name, item in vars(base).items():
            if name[:2] != "__" and isinstance(item, _CONSTANTS) and getattr(kind, name) is item:
                attributes.setdefault(name, item)
    for name, item in attributes.items():
        if isinstance(getattr(kind, name, None), MemberDescriptorType):
            object.__setattr__(copy, name, copy_of(item, depth - 1))
        else:
            vars(copy)[name] = copy_of(item, depth - 1)
    return copy


def unchanged(value: Any, copy: Any) -> bool:
    """Whether `value` is still as it was when `copy` was made."""
    if value is copy or type(value) is not type(copy):
        return value is copy
    if isinstance(value, np.ndarray):
        return bool(value.shape == copy.shape and value.tobytes() == copy.tobytes())
    if isinstance(value, dict):
        return value.keys() == copy.keys() and unchanged([*value.values()], [*copy.values()])
    if isinstance(value, list):
        return len(value) == len(copy) and all(map(unchanged, value, copy))
    if not _is_plain_object(type(value)):
        return isinstance(value, int | float | str | set) and bool(value == copy)
    held = attributes_of(copy)
    return all(n in held and unchanged(item, held[n]) for n, item in attributes_of(value).items())


def _is_plain_object(kind: type) -> bool:
    # A copy with a `__del__` would close what the original still uses.
    special = hasattr(kind, "__del__") or type(kind).__module__ == "enum"
    return origins.is_users(kind) and not special and written_in_python(kind)
