"""Starting or resuming one run, with its folder, its Ray and its tracking."""

import copy
import os
import platform
import shlex
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ..cluster.backends import Backend, RayIslands
from ..cluster.dispatch import Dispatcher
from ..cluster.pool import Pool
from ..cluster.shipping import pack
from ..config.environment import has_reference, resolve_environment
from ..config.schema import CHANGEABLE, is_changeable
from ..config.tree import Tree, assign, flatten
from ..credentials import redact
from ..display import Display
from ..driver.progress import Status
from ..interrupt import Interrupt
from ..operators.runtime.errors import InputError
from ..planning.plan import Plan, with_absolute_paths
from ..planning.validation import validate
from ..record.files import file_name
from ..record.folder import Folder, fresh_path, refuse_if_used
from ..record.manifest import Manifest
from ..record.migrations.settings import BOOLEANS, as_begun, counts_true_as_broken, stored_plan
from ..record.moving import with_moved_files
from ..record.reading import read_manifest, stored_settings
from ..record.result import Result
from ..tracking.address import tracking_uri
from ..tracking.uploader import UPLOADER
from ..usercode.objects import UserObjects, label
from .run import Run


def new_folder(plan: Plan, labels: Manifest, path: Path | None = None) -> Folder:
    config = plan.config
    _check_before_launch(plan)
    name = f"{plan.problem.name} {label(str(config.algorithm.name))}"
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
    if plan.config.cluster.name != "inline" and plan.user_objects.objects:
        pack(plan)
    plan.check()


def reopen(path: Path, changes: Tree, user_objects: UserObjects | None = None) -> tuple[Plan, Folder]:
    """A run's plan and folder again. `changes` are by dotted key, and may not touch the search itself."""
    read_manifest(path)
    with ExitStack() as on_failure:
        folder = on_failure.enter_context(closing(Folder(path)))
        manifest = folder.manifest = read_manifest(path)
        plan = changed_plan(path, manifest, changes, user_objects)
        _check_before_launch(plan)
        stop = {key: value for key, value in flatten(changes).items() if key.startswith("stop.")}
        updates: Tree = {"settings": manifest["settings"] | stop}
        if not manifest["planned"]:
            updates |= {"given": plan.saved(plan.given), BOOLEANS: counts_true_as_broken(manifest)}
        folder.reopen(plan, **updates)
        on_failure.pop_all()
    return plan, folder


def changed_plan(path: Path, manifest: Manifest, changes: Tree, user_objects: UserObjects | None = None) -> Plan:
    tree = with_changes(
        as_begun(stored_settings(path), manifest),
        changes,
        as_begun(with_moved_files(manifest["given"], path), manifest),
    )
    plan, key = stored_plan(path, tree, manifest, user_objects)
    if key:
        named = f"{key} ({flatten(tree)[key]})" if key in flatten(tree) else key
        raise InputError(f"Cannot resume: {named} has changed since the run began.{_hint(key, plan, manifest)}")
    return plan


def _hint(key: str, plan: Plan, manifest: Manifest) -> str:
    """Why something may only seem to have changed."""
    if key == "problem.params":
        return " Credentials, values from the environment and Python objects are not saved, so give them again."
    # Code is compared as bytecode, which differs between versions of Python.
    then = manifest["versions"]["python"].rpartition(".")[0]
    differs = plan.user_objects.objects and then != platform.python_version().rpartition(".")[0]
    return f" Or it only seems so: resume with Python {then}, which it began with." if differs else ""


def with_changes(tree: Tree, changes: Tree, given: Tree | None = None) -> Tree:
    """A stored config with new settings. One that steers the search may only repeat it, or what was `given` for it."""
    tree, saved = copy.deepcopy(tree), flatten(tree)
    changed: Tree = {}
    for key, value in changes.items():
        assign(changed, key, value)
    for section in ("cluster", "tracking"):
        if (changed.get(section) or {}).get("name") not in (None, tree[section]["name"]):
            tree[section] = {}  # the old choice's keys may not apply
    new = flatten(with_absolute_paths(changed))
    for key, value in (dict.fromkeys(key for key, value in changes.items() if value is None) | new).items():
        # Credentials and values from the environment are not saved, so they may be given again.
        if is_changeable(key) or has_reference(saved.get(key)) or redact(value) == redact(saved.get(key)):
            assign(tree, key, value)
        elif key != "output" and not any(_repeats(own, key, value) for own in (tree, given) if own):
            stored = saved.get(key, saved.get(f"{key}.name", "no such setting"))
            raise InputError(
                f"Cannot resume with {key}={redact(value)}: the run has {stored}. "
                f"Only these may change: {', '.join(CHANGEABLE)}."
            )
    return tree


def _repeats(tree: Tree, key: str, value: Any) -> bool:
    """Whether a setting would change nothing, however it is spelled."""
    assign(changed := copy.deepcopy(tree), key, value)
    try:
        before, after = (validate(resolve_environment(own)[0]).given() for own in (tree, changed))
    except InputError:
        return False
    return redact(before) == redact(after)


def launch(
    plan: Plan,
    folder: Folder,
    display: Display,
    interrupt: Interrupt,
    started: float,
    callback: Callable[[Status], Any] | None = None,
    backend: Backend | None = None,
) -> Result | None:
    with ExitStack() as stack:
        stack.callback(folder.close)
        UPLOADER.warn = display.note
        stack.callback(finish_uploads, [folder.path], display, interrupt)
        with UPLOADER.watching(folder.path, plan.config.tracking, at_once=True):
            if not backend and plan.config.cluster.name != "inline":
                pool = stack.enter_context(closing(Pool(plan.config.cluster, interrupt, display.note)))
                backend = RayIslands(Dispatcher(pool), plan.islands, is_alone=True)
            run = Run(plan, folder, backend or Backend(), display, interrupt, started, callback=callback)
            result = run.execute()
    if result:
        result.mlflow = run.recorder.mirror_address()
    return result


def finish_uploads(folders: Iterable[Path], display: Display, interrupt: Interrupt) -> None:
    if errors := UPLOADER.wait(folders, lambda: interrupt.asked):
        cause = next(iter(errors.values()))
        whole = shlex.quote(os.path.commonpath(list(errors)))
        display.note(
            f"MLflow is incomplete: {cause}\nThe folder has the full record. Send the rest with: islands upload {whole}"
        )
