"""Reading what a run's folder says about it."""

import os
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import yaml

from ..config.tree import Tree
from ..operators.runtime.errors import InputError
from .files import CONFIG, MANIFEST, SWEEP, read_json
from .manifest import Manifest
from .migrations.formats import upgraded
from .moving import with_moved_files

LOCK = ".lock"
# The folders that this process holds. A file lock does not keep its threads apart.
HELD: WeakValueDictionary[Path, Any] = WeakValueDictionary()


def status_of(manifest: Manifest, path: Path) -> str:
    """The manifest's, except that a run which no process holds was killed before it could say so."""
    if manifest["status"] != "running" or path.resolve() in HELD:
        return manifest["status"]
    try:
        with (path / LOCK).open() as lock:
            os.lockf(lock.fileno(), os.F_TEST, 0)
    except (BlockingIOError, PermissionError):
        return "running"
    except OSError:
        pass
    ended = read_manifest(path)["status"]  # it may have ended just now
    return "interrupted" if ended == "running" else ended


def read_manifest(path: Path) -> Manifest:
    if not (path / MANIFEST).is_file():
        inside = max((found.parent for name in (MANIFEST, SWEEP) for found in path.glob(f"*/{name}")), default=None)
        raise InputError(
            f"{path} holds no run." + (f" Name one of the folders in it, such as {inside}." if inside else "")
        )
    try:
        manifest = read_json(path / MANIFEST)
    except ValueError:
        raise InputError(f"{path / MANIFEST} is damaged.") from None
    return upgraded("manifest", manifest, path / MANIFEST)


def stored_settings(path: Path) -> Tree:
    """A run's resolved config or, until that is final, what its user gave."""
    manifest = read_manifest(path)
    return with_moved_files(read_config(path) if manifest["planned"] else manifest["given"], path)


def read_config(path: Path) -> Tree:
    return yaml.load((path / CONFIG).read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
