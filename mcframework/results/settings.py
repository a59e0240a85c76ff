"""A component's settings as a short text for people. `fingerprint` is what tells two apart."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from types import FunctionType, MethodType, ModuleType

import attrs
import numpy as np

from mcframework._support.roles import name_of
from mcframework.envs.gym.stepped import GymEnvironment
from mcframework.envs.simulator import Simulator

_DEPTH, _ITEMS, _LENGTH, _VALUES = 5, 32, 200, 300


def describe(value: object) -> str:
    """Like `repr`, but without addresses, and short and quick however large the value is."""
    return _text(value, _DEPTH, itertools.count())


def _text(value: object, depth: int, written: Iterator[int]) -> str:
    if isinstance(value, str) and len(value) > _LENGTH:
        return f"<{len(value)} characters>"
    if isinstance(value, int) and value.bit_length() > _LENGTH:
        return f"<{value.bit_length()} bits>"
    if value is None or isinstance(value, int | float | str | np.generic):
        return repr(value.item() if isinstance(value, np.generic) else value)
    if isinstance(value, np.ndarray):
        return f"<array {value.shape}>"
    if isinstance(value, type | ModuleType | FunctionType | MethodType):
        return name_of(value)
    if depth == 0 or next(written) > _VALUES:
        return type(value).__name__
    if isinstance(value, tuple | list | dict):
        if len(value) <= _ITEMS:
            items = value.items() if isinstance(value, dict) else value
            text = f"({', '.join([_text(item, depth - 1, written) for item in items])})"
            if len(text) <= _LENGTH:
                return text
        return f"<{len(value)} items>"
    if isinstance(value, GymEnvironment):
        return repr(value) + " with an action mask" * hasattr(value, "legal_actions")
    fields = itertools.islice(_fields(value).items(), _ITEMS)
    texts = [f"{name}={_text(item, depth - 1, written)}" for name, item in fields]
    return f"{type(value).__name__}({', '.join(texts)})"


def _fields(value: object) -> Mapping[str, object]:
    if isinstance(value, Simulator):
        given = {n: getattr(value, f"_{n}") for n in ("reset", "step", "actions", "observe")}
        return {name: item for name, item in given.items() if item is not None}
    if attrs.has(kind := type(value)):
        names = [field.name for field in attrs.fields(kind) if field.init and field.repr]
    elif dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
    else:
        own = vars(value) if kind.__dictoffset__ else {}
        return {name: item for name, item in own.items() if not name.startswith("_")}
    return {name: getattr(value, name, None) for name in names}
