"""Says when a run cannot be repeated, because it drew from a generator that is not its own."""

import contextlib
import warnings
from collections.abc import Iterator

from mcframework.envs.gym.global_draws import global_states
from mcframework.envs.gym.stepped import GymEnvironment


@contextlib.contextmanager
def reported(env: object, in_python: bool) -> Iterator[None]:
    """Watch the global generators. Compiled code never uses them, and Gymnasium's adapter looks."""
    before = global_states() if in_python and not isinstance(env, GymEnvironment) else None
    yield
    if before and (moved := [name for name, now in global_states().items() if now != before[name]]):
        warnings.warn(
            f"This run drew from the global {' and '.join(moved)}, which its seed does not "
            "control, so it cannot be repeated. In the task, draw from the `rng` that is passed "
            "in; in a policy, return {action: probability}.",
            stacklevel=1,
        )
