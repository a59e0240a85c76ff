"""What the survey needs to know of a function or a class, read from its bytecode."""

import functools
import hashlib
from collections.abc import Hashable
from types import CodeType, FunctionType
from typing import Any

from mcframework._support import bytecode, origins

_KEEPS_STATE = "keep what changes in the state or the estimate instead"
_REFUSED = {
    "STORE_ATTR": f"it assigns to the attribute `{{}}`; {_KEEPS_STATE}",
    "STORE_GLOBAL": f"it assigns to the global `{{}}`; {_KEEPS_STATE}",
    "STORE_DEREF": f"it assigns to the nonlocal `{{}}`; {_KEEPS_STATE}",
    "PUSH_EXC_INFO": "it uses `try` or `with`; test for the condition with `if` instead",
    "IMPORT_NAME": "it imports `{}`; move the import to the top of the file",
    "RETURN_GENERATOR": "it uses `yield`; return a list instead",
}


@functools.lru_cache(maxsize=4096)
def digest(code: CodeType) -> str:
    """The same in every process, and wherever the function stands in its file."""
    text = []
    for inner in bytecode.nested(code):
        constants = [_stable(value) for value in inner.co_consts]
        arguments = (inner.co_argcount, inner.co_kwonlyargcount, inner.co_flags, inner.co_varnames)
        lines = [(at, line and line - code.co_firstlineno) for at, _, line in inner.co_lines()]
        text.append((inner.co_code, constants, inner.co_names, inner.co_freevars, arguments, lines))
    return hashlib.sha256(repr(text).encode()).hexdigest()


@functools.lru_cache(maxsize=4096)
def first_objection(code: CodeType) -> tuple[str, int] | None:
    """Why a statement of `code` can never compile, and the offset of its line."""
    for inner in bytecode.nested(code):
        offset = 0
        for step in bytecode.instructions(inner) if inner.co_name != "<genexpr>" else ():
            if step.positions and step.positions.lineno:
                offset = step.positions.lineno - code.co_firstlineno
            local = step.opname == "STORE_DEREF" and step.argval not in inner.co_freevars
            if step.opname in _REFUSED and not local:
                return _REFUSED[step.opname].format(step.argval), offset
    return None


def variable(function: FunctionType, name: str) -> Hashable:
    """The identity of a global or a closure variable, as opposed to that of its value."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    return id(cells[name]) if name in cells else (id(function.__globals__), name)


def members_of(kind: type) -> dict[str, Any]:
    """All that a class defines or inherits, as it was written."""
    return {name: member for base in kind.__mro__[-2::-1] for name, member in vars(base).items()}


def function_in(member: object) -> Any:
    """The Python function of a method or a property, or None for any other member."""
    function = member.fget if type(member) is property else member
    return function if type(function) is FunctionType else None


def names_used(member: object) -> frozenset[str]:
    """Every name in a function or a property, and in the helper functions that it calls."""
    function = function_in(member)
    return (_used_in_ours if origins.is_ours(function) else _used)(function)


def _used(start: FunctionType) -> frozenset[str]:
    found = [start]
    for function in found:
        for _, value in bytecode.references(function):
            if type(value) is FunctionType and value not in found and not origins.is_library(value):
                found.append(value)
    return frozenset[str]().union(*(bytecode.uses(each.__code__).names for each in found))


def names_reached(kind: type, wanted: frozenset[str]) -> frozenset[str]:
    """Every name that the `wanted` methods of a class lead to."""
    return (_reached_in_ours if origins.is_ours(kind) else _reached)(kind, wanted)


def _reached(kind: type, wanted: frozenset[str]) -> frozenset[str]:
    members = members_of(kind)
    found = wanted.union(*(names_used(members[n]) for n in wanted if function_in(members.get(n))))
    return wanted if found == wanted else _reached(kind, found)


# Our own code cannot change, so what it names is kept.
_used_in_ours = functools.lru_cache(maxsize=1024)(_used)
_reached_in_ours = functools.lru_cache(maxsize=1024)(_reached)


def _stable(constant: object) -> str:
    if isinstance(constant, CodeType):
        return constant.co_name
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
