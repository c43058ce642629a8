"""`islands compare`: the tables, on the terminal, in files and in MLflow."""

import math
import re
import sys
import tempfile
from argparse import Namespace
from contextlib import suppress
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
from ..operators.errors import InputError, IslandsError
from ..problems.text import write_csv
from ..sweep.labels import varying
from ..tracking.address import DEFAULT_EXPERIMENT, redact, tracking_uri
from .figures import draw_problem
from .runs import Trial, download_experiment, read_trials
from .statistics import Standing, choose_target, standings


def compare_runs(options: Namespace, tracking: Tracking) -> int:
    is_folder = Path(options.source).is_dir()
    trials = (
        read_trials(Path(options.source)) if is_folder else _from_mlflow(tracking_uri(tracking.uri), options.source)
    )
    problems = {name: list(own) for name, own in groupby(trials, lambda trial: trial.problem)}
    if options.target is not None and (len(problems) > 1 or options.gap is not None):
        raise InputError("--target fits one problem's values, and goes without --gap. For several problems, use --gap.")
    output = options.output or (
        Path(options.source, "comparison") if is_folder else Path("outputs", f"comparison_{_file_name(options.source)}")
    )
    output.mkdir(parents=True, exist_ok=True)
    rows: list[Standing] = []
    for name, own in problems.items():
        done = [trial for trial in own if trial.result]
        target = (
            options.target if options.target is not None else choose_target(done, options.gap) if done else math.nan
        )
        ranked = standings(own, target)
        _show(_problem_table(name, target, ranked))
        if done:
            groups = {
                row.configuration: [trial for trial in done if trial.configuration == row.configuration]
                for row in ranked
            }
            draw_problem({key: group for key, group in groups.items() if group}, target, output / _file_name(name))
        rows += ranked
    ranks = _ranks(rows)
    if len(problems) > 1:
        _show(_table("median by problem", ranks[0], [[_number(cell) for cell in row] for row in ranks[1:]]))
    write_csv(output / "summary.csv", _blanked([[field.name for field in fields(Standing)], *map(astuple, rows)]))
    write_csv(output / "ranks.csv", _blanked(ranks))
    write_csv(
        output / "runs.csv",
        _blanked(_run_rows(trials, {row.problem: row.target for row in rows if row.rank == row.rank})),
    )
    print(f"Tables and figures are in {output}")
    if tracking.name == "mlflow":
        _log(
            output,
            tracking,
            (tracking.experiment or DEFAULT_EXPERIMENT) if is_folder else options.source,
            Path(options.source).resolve().name,
        )
    return 0


def _from_mlflow(uri: str, experiment: str) -> list[Trial]:
    from ..tracking.store import MlflowException

    with tempfile.TemporaryDirectory() as folder:
        try:
            download_experiment(uri, experiment, Path(folder))
        except MlflowException as error:
            raise IslandsError(f"Cannot read the experiment '{experiment}': {str(error)[:300]}") from None
        with suppress(InputError):
            return read_trials(Path(folder))
    raise InputError(f"The experiment '{experiment}' has no runs that have ended.")


def _ranks(rows: list[Standing]) -> list[list[Any]]:
    """Each configuration's median on each problem, and its mean rank over the problems that all have run."""
    cells = {(row.configuration, row.problem): row for row in rows if not math.isnan(row.rank)}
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
    return [[None if cell != cell else cell for cell in row] for row in rows]


def _problem_table(name: str, target: float, rows: list[Standing]) -> Table:
    header = [
        "configuration",
        "runs",
        "median",
        "interval",
        "success",
        "evaluations\nto target",
        "seconds\nto target",
        "p against\nthe leader",
    ]
    lines = []
    for row in rows:
        lost = ", ".join(
            f"{count} {kind}" for kind, count in (("failed", row.failed), ("missing", row.missing)) if count
        )
        measured = [_number(row.median), f"{_number(row.low)} to {_number(row.high)}", f"{row.success:.0%}"]
        measured += [_number(value, 3) for value in (row.expected_evaluations, row.expected_seconds, row.p_value)]
        lines.append(
            [
                row.configuration,
                f"{row.runs} ({lost})" if lost else str(row.runs),
                *(measured if row.rank == row.rank else []),
            ]
        )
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
    return value if isinstance(value, str) else "" if math.isnan(value) else f"{value:.{digits}g}"


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", name)[:150]


def _log(output: Path, tracking: Tracking, experiment: str, name: str) -> None:
    from ..tracking.store import connect, experiment_id

    uri = tracking_uri(tracking.uri)
    try:
        client, own = connect(uri), experiment_id(uri, experiment)
        earlier = [
            run for run in client.search_runs([own], "tags.comparison != ''") if run.data.tags["comparison"] == name
        ]
        run = (
            earlier[0]
            if earlier
            else client.create_run(own, tags={"comparison": name}, run_name=f"comparison of {name}")
        )
        for pattern in ("summary.csv", "ranks.csv", "runs.csv", "*_convergence.p??", "*_time_to_target.p??"):
            for path in output.glob(pattern):
                client.log_artifact(run.info.run_id, str(path))
        client.set_terminated(run.info.run_id)
    except Exception as error:  # the files are written, whatever ails the server
        print(redact(f"They could not be logged to MLflow: {str(error)[:300]}"), file=sys.stderr)
