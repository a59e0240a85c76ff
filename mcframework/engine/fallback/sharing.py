"""Finds what a component in Python could change. Compiled code would miss such a change."""

import gc
import sys
import weakref
from collections.abc import Hashable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from mcframework._support import bytecode, origins
from mcframework.engine.fallback.components import Component
from mcframework.engine.inspection.code import variable

_REFLECTION = {"globals", "eval", "exec", "__globals__", "_getframe", "currentframe"}
_REFLECTION |= {"modules", "import_module", "__import__"}
_UNCHANGING = {int, float, bool, str, bytes, type(None)}


def sharers(changer: Component, others: list[Component]) -> list[Component]:
    """Those of `others` that read something which `changer` can reach, however it holds it."""
    readers = [other for other in others if other.reads]
    reached: dict[Hashable, object] = {}
    waiting = [changer.value] if readers else []
    while waiting:
        value = waiting.pop()
        if type(value) in _UNCHANGING or id(value) in reached or _is_fixed(value):
            continue
        reached[id(value)] = value
        if _could_reach_anything(value):
            return readers
        if type(value) is FunctionType:
            waiting += _held_by_function(value)
            rebound = bytecode.uses(value.__code__).rebound
            reached.update((variable(value, name), value) for name in rebound)
        elif issubclass(type(value), ModuleType):
            waiting += vars(value).values()
            reached.update(((id(vars(value)), name), value) for name in vars(value))
        else:
            waiting += _held_by(value)
    return [reader for reader in readers if not reached.keys().isdisjoint(reader.reads)]


def _is_fixed(value: Any) -> bool:
    """Whether this is a library's class or module, or one of ours, which hold no user's data."""
    return issubclass(type(value), type | ModuleType) and not origins.is_users(value)


def _could_reach_anything(value: object) -> bool:
    if type(value) is not FunctionType:
        return type(value) in weakref.ProxyTypes
    # An installed package uses reflection on itself: it cannot know the user's variables.
    installed = origins.is_installed(value) or not origins.is_users(value)
    return not (installed or _REFLECTION.isdisjoint(bytecode.uses(value.__code__).names))


def _held_by_function(function: FunctionType) -> list[object]:
    held = [vars(function), *gc.get_referents(*function.__closure__ or ())]
    if origins.is_users(function):
        held += (value for _, value in bytecode.references(function))
        if imported := bytecode.uses(function.__code__).imported:
            held += map(sys.modules.get, (*imported, function.__globals__.get("__package__", "")))
    return held


def _held_by(value: object) -> list[object]:
    held = gc.get_referents(value)
    if isinstance(value, np.ndarray):
        held += [value.base, *(value.ravel().tolist() if value.dtype.hasobject else ())]
    return [*held, value()] if isinstance(value, weakref.ref) else held
