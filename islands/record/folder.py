"""Taking a run's folder, and the files that say what the run is."""

import fcntl
import itertools
import platform
import threading
import time
import uuid
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO, cast

import yaml

from islands import __version__

from ..operators.runtime.errors import InputError
from ..planning.plan import Plan
from ..problems.files.data import file_name_for
from .files import (
    ARTIFACTS,
    CALLS,
    CHECKPOINT,
    CONFIG,
    FORMAT,
    MANIFEST,
    SUMMARY,
    SWEEP,
    clear_partial_files,
    write_atomically,
    write_json,
)
from .manifest import Manifest
from .reading import HELD, LOCK

_TAKING = threading.Lock()


class Folder:
    """Held by one process at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        with _TAKING:
            if self.path in HELD:
                raise InputError(f"{path} is in use by another run.")
            self.lock = _locked(self.path)
            HELD[self.path] = self
        self.manifest: Manifest = {}
        self.before: dict[str, bytes] = {}  # the files that a resume has rewritten
        clear_partial_files(self.path)

    def close(self) -> None:
        self.lock.close()
        if HELD.get(self.path) is self:
            del HELD[self.path]

    def start(self, plan: Plan, labels: Manifest) -> None:
        """`labels` are the run's name, its sweep, and the settings that the user chose."""
        if isinstance(name := getattr(plan.given.problem, "data", None), str):  # a sweep's jobs share one copy
            path = (self.path.parent if "sweep" in labels else self.path) / file_name_for(name)
            with _TAKING:
                if not path.exists():
                    write_atomically(path, plan.user_objects.find_data(name).as_bytes())
        self.update(
            **{
                "format": FORMAT,
                "id": uuid.uuid4().hex,
                "started": time.time(),
                **plan.identity(),
                "versions": _versions(),
                "given": plan.saved(plan.given),
                "planned": False,
                "status": "running",
                "events": [],
                **labels,
            }
        )
        self.write_config(plan)  # second, since a run can be resumed from the manifest alone

    def reopen(self, plan: Plan, **changes: Any) -> None:
        self.before = {
            name: (self.path / name).read_bytes() for name in (CONFIG, MANIFEST) if (self.path / name).exists()
        }
        self.write_config(plan)
        self.update(status="running", error=None, resumed=True, **changes)

    def undo_reopening(self) -> None:
        for name, content in self.before.items():
            write_atomically(self.path / name, content)

    def write_config(self, plan: Plan) -> None:
        write_atomically(self.path / CONFIG, config_text(plan).encode())

    def update(self, **changes: Any) -> None:
        self.manifest |= cast(Manifest, changes)
        write_json(self.path / MANIFEST, self.manifest)


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "ray", "mlflow", "hydra-core")}
    return {"islands": __version__, "python": platform.python_version(), **libraries}


def _locked(path: Path) -> TextIO:
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = (path / LOCK).open("w")
    except OSError as error:
        raise InputError(f"output: cannot write to {path}: {error.strerror}.") from None
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # unlike flock, not inherited by children
    except (BlockingIOError, PermissionError):
        lock.close()
        raise InputError(f"{path} is in use by another process.") from None
    return lock


def config_text(plan: Plan) -> str:
    return yaml.safe_dump(plan.saved(plan.config), sort_keys=False, allow_unicode=True)


def refuse_if_used(path: Path) -> None:
    if (path / MANIFEST).exists() or (path / SWEEP).exists():
        raise InputError(
            f"output: {path} already holds a run. Choose another folder, or continue it with: islands resume {path}"
        )
    if taken := [name for name in (*ARTIFACTS, CHECKPOINT, CALLS, SUMMARY) if (path / name).exists()]:
        raise InputError(f"output: {path} holds a {taken[0]}, which the run would overwrite. Choose another folder.")


def fresh_path(label: str) -> Path:
    """A new folder under outputs/."""
    stem = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{label}"
    for repeat in itertools.count(1):
        path = Path("outputs", stem if repeat == 1 else f"{stem}_{repeat}")
        try:
            path.mkdir(parents=True)
            return path
        except FileExistsError:
            if not path.parent.is_dir():
                break
        except OSError:
            break
    raise InputError("Cannot make a folder under outputs/ here. Set output=FOLDER.")
