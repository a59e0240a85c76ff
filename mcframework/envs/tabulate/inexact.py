"""Why a task has no exact model, and the line of its code that is the cause."""

import functools
import linecache
import os
import sys
from types import FrameType

from mcframework._support import origins

SAMPLE_INSTEAD = "or else sample the task with `train` and `evaluate`"


class Inexact(BaseException):
    """Why no exact model can be given. It passes through the task's `except Exception`."""


class Escaped(Inexact):
    """The task drew from a generator that has no stand-in."""

    def __init__(self, where: str) -> None:
        super().__init__(
            f"a draw escaped at {where}: its generator cannot be followed. Draw from "
            "`np.random.default_rng()` kept in an attribute, from `np.random` or from `random`."
        )


def unrepeatable() -> Inexact:
    """The error for a call that went another way on the same draws."""
    return Inexact(
        "it did not repeat itself from the same state with the same draws. So a draw escaped, or "
        "it reads something outside its attributes, such as the clock, a file or a cache. Draw "
        "only from NumPy or `random`, and keep its state in attributes."
    )


def unsaved(name: str, problem: str) -> Inexact:
    """The error for state that cannot be put back."""
    return Inexact(
        f"`{name}` {problem}, whose state cannot be saved and put back. Use numbers, lists or "
        f"arrays instead, or pass ignore=[{name!r}] if it does not affect the task."
    )


@functools.cache
def is_tasks(module: str) -> bool:
    """Whether a module may hold the task's own code. Libraries keep none of a task's state."""
    bundled = module.startswith(("gymnasium.envs.", "gym.envs."))
    return not module.endswith(".registration") if bundled else origins.is_users(module)


def in_task(frame: FrameType) -> bool:
    """Whether `frame` runs the task's own code."""
    return is_tasks(frame.f_globals.get("__name__", ""))


def users_frame(frame: FrameType) -> tuple[str, int]:
    """The file and line of the task's innermost code, at `frame`."""
    while frame.f_back and not in_task(frame):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def users_line(where: tuple[str, int] | None = None) -> str:
    """`users_frame` in words, by default for the present moment."""
    file, line = where or users_frame(sys._getframe())
    code = linecache.getline(file, line).strip()
    return f"line {line} of {os.path.basename(file)}" + (f" (`{code}`)" if code else "")
