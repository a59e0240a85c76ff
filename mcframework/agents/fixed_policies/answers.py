"""Reads what a policy's function gives: an action, or the probabilities of several."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from mcframework._support import validation
from mcframework._support.labels import Listed, key
from mcframework.protocols import Labels

# The plain types come first, because testing for an abstract one takes ten times as long.
_NUMBERS = (float, int, np.bool_, numbers.Real)


def choices(chosen: Any, actions: Any, name: str, state: object) -> list[tuple[Any, float]]:
    """Each action that a function's answer may take in `state`, with its probability."""
    if isinstance(chosen, (int, str)):
        return [(chosen, 1.0)]
    if hasattr(chosen, "dropna"):
        chosen = chosen.dropna().to_dict()
    # An action may itself be a mapping, as it is in a Dict space.
    if not isinstance(chosen, (dict, Mapping)) or (actions and _is_action(chosen, actions)):
        return [(chosen, 1.0)]
    found, total = [], 0.0
    for action, given in chosen.items():
        probability = float(given) if isinstance(given, _NUMBERS) else math.nan
        total += probability if probability >= 0 else math.nan
        if probability:
            found.append((action, probability))
    if not abs(total - 1) <= validation.PROBABILITY_TOLERANCE:
        raise ValueError(
            f"{name} gives state {state!r:.200} the probabilities {[*chosen.values()]!r:.200}. "
            "Make them non-negative with sum 1."
        )
    return found


def column_of(action: Any, actions: Labels[Any] | None) -> int | None:
    """The column of an action, or None if it has none."""
    if actions is None:
        if type(action) is int:
            return action
        number: Any = key(action)
        whole = isinstance(number, _NUMBERS) and float(number).is_integer()
        return int(number) if whole else None
    try:
        return actions.number(action)
    except KeyError:
        return None


def _is_action(chosen: Mapping[Any, object], actions: Any) -> bool:
    if isinstance(actions, Listed):
        return actions.get(chosen) is not None
    return bool(chosen) and set(chosen) == set(getattr(actions, "keys", None) or ())
