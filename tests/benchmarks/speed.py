"""Steps a second, and ratios of them. Each function yields the rows of a table."""

import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np

import baselines
import mcframework as mc
import tasks
from tasks import GAMMA, STANDARD, textbook, training
from timing import command, rate, seconds

CORE = ("grid", "FrozenLake8x8", "Taxi", "Blackjack")


def fused(env):
    """The speed of the fused loop, with whichever of its two samplers suits the task."""
    model, limit = env.model(), getattr(env, "max_steps", None) or 10_000

    def work(loop, tables):
        sizes = (env.n_states, env.n_actions, limit)
        return lambda budget: loop(tables, *sizes, budget, np.random.default_rng(0))[0]

    return max(
        rate(work(baselines.fused_table, baselines.fused_tables(model))),
        rate(work(baselines.fused_alias, baselines.alias_tables(model))),
    )


def by_the_book(env):
    limit = getattr(env, "max_steps", None) or 10_000
    return lambda budget: baselines.textbook(env, limit, budget, np.random.default_rng(0))


def by_hand(env):
    def work(budget):
        learner, state = mc.Learner(env, textbook(), seed=0), None
        for _ in range(budget):
            state = env.reset(learner.rng) if state is None else state
            step = env.step(state, learner.act(state), learner.rng)
            state = None if learner.record(step) else step.state
        return budget

    return work


def control():
    """ε-greedy control, against the limit and the textbook"""
    yield (
        "Task",
        "M steps/s",
        "× fused",
        "× textbook",
        "Interpreted × textbook",
        "By hand × textbook",
    )
    for name in CORE:
        env = STANDARD[name]()
        ours, book = rate(training(env, textbook())), rate(by_the_book(env))
        slow = rate(training(env, textbook(), engine="python"))
        yield (
            name,
            ours / 1e6,
            ours / fused(env),
            ours / book,
            slow / book,
            rate(by_hand(env)) / book,
        )


def rival(name, *arguments):
    script = Path(__file__).parent / "rivals" / f"run_{name}.py"
    call = ["uv", "run", "-q", "--python", sys.executable, "--script", script, *arguments]
    return json.loads(subprocess.run(call, check=True, capture_output=True).stdout.splitlines()[-1])


def libraries():
    """Our steps a second, as a multiple of each library's"""
    yield "Library", *CORE
    ours = {name: rate(training(STANDARD[name](), textbook())) for name in CORE}
    for theirs in map(rival, ("introrl", "rlai", "bettermdptools")):
        yield theirs["library"], *(ours[name] / theirs["steps_per_second"][name] for name in CORE)


def _compositions(env):
    spread = tasks.uniform(env)
    target = 0.5 * spread + 0.5 * mc.solve(env, gamma=GAMMA).policy
    off = {"gamma": GAMMA, "behaviour": mc.EpsilonGreedy(0.1), "estimator": mc.ConstantAlpha(0.1)}
    returns = (mc.OrdinaryIS(), mc.WeightedIS(), mc.PerDecisionIS(), mc.Retrace())
    return {
        "Greedy": textbook(policy=mc.Greedy()),
        "ε 1": textbook(policy=mc.EpsilonGreedy(1)),
        "Softmax": textbook(policy=mc.Softmax(0.05)),
        "ε on a schedule": textbook(policy=mc.EpsilonGreedy(mc.ExponentialDecay(1, 0.999, 0.1))),
        "SampleAverage": textbook(estimator=mc.SampleAverage()),
        "PolynomialStep": textbook(estimator=mc.PolynomialStep()),
        "RunningVariance": textbook(estimator=mc.RunningVariance()),
        "Optimistic": textbook(estimator=mc.Optimistic(mc.ConstantAlpha(0.1), 20)),
        "Every visit": textbook(visits="every"),
        "Exploring starts": textbook(exploring_starts=True),
        "MonteCarloControl's defaults": mc.MonteCarloControl(gamma=GAMMA),
        "OffPolicyControl's defaults": mc.OffPolicyControl(gamma=GAMMA),
        **{f"Control, {type(r).__name__}": mc.OffPolicyControl(returns=r, **off) for r in returns},
        "MonteCarloPrediction": mc.MonteCarloPrediction(target, gamma=GAMMA),
        **{
            f"Prediction, {type(r).__name__}": mc.OffPolicyPrediction(
                target, spread, gamma=GAMMA, returns=r
            )
            for r in returns
        },
        "A user's NumPy ε-greedy": textbook(policy=tasks.NumpyEpsilonGreedy()),
        "A user's NumPy softmax": textbook(policy=tasks.NumpySoftmax()),
        "The same, in place": textbook(policy=tasks.NumpyInPlace()),
        "A user's ε-greedy with `flatnonzero`": textbook(policy=tasks.NumpyTies()),
        "A user's UCB with `where`": textbook(policy=tasks.NumpyUpperBound()),
        "A user's ε-greedy with lists and `sorted`": textbook(policy=tasks.Ranked()),
    }


def compositions():
    """Other compositions, as a share of the speed of ε-greedy control"""
    yield "Composition", *CORE
    envs = [STANDARD[name]() for name in CORE]
    plain, agents = (
        [rate(training(env, textbook())) for env in envs],
        list(map(_compositions, envs)),
    )
    for name in agents[0]:
        own = [rate(training(env, a[name]), 0.15) for env, a in zip(envs, agents, strict=True)]
        yield name, *np.divide(own, plain)


def copies():
    """A user's own copy of a component, as a share of the speed of ours"""
    yield "Component", *CORE
    pairs = {
        "EpsilonGreedy": ("policy", tasks.OwnEpsilonGreedy(0.1), mc.EpsilonGreedy(0.1)),
        "SampleAverage": ("estimator", tasks.OwnSampleAverage(), mc.SampleAverage()),
    }
    for name, (role, *both) in pairs.items():
        speeds = (
            [rate(training(STANDARD[t](), textbook(**{role: c}))) for c in both] for t in CORE
        )
        yield name, *(own / ours for own, ours in speeds)


def shapes():
    """ε-greedy control on random models"""
    yield "States", "Actions", "Mean episode", "Masked", "M steps/s", "× fused"
    sizes = [(12, 2, 1), *((100, n_actions, 20) for n_actions in (2, 10, 25, 100, 1000))]
    sizes += [(100, 4, 10_000), (10_000, 4, 20), (1_000_000, 4, 20)]
    for size in sizes:
        env = tasks.random_model(*size)
        ours = rate(training(env, textbook()), 1 if size[0] > 1e5 else 0.4)
        yield *size, "no", ours / 1e6, ours / fused(env)
    for size in (100, 4, 20), (100, 25, 20):
        yield *size, "yes", rate(training(tasks.random_model(*size, True), textbook())) / 1e6, ""


def interfaces():
    """The same steps through each interface, as a share of the speed of `train`"""
    yield "Interface", *CORE
    names = {"grid": "gridworld", "FrozenLake8x8": "FrozenLake8x8-v1", "Taxi": "Taxi-v4"}
    options = f"--agent on-policy --gamma {GAMMA} --epsilon 0.1 --alpha 0.1 --steps".split()

    def shares(name, steps=10**8):
        env, job = STANDARD[name](), ["-m", "mcframework", "train", names.get(name, "blackjack")]
        plain = steps / rate(training(env, textbook()), 1)
        start = command(*job, *options, "1")
        yield plain / (command(*job, *options, str(steps), repeats=1) - start)
        yield plain / seconds(lambda: mc.sweep(env, {"": textbook()}, seeds=1, steps=steps), 1)
        policy = mc.train(env, textbook(), steps=1e6, seed=0).greedy_policy
        policy = 0.9 * policy + 0.1 * tasks.uniform(env)
        length = len(mc.collect(env, policy, episodes=20_000, seed=0)) / 20_000
        episodes = round(steps / 10 / length)
        yield plain / 10 / seconds(lambda: mc.evaluate(env, policy, gamma=GAMMA, episodes=episodes))

    rows = ("The command line, after starting up", "`sweep`, one run", "`evaluate`")
    yield from zip(rows, *map(shares, CORE), strict=True)


def _bare_gymnasium(task):
    def work(budget):
        task.reset(seed=0)
        for action in np.random.default_rng(0).integers(task.action_space.n, size=budget).tolist():
            if any(task.step(action)[2:4]):
                task.reset()
        return budget

    return work


def _bare(env):
    def work(budget):
        rng = np.random.default_rng(0)
        state = env.reset(rng)
        for action in rng.integers(env.n_actions, size=budget).tolist():
            state, _, done, _ = env.step(state, action, rng)
            state = env.reset(rng) if done else state
        return budget

    return work


def stepped():
    """Environments that run in Python, with uniformly random actions on both sides"""
    yield "Environment", "k steps/s", "× stepping it alone"
    agent, walk = textbook(policy=mc.EpsilonGreedy(1)), tasks.Walk()
    lake = gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda r: 2 * r)
    cards = gymnasium.make("Blackjack-v1")
    for name, env, bare in (
        ("Blackjack-v1", mc.from_gymnasium(cards), _bare_gymnasium(cards)),
        ("A wrapped FrozenLake", mc.from_gymnasium(lake), _bare_gymnasium(lake)),
        ("A three-line Environment", walk, _bare(walk)),
        ("The same as a Simulator", mc.Simulator(walk.reset, walk.step, [0, 1]), _bare(walk)),
    ):
        ours = rate(training(env, agent))
        yield name, ours / 1e3, ours / rate(bare)
