"""`tabulate` on simulators as people write them. Each function yields the rows of a table."""

# ruff: noqa: B023

import random
import statistics
from unittest import mock

import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit

import mcframework as mc
from mcframework.envs.tabulate.search import Search
from tasks import textbook, training
from timing import in_fresh_process, rate, seconds


class Counted(gymnasium.Env):
    """A task with numbered states, whose `move` gives the next one, the reward and the end."""

    def __init__(self, n_states, n_actions, limit=None):
        self.observation_space = gymnasium.spaces.Discrete(n_states)
        self.action_space = gymnasium.spaces.Discrete(n_actions)
        self.n, self.limit = n_states, limit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps, self.total = self.n // 2, 0, 0.0
        return self.state, {}

    def step(self, action):
        self.state, reward, ended = self.move(self.state, action)
        self.steps += 1
        self.total += reward
        return self.state, reward, ended, bool(self.limit) and self.steps >= self.limit, {}


class Inventory(Counted):
    def move(self, stock, order):
        held = min(stock + order, self.n - 1)
        sold = min(held, self.np_random.poisson(4))
        return held - sold, 3 * sold - order, False


class Gambler(Counted):
    def move(self, capital, action):
        stake = min(action + 1, capital, self.n - 1 - capital)
        capital += stake if np.random.rand() < 0.4 else -stake
        return capital, capital == self.n - 1, capital in (0, self.n - 1)


class Queue(Counted):
    def move(self, waiting, servers):
        served = sum(random.random() < 0.4 for _ in range(servers))
        waiting = min(max(waiting - served, 0) + random.randint(0, 3), self.n - 1)
        return waiting, -waiting - 2 * servers, False


class Ring(Counted):
    def move(self, at, action):
        jump = int(self.np_random.choice([-1, 1, self.n // 7], p=[0.3, 0.6, 0.1]))
        return (at + action + jump) % self.n, at == 0, False


def paths(env):
    """The paths of every action in every state, each counted once; the checks make more calls."""
    counts, visit = {}, Search._visit

    def counting(search, node):
        before = search.paths.count
        visit(search, node)
        counts[node.row] = search.paths.count - before

    with mock.patch.object(Search, "_visit", counting):
        mc.tabulate(env)
    return sum(counts.values())


def tabulating():
    """Tabulating small simulators, and training on the result"""
    yield "Task", "Paths", "Seconds", "k paths/s", "Training, × stepped"
    speeds, gains = [], []
    for name, env in (
        ("Inventory, Poisson demand, its own time limit", Inventory(21, 20, limit=100)),
        ("Gambler, `np.random`", Gambler(101, 50)),
        ("Queue, `random`", TimeLimit(Queue(50, 6), 100)),
        ("Ring, `choice` with `p`", TimeLimit(Ring(500, 4), 100)),
        ("FrozenLake8x8", gymnasium.make("FrozenLake8x8-v1")),
        ("Rainy Taxi", gymnasium.make("Taxi-v4", is_rainy=True)),
    ):
        count, taken = paths(env), seconds(lambda: mc.tabulate(env), 2)
        forms = mc.tabulate(env), mc.from_gymnasium(env, table=False)
        compiled, stepped = (rate(training(form, textbook())) for form in forms)
        speeds.append(count / taken / 1e3)
        gains.append(compiled / stepped)
        yield name, count, taken, speeds[-1], gains[-1]
    yield "Median", "", "", statistics.median(speeds), statistics.median(gains)


def tabulate_ring(n_states):
    mc.tabulate(Ring(10, 4))
    return seconds(lambda: mc.tabulate(Ring(n_states, 4), max_paths=10**8), 1)


def tabulating_at_scale():
    """Tabulating the ring, at 12 paths a state"""
    yield "States", "Seconds", "Peak MB"
    for n_states in (1000, 4000, 16_000):
        yield n_states, *in_fresh_process(tabulate_ring, n_states)
