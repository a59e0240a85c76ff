"""The Numba types of components, and the vocabulary that the stages share."""

import contextlib
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from numba.core import types
from numba.core.imputils import lower_constant
from numba.core.registry import cpu_target
from numba.extending import NativeValue, models, register_model, unbox

from mcframework.engine.inspection.nodes import Node

Kind: TypeAlias = Any
"""A Numba type."""

Value: TypeAlias = Any
"""An LLVM value."""

INT, FLOAT, BOOL, NONE = types.int64, types.float64, types.boolean, types.none
_SCALARS = {"int": INT, "float": FLOAT, "bool": BOOL, "NoneType": NONE, "ellipsis": types.ellipsis}
_DTYPES = {int: INT, float: FLOAT, bool: BOOL, np.int64: INT, np.float64: FLOAT, np.bool_: BOOL}


class Operation(NamedTuple):
    """What a call or an operator gives, and how to emit it from its operands.

    Attributes:
        owns: The result is a counted reference, which the caller must release.
        callee: The Python function that it calls, if any.
    """

    result: Kind
    emit: Callable[[Any, Sequence[Value]], Value]
    owns: bool = False
    callee: object = None


class Constant(NamedTuple):
    """A value that is built into the machine code."""

    kind: Kind
    payload: object


class Object(types.Type):  # type: ignore[misc]
    """A component, a function or a class: a tuple of fields, and the code that goes with them."""

    def __init__(self, node: Node, fields: dict[str, Kind], owner: object) -> None:
        self.node, self.fields, self.owner = node, fields, owner
        self.layout = types.Tuple([plain(kind) for kind in fields.values()])
        super().__init__("Object" + hashlib.sha256(repr(node.key).encode()).hexdigest()[:16])

    @property
    def key(self) -> object:
        # Numba interns types, and this one must not outlive the classes that its node names.
        return self.name, self.owner


class Library(types.Dummy):  # type: ignore[misc]
    """A function, class or module of a library."""

    def __init__(self, source: Any) -> None:
        self.source = source
        super().__init__(f"Library({source.__name__})")

    @property
    def key(self) -> object:
        return self.source


class IntOrFloat(types.Float):  # type: ignore[misc]
    """An int on some paths and a float on others. Held as a float, so it is exact below 2**53."""

    def __init__(self) -> None:
        super().__init__("float64")
        self.name = "int or float"


class FixedList(types.UniTuple):  # type: ignore[misc]
    """A list that was made before the run. It is held as a tuple, but isn't one."""

    def __unliteral__(self) -> "FixedList":
        return self


class FixedSet(FixedList):
    """A set that was made before the run."""


_WORDS = {
    FixedSet: "set",
    FixedList: "list",
    types.List: "list",
    types.BaseTuple: "tuple",
    types.Array: "array",
    types.DictType: "dict",
    types.RangeType: "range",
}
MIXED = _SCALARS["Widened"] = IntOrFloat()
register_model(Library)(models.OpaqueModel)
register_model(FixedList)(models.UniTupleModel)
register_model(FixedSet)(models.UniTupleModel)


@register_model(Object)
class _ObjectModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Object) -> None:
        super().__init__(manager, kind, [("fields", kind.layout)])


def pack(context: Any, builder: Any, kind: Object, fields: Value) -> Value:
    """An object from the tuple of its fields."""
    return builder.insert_value(context.get_constant_undef(kind), fields, 0)


def _unbox_object(kind: Object, value: Value, c: Any) -> Any:
    fields = c.unbox(kind.layout, value)
    packed = pack(c.context, c.builder, kind, fields.value)
    return NativeValue(packed, is_error=fields.is_error, cleanup=fields.cleanup)


def _constant_object(context: Any, builder: Any, kind: Object, payload: object) -> Value:
    return pack(context, builder, kind, context.get_constant_generic(builder, kind.layout, payload))


unbox(Object)(_unbox_object)
unbox(Library)(lambda kind, value, c: NativeValue(c.context.get_dummy_value()))
lower_constant(Object)(_constant_object)


def kind_of(node: Node, owner: object) -> Kind:
    """The type of a surveyed value."""
    tag = node.key[0]
    if tag in _SCALARS:
        return _SCALARS[str(tag)]
    if tag == "library":
        return Library(node.source)
    if tag == "array":
        _, dtype, ndim, contiguous, writable, _ = node.key
        layout = "C" if contiguous else "A"
        return types.Array(numba.from_dtype(np.dtype(str(dtype))), ndim, layout, not writable)
    if tag == "records":
        return types.Array(types.Record([], node.key[1], True), node.key[2], "C")
    fields = {name: kind_of(child, owner) for name, child in node.children.items()}
    if tag in ("list", "set") and len(set(fields.values())) <= 1:
        return (FixedSet if tag == "set" else FixedList)(fields.get("0", INT), len(fields))
    if tag in ("list", "set"):
        reason = "it uses a list whose items differ in type or length; make them alike"
        return Object(Node(("refused", reason, node.key)), {}, owner)
    if tag == "tuple":
        return types.BaseTuple.from_types(list(fields.values()), node.source)
    return Object(node, fields, owner)


def plain(kind: Kind) -> Kind:
    """The type that Numba itself is shown, without the distinctions that only our rules need."""
    if isinstance(kind, IntOrFloat):
        return FLOAT
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types(
            [plain(k) for k in kind], getattr(kind, "instance_class", None)
        )
    if isinstance(kind, types.Optional):
        return types.Optional(plain(kind.type))
    if isinstance(kind, types.List):
        return types.List(plain(kind.dtype))
    return kind


def for_numba(kind: Kind) -> Kind:
    """`plain`, with a library function as Numba knows it."""
    if isinstance(kind, Library):
        if kind.source in _DTYPES:
            return types.NumberClass(_DTYPES[kind.source])
        with contextlib.suppress(ValueError):
            found = cpu_target.typing_context.resolve_value_type(kind.source)
            if isinstance(found, types.Function):
                return found
    return plain(kind)


def unwrapped(kind: Kind) -> Kind:
    """The type of a value that might have been None."""
    return kind.type if isinstance(kind, types.Optional) else kind


def is_scalar(kind: Kind) -> bool:
    return unwrapped(kind) in (INT, FLOAT, BOOL, MIXED)


def in_words(kind: Kind) -> str:
    """A type in a user's words."""
    if isinstance(kind, Object):
        name = str(kind.node.key[1])
        return {"Text": "str", "Lookup": "dict", "Draws": "Generator"}.get(name, name)
    if isinstance(kind, types.BaseNamedTuple):
        return str(kind.instance_class.__name__)
    named = (word for own, word in _WORDS.items() if isinstance(kind, own))
    return next(named, str(kind).partition("(")[0].removesuffix("64"))
