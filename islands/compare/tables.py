"""A comparison's tables: as text to read, and as CSV files."""

import math
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any, NamedTuple

from ..problems.files.text import write_csv
from .comparison import Comparison, Contest
from .labels import varying
from .runs import UNITS
from .statistics import Summary


class Table(NamedTuple):
    title: str
    header: list[str]
    lines: list[list[str]]


def number(value: Any, digits: int = 8) -> str:
    if isinstance(value, str):
        return value
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def losses(row: Summary) -> str:
    counts = {"failed": row.failed, "infeasible": row.infeasible, "missing": row.missing}
    return ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)


def contest_table(contest: Contest) -> Table:
    header = ["configuration", "runs", "median", "interval", "evaluations\nspent", "success"]
    header += ["evaluations\nto target", "seconds\nto target", "p against\nthe leader"]
    lines = []
    for row in contest.rows:
        lines.append([row.configuration, f"{row.runs} ({losses(row)})" if losses(row) else str(row.runs)])
        if row.is_measured:
            lines[-1] += [number(row.median), f"{number(row.low)} to {number(row.high)}"]
            lines[-1] += [number(row.evaluations, 3), f"{row.success:.0%}"]
            lines[-1] += [number(value, 3) for value in (row.expected_evaluations, row.expected_seconds, row.p_value)]
    target = f"target {number(contest.target)}" if math.isfinite(contest.target) else "no feasible result"
    return Table(f"{contest.name}, {target}, ties broken by {contest.unit}", header, lines)


def ranks_table(comparison: Comparison) -> Table:
    header, *rows = comparison.ranks()
    return Table("median by problem", header, [[number(cell) for cell in row] for row in rows])


def write_tables(comparison: Comparison, output: Path) -> list[Path]:
    rows = [astuple(row) for contest in comparison.contests for row in contest.rows]
    tables: dict[str, list[Any]] = {
        "summary": [[field.name for field in fields(Summary)], *rows],
        "ranks": comparison.ranks(),
        "runs": _runs(comparison),
    }
    if len(comparison.contests) > 1:
        tables["targets_reached"] = _targets_reached(comparison)
    for name, table in tables.items():
        write_csv(output / f"{name}.csv", ([None if cell != cell else cell for cell in row] for row in table))
    return [output / f"{name}.csv" for name in tables]


def _runs(comparison: Comparison) -> list[Any]:
    typed = varying(trial.choices for trial in comparison.runs)
    factors = [key for key in typed if key not in ("seed", "problem", "output")]
    factors += [
        key for key in comparison.factors if not {key, key.removesuffix(".name").replace(".", "/")} & set(typed)
    ]
    measures = ["best", "gap", "evaluations", "seconds", "evaluations_to_target", "seconds_to_target"]
    rows: list[Any] = [["problem", "configuration", *factors, "seed", "status", *measures, "folder"]]
    for contest in comparison.contests:
        for trial in contest.trials:
            values: list[Any] = [None] * len(measures)
            if result := trial.result:
                costs = [trial.cost(contest.target, unit) for unit in UNITS]
                values = [result["best"], result["gap"], result["evaluations"], result["seconds"]["search"]]
                values += [cost if reached else None for reached, cost in costs]
            chosen = [trial.choices.get(key, trial.settings.get(key)) for key in factors]
            rows.append(
                [
                    trial.problem,
                    trial.configuration,
                    *chosen,
                    trial.labels["seed"],
                    trial.status,
                    *values,
                    trial.folder.name,
                ]
            )
    return rows


def _targets_reached(comparison: Comparison) -> list[Any]:
    rows: list[Any] = [["configuration", "unit", "budget", "share"]]
    for unit in UNITS:
        grid, shares = comparison.targets_reached(unit)
        rows += [
            [name, unit, *point]
            for name, own in shares.items()
            for point in zip(grid.tolist(), own.tolist(), strict=True)
        ]
    return rows
