"""Whether an environment numbers its states and actions as a saved run's own did."""

from typing import Any

from mcframework._support import roles
from mcframework._support.labels import alike, labels_of
from mcframework._support.observing import observes_itself
from mcframework.agents.fixed_policies.function import keeps_no_state
from mcframework.results.migration import spellings
from mcframework.results.result import Result
from mcframework.results.settings import describe


def require_fit(result: Result, env: Any) -> None:
    """Refuse an environment that would send the run's look-ups to the wrong entries."""
    if result.state_labels is None:
        roles.require(env, "environment", "load's env")
    if difference := _difference(result, env):
        raise ValueError(
            f"env is {describe(env):.200}, which {difference}. Pass the run's own: "
            f"{result.settings['environment']:.200}. To go on learning in this one, leave env out "
            "and pass the run to `train` as resume."
        )


def _difference(result: Result, env: Any) -> str | None:
    labelled = result.state_labels is not None
    if hasattr(env, "renumbered") or not hasattr(env, "n_states"):
        return None if labelled else "numbers its states afresh in each run"
    shape, size = result.counts.shape, (env.n_states, env.n_actions)
    if size != shape:
        return f"has {size[0]:,} states and {size[1]:,} actions, not {shape[0]:,} and {shape[1]:,}"
    pairs = zip(labels_of(env), (result.state_labels, result.action_labels), strict=True)
    if not all(own is None or alike(own, saved) for own, saved in pairs):
        return "labels its states or actions otherwise"
    cells = getattr(getattr(env, "layout", None), "cells", None)
    if cells and result.layout and len(cells) != len(result.layout.cells):
        return "has a grid of another shape"
    if labelled or (result.rows_are_states and observes_itself(env)):
        return None
    # The rows come from `observe`, which may read any setting. One that keeps state proves nothing.
    if describe(env) not in spellings(result.settings["environment"]) and keeps_no_state(env):
        return "has other settings, and so may give a state another row"
    return None
