# /// script
# requires-python = ">=3.11"
# dependencies = ["introrl==0.0.6", "gymnasium==1.4.0"]
# ///
"""Steps a second of introrl's ε-greedy, first-visit Monte Carlo control.

Blackjack is introrl's own simulation; the other tasks are light subclasses of `Simulation`.
"""

import contextlib
import io
import json
import random
import time
from importlib.metadata import version

from introrl.black_box_sims.blackjack_sim import BlackJackSimulation
from introrl.black_box_sims.sim_baseline import Simulation
from introrl.mc_funcs.mc_fv_epsilon_greedy import mc_epsilon_greedy
from tables import tables

GAMMA, EPSILON, SECONDS = 0.99, 0.1, 2.0
# introrl scans all its values after each pass over the starts, so a long list of them is faster.
STARTS_PER_PASS = 2100


class Task(Simulation):
    def limited_start_state_list(self):
        return self.starts * (STARTS_PER_PASS // len(self.starts))

    def get_policy_score(self, **_):
        """Skip the episodes that are played only to print progress."""


class Table(Task):
    def __init__(self, table, starts, limit):
        super().__init__()
        self.starts, self.limit, self.actions = starts, limit, list(table[0])
        self.action_state_set, self.terminal_set = set(table), {-1}
        self.outcomes = [
            [[(-1 if done else to, r) for _, to, r, done in row] for row in table[state].values()]
            for state in range(len(table))
        ]

    def get_state_legal_action_list(self, s_hash):
        return self.actions if s_hash >= 0 else []

    def get_action_snext_reward(self, s_hash, a_desc):
        self.steps += 1
        row = self.outcomes[s_hash][a_desc]
        return row[int(random.random() * len(row))]


class Blackjack(Task, BlackJackSimulation):
    def __init__(self):
        super().__init__()
        self.starts, self.limit = BlackJackSimulation.limited_start_state_list(self), 1000

    def get_action_snext_reward(self, s_hash, a_desc):
        self.steps += 1
        return BlackJackSimulation.get_action_snext_reward(self, s_hash, a_desc)


def steps_per_second(env):
    """Learn afresh with more episodes until a run is long enough, and rate that run."""
    episodes = 100
    while True:
        env.steps, start = 0, time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            mc_epsilon_greedy(
                env,
                initial_policy="random",
                do_summ_print=False,
                min_num_episodes=episodes,
                max_num_episodes=episodes,
                max_episode_steps=env.limit,
                gamma=GAMMA,
                epsilon=EPSILON,
            )
        seconds = time.process_time() - start
        if seconds > 0.7 * SECONDS:
            return round(env.steps / seconds)
        episodes = int(episodes * SECONDS / max(seconds, SECONDS / 30))


if __name__ == "__main__":
    random.seed(0)
    tasks = {name: Table(*table) for name, table in tables().items()} | {"Blackjack": Blackjack()}
    speeds = {name: steps_per_second(env) for name, env in tasks.items()}
    print(json.dumps({"library": f"introrl {version('introrl')}", "steps_per_second": speeds}))
