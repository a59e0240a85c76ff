"""Where a task can keep state, and a quick way to tell that none of many places has changed."""

import array
import collections
import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

MISSING: Any = type("Missing", (), {})()
"""The value of an attribute that is not set."""

BUFFERS = (np.ndarray, bytearray, array.array)
_COPIES: dict[type, Callable[[Any], Any]] = {
    **{kind: kind for kind in (list, dict, set, collections.deque, bytearray)},
    np.ndarray: np.array,
    array.array: array.array.__copy__,
}
CONTAINERS = tuple(_COPIES)


class Place:
    """An attribute, a global or a closure's variable.

    Attributes:
        name: As the user would write it, without `self.`.
        get: Gives its value.
        put: Sets that.
        initial: What `get` gave before the search.
    """

    containers: Sequence[Any] = ()
    size = 1

    def __init__(self, name: str, get: Callable[[], Any], put: Callable[[Any], None]) -> None:
        self.name, self.get, self.put, self.initial = name, get, put, get()

    def changed(self) -> bool:
        """Whether it differs from `initial`."""
        return self.get() is not self.initial


class Contents(Place):
    """What is in all the containers that go by one name, such as the rows of a grid."""

    def __init__(self, name: str, containers: list[Any]) -> None:
        def put(copies: list[Any]) -> None:
            for container, copy in zip(containers, copies, strict=True):
                _fill(container, copy)

        super().__init__(name, lambda: list(map(_copy, containers)), put)
        self.containers, self._watch = containers, Watch([], containers)
        self.size = self._watch.size

    def changed(self) -> bool:
        return self._watch.changed()


class Watch:
    """Tells, with no loop in Python, whether any result of `getters` or any container is new."""

    def __init__(self, getters: list[Callable[[], Any]], containers: Iterable[Any]) -> None:
        held = list(containers)
        self._buffers = [each for each in held if isinstance(each, BUFFERS)]
        self._getters, self._views = getters, [c for c in held if not isinstance(c, BUFFERS)]
        self._views += [each.values() for each in held if isinstance(each, dict)]
        self._items, self._lengths, self._bytes = list(self._now()), *self._outline()
        self.size = len(self._items) + len(held) + sum(map(len, self._bytes)) // 64

    def changed(self) -> bool:
        """Whether any is."""
        same = self._outline() == (self._lengths, self._bytes)
        return not (same and all(map(operator.is_, self._now(), self._items)))

    def _now(self) -> Iterable[object]:
        return chain(map(operator.call, self._getters), chain.from_iterable(self._views))

    def _outline(self) -> tuple[list[int], list[bytes]]:
        return list(map(len, self._views)), list(map(_bytes, self._buffers))


def entry(name: str, space: dict[str, Any], key: str) -> Place:
    """One of the globals of a module, or of the attributes in an object's dictionary."""

    def put(value: Any) -> None:
        if value is MISSING:
            space.pop(key, None)
        else:
            space[key] = value

    return Place(name, functools.partial(space.get, key, MISSING), put)


def attribute(prefix: str, owner: Any, key: str) -> Place:
    """An attribute of an object or of a class, reached without running any of its code."""

    def put(value: Any) -> None:
        if value is not MISSING:
            type.__setattr__(owner, key, value)
        elif key in vars(owner):
            type.__delattr__(owner, key)

    place = entry(prefix + key, vars(owner), key)
    return Place(place.name, place.get, put) if isinstance(owner, type) else place


def slot(name: str, owner: object, descriptor: Any) -> Place:
    """An attribute that is kept outside any dictionary."""

    def get() -> Any:
        try:
            return descriptor.__get__(owner)
        except (AttributeError, ValueError):
            return MISSING

    def put(value: Any) -> None:
        if value is not MISSING:
            descriptor.__set__(owner, value)
        elif get() is not MISSING:
            descriptor.__delete__(owner)

    return Place(name, get, put)


def _copy(container: Any) -> Any:
    for kind, copy in _COPIES.items():
        if isinstance(container, kind):
            return copy(container)


def _fill(container: Any, contents: Any) -> None:
    if isinstance(container, (list, *BUFFERS)):
        everything: Any = ... if isinstance(container, np.ndarray) else slice(None)
        container[everything] = contents
        return
    container.clear()
    if isinstance(container, dict):
        for key, value in contents.items():
            container[key] = value
    else:
        (container.update if isinstance(container, set) else container.extend)(contents)


def _bytes(buffer: Any) -> bytes:
    return buffer.tobytes() if isinstance(buffer, np.ndarray) else bytes(buffer)
