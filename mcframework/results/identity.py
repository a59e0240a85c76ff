"""What a run records of where it came from, so that no other call takes it for its own."""

import functools
import re
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mcframework.results.fingerprint import Unreadable, fingerprint

FROM_NOTHING = ""
"""The origin of a run that resumed no other."""


class Identity(NamedTuple):
    """Empty where nothing is known.

    Attributes:
        release: What the fingerprints depend on, besides the components. Empty until it is needed.
        fingerprints: For each of `components_of`, those that it had when the run began and when it
            was saved, which differ if it keeps state.
        origins: The fingerprints of the runs that this one goes on from, with these components.
        steps: The total of steps at which the call was to stop.
    """

    release: str = ""
    fingerprints: Mapping[str, Sequence[str]] = {}
    origins: Sequence[str] = ()
    steps: int | None = None

    @property
    def comparable(self) -> bool:
        """Whether its fingerprints were made as they are now. A patch release must keep them."""
        then, now = (re.sub(r"\.\d+(?=, Python)", "", text) for text in (self.release, release()))
        return then == now

    def knowing(self, components: Mapping[str, object]) -> "Identity":
        """The same, with the fingerprints that these components have now."""
        return self.extended(fingerprints_of(components)[0])

    def extended(self, fingerprints: Mapping[str, str]) -> "Identity":
        """The same, with these fingerprints too."""
        known = dict(self.fingerprints)
        for role, digest in fingerprints.items():
            known[role] = list(dict.fromkeys([*known.get(role, ()), digest]))
        return self._replace(fingerprints=known)


@functools.cache
def release() -> str:
    """The versions on which fingerprints depend."""
    from importlib.metadata import version

    python = ".".join(map(str, sys.version_info[:2]))
    return f"mcframework {version('mcframework-rl')}, Python {python}, NumPy {np.__version__}"


def components_of(env: object, agent: object) -> dict[str, object]:
    """What defines a run. The `"policy"` is the one whose values a prediction estimates."""
    components = {"agent": agent, "environment": env}
    if hasattr(agent, "state_values"):
        components["policy"] = getattr(agent, "target", getattr(agent, "policy", agent))
    return components


def fingerprints_of(components: Mapping[str, object]) -> tuple[dict[str, str], dict[str, str]]:
    """The fingerprint of each component that has one, and what stands in the way for the rest."""
    found, obstacles = {}, {}
    for role, component in components.items():
        try:
            found[role] = fingerprint(component)
        except Unreadable as obstacle:
            obstacles[role] = str(obstacle)
    return found, obstacles
