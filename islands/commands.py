"""What each of the command's actions does. Each returns the exit code."""

import shlex
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from .config.compose import Composer
from .config.environment import resolve_environment
from .config.schema import Tracking, validate
from .config.tree import Tree, flatten
from .credentials import redact
from .interrupt import Interrupt
from .operators.errors import InputError
from .record.files import MANIFEST, SWEEP

if TYPE_CHECKING:
    from .config.plan import Plan
    from .record.folder import Folder


def start(options: Namespace) -> int:
    composer = Composer(options.config_dir, options.config_name)
    fixed = composer.split([text for text in options.overrides if not composer.parse(text).is_sweep_override()])
    if (options.multirun or composer.is_sweep(fixed.groups)) and not options.cfg:
        from .sweep.launcher import start_sweep

        return start_sweep(composer, options.overrides, fixed)
    if for_hydra := composer.split(options.overrides).hydra:
        raise InputError(f"{for_hydra[0]} has no effect on a single run. Its folder is set by output=DIR.")
    tree = composer.compose(fixed.groups, fixed.values)
    validate(resolve_environment(tree)[0])  # before the slow imports
    from .config.plan import make_plan
    from .launch import new_folder

    plan = make_plan(tree)
    if options.cfg:
        from .record.folder import config_text

        print(config_text(plan), end="")
        return 0
    labels = {"groups": fixed.groups, "settings": redact(flatten(fixed.values))}
    return _run(plan, new_folder(plan, labels), options.started)


def resume(options: Namespace) -> int:
    changes = _changes(options.overrides)
    if (options.folder / SWEEP).exists():
        from .sweep.launcher import resume_sweep

        return resume_sweep(options.folder, changes)
    from .launch import reopen

    return _run(*reopen(options.folder, changes), options.started)


def _changes(overrides: list[str]) -> Tree:
    composer = Composer()
    groups, values, _ = composer.split(overrides)
    return composer.changes(groups, values)


def _run(plan: "Plan", folder: "Folder", started: float) -> int:
    from .display import Display, summary
    from .launch import launch

    display = Display()
    with Interrupt().listening() as interrupt:
        with display.shown():
            result = launch(plan, folder, display, interrupt, started)
        if result:
            print(summary(plan, result))
        if result and result.stopped_by != "interrupted":
            return 0
        display.note(f"Interrupted. Continue with: islands resume {shlex.quote(str(folder.path))}")
        return 128 + interrupt.number


def run_folders(path: Path) -> list[Path]:
    """The run in a folder, or the runs directly under it."""
    found = [path] if (path / MANIFEST).exists() else sorted(manifest.parent for manifest in path.glob(f"*/{MANIFEST}"))
    if not found:
        raise InputError(f"{path} holds no run.")
    return found


def _tracking(overrides: list[str], folder: Path | None, required: bool = True) -> Tracking:
    """The store that the overrides name, or else the one that a folder's runs used."""
    from .record.folder import stored_settings

    changes = _changes(overrides) if overrides else {}
    for key in changes:
        if not key.startswith("tracking."):
            raise InputError(f"{key} has no effect here; only tracking settings do.")
    saved = stored_settings(run_folders(folder)[0])["tracking"] if folder else {}
    chosen = {key.partition(".")[2]: value for key, value in changes.items()}
    if chosen.get("name") == "none":
        return Tracking(name="none")
    tree = {"tracking": saved | ({"name": "mlflow"} if required or chosen else {}) | chosen}
    return validate(resolve_environment(tree)[0]).tracking


def upload(options: Namespace) -> int:
    from .tracking.uploader import UPLOADER

    folders = run_folders(options.folder.resolve())
    tracking = _tracking(options.overrides, options.folder)
    for folder in folders:
        UPLOADER.send(folder, tracking, final=True)
    errors = UPLOADER.wait(folders)
    print(f"{len(folders) - len(errors)} of {len(folders)} runs are whole in MLflow.")
    for folder_name, cause in list(errors.items())[:3]:
        print(f"{folder_name}: {cause}")
    return int(bool(errors))


def draw(options: Namespace) -> int:
    from .record.redraw import redraw

    for folder in run_folders(options.folder):
        print(f"{folder}: {'drawn' if redraw(folder) else 'no result yet'}")
    return 0


def compare(options: Namespace) -> int:
    from .compare.report import compare_runs

    folder = Path(options.source) if Path(options.source).is_dir() else None
    return compare_runs(options, _tracking(options.overrides, folder, required=False))


def ui(options: Namespace) -> int:
    from .tracking.ui import serve

    name, overrides = options.folder, options.overrides
    if name and "=" in name and not Path(name).exists():  # a setting, where the folder was left out
        name, overrides = None, [name, *overrides]
    folder = Path(name) if name else None
    return serve(_tracking(overrides, folder), folder, options.port)
