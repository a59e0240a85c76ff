# /// script
# requires-python = ">=3.11"
# dependencies = ["rlai==1.6.0", "gymnasium==1.4.0"]
# ///
"""Steps a second of rlai's ε-greedy, first-visit Monte Carlo control.

rlai's `Gym` class rejects the toy-text tasks and its model-based class scans every state at each
step, so the tasks are light subclasses of `MdpEnvironment`.
"""

import json
import random
import time
from importlib.metadata import version

from numpy.random import RandomState
from rlai.core import Action, MdpState, Reward
from rlai.core.environments.mdp import MdpEnvironment
from rlai.gpi.monte_carlo.iteration import iterate_value_q_pi
from rlai.gpi.state_action_value import ActionValueMdpAgent
from rlai.gpi.state_action_value.tabular import TabularStateActionValueEstimator
from tables import tables

GAMMA, EPSILON, SECONDS = 0.99, 0.1, 2.0
# An improvement scans the whole policy, so one after every episode would be much slower.
EPISODES_PER_IMPROVEMENT = 100


class Task(MdpEnvironment):
    """Numbered states, one more that ends an episode, and a count of steps."""

    def __init__(self, n_states, n_actions):
        actions = [Action(i) for i in range(n_actions)]
        states = [MdpState(i, actions, i == n_states, False) for i in range(n_states + 1)]
        super().__init__("task", RandomState(0), None, states)
        self.end, self.steps = states[-1], 0

    @classmethod
    def init_from_arguments(cls, args, random_state):
        raise NotImplementedError("Only rlai's command line calls this.")


class Table(Task):
    def __init__(self, table, starts, limit):
        super().__init__(len(table), len(table[0]))
        self.starts, self.limit = starts, limit
        self.outcomes = [
            [
                [(self.end if done else self.SS[to], Reward(None, r)) for _, to, r, done in row]
                for row in table[state].values()
            ]
            for state in range(len(table))
        ]

    def reset_for_new_run(self, agent):
        return self.SS[random.choice(self.starts)]

    def advance(self, state, t, a, agent):
        self.steps += 1
        row = self.outcomes[state.i][a.i]
        following, reward = row[int(random.random() * len(row))]
        # The time limit terminates: after a truncation rlai plays on until γ^t is about zero.
        return (following if t + 1 < self.limit else self.end), reward


def play(total, soft, until):
    """Draw one card, then more while the total is below `until`."""
    while True:
        card = min(int(random.random() * 13) + 1, 10)
        low = total - 10 * soft + card
        soft = (soft or card == 1) and low <= 11
        total = low + 10 * soft
        if total >= until:
            return total, soft


class Blackjack(Task):
    """Decisions start at 12. A natural counts as any other 21."""

    def __init__(self):
        super().__init__(200, 2)
        self.rewards = {r: Reward(None, float(r)) for r in (-1, 0, 1)}

    def reset_for_new_run(self, agent):
        total, soft = play(0, False, 12)
        return self.SS[100 * soft + 10 * (total - 12) + min(int(random.random() * 13), 9)]

    def advance(self, state, t, a, agent):
        self.steps += 1
        total, dealer = state.i // 10 % 10 + 12, state.i % 10
        if a.i == 1:
            total, soft = play(total, state.i >= 100, 0)
            if total > 21:
                return self.end, self.rewards[-1]
            return self.SS[100 * soft + 10 * (total - 12) + dealer], self.rewards[0]
        other, _ = play(11 if dealer == 0 else dealer + 1, dealer == 0, 17)
        return self.end, self.rewards[1 if other > 21 else (total > other) - (total < other)]


def steps_per_second(env):
    values = TabularStateActionValueEstimator(env, EPSILON, None)
    agent = ActionValueMdpAgent("agent", RandomState(0), GAMMA, values)
    start = time.process_time()
    while (seconds := time.process_time() - start) < SECONDS:
        iterate_value_q_pi(
            agent,
            env,
            num_improvements=1,
            num_episodes_per_improvement=EPISODES_PER_IMPROVEMENT,
            update_upon_every_visit=False,
            planning_environment=None,
            make_final_policy_greedy=False,
        )
    return round(env.steps / seconds)


if __name__ == "__main__":
    random.seed(0)
    tasks = {name: Table(*table) for name, table in tables().items()} | {"Blackjack": Blackjack()}
    speeds = {name: steps_per_second(env) for name, env in tasks.items()}
    print(json.dumps({"library": f"rlai {version('rlai')}", "steps_per_second": speeds}))
