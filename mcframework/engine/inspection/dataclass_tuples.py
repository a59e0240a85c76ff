"""A NamedTuple class to compile in place of a dataclass or an attrs class that only holds data."""

import collections
import dataclasses
import functools
from types import FunctionType
from typing import Any

import attrs

from mcframework.engine.inspection.code import members_of

_HOOKS = ("__post_init__", "__attrs_post_init__", "__attrs_pre_init__", "__attrs_init__")


class Made:
    """A state that compiled code is to hold as if it had made it, even if it is a dataclass."""

    def __init__(self, value: object) -> None:
        self.value = value


def as_named_tuple(kind: type) -> type | None:
    """A class with the same fields and methods, or None if making a `kind` runs any code."""
    fields: Any
    if attrs.has(kind):
        fields = attrs.fields(kind)
        plain = all(not (f.converter or f.validator) and f.alias == f.name and f.eq for f in fields)
    elif dataclasses.is_dataclass(kind):
        fields = dataclasses.fields(kind)
        plain = all(f.default_factory is dataclasses.MISSING and f.compare for f in fields)
    else:
        return None
    members = members_of(kind)
    names = tuple(field.name for field in fields)
    defaults = getattr(members.get("__init__"), "__defaults__", None) or ()
    if (
        not (plain and _generated(members.get("__init__")) and _generated(members.get("__eq__")))
        or any(not field.init or field.kw_only or field.name.startswith("_") for field in fields)
        or any(hook in members for hook in _HOOKS)
        or any(default is attrs.NOTHING for default in defaults)
    ):
        return None
    methods = {
        name: member
        for name, member in members.items()
        if type(member) in (FunctionType, property) and not _generated(member)
        if name not in ("__getstate__", "__setstate__", "__setattr__", "__delattr__")
    }
    base = _base(kind.__name__, names)
    base = type(kind.__name__, (base,), {"_fields": names, "__new__": _with(base, defaults)})
    annotations = {field.name: field.type for field in fields}
    return type(
        kind.__name__,
        (base,),
        {
            **methods,
            "__annotations__": annotations,
            "__module__": kind.__module__,
            "_stands_in": True,
        },
    )


def is_stand_in(kind: object) -> bool:
    """Whether a NamedTuple class stands for a class that is no tuple."""
    return hasattr(kind, "_stands_in")


def _generated(member: object) -> bool:
    """Whether a method was written by the decorator, not by the user."""
    return type(member) is FunctionType and member.__code__.co_qualname != member.__qualname__


def _with(base: Any, defaults: tuple[object, ...]) -> FunctionType:
    return FunctionType(base.__new__.__code__, base.__new__.__globals__, argdefs=defaults)


@functools.lru_cache(maxsize=256)
def _base(name: str, fields: tuple[str, ...]) -> type:
    return collections.namedtuple(name, fields)
