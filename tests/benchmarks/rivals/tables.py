"""The tabular tasks as plain data, for libraries whose environments lack mcframework."""

import gymnasium as gym


def grid():
    """The 3x4 grid: its outcomes in Gymnasium's form, its starts and a time limit."""
    table = {}
    for state in range(12):
        table[state] = {}
        for action, (down, right) in enumerate([(-1, 0), (1, 0), (0, -1), (0, 1)]):
            row, column = state // 4 + down, state % 4 + right
            free = 0 <= row < 3 and 0 <= column < 4 and (row, column) != (1, 1)
            to = 4 * row + column if free else state
            table[state][action] = [(1.0, to, {3: 1.0, 7: -1.0}.get(to, 0.0), to == 3)]
    return table, [8], 1000


def toy_text(name):
    """The same for a Gymnasium task. Each list of outcomes is equally likely in those used."""
    env = gym.make(name)
    starts = env.unwrapped.initial_state_distrib.nonzero()[0].tolist()
    return env.unwrapped.P, starts, env.spec.max_episode_steps


def tables():
    """Each task by its name in the results."""
    return {
        "grid": grid(),
        "FrozenLake8x8": toy_text("FrozenLake8x8-v1"),
        "Taxi": toy_text("Taxi-v4"),
    }
