"""A session that trains an agent, and the `Run` that it makes."""

from typing import Any, Generic

from mcframework._support import roles, validation
from mcframework._support.labels import labels_of
from mcframework._support.observing import observes_itself
from mcframework._support.records import Records
from mcframework.protocols import Layout
from mcframework.results.copies import copy_of, unchanged
from mcframework.results.fingerprint import is_fixed
from mcframework.results.identity import FROM_NOTHING, Identity, components_of
from mcframework.results.result import Result
from mcframework.results.run import Run
from mcframework.results.settings import describe
from mcframework.training import resuming
from mcframework.training.plan import Plan
from mcframework.training.setup import S, Setup, own_numbering
from mcframework.training.snapshots import Recorder


class Job(Generic[S]):
    """A session, with the checks before it and the run after it."""

    def __init__(
        self,
        kind: type[S],
        env: Any,
        agent: Any,
        plan: Plan,
        seed: int | None,
        resume: Run[object] | None = None,
    ) -> None:
        past = resuming.result_of(resume)
        self.setup = setup = Setup(env, seed, plan.max_steps, plan.start, past)
        roles.require(agent, "agent", "agent")
        validation.number(agent.gamma, f"{roles.name_of(agent)}'s gamma", 0, 1)
        if resume is not None:
            resuming.check_fit(resume, setup.env, agent, seed)
        self._env, self._copy, self._agent = env, copy_of(env), agent
        self._settings = {"agent": describe(agent), "environment": describe(env)}
        # A prediction's policy is read now if it might change, in case the run is resumed.
        policy = components_of(env, agent).get("policy")
        self._unfixed = {} if is_fixed(policy) else {"policy": policy}
        known = Identity(origins=[] if past else [FROM_NOTHING], steps=plan.totals.steps)
        self._identity = known.knowing(self._unfixed)
        self.session = setup.session(kind, agent, plan.engine)
        self.recorder = Recorder(self.session, plan.totals, plan.snapshots, past and past.history)

    def run(self, *, copy: bool) -> Run[Any]:
        """The run so far. Without `copy` it is valid only until the session goes on."""
        memory, snapshot = self.session.snapshot(copy=copy)
        env, estimates = self.setup.env, getattr(memory, "estimates", None)
        states, actions = labels_of(env)
        result = Result(
            snapshot,
            memory.q,
            memory.counts,
            estimates.array if isinstance(estimates, Records) else None,
            _state_values(self.session.agent, memory, self.setup.modelled),
            float(self._agent.gamma),
            self.setup.seed,
            self.setup.max_steps,
            self.session.compiled,
            states,
            actions,
            layout if isinstance(layout := getattr(env, "layout", None), Layout) else None,
            self._settings,
            states is None and observes_itself(env),
            self._identity.knowing(self._unfixed),
            self.recorder.history(memory.q.shape),
        )
        if copy:
            states, actions = labels_of(own_numbering(env, result))
            result = result._replace(state_labels=states, action_labels=actions)
        # An environment that its run changes keeps state, which `act` must go on seeing.
        stateless = self._copy is not self._env and unchanged(self._env, self._copy)
        return Run(result, self._copy if stateless else env, copy_of(self._agent))


def _state_values(agent: Any, memory: object, env: object) -> Any:
    if hasattr(agent, "state_values_in"):
        return agent.state_values_in(memory, env)
    return agent.state_values(memory) if hasattr(agent, "state_values") else None
