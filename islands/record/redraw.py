"""Drawing a finished run's pictures afterwards."""

from pathlib import Path

from ..config.plan import make_plan
from ..operators.errors import InputError
from ..problems.base import Outcome
from .figures import draw_convergence, draw_solution
from .files import HISTORY, RESULT, read_json
from .folder import read_config, read_manifest
from .journal import read_history


def redraw(folder: Path) -> bool:
    if not (folder / RESULT).exists() or not (folder / HISTORY).exists():
        return False
    plan, result = make_plan(read_config(folder) | {"start": str(folder)}), read_json(folder / RESULT)
    if plan.digests() != read_manifest(folder)["digests"]:
        raise InputError(f"The data or the objective of {folder} has changed since it ran.")
    plan.prepare()
    outcome = Outcome(plan.starts[0], result["best"], result["details"], read_history(folder / HISTORY))
    draw_solution(folder, plan.problem, outcome)
    draw_convergence(folder, plan.problem, outcome)
    return True
