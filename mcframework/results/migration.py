"""Brings what an earlier release saved up to the present format."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcframework._support.records import Records
from mcframework.agents.exploration import Exploration
from mcframework.engine.snapshot import arrays_of
from mcframework.results.identity import FROM_NOTHING
from mcframework.statistics.sums import Sums

_FORMER_DEFAULT = (
    "behaviour=EpsilonGreedy(epsilon=PolynomialDecay(scale=1000.0, power=0.5, start=1.0), "
    "clock='visits')"
)


def upgrade(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
    """Change a file's header and arrays, in place, into what this release would have saved."""
    if header["version"] < 2:
        _from_version_1(header, arrays)


def spellings(settings: str) -> set[str]:
    """A saved component's text as it would now be written, with either default behaviour."""
    # Format 1 had digests in its texts.
    settings = re.sub(r" [0-9a-f]{8}(?=>)|#[0-9a-f]{8}\b", "", settings)
    return {settings, settings.replace(_FORMER_DEFAULT, "behaviour=None")}


def _from_version_1(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
    """Releases 0.1.0 and 0.2.0 recorded no fingerprints."""
    header["identity"] = {"release": "an earlier release", "origins": [FROM_NOTHING]}
    if {"memory/tables.q", "memory/log_largest", "memory/target"} <= arrays.keys():
        # OffPolicyControl did not explore deeply yet, so on resuming everything is novel to it.
        blank = Exploration.create(len(arrays["q"]), 0)
        arrays |= dict(arrays_of(blank, "memory/exploration"))
    for name, old in list(arrays.items()):
        if name.startswith("memory/") and "rrrr" in (old.dtype.names or ()):
            arrays[name] = _with_unknown_skew(old)
            arrays[name.removesuffix("spreads") + "tail_reward"] = np.zeros(1)


def _with_unknown_skew(old: NDArray[np.void]) -> NDArray[np.void]:
    """A prediction's sums. The skew of its earlier episodes is lost, so a bound will serve."""
    new = Records(Sums(), old.shape).array
    for name in set(Sums._fields) & set(old.dtype.names or ()):
        new[name] = old[name]
    new["rgg"][old["r"] > 0] = np.nan
    return new
