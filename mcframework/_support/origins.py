"""Whose code something is: ours, a well-known library's, another installed package's, or a user's.

Each function takes a function, a class, a module, a frame, or the name of a module.
"""

import functools
import inspect
import sys
import warnings
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import TypeAlias

from mcframework._support.objects import HEAP_TYPE

Code: TypeAlias = FunctionType | type | ModuleType | FrameType | str

_LIBRARIES = {"attr", "attrs", "gym", "gymnasium", "matplotlib", "numba", "numpy", "pandas"}
_LIBRARIES |= {"pygame", "_pytest", "scipy", "torch"}
_STANDARD = Path(functools.__file__).parent


def home(code: Code) -> str:
    """The name of the module in which it was written."""
    if isinstance(code, str):
        return code
    if isinstance(code, type):
        return str(code.__module__)
    if isinstance(code, FunctionType):
        # Its `__module__` may have been rewritten by a decorator.
        return str(code.__globals__.get("__name__", ""))
    if isinstance(code, FrameType):
        return str(code.f_globals.get("__name__", ""))
    return str(vars(code).get("__name__", ""))


def is_ours(code: Code) -> bool:
    """Whether it belongs to this package, whose code cannot change while it runs."""
    return home(code).partition(".")[0] == "mcframework"


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and is_ours(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def is_library(code: Code) -> bool:
    """Whether it is Python's own or a well-known library's, and so needs no looking into."""
    package = home(code).partition(".")[0]
    if isinstance(code, type) and package in ("abc", "builtins", "types"):
        # A class made by `exec` or by a factory only claims to be from there.
        return not code.__flags__ & HEAP_TYPE or code.__name__ in vars(sys.modules[package])
    if package in sys.stdlib_module_names:
        # A user's own `queue.py` or `code.py` takes the place of Python's.
        return package not in sys.modules or is_installed(package)
    return package in _LIBRARIES


def is_users(code: Code) -> bool:
    """Whether it is neither ours nor a well-known library's. It may still be installed."""
    return not (is_ours(code) or is_library(code))


def is_installed(code: Code) -> bool:
    """Whether it came with Python or with any installed package."""
    return is_installed_file(file_of(code))


def file_of(code: Code) -> str:
    """Where its module was loaded from: a path, "built-in", "frozen", or "" if unknown."""
    name = home(code)
    # In a worker or under a profiler, `__main__` is not the script that the code came from.
    spec = None if name == "__main__" else getattr(sys.modules.get(name), "__spec__", None)
    return getattr(spec, "origin", None) or ""


@functools.cache
def is_installed_file(file: str) -> bool:
    """As `is_installed`, for what `file_of` gives."""
    path = Path(file)
    packaged = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    standard = path.is_relative_to(_STANDARD) or path.parent.name == "DLLs"
    return packaged or standard or file in ("built-in", "frozen")
