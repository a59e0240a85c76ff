"""Numba's code generation, with our operations, and with every failure traced to its line."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir as llvm
from numba.core import callconv, cgutils, ir, lowering, types

from mcframework._support import origins
from mcframework.engine.compiler import interrupts
from mcframework.engine.compiler.kinds import (
    FLOAT,
    INT,
    MIXED,
    Constant,
    Kind,
    Library,
    Operation,
    Value,
    for_numba,
    plain,
    unwrapped,
)
from mcframework.engine.compiler.operations import arithmetic, calls, subset
from mcframework.engine.compiler.operations.dispatch import meaning
from mcframework.engine.compiler.optimise.known_shapes import with_known_shapes
from mcframework.engine.compiler.optimise.stack_arrays import short_lived
from mcframework.engine.compiler.optimise.unchecked_counters import UNCHECKED_SUM, counting_by_ones
from mcframework.engine.fallback.components import Diverged


class Lower(lowering.Lower):  # type: ignore[misc]
    """Emits one function. Numba sees plain types; `kinds` has the ones that our rules need."""

    unit: Any
    kinds: dict[str, Kind]
    source: Any

    @property
    def ours(self) -> bool:
        return origins.is_ours(self.source)

    def constant(self, constant: Constant) -> Value:
        if isinstance(constant.kind, Library):
            return self.context.get_dummy_value()
        return self.context.get_constant_generic(
            self.builder, plain(constant.kind), constant.payload
        )

    def convert(self, value: Value, given: Kind, wanted: Kind) -> Value:
        """A cast that never loses an int's digits unless Python's own conversion would."""
        if given == wanted:
            return value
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
        return self.context.cast(self.builder, value, for_numba(given), for_numba(wanted))

    def require(self, condition: Value) -> None:
        """Hand the episode back to Python unless `condition` holds."""
        place = self.unit.place(self.source, self.loc.line)
        if place not in self._failures:
            self._failures[place] = self.function.append_basic_block("diverged")
            self.call_conv.return_user_exc(llvm.IRBuilder(self._failures[place]), Diverged, place)
        onwards = self.function.append_basic_block()
        self.builder.cbranch(condition, onwards, self._failures[place]).set_weights([99, 1])
        self.builder.position_at_end(onwards)

    def propagate_if(self, failed: Value) -> None:
        """Leave with the exception that Python has raised."""
        with cgutils.if_unlikely(self.builder, failed):
            self.call_conv.return_exc(self.builder)

    def call(self, function: Any, kinds: Sequence[Kind], values: Sequence[Value]) -> Value:
        return calls.function_call(self.unit, function, kinds, []).emit(self, values)

    def call_compiled(self, compiled: Any, values: Sequence[Value]) -> Value:
        builder, callee = self.builder, self._declare(compiled.descriptor)
        result = cgutils.alloca_once(builder, callee.args[0].type.pointee)
        status = builder.call(callee, [result, self.function.args[1], *values])
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, status)):
            builder.ret(status)
        return builder.load(result)

    def call_c(self, symbol: str, result: Any, values: Sequence[Value], *attributes: str) -> Value:
        kind = llvm.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.module, kind, symbol)
        for attribute in attributes:
            function.attributes.add(attribute)
        return self.builder.call(function, values)

    def setup_function(self, descriptor: Any) -> None:
        if self.source is self.unit.entry:
            super().setup_function(descriptor)
        else:
            self.function = self._declare(descriptor)
            self.builder = llvm.IRBuilder(self.function.append_basic_block("entry"))

    def extract_function_arguments(self) -> None:
        self.fnargs: Sequence[Value] = self.function.args[2:]
        if self.source is self.unit.entry:
            values = super().extract_function_arguments()
            given = zip(self.unit.arguments, self.fndesc.argtypes, values, strict=True)
            self.fnargs = [with_known_shapes(self.context, self.builder, *g) for g in given]

    def _declare(self, descriptor: Any) -> Any:
        """Any function but the entry, which Numba's wrapper calls.

        As Numba's do, it returns a status, and is told where to put a result or an exception. But
        it takes its arguments whole: taking them apart into numbers would double the code.
        """
        result, *given = map(
            self.context.get_value_type, [descriptor.restype, *descriptor.argtypes]
        )
        places = [result.as_pointer(), callconv.excinfo_ptr_t.as_pointer()]
        kind = llvm.FunctionType(callconv.errcode_t, [*places, *given])
        function = cgutils.get_or_insert_function(self.module, kind, descriptor.mangled_name)
        function.attributes.add("alwaysinline")
        return function

    def _find_singly_assigned_variable(self) -> None:
        """These need no slot on the stack. Numba's are only those that one block uses."""
        if self.context.enable_nrt:
            super()._find_singly_assigned_variable()
        else:
            definitions = self.func_ir._definitions
            self._singly_assigned_vars = {n for n in definitions if len(definitions[n]) == 1}
            self._blk_local_varmap: dict[str, Value] = {}

    def pre_lower(self) -> None:
        super().pre_lower()
        self._failures: dict[tuple[int, ...], Any] = {}
        self._while_headers = interrupts.while_headers(self.func_ir.blocks)
        self._short_lived = short_lived(self.context, self.func_ir, self.fndesc.typemap)
        self._unchecked = counting_by_ones(self.func_ir, self.kinds)

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        if id(block) in self._while_headers:
            interrupts.emit_check(self)

    def lower_inst(self, statement: Any) -> None:
        self.context.stacking = self.builder if id(statement) in self._short_lived else None
        start, first_new = self.builder.block, len(self.function.blocks)
        node = statement.value if isinstance(statement, ir.Assign) else statement
        found, function, operands = meaning(self.unit, self.kinds, node)
        if found:
            self._apply(
                UNCHECKED_SUM if id(node) in self._unchecked else found, operands, statement
            )
        else:
            self._defer(statement, node, function, operands)
        if not isinstance(statement, ir.Return):
            self._sign_failures([start, *self.function.blocks[first_new:]], found and found.callee)

    def _apply(self, operation: Operation, operands: Sequence[Any], statement: Any) -> None:
        value = operation.emit(self, [self.loadvar(operand.name) for operand in operands])
        if isinstance(statement, ir.Assign):
            if not operation.owns:
                self.incref(for_numba(operation.result), value)
            name = statement.target.name
            self.storevar(self.convert(value, operation.result, self.kinds[name]), name)

    def _defer(self, statement: Any, node: Any, function: Any, operands: Sequence[Any]) -> None:
        kinds = [self.kinds[operand.name] for operand in operands]
        if guard := subset.guard_for(function, kinds):
            self.call(guard, kinds[:2], [self.loadvar(operand.name) for operand in operands[:2]])
        if function in arithmetic.COMPARISONS and isinstance(kinds[0], types.BaseTuple):
            self._require_comparable(kinds, [self.loadvar(operand.name) for operand in operands])
        if isinstance(node, ir.Global):
            emit = lambda lower, values: self.constant(node.value)  # noqa: E731
            self._apply(Operation(node.value.kind, emit), [], statement)
        elif isinstance(node, ir.Var) or (isinstance(node, ir.Expr) and node.op == "cast"):
            source = node if isinstance(node, ir.Var) else node.value
            self._apply(Operation(self.kinds[source.name], lambda _, v: v[0]), [source], statement)
        elif isinstance(node, ir.Return) and self.source is not self.unit.entry:
            self.builder.store(self.loadvar(node.value.name), self.function.args[0])
            self.builder.ret(callconv.RETCODE_OK)
        else:
            super().lower_inst(statement)

    def _require_comparable(self, kinds: Sequence[Kind], values: Sequence[Value]) -> None:
        """Inside tuples, Numba compares an int with a float by rounding the int."""
        if all(isinstance(kind, types.BaseTuple) for kind in kinds):
            for i, pair in enumerate(zip(*kinds, strict=False)):
                self._require_comparable(pair, [self.builder.extract_value(v, i) for v in values])
        elif set(map(plain, kinds)) == {INT, FLOAT}:
            arithmetic.require_exact(self, values[kinds.index(INT)])

    def _sign_failures(self, blocks: Sequence[Any], callee: object) -> None:
        """Make every way out of this statement name the innermost line that a user wrote."""
        place = self.unit.place(self.source, self.loc.line)
        if callee is not None and (not place or callee in self.unit.survey.functions):
            return
        for block in blocks:
            if isinstance(block.terminator, llvm.Ret):
                builder = llvm.IRBuilder(block)
                builder.position_before(block.terminator)
                self.call_conv.set_static_user_exc(builder, Diverged, place)
