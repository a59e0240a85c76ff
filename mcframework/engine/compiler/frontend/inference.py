"""Numba's type inference, with our operations in place of its own."""

import operator
from collections.abc import Sequence
from typing import Any

from numba.core import errors, ir, typeinfer, types
from numba.core.registry import cpu_target
from numba.core.typing import signature
from numba.core.typing.context import Context

from mcframework.engine.compiler.frontend import held_as_tuples
from mcframework.engine.compiler.frontend.closures import assignments
from mcframework.engine.compiler.kinds import (
    BOOL,
    FLOAT,
    INT,
    MIXED,
    NONE,
    FixedList,
    Kind,
    Object,
    for_numba,
    in_words,
    plain,
)
from mcframework.engine.compiler.operations import calls, dispatch, subset
from mcframework.engine.fallback.components import Refusal

_MISMATCH = "its values change type from one path to another; give each variable one type"
_UNTYPED = "an operation here does not compile for these types; write it with arithmetic and loops"


def infer(unit: Any, body: Any, arguments: Sequence[Kind]) -> tuple[dict[str, Kind], Kind, Any]:
    """The type of each variable, the type of the result, and Numba's signature of each call."""
    inferer = _Inferer(_Context(unit), body, errors.WarningsFixer(errors.NumbaWarning))
    inferer.constraints = _Constraints()
    inferer.unit = unit
    for statement in assignments(body):
        if getattr(statement.value, "op", "") in ("build_map", "build_set"):
            raise Refusal(
                "it builds a dictionary or a set; use a tuple or an array", statement.loc.line
            )
    for index, (name, kind) in enumerate(zip(body.arg_names, arguments, strict=True)):
        inferer.seed_argument(name, index, kind)
    inferer.build_constraint()
    inferer.propagate()
    try:
        kinds, result, signatures = inferer.unify()
    except errors.TypingError as error:
        raise Refusal(_MISMATCH, error.loc.line if error.loc else None) from error
    for statement in assignments(body):
        try:
            subset.check_value(kinds[statement.target.name])
        except Refusal as refusal:
            refusal.line = statement.loc.line
            raise
    held_as_tuples.check(body, kinds)
    return dict(kinds), result, signatures


class _Context(Context):  # type: ignore[misc]
    __slots__ = ("unit",)

    def __init__(self, unit: Any) -> None:
        # Sharing Numba's tables, but not its methods, leaves users' own Numba code as it was.
        self.__dict__ = vars(cpu_target.typing_context)  # type: ignore[misc]
        self.unit = unit

    def unify_pairs(self, first: Kind, second: Kind) -> Kind:
        if first != second and {first, second} <= {BOOL, INT, FLOAT, MIXED}:
            return INT if {first, second} == {BOOL, INT} else MIXED
        named = getattr(first, "instance_class", None)
        if named and named is getattr(second, "instance_class", None):
            fields = list(map(self.unify_pairs, first, second))
            return None if None in fields else types.BaseTuple.from_types(fields, named)
        unified = super().unify_pairs(first, second)
        return plain(unified) if isinstance(unified, types.List) else unified

    def resolve_getattr(self, owner: Kind, name: str) -> Kind:
        found = dispatch.attribute(self.unit, owner, name)
        return found.result if found else super().resolve_getattr(plain(owner), name)

    def resolve_static_getitem(self, value: Kind, index: int | slice) -> Any:
        if not isinstance(value, types.BaseTuple):
            return None
        if isinstance(index, int) and not -len(value) <= index < len(value):
            raise Refusal(f"it asks for item {index} of {len(value)}; correct the index")
        if isinstance(index, int):
            return signature(value.types[index], value)
        items = value.types[index]
        listed = isinstance(value, FixedList) and items
        return signature(
            FixedList(value.dtype, len(items)) if listed else types.Tuple(items), value
        )

    def resolve_setitem(self, *kinds: Kind) -> Any:
        if dispatch.apply(self.unit, operator.setitem, kinds, []):
            return signature(NONE, *kinds)
        return super().resolve_setitem(*map(plain, kinds))


class _Inferer(typeinfer.TypeInferer):  # type: ignore[misc]
    unit: Any

    def typeof_global(self, statement: Any, target: Any, found: ir.Global) -> None:
        self.add_type(target.name, found.value.kind, loc=statement.loc)

    def add_type(self, variable: str, kind: Kind, loc: Any, unless_locked: bool = False) -> None:
        kind = plain(kind) if isinstance(kind, types.List) else kind
        super().add_type(variable, kind, loc, unless_locked)

    def resolve_call(self, callee: Any, positional: Sequence[Kind], named: dict[str, Kind]) -> Any:
        kinds = [*positional, *named.values()]
        if isinstance(callee, str):
            calls.check_usable(kinds[0])
            if isinstance(kinds[0], Object):
                raise Refusal(f"it loops over a {in_words(kinds[0])}; loop over a tuple instead")
            found = None
        elif isinstance(callee, types.Type) and not isinstance(callee, types.Function):
            found = dispatch.call(self.unit, callee, kinds, list(named))
        else:
            found = dispatch.apply(self.unit, getattr(callee, "typing_key", callee), kinds, [])
        if found:
            self.unit.note_call(found.callee)
            return signature(found.result, *kinds)
        keywords = {name: for_numba(kind) for name, kind in named.items()}
        return cpu_target.typing_context.resolve_function_type(
            for_numba(callee), tuple(map(for_numba, positional)), keywords
        )


class _Constraints(typeinfer.ConstraintNetwork):  # type: ignore[misc]
    """Collects failures in our words. Only those of the last round, with final types, count."""

    def propagate(self, inferer: _Inferer) -> list[Exception]:
        failures: list[Exception] = []
        for constraint in self.constraints:
            try:
                constraint(inferer)
            except Refusal as refusal:
                failures.append(Refusal(refusal.reason, constraint.loc.line, refusal.place))
                failures[-1].__cause__ = refusal.__cause__
            except errors.NumbaError as error:
                reason = _MISMATCH if "unify" in str(error) else _UNTYPED
                failures.append(Refusal(reason, constraint.loc.line))
                failures[-1].__cause__ = error
            except Exception as fault:
                failures.append(fault)
        return failures
