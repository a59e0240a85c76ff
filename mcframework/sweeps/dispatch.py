"""Shares a sweep's runs among workers."""

import contextlib
import functools
import math
import pickle
import queue
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from typing import Any

import cloudpickle
import loky

from mcframework.sweeps.batches import Finished, file_stem, prepare_worker, run_copies, run_here
from mcframework.training.plan import Plan

Batch = tuple[Hashable, list[int]]
Receive = Callable[[Hashable, int, Finished], None]

_UNKNOWN_WORKERS = 16
_BYTES_TO_SEND = 1_000_000_000
_POLL_SECONDS, _LAST_CALL_SECONDS = 0.1, 0.5


class Dispatcher:
    """Runs each agent with each seed in an executor, or by default on this machine's cores.

    Args:
        envs: The environment of each seed.
        compiled: Whether each component compiles, for each agent and each kind of environment.
    """

    def __init__(
        self,
        envs: Mapping[int, object],
        agents: Mapping[Hashable, object],
        plan: Plan,
        compiled: list[Mapping[str, bool]],
        executor: Executor | None,
    ) -> None:
        self._envs, self._agents, self._plan = envs, agents, plan
        self._executor, self._stop = executor, threading.Event()
        self._stems = {key: file_stem(key) if plan.checkpoint else "" for key in agents}
        self._workers: int = (
            getattr(executor, "_max_workers", _UNKNOWN_WORKERS) if executor else loky.cpu_count()
        )
        # Compiled code frees the interpreter's lock and changes no component, so threads share it.
        self._shared = all(all(components.values()) for components in compiled)
        self._shared &= executor is None or isinstance(executor, ThreadPoolExecutor)
        self._share_env = all(components["environment"] for components in compiled)
        self._packed: dict[int, bytes] = {}
        self._common = b""

    def run(self, receive: Receive) -> None:
        """Give `receive` each run's key, seed and result or failure, as it arrives."""
        seeds = list(self._envs)
        if not self._shared and not self._pack():
            # What cannot be copied can still run here, one run at a time.
            for key, seed in ((key, seed) for seed in seeds for key in self._agents):
                receive(key, seed, self._work(key, [seed], shared=True)()[0])
            return
        # Each run comes back alone, so that Ctrl-C loses none, unless that would mean sending a
        # large environment to another's workers too often.
        runs, sent = len(self._agents) * len(seeds), len(self._common) if self._executor else 0
        size = math.ceil(runs / max(self._workers, _BYTES_TO_SEND // (1 + sent)))
        starts = range(0, len(seeds), size)
        self._round([(k, seeds[i : i + size]) for i in starts for k in self._agents], receive)

    def _round(self, batches: list[Batch], receive: Receive) -> None:
        futures: dict[Future[Any], Batch] = {}
        finished, lost = queue.SimpleQueue[Future[Any]](), list[Batch]()
        with self._pool(len(batches)) as pool:
            try:
                for batch in batches:
                    futures[future := self._submit(pool, *batch)] = batch
                    future.add_done_callback(finished.put)
                while futures:
                    # On Windows, Ctrl-C cannot end a wait that has no time limit.
                    with contextlib.suppress(queue.Empty):
                        future = finished.get(timeout=_POLL_SECONDS)
                        broken = isinstance(future.exception(), BrokenExecutor)
                        if broken and not self._executor and len(batches) > 1:
                            lost.append(futures[future])
                        else:
                            _deliver(future, futures[future], receive)
                        del futures[future]
            except BaseException:
                self._salvage(futures, receive)
                raise
        # A worker died and took the pool with it. Halving what was lost corners the cause.
        for half in filter(None, (lost[::2], lost[1::2])):
            self._round(half, receive)

    def _salvage(self, futures: Mapping[Future[Any], Batch], receive: Receive) -> None:
        """Stop the work, and take the runs that have finished or are on their way back."""
        self._stop.set()
        # Our own processes are about to be killed, and their pool objects to cancelled work.
        cancelling = self._executor or self._shared
        begun = [future for future in futures if not (cancelling and future.cancel())]
        for future in wait(begun, _LAST_CALL_SECONDS).done:
            if not future.cancelled() and future.exception() is None:
                _deliver(future, futures[future], receive)

    def _pack(self) -> bool:
        envs = {id(env): env for env in self._envs.values()}
        components = envs | {id(agent): agent for agent in self._agents.values()}
        try:
            self._packed = {place: cloudpickle.dumps(c) for place, c in components.items()}
        except (TypeError, pickle.PicklingError) as error:
            if self._executor:
                raise TypeError(
                    f"A component cannot be sent to workers ({error}). Leave executor out."
                ) from error
            return False
        self._common = self._packed[next(iter(envs))] if len(envs) == 1 else b""
        return True

    @contextlib.contextmanager
    def _pool(self, n_batches: int) -> Iterator[Executor]:
        workers = min(self._workers, n_batches)
        if self._executor:
            yield self._executor
        elif self._shared:
            with _Threads(workers) as threads:
                yield threads
        else:
            # Unlike the standard pool, this one needs no `__main__` guard in the user's script.
            processes = loky.ProcessPoolExecutor(
                workers, initializer=prepare_worker, initargs=(self._common,)
            )
            try:
                yield processes
            finally:
                processes.shutdown(kill_workers=True)

    def _work(self, key: Hashable, seeds: list[int], shared: bool) -> Callable[[], Any]:
        env, agent = self._envs[seeds[0]], self._agents[key]
        work = (self._stems[key], seeds, self._plan)
        if shared:
            return functools.partial(run_here, env, agent, *work, self._stop)
        sent = None if self._common and not self._executor else self._packed[id(env)]
        return functools.partial(run_copies, sent, self._packed[id(agent)], *work, self._share_env)

    def _submit(self, pool: Executor, key: Hashable, seeds: list[int]) -> Future[Any]:
        try:
            return pool.submit(self._work(key, seeds, self._shared))
        except BrokenExecutor as error:
            failed = Future[Any]()
            failed.set_exception(error)
            return failed


def _deliver(future: Future[Any], batch: Batch, receive: Receive) -> None:
    key, seeds = batch
    if isinstance(error := future.exception(), KeyboardInterrupt):
        raise KeyboardInterrupt
    results = [error] * len(seeds) if error else future.result()
    results = pickle.loads(results) if isinstance(results, bytes) else results
    for seed, result in zip(seeds, results, strict=True):
        receive(key, seed, result)


class _Threads(Executor):
    """Threads that nothing waits for, unlike the standard ones, so a stuck one cannot hang us."""

    def __init__(self, workers: int) -> None:
        self._workers, self._queue = workers, queue.SimpleQueue[Any]()
        for _ in range(workers):
            threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, work: Callable[..., Any], /, *args: Any, **options: Any) -> Future[Any]:
        self._queue.put((future := Future[Any](), functools.partial(work, *args, **options)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for _ in range(self._workers):
            self._queue.put(None)

    def _serve(self) -> None:
        for future, work in iter(self._queue.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)
