"""The work that is sent to a worker: some seeds of one agent."""

import functools
import hashlib
import pickle
import re
import signal
import threading
import traceback
from collections.abc import Hashable

import cloudpickle

from mcframework._support import ctrl_c
from mcframework.engine.program import already_said
from mcframework.results.fingerprint import Unreadable, fingerprint
from mcframework.results.result import Result
from mcframework.results.settings import describe
from mcframework.training.plan import Plan
from mcframework.training.train import follow

Finished = Result | BaseException
"""A run's result, or the exception that stopped it."""

_held: list[bytes] = []


def run_here(
    env: object, agent: object, stem: str, seeds: list[int], plan: Plan, stop: threading.Event
) -> list[Finished]:
    """Train with components that are compiled, and so cannot change."""
    token = ctrl_c.stop.set(stop)
    try:
        return [_run(env, agent, stem, seed, plan) for seed in seeds]
    finally:
        ctrl_c.stop.reset(token)


def prepare_worker(env: bytes) -> None:
    """Keep the environment that every run shares, and leave Ctrl-C to the parent."""
    _held[:] = [env]
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def run_copies(
    env: bytes | None, agent: bytes, stem: str, seeds: list[int], plan: Plan, share_env: bool
) -> bytes:
    """Train in any worker. Components that might change are unpickled afresh for each run."""
    unpickle = _unpickle_once if share_env else pickle.loads
    token, results = already_said.set(True), []
    for seed in seeds:
        result = _run(unpickle(env or _held[0]), pickle.loads(agent), stem, seed, plan)
        results.append(_portable(result) if isinstance(result, BaseException) else result)
    already_said.reset(token)
    return bytes(cloudpickle.dumps(results))


_unpickle_once = functools.lru_cache(maxsize=1)(pickle.loads)


def _run(env: object, agent: object, stem: str, seed: int, plan: Plan) -> Finished:
    try:
        file = plan.checkpoint and plan.checkpoint / f"{stem}-seed{seed}.npz"
        return follow(plan._replace(checkpoint=file), env, agent, seed)._result
    except Exception as error:
        return error


def file_stem(key: Hashable) -> str:
    """A key may hold anything, so its files get its safe letters and a digest of the whole."""
    text = key if isinstance(key, str) else describe(key)
    try:
        whole = text if isinstance(key, str) else fingerprint(key)
    except Unreadable as obstacle:
        raise TypeError(
            f"The key {key!r:.80} holds {obstacle}, so it cannot name a checkpoint. Use numbers, "
            "strings and tuples of them."
        ) from None
    digest = hashlib.sha256(whole.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', text).strip('-')[:40]}-{digest}".lstrip("-")


def _portable(error: BaseException) -> BaseException:
    """A traceback cannot cross between processes, so it goes as a note."""
    trace = "".join(traceback.format_exception(error))
    vars(error).pop("run", None)
    error.__notes__ = [f"In the worker:\n{trace}"]
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(trace)
    return error
