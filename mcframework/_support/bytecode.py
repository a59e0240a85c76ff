"""Which names a function uses, and what they stand for. Bytecode exists even without source."""

import contextlib
import dis
import functools
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import NamedTuple


class Uses(NamedTuple):
    """What some code does, with the functions and comprehensions within it.

    Attributes:
        names: Every global, attribute and imported module that it names.
        globals: The globals that it reads, built-ins included, in alphabetical order.
        chains: Each reading of a global or a closure variable, with the attributes that are then
            taken from it: `np.random.rand()` gives `["np", "random", "rand"]`.
        rebound: The globals and closure variables that it assigns or deletes.
        stored: The attributes that it assigns or deletes.
        imported: The modules that it imports.
    """

    names: frozenset[str]
    globals: list[str]
    chains: list[list[str]]
    rebound: set[str]
    stored: set[str]
    imported: set[str]


@functools.lru_cache(maxsize=4096)
def uses(code: CodeType) -> Uses:
    """The result is shared between callers, so it must not be changed."""
    names = frozenset(name for inner in nested(code) for name in inner.co_names)
    found, chain = Uses(names, [], [], set(), set(), set()), list[str]()
    for inner in nested(code):
        for step in instructions(inner):
            operation, name = step.opname, step.argval
            if operation in ("LOAD_ATTR", "LOAD_METHOD"):
                chain.append(name)
                continue
            chain = []
            # Every class body begins by reading `__name__`, which is not the code's own doing.
            if operation == "LOAD_GLOBAL" or (operation == "LOAD_NAME" and name != "__name__"):
                found.globals.append(name)
                found.chains.append(chain := [name])
            elif operation == "LOAD_DEREF" and name in code.co_freevars:
                found.chains.append(chain := [name])
            elif _rebinds(step, inner):
                found.rebound.add(name)
            elif operation in ("STORE_ATTR", "DELETE_ATTR"):
                found.stored.add(name)
            elif operation == "IMPORT_NAME":
                found.imported.add(name)
    return found._replace(globals=sorted(set(found.globals)))


def _rebinds(step: dis.Instruction, code: CodeType) -> bool:
    """Whether an instruction of `code` assigns or deletes a global or a closure variable."""
    if step.opname in ("STORE_DEREF", "DELETE_DEREF"):
        return step.argval in code.co_freevars
    return step.opname in ("STORE_GLOBAL", "DELETE_GLOBAL")


def references(function: FunctionType) -> Iterator[tuple[str, object]]:
    """The current value of each global, closure variable and default that `function` reads.

    Built-ins are left out, and a positional default is named by its number.
    """
    for name in uses(function.__code__).globals:
        if name in function.__globals__:
            yield name, function.__globals__[name]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            yield name, cell.cell_contents
    for position, value in enumerate(function.__defaults__ or ()):
        yield str(position), value
    yield from (function.__kwdefaults__ or {}).items()


def nested(code: CodeType) -> Iterator[CodeType]:
    """`code`, then that of each function and comprehension within it."""
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from nested(value)


def instructions(code: CodeType) -> list[dis.Instruction]:
    """Those of `code` alone, without the prefixes that only widen the next one's operand."""
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
