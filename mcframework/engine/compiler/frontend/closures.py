"""Splices comprehensions, generator expressions and lambdas into the function that has them."""

import dis
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

from numba.core import ir, ir_utils
from numba.core.inline_closurecall import inline_closure_call

from mcframework.engine.compiler.runtime import sequences, sorting
from mcframework.engine.fallback.components import Refusal

_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_CONSUMERS = (sum, max, min, list, tuple, sorted, any, all)
_BY_KEY: dict[object, object] = {
    max: sorting.largest_by,
    min: sorting.smallest_by,
    sorted: sorting.ordered_by,
}


def splice(body: Any, can_draw: bool) -> None:
    """Leave `body` with no function inside it."""
    for made in assignments(body):
        maker = _callee(body, made.value)
        if _is_closure(maker) and maker.code.co_name == "<genexpr>":
            calls = any(op.opname in _CALLS for op in dis.get_instructions(maker.code))
            _check_generator(body, made, draws=can_draw and calls)
    _inline_closures(body)
    _drop_keywords(body)


def assignments(body: Any) -> Iterator[Any]:
    for block in body.blocks.values():
        yield from block.find_insts(ir.Assign)


def _callee(body: Any, value: Any) -> Any:
    """The definition of what `value` calls, if it is a call."""
    if isinstance(value, ir.Expr) and value.op == "call":
        return ir_utils.guard(ir_utils.get_definition, body, value.func)
    return None


def _is_closure(definition: Any) -> bool:
    return isinstance(definition, ir.Expr) and definition.op == "make_function"


def _check_generator(body: Any, made: Any, draws: bool) -> None:
    """A list can replace a generator only where it is used up at once, so nobody could tell."""
    for statement in assignments(body) if made.target.is_temp else ():
        use, callee = statement.value, _callee(body, statement.value)
        if getattr(use, "op", "") == "exhaust_iter" and use.value == made.target:
            return
        if callee and made.target in use.args[:1]:
            consumer = getattr(callee, "value", None)
            if consumer is tuple:
                # The tuple's length must be known, so pass on what the generator loops over.
                use.args = [*use.args, made.value.args[0]]
                callee.value = sequences.as_long_as
            if consumer in _CONSUMERS and not (draws and (consumer in (any, all) or use.kws)):
                return
    raise Refusal("it uses a generator; write a list comprehension", made.loc.line)


def _inline_closures(body: Any) -> None:
    """Splice in comprehensions, lambdas and local functions where they are called."""
    waiting, names = list(body.blocks.items()), body.func_id.func.__globals__
    added = None
    while waiting:
        _, block = waiting.pop()
        for i, statement in enumerate(block.body):
            callee = _callee(body, getattr(statement, "value", None))
            if _takes_key(callee, statement):
                i += _respell_key(block, statement, _BY_KEY[callee.value])
                callee = sorting.with_key
            elif not _is_closure(callee):
                continue
            elif not _is_plain_call(statement.value, callee.code):
                # Numba would drop the keywords, and put the defaults in the wrong places.
                reason = (
                    "it calls a local function without all its arguments in order; pass them so"
                )
                raise Refusal(reason, statement.loc.line)
            added, _ = inline_closure_call(body, names, block, i, callee, work_list=waiting)
            for own in added.values() if callee is sorting.with_key else ():
                for spliced in own.body:
                    spliced.loc = statement.loc
                    getattr(spliced, "value", spliced).loc = statement.loc
            break
    if added:
        ir_utils.remove_dels(body.blocks)
        ir_utils.fixup_var_define_in_scope(body.blocks)
    for statement in assignments(body):
        # What is left of a closure is unused, unless it was passed on, which will not type.
        if _is_closure(statement.value):
            statement.value = ir.Const(statement.value.code, statement.loc)


def _drop_keywords(body: Any) -> None:
    """Numba's `enumerate` and `zip` take none, so `start` and `strict` are passed another way."""
    for block in body.blocks.values():
        for statement in list(block.find_insts(ir.Assign)):
            call, callee = statement.value, _callee(body, statement.value)
            named = dict(call.kws) if isinstance(callee, ir.Global) else {}
            if [*named] == ["start"] and callee.value is enumerate:
                call.args, call.kws = [*call.args, named["start"]], ()
            elif [*named] == ["strict"] and callee.value is zip:
                check = _insert(block, statement, ir.Const(sequences.matching, call.loc))
                operands = ([call.args[0], other, named["strict"]] for other in call.args)
                checked = (ir.Expr.call(check, given, (), call.loc) for given in operands)
                call.args, call.kws = [_insert(block, statement, c) for c in checked], ()


def _insert(block: Any, before: Any, value: Any) -> Any:
    """A new variable, given `value` just ahead of a statement."""
    variable = block.scope.make_temp(before.loc)
    position = next(i for i, statement in enumerate(block.body) if statement is before)
    block.body.insert(position, ir.Assign(value, variable, before.loc))
    return variable


def _is_plain_call(call: Any, code: CodeType) -> bool:
    starred = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    unusual = call.kws or call.vararg or code.co_kwonlyargcount or starred
    return not unusual and len(call.args) == code.co_argcount


def _takes_key(callee: Any, statement: Any) -> bool:
    if not isinstance(callee, ir.Global) or not any(callee.value is f for f in _BY_KEY):
        return False
    named = set(dict(statement.value.kws))
    allowed = ({"key"}, {"key", "reverse"}) if callee.value is sorted else ({"key"},)
    return len(statement.value.args) == 1 and named in allowed


def _respell_key(block: Any, statement: Any, finish: object) -> int:
    """Give the call the arguments of `with_key`, and say how many statements that added."""
    call, named = statement.value, dict(statement.value.kws)
    added = [_insert(block, statement, ir.Const(value, call.loc)) for value in (False, finish)]
    call.args, call.kws = [*call.args, named["key"], named.get("reverse", added[0]), added[1]], ()
    return len(added)
