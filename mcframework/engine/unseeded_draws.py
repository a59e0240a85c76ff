"""Says when a run cannot be repeated, because it drew from a generator that is not its own."""

from collections.abc import Iterator

from mcframework._support.origins import warn_caller
from mcframework.envs.gym.global_draws import global_states


def watched(chunks: Iterator[None]) -> Iterator[None]:
    """The same run, followed by a warning if a global generator has moved."""
    before = global_states()
    yield from chunks
    if moved := [name for name, now in global_states().items() if now != before[name]]:
        warn_caller(
            f"This run drew from the global {' and '.join(moved)}, which its seed does not "
            "control, so it cannot be repeated. In the task, draw from the `rng` that is passed "
            "in; in a policy, return {action: probability}."
        )
