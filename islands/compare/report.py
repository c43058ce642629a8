"""`islands compare`: the tables, on the terminal, in files and in MLflow."""

import math
import re
import sys
from argparse import Namespace
from dataclasses import astuple, fields
from itertools import groupby
from pathlib import Path
from statistics import mean
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..config.schema import Tracking
from ..display import printable
from ..operators.errors import InputError
from ..problems.text import write_csv
from ..sweep.labels import varying
from ..tracking.address import DEFAULT_EXPERIMENT, tracking_uri
from .experiment import log_comparison, read_experiment
from .figures import draw_problem
from .runs import Trial, read_trials
from .statistics import Summary, by_configuration, choose_target, summaries


def compare_runs(options: Namespace, tracking: Tracking) -> int:
    source = Path(options.source)
    trials = read_trials(source) if source.is_dir() else read_experiment(tracking_uri(tracking.uri), options.source)
    problems = {name: list(own) for name, own in groupby(trials, lambda trial: trial.problem)}
    if options.target is not None and (len(problems) > 1 or options.gap is not None):
        raise InputError("--target fits one problem's values, and goes without --gap. For several problems, use --gap.")
    usual = source / "comparison" if source.is_dir() else Path("outputs", f"comparison_{_file_name(options.source)}")
    output = options.output or usual
    output.mkdir(parents=True, exist_ok=True)
    configurations = sorted({trial.configuration for trial in trials})
    rows = [row for name, own in problems.items() for row in _compare_on(name, own, options, configurations, output)]
    ranks = _ranks(rows)
    if len(problems) > 1:
        _show(_table("median by problem", ranks[0], [[_number(cell) for cell in row] for row in ranks[1:]]))
    targets = {row.problem: row.target for row in rows if row.is_measured}
    write_csv(output / "summary.csv", _blanked([[field.name for field in fields(Summary)], *map(astuple, rows)]))
    write_csv(output / "ranks.csv", _blanked(ranks))
    write_csv(output / "runs.csv", _blanked(_run_rows(trials, targets)))
    print(f"Tables and figures are in {output}")
    if tracking.name == "mlflow":
        experiment = (tracking.experiment or DEFAULT_EXPERIMENT) if source.is_dir() else options.source
        log_comparison(output, tracking, experiment, source.resolve().name)
    return 0


def _compare_on(
    problem: str, trials: list[Trial], options: Namespace, configurations: list[str], output: Path
) -> list[Summary]:
    """Show one problem's table, and draw its figures."""
    done, target = [trial for trial in trials if trial.result], options.target
    if target is None:
        target = choose_target(done, options.gap) if done else math.nan
    rows, groups = summaries(trials, target), by_configuration(done)
    _show(_problem_table(problem, target, rows))
    if done:
        best_first = {row.configuration: groups[row.configuration] for row in rows if row.is_measured}
        draw_problem(best_first, configurations, target, output / _file_name(problem))
    return rows


def _ranks(rows: list[Summary]) -> list[list[Any]]:
    """Each configuration's median on each problem, and its mean rank over the problems that all have run."""
    cells = {(row.configuration, row.problem): row for row in rows if row.is_measured}
    names, problems = dict.fromkeys(name for name, _ in cells), dict.fromkeys(problem for _, problem in cells)
    shared = [problem for problem in problems if all((name, problem) in cells for name in names)]
    table: list[list[Any]] = []
    for name in names:
        medians = [cells[name, problem].median if (name, problem) in cells else math.nan for problem in problems]
        table.append([name, *medians, mean(cells[name, problem].rank for problem in shared) if shared else math.nan])
    return [["configuration", *problems, "mean rank"], *sorted(table, key=lambda row: row[-1])]


def _run_rows(trials: list[Trial], targets: dict[str, float]) -> list[list[Any]]:
    factors = [key for key in varying(trial.choices for trial in trials) if key not in ("seed", "problem", "output")]
    measures = ["best", "gap", "evaluations", "seconds", "evaluations_to_target", "seconds_to_target"]
    rows: list[list[Any]] = [["problem", "configuration", *factors, "seed", "status", *measures, "folder"]]
    for trial in trials:
        values: list[Any] = [None] * len(measures)
        if result := trial.result:
            costs = [trial.cost(targets[trial.problem], unit) for unit in ("evaluations", "seconds")]
            values = [result["best"], result["gap"], result["evaluations"], result["seconds"]["search"]]
            values += [cost if reached else None for reached, cost in costs]
        chosen = [trial.choices.get(key) for key in factors]
        rows.append(
            [trial.problem, trial.configuration, *chosen, trial.labels["seed"], trial.status, *values, trial.folder]
        )
    return rows


def _blanked(rows: list[Any]) -> list[list[Any]]:
    return [[None if isinstance(cell, float) and math.isnan(cell) else cell for cell in row] for row in rows]


def _problem_table(name: str, target: float, rows: list[Summary]) -> Table:
    header = ["configuration", "runs", "median", "interval", "evaluations\nspent", "success"]
    header += ["evaluations\nto target", "seconds\nto target", "p against\nthe leader"]
    lines = []
    for row in rows:
        losses = {"failed": row.failed, "missing": row.missing}
        lost = ", ".join(f"{count} {kind}" for kind, count in losses.items() if count)
        lines.append([row.configuration, f"{row.runs} ({lost})" if lost else str(row.runs)])
        if row.is_measured:
            lines[-1] += [_number(row.median), f"{_number(row.low)} to {_number(row.high)}"]
            lines[-1] += [_number(row.evaluations, 3), f"{row.success:.0%}"]
            lines[-1] += [_number(value, 3) for value in (row.expected_evaluations, row.expected_seconds, row.p_value)]
    return _table(f"{name}, target {_number(target)}", header, lines)


def _table(title: str, header: list[str], lines: list[list[str]]) -> Table:
    table = Table(title=Text(printable(title), "bold"), title_justify="left", box=None)
    for index, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="right" if index else "left", overflow="fold")
    for line in lines:
        table.add_row(*(Text(printable(cell)) for cell in line))
    return table


def _show(table: Table) -> None:
    Console(width=None if sys.stdout.isatty() else 200).print(table, "")


def _number(value: Any, digits: int = 8) -> str:
    if isinstance(value, str):
        return value
    return "" if math.isnan(value) else f"{value:.{digits}g}"


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", name)[:150]
