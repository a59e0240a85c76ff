"""Numba's code generation, with our operations, and with every failure traced to its line."""

import operator
from collections.abc import Sequence
from typing import Any

from llvmlite import ir as llvm
from numba.core import analysis, cgutils, ir, lowering, types
from numba.core.typing import signature

from mcframework.engine import bytecode
from mcframework.engine.compiler import arithmetic, calls, operations, subset
from mcframework.engine.compiler.closures import assignments
from mcframework.engine.compiler.kinds import (
    INT,
    MIXED,
    Constant,
    Kind,
    Library,
    Operation,
    Value,
    native,
    plain,
    unwrapped,
)
from mcframework.engine.compiler.shapes import with_known_shapes
from mcframework.engine.compiler.stack import short_lived
from mcframework.engine.parts import Diverged

_TURNS_BETWEEN_SIGNAL_CHECKS = 256


def meaning(
    unit: Any, kinds: dict[str, Kind], node: Any
) -> tuple[Operation | None, Any, list[Any]]:
    """Our operation for an expression or an item assignment, if any; its function; its operands."""
    function: Any = None
    operands = []
    if isinstance(node, ir.SetItem):
        function, operands = operator.setitem, [node.target, node.index, node.value]
    elif not isinstance(node, ir.Expr):
        pass
    elif node.op == "getattr":
        return operations.attribute(unit, kinds[node.value.name], node.attr), None, [node.value]
    elif node.op == "call":
        operands, callee = [node.func, *node.args, *dict(node.kws).values()], kinds[node.func.name]
        given = [kinds[operand.name] for operand in operands[1:]]
        if node.vararg is not None:
            given[len(node.args) : len(node.args)] = kinds[node.vararg.name].types
        found = operations.call(unit, callee, given, list(dict(node.kws)))
        if found and node.vararg is not None:
            operands.append(node.vararg)
            found = calls.on_operands(found, lambda lower, v: _spread(lower, v, 1 + len(node.args)))
        return found, callee.source if isinstance(callee, Library) else callee, operands
    elif node.op in ("binop", "inplace_binop"):
        function, operands = node.fn, [node.lhs, node.rhs]
    elif node.op == "unary":
        function, operands = node.fn, [node.value]
    elif node.op == "getitem":
        function, operands = operator.getitem, [node.value, node.index]
    elif node.op == "static_getitem" and not isinstance(kinds[node.value.name], types.BaseTuple):
        function, operands = operator.getitem, [node.value, node.index_var]
    if function is None:
        return None, None, []
    return (
        operations.apply(unit, function, [kinds[v.name] for v in operands], []),
        function,
        operands,
    )


def _spread(lower: Any, values: Sequence[Value], position: int) -> list[Value]:
    starred = cgutils.unpack_tuple(lower.builder, values[-1], len(values[-1].type))
    return [*values[:position], *starred, *values[position:-1]]


def needs_counting(unit: Any, body: Any, kinds: dict[str, Kind], context: Any) -> bool:
    """Whether a function may come to own an array. Counting references is slow, and few do."""

    def counted(variable: Any) -> bool:
        return bool(context.data_model_manager[native(kinds[variable.name])].contains_nrt_meminfo())

    if any(isinstance(unwrapped(kind), types.List | types.ListIter) for kind in kinds.values()):
        return True
    for block in body.blocks.values():
        for node in block.find_insts(ir.SetItem):
            copies = counted(node.index) or isinstance(kinds[node.value.name], types.IterableType)
            if copies and not meaning(unit, kinds, node)[0]:
                return True
    for statement in assignments(body):
        if isinstance(node := statement.value, ir.Expr) and counted(statement.target):
            found, function, operands = meaning(unit, kinds, node)
            if found:
                owns = found.owns
            elif function is operator.getitem:
                owns = counted(operands[1])
            else:
                owns = function not in (None, *subset.BORROWERS)
            if owns:
                return True
    return False


class Lower(lowering.Lower):  # type: ignore[misc]
    """Emits one function. Numba sees plain types; `kinds` has the ones that our rules need."""

    unit: Any
    kinds: dict[str, Kind]
    source: Any

    @property
    def ours(self) -> bool:
        return bytecode.is_ours(bytecode.module_of(self.source))

    def constant(self, constant: Constant) -> Value:
        if isinstance(constant.kind, Library):
            return self.context.get_dummy_value()
        return self.context.get_constant_generic(
            self.builder, plain(constant.kind), constant.payload
        )

    def convert(self, value: Value, given: Kind, wanted: Kind) -> Value:
        """A cast that never loses an int's digits unless Python's own conversion would."""
        if isinstance(given, types.BaseTuple) and isinstance(wanted, types.BaseTuple):
            items = zip(
                cgutils.unpack_tuple(self.builder, value, len(given)), given, wanted, strict=True
            )
            return self.context.make_tuple(
                self.builder, plain(wanted), [self.convert(*i) for i in items]
            )
        if wanted == MIXED and unwrapped(given) == INT:
            value, given = self.context.cast(self.builder, value, given, INT), INT
            arithmetic.require_exact(self, value)
        return self.context.cast(self.builder, value, native(given), native(wanted))

    def require(self, condition: Value) -> None:
        """Hand the episode back to Python unless `condition` holds."""
        with cgutils.if_unlikely(self.builder, self.builder.not_(condition)):
            self.return_exception(Diverged, (None, 0))

    def propagate_if(self, failed: Value) -> None:
        """Leave with the exception that Python has raised."""
        with cgutils.if_unlikely(self.builder, failed):
            self.call_conv.return_exc(self.builder)

    def call(self, function: Any, kinds: Sequence[Kind], values: Sequence[Value]) -> Value:
        return calls.function_call(self.unit, function, kinds, []).emit(self, values)

    def call_compiled(self, compiled: Any, values: Sequence[Value]) -> Value:
        wanted = signature(compiled.descriptor.restype, *compiled.descriptor.argtypes)
        return self.context.call_internal(self.builder, compiled.descriptor, wanted, values)

    def call_c(self, symbol: str, result: Any, values: Sequence[Value], *attributes: str) -> Value:
        kind = llvm.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.module, kind, symbol)
        for attribute in attributes:
            function.attributes.add(attribute)
        return self.builder.call(function, values)

    def extract_function_arguments(self) -> None:
        super().extract_function_arguments()
        if self.source is self.unit.entry:
            given = zip(self.unit.arguments, self.fndesc.argtypes, self.fnargs, strict=True)
            self.fnargs: list[Value] = [
                with_known_shapes(self.context, self.builder, *g) for g in given
            ]

    def pre_lower(self) -> None:
        super().pre_lower()
        blocks = self.func_ir.blocks
        headers = [blocks[label] for label in analysis.compute_cfg_from_blocks(blocks).loops()]
        self._endless = [block for block in headers if not any(block.find_exprs("iternext"))]
        self._short_lived = short_lived(self.context, self.func_ir, self.fndesc.typemap)

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        if any(block is header for header in self._endless):
            self._allow_interrupt()

    def _allow_interrupt(self) -> None:
        """Let Ctrl-C end a `while` loop. Taking the lock can stall, so try it once a second."""
        builder, word = self.builder, cgutils.intp_t
        turns, second = cgutils.alloca_once(builder, word), cgutils.alloca_once(builder, word)
        builder.store(builder.add(builder.load(turns), word(1)), turns)
        due = builder.and_(builder.load(turns), word(_TURNS_BETWEEN_SIGNAL_CHECKS - 1))
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, due)):
            now, before = self.call_c("time", word, [word(0)]), builder.load(second)
            builder.store(now, second)
            with builder.if_then(
                builder.and_(
                    builder.icmp_signed("!=", now, before), cgutils.is_not_null(builder, before)
                )
            ):
                api = self.context.get_python_api(builder)
                lock = api.gil_ensure()
                status = self.call_c("PyErr_CheckSignals", cgutils.int32_t, [])
                api.gil_release(lock)
                self.propagate_if(cgutils.is_not_null(builder, status))

    def lower_inst(self, statement: Any) -> None:
        self.context.stacking = self.builder if id(statement) in self._short_lived else None
        start, first_new = self.builder.block, len(self.function.blocks)
        node = statement.value if isinstance(statement, ir.Assign) else statement
        found, function, operands = meaning(self.unit, self.kinds, node)
        if found:
            self._apply(found, operands, statement)
        else:
            self._defer(statement, node, function, operands)
        if isinstance(statement, ir.Branch):
            raises = [
                isinstance(self.blocks[t].terminator, ir.StaticRaise)
                for t in statement.get_targets()
            ]
            if any(raises):
                self.builder.block.terminator.set_weights([1 if r else 2000 for r in raises])
        elif not isinstance(statement, ir.Return):
            self._sign_failures([start, *self.function.blocks[first_new:]], found and found.callee)

    def _apply(self, operation: Operation, operands: Sequence[Any], statement: Any) -> None:
        value = operation.emit(self, [self.loadvar(operand.name) for operand in operands])
        if isinstance(statement, ir.Assign):
            if not operation.owns:
                self.incref(native(operation.result), value)
            name = statement.target.name
            self.storevar(self.convert(value, operation.result, self.kinds[name]), name)

    def _defer(self, statement: Any, node: Any, function: Any, operands: Sequence[Any]) -> None:
        kinds = [self.kinds[operand.name] for operand in operands]
        if guard := subset.guard_for(function, kinds):
            self.call(guard, kinds[:2], [self.loadvar(operand.name) for operand in operands[:2]])
        if isinstance(node, ir.Global):
            emit = lambda lower, values: self.constant(node.value)  # noqa: E731
            self._apply(Operation(node.value.kind, emit), [], statement)
        elif isinstance(node, ir.Var) or (isinstance(node, ir.Expr) and node.op == "cast"):
            source = node if isinstance(node, ir.Var) else node.value
            self._apply(Operation(self.kinds[source.name], lambda _, v: v[0]), [source], statement)
        else:
            super().lower_inst(statement)

    def _sign_failures(self, blocks: Sequence[Any], callee: object) -> None:
        """Make every way out of this statement name the innermost line that a user wrote."""
        place = self.unit.place(self.source, self.loc.line)
        if callee is not None and (place[0] is None or self.unit.place(callee, 0)[0] is not None):
            return
        for block in blocks:
            if isinstance(block.terminator, llvm.Ret):
                builder = llvm.IRBuilder(block)
                builder.position_before(block.terminator)
                self.call_conv.set_static_user_exc(builder, Diverged, place)
