"""Time and memory outside the loop. Each function yields the rows of a table, the header first."""

import compileall
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import numpy as np

import mcframework as mc
import tasks
from tasks import GAMMA, textbook
from timing import command, in_fresh_process, seconds

# A global is compiled into the code that reads it, so each process counts as an edit.
AFTER_AN_EDIT = """
import os, tasks, mcframework as mc
EDITED = os.getpid()
class Edited(tasks.OwnSampleAverage):
    def update(self, estimate, target, weight):
        return tasks.Average(estimate.value + (target - estimate.value) / EDITED, estimate.n + 1)
agent = tasks.textbook(policy=tasks.{policy}, estimator=Edited())
mc.train(mc.envs.GridWorld(), agent, episodes=10, engine="compiled")
"""


def start():
    """Starting up"""
    yield "Work", "Figure"
    compileall.compile_dir(Path(mc.__file__).parent, quiet=1)
    imports = (
        command("-c", f"import {name}", repeats=15) for name in ("mcframework", "numpy, attrs")
    )
    yield "`import mcframework`", f"{next(imports) / next(imports):.2f} × `import numpy, attrs`"
    with tempfile.TemporaryDirectory() as folder:
        job = ("-m", "mcframework", "train", "gridworld")
        variables = {**os.environ, "MCFRAMEWORK_CACHE_DIR": folder}
        yield "The textbook command, first time", f"{command(*job, repeats=1, env=variables):.2f} s"
        yield "The textbook command, afterwards", f"{command(*job, env=variables):.2f} s"
        for name, policy in (("", "OwnEpsilonGreedy(0.1)"), (" in NumPy", "NumpySoftmax()")):
            script = AFTER_AN_EDIT.format(policy=policy)
            taken = command("-c", script, env=variables, cwd=Path(__file__).parent)
            yield f"A script with a policy{name}, after an edit", f"{taken:.2f} s"
    grid, default = mc.envs.GridWorld(), mc.OffPolicyControl(gamma=GAMMA)
    own = textbook(policy=tasks.NumpySoftmax(), estimator=tasks.OwnSampleAverage())
    for name, env, agent in (
        ("", grid, textbook()),
        (", default agent", grid, default),
        (", default agent on Taxi", tasks.STANDARD["Taxi"](), default),
        (", default agent on 100,000 states", tasks.random_model(100_000, 4), default),
        (", prediction", grid, mc.OffPolicyPrediction(*[tasks.uniform(grid)] * 2, gamma=GAMMA)),
        (", users' components", grid, own),
    ):
        taken = seconds(lambda: mc.train(env, agent, episodes=1, seed=0), 300, time.perf_counter)  # noqa: B023
        yield f"A warm `train` of one episode{name}", f"{taken * 1e3:.2f} ms"


def solve_grid(cells):
    side = round(cells**0.5)
    rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    env = mc.envs.GridWorld(rows, slip=0.2, step_reward=-1)
    mc.solve(mc.envs.GridWorld(rows[-1:] + ["S" * side] * 30), gamma=GAMMA)
    return seconds(lambda: mc.solve(env, gamma=GAMMA), 1)


def solve_random(n_states):
    env = tasks.random_model(n_states, 4)
    mc.solve(tasks.random_model(2000, 4), gamma=GAMMA)
    return seconds(lambda: mc.solve(env, gamma=GAMMA), 1)


def solve_sepsis(_):
    env, _ = tasks.sepsis(masked=False)
    return seconds(lambda: mc.solve(env, gamma=1), 1)


def train_steps(steps):
    work = tasks.training(mc.envs.GridWorld(), textbook())
    work(1)
    return seconds(lambda: work(steps), 1)


def train_model(n_states, n_actions, steps):
    work = tasks.training(tasks.random_model(n_states, n_actions), textbook())
    work(1)
    return seconds(lambda: work(steps), 1)


def train_states(n_states):
    return train_model(n_states, 4, 10_000_000)


def train_actions(n_actions):
    return train_model(100, n_actions, 1_000_000)


def train_simulator(n_states):
    def step(state, action, rng):
        return (int(rng.random() * n_states), "x"), float(action), rng.random() < 0.05

    work = tasks.training(mc.Simulator(lambda rng: (0, "x"), step, range(4)), textbook())
    work(1)
    return seconds(lambda: work(5 * n_states), 1)


def evaluate_rows(rows, shuffled=False):
    env = tasks.random_model(100, 4, 5)
    log = mc.collect(env, tasks.uniform(env), episodes=rows // 5, seed=0)
    log = log.sample(frac=1, random_state=0) if shuffled else log
    target = np.full((100, 4), [0.3, 0.2, 0.25, 0.25])
    mc.evaluate_log(log[log["episode"] < 99], target, gamma=GAMMA)
    return seconds(lambda: mc.evaluate_log(log, target, gamma=GAMMA), 1)


def evaluate_shuffled_rows(rows):
    return evaluate_rows(rows, shuffled=True)


def collect_rows(rows):
    env = tasks.random_model(100, 4, 5)
    mc.collect(env, tasks.uniform(env), episodes=1)
    return seconds(lambda: mc.collect(env, tasks.uniform(env), episodes=rows // 5, seed=0), 1)


def save_and_load(n_states):
    run = mc.train(tasks.random_model(n_states, 4), textbook(), steps=n_states, seed=0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.npz"
        return seconds(lambda: (run.save(path), mc.load(path)), 2, time.perf_counter)


def scale():
    """Large inputs, each in a new process whose peak memory includes the input"""
    yield "Work", "Size", "Seconds", "Peak MB", "× time of a tenth", "× memory of a tenth"
    yield "`solve`, ICU-Sepsis, states", 716, *in_fresh_process(solve_sepsis, 0), "", ""
    for name, function, size in (
        ("`solve`, slippery grid, cells", solve_grid, 90_000),
        ("`solve`, random model, states", solve_random, 90_000),
        ("`train`, grid, steps", train_steps, 100_000_000),
        ("`train`, 10M steps, states", train_states, 1_000_000),
        ("`train`, 1M steps, actions", train_actions, 1000),
        ("`train`, Simulator, states (5 steps each)", train_simulator, 1_000_000),
        ("`collect`, rows", collect_rows, 10_000_000),
        ("`evaluate_log`, rows in order", evaluate_rows, 10_000_000),
        ("`evaluate_log`, shuffled rows", evaluate_shuffled_rows, 10_000_000),
        ("`save` and `load`, states", save_and_load, 1_000_000),
    ):
        # A first process may have to compile, which would count towards its memory.
        in_fresh_process(function, size // 100)
        small, large = (
            min(in_fresh_process(function, n) for _ in range(3)) for n in (size // 10, size)
        )
        yield name, size, *large, *np.divide(large, small)


@attrs.frozen
class Jumps:
    """A task that reaches all of its states, and holds no table of its own."""

    n_states: int
    n_actions: int = 4

    def reset(self, rng):
        return int(rng.random() * self.n_states)

    def step(self, state, action, rng):
        return mc.Step(self.reset(rng), rng.random(), rng.random() < 0.05)

    def observe(self, state):
        return state


def fill_table(n_states):
    return tasks.training(Jumps(n_states), mc.OffPolicyControl(gamma=GAMMA))(4 * n_states)


def memory():
    """OffPolicyControl's defaults: the growth of peak memory from 500,000 × 4 to 1,500,000 × 4"""
    yield ("Bytes an entry",)
    in_fresh_process(fill_table, 10_000)
    small, large = (in_fresh_process(fill_table, n)[1] for n in (500_000, 1_500_000))
    yield ((large - small) * 2**20 / 4_000_000,)


def study(seeds):
    env, agent = tasks.sepsis(masked=False)[0], textbook()
    mc.train(env, agent, episodes=1)
    return seconds(
        lambda: mc.sweep(env, {"": agent}, seeds=seeds, episodes=500_000), 1, time.perf_counter
    )


def sweeps():
    """Sweeps, by the wall clock"""
    yield "Work", "Figure"

    def wall(work, repeats=2):
        return seconds(work, repeats, time.perf_counter)

    def sweep(env, seeds, steps, executor=None):
        return lambda: mc.sweep(env, {"": textbook()}, seeds=seeds, steps=steps, executor=executor)

    def loop(env, seeds, steps):
        return lambda: [mc.train(env, textbook(), steps=steps, seed=seed) for seed in range(seeds)]

    taxi, grid, walk = tasks.STANDARD["Taxi"](), mc.envs.GridWorld(), tasks.Walk()
    with ThreadPoolExecutor(1) as one:
        gain = wall(sweep(taxi, 8, 2e7, one)) / wall(sweep(taxi, 8, 2e7))
    yield f"8 compiled runs on {os.cpu_count()} cores", f"{gain:.2f} × as fast as on one"
    gain = wall(loop(walk, 8, 1.5e6), 1) / wall(sweep(walk, 8, 1.5e6), 1)
    yield f"8 runs in Python on {os.cpu_count()} cores", f"{gain:.2f} × as fast as on one"
    for steps in (100, 10_000):
        cost = wall(sweep(grid, 1000, steps)) / wall(loop(grid, 1000, steps))
        yield f"1,000 runs of {steps:,} steps", f"{cost:.2f} × the time of a loop over `train`"


def sepsis_study():
    """1,000 seeds × 500,000 episodes of ICU-Sepsis, on all cores"""
    import baselines

    yield "Seconds", "Peak MB", "× the fused loop's time (from 20 of the seeds)"
    tables = baselines.alias_tables(tasks.sepsis(masked=False)[0])

    def fused(seed):
        baselines.fused_alias(tables, 716, 25, 10_000, 10**15, np.random.default_rng(seed), 500_000)

    fused(0)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        limit = 50 * seconds(lambda: list(pool.map(fused, range(20))), 1, time.perf_counter)
    taken, peak = in_fresh_process(study, 1000)
    yield taken, peak, taken / limit
