"""What each command does."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any, TextIO

import mcframework as mc
from mcframework._support.roles import has_model
from mcframework.cli import console, report
from mcframework.cli.assessment import assess
from mcframework.cli.components import AGENT_OPTIONS, make_agent
from mcframework.cli.outputs import check_outputs
from mcframework.cli.pictures import panels, save_picture
from mcframework.cli.tables import Table
from mcframework.cli.tasks import find_task
from mcframework.results import identity
from mcframework.results.migration import spellings
from mcframework.results.settings import describe

DEFAULT_SEED = 0


def train(args: Namespace, out: TextIO) -> int:
    """Learn a task, then save, print and draw the result."""
    outputs = {"--save": args.save, "--checkpoint": args.checkpoint, "--plot": args.plot}
    check_outputs(outputs, Path(args.task))
    task = find_task(args.task, args.slip, args.action_mask, args.legend)
    past = mc.load(args.resume) if args.resume else None
    gamma = args.gamma if args.gamma is not None else past.gamma if past else task.gamma
    agent = make_agent(args, gamma, task.textbook)
    if past:
        _check_resume(past, args, task.env, agent)
    budget = {name: n for name in ("episodes", "steps") if (n := getattr(args, name))}
    options: dict[str, Any] = dict(budget or task.budget)
    options |= {"max_steps": args.max_steps, "engine": args.engine, "checkpoint": args.checkpoint}
    seed = DEFAULT_SEED if args.seed is None and not past else args.seed
    run: mc.Run[object]
    try:
        run, status = mc.train(task.env, agent, seed=seed, resume=past, **options), 0
    except KeyboardInterrupt as interrupt:
        # An empty run must not replace an earlier save.
        if not hasattr(interrupt, "run") or not interrupt.run.episodes:
            raise
        run, status = interrupt.run, console.INTERRUPTED
        console.tell("stopped", f"Interrupted after {run.episodes:,} episodes.")

    # Saving comes first, so that nothing later can lose the run; if it fails, printing still helps.
    try:
        if args.save:
            run.save(args.save)
    finally:
        facts = {"task": args.task, **_facts(run), "interrupted": bool(status)}
        facts |= {"slip": args.slip, "action_mask": args.action_mask, "engine": args.engine}
        facts |= assess(task.env, run, args.engine)
        table = Table(run)
        _print(out, args, facts, table)
    if args.plot:
        save_picture(panels(task.env, table), args.plot)
    return status


def solve(args: Namespace, out: TextIO) -> int:
    """Print and draw the exact optimum."""
    check_outputs({"--plot": args.plot}, Path(args.task))
    task = find_task(args.task, args.slip, args.action_mask, args.legend)
    try:
        model = task.env.model() if has_model(task.env) else mc.tabulate(task.env)
    except ValueError as error:
        raise ValueError(f"{error} To learn it instead: mcframework train {args.task}") from None
    gamma = task.gamma if args.gamma is None else args.gamma
    solution = mc.solve(model, gamma=gamma)
    table = Table(solution, task.env)
    drawings = panels(task.env, table) if args.plot else []
    if args.plot and not drawings:
        raise ValueError(f"--plot does not apply to solving {args.task}, which has no picture.")
    facts = {"task": args.task, "slip": args.slip, "action_mask": args.action_mask}
    facts |= {"gamma": gamma, "optimum": solution.start_value}
    _print(out, args, facts, table)
    if args.plot:
        save_picture(drawings, args.plot)
    return 0


def show(args: Namespace, out: TextIO) -> int:
    """Print and draw a saved run."""
    check_outputs({"--plot": args.plot}, args.file)
    run = mc.load(args.file)
    table = Table(run)
    _print(out, args, _facts(run), table)
    if args.plot:
        # A file holds no environment, but the built-in track can be recognised.
        track = mc.envs.Racetrack()
        env = track if not _differs(run, "environment", track) else None
        save_picture(panels(env, table), args.plot)
    return 0


def _check_resume(past: mc.Run[object], args: Namespace, env: object, agent: object) -> None:
    """The library lets settings change between calls. Here a change may be a forgotten option."""
    if _differs(past, "environment", env):
        change = f"{args.resume} was trained on another environment: "
        change += f"{past.settings['environment']:.200}."
        # Another release may give the same task other fields, and then nothing can be told.
        texts = (past.settings["environment"], describe(env))
        fields = [re.findall(r"\w+=", text) for text in texts]
        if past._identity.comparable or fields[0] == fields[1]:
            raise ValueError(f"{change} Repeat the task and its options.")
        console.tell("warning", f"{change} It is from another release, so it goes on unchecked.")
    if _differs(past, "agent", agent):
        change = f"{args.resume} was trained with another agent: {past.settings['agent']}."
        if all(getattr(args, name) is None for name in AGENT_OPTIONS):
            raise ValueError(f"{change} Repeat its options, or give others to change them.")
        console.tell("warning", f"{change} Going on with the new options.")


def _differs(past: mc.Run[object], role: str, component: object) -> bool:
    known = past._identity.fingerprints.get(role)
    if known and past._identity.comparable:
        return identity.fingerprints_of({role: component})[0].get(role) not in known
    return describe(component) not in spellings(past.settings[role])


def _facts(run: mc.Run[object]) -> dict[str, Any]:
    names = ("gamma", "seed", "episodes", "steps", "max_steps", "compiled")
    return {**run.settings, **{name: getattr(run, name) for name in names}}


def _print(out: TextIO, args: Namespace, facts: dict[str, Any], table: Table) -> None:
    console.write(out, (report.as_json if args.json else report.as_text)(facts, table))
