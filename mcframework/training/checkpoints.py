"""A checkpoint file: whether a call may go on from it, and keeping it up to date."""

import contextlib
import math
import time
from pathlib import Path

from mcframework.engine.session import time_limit
from mcframework.results import identity
from mcframework.results.fingerprint import fingerprint
from mcframework.results.identity import FROM_NOTHING, Identity
from mcframework.results.run import Run, load
from mcframework.results.settings import describe
from mcframework.training.plan import Plan
from mcframework.training.resuming import result_of

_ANOTHER, _UNSURE = "belongs to another run: ", "cannot be shown to be this run's: "


class Checkpoint:
    """The file of one call of `train`."""

    def __init__(self, path: Path, plan: Plan, env: object, agent: object) -> None:
        self._path, self._plan = path, plan
        self._components = identity.components_of(env, agent)
        if plan.start is not None:
            self._components["start"] = plan.start
        self._fingerprints, self._obstacles = identity.fingerprints_of(self._components)
        self._identity = Identity(identity.release())
        # The first chunk is tiny, so saving after it shows a bad path or label before work is done.
        self._saved_at = -math.inf

    def start(self, resume: Run[object] | None, seed: int | None) -> Run[object] | None:
        """The run to go on from. A file that another call wrote is refused, and left as it is."""
        origin = _origin(resume)
        known = Identity(identity.release(), origins=[origin], steps=self._plan.totals.steps)
        if self._path.exists():
            saved = load(self._path)
            past = saved._identity
            if resume is None or not _supersedes(resume, saved):
                self._check(saved, resume, seed)
                resume = saved
            # A file that says nothing of its components takes the word of the call that resumes it.
            if not past.fingerprints or not self._other_component(saved):
                origins = sorted({*past.origins, origin})
                known = known._replace(fingerprints=past.fingerprints, origins=origins)
        self._identity = known.extended(self._fingerprints)
        return resume

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._plan.checkpoint_seconds

    def stamped(self, run: Run[object]) -> Run[object]:
        """`run`, known by the components as they were and as they now are."""
        changeable = {} if all(run.compiled.values()) else self._components
        now = self._identity.knowing(changeable)
        return Run(run._result._replace(identity=now), run._env, run._agent)

    def save(self, run: Run[object]) -> Run[object]:
        (run := self.stamped(run)).save(self._path)
        self._saved_at = time.monotonic()
        return run

    def save_after_error(self, run: Run[object] | None) -> None:
        """Save `run`, or the file again, so that it knows components that stopped half way."""
        with contextlib.suppress(Exception):
            self.save(run or load(self._path))

    def _check(self, saved: Run[object], resume: Run[object] | None, seed: int | None) -> None:
        env, past = self._components["environment"], saved._identity
        limit = self._plan.max_steps or getattr(resume, "max_steps", None)
        wanted = {
            "seed": getattr(resume, "seed", saved.seed if seed is None else seed),
            "max_steps": time_limit(env, limit),
        }
        for name, value in wanted.items():
            if (held := getattr(saved, name)) != value:
                raise self._refusal(saved, f"{_ANOTHER}its {name} is {held}, not {value}")
        if reason := self._other_component(saved):
            raise self._refusal(saved, reason)
        if _origin(resume) not in past.origins:
            call = "`resume`" if resume else "nothing, as this call does"
            raise self._refusal(saved, f"{_ANOTHER}it did not begin from {call}")
        episodes, steps = (math.inf if total is None else total for total in self._plan.totals)
        # Only the episode that reaches a budget of steps may go past it.
        overshot = saved.steps > steps and (past.steps is None or past.steps > steps)
        if saved.episodes > episodes or overshot:
            raise self._refusal(saved, "is already past this budget")

    def _other_component(self, saved: Run[object]) -> str | None:
        """Why the components cannot be shown to be those of `saved`."""
        past = saved._identity
        known = past.fingerprints.get("start", [None])
        if "start" in self._obstacles or self._fingerprints.get("start") not in known:
            return f"{_ANOTHER}its episodes had another `start`"
        for role in ("agent", "environment"):
            if self._fingerprints.get(role) in past.fingerprints.get(role, ()):
                continue
            if role in self._obstacles:
                return f"{_UNSURE}the {role} holds {self._obstacles[role]}, which cannot be read"
            if not past.comparable:
                return f"{_UNSURE}it was saved with {past.release}"
            held, text = saved.settings[role], describe(self._components[role])
            if held != text:
                return f"{_ANOTHER}its {role} is {held}, not {text}"
            if not past.fingerprints.get(role):
                return f"{_UNSURE}it does not record the whole of its {role}"
            return f"{_ANOTHER}its {role}, {held}, had other code or data"
        return None

    def _refusal(self, saved: Run[object], reason: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self._path} {reason}. Choose another path. Or, to go on from its "
            f"{saved.episodes:,} episodes and {saved.steps:,} steps anyway, pass `train` "
            "resume=load(path) and the budget that remains."
        )


def _origin(run: Run[object] | None) -> str:
    if (result := result_of(run)) is None:
        return FROM_NOTHING
    snapshot = result.snapshot
    return fingerprint((sorted(snapshot.memory.items()), snapshot.curve, snapshot.generator))


def _supersedes(resume: Run[object], saved: Run[object]) -> bool:
    """Whether `resume` is the file's run, or that same run further on, so that nothing is lost."""
    ours, theirs = resume._identity, saved._identity
    same = all(
        {*ours.fingerprints.get(role, ())} & {*theirs.fingerprints.get(role, ())}
        for role in ("agent", "environment")
    )
    same &= ours.fingerprints.get("start") == theirs.fingerprints.get("start")
    same &= bool({*ours.origins} & {*theirs.origins}) and resume.episodes >= saved.episodes
    same &= (resume.seed, resume.max_steps) == (saved.seed, saved.max_steps)
    return same or _origin(resume) == _origin(saved)
