"""Spares Numba and LLVM work that would make no difference to the machine code.

Each of the first two saves about 7% of a run that compiles. The third halves one that uses NumPy.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import binding
from numba.core import codegen, types, typing
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numba.np import linalg
from numba.np.arrayobj import raise_with_shape_context

from mcframework.engine.compiler.kinds import Kind, Value
from mcframework.engine.fallback.components import Diverged


def load_numba() -> None:
    """Load Numba's implementations. Left alone, it would import SciPy just to see that it can."""
    check, linalg.ensure_blas = linalg.ensure_blas, lambda: None
    try:
        cpu_target.target_context.refresh()
    finally:
        linalg.ensure_blas = check


class OneLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Simplifies the one function that is left after inlining, in place of each before it.

    Attributes:
        users_functions: The symbols of the functions that users wrote.
    """

    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(generator, name)
        self.users_functions: set[str] = set()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        defined = [function for function in module.functions if not function.is_declaration]
        if any(function.name == "NRT_decref" for function in module.functions):
            # Needless counting must go before inlining, or loops over lists run at down to 0.15x.
            for function in defined:
                passes = binding.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_instruction_combine_pass()
                passes.add_simplify_cfg_pass()
                passes.add_refprune_pass()
                passes.run(function, self._codegen._pass_builder())
        elif any(function.name in self.users_functions for function in defined):
            # These are few, and without this a user's own ε-greedy runs at 0.93x.
            super()._optimize_functions(module)

    def _optimize_final_module(self) -> None:
        self._run_passes(opt=0, loop_vectorize=False, slp_vectorize=False, cost="cheap")
        super()._optimize_functions(self._final_module)
        self._run_passes()

    def _run_passes(self, **options: object) -> None:
        passes, builder = self._codegen._module_pass_manager(**options)
        passes.run(self._final_module, builder)


class WithoutMessages(typing.Context):  # type: ignore[misc]
    """For `array[:] = values`, Numba would compile its strings just to word an error."""

    def __init__(self) -> None:
        self.__dict__ = vars(cpu_target.typing_context)

    def resolve_value_type(self, value: object) -> Kind:
        return super().resolve_value_type(_diverge if value is raise_with_shape_context else value)


@intrinsic  # type: ignore[untyped-decorator]
def _diverge(typing_context: Any, given: Kind, wanted: Kind) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Sequence[Value]) -> Value:
        context.call_conv.return_user_exc(builder, Diverged)
        builder.position_at_end(builder.append_basic_block())
        return context.get_dummy_value()

    return types.none(given, wanted), emit
