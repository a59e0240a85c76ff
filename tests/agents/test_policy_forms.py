"""Every form of policy, on every kind of environment, through every entry point."""

import functools
import io
import itertools
import random
from typing import NamedTuple

import attrs
import gymnasium
import numpy as np
import pandas as pd
import pytest

import mcframework as mc

S, A, GAMMA = 4, 2, 0.9
GENERATOR = np.random.default_rng(12)
NEXT = GENERATOR.integers(S, size=(S, A, 2))
REWARD = GENERATOR.normal(size=(S, A)) + 3 * np.eye(A)[[0, 1, 1, 0]]
ENDING = 0.4
CHOSEN = [0, 1, 1, 0]
MIXED = 0.25 + 0.5 * np.eye(A)[CHOSEN]
UNIFORM = np.full((S, A), 0.5)


def exact(table):
    moves = sum(np.eye(S)[NEXT[..., i]] for i in range(2)) * (1 - ENDING) / 2
    chain = np.einsum("sa,sat->st", table, moves)
    return np.linalg.solve(np.eye(S) - GAMMA * chain, (table * REWARD).sum(axis=1))[0]


def move(row, column, rng):
    return int(NEXT[row, column, rng.integers(2)]), REWARD[row, column], rng.random() < ENDING


def outcomes(states=range(S), actions=range(A)):
    return [
        (states[s], actions[a], p / 2, states[NEXT[s, a, i]], REWARD[s, a], ended)
        for s, a, i in np.ndindex(S, A, 2)
        for p, ended in ((ENDING, True), (1 - ENDING, False))
    ]


@attrs.frozen
class Own:
    states: tuple
    n_states = S
    n_actions = A

    def reset(self, rng):
        return self.states[0]

    def observe(self, state):
        return self.states.index(state)

    def step(self, state, action, rng):
        row, reward, ended = move(self.observe(state), action, rng)
        return mc.Step(self.states[row], reward, ended)

    def model(self):
        return mc.TabularMDP.from_outcomes(outcomes(), start=0)


class Named(Own):
    state_labels = ("low", "fair", "good", "high")
    action_labels = ("wait", "act")


class Stepped(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(S, start=1)
    action_space = gymnasium.spaces.Discrete(A, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row = 0
        return 1, {}

    def step(self, action):
        self.row, reward, ended = move(self.row, action + 1, self.np_random)
        return self.row + 1, reward, ended, False, {}


def simulator(states, actions):
    def step(state, action, rng):
        row, reward, ended = move(states.index(state), actions.index(action), rng)
        return states[row], reward, ended

    return mc.Simulator(lambda rng: states[0], step, actions)


class Kind(NamedTuple):
    env: object
    states: tuple
    actions: tuple = (0, 1)


PAIRS = ((1, 0), (0, 0), (0, 1), (1, 1))
KINDS = {
    "rows": Kind(mc.TabularMDP.from_outcomes(outcomes(), start=0), (0, 1, 2, 3)),
    "shifted": Kind(Own((-1, 0, 1, 2)), (-1, 0, 1, 2)),
    "permuted": Kind(Own((1, 0, 3, 2)), (1, 0, 3, 2)),
    "tuples": Kind(Own(PAIRS), PAIRS),
    "labels": Kind(Named((5, 6, 7, 8)), Named.state_labels, Named.action_labels),
    "model": Kind(mc.TabularMDP.from_outcomes(outcomes(PAIRS, "ab"), PAIRS[0]), PAIRS, ("a", "b")),
    "gymnasium": Kind(mc.from_gymnasium(Stepped()), (1, 2, 3, 4), (-1, 0)),
    "simulator": Kind(simulator((1, 0, 3, 2), (1, 0)), (1, 0, 3, 2), (1, 0)),
}


def in_rows(kind, table):
    """`table`, in the order in which the environment numbers its states."""
    labels = getattr(kind.env, "state_labels", None)
    if not isinstance(kind.env, mc.TabularMDP) or labels is None:
        return table
    states = map(labels.label, range(len(labels)))
    return np.array([table[kind.states.index(s) if s in kind.states else 0] for s in states])


class ByRow(NamedTuple):
    table: np.ndarray

    def probabilities(self, actions, out):
        out[:] = self.table[actions.state, actions.ids]


def forms(kind):
    """Each form of policy, with the table that it stands for."""
    chosen = {kind.states[s]: kind.actions[CHOSEN[s]] for s in (2, 0, 3, 1)}
    mixed = {kind.states[s]: dict(zip(kind.actions, MIXED[s], strict=True)) for s in (3, 1, 0, 2)}
    certain, calls = np.eye(A)[CHOSEN], []
    return {
        "table": (in_rows(kind, MIXED), MIXED),
        "actions": (in_rows(kind, np.array(CHOSEN)), certain),
        "function": (lambda state: chosen[state], certain),
        "mixing function": (lambda state: mixed[state], MIXED),
        "counting function": (lambda state: calls.append(state) or chosen[state], certain),
        "mapping": (chosen, certain),
        "mixing mapping": (mixed, MIXED),
        "series": (pd.Series(chosen), certain),
        "frame": (pd.DataFrame.from_dict(mixed, "index").iloc[:, ::-1], MIXED),
        "policy": (ByRow(in_rows(kind, MIXED)), MIXED),
        "uniform": (mc.EpsilonGreedy(1), UNIFORM),
    }


@attrs.frozen
class Forwarding:
    inner: object
    gamma = GAMMA
    python_only = "it is a test"

    def initial(self, n_states, n_actions):
        return self.inner.initial(n_states, n_actions)

    def probabilities(self, actions, out):
        self.inner.probabilities(actions, out)

    def learn(self, memory, episode):
        self.inner.learn(memory, episode)

    def state_values(self, memory):
        return self.inner.state_values(memory)


PLAY = {"episodes": 400, "seed": 0, "engine": "python"}


def from_interval(result):
    return result.value, (result.interval[1] - result.interval[0]) / 4


def predicted(kind, agent):
    run = mc.train(kind.env, agent, **PLAY)
    frame = run.to_frame()
    row = frame[[v == run.value(kind.states[0]) for v in frame["v"]]].iloc[0]
    return row["v"], row["standard_error"]


def collected(kind, policy):
    log = mc.collect(kind.env, policy, **PLAY)
    assert set(log["state"]) <= set(kind.states)
    assert set(log["action"]) <= set(kind.actions)
    returns = (log["reward"] * GAMMA ** log["step"]).groupby(log["episode"]).sum()
    return returns.mean(), returns.sem()


def through_csv(log):
    return pd.read_csv(io.StringIO(log.to_csv(index=False)))


def through_parquet(log):
    return pd.read_parquet(io.BytesIO(log.to_parquet()))


def off_policy(target):
    return mc.OffPolicyPrediction(target, mc.EpsilonGreedy(1), gamma=GAMMA)


ENTRIES = {
    "evaluate": lambda k, p: from_interval(mc.evaluate(k.env, p, gamma=GAMMA, **PLAY)),
    "collect": collected,
    "solve": lambda k, p: (mc.solve(k.env, gamma=GAMMA, policy=p).start_value, 1e-12),
    "prediction": lambda k, p: predicted(k, mc.MonteCarloPrediction(p, gamma=GAMMA)),
    "wrapped": lambda k, p: predicted(k, Forwarding(mc.MonteCarloPrediction(p, gamma=GAMMA))),
    "behaviour": lambda k, p: predicted(k, mc.OffPolicyPrediction(p, p, gamma=GAMMA)),
}
BY_ROW = ("table", "actions", "policy")


@pytest.mark.parametrize(("name", "entry"), list(itertools.product(KINDS, ENTRIES)))
def test_every_form_has_its_exact_value(name, entry):
    kind = KINDS[name]
    if entry == "solve" and name in ("gymnasium", "simulator"):
        kind = kind._replace(env=mc.tabulate(kind.env))
    for form, (policy, table) in forms(kind).items():
        if isinstance(kind.env, mc.Simulator) and form in BY_ROW:
            if form != "policy" and entry != "wrapped":
                with pytest.raises(TypeError, match="numbers its states afresh"):
                    ENTRIES[entry](kind, policy)
        elif entry == "solve" and type(kind.env) is Own and form not in (*BY_ROW, "uniform"):
            with pytest.raises(TypeError, match=r"which state each stands for.*tabulate\(env\)"):
                ENTRIES[entry](kind, policy)
            solution = mc.solve(mc.tabulate(kind.env), gamma=GAMMA, policy=policy)
            assert solution.start_value == pytest.approx(exact(table))
        else:
            value, error = ENTRIES[entry](kind, policy)
            assert abs(value - exact(table)) < 4 * error < 2, form


def importance_sampled(log, kind, table):
    """Weighted importance sampling, written out."""
    pairs = zip(log["state"], log["action"], strict=True)
    wanted = [table[kind.states.index(s), kind.actions.index(a)] for s, a in pairs]
    weights = (wanted / log["propensity"]).groupby(log["episode"]).prod()
    returns = (log["reward"] * GAMMA ** log["step"]).groupby(log["episode"]).sum()
    return np.average(returns, weights=weights)


@pytest.mark.parametrize("name", KINDS)
def test_a_log_and_a_live_run_suit_every_form_of_target(name):
    kind = KINDS[name]
    log = mc.collect(kind.env, mc.EpsilonGreedy(1), **PLAY)
    copies = {"same": log, "parquet": through_parquet(log), "csv": through_csv(log)}
    for form, (policy, table) in forms(kind).items():
        if name == "simulator" and form in (*BY_ROW, "uniform"):
            continue
        wanted = pytest.approx(importance_sampled(log, kind, table))
        for how, copy in copies.items():
            if how == "csv" and form in ("policy", "uniform"):
                with pytest.raises(TypeError, match="does not say which they are"):
                    mc.evaluate_log(copy, policy, gamma=GAMMA)
            else:
                assert mc.evaluate_log(copy, policy, gamma=GAMMA, engine="python").value == wanted
    # The same seed plays the same episodes, so each form must give what its table gives.
    runs = {}
    for form, (policy, table) in forms(kind).items():
        if name != "simulator" or form not in BY_ROW:
            for wrap in (lambda agent: agent, Forwarding):
                run = mc.train(kind.env, wrap(off_policy(policy)), **PLAY | {"episodes": 60})
                value = run.value(kind.states[0])
                assert runs.setdefault(table.tobytes(), value) == pytest.approx(value), form
    assert len(set(runs.values())) == 3


def test_the_policies_differ_by_more_than_the_tolerance():
    values = [exact(table) for table in (np.eye(A)[CHOSEN], MIXED, UNIFORM)]
    assert min(-np.diff(values)) > 1


@attrs.frozen
class Alternating:
    """The row hides the time. The action that pays is the time's parity."""

    n_states = 1
    n_actions = 2

    def reset(self, rng):
        return (0, 0.5)

    def observe(self, state):
        return 0

    def step(self, state, action, rng):
        return mc.Step((state[0] + 1, 0.5), float(action == state[0] % 2), state[0] == 5)


def parity(state):
    return state[0] % 2


@pytest.mark.parametrize("engine", ["compiled", "python"])
def test_a_function_sees_what_the_row_hides(engine):
    assert mc.evaluate(Alternating(), parity, gamma=1, episodes=5, engine=engine).value == 6


def test_a_function_that_does_not_compile_still_sees_the_state():
    def policy(state):
        return {state[0] % 2: 1.0}

    mapping, calls = {(time, 0.5): time % 2 for time in range(6)}, []
    for given, compiled in (
        (policy, True),
        (mapping, True),
        (lambda state: calls.append(state) or policy(state), False),
    ):
        run = mc.train(Alternating(), mc.MonteCarloPrediction(given, gamma=1), episodes=5)
        assert (run.v[0], run.compiled["environment"]) == (6, compiled)
    assert len(calls) == 30
    agent = mc.OffPolicyPrediction(policy, mc.EpsilonGreedy(1), gamma=1)
    assert mc.train(Alternating(), agent, episodes=1000, seed=0, engine="python").v[0] == 6


def test_remembered_answers_tell_apart_the_states_of_one_row():
    class Spread(Alternating):
        n_states = 2

        def reset(self, rng):
            return (int(rng.integers(-3, 3)), 0)

        def observe(self, state):
            return state[0] // 2 % 2

        def step(self, state, action, rng):
            return mc.Step((state[0] + 1, 0), float(action == state[0] % 2), state[0] == 5)

    mapping, options = (
        {(n, 0): n % 2 for n in range(-3, 6)},
        {"gamma": 1, "episodes": 50, "seed": 0},
    )
    returns = mc.evaluate(Spread(), mapping, **options).returns
    assert set(returns) == set(range(4, 10))
    assert (returns == mc.evaluate(Spread(), parity, engine="python", **options).returns).all()
    del mapping[4, 0]
    with pytest.raises(ValueError, match=r"does not cover the state \(4, 0\)"):
        mc.evaluate(Spread(), mapping, **options)


def test_a_tabulated_model_cannot_show_what_the_row_hides():
    class Coin(Alternating):
        def reset(self, rng):
            return int(rng.integers(2))

        def step(self, state, action, rng):
            return mc.Step(state, action, True)

    with pytest.raises(ValueError, match="share a row"):
        mc.evaluate(mc.tabulate(Coin()), lambda coin: coin, gamma=1)


def test_the_advice_for_long_frames_works():
    env = KINDS["model"].env
    best = mc.solve(env, gamma=GAMMA)
    frame = best.to_frame()
    series = frame.set_index(["state", "action"])["probability"]
    taken = frame[frame["greedy"]]
    for policy, advice, followed in (
        (series, "unstack", series.unstack()),
        (frame, "pivot", frame.pivot(index="state", columns="action", values="probability")),
        (series, "unstack", lambda state: series.unstack().loc[[state]].iloc[0]),
        (taken, "set_index", taken.set_index("state")["action"]),
    ):
        with pytest.raises(ValueError, match=advice):
            mc.solve(env, gamma=GAMMA, policy=policy)
        assert mc.solve(env, gamma=GAMMA, policy=followed).v == pytest.approx(best.v)


def test_a_log_holds_what_the_row_hides():
    log = mc.collect(Alternating(), parity, episodes=2, max_steps=2, engine="python")
    assert log["state"].tolist() == [(0, 0.5), (1, 0.5)] * 2
    assert log["next_state"].tolist() == [(1, 0.5), (2, 0.5)] * 2
    assert log["truncated"].tolist() == [False, True] * 2
    assert log["state_row"].tolist() == [0] * 4
    assert not log["terminated"].any()


def test_a_function_that_draws_is_asked_at_every_step():
    stay = mc.TabularMDP.from_outcomes([(0, 0, 1, 0, 0, False), (0, 1, 1, 0, 1, False)], 0)
    turns = itertools.cycle([0, 1])
    log = mc.collect(stay, lambda state: next(turns), episodes=1, max_steps=6, engine="python")
    assert log["action"].tolist() == [0, 1] * 3
    assert log["propensity"].isna().all()
    draws = random.Random(0)
    with pytest.raises(ValueError, match="two different answers"):
        mc.solve(stay, gamma=0.5, policy=lambda state: int(draws.random() < 0.1))


@pytest.mark.parametrize("name", KINDS)
def test_act_is_a_policy(name):
    env = KINDS[name].env
    run = mc.train(env, mc.OffPolicyControl(gamma=GAMMA), episodes=500, seed=0, engine="python")
    kind = KINDS[name]
    table = np.eye(A)[[kind.actions.index(run.act(state)) for state in kind.states]]
    value, error = ENTRIES["evaluate"](kind, run.act)
    assert abs(value - exact(table)) < 4 * error
    if hasattr(env, "model"):
        best = mc.solve(env, gamma=GAMMA)
        assert mc.solve(env, gamma=GAMMA, policy=run.act).start_value == pytest.approx(exact(table))
        assert mc.solve(env, gamma=GAMMA, policy=best.act).v == pytest.approx(best.v)


def test_act_and_constant_probabilities_compile():
    kind = KINDS["tuples"]
    for policy in (
        mc.solve(kind.env, gamma=GAMMA).act,
        lambda state: {0: 0.25, 1: 0.75} if state[0] else {1: 0.5, 0: 0.5},
    ):
        options = {"gamma": GAMMA, "episodes": 50, "seed": 0}
        compiled = mc.evaluate(kind.env, policy, engine="compiled", **options)
        assert compiled.value == mc.evaluate(kind.env, policy, engine="python", **options).value


def test_a_function_need_not_cover_states_that_it_never_reaches():
    line = mc.envs.GridWorld("..SG")
    solution = mc.solve(line, gamma=1, policy={2: 3})
    assert np.array_equal(solution.v, [np.nan, np.nan, 1, 0], equal_nan=True)
    assert mc.evaluate(line, {2: 3}, gamma=1, episodes=3, engine="python").value == 1
    for call in (mc.solve, functools.partial(mc.evaluate, engine="python")):
        with pytest.raises(ValueError, match="does not cover the state 1"):
            call(line, gamma=1, policy={2: 2})
        with pytest.raises(ValueError, match=r"action 'up' in state 2.*one of \[0, 1, 2, 3\]"):
            call(line, gamma=1, policy=lambda state: "up")
        with pytest.raises(ValueError, match=r"state 2 the probabilities \[0.5\]"):
            call(line, gamma=1, policy=lambda state: {3: 0.5})
    with pytest.raises(TypeError, match="take only the state"):
        mc.evaluate(line, lambda state, rng: 3, gamma=1)
    with pytest.raises(ValueError, match="lists 2 twice"):
        mc.solve(line, gamma=1, policy=pd.Series([3, 2], [2, 2]))


@attrs.frozen
class Dithering:
    epsilon: float

    def probabilities(self, actions, out):
        out[:] = self.epsilon / len(out)
        out[np.argmax(actions.values)] += 1 - self.epsilon


@pytest.mark.parametrize(
    "policy", [mc.Greedy(), mc.EpsilonGreedy(0.1), mc.Softmax(1), mc.UCB(1), Dithering(0.5)]
)
def test_a_policy_that_needs_values_is_refused(policy):
    kind = KINDS["rows"]
    for entry in ENTRIES.values():
        with pytest.raises(ValueError, match=r"run\.greedy_policy"):
            entry(kind, policy)


def test_a_policy_that_reads_values_to_no_effect_is_accepted():
    result = mc.evaluate(KINDS["rows"].env, Dithering(1), gamma=GAMMA, seed=0, engine="compiled")
    value, error = from_interval(result)
    assert abs(value - exact(UNIFORM)) < 4 * error


def test_an_agent_in_place_of_a_policy():
    with pytest.raises(TypeError, match=r"is the agent QLearning.*Train it, and give `run\.act`"):
        mc.evaluate(mc.envs.GridWorld(), mc.QLearning(gamma=0.9), gamma=0.9)
