"""A result as text for people, or as JSON for scripts."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mcframework.cli.console import ARROWS
from mcframework.cli.tables import MOVES, Table
from mcframework.protocols import Layout

_MOST_ROWS, _MOST_COLUMNS, _MOST_CELLS = 40, 10, 30
_ARROW = dict(zip(MOVES, ARROWS, strict=True))
_KEY = "S start, G goal, H hole, X penalty, # wall, ? not visited"
_GAP = -1


def as_json(facts: Mapping[str, Any], table: Table) -> str:
    """One object, with every table whole."""
    arrays = {name: array.tolist() for name, array in table.arrays.items()}
    names = {"states": list(map(table.state, range(len(table.shown)))), "actions": table.actions}
    return json_text({**facts, **names, **arrays})


def json_text(facts: dict[str, Any]) -> str:
    """With null for NaN and infinity, and text for a label that JSON has no form for."""
    return json.dumps(_finite(facts), allow_nan=False, default=str)


def as_text(facts: Mapping[str, Any], table: Table) -> str:
    """The settings, the Q table, the arrows and the verdict."""
    parts = [_settings(facts), _q_table(table)]
    if table.layout is not None:
        heading = "Greedy policy" if "agent" in facts else "An optimal policy"
        parts.append([f"{heading} ({_KEY}):", *_arrows(table, table.layout)])
    return "\n\n".join("\n".join(lines) for lines in (*parts, _verdict(facts)) if lines)


def _finite(value: Any) -> Any:
    """JSON has neither NaN nor infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _settings(facts: Mapping[str, Any]) -> list[str]:
    task = [facts.get("task") or _clipped(facts["environment"]), f"gamma {facts['gamma']:.10g}"]
    task += [f"slip {facts['slip']:g}"] if facts.get("slip") is not None else []
    task += ["action mask"] if facts.get("action_mask") else []
    lines = [f"Task:  {', '.join(task)}"]
    if "agent" in facts:
        compiled = facts["compiled"].values()
        engine = "compiled" if all(compiled) else "partly compiled" if any(compiled) else "Python"
        run = "{episodes:,} episodes, {steps:,} steps, at most {max_steps:,} each, seed {seed}"
        lines += [f"Agent: {facts['agent']}", f"Run:   {run.format_map(facts)}, {engine}"]
    return lines


def _clipped(text: str) -> str:
    """An environment's settings, up to its first array."""
    text = re.sub(r"\w+=<array.*", "...)", text)
    return text if len(text) <= 200 else f"{text[:200]}..."


def _q_table(table: Table) -> list[str]:
    q, policy, states = table.arrays["q"], table.arrays["policy"], np.flatnonzero(table.shown)
    rows, columns = _ends(states.tolist(), _MOST_ROWS), _ends(range(q.shape[1]), _MOST_COLUMNS)
    names = table.actions
    cells = [["state", *("..." if a == _GAP else names[a] for a in columns), "best"]]
    for s in rows:
        if s == _GAP:
            cells.append(["..."] * len(cells[0]))
            continue
        best = _ends(np.flatnonzero(policy[s]).tolist(), 4)
        values = ("..." if a == _GAP else _number(q[s, a]) for a in columns)
        cells.append(
            [table.state(s), *values, ",".join("..." if a == _GAP else names[a] for a in best)]
        )
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in cells]
    if _GAP in (*rows, *columns):
        lines.append(f"({len(states):,} states by {q.shape[1]:,} actions; --json prints them all)")
    return ["Q:", *lines]


def _ends(numbers: Sequence[int], most: int) -> list[int]:
    """All of `numbers`, or their two ends around a gap."""
    if len(numbers) <= most:
        return list(numbers)
    each = min(most // 2, 10)
    return [*numbers[:each], _GAP, *numbers[-each:]]


def _number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:z.4f}" if value == 0 or 1e-3 <= abs(value) < 1e7 else f"{value:.2e}"


def _arrows(table: Table, layout: Layout) -> list[str]:
    height, width = len(layout.cells), len(layout.cells[0])

    def cell(row: int, column: int) -> str:
        if _GAP in (row, column):
            return "..."
        mark, state = layout.cells[row][column].strip("."), row * width + column
        if not table.shown[state]:
            return mark or "?"
        actions = np.flatnonzero(table.arrays["policy"][state])
        return mark + "".join(_ARROW.get(layout.moves[a], f"[{a}]") for a in actions)

    columns = _ends(range(width), _MOST_CELLS)
    cells = [[cell(r, c) for c in columns] for r in _ends(range(height), _MOST_CELLS)]
    widths = [max(2, *map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + " ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _verdict(facts: Mapping[str, Any]) -> list[str]:
    lines = []
    if facts.get("evaluation") == "sampled":
        low, high = map(_number, facts["interval"])
        lines.append(
            f"Sampled value of the greedy policy: {_number(facts['value'])} (95% interval {low} to "
            f"{high}; {facts['evaluation_episodes']:,} episodes, "
            f"{facts['truncated']:.0%} truncated)"
        )
        lines.append("Optimum: unknown, as the task has no model")
    elif "optimum" in facts:
        for name, title in (("value", "Exact value of the greedy policy"), ("optimum", "Optimum")):
            if name in facts:
                lines.append(f"{title}: {'none' if facts[name] is None else _number(facts[name])}")
    return [*lines, *facts.get("notes", ())]
