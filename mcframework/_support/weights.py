"""Whether an estimator can weight its returns."""

import functools
from types import CodeType, FunctionType, MethodType

from mcframework._support.bytecode import instructions


def takes_weights(estimator: object) -> bool:
    """What the estimator says, or else whether its `update` mentions its weight at all."""
    if hasattr(estimator, "takes_weights"):
        return bool(estimator.takes_weights)
    update = getattr(estimator, "update", None)
    function, position = (update.__func__, 3) if isinstance(update, MethodType) else (update, 2)
    if not isinstance(function, FunctionType) or function.__code__.co_argcount <= position:
        return True
    return _mentions(function.__code__, function.__code__.co_varnames[position])


# Every run asks, and reading the bytecode again would show in a short one.
@functools.lru_cache(maxsize=256)
def _mentions(code: CodeType, variable: str) -> bool:
    # From Python 3.13 on, one instruction may name two variables.
    named = (step.argval for step in instructions(code))
    return any(variable in (names if type(names) is tuple else [names]) for names in named)
