"""A digest of all the code and data that a component can reach, the same in every process."""

import copyreg
import enum
import functools
import gc
import hashlib
import importlib.util
import random
import sys
import threading
import types
import warnings
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from mcframework._support import bytecode, origins
from mcframework._support.objects import BUILT_IN_C, attributes_of, written_in_python
from mcframework.envs.frozen import Frozen
from mcframework.envs.gym.stepped import GymEnvironment
from mcframework.results.episode_state import lasting_attributes

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(...)})
_WITHOUT_CONTENT = (type(threading.Lock()), type(threading.RLock()), types.GetSetDescriptorType)
# Python and the class decorators keep their own books under these names.
_BOOKKEEPING = ("__hash__", "__annotate__", "__annotate_func__", "_abc_impl", "_value2member_map_")
_HIDING = {"eval", "exec", "globals", "__import__"}
_FINDING_MODULES = {("sys", "modules"), ("sys", "_getframe"), ("importlib", "import_module")}

_frozen_digests = weakref.WeakKeyDictionary[Frozen, bytes]()


class Unreadable(Exception):
    """Something cannot be read whole. The message says what."""


def fingerprint(value: object) -> str:
    """Equal for two values only if their code and data are. Nothing is played or changed."""
    try:
        return hashlib.sha256(_Reader().digest(value)).hexdigest()[:32]
    except RecursionError:
        raise Unreadable("data that is nested too deeply") from None


def is_fixed(value: object) -> bool:
    """Whether `value` can never change, so that it may be read later instead of now."""
    kind = type(value)
    if isinstance(value, np.ndarray):
        return value.base is None and not value.flags.writeable and not value.dtype.hasobject
    if kind is tuple:
        return all(map(is_fixed, value))  # type: ignore[call-overload]
    if attrs.has(kind) and origins.is_ours(kind):
        fields = (getattr(value, field.name) for field in attrs.fields(kind))
        return isinstance(value, Frozen) or all(map(is_fixed, fields))
    return kind in _PLAIN


class _Reader:
    def __init__(self) -> None:
        # Each value is held beside its digest, so that its id is not reused.
        self._seen: dict[int, tuple[object, bytes]] = {}
        self._task_modules: set[str] = set()
        self._depth = 0

    def digest(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return ascii(value).encode() + b"\0"
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        frozen = isinstance(value, Frozen) and is_fixed(value)
        if frozen and value in _frozen_digests:
            return _frozen_digests[value]
        self._seen[id(value)], self._depth = (value, b"cycle %d" % self._depth), self._depth + 1
        hashed = hashlib.sha256(type(value).__name__.encode())
        if type(value) is np.ndarray and not (value.dtype.hasobject or value.dtype.names):
            hashed.update(f"{value.dtype} {value.shape}".encode())
            hashed.update(value.ravel().view(np.uint8).data)
        else:
            for item in self._contents(value):
                hashed.update(self.digest(item))
        self._seen[id(value)], self._depth = (value, hashed.digest()), self._depth - 1
        if frozen:
            _frozen_digests[value] = hashed.digest()
        return hashed.digest()

    def _contents(self, value: Any) -> Iterable[object]:
        kind = type(value)
        if kind in (tuple, list):
            return [repr(value)] if _is_plain(value) else value
        if kind in (dict, types.MappingProxyType):
            return list(value), list(value.values())
        if kind in (set, frozenset):
            return sorted(map(self.digest, value))
        if kind is np.ndarray:
            # The padding between the fields of a record is not part of it.
            fields = {name: value[name] for name in value.dtype.names or ()}
            return value.shape, fields or value.tolist()
        match value:
            case type():
                return self._class(value)
            case types.FunctionType():
                return self._function(value)
            case types.CodeType():
                names = value.co_names, value.co_varnames, value.co_freevars, value.co_argcount
                return value.co_code, value.co_exceptiontable, value.co_consts, names
            case types.ModuleType():
                return [_library(value.__name__) or _named(vars(value))]
            case types.MethodType():
                return value.__func__, value.__self__
            case property():
                return kind, value.fget, value.fset
            case staticmethod() | classmethod():
                return kind, value.__func__
            case functools.cached_property():
                return kind, value.func
            case np.ufunc() if value.__name__.endswith("(vectorized)"):
                return [held for held in gc.get_referents(value) if callable(held)]
            case weakref.ref():
                return [value()]
            case GymEnvironment():
                return value.env, value.read_mask, value.state_labels, value.action_labels
            case enum.Enum():
                return kind, value.name, value.value
        console = value is sys.stdout or value is sys.stderr
        if console or isinstance(value, _WITHOUT_CONTENT) or _seeded_by_the_system(value):
            return ()
        return self._instance(value)

    def _instance(self, value: Any) -> Iterator[object]:
        yield (kind := type(value))
        ours = origins.is_ours(kind)
        if ours and hasattr(kind, "_content"):
            yield value._content()
        elif self._is_library_class(kind) and not ours:
            # Numba's decorators pickle an identifier that is new in each process.
            by_numba = origins.home(kind).startswith("numba.") and hasattr(value, "__wrapped__")
            yield value.__wrapped__ if by_numba else _pickled(value)
        else:
            # A user's own `__getstate__` may leave things out, as Gymnasium's EzPickle does.
            held = lasting_attributes(value, attributes_of(value))
            cached = functools.cached_property if ours else ()
            yield {n: held[n] for n in sorted(held) if not isinstance(vars(kind).get(n), cached)}
            if not written_in_python(kind):
                yield _pickled(value)

    def _is_library_class(self, kind: type) -> bool:
        home = origins.home(kind)
        if not origins.is_ours(home) and hasattr(kind, "reset") and hasattr(kind, "step"):
            # An installed task is read like the user's own, who may have changed its constants.
            self._task_modules.add(home)
        found = getattr(sys.modules.get(home), kind.__name__, None) is kind
        known = _library(home) is not None and home not in self._task_modules
        return (known and found) or bool(kind.__flags__ & BUILT_IN_C)

    def _class(self, kind: type) -> Iterable[object]:
        if self._is_library_class(kind):
            return _library(origins.home(kind)), kind.__qualname__
        members = {
            name: member
            for name, member in vars(kind).items()
            if name not in _BOOKKEEPING
            and (not name.startswith("__") or hasattr(member, "__get__"))
        }
        return kind.__name__, type(kind), kind.__bases__, dict(sorted(members.items()))

    def _function(self, function: types.FunctionType) -> Iterator[object]:
        home, code = origins.home(function), function.__code__
        read, uses = dict(bytecode.references(function)), bytecode.uses(code)
        if (library := _library(home)) and home not in self._task_modules:
            yield library, code.co_qualname
            yield [read.get(name) for name in code.co_freevars], vars(function).get("__wrapped__")
            return
        if hiding := _HIDING.intersection(uses.globals).difference(read):
            raise Unreadable(f"a call of {min(hiding)} in {function.__qualname__}")
        for name, value in read.items():
            if name in uses.globals and isinstance(value, types.ModuleType):
                read[name] = _used_of(value, [chain for chain in uses.chains if chain[0] == name])
        yield from (code, read, _named(vars(function)))
        steps = [step for each in bytecode.nested(code) for step in bytecode.instructions(each)]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                yield _imported(step.argval, function.__globals__, names.argval, level.argval)


def _is_plain(items: Iterable[Any], depth: int = 3) -> bool:
    """Whether `repr` shows all of these, which is much quicker than reading each."""
    kinds = set(map(type, items)) - _PLAIN
    if not kinds or depth == 0 or not kinds <= {tuple, list}:
        return not kinds
    return _is_plain([i for item in items if type(item) in kinds for i in item], depth - 1)


def _named(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: namespace[name] for name in sorted(namespace) if not name.startswith("__")}


def _used_of(module: types.ModuleType, chains: list[list[str]]) -> object:
    """The attributes that code takes from a user's module, or all of it if it is passed around."""
    if any(len(chain) == 1 for chain in chains):
        return module
    taken = {(module.__name__, chain[1]) for chain in chains}
    if hiding := taken & _FINDING_MODULES:
        raise Unreadable(f"a use of {'.'.join(min(hiding))}")
    if _library(module.__name__):
        return (module, sys.argv[1:]) if ("sys", "argv") in taken else module
    return [getattr(module, chain[1], None) for chain in chains]


def _imported(name: str, namespace: dict[str, Any], names: Any, level: int) -> object:
    """The user's module that a function imports when it runs. A library is not loaded for this."""
    root = (namespace["__package__"] if level else name).partition(".")[0]
    if root in sys.modules:
        library = _library(root) is not None
    else:
        spec = importlib.util.find_spec(root)
        library = spec is None or origins.is_installed_file(spec.origin or "")
    return name if library else __import__(name, namespace, None, names or (), level)


def _library(name: str) -> str | None:
    """What stands for a module's code if it is installed or built. None for one that is read."""
    if origins.is_ours(name):
        return "mcframework"
    file = origins.file_of(name)
    if name == "__main__" or not (origins.is_installed(name) or file.endswith((".so", ".pyd"))):
        return None
    return f"{name} {_build(sys.modules.get(name.partition('.')[0]), file)}"


@functools.cache
def _build(package: types.ModuleType | None, file: str) -> str:
    """A version, and a digest, since a module may be edited and installed again under it."""
    # Python 3.15's own modules, and some packages, warn when they are asked.
    with warnings.catch_warnings(action="ignore"):
        version = getattr(package, "__version__", "")
    digest = hashlib.sha256(Path(file).read_bytes()).hexdigest() if Path(file).is_file() else ""
    return f"{version} {digest}"


def _seeded_by_the_system(value: object) -> bool:
    """Whether this is a generator whose state, being new in every process, defines nothing."""
    if isinstance(value, np.random.BitGenerator):
        entropy = getattr(value.seed_seq, "entropy", None)
        return isinstance(entropy, int) and entropy.bit_length() > 96
    if isinstance(value, np.random.RandomState):
        # Like Python's, NumPy's global generator is no component's own, though SciPy's hold it.
        shared = value is getattr(np.random.random, "__self__", None)
        return shared or _seeded_by_the_system(value._bit_generator)
    return value is random.random.__self__  # type: ignore[attr-defined]


def _pickled(value: Any) -> object:
    """What `pickle` would rebuild the value from."""
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        pieces = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        raise Unreadable(f"an object of the class {type(value).__name__}") from None
    if isinstance(pieces, str):
        return getattr(value, "__module__", None), pieces, getattr(value, "__wrapped__", None)
    return *pieces[:3], *(items and list(items) for items in pieces[3:5])
