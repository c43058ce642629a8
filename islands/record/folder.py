"""Taking a run's folder, and the files that say what the run is."""

import fcntl
import itertools
import platform
import time
import uuid
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from .. import __version__
from ..config.plan import Plan
from ..config.schema import Config
from ..config.tree import Tree
from ..credentials import redact
from ..operators.errors import InputError
from .checkpoint import check_format
from .files import ARTIFACTS, CHECKPOINT, CONFIG, FORMAT, MANIFEST, SWEEP, read_json, write_atomically, write_json


class Folder:
    """Held by one process at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self.lock = (self.path / ".lock").open("w")
        except OSError as error:
            raise InputError(f"output: cannot write to {path}: {error.strerror}.") from None
        try:
            fcntl.lockf(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # unlike flock, not inherited by children
        except (BlockingIOError, PermissionError):
            self.lock.close()
            raise InputError(f"{path} is in use by another process.") from None
        self.manifest: dict[str, Any] = {}

    def close(self) -> None:
        self.lock.close()

    def start(self, plan: Plan, labels: Tree) -> None:
        """`labels` are the run's name, its sweep, and the settings that the user chose."""
        self.manifest = {
            "format": FORMAT,
            "id": uuid.uuid4().hex,
            "started": time.time(),
            **plan.identity(),
            "sense": plan.problem.sense,
            "versions": _versions(),
            "given": without_secrets(plan.given),
            "planned": False,
            "status": "running",
            "events": [],
            **labels,
        }
        self.write_config(plan.config)
        self.update()

    def write_config(self, config: Config) -> None:
        write_atomically(self.path / CONFIG, config_text(config).encode())

    def update(self, **changes: Any) -> None:
        self.manifest |= changes
        write_json(self.path / MANIFEST, self.manifest)


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "ray", "mlflow", "hydra-core")}
    return {"islands": __version__, "python": platform.python_version(), **libraries}


def config_text(config: Config) -> str:
    return yaml.safe_dump(without_secrets(config), sort_keys=False, allow_unicode=True)


def without_secrets(config: Config) -> Tree:
    return redact(config.model_dump(mode="json", exclude_none=True, exclude={"output"}), prune=True)


def refuse_if_used(path: Path) -> None:
    if (path / MANIFEST).exists() or (path / SWEEP).exists():
        raise InputError(
            f"output: {path} already holds a run. Choose another folder, or continue it with: islands resume {path}"
        )
    if taken := [name for name in (*ARTIFACTS, CHECKPOINT) if (path / name).exists()]:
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


def read_manifest(path: Path) -> dict[str, Any]:
    if not (path / MANIFEST).is_file():
        inside = max((found.parent for name in (MANIFEST, SWEEP) for found in path.glob(f"*/{name}")), default=None)
        raise InputError(
            f"{path} holds no run." + (f" Name one of the folders in it, such as {inside}." if inside else "")
        )
    try:
        manifest = read_json(path / MANIFEST)
    except ValueError:
        raise InputError(f"{path / MANIFEST} is damaged.") from None
    check_format(manifest, path / MANIFEST)
    return manifest


def read_config(path: Path) -> Tree:
    return yaml.load((path / CONFIG).read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
