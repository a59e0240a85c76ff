"""Describes everything that a composition reads, afresh at every run.

A node's `key` holds its types and code. With the survey's `constants`, that is all that the machine
code depends on, and names it in the cache. A node's `payload` holds the values that are passed in,
which may change without recompiling.
"""

import enum
import functools
import hashlib
import types
from collections.abc import Callable, Iterable
from types import FunctionType, MethodType, ModuleType
from typing import Any, Literal

import numpy as np

from mcframework._support import bytecode, origins, roles
from mcframework._support.records import Records, float_fields, is_named_tuple
from mcframework.engine.compiler.runtime.draws import CFunction, Draws
from mcframework.engine.compiler.runtime.objects import Lookup, Text
from mcframework.engine.fallback.bridges import BRIDGES, Bridge, Callback
from mcframework.engine.fallback.components import Component, Refusal
from mcframework.engine.inspection import code, nodes
from mcframework.engine.inspection.dataclass_tuples import Made, as_named_tuple
from mcframework.engine.inspection.nodes import Node, refused

MAX_FIXED_WIDTH = 8
"""Up to this many actions, their number is built into the machine code."""

MAX_CONSTANT_BYTES = 1_000_000
MAX_DEPTH = 24

Mode = Literal["field", "data", "constant"]
"""Fields are read-only, data can be written, and constants are built into the machine code."""

_OPERATORS = frozenset({"__call__", "__contains__", "__getitem__", "__len__", "__setitem__"})
_LOOK_UPS = ("__getattr__", "__getattribute__")
_ROLE_NAMES = {
    **{role: frozenset({*needs.methods, *needs.attributes}) for role, needs in roles.ROLES.items()},
    "agent": frozenset({"probabilities", "learn"}),
    "environment": frozenset({"reset", "step", "observe", "legal_actions"}),
    "estimator": frozenset({"update"}),
    "schedule": frozenset(),
}
_TAGS: dict[type, str] = {list: "list", range: "list", set: "set", frozenset: "set"}
_DTYPES = frozenset(map(np.dtype, (np.int64, np.float64, np.bool_)))
_RECORDS_METHODS = {name: vars(Records)[name] for name in ("__getitem__", "__setitem__")}
_HARMLESS = {"__class_getitem__", "__doc__", "__getnewargs__", "__repr__", "__str__"}
_TUPLE_OPERATORS = {n for n in (*vars(tuple), "__bool__") if n.startswith("__")} - _HARMLESS
_PLAIN_DESCRIPTORS = (
    types.MemberDescriptorType,
    staticmethod,
    classmethod,
    functools.cached_property,
)


class Survey:
    """One look at a composition.

    Args:
        substitute: Gives what to compile for a component: its value, or a bridge to it.
        n_actions: The width of the tables, or 0 to keep it out of the machine code.
    """

    def __init__(
        self, substitute: Callable[[Component], object] = lambda c: c.value, n_actions: int = 0
    ) -> None:
        self.components: list[Component] = []
        self.functions: list[FunctionType] = []
        self.constants: list[str] = []
        self._substitute = substitute
        self._current = Component("", "", None)
        self._open: list[int] = []
        self._width = n_actions if n_actions <= MAX_FIXED_WIDTH else 0
        self._classes: dict[type, int] = {}
        self._stand_ins: dict[type, type | None] = {}

    def component(self, path: str, role: str, value: object, wanted: Iterable[str] = ()) -> Node:
        """Describe a component in one of the roles."""
        component, outer = Component(path, role, value), self._current
        self.components.append(component)
        value = self._substitute(component)
        self._current = component
        node = self.describe(value, _ROLE_NAMES[role].union(wanted), "field")
        self._current = outer
        # These are certain to be called, so refusing them needs no compiler.
        called = [node.source, *map(node.methods.get, _ROLE_NAMES[role])]
        for number, function in reversed([*enumerate(self.functions)]):
            found = code.first_objection(function.__code__)
            if found and any(function is method for method in called):
                component.refusal = Refusal(found[0], place=(number, found[1]))
        reason = node.key[1] if node.key[0] == "refused" else getattr(value, "python_only", None)
        if reason:
            component.refusal = Refusal(str(reason))
        return node

    def data(self, value: object) -> Node:
        """Describe an argument that is not a component."""
        if isinstance(value, np.random.Generator):
            draws = Draws(value)
            return _draws()._replace(payload=(draws.bits, draws.setup, draws.state), source=draws)
        return self.describe(value, frozenset(), "data")

    def describe(self, value: Any, wanted: frozenset[str], mode: Mode) -> Node:
        """Describe `value`, and those of its attributes whose names are `wanted`."""
        kind = type(value)
        if kind in (int, float, bool, nodes.Widened) or value is None:
            if kind is int and not -(2**63) <= value < 2**63:
                return refused(f"the integer {value} needs more than 64 bits; use a smaller one")
            if mode == "constant":
                self.constants.append(repr(value))
            return Node((kind.__name__,), value)
        if value is ... and mode == "constant":
            return Node(("ellipsis",), value)
        if kind is str:
            if mode == "constant":
                self.constants.append(repr(value))
            return _text(value)
        if kind is np.ndarray:
            return self._array(value, mode)
        if kind is FunctionType:
            return self._function(value)
        if id(value) in self._open or len(self._open) > MAX_DEPTH:
            return refused("its data refers back to itself; keep only the numbers that it needs")
        self._open.append(id(value))
        try:
            return self._compound(value, wanted, mode)
        finally:
            self._open.pop()

    def _compound(self, value: Any, wanted: frozenset[str], mode: Mode) -> Node:
        kind = type(value)
        if is_named_tuple(value) or kind in (tuple, list, set, frozenset, range):
            return self._sequence(value, wanted, mode)
        if kind is Made:
            return self.describe(self._as_made(value.value), wanted, mode)
        if kind is Records:
            return self._records(value, wanted)
        if kind is dict:
            self._note_read(value)
            return nodes.too_long(value) or self._object(Lookup(value), wanted, mode)
        if kind is Callback:
            example = self.describe(value.example, wanted, "field")
            addresses = self.describe((id(value.function), *value.recorded_in), wanted, "field")
            return nodes.structure("callback", "", value, {"addresses": addresses}, {}, example.key)
        if kind is types.CodeType:
            return refused("it passes a function around; call it directly, or write a loop")
        if kind is CFunction:
            return Node(("c function", value.symbol), (), value)
        if kind is MethodType and type(value.__func__) is FunctionType:
            function = self._function(value.__func__)
            owner = self.describe(value.__self__, code.names_used(value.__func__), mode)
            key = ("method", function.key, owner.key)
            return Node(key, (owner.payload,), value.__func__, {"self": owner})
        if kind in (np.int64, np.float64, np.bool_):
            return self.describe(value.item(), wanted, mode)
        if isinstance(value, enum.IntEnum):
            return self.describe(int(value), wanted, mode)
        if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
            return self._tuple_class(value)
        if isinstance(value, type | ModuleType):
            return self._namespace(value, wanted, mode)
        if kind is not types.SimpleNamespace and origins.is_library(kind):
            return nodes.from_library(value)
        if isinstance(value, enum.Enum):
            return refused(f"it uses the Enum {kind.__name__}; make it an IntEnum")
        return self._object(value, wanted, mode)

    def _as_made(self, value: Any) -> object:
        kind = type(value)
        stand_in: Any = self._stand_ins.setdefault(kind, as_named_tuple(kind))
        if stand_in:
            return stand_in(*[self._as_made(getattr(value, name)) for name in stand_in._fields])
        return tuple(map(self._as_made, value)) if kind is tuple else value

    def _records(self, records: Records[Any], wanted: frozenset[str]) -> Node:
        array, initial = records.array, records.initial
        kind: Any = type(initial)
        if origins.is_ours(kind):
            item = _our_record(initial, kind, array.dtype)
        else:
            item = self.describe(initial, wanted, "data")
        children = {"array": self._array(array, "data"), "initial": item}
        return nodes.structure("object", "Records", records, children, _RECORDS_METHODS, ())

    def _array(self, array: Any, mode: Mode) -> Node:
        dtype = array.dtype
        # A user's own array may be as wide by accident, and resizing it must not recompile.
        table = mode == "data" or origins.is_ours(type(self._current.value))
        width = self._width if table and array.shape[1:][-1:] == (self._width,) else 0
        if dtype.names and mode == "data":
            return Node(("records", dtype.itemsize, array.ndim, width), array)
        if dtype not in _DTYPES or not array.flags.aligned:
            return refused(f"it uses an array of {dtype}; convert it to int64, float64 or bool")
        # A field's array is shared with compiled code, but a global one is copied into it.
        if mode == "constant":
            if array.nbytes > MAX_CONSTANT_BYTES:
                return refused("it reads a global array of over 1 MB; keep it in a field instead")
            self._note_read(array, array.base)
            array = array.copy()
            self.constants.append(f"{array.shape} {hashlib.sha256(array.data).hexdigest()}")
        writable = mode == "data" and array.flags.writeable
        return Node(
            ("array", dtype.char, array.ndim, array.flags.c_contiguous, writable, width), array
        )

    def _sequence(self, value: Any, wanted: frozenset[str], mode: Mode) -> Node:
        if type(value) in (list, set):
            self._note_read(value)
        if refusal := nodes.too_long(value):
            return refusal
        kind = Node(("tuple",))
        if is_named_tuple(value):
            kind = self._tuple_class(type(value))
            wanted = wanted.union(*map(code.names_used, kind.methods.values()))
        items = value if isinstance(value, tuple) else nodes.one_kind(list(value))
        described = [self.describe(item, wanted, mode) for item in items]
        if kind.key[0] == "refused":
            return kind
        key = (_TAGS.get(type(value), "tuple"), kind.key, *[node.key for node in described])
        children = {str(i): node for i, node in enumerate(described)}
        return Node(key, tuple([node.payload for node in described]), kind.source, children)

    def _tuple_class(self, kind: Any) -> Node:
        if origins.is_ours(kind):
            return nodes.our_tuple_class(kind)
        generated = next(base for base in kind.__mro__ if "_fields" in vars(base))
        members = code.members_of(kind)
        custom = [n for n in _TUPLE_OPERATORS if type(members.get(n)) is FunctionType]
        if custom or kind.__new__ is not generated.__new__:
            name = min(custom, default="__new__")
            return refused(f"{kind.__name__} defines {name}; use an ordinary method instead")
        methods = [
            (name, self._function(function).key)
            for name, member in sorted(members.items())
            if (function := code.function_in(member)) and not origins.is_library(function)
        ]
        defaults = self.describe(kind.__new__.__defaults__, frozenset(), "constant")
        floats = tuple(sorted(float_fields(kind)))
        place = self._classes.setdefault(kind, len(self._classes))
        key = ("class", kind.__qualname__, place, kind._fields, floats, defaults.key, *methods)
        return Node(key, (), kind, {}, {name: members[name] for name, _ in methods})

    def _namespace(self, value: Any, wanted: frozenset[str], mode: Mode) -> Node:
        if origins.is_library(value):
            return nodes.from_library(value)
        is_class = isinstance(value, type)
        if is_class and issubclass(value, enum.Enum):
            names = wanted.intersection(value.__members__)
        elif is_class:
            names = wanted.intersection(code.members_of(value))
        else:
            # A module may load the names in its `__all__` only when they are first used.
            names = wanted.intersection([*vars(value), *vars(value).get("__all__", ())])
        if not (isinstance(value, enum.EnumType) or origins.is_ours(value)):
            self._note_read(*value.__mro__ if is_class else ())
            self._current.reads.update(((id(vars(value)), n), value) for n in names if not is_class)
        children = {n: self.describe(getattr(value, n, None), wanted, mode) for n in sorted(names)}
        # Calling a simple dataclass makes a NamedTuple that behaves like it.
        stand_in = self._stand_ins.setdefault(value, as_named_tuple(value)) if is_class else None
        made = self._tuple_class(stand_in) if stand_in else refused("")
        return nodes.structure("namespace", value.__name__, made.source, children, {}, made.key)

    def _object(self, value: object, wanted: frozenset[str], mode: Mode) -> Node:
        kind = type(value)
        ours = origins.is_ours(kind)
        if isinstance(value, Bridge):
            mode = "data"
        own = getattr(value, "__dict__", {})
        if not ours:
            self._note_read(value, own, *kind.__mro__)
        members, wanted = code.members_of(kind), code.names_reached(kind, wanted | _OPERATORS)
        if not ours and any(code.function_in(members.get(name)) for name in _LOOK_UPS):
            return refused(f"{kind.__name__} looks its attributes up as it runs; define each one")
        methods = {
            name: member
            for name in sorted(wanted.intersection(members))
            if code.function_in(member := members[name])
            and (name not in own or type(member) is property)
        }
        children = {}
        for name in sorted(wanted.intersection({*members, *own}).difference(methods)):
            member = members.get(name)
            special = hasattr(type(member), "__get__") and name not in own
            if special and not isinstance(member, _PLAIN_DESCRIPTORS):
                children[name] = refused(f"`{name}` is wrapped by a decorator; remove it")
            elif hasattr(value, name):
                children[name] = self._field(getattr(value, name), name, ours, value, wanted, mode)
        keys = tuple((n, self._function(code.function_in(m)).key) for n, m in methods.items())
        return nodes.structure("object", kind.__qualname__, value, children, methods, keys)

    def _field(
        self, value: Any, name: str, ours: bool, owner: object, wanted: frozenset[str], mode: Mode
    ) -> Node:
        scalar = type(value) in (int, float, bool, str, np.ndarray)
        if mode == "field" and not scalar and self._current.value is owner:
            role = roles.role_of(value) or ("schedule" if ours and callable(value) else "")
            if role in BRIDGES and not isinstance(value, type):
                # Our code calls only a role's own methods on a user's component.
                narrow = ours and not origins.is_ours(type(value))
                return self.component(
                    f"{self._current.path}.{name}", role, value, () if narrow else wanted
                )
        return self.describe(value, wanted, mode)

    def _function(self, function: Any) -> Node:
        module, component = origins.home(function), self._current
        if origins.is_ours(module):
            return Node(("function", module, function.__qualname__), (), function)
        if origins.is_library(module):
            return nodes.from_library(function)
        if function in component.functions:
            return component.functions[function]
        if function not in self.functions:
            self.functions.append(function)
        place = self.functions.index(function)
        component.functions[function] = Node(("function", place), (), function)
        text, wanted = function.__code__, code.names_used(function)
        for name in (*bytecode.uses(text).globals, *text.co_freevars):
            component.reads[code.variable(function, name)] = function
        values = [
            (name, self.describe(value, wanted, "constant").key)
            for name, value in bytecode.references(function)
        ]
        node = Node(("function", place, code.digest(text), *values), (), function)
        component.functions[function] = node
        return node

    def _note_read(self, *changeable: object) -> None:
        self._current.reads.update((id(value), value) for value in changeable)


@functools.lru_cache(maxsize=1024)
def _text(value: str) -> Node:
    """All strings have one type, so that they can be compared; the payload tells them apart."""
    return Survey().describe(Text(value), frozenset({"code", "index", "letters"}), "field")


@functools.lru_cache(maxsize=256)
def _our_record(record: object, kind: type, dtype: object) -> Node:
    """The class and the dtype tell apart records that are equal as tuples."""
    return Survey().describe(record, frozenset(), "data")


@functools.cache
def _draws() -> Node:
    public = frozenset(name for name in vars(Draws) if not name.startswith("_"))
    return Survey().describe(Draws(np.random.default_rng()), public, "data")
