"""A sweep that is started from Python, and its results as a table."""

from contextlib import ExitStack, suppress
from typing import Any

import pandas as pd

from ..config.compose import default_composer
from ..config.tree import Tree
from ..interrupt import Abandoned
from ..record.files import RESULT, read_json
from ..usercode.objects import UserObjects
from .jobs import Planner, make_jobs
from .launcher import Sweep

COLUMNS = ("best", "feasible", "evaluations", "stopped_by")


def sweep_table(
    factors: list[dict[str, Any]], drafts: list[tuple[dict[str, str], Tree]], objects: UserObjects, progress: bool
) -> pd.DataFrame:
    """`drafts` holds the config groups and values for each combination of `factors`."""
    with ExitStack() as stack:
        sweep = Sweep(default_composer(), stack, Planner(objects), progress)
        jobs = make_jobs(default_composer(), sweep.planner, drafts)
        with suppress(Abandoned):
            sweep.run_jobs(jobs)
        runner = sweep.close()
    sweep.interrupt.pass_on_termination()
    rows = []
    for chosen, job in zip(factors, jobs, strict=True):
        folder, (name, error) = runner.path / job.folder, runner.failures.get(job.folder, ("", None))
        result = read_json(folder / RESULT) if (folder / RESULT).exists() and not error else {}
        found = {column: result.get(column) for column in COLUMNS} | {
            "seconds": result.get("seconds", {}).get("search")
        }
        rows.append(chosen | found | {"error": error, "folder": str(folder)})
        if error:
            sweep.display.note(f"Failed: {name}: {error}")
    return pd.DataFrame(rows)
