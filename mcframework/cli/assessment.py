"""How good a run's greedy policy is: exactly where there is a model, and else by sampling."""

import functools
from typing import Any, NamedTuple

import numpy as np

import mcframework as mc
from mcframework._support.records import read_only
from mcframework._support.roles import has_model
from mcframework.engine.program import Engine

_SAMPLED_STEPS, _PILOT_EPISODES, _MOST_EPISODES = 20_000, 5, 5_000


def assess(env: Any, run: mc.Run[object], engine: Engine) -> dict[str, Any]:
    """The `value` of the greedy policy and the `optimum`, each None if there is none."""
    return _exact(env.model(), run) if has_model(env) else _sampled(env, run, engine)


def _exact(model: mc.TabularMDP, run: mc.Run[object]) -> dict[str, Any]:
    values, notes = dict[str, float | None](), []
    for name, policy in (("value", run.greedy_policy), ("optimum", None)):
        try:
            values[name] = mc.solve(model, gamma=run.gamma, policy=policy).start_value
        except ValueError as error:
            # At γ 1 a policy that never ends has no value, which is a result and not a failure.
            values[name] = None
            notes.append(str(error).replace("solve's policy", "The greedy policy"))
    return {"evaluation": "exact", **values, "notes": notes}


class _GreedyAmongLegal(NamedTuple):
    """Unlike `greedy_policy`, it suits a row that is new, or that hides which actions are legal."""

    q: mc.FloatArray

    def probabilities(self, actions: mc.ActionValues, out: mc.FloatArray, /) -> None:
        q = self.q[actions.state][actions.ids]
        best = q == q.max()
        out[:] = best / best.sum()


def _sampled(env: Any, run: mc.Run[object], engine: Engine) -> dict[str, Any]:
    by_row = _GreedyAmongLegal(read_only(np.where(run.counts > 0, run.q, -np.inf)))
    play = functools.partial(
        mc.evaluate,
        env,
        run.act if isinstance(env, mc.Simulator) else by_row,
        gamma=run.gamma,
        # The run's own seed would replay the luck that it learned from.
        seed=run.seed + 1,
        max_steps=run.max_steps,
        engine=engine,
    )
    # A greedy policy may loop until it is truncated, so a few episodes show how many to afford.
    result = play(episodes=_PILOT_EPISODES)
    length = max(run.steps / run.episodes, result.truncated * run.max_steps)
    episodes = min(int(_SAMPLED_STEPS / length), _MOST_EPISODES)
    if episodes > _PILOT_EPISODES:
        result = play(episodes=episodes)
    return {
        "evaluation": "sampled",
        "value": result.value,
        "optimum": None,
        "interval": result.interval,
        "evaluation_episodes": result.episodes,
        "truncated": result.truncated,
        "notes": list(result.notes),
    }
