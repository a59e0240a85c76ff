"""Whether an estimator can weight its returns."""

from types import FunctionType, MethodType

from mcframework._support.bytecode import instructions


def takes_weights(estimator: object) -> bool:
    """What the estimator says, or else whether its `update` mentions its weight at all."""
    if hasattr(estimator, "takes_weights"):
        return bool(estimator.takes_weights)
    update = getattr(estimator, "update", None)
    function, position = (update.__func__, 3) if isinstance(update, MethodType) else (update, 2)
    if not isinstance(function, FunctionType) or function.__code__.co_argcount <= position:
        return True
    weight = function.__code__.co_varnames[position]
    # From Python 3.13 on, one instruction may name two variables.
    named = (step.argval for step in instructions(function.__code__))
    return any(weight in (names if type(names) is tuple else [names]) for names in named)
