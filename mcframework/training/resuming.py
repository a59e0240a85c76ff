"""Checks that a run can go on with a given environment and agent."""

from typing import Any

from mcframework._support.labels import alike, labels_of
from mcframework._support.roles import name_of
from mcframework.engine.snapshot import arrays_of
from mcframework.results import identity
from mcframework.results.fingerprint import is_fixed
from mcframework.results.result import Result
from mcframework.results.run import Run
from mcframework.results.settings import describe


def result_of(resume: object) -> Result | None:
    """The contents of what was passed as `resume`."""
    if resume is not None and not isinstance(resume, Run):
        raise TypeError(
            f"resume is {resume!r:.80}, which is not a Run. For a file, use load(path)."
        )
    return None if resume is None else resume._result


def check_fit(run: Run[object], env: Any, agent: Any, seed: int | None) -> None:
    """Refuse to resume `run` where its tables would mean something else."""
    if seed is not None and seed != run.seed:
        raise ValueError(
            f"seed is {seed}, but the run goes on with its own generator, from seed {run.seed}. "
            "Leave the seed out."
        )
    if agent.gamma != run.gamma:
        raise ValueError(
            f"The agent's gamma is {agent.gamma}, but the run's values are for gamma {run.gamma}. "
            "Use that gamma, or start a new run."
        )
    shape, size = run.counts.shape, (max(1, env.n_states), max(1, env.n_actions))
    if size != shape or not all(map(alike, labels_of(env), (run.state_labels, run.action_labels))):
        raise ValueError(
            f"The environment {name_of(env)} has {size[0]:,} states and {size[1]:,} actions, but "
            f"the run has {shape[0]:,} and {shape[1]:,}{', labelled otherwise' * (size == shape)}. "
            f"Resume with the run's own: {run.settings['environment']:.200}."
        )
    wanted = {name: (a.dtype, a.shape) for name, a in arrays_of(agent.initial(*shape))}
    held = {name: (a.dtype, a.shape) for name, a in run.memory.items()}
    # Only the default behaviour gives this table columns, and a run may go on with another.
    for name in sorted((wanted.keys() | held.keys()) - {"exploration.novelty"}):
        if wanted.get(name) != held.get(name):
            raise ValueError(
                f"The run's tables do not fit this agent and its estimator: `{name}` holds "
                f"{_contents(held.get(name))} in the run, and {_contents(wanted.get(name))} in the "
                f"agent. Resume with the run's own: {run.settings['agent']:.300}."
            )
    _check_same_question(run, env, agent)


def _check_same_question(run: Run[object], env: object, agent: object) -> None:
    """A prediction averages all its returns, so they must come from one policy in one task."""
    components = identity.components_of(env, agent)
    if "policy" not in components or not run._identity.comparable:
        return
    # An environment in Python may keep state, so a change in it proves nothing.
    compared = ["policy", *["environment"] * is_fixed(env)]
    found = identity.fingerprints_of({role: components[role] for role in compared})[0]
    known = run._identity.fingerprints
    changed = [role for role in found if role in known and found[role] not in known[role]]
    if run.compiled.get("environment") and run.settings["environment"] != describe(env):
        changed.append("environment")
    if changed:
        raise ValueError(
            f"The run estimated values for another {changed[0]}, so going on would average two "
            f"different things. Resume with the same {changed[0]}, or start a new run."
        )


def _contents(array: tuple[Any, tuple[int, ...]] | None) -> str:
    if array is None:
        return "nothing"
    dtype, shape = array
    sizes = (
        f"{n} ({dtype[n].itemsize} bytes)" if dtype[n].names else f"{n} ({dtype[n]})"
        for n in dtype.names or ()
    )
    return f"{shape} of {', '.join(sizes) or dtype}"
