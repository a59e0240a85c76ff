"""How every figure is taken: the best of a few repeats, after a first call that may compile."""

import functools
import os
import subprocess
import sys
import time
from pathlib import Path


def seconds(work, repeats=3, clock=time.process_time):
    """The least time that `work()` took."""
    taken = []
    for _ in range(repeats):
        began = clock()
        work()
        taken.append(clock() - began)
    return min(taken)


def rate(work, target=0.4):
    """Steps a second of `work(budget)`, which gives the steps that it took."""
    work(10)
    budget = 2000
    # A large task's set-up alone can look like a long run, so go on until the steps outweigh it.
    while (taken := seconds(functools.partial(work, budget), 1)) < target / 3:
        budget *= 4
    budget, steps = int(budget * target / taken), []
    return 1 / seconds(lambda: steps.append(work(budget))) * steps[-1]


def command(*arguments, repeats=3, **options):
    """The wall time of a Python command."""

    def work():
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, **options)

    return seconds(work, repeats, time.perf_counter)


def in_fresh_process(function, *arguments):
    """The number that a benchmark function gives in a new process, and that process's peak MB."""
    code = (
        f"import {function.__module__} as m; print(m.{function.__name__}(*{arguments!r}));"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    # Idle BLAS threads spin, and would count as CPU time.
    options = {"cwd": Path(__file__).parent, "env": {**os.environ, "OPENBLAS_NUM_THREADS": "1"}}
    done = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, **options)
    result, peak = done.stdout.split()[-2:]
    return float(result), int(peak) / 1024
