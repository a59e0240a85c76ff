"""The description of one value, and the cases that need no walk through a composition."""

import functools
from collections.abc import Hashable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

from mcframework._support import origins
from mcframework.engine.inspection.code import function_in

MAX_ITEMS = 512
"""The most items in a list, tuple, set or dictionary, each of which becomes machine code."""


class Node(NamedTuple):
    key: tuple[Hashable, ...]
    payload: object = ()
    source: Any = None
    children: Mapping[str, "Node"] = {}
    methods: Mapping[str, object] = {}


class Widened(float):
    """A number in a list that has both ints and floats."""


def refused(reason: str) -> Node:
    """A value that cannot be compiled, which matters only if it is used."""
    return Node(("refused", reason))


def structure(
    kind: str,
    name: str,
    source: object,
    children: dict[str, Node],
    methods: dict[str, object],
    code: Hashable,
) -> Node:
    key = (kind, name, code, *[(field, node.key) for field, node in children.items()])
    return Node(key, tuple([node.payload for node in children.values()]), source, children, methods)


def from_library(value: Any) -> Node:
    owner = getattr(value, "__self__", value)
    homes = (
        getattr(value, "__name__", ""),
        getattr(value, "__module__", ""),
        type(owner).__module__,
    )
    if any(str(home).startswith("numpy.random") or home == "random" for home in homes):
        return refused(
            "it draws from a generator other than the run's, so `seed` cannot repeat the run; draw "
            "from the `rng` that is passed in"
        )
    if isinstance(value, type | ModuleType) or (callable(value) and hasattr(value, "__name__")):
        if type(value).__module__.startswith("numba") or hasattr(value, "cache_info"):
            return refused(f"`{value.__name__}` is wrapped by a decorator; remove it")
        if owner is value or owner is None or isinstance(owner, ModuleType):
            return Node(("library", str(homes[1]), value.__name__), (), value)
    return refused(
        f"it uses a {type(owner).__name__}; use int, float, bool, tuples and arrays of them"
    )


def too_long(items: Any) -> Node | None:
    if len(items) <= MAX_ITEMS:
        return None
    return refused(f"it uses a {type(items).__name__} of over {MAX_ITEMS} items; use a NumPy array")


def one_kind(items: list[Any]) -> list[Any]:
    """Compiled code can index only items of one type, so `[0, 0.5]` becomes `[0.0, 0.5]`."""
    if items and all(type(item) is list for item in items):
        flat = iter(one_kind([leaf for item in items for leaf in item]))
        return [[next(flat) for _ in item] for item in items]
    if {type(item) for item in items} == {int, float}:
        return [
            Widened(item) if type(item) is float or abs(item) < 2**53 else item for item in items
        ]
    return items


@functools.cache
def our_tuple_class(kind: Any) -> Node:
    methods = {n: m for n, m in vars(kind).items() if (f := function_in(m)) and origins.is_ours(f)}
    return Node(("class", kind.__module__, kind.__qualname__), (), kind, {}, methods)
