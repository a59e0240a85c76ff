"""A progress bar that appears only for long work, and only where someone is watching."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

_QUIET_SECONDS = 1.0


@contextlib.contextmanager
def progress_bar(
    total: int | None, unit: str, show: bool = True
) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the amount done so far; `total` is None if unknown."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    began = time.monotonic()
    bar: Any = None

    def report(done: int) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(min(done, total or done) - bar.n)
        elif show and watched and time.monotonic() - began > _QUIET_SECONDS:
            from tqdm import tqdm

            scaled = (total or 1000) > 999
            bar = tqdm(total=total, initial=done, unit=f" {unit}", unit_scale=scaled, leave=False)

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()
