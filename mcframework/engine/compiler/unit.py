"""Compiles a function, and all that it calls, into one library of machine code."""

import functools
import sys
from types import FunctionType
from typing import Any, NamedTuple

from numba.core import (
    callconv,
    compiler,
    config,
    errors,
    funcdesc,
    ir_utils,
    targetconfig,
    typed_passes,
)
from numba.core.environment import Environment
from numba.core.registry import cpu_target

from mcframework.engine.compiler import lowering, self_check
from mcframework.engine.compiler.frontend import inference, translation
from mcframework.engine.compiler.kinds import Constant, Kind, for_numba, kind_of
from mcframework.engine.compiler.optimise.quick_compiling import (
    OneLibrary,
    WithoutMessages,
    load_numba,
)
from mcframework.engine.compiler.optimise.reference_counts import needs_counting
from mcframework.engine.compiler.optimise.stack_arrays import StackContext
from mcframework.engine.compiler.runtime import loading
from mcframework.engine.compiler.runtime.loading import MachineCode
from mcframework.engine.fallback.components import Diverged, Refusal
from mcframework.engine.inspection.code import names_used
from mcframework.engine.inspection.nodes import Node
from mcframework.engine.inspection.survey import Survey

NEWEST_TESTED_PYTHON = (3, 15)
"""Each Python changes the bytecode, so a later one must pass the self-check."""

# What Numba compiles for us may raise `Diverged`, so users' own Numba code must not share it.
_subroutines: dict[object, object] = {}


class Compiled(NamedTuple):
    descriptor: Any
    result: Kind
    counts_references: bool


def build(
    name: str, function: Any, arguments: list[Node], survey: Survey, release_lock: bool
) -> MachineCode | Refusal:
    """Machine code for `function`, or why there can be none. Any exception is a fault of ours."""
    if config.DISABLE_JIT:
        raise RuntimeError("NUMBA_DISABLE_JIT is set, which turns Numba's compiler off. Unset it.")
    if sys.version_info[:2] > NEWEST_TESTED_PYTHON:
        _check_compiler()
    try:
        return Unit(name, survey, function, arguments).build(release_lock)
    except Refusal as refusal:
        # A refusal is cached, so one that we did not trace to a rule must not be our own fault.
        if refusal.__cause__ or not refusal.place:
            _check_compiler()
        return Refusal(refusal.reason, place=refusal.place)


@functools.cache
def _check_compiler() -> None:
    survey = Survey()
    try:
        unit = Unit("self_check", survey, self_check.sample, [survey.data(0)])
        compiled = loading.load(unit.build(release_lock=False))
        if any(compiled(n) != self_check.sample(n) for n in range(12)):
            raise Diverged
    except (Diverged, Refusal) as error:
        raise RuntimeError("The compiler failed its self-check.") from error


class Unit:
    """One compilation. `name` goes into every symbol, so no two compositions can share one."""

    def __init__(self, name: str, survey: Survey, entry: object, arguments: list[Node]) -> None:
        self.name, self.survey, self.entry, self.arguments = name, survey, entry, arguments
        load_numba()
        self._context = cpu_target.target_context.subtarget(
            enable_nrt=True,
            enable_boundscheck=True,
            typing_context=WithoutMessages(),
            cached_internal_func=_subroutines,
        )
        self._context.__class__ = StackContext
        self._context.error_model = callconv.create_error_model("python", self._context)
        self._library = OneLibrary(self._context.codegen(), name)
        self._library.enable_object_caching()
        self._done: dict[tuple[FunctionType, tuple[Kind, ...]], Compiled | Exception] = {}
        self._open: list[FunctionType] = []
        self._last_user: Any = None

    def build(self, release_lock: bool) -> MachineCode:
        flags = compiler.Flags()
        flags.nrt = flags.boundscheck = True
        # NUMBA_BOUNDSCHECK would override the flag.
        setting, config.BOUNDSCHECK = config.BOUNDSCHECK, None
        try:
            with targetconfig.ConfigStack().enter(flags):
                kinds = tuple(kind_of(node, self) for node in self.arguments)
                return self._link(self.function(self.entry, kinds), release_lock)
        finally:
            config.BOUNDSCHECK = setting

    def constant(self, value: object, reader: FunctionType | None) -> Constant:
        wanted = names_used(reader) if reader else frozenset[str]()
        node = self.survey.describe(value, wanted, "constant")
        return Constant(kind_of(node, self), node.payload)

    def place(self, function: Any, line: int) -> tuple[int, ...]:
        """A line as a refusal's `place`, which is empty unless a user wrote it."""
        if function not in self.survey.functions:
            return ()
        return self.survey.functions.index(function), line - function.__code__.co_firstlineno

    def note_call(self, callee: object) -> None:
        if callee in self.survey.functions:
            self._last_user = callee

    def function(self, function: Any, arguments: tuple[Kind, ...]) -> Compiled:
        """`function` for these types, compiled once."""
        key = (function, arguments)
        if key not in self._done:
            self._done[key] = Refusal("it calls itself; use a loop")
            self._open.append(function)
            try:
                self._done[key] = self._compile(function, arguments)
            except (Refusal, errors.NumbaError, errors.UnsupportedBytecodeError) as error:
                self._done[key] = self._located(error, function)
            except Exception as fault:
                self._done[key] = fault
            self._open.pop()
        if isinstance(result := self._done[key], Exception):
            raise result
        return result

    def _link(self, entry: Compiled, release_lock: bool) -> MachineCode:
        descriptor, library = entry.descriptor, self._library
        name, environment = (
            descriptor.llvm_cpython_wrapper_name,
            Environment.from_fndesc(descriptor),
        )
        # The caller holds the arguments, so only a result can need counting.
        counting = self._context.data_model_manager[descriptor.restype].contains_nrt_meminfo()
        context = self._context.subtarget(
            fndesc=descriptor, environment=environment, enable_nrt=counting
        )
        with context.push_code_library(library):
            context.create_cpython_wrapper(library, descriptor, environment, None, release_lock)
        for done in self._done.values():
            if isinstance(done, Compiled):
                library.get_function(done.descriptor.llvm_func_name).linkage = "internal"
        # The wrapper runs once for each call from Python, so optimising it would only take time.
        for attribute in ("noinline", "optnone"):
            library.get_function(name).add_function_attribute(attribute)
        library.finalize()
        return MachineCode(library.serialize_using_object_code(), name, descriptor.env_name)

    def _located(self, error: Exception, function: FunctionType) -> Refusal:
        if isinstance(error, Refusal):
            refusal = error
        else:
            line = getattr(getattr(error, "loc", None), "line", None)
            refusal = Refusal("it uses a construct outside the compiled subset; simplify it", line)
            refusal.__cause__ = error
        if refusal.place:
            return refusal
        if function in self.survey.functions:
            refusal.place = self.place(function, refusal.line or function.__code__.co_firstlineno)
        elif self._last_user and set(self._open).isdisjoint(self.survey.functions):
            # Our own code compiles, so what it cannot use is what a component gave it.
            refusal.place = (self.survey.functions.index(self._last_user), 0)
            refusal.reason = (
                "what it returns is not of the type that its protocol states, or not of one type "
                "on every path; return ints, floats and NamedTuples as annotated"
            )
        return refusal

    def _compile(self, function: Any, arguments: tuple[Kind, ...]) -> Compiled:
        body = translation.translate(self, function, arguments)
        kinds, result, signatures = inference.infer(self, body, arguments)
        body = typed_passes.PreLowerStripPhis()._strip_phi_nodes(body)
        counting = needs_counting(self, body, kinds, self._context)
        shown = {name: for_numba(kind) for name, kind in kinds.items()}
        context = self._context.subtarget(enable_nrt=counting)
        # In this order, each variable is assigned before any block that reads it is emitted.
        body.blocks = ir_utils.rename_labels(body.blocks)
        body._definitions = ir_utils.build_definitions(body.blocks)
        if counting:
            # This releases each variable after its last use.
            ir_utils.check_and_legalize_ir(body, compiler.Flags())
        descriptor = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            body,
            shown,
            for_numba(result),
            signatures,
            context.mangler,
            function is not self.entry,
            False,
            [self.name],
        )
        if function in self.survey.functions:
            self._library.users_functions.add(descriptor.llvm_func_name)
        with context.push_code_library(self._library):
            lower = lowering.Lower(context, self._library, descriptor, body, metadata={})
            lower.unit, lower.kinds, lower.source = self, kinds, function
            lower.lower()
        return Compiled(descriptor, result, counting)
