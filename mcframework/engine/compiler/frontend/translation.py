"""From a function to Numba's intermediate form, with everything known beforehand folded in."""

import dis
from collections.abc import Sequence
from types import CodeType, FunctionType
from typing import Any

from numba.core import analysis, compiler, ir, ir_utils, ssa

from mcframework._support import bytecode, origins
from mcframework.engine.compiler.frontend.bytecode_edits import edited
from mcframework.engine.compiler.frontend.closures import assignments, splice
from mcframework.engine.compiler.frontend.folding import fold
from mcframework.engine.compiler.kinds import Kind, in_words
from mcframework.engine.fallback.components import Refusal
from mcframework.engine.inspection.code import first_objection


def translate(unit: Any, function: FunctionType, arguments: Sequence[Kind]) -> Any:
    """The function in SSA form, for arguments of the given types."""
    if found := first_objection(function.__code__):
        raise Refusal(found[0], function.__code__.co_firstlineno + found[1])
    code = edited(function.__code__)
    readable = FunctionType(code, function.__globals__, closure=function.__closure__)
    body = compiler.run_frontend(readable)
    # The generator comes as an argument, or as an attribute of one, such as `actions.rng`.
    lent = any("rng" in bytecode.uses(each.__code__).names for each in unit.survey.functions)
    splice(body, can_draw=lent or "Generator" in map(in_words, arguments))
    _simplify_raising(body)
    fold(body, arguments, origins.is_ours(function))
    _check_assigned(body, code)
    for statement in assignments(body):
        if isinstance(statement.value, ir.Const | ir.Global | ir.FreeVar):
            value, place = statement.value.value, statement.loc
            if value is ir.UNDEFINED:
                raise Refusal(f"`{statement.value.name}` is not defined; define it", place.line)
            statement.value = ir.Global("constant", unit.constant(value, function), place)
    body._definitions = ir_utils.build_definitions(body.blocks)
    body = ssa.reconstruct_ssa(body)
    body._definitions = ir_utils.build_definitions(body.blocks)
    return body


def _simplify_raising(body: Any) -> None:
    """Python replays any episode that raises, so nothing that only leads to a `raise` is needed."""
    raising: set[int] = set()
    for label in reversed(ir_utils.find_topo_order(body.blocks)):
        last = body.blocks[label].terminator
        leads_on = isinstance(last, ir.Jump | ir.Branch)
        if isinstance(last, ir.Raise) or (leads_on and raising.issuperset(last.get_targets())):
            body.blocks[label].body = [ir.StaticRaise(ValueError, None, last.loc)]
            raising.add(label)
    for statement in assignments(body):
        # pytest rewrites `assert a and b` with a list that only its message fills.
        listed = getattr(statement.value, "op", "") == "build_list"
        if listed and not statement.value.items and statement.target.name.startswith("@"):
            statement.value = ir.Const(None, statement.loc)


def _only_set_aside(code: CodeType) -> set[str]:
    """From Python 3.12 a comprehension saves and restores its variable, even one with no value.

    That is harmless unless Python has also marked a real read of the variable as needing a check.
    """
    saved, checked = (
        {op.argval for op in dis.get_instructions(code) if op.opname == name}
        for name in ("LOAD_FAST_AND_CLEAR", "LOAD_FAST_CHECK")
    )
    return saved - checked - set(code.co_cellvars)


def _check_assigned(body: Any, code: CodeType) -> None:
    """Python raises where a local has no value; compiled code would read a zero."""
    graph = analysis.compute_cfg_from_blocks(body.blocks)
    found = analysis.compute_use_defs(body.blocks)
    unset = {label: set[str]() for label in body.blocks}
    unset[graph.entry_point()] = set().union(*found.usemap.values())
    waiting = [graph.entry_point()]
    while waiting:
        label = waiting.pop()
        for successor, _ in graph.successors(label):
            if still := unset[label] - found.defmap[label] - unset[successor]:
                unset[successor] |= still
                waiting.append(successor)
    for label, block in body.blocks.items():
        for name in sorted(unset[label] & found.usemap[label]):
            used = next(s for s in block.body if name in (v.name for v in s.list_vars()))
            if name in _only_set_aside(code):
                used.value = ir.Expr.undef(used.loc)
                return _check_assigned(body, code)
            if name.startswith("$"):
                raise Refusal("it uses `:=` here; assign on a line of its own", used.loc.line)
            raise Refusal(
                f"`{name.partition('.')[0]}` may have no value here; give it one before the `if` "
                "or the loop, or end the `if` with `else`",
                used.loc.line,
            )
