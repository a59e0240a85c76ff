"""The commands, their options and their help."""

import argparse
import re
from pathlib import Path
from typing import get_args

from mcframework.agents.settings import Visits
from mcframework.cli.components import AGENTS, ESTIMATORS, POLICIES, RETURNS
from mcframework.engine.program import Engine
from mcframework.evaluation.logs.columns import ROLES

_EXAMPLES = {
    "train": """\
  mcframework train gridworld
  mcframework train FrozenLake-v1 --plot lake.png
  mcframework train maze.txt --slip 0.2 --epsilon 0.1 --alpha 0.05 --steps 1e6
  mcframework train shop:Shop --gamma 0.95
  mcframework train blackjack --agent on-policy --policy greedy --exploring-starts
  mcframework train CliffWalking-v1 --agent sarsa --n 4
  mcframework train Taxi-v4 --action-mask --save taxi.run
  mcframework train Taxi-v4 --action-mask --resume taxi.run --json
""",
    "solve": "  mcframework solve CliffWalking-v1 --gamma 1\n",
    "show": "  mcframework show taxi.run --plot taxi.png\n",
    "evaluate": "  mcframework evaluate log.csv --policy rule.csv --gamma 1 --method model\n",
    "learn": "  mcframework learn log.csv --gamma 1 --state age --state region --save rule.csv\n",
}
_TRAIN = """\
Learn a task. Print Q, the greedy policy and its value, beside the optimum if that is known.

gridworld is the textbook's job: on-policy, 10,000 episodes, gamma 0.9, epsilon 0.1, alpha 0.1.
Other tasks use the off-policy agent with its default components, for a second or two.
A number selects its component: --epsilon 0.2 means --policy epsilon-greedy.
Ctrl-C prints and saves what has been learned so far."""


def make_parser() -> argparse.ArgumentParser:
    """The parser. An option that is not given is None, as its default depends on the task."""
    parser = argparse.ArgumentParser(
        prog="mcframework",
        description="Monte Carlo reinforcement learning. Each command has its own --help.",
        epilog="examples:\n" + "".join(_EXAMPLES.values()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    train, solve, show, evaluate, learn = (
        commands.add_parser(
            name,
            help=summary,
            description=_TRAIN if name == "train" else f"{summary.capitalize()}.",
            usage=f"mcframework {name} {subject} [options]",
            epilog=f"examples:\n{_EXAMPLES[name]}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        for name, subject, summary in (
            ("train", "TASK", "learn a task, and compare the result with the optimum"),
            ("solve", "TASK", "compute the exact optimum of a task that has a model"),
            ("show", "FILE", "print a saved run"),
            ("evaluate", "LOG --policy FILE --gamma G", "estimate a policy's value from a log"),
            ("learn", "LOG --gamma G", "learn a better policy from a log, and estimate its value"),
        )
    )
    _add_task(train)
    _add_agent(train)
    _add_run(train)
    _add_task(solve)
    show.add_argument("file", type=_path, metavar="FILE", help="from --save or --checkpoint")
    for command in (train, solve, show):
        add = command.add_argument_group("output").add_argument
        add("--plot", type=_path, metavar="FILE", help="draw the result: .png, .svg or .pdf")
        add("--json", action="store_true", help="print whole tables as JSON, with null for NaN")
    _add_logs(evaluate, learn)
    return parser


def _add_logs(evaluate: argparse.ArgumentParser, learn: argparse.ArgumentParser) -> None:
    evaluate.add_argument(
        "--policy",
        type=_path,
        action="append",
        required=True,
        metavar="FILE",
        help="a table with the log's state and action columns, and optionally `probability`",
    )
    evaluate.add_argument(
        "--method",
        choices=["importance", "model"],
        default="importance",
        help="importance (the default) needs propensities; model, a state that hides nothing",
    )
    learn.add_argument("--save", type=_path, metavar="FILE", help="the policy, as .csv or .parquet")
    learn.add_argument("--seed", type=int, default=0, help="chooses the held-out episodes (0)")
    for command in (evaluate, learn):
        add = command.add_argument
        add("log", type=_path, metavar="LOG", help="a .csv or .parquet file, with one row a step")
        add("--gamma", type=float, required=True, help="the discount")
        add("--decimal", choices=[".", ","], default=".", metavar="MARK", help="in a CSV file (.)")
        add("--json", action="store_true", help="print JSON, with null for NaN and infinity")
        columns = command.add_argument_group(
            "columns",
            "Each column is named after its option by default. Repeat an option for a state or\n"
            "an action of several columns. With `--episode none` each row is an episode, and\n"
            "with `--step none` the rows are in order.",
        )
        for role in ROLES:
            columns.add_argument(f"--{role.replace('_', '-')}", action="append", metavar="NAME")


def _add_task(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("task").add_argument
    add(
        "task",
        metavar="TASK",
        help="gridworld, blackjack, racetrack, a Gymnasium id, module:name for an environment of "
        "your own, or a text file with a map: S start, . floor, # wall, G goal, H hole, X penalty",
    )
    add("--gamma", type=float, help="the discount (0.9 for gridworld, 1 for blackjack, else 0.99)")
    add("--slip", type=float, help="the probability of a sideways move, on gridworld or a map (0)")
    add("--legend", type=_legend, help="what a map's own characters mean: F=floor,X=wall")
    add("--action-mask", action="store_true", help="obey a Gymnasium task's action mask")


def _add_agent(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("agent").add_argument
    add("--agent", choices=AGENTS, help="the first two learn from whole episodes")
    add("--n", type=count, metavar="N", help="the rewards in each return of sarsa (1)")
    add("--policy", choices=POLICIES, help="how to act; decaying lowers epsilon with visits")
    add("--epsilon", type=float, help="the exploration of epsilon-greedy (0.1)")
    add("--temperature", type=float, help="the temperature of softmax (1)")
    add("--c", type=float, help="the bonus of ucb (1)")
    add("--estimator", choices=ESTIMATORS, help="how each value is updated")
    add("--alpha", type=float, help="the step of constant-alpha (0.1)")
    add("--power", type=float, help="the step of polynomial is n ** -this (by agent, 0.6 to 0.7)")
    add("--returns", choices=RETURNS, help="how off-policy corrects for exploring")
    add("--lam", type=float, help="the lambda of retrace (0.8)")
    add("--visits", choices=get_args(Visits), help="(first on-policy, every off-policy)")
    add(
        "--exploring-starts",
        action="store_const",
        const=True,
        help="start anywhere, with any action",
    )


def _add_run(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("run").add_argument
    add("--episodes", type=count, metavar="N", help="the episodes to play; 1e6 is allowed")
    add("--steps", type=count, metavar="N", help="the steps to take; with both, the first to end")
    add("--seed", type=int, metavar="N", help="the same seed gives the same run (0)")
    add("--max-steps", type=count, metavar="N", help="the time limit (the task's own, or 10,000)")
    add("--engine", choices=get_args(Engine), default="auto", help="(auto)")
    add("--save", type=_path, metavar="FILE", help="save the run at the end, or on Ctrl-C")
    add("--resume", type=_path, metavar="FILE", help="go on from a saved run; repeat its options")
    add(
        "--checkpoint",
        type=_path,
        metavar="FILE",
        help="save every minute; after a crash the same command goes on from here",
    )


def count(text: str) -> int:
    """A whole number, as people type it: 10000, 10_000 or 1e4."""
    try:
        number = float(text)
    except ValueError:
        number = 0.0
    if number < 1 or not number.is_integer():
        raise argparse.ArgumentTypeError(f"{text!r} is not a count. Give one like 10000 or 1e4.")
    return int(number)


def _legend(text: str) -> dict[str, str]:
    entry = r"(.?)=([^,\s]+)(?:[,\s] ?|$)"
    if not re.fullmatch(f"(?:{entry})+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a legend. Give one like F=floor,X=wall.")
    return dict(re.findall(entry, text))


def _path(text: str) -> Path:
    return Path(text).expanduser()


class _Version(argparse.Action):
    """Looks the version up only when it is asked for, as that slows every start."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"mcframework {version('mcframework-rl')}")
        parser.exit()
