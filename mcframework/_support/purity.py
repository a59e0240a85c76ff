"""Whether some code surely gives the same answer each time, as read from all that it can reach."""

import builtins
import collections
import enum
import functools
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mcframework._support import bytecode, origins

_MOST_FUNCTIONS = 200
_ATOMS = (int, float, str, bytes, range, types.NoneType, np.generic, enum.Enum)
_BUILT_INS = """abs all any bool dict divmod enumerate float frozenset int isinstance len list max
    min pow range reversed round set sorted str sum tuple zip"""
_NUMPY = """arange argmax argmin argsort array asarray clip digitize dot flatnonzero full max mean
    min ones ravel_multi_index searchsorted sum unravel_index where zeros"""
_HARMLESS = {id(getattr(builtins, name)) for name in _BUILT_INS.split()}
_HARMLESS |= {id(getattr(np, name)) for name in _NUMPY.split()}
# What Python looks up on an object without its being named. An Enum's `value` is its `_value_`.
_IMPLIED = """__call__ __contains__ __get__ __getattr__ __getattribute__ __getitem__ __iter__
    __len__ __next__ _value_"""
_ARITHMETIC = {name for name in dir(int) + dir(float) if name.startswith("__")} - {*dir(object)}
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
_CHANGES = """__delitem__ __setitem__ add append at clear difference_update discard extend fill
    insert intersection_update out partition pop popitem put remove resize reverse setdefault sort
    symmetric_difference_update update"""


class Reach(NamedTuple):
    """The names that some code mentions, whether it may change what it holds, and whether it
    was shown to depend on nothing but its arguments."""

    names: set[str]
    writes: bool
    pure: bool


def reach(roots: Iterable[object], methods: Iterable[str] = ()) -> Reach:
    """Follow functions, and the `methods` of objects. What is not understood counts as impure."""
    names, waiting = {*_IMPLIED.split(), *_ARITHMETIC, *methods}, collections.deque(roots)
    seen: dict[int, object] = {}
    objects: list[tuple[object, set[str]]] = []
    codes: list[types.CodeType] = []
    understood, changeable = True, False
    while waiting and len(codes) < _MOST_FUNCTIONS:
        value: Any = waiting.popleft()
        kind = type(value)
        if id(value) in seen or _is_harmless(value):
            pass
        elif kind is types.FunctionType:
            codes.append(value.__code__)
            names |= bytecode.uses(value.__code__).names
            waiting += _read_by(value)
        elif kind in (tuple, frozenset, list, set, dict):
            changeable |= kind not in (tuple, frozenset)
            waiting += [*value, *value.values()] if kind is dict else value
        elif kind is np.ndarray:
            changeable |= value.flags.writeable
            understood &= not value.dtype.hasobject
        elif kind is types.MethodType:
            waiting += value.__func__, value.__self__
        elif kind is functools.partial:
            waiting += value.func, value.args, *value.keywords.values()
        elif kind in (property, staticmethod, classmethod):
            waiting.append(value.fget if kind is property else value.__func__)
        elif kind is functools.cached_property:
            waiting += () if origins.is_ours(value.func) else [value.func]
        elif kind is types.BuiltinMethodType and type(value.__self__) in (dict, list, tuple):
            names.add(value.__name__)
            waiting.append(value.__self__)
        elif kind is np.ufunc or (kind.__module__ == "builtins" and kind is not type):
            understood = False
        else:
            objects.append((value, set()))
            waiting += value if isinstance(value, tuple | enum.EnumType) else ()
        seen[id(value)] = value
        for each, asked in () if waiting else objects:
            if new := names - asked:
                asked |= new
                waiting += _members(each, new)
    writes = any(each.rebound or each.stored or each.imported for each in map(bytecode.uses, codes))
    if changeable:
        writes |= not names.isdisjoint(_CHANGES.split()) or any(map(_may_change_containers, codes))
    return Reach(names, writes, understood and not waiting and not writes)


def _is_harmless(value: object) -> bool:
    if isinstance(value, np.ufunc):
        # One from `np.frompyfunc` calls a function that cannot be seen.
        return not value.__name__.endswith("(vectorized)")
    if isinstance(value, type) and issubclass(value, Exception):
        return True
    maths = isinstance(value, types.BuiltinFunctionType) and value.__module__ == "math"
    kind = value if isinstance(value, enum.EnumType) else type(value)
    return maths or _is_atom(kind) or id(value) in _HARMLESS


def _is_atom(kind: type) -> bool:
    """A user's own Enum or number is none, as it may have methods."""
    return issubclass(kind, _ATOMS) and not origins.is_users(kind)


def _members(value: Any, names: set[str]) -> Iterator[object]:
    """What these names could mean on an object or a class, without running any of its code."""
    is_class = isinstance(value, type)
    kind = value if is_class else type(value)
    fields = getattr(kind, "_fields", ())
    constructs = is_class and not (fields or issubclass(kind, enum.Enum))
    wanted = (names | _CONSTRUCTORS if constructs else names).difference(fields)
    spaces = [vars(base) for base in kind.__mro__[:-1] if base is not tuple and not _is_atom(base)]
    for space in (*spaces, getattr(value, "__dict__", {})):
        for name in wanted.intersection(space):
            slot = isinstance(space[name], types.MemberDescriptorType)
            yield getattr(value, name, None) if slot else space[name]


def _read_by(function: types.FunctionType) -> Iterator[object]:
    """Its attributes and defaults, and the outer variables that it reads, past any modules."""
    yield from vars(function).values()
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    known = dict(bytecode.references(function))
    for name, *attributes in bytecode.uses(function.__code__).chains:
        value = known.get(name, getattr(builtins, name, None))
        for attribute in attributes:
            if isinstance(value, types.ModuleType):
                value = getattr(value, attribute, None)
        yield value


@functools.lru_cache(maxsize=1024)
def _may_change_containers(code: types.CodeType) -> bool:
    """Whether it assigns to an item, has an operator such as `+=`, or passes `out=`."""
    for inner in bytecode.nested(code):
        if any(isinstance(names, tuple) and "out" in names for names in inner.co_consts):
            return True
        for step in bytecode.instructions(inner):
            in_place = step.opname == "BINARY_OP" and step.argrepr.endswith("=")
            if in_place or step.opname in ("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"):
                return True
    return False
