"""What each of the command's actions does. Each returns the exit code."""

import math
import os
import re
import shlex
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from .cluster.slurm import INSIDE, must_submit, submit
from .config.compose import Composer, Overrides, describe_composition
from .config.environment import has_reference, resolve_environment
from .config.hydra_settings import check_mode
from .config.keys import KEYS, describe_keys
from .config.schema import Cluster, Tracking, check_sections
from .config.tree import Tree, flatten
from .credentials import redact
from .interrupt import Interrupt
from .operators.runtime.errors import InputError, IslandsError, suggestion
from .record.files import MIRROR, SWEEP, read_json
from .record.manifest import Manifest
from .record.moving import sqlite_uri

if TYPE_CHECKING:
    from .compare.runs import Trial
    from .planning.plan import Plan
    from .record.folder import Folder


def start(options: Namespace) -> int:
    for_hydra = [text for text in options.overrides if re.match(r"[+~]*hydra[./]", text)]
    composer = Composer(options.config_dir, options.config_name.removesuffix(".yaml"), for_hydra)
    composer.is_multirun, composer.allows_output = options.multirun, INSIDE in os.environ
    if options.shell_completion:
        from .completion import completion

        print(completion(composer, " ".join(options.overrides[:1])))
        return 0
    fixed = composer.split([text for text in options.overrides if not composer.parse(text).is_sweep_override()])
    if options.cfg or options.info:
        return _show(composer, fixed, options)
    check_mode(for_hydra, is_sweep := composer.is_sweep(fixed.groups))
    if is_sweep:
        from .sweeps.launcher import check_sweep, start_sweep

        if must_submit(Cluster.model_construct(**composer.compose(fixed.groups, fixed.values).get("cluster") or {})):
            return _submit(check_sweep(composer, options.overrides, fixed), options.words)
        return start_sweep(composer, options.overrides, fixed)
    tree = _single_job(composer, options.overrides)
    from .planning.plan import make_plan
    from .record.folder import refuse_if_used
    from .running.launch import new_folder

    plan = make_plan(tree)
    if must_submit(plan.config.cluster):
        plan.check()
        if plan.config.output:
            refuse_if_used(Path(plan.config.output).expanduser())
        return _submit(tree, options.words)
    labels: Manifest = {"groups": fixed.groups, "settings": redact(flatten(fixed.values))}
    return _run(plan, new_folder(plan, labels), options.started)


def _single_job(composer: Composer, overrides: list[str]) -> Tree:
    tree = composer.compose(*composer.split(overrides)[:2])
    check_sections(resolve_environment(tree)[0])  # before the slow imports
    return tree


def _show(composer: Composer, fixed: Overrides, options: Namespace) -> int:
    shown: Any = {}
    if options.info:
        print(describe_composition(composer, fixed, options.info))
    if options.cfg in ("hydra", "all"):
        shown = {"hydra": redact(composer.hydra_section(fixed.groups))}
    if options.cfg in ("job", "all") or options.info in ("all", "config"):
        tree = _single_job(composer, options.overrides)
        from .planning.plan import make_plan
        from .record.folder import config_text

        if not (shown or options.package):
            print(config_text(make_plan(tree)), end="")
            return 0
        shown |= yaml.safe_load(config_text(make_plan(tree)))
    for key in options.package.split(".") if options.package else ():
        if not isinstance(shown, dict) or key not in shown:
            raise InputError(f"--package: the config has no {options.package}.")
        shown = shown[key]
    print(yaml.safe_dump(shown, sort_keys=False) if shown != {} else "", end="")
    return 0


def keys(options: Namespace) -> int:
    if not (text := describe_keys(options.text)):
        raise InputError(f"No key mentions '{options.text}'. {suggestion(options.text, KEYS)}")
    print(text)
    return 0


def _submit(tree: Tree, words: list[str], folder: Path | None = None) -> int:
    """A database on a network disk is unsafe while jobs write to it, so one of the run's own is filled at the end."""
    from .record.folder import fresh_path
    from .tracking.address import tracking_uri

    config = check_sections(resolve_environment(tree)[0])
    output = (folder or Path(config.output or fresh_path("slurm"))).expanduser().resolve()
    tracking, store = config.tracking, None
    if tracking.name == "mlflow" and (uri := tracking_uri(tracking.uri)).startswith("sqlite"):
        is_chosen = tracking.uri or os.environ.get("MLFLOW_TRACKING_URI")
        chosen = {"uri": uri if is_chosen else sqlite_uri(output / "mlflow.db"), "experiment": tracking.experiment}
        store = [f"tracking.{key}={_quoted(value)}" for key, value in chosen.items() if value]
        words = [word for word in words if not word.lstrip("+").startswith("tracking")]
    words = (
        words if folder else [*(word for word in words if not word.startswith("output=")), f"output={_quoted(output)}"]
    )
    print(submit(config.cluster, output, words, store))
    return 0


def _quoted(value: object) -> str:
    return "'" + str(value).replace("'", "\\'") + "'"


def resume(options: Namespace) -> int:
    from .record.reading import stored_settings
    from .record.sweep_file import read_sweep
    from .running.launch import reopen, with_changes

    changes, is_sweep = _changes(options.overrides), (options.folder / SWEEP).exists()
    stored = next(iter(read_sweep(options.folder).jobs.values())).tree if is_sweep else stored_settings(options.folder)
    if changes.get("cluster.name", stored["cluster"]["name"]) == "slurm" and INSIDE not in os.environ:
        tree = with_changes(stored, changes)
        if (
            (options.folder / "mlflow.db").exists()
            and "tracking.name" not in changes
            and not tree["tracking"].get("uri")
        ):
            tree["tracking"]["name"] = "mlflow"
        return _submit(tree, options.words, options.folder)
    if is_sweep:
        from .sweeps.launcher import resume_sweep

        return resume_sweep(options.folder, changes)
    return _run(*reopen(options.folder, changes), options.started)


def _changes(overrides: list[str]) -> Tree:
    composer = Composer()
    groups, values, for_hydra = composer.split(overrides)
    if for_hydra:
        raise InputError(f"{for_hydra[0].partition('=')[0]} has no effect here.")
    return composer.changes(groups, values)


def _run(plan: "Plan", folder: "Folder", started: float) -> int:
    from .display import Display
    from .record.summary import summary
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
