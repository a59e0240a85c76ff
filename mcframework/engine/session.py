"""Runs the loop in short chunks, grows its tables, and replays in Python what diverges."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mcframework._support import ctrl_c, validation
from mcframework._support.records import Stack
from mcframework._support.roles import name_of
from mcframework.agents import rehearsal
from mcframework.engine import contract_errors, loop, unseeded_draws, workspace
from mcframework.engine.acting import Scene
from mcframework.engine.bookmark import Bookmark
from mcframework.engine.compiled_simulator import compiled_simulator
from mcframework.engine.fallback.bridges import EnvironmentBridge, MaskedEnvironmentBridge
from mcframework.engine.fallback.components import Diverged
from mcframework.engine.fallback.recording import Recording
from mcframework.engine.fixed_start import Start, started
from mcframework.engine.loop import Limits
from mcframework.engine.program import Engine, Program
from mcframework.engine.snapshot import CURVE_BINS, Snapshot, arrays_of, bin_bits, overlay, views_of
from mcframework.engine.workspace import EPISODES, EVERY_STEP, PAUSED_ROW, STEPS
from mcframework.envs.gym.stepped import GymEnvironment
from mcframework.envs.simulator import Simulator
from mcframework.protocols import Visit

DEFAULT_MAX_STEPS = 10_000
"""The time limit where neither the call nor the environment gives one."""

LONGEST_EPISODE = 100_000_000

_CHUNK_SECONDS = 0.05
# A replay starts from the latest copy of the tables. Copying large ones would double the memory.
_COPY_SECONDS, _COPY_BYTES = 0.5, 32_000_000
# The tables are also copied when the recording, at about this size an item, outgrows them.
_RECORDED_BYTES = 80


class Session:
    """One agent learning in one environment, from nothing or from `past`."""

    def __init__(
        self,
        env: Any,
        agent: Any,
        rng: "np.random.Generator",
        max_steps: int,
        engine: Engine,
        past: Snapshot | None = None,
        start: Start | None = None,
    ) -> None:
        if hasattr(env, "with_max_steps"):
            env = env.with_max_steps(max_steps)
        self.env, self.agent, self.rng = env, agent, rng
        exploring = True if getattr(agent, "exploring_starts", False) else None
        if exploring and start is None and not hasattr(env, "reset_anywhere"):
            raise TypeError(
                f"Exploring starts need an environment that can start anywhere, and {name_of(env)} "
                "has no `reset_anywhere(rng)`. Add that method, or explore with EpsilonGreedy."
            )
        rehearsal.check_fields(agent)
        self._limits = Limits(0, 0, max_steps, 0, exploring)
        self._compiled: Callable[[Limits], bool] | None = None
        self._simulator = None
        if isinstance(env, Simulator):
            self._simulator = compiled_simulator(env, start, max_steps)
        compilable = self._simulator or (env if start is None else started(env, start))
        components = {"environment": compilable, "agent": agent}
        wanted = ["learn_step", "crowded_rows", *(["reset_anywhere"] if exploring else [])]
        self._program = Program(loop.run_episodes, components, engine, wanted)
        masked = hasattr(env, "legal_actions")
        self._bridge = (MaskedEnvironmentBridge if masked else EnvironmentBridge)(env, rng, 0)
        self._bridge.start = start and start.fresh
        self.press = ctrl_c.Press()
        self._bookmark = Bookmark(rng, self.press)
        self._bridge.before_episode = self._bookmark.place
        self._first_generator = rng.bit_generator.state
        self._latest, self._every_step, self._bits = past, 0, 0
        self._recording = Recording(rng)
        self._visits, self._python_visits = workspace.visit_buffer(max_steps), Stack[Visit]()
        self._restore()

    @property
    def episodes(self) -> int:
        return int(self._work.clock[EPISODES])

    @property
    def steps(self) -> int:
        return int(self._work.clock[STEPS])

    @property
    def compiled(self) -> dict[str, bool]:
        return self._program.compiled

    def snapshot(self, *, copy: bool = True) -> tuple[Any, Snapshot]:
        """The memory, and the run so far, with tables of the environment's present size."""
        self._open_bin()
        memory, legal, curve = self.memory, self._work.legal, self._work.curve
        n_states, n_actions = self._size()
        if not copy and n_states < len(legal) and n_actions == legal.shape[1]:
            memory, legal = views_of(memory, self.agent.initial(*self._size())), legal[:n_states]
        elif copy or legal.shape != self._size():
            memory, legal = self.agent.initial(*self._size()), np.ones(self._size(), bool)
            curve = curve.copy()
            overlay(memory, dict(arrays_of(self.memory)))
            overlay(legal, {"": self._work.legal})
        generator = self.rng.bit_generator.state
        arrays = dict(arrays_of(memory))
        return memory, Snapshot(arrays, legal, curve, self.episodes, self.steps, generator)

    def run(self, episodes: int | None, steps: int | None) -> Iterator[None]:
        """Go on until either total is reached, pausing often between episodes."""
        chunks = self._chunks(*(sys.maxsize if n is None else n for n in (episodes, steps)))
        # Compiled code never uses a global generator, and a Gymnasium task watches for itself.
        safe = self.compiled["environment"] or isinstance(self.env, GymEnvironment)
        return chunks if safe else unseeded_draws.watched(chunks)

    def _chunks(self, episodes: int, steps: int) -> Iterator[None]:
        chunk, copied = 256, time.monotonic()
        doubt: tuple[int, Diverged] | None = None
        while self.episodes < episodes and self.steps < steps:
            began = time.monotonic()
            try:
                if doubt and self.episodes == doubt[0]:
                    # Python raises the error that the user should see, or shows there is none.
                    known = self.env.n_actions
                    self._advance(self._replayed, self.episodes + 1, steps)
                    if self._simulator is None or self.env.n_actions == known:
                        self._program.diverged(doubt[1])
                    self._bind()
                    self._copy()
                    doubt = None
                else:
                    last = doubt[0] if doubt else episodes
                    self._advance(None, last, min(steps, self.steps + chunk))
            except Diverged as error:
                doubt = (self.episodes, error)
                self._recording.rewind()
                self._restore()
                continue
            except BaseException as error:
                # The unfinished episode is dropped with its draws, so that resuming is exact.
                self._bookmark.go_back()
                if isinstance(error, AttributeError):
                    self._explain(error)
                raise
            now = time.monotonic()
            chunk = max(1, int(chunk * min(8.0, _CHUNK_SECONDS / max(now - began, 1e-6))))
            recorded = len(self._recording.calls) * _RECORDED_BYTES > max(self._bytes, 1e6)
            if recorded or (now - copied > _COPY_SECONDS and self._bytes <= _COPY_BYTES):
                self._copy()
                copied = now
            yield

    def _copy(self) -> None:
        """Make this the point from which a replay starts."""
        self._latest, self._every_step = self.snapshot()[1], int(self._work.clock[EVERY_STEP])
        self._recording.calls.clear()

    def _explain(self, error: AttributeError) -> None:
        initial = getattr(getattr(self.memory, "estimates", None), "initial", None)
        rehearsal.explain_missing_field(
            error, getattr(self.agent, "estimator", self.agent), initial
        )

    def _advance(self, run: Callable[[Limits], bool] | None, episodes: int, steps: int) -> None:
        self._bookmark.forget()
        bits = self._open_bin()
        episodes = min(episodes, CURVE_BINS << bits)
        limits = self._limits._replace(episodes=episodes, steps=steps, bin_bits=bits)
        while not (run or self._compiled or self._interpreted)(limits):
            if run is None and self._simulator and self.compiled["environment"]:
                self._enlarge(self._simulator.make_room(self.rng), self._size()[1], False)
                self._bind()
            else:
                self._grow(int(self._work.clock[PAUSED_ROW]))

    def _open_bin(self) -> int:
        """Make room in the curve for the next episode."""
        curve, bits = self._work.curve, bin_bits(self.episodes)
        if bits > self._bits:
            curve[: CURVE_BINS // 2], curve[CURVE_BINS // 2 :] = curve[::2] + curve[1::2], 0
            self._bits = bits
        return bits

    def _interpreted(self, limits: Limits) -> bool:
        return loop.run_episodes(
            self._bridge, self.agent, self.memory, self._python_work, self.rng, limits
        )

    def _replayed(self, limits: Limits) -> bool:
        """Interpret an episode, of which the components in Python have already seen the start."""
        env = self._recording.bridges.get("environment", self._bridge)
        agent = self._recording.with_bridges(self.agent, "agent")
        return loop.run_episodes(env, agent, self.memory, self._python_work, self.rng, limits)

    def _size(self) -> tuple[int, int]:
        name = name_of(self.env)
        n_states = validation.whole_number(self.env.n_states, f"{name}'s n_states")
        n_actions = validation.whole_number(self.env.n_actions, f"{name}'s n_actions")
        validation.table_size(n_states, n_actions, name)
        return max(1, n_states), max(1, n_actions)

    def _restore(self) -> None:
        start = self._latest
        self._allocate(*self._size())
        self._bits = bin_bits(start.episodes if start else 0)
        self.rng.bit_generator.state = start.generator if start else self._first_generator
        if start:
            overlay(self.memory, start.memory)
            self._work.legal[: len(start.legal)] = False
            overlay(self._work.legal, {"": start.legal})
            self._work.curve[:] = start.curve
            self._work.clock[[EPISODES, STEPS]] = start.episodes, start.steps
            self._work.clock[EVERY_STEP] = self._every_step
        self._bind()

    def _grow(self, row: int) -> None:
        """Make room for newly discovered states or actions, in the middle of an episode."""
        (n_states, n_actions), (rows, columns) = self._size(), self._work.legal.shape
        if n_states <= rows and n_actions <= columns:
            raise contract_errors.bad_row(self.env, row, self.env.n_states)
        roomy = min(n_states + n_states // 2, validation.MAX_ENTRIES // n_actions)
        self._enlarge(rows if n_states <= rows else roomy, n_actions, True)
        self._bridge.resize(n_actions, resuming=True)
        self._recording.note_pause()
        self._bind()

    def _enlarge(self, n_states: int, n_actions: int, mid_episode: bool) -> None:
        # Each old table is let go as soon as it is copied, which bounds the peak of memory.
        memory, work, self._compiled = self.memory, self._work, None
        self._allocate(n_states, n_actions)
        if n_actions > work.legal.shape[1] and len(work.legal) > 1:
            self._require_separate_axes(memory, work.legal.size)
        workspace.carry_over(work, self._work, mid_episode)
        del work
        overlay(self.memory, dict(arrays_of(memory)))

    def _require_separate_axes(self, old: Any, entries: int) -> None:
        """With more actions, an index such as `s * n_actions + a` would mean another entry."""
        for (name, before), (_, after) in zip(arrays_of(old), arrays_of(self.memory), strict=True):
            if (entries, self._work.legal.size) in zip(before.shape, after.shape, strict=True):
                raise contract_errors.flat_memory(self.agent, name)

    def _allocate(self, n_states: int, n_actions: int) -> None:
        self.memory = empty_memory(self.agent, (n_states, n_actions))
        self._bytes = sum(array.nbytes for _, array in arrays_of(self.memory))
        masked = isinstance(self._bridge, MaskedEnvironmentBridge)
        cached = not masked and not hasattr(self.agent, "learn_step")
        self._work = workspace.create((n_states, n_actions), cached, self._visits)
        self._python_work = workspace.for_python(self._work, self._python_visits)
        self._bridge.resize(n_actions)
        self._bridge.scene = Scene(self._bridge, None, self._work.clock, self.memory, self.rng)

    def _bind(self) -> None:
        data = (self.memory, self._work, self.rng, self._limits)
        self._recording.bridges.clear()
        n_states, n_actions = self._work.legal.shape
        if self._simulator:
            self._simulator.prepare(n_states)
        # Where actions are discovered, code for one width would soon be compiled again.
        fixed = not (self._simulator and hasattr(self.env, "legal_actions"))
        self._compiled = self._program.bind(data, n_actions, self._bridge, self._recording, fixed)
        if self._compiled and not self._program.compiled["environment"]:
            self._bookmark.use_memory()


def time_limit(env: object, max_steps: int | None) -> int:
    """The limit that was asked for, else the environment's, else the default."""
    if max_steps is None:
        max_steps = getattr(env, "max_steps", None)
    if max_steps is None:
        return DEFAULT_MAX_STEPS
    return validation.whole_number(max_steps, "max_steps", 1, LONGEST_EPISODE)


def empty_memory(agent: Any, shape: tuple[int, int]) -> Any:
    """What `agent.initial` gives, which must have tables of this shape."""
    memory = agent.initial(*shape)
    for name, dtype in (("q", np.float64), ("counts", np.int64)):
        array = getattr(memory, name, None)
        if not isinstance(array, np.ndarray) or array.shape != shape or array.dtype != dtype:
            raise TypeError(
                f"{name_of(agent)}.initial returned a memory whose `{name}` is not an array of "
                f"{dtype.__name__} with shape {shape}. Give it one, as Tables.create does."
            )
    return memory
