"""What each of the command's actions does. Each returns the exit code."""

import math
import shlex
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .config.compose import Composer
from .config.environment import has_reference, resolve_environment
from .config.schema import Tracking, check_sections
from .config.tree import Tree, flatten
from .credentials import redact
from .interrupt import Interrupt
from .operators.runtime.errors import InputError, IslandsError
from .record.files import MIRROR, SWEEP, read_json
from .record.manifest import Manifest

if TYPE_CHECKING:
    from .compare.runs import Trial
    from .planning.plan import Plan
    from .record.folder import Folder


def start(options: Namespace) -> int:
    composer = Composer(options.config_dir, options.config_name)
    fixed = composer.split([text for text in options.overrides if not composer.parse(text).is_sweep_override()])
    if (options.multirun or composer.is_sweep(fixed.groups)) and not options.cfg:
        from .sweeps.launcher import start_sweep

        return start_sweep(composer, options.overrides, fixed)
    if for_hydra := composer.split(options.overrides).hydra:
        raise InputError(f"{for_hydra[0]} has no effect on a single run. Its folder is set by output=DIR.")
    tree = composer.compose(fixed.groups, fixed.values)
    check_sections(resolve_environment(tree)[0])  # before the slow imports
    from .planning.plan import make_plan
    from .running.launch import new_folder

    plan = make_plan(tree)
    if options.cfg:
        from .record.folder import config_text

        print(config_text(plan), end="")
        return 0
    labels: Manifest = {"groups": fixed.groups, "settings": redact(flatten(fixed.values))}
    return _run(plan, new_folder(plan, labels), options.started)


def resume(options: Namespace) -> int:
    changes = _changes(options.overrides)
    if (options.folder / SWEEP).exists():
        from .sweeps.launcher import resume_sweep

        return resume_sweep(options.folder, changes)
    from .running.launch import reopen

    return _run(*reopen(options.folder, changes), options.started)


def _changes(overrides: list[str]) -> Tree:
    composer = Composer()
    groups, values, _ = composer.split(overrides)
    return composer.changes(groups, values)


def _run(plan: "Plan", folder: "Folder", started: float) -> int:
    from .display import Display, summary
    from .running.launch import launch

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


def _run_folders(path: Path) -> list[Path]:
    from .compare.runs import run_folders

    if not (found := run_folders(path.resolve())):
        raise InputError(f"{path} holds no run.")
    return found


def _tracking(overrides: list[str], folder: Path | None, required: bool = True) -> Tracking:
    """The store that the overrides name, or else the one that a folder's runs were last sent to."""
    changes = _changes(overrides) if overrides else {}
    for key in changes:
        if not key.startswith("tracking."):
            raise InputError(f"{key} has no effect here; only tracking settings do.")
    chosen = {key.partition(".")[2]: value for key, value in changes.items()}
    if chosen.get("name") == "none":
        return Tracking(name="none")
    tree = {
        "tracking": (_saved_tracking(folder) if folder else {})
        | ({"name": "mlflow"} if required or chosen else {})
        | chosen
    }
    return check_sections(resolve_environment(tree)[0]).tracking


def _saved_tracking(folder: Path) -> Tree:
    from .record.moving import moved_store
    from .record.reading import stored_settings

    for run in sorted(_run_folders(folder), key=lambda run: not (run / MIRROR).exists()):
        with suppress(Exception):  # it is damaged, and will be named as such
            saved = stored_settings(run)["tracking"]
            if (run / MIRROR).exists() and not has_reference(saved.get("uri")):
                sent = read_json(run / MIRROR)
                saved |= {
                    "name": "mlflow",
                    "uri": moved_store(sent["uri"], run),
                    "experiment": sent.get("experiment", saved.get("experiment")),
                }
            return saved
    return {"name": "none"}


def _send(folders: list[Path], tracking: Tracking) -> dict[str, str]:
    from .tracking.uploader import UPLOADER

    for folder in folders:
        UPLOADER.send(folder, tracking, final=True)
    errors = UPLOADER.wait(folders)
    for folder_name, cause in list(errors.items())[:3]:
        print(f"{folder_name}: {cause}")
    return errors


def upload(options: Namespace) -> int:
    folders, sweep = _run_folders(options.folder), [options.folder.resolve()] * (options.folder / SWEEP).exists()
    errors = _send(folders + sweep, _tracking(options.overrides, options.folder))
    print(f"{sum(str(folder) not in errors for folder in folders)} of {len(folders)} runs are whole in MLflow.")
    return int(bool(errors))


def draw(options: Namespace) -> int:
    from .record.redraw import redraw

    folders = _run_folders(options.folder)
    for folder in folders:
        print(f"{folder}: {'drawn' if redraw(folder) else 'no result yet'}")
    if (logged := [folder for folder in folders if (folder / MIRROR).exists()]) and _send(
        logged, _tracking([], options.folder)
    ):
        print(f"Send the pictures to MLflow later with: islands upload {shlex.quote(str(options.folder))}")
    return 0


def compare(options: Namespace) -> int:
    from .compare.comparison import compare
    from .compare.report import file_stem, report
    from .compare.runs import read_trials
    from .display import printable

    if not all(math.isfinite(value or 0) for value in (options.target, options.gap)) or (options.gap or 0) < 0:
        raise InputError("--target must be a finite number, and --gap a finite number of at least 0.")
    source, notes = Path(options.source), list[str]()
    folder = source if source.is_dir() else None
    trials = read_trials(folder, notes) if folder else None
    tracking = _tracking(options.overrides, folder, required=False)
    comparison = compare(
        trials or _experiment_trials(tracking, options.source, notes), notes, options.target, options.gap
    )
    output = options.output or (
        source / "comparison" if folder else Path("outputs", f"comparison_{file_stem(options.source)}")
    )
    files = report(comparison, source.resolve().name if folder else options.source, output)
    for note in comparison.notes:
        print(printable(note), file=sys.stderr)
    print(f"Tables and figures are in {output}, and all together in its report.html")
    if tracking.name == "mlflow":
        from .tracking.overview import log_comparison

        try:
            log_comparison(comparison, files, tracking, folder or options.source)
        except Exception as error:  # the files are written, whatever ails the server
            print(redact(f"They could not be logged to MLflow: {str(error)[:600]}"), file=sys.stderr)
    return 0


def _experiment_trials(tracking: Tracking, name: str, notes: list[str]) -> "list[Trial]":
    from .tracking.address import tracking_uri
    from .tracking.fetching import experiment_trials
    from .tracking.store import MlflowException

    try:
        return experiment_trials(tracking_uri(tracking.uri), name, notes)
    except MlflowException as error:
        raise IslandsError(f"Cannot read the experiment '{name}': {str(error)[:600]}") from None


def ui(options: Namespace) -> int:
    from .tracking.ui import serve

    name, overrides = options.folder, options.overrides
    if name and "=" in name and not Path(name).exists():  # a setting, where the folder was left out
        name, overrides = None, [name, *overrides]
    folder = Path(name) if name else None
    return serve(_tracking(overrides, folder), folder, options.port)
