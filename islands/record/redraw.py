"""Drawing a finished run's pictures afterwards."""

from pathlib import Path

from ..operators.errors import InputError
from ..problems.base import Outcome
from .figures import draw_pictures
from .files import HISTORY, RESULT, read_json
from .folder import read_config, read_manifest
from .journal import read_history
from .migrations import as_begun, stored_plan


def redraw(folder: Path) -> bool:
    if not (folder / RESULT).exists() or not (folder / HISTORY).exists():
        return False
    manifest, result = read_manifest(folder), read_json(folder / RESULT)
    plan, changed = stored_plan(as_begun(read_config(folder), manifest) | {"start": str(folder)}, manifest)
    if changed:
        raise InputError(f"Cannot draw {folder}: {changed} has changed since it ran.")
    plan.prepare()
    outcome = Outcome(plan.starts[0], result["best"], result["details"], read_history(folder / HISTORY))
    draw_pictures(folder, plan.problem, outcome)
    return True
