"""Drawing a finished run's pictures afterwards."""

from pathlib import Path

from ..operators.runtime.errors import InputError
from ..problems.output import Outcome
from .figures import draw_pictures
from .files import HISTORY, RESULT, read_json
from .journal import read_history
from .migrations.settings import as_begun, stored_plan
from .reading import read_manifest, stored_settings


def redraw(folder: Path) -> bool:
    if not (folder / RESULT).exists() or not (folder / HISTORY).exists():
        return False
    manifest, result = read_manifest(folder), read_json(folder / RESULT)
    plan, changed = stored_plan(folder, as_begun(stored_settings(folder), manifest) | {"start": str(folder)}, manifest)
    if changed:
        raise InputError(f"Cannot draw {folder}: {changed} has changed since it ran.")
    plan.prepare()
    outcome = Outcome(plan.starts[0], result["best"], result["details"], read_history(folder / HISTORY))
    draw_pictures(folder, plan.problem, outcome)
    return True
