"""Puts the small results of array arithmetic on the stack, where they need no counting.

Without it, policies that are written with NumPy run at as little as 0.25x.
"""

import functools
from typing import Any

from llvmlite import ir as llvm
from numba.core import analysis, cgutils, ir, types
from numba.core.cpu import CPUContext
from numba.core.runtime.context import NRTContext
from numba.np.arrayobj import _call_allocator

from mcframework.engine.compiler.frontend.closures import assignments
from mcframework.engine.compiler.kinds import Kind, Value

MAX_BYTES = 1024


class StackContext(CPUContext):  # type: ignore[misc]
    """An array with no owner is not counted, so a small one gets a slot of the stack instead.

    Attributes:
        stacking: The builder, while it emits code whose arrays may use the stack.
    """

    stacking: Any = None
    slot: Value = None

    def compile_internal(self, builder: Any, function: Any, *rest: Any, **named: Any) -> Value:
        call = functools.partial(super().compile_internal, builder, function, *rest, **named)
        if function is not _call_allocator or builder is not self.stacking:
            return call()
        _, (_, size, alignment) = rest
        self.slot = cgutils.alloca_once(builder, llvm.IntType(8), MAX_BYTES)
        self.slot.align = alignment.constant
        owner = cgutils.alloca_once_value(builder, cgutils.voidptr_t(None))
        with builder.if_then(builder.icmp_unsigned(">", size, size.type(MAX_BYTES))):
            builder.store(call(), owner)
        return builder.load(owner)

    @property
    def nrt(self) -> NRTContext:
        return _Runtime(self, self.enable_nrt)


class _Runtime(NRTContext):  # type: ignore[misc]
    def meminfo_data(self, builder: Any, owner: Value) -> Value:
        slot, self._context.slot = self._context.slot, None
        if slot is None:
            return super().meminfo_data(builder, owner)
        data = cgutils.alloca_once_value(builder, slot)
        with builder.if_then(cgutils.is_not_null(builder, owner)):
            builder.store(super().meminfo_data(builder, owner), data)
        return builder.load(data)


def short_lived(context: Any, body: Any, kinds: dict[str, Kind]) -> set[int]:
    """The identities of the statements that run once, and whose arrays end with the function."""
    if not context.enable_nrt:
        return set()
    models = {name: context.data_model_manager[kind] for name, kind in kinds.items()}
    for each in (each for model in models.values() for each in model.traverse_types()):
        # A list could carry an array out without any assignment.
        if (
            isinstance(each, types.List)
            and context.data_model_manager[each.dtype].contains_nrt_meminfo()
        ):
            return set()
    ends = (block.terminator for block in body.blocks.values())
    leaving, found = {end.value.name for end in ends if isinstance(end, ir.Return)}, 0
    while found < len(leaving):
        found = len(leaving)
        for statement in assignments(body):
            name, op = statement.target.name, getattr(statement.value, "op", "")
            fresh = op == "binop" and isinstance(kinds[name], types.Array)
            if name in leaving and models[name].contains_nrt_meminfo() and not fresh:
                leaving.update(variable.name for variable in statement.list_vars())
    loops = analysis.compute_cfg_from_blocks(body.blocks).loops().values()
    once = body.blocks.keys() - {label for loop in loops for label in loop.body}
    made = (statement for label in once for statement in body.blocks[label].find_insts(ir.Assign))
    return {id(statement) for statement in made if statement.target.name not in leaving}
