"""Bridges to a policy whose answers never change, so that it is asked about each state once."""

from typing import Any

import numpy as np

from mcframework._support.packed_states import Table, unpacked, words
from mcframework._support.validation import PROBABILITY_TOLERANCE
from mcframework.engine.fallback.bridges import Callback, EnvironmentBridge, PolicyBridge
from mcframework.protocols import ActionValues, FloatArray

# Rows may hide part of a state, so there is room for several states a row, within reason.
_STATES_A_ROW, _FEWEST_STATES, _MOST_ENTRIES = 4, 10_000, 10_000_000


class RowBridge(PolicyBridge):
    """For a policy that is given nothing that the row does not tell."""

    def __init__(self, policy: Any, n_actions: int, env_bridge: EnvironmentBridge) -> None:
        super().__init__(policy, n_actions, env_bridge)
        self.answers = np.zeros(env_bridge.scene.memory.q.shape)

    def probabilities(self, actions: ActionValues, out: FloatArray) -> None:
        self.recall(actions.state, actions, out)

    def recall(self, number: int, actions: ActionValues, out: FloatArray) -> None:
        total = 0.0
        for i in range(len(out)):
            out[i] = self.answers[number, actions.ids[i]]
            total += out[i]
        if total < 1 - PROBABILITY_TOLERANCE:
            self.ask(actions, out)
            for i in range(len(out)):
                self.answers[number, actions.ids[i]] = out[i]


class StateBridge(RowBridge):
    """For a policy that is given the state of a compiled environment, of the form of `example`.

    Most rows stand for one state, so the first that is met in a row has the row's own number, and
    only the others need a hash table.

    Attributes:
        firsts: The `words` of the first state in each row, or -1.
        latest: Those of the state that is being asked about.
    """

    def __init__(self, policy: Any, n_actions: int, env_bridge: EnvironmentBridge) -> None:
        super().__init__(policy, n_actions, env_bridge)
        rows, example = len(self.answers), policy.example
        capacity = min(max(_FEWEST_STATES, _STATES_A_ROW * rows), _MOST_ENTRIES // n_actions)
        width = len(words(example))
        self.firsts = np.full((rows, width), -1)
        self.others, self.latest = Table(capacity, width), Table(1, width)
        self.answers = np.zeros((rows + capacity, n_actions))
        # `unpacked` would take longer than all the rest, and the usual states do not need it.
        whole = type(example) is tuple and set(map(type, example)) == {int}

        def call(row: int, n: int, episode: int) -> None:
            fractions, *numbers = self.latest.keys.tolist()
            plain = whole and not fractions
            state = tuple(numbers) if plain else unpacked(self.latest, example, 0, 1)[0]
            policy.answer(state, self.ids[:n].tolist(), self.out)

        self.call = Callback(call, None)

    def probabilities(self, actions: ActionValues, out: FloatArray) -> None:
        scene: Any = actions.scene
        state, number, different = words(scene.look()), actions.state, 0
        new = self.firsts[number, 0] < 0
        for i, word in enumerate(state):
            if new:
                self.firsts[number, i] = word
            self.latest.keys[i] = word
            different |= self.firsts[number, i] ^ word
        if different:
            room = len(self.others) < self.others.capacity
            other = self.others.add(state) if room else self.others.find(state)
            if other < 0:
                self.ask(actions, out)
                return
            number = len(self.firsts) + other
        self.recall(number, actions, out)
