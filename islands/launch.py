"""Starting or resuming one run, with its folder, its Ray and its tracking."""

import copy
import platform
from contextlib import ExitStack, closing
from pathlib import Path

from .cluster.pool import Pool
from .cluster.shipping import pack
from .cluster.venue import Spread, Venue
from .config.library import Library
from .config.plan import Plan, make_plan, what_changed, with_absolute_paths
from .config.tree import Tree, assign, flatten
from .credentials import redact
from .display import Display
from .interrupt import Interrupt
from .operators.errors import InputError
from .record.files import CHANGEABLE, file_name, is_changeable
from .record.folder import Folder, fresh_path, read_config, read_manifest, refuse_if_used, without_secrets
from .record.migrations import as_begun
from .record.result import Result
from .run import Run
from .tracking.address import tracking_uri
from .tracking.uploader import UPLOADER


def new_folder(plan: Plan, labels: Tree, path: Path | None = None) -> Folder:
    config = plan.config
    _check_before_launch(plan)
    name = f"{plan.problem.name} {config.algorithm.name}"
    path = path or (Path(config.output).expanduser() if config.output else fresh_path(file_name(name)[:80]))
    with ExitStack() as on_failure:
        refuse_if_used(path)
        folder = on_failure.enter_context(closing(Folder(path)))
        refuse_if_used(path)  # again, now that no other process can start in it
        folder.start(plan, {"name": f"{name} seed={config.seed}", "configuration": name, **labels})
        on_failure.pop_all()
    return folder


def _check_before_launch(plan: Plan) -> None:
    if plan.config.tracking.name == "mlflow":
        plan.given.tracking.uri = plan.config.tracking.uri = tracking_uri(plan.config.tracking.uri)
    if plan.config.cluster.name != "inline" and plan.library.objects:
        pack(plan)
    plan.check()


def reopen(path: Path, changes: Tree, library: Library | None = None) -> tuple[Plan, Folder]:
    """A run's plan and folder again. `changes` are by dotted key, and may not touch the search itself."""
    read_manifest(path)
    with ExitStack() as on_failure:
        folder = on_failure.enter_context(closing(Folder(path)))
        manifest = folder.manifest = read_manifest(path)
        tree = with_changes(
            as_begun(read_config(path) if manifest["planned"] else manifest["given"], manifest), changes
        )
        plan = make_plan(tree, library)
        if key := what_changed(manifest["digests"], plan.digests()):
            named = f"{key} ({flatten(tree)[key]})" if key in flatten(tree) else key
            raise InputError(f"Cannot resume: {named} has changed since the run began.{_hint(key, plan, manifest)}")
        _check_before_launch(plan)
        folder.write_config(plan.config)
        given = manifest["given"] if manifest["planned"] else without_secrets(plan.given)
        settings = manifest["settings"] | {
            key: value for key, value in flatten(changes).items() if key.startswith("stop.")
        }
        folder.update(status="running", error=None, resumed=True, given=given, settings=settings)
        on_failure.pop_all()
    return plan, folder


def _hint(key: str, plan: Plan, manifest: Tree) -> str:
    """Why something may only seem to have changed."""
    if key == "problem.params":
        return " What looks like a credential is not saved, so give such a parameter again."
    # Code is compared as bytecode, which differs between versions of Python.
    then = manifest["versions"]["python"].rpartition(".")[0]
    differs = plan.library.objects and then != platform.python_version().rpartition(".")[0]
    return f" Or it only seems so: resume with Python {then}, which it began with." if differs else ""


def with_changes(tree: Tree, changes: Tree) -> Tree:
    tree, saved = copy.deepcopy(tree), flatten(tree)
    changed: Tree = {}
    for key, value in changes.items():
        assign(changed, key, value)
    for section in ("cluster", "tracking"):
        if changed.get(section, {}).get("name") not in (None, tree[section]["name"]):
            tree[section] = {}  # the old choice's keys may not apply
    new = flatten(with_absolute_paths(changed))
    for key, value in (dict.fromkeys(key for key, value in changes.items() if value is None) | new).items():
        if not is_changeable(key) and redact(value) != redact(saved.get(key)):
            raise InputError(
                f"Cannot resume with {key}={redact(value)}: the run has {saved.get(key, 'no such setting')}. "
                f"Only these may change: {', '.join(CHANGEABLE)}."
            )
        assign(tree, key, value)
    return tree


def launch(plan: Plan, folder: Folder, display: Display, interrupt: Interrupt, started: float) -> Result | None:
    with ExitStack() as stack:
        stack.callback(folder.close)
        UPLOADER.warn = display.note
        stack.callback(finish_uploads, display, interrupt)
        with UPLOADER.watching(folder.path, plan.config.tracking, at_once=True):
            run = Run(plan, folder, _venue(plan, folder, display, interrupt, stack), display, interrupt, started)
            result = run.execute()
    if result:
        result.mlflow = run.recorder.mirror_address()
    return result


def _venue(plan: Plan, folder: Folder, display: Display, interrupt: Interrupt, stack: ExitStack) -> Venue:
    cluster, islands = plan.config.cluster, plan.islands
    if cluster.name == "inline":
        return Venue()
    try:
        pool = stack.enter_context(closing(Pool(cluster, interrupt, display.note)))
        pool.want(islands)
    except Exception as error:
        folder.update(status="failed", error=redact(str(error)))
        raise
    return Spread(pool, islands)


def finish_uploads(display: Display, interrupt: Interrupt) -> None:
    if errors := UPLOADER.wait(lambda: interrupt.asked):
        folder, cause = next(iter(errors.items()))
        whole = folder if len(errors) == 1 else Path(folder).parent
        display.note(
            f"MLflow is incomplete: {cause}\nThe folder has the full record. Send the rest with: islands upload {whole}"
        )
