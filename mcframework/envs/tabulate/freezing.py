"""Any value as nested tuples, which can be hashed and compared, and from which it is made anew."""

import enum
import functools
import math
import types
from collections.abc import Callable, Collection
from itertools import chain
from typing import Any

import numpy as np

from mcframework._support.objects import attributes_of, written_in_python
from mcframework.envs.tabulate.generators import KINDS, Generators, StandIn
from mcframework.envs.tabulate.inexact import Escaped, Inexact, unsaved
from mcframework.envs.tabulate.sealed import Sealed
from mcframework.envs.tabulate.uniform import Uniform

_AS_THEY_ARE = frozenset({int, str, type(None)})
_ATOMS = frozenset({bool, float, complex, bytes, range})
_NUMPY_ATOMS = (np.number, np.bool_, np.str_)
_SHARED = (type, types.ModuleType, types.CodeType, enum.Enum, np.dtype, np.ufunc)
_SHARES = "shares its memory with another value"
_is_plain: Callable[[type], bool] = functools.lru_cache(maxsize=256)(written_in_python)


class Freezer:
    """Freezes what the task has made by its contents, and what it already held by identity.

    A frozen value is `(thaw, *arguments)`. `seen` numbers the objects of one state, so that two
    attributes that share a list still share it when they are thawed.

    Attributes:
        place: The name of the place being frozen.
    """

    def __init__(
        self, residents: dict[int, Any], generators: Generators, ignored: Collection[str]
    ) -> None:
        self._kept, self._generators, self._ignored = dict(residents), generators, ignored
        self._held: dict[object, Any] = {}
        self._find, self.place = self._kept.__getitem__, ""

    def freeze(self, value: Any, seen: dict[int, Any]) -> Any:
        """The frozen form of `value`."""
        kind = type(value)
        if kind in _AS_THEY_ARE:
            return value
        if kind is tuple and _AS_THEY_ARE.issuperset(map(type, value)):
            return _atom, kind, value
        if kind in _ATOMS or issubclass(kind, _NUMPY_ATOMS):
            return _atom, kind, value if value == value else math.nan
        if kind is StandIn:
            return self._generators.lasting(value, self.place)
        if issubclass(kind, tuple) and not kind.__dictoffset__:
            return _tuple, kind, *[self.freeze(item, seen) for item in value]
        if id(value) in self._kept or issubclass(kind, _SHARED):
            return self._by_identity(value)
        if id(value) in seen:
            if seen[id(value)][0] is None:
                raise unsaved(self.place, _SHARES)
            return _again, seen[id(value)][0]
        seen[id(value)] = len(seen), value
        return self._by_contents(value, len(seen) - 1, seen)

    def try_to_freeze(self, value: object) -> Any:
        """The frozen form of `[value]`, or None if there is none."""
        try:
            return self.freeze([value], {})
        except Inexact:
            self._generators.tape.stopped = None
            return None

    def hold(self, key: object, value: object) -> Any:
        """The frozen form of an ignored value: that of the first which came with this `key`."""
        if key not in self._held:
            self._held[key] = _held, self.try_to_freeze(value) or self._by_identity([value])
        return self._held[key]

    def _by_identity(self, value: Any) -> Any:
        self._kept[id(value)] = value
        return _kept, self._find, id(value)

    def _by_contents(self, value: Any, number: int, seen: dict[int, Any]) -> Any:
        kind: Any = type(value)
        if kind is list:
            return _filled, number, kind, list.extend, *[self.freeze(x, seen) for x in value]
        if kind is dict:
            flat = [self.freeze(each, seen) for item in value.items() for each in item]
            return _filled, number, kind, _set_items, *flat
        if kind is set or kind is frozenset:
            return _set, number, kind, *[self.freeze(x, seen) for x in sorted(value, key=hash)]
        if kind is np.ndarray and value.base is not None:
            return self._view(value, number, seen)
        if kind is np.ndarray and not value.dtype.hasobject:
            return _array, number, value.ravel("K").tobytes(), *_layout(value)
        if issubclass(kind, tuple(KINDS)):
            raise Escaped(f"`{self.place}`")
        # A plain object's own way of being pickled may leave some of its state out.
        if _is_plain(kind) and kind is not Uniform and kind is not Sealed:
            named: list[Any] = []
            for name, item in attributes_of(value).items():
                ignored = name in self._ignored
                named += name, self.hold((kind, name), item) if ignored else self.freeze(item, seen)
            return _filled, number, kind, _set_attributes, *named
        return self._reduced(value, number, seen)

    def _view(self, view: Any, number: int, seen: dict[int, Any]) -> Any:
        base = view.base
        dense = type(base) is np.ndarray and (base.flags.owndata or base.flags.c_contiguous)
        if dense and not view.dtype.hasobject:
            offset = view.ctypes.data - base.ctypes.data
            return _view, number, self.freeze(base, seen), *_layout(view, offset)
        # Any other view becomes a copy, so nothing else may lead to what it shows.
        base = base.obj if type(base) is memoryview else base
        if id(base) in self._kept or id(base) in seen:
            raise unsaved(self.place, _SHARES)
        seen[id(base)] = None, base
        return self._by_contents(view.copy(), number, seen)

    def _reduced(self, value: Any, number: int, seen: dict[int, Any]) -> Any:
        if isinstance(parts := self._reduce(value, type(value)), str):
            return self._by_identity(value)
        make, arguments, state, items, pairs = (*parts, None, None, None)[:5]
        if state is None and not hasattr(value, "__setstate__"):
            # A `Counter`, for one, leaves out the attributes of its subclasses.
            state = dict(getattr(value, "__dict__", {}))
        self._by_identity(make)
        parts = make, arguments, state, tuple(items or ()), tuple(pairs or ())
        return _reduced, number, *[self.freeze(part, seen) for part in parts]

    def _reduce(self, value: Any, kind: type) -> Any:
        """What `__reduce_ex__` gives, also for the functions that a task makes."""
        if kind is types.CellType:
            return kind, (), (None, {"cell_contents": value.cell_contents})
        if kind is types.FunctionType:
            self._by_identity(value.__globals__)
            made = value.__code__, value.__globals__, None, value.__defaults__, value.__closure__
            return kind, made, (dict(vars(value)), {"__kwdefaults__": value.__kwdefaults__})
        try:
            return value.__reduce_ex__(4)
        except TypeError:
            raise unsaved(self.place, f"holds a {kind.__name__}") from None


def _layout(array: Any, offset: int = 0) -> tuple[Any, ...]:
    return array.shape, array.dtype, offset, array.strides


def thaw(frozen: Any, made: dict[int, Any]) -> Any:
    """A new value from its frozen form."""
    return frozen[0](made, *frozen[1:]) if type(frozen) is tuple else frozen


def _atom(made: dict[int, Any], kind: type, value: Any) -> Any:
    return value


def _kept(made: dict[int, Any], find: Callable[[int], Any], identity: int) -> Any:
    return find(identity)


def _again(made: dict[int, Any], number: int) -> Any:
    return made[number]


def _held(made: dict[int, Any], frozen: Any) -> Any:
    return thaw(frozen, {})[0]


def _tuple(made: dict[int, Any], kind: type[tuple[Any, ...]], *items: Any) -> Any:
    return tuple.__new__(kind, [thaw(item, made) for item in items])


def _set(made: dict[int, Any], number: int, kind: type, *items: Any) -> Any:
    return made.setdefault(number, kind([thaw(item, made) for item in items]))


def _filled(made: dict[int, Any], number: int, kind: Any, fill: Any, *items: Any) -> Any:
    """It is made before its contents, which may refer to it."""
    value = made[number] = object.__new__(kind) if fill is _set_attributes else kind()
    fill(value, [thaw(item, made) for item in items])
    return value


def _set_items(value: dict[Any, Any], items: list[Any]) -> None:
    value.update(zip(items[::2], items[1::2], strict=True))


def _set_attributes(value: object, items: list[Any]) -> None:
    for name, item in zip(items[::2], items[1::2], strict=True):
        object.__setattr__(value, name, item)


def _array(made: dict[int, Any], number: int, raw: bytes, shape: Any, dtype: Any, *at: Any) -> Any:
    return made.setdefault(number, np.ndarray(shape, dtype, raw, *at).copy("K"))


def _view(made: dict[int, Any], number: int, base: Any, shape: Any, dtype: Any, *at: Any) -> Any:
    return made.setdefault(number, np.ndarray(shape, dtype, thaw(base, made).ravel("K"), *at))


def _reduced(made: dict[int, Any], number: int, make: Any, arguments: Any, *rest: Any) -> Any:
    """What `pickle` would make of the value of `__reduce_ex__`."""
    value = made[number] = thaw(make, made)(*thaw(arguments, made))
    state, items, pairs = (thaw(part, made) for part in rest)
    if state is not None and hasattr(value, "__setstate__"):
        value.__setstate__(state)
    elif state is not None:
        for attributes in state if isinstance(state, tuple) else (state,):
            _set_attributes(value, list(chain(*(attributes or {}).items())))
    for item in items:
        value.append(item)
    for key, item in pairs:
        value[key] = item
    return value
