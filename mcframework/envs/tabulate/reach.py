"""Finds every place that the task's objects and code can reach."""

import collections
import functools
import gc
import importlib
import io
import operator
import random
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from mcframework._support import origins
from mcframework._support.bytecode import uses
from mcframework._support.objects import written_in_python
from mcframework.envs.tabulate.generators import KINDS, Generators, StandIn
from mcframework.envs.tabulate.inexact import is_tasks
from mcframework.envs.tabulate.places import (
    BUFFERS,
    CONTAINERS,
    MISSING,
    Contents,
    Place,
    attribute,
    entry,
    slot,
)

_ATOMS = frozenset({int, str, bytes, type(None), bool, float, complex, range})
# Whatever else is written in C is not looked into: to put its parts back could corrupt it.
_HOLDERS = (
    *(tuple, frozenset, functools.partial, property, staticmethod, classmethod),
    *(types.MethodType, types.BuiltinMethodType, types.MethodWrapperType, types.MappingProxyType),
)
_CODE = (types.FunctionType, types.ModuleType, type, property, staticmethod, classmethod)
# A logger, a figure or a compiled function leads to much of the process, and is no state.
_MACHINERY = ("logging", "threading", "numba", "matplotlib", "pygame", "tqdm")


class Reach:
    """Walks the task, and puts a stand-in wherever it finds a generator.

    Attributes:
        places: Variables, nearest first, and the contents of containers.
        residents: Each object that was reached, by its id.
        references: How many ways lead to each.
        mentioned: Every name in the task's code and among its attributes.
        iterators: The names of iterators, whose progress cannot be saved.
        frames: The name of each pandas table, the table and a copy. It may only be read.
    """

    def __init__(self, generators: Generators) -> None:
        self.places: list[Place] = []
        self.residents: dict[int, Any] = {id(MISSING): MISSING}
        self.references = collections.Counter[int]()
        self.mentioned: set[str] = set()
        self.iterators: list[str] = []
        self.frames: list[tuple[str, Any, Any]] = []
        self._generators = generators
        self._undo: list[Callable[[], object]] = []
        self._rosters: list[tuple[str, Any, set[str]]] = []
        self._containers = collections.defaultdict[str, list[Any]](list)
        self._modules: list[types.ModuleType] = []
        self._stored: set[str] = set()
        self._globals: set[tuple[int, str]] = set()
        self._queue = collections.deque[tuple[str, Any]]()

    def walk(self, roots: Iterable[object]) -> None:
        """Find all that `roots` lead to."""
        self._follow("", roots)
        while self._queue:
            name, value = self._queue.popleft()
            self.references[id(value)] += 1
            if id(value) not in self.residents:
                self.residents[id(value)] = value
                self._visit(name, value)
            # Of a module, only what the task's code names can be reached.
            for module in () if self._queue else self._modules:
                named = self.mentioned.intersection(vars(module))
                self._visit_globals(vars(module), named | self._stored)
        self.places += [Contents(name, held) for name, held in self._containers.items()]

    def override(self, place: Place, value: object) -> None:
        """Put `value` in a place until `restore`."""
        self._undo.append(functools.partial(place.put, place.initial))
        place.put(value)
        place.initial = value

    def rosters(self) -> list[Callable[[], bool]]:
        """For each object, a function that is true until the object gains an attribute."""
        return [functools.partial(known.issuperset, vars(it)) for _, it, known in self._rosters]

    def changed(self) -> Iterator[Place]:
        """The places that differ from how they were found: variables, even new ones, first."""
        for prefix, owner, known in self._rosters:
            for name in [name for name in vars(owner) if name not in known]:
                known.add(name)
                if not (isinstance(owner, type) and name.startswith("__")):
                    self.places.append(attribute(prefix, owner, name))
                    self.places[-1].initial = MISSING
        ordered = sorted(self.places, key=lambda place: bool(place.containers))
        return (place for place in ordered if place.changed())

    def rewind(self) -> None:
        """Put everything as it was before the search, with the stand-ins still in place."""
        # A container's own code may read a variable, which by then is no longer sealed.
        for place in self.changed():
            place.put(place.initial)

    def restore(self) -> None:
        """Put everything as it was found."""
        self.rewind()
        for undo in reversed(self._undo):
            undo()
        for _, frame, copy in self.frames:
            if not frame.equals(copy):
                frame.__setstate__(copy.__getstate__())

    def _follow(self, name: str, values: Iterable[object]) -> None:
        self._queue.extend((name, value) for value in values if not _is_constant(value))

    def _visit(self, name: str, value: Any) -> None:
        package = str(type(value).__module__).partition(".")[0]
        if type(value) is StandIn or package in _MACHINERY:
            return
        if isinstance(value, (*KINDS, np.random.BitGenerator)):
            if not isinstance(value, random.SystemRandom):
                self._generators.watched[id(value)] = value
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, types.ModuleType):
            # Each of SciPy's distributions keeps the global generator in an attribute.
            if is_tasks(home := origins.home(value)) or home in ("scipy", "scipy.stats"):
                self._modules.append(value)
        elif isinstance(value, type):
            if origins.is_users(value) or is_tasks(origins.home(value)):
                self._follow("", value.__bases__)
                self._visit_attributes("", value)
        elif package == "pandas":
            self.frames += [(name, value, value.copy())] if hasattr(value, "iloc") else []
        elif type(value) in CONTAINERS:
            self._visit_container(name, value)
        elif not isinstance(value, io.IOBase):
            self._visit_object(name, value)

    def _visit_object(self, name: str, value: Any) -> None:
        kind, prefix = type(value), f"{name}." if name else ""
        self._follow("", [kind])
        if isinstance(value, CONTAINERS):
            self._visit_container(name, value)
        elif isinstance(value, functools._lru_cache_wrapper):
            # It is taken to be pure. One that is not fails to repeat itself.
            self._undo += [] if value.cache_info().currsize else [value.cache_clear]
        elif isinstance(value, _HOLDERS):
            own = vars(value) if kind.__dictoffset__ else None
            self._follow(name, (each for each in gc.get_referents(value) if each is not own))
        elif isinstance(value, Iterator) and not written_in_python(kind):
            self.iterators.append(name)
        if kind.__dictoffset__:
            self._visit_attributes(prefix, value)
        for base in kind.__mro__:
            for member in vars(base).values() if "__slots__" in vars(base) else ():
                if isinstance(member, types.MemberDescriptorType):
                    self._add(slot(prefix + member.__name__, value, member))

    def _visit_container(self, name: str, value: Any) -> None:
        if not isinstance(value, np.ndarray) or value.flags.writeable:
            self._containers[name].append(value)
        if isinstance(value, np.ndarray):
            self._follow(name, [value.base, *(value.flat if value.dtype == object else ())])
        if isinstance(value, BUFFERS):
            return
        items = list(value.values() if isinstance(value, dict) else value)
        if isinstance(value, dict):
            self._follow(name, [*value, getattr(value, "default_factory", None)])
        if all(map(_is_constant, items)):
            return
        self._follow(name, items)
        replaced = list(map(self._generators.replace, items))
        if isinstance(value, list | dict) and any(map(operator.is_not, items, replaced)):
            new = dict(zip(value, replaced, strict=True)) if isinstance(value, dict) else replaced
            self.override(Contents(name, [value]), [new])

    def _visit_attributes(self, prefix: str, owner: Any) -> None:
        self._rosters.append((prefix, owner, set(vars(owner))))
        for name, value in list(vars(owner).items()):
            if isinstance(owner, _CODE) and (name.startswith("__") or isinstance(value, _CODE)):
                self._follow(name, [value] if callable(value) or isinstance(value, _CODE) else [])
                continue
            place = attribute(prefix, owner, name)
            if name == "_np_random" and value is None:
                # Gymnasium's tasks and spaces would make this generator at their first draw.
                self.override(place, self._generators.fresh())
            self._add(place)

    def _visit_function(self, function: types.FunctionType) -> None:
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if id(cell) not in self.residents:
                self.residents[id(cell)] = cell
                self._add(slot(name, cell, vars(types.CellType)["cell_contents"]))
        if not is_tasks(origins.home(function)):
            return
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                member = vars(types.FunctionType)[name]
                self._add(slot(f"{function.__name__}.{name}", function, member))
        if vars(function):
            self._visit_attributes(f"{function.__name__}.", function)
        used, space = uses(code), function.__globals__
        self.mentioned |= used.names
        self._stored |= used.stored
        if "scipy.stats" in used.names or {"scipy", "stats"} <= used.names:
            importlib.import_module("scipy.stats")
        if used.imported:
            self._follow("", map(sys.modules.get, [*used.imported, space.get("__package__", "")]))
        assigned = used.rebound.difference(code.co_freevars, code.co_cellvars)
        self._visit_globals(space, space.keys() & used.globals | assigned)

    def _visit_globals(self, space: dict[str, Any], names: set[str]) -> None:
        for name in sorted(names):
            if (id(space), name) not in self._globals:
                self._globals.add((id(space), name))
                self._add(entry(name, space, name))

    def _add(self, place: Place) -> None:
        self.places.append(place)
        self.mentioned.update(place.name.split("."))
        if (replaced := self._generators.replace(place.initial)) is not place.initial:
            self.override(place, replaced)
        else:
            self._follow(place.name, [place.initial])


def _is_constant(value: Any) -> bool:
    kind = type(value)
    if kind is tuple:
        return _ATOMS.issuperset(map(type, value))
    return kind in _ATOMS or issubclass(kind, np.generic)
