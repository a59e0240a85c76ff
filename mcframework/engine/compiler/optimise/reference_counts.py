"""Finds the functions that must count references to arrays.

LLVM would remove most of the needless counting, but compiling would take 1.8x as long.
"""

import operator
from typing import Any

from numba.core import ir, types

from mcframework.engine.compiler.frontend.closures import assignments
from mcframework.engine.compiler.kinds import Kind, for_numba, unwrapped
from mcframework.engine.compiler.operations import subset
from mcframework.engine.compiler.operations.dispatch import meaning


def needs_counting(unit: Any, body: Any, kinds: dict[str, Kind], context: Any) -> bool:
    """Whether a function may come to own an array. Few do."""
    models = context.data_model_manager
    holders = {k for k in set(kinds.values()) if models[for_numba(k)].contains_nrt_meminfo()}
    counted = {name for name, kind in kinds.items() if kind in holders}
    if any(isinstance(unwrapped(kind), types.List | types.ListIter) for kind in kinds.values()):
        return True
    for block in body.blocks.values():
        for node in block.find_insts(ir.SetItem):
            copies = node.index.name in counted or isinstance(
                kinds[node.value.name], types.IterableType
            )
            if copies and not meaning(unit, kinds, node)[0]:
                return True
    for statement in assignments(body):
        if isinstance(node := statement.value, ir.Expr) and statement.target.name in counted:
            found, function, operands = meaning(unit, kinds, node)
            if found:
                owns = found.owns
            elif function is operator.getitem:
                owns = operands[1].name in counted
            else:
                owns = function not in (None, *subset.BORROWERS)
            if owns:
                return True
    return False
