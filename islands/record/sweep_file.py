"""sweep.json: a sweep's identity and its jobs."""

import hashlib
import itertools
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from islands import __version__

from ..config.tree import Tree
from ..credentials import redact
from ..operators.runtime.errors import InputError
from .files import FORMAT, MANIFEST, SWEEP, json_text, read_json, write_atomically
from .manifest import Manifest
from .migrations.formats import upgraded
from .migrations.settings import FIRST_RELEASE, migrated

MAX_JOBS = 100_000


@dataclass(slots=True)
class Job:
    folder: str
    tree: Tree
    labels: Manifest

    @property
    def choices(self) -> Tree:
        return self.labels["groups"] | self.labels["settings"]


@dataclass
class SweepFile:
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    jobs: dict[str, Job] = field(default_factory=dict)  # by folder
    extension: Tree = field(default_factory=dict)  # new stop settings that some jobs have yet to get

    def write(self, path: Path) -> None:
        """A job at a time, since the text of them all would take more memory than they do."""
        about = {"format": FORMAT, "version": __version__, "id": self.id, "home": str(path.resolve())}
        head = json_text(about | {"extension": self.extension, "jobs": []}).rpartition("]")[0]
        jobs = (
            json_text(redact({"folder": job.folder, "tree": job.tree, "labels": job.labels}))
            for job in self.jobs.values()
        )
        pieces = itertools.chain([head], ("," * bool(at) + text for at, text in enumerate(jobs)), ["]}\n"])
        write_atomically(path / SWEEP, map(str.encode, pieces))


def read_sweep(path: Path) -> SweepFile:
    try:
        content = read_json(path / SWEEP)
    except ValueError:
        raise InputError(f"{path / SWEEP} is damaged.") from None
    content = upgraded("sweep", content, path / SWEEP)
    version = content.get("version", FIRST_RELEASE)
    jobs = {job["folder"]: Job(job["folder"], migrated(job["tree"], version), job["labels"]) for job in content["jobs"]}
    return SweepFile(_identity(content, path.resolve()), jobs, content.get("extension", {}))


def _identity(content: Tree, path: Path) -> str:
    """It moves with the folder. A copy gets its own, since it may grow in another way."""
    if "id" not in content:  # up to 0.2.0; a run's id is as unique
        for job in content["jobs"]:
            with suppress(OSError, ValueError, KeyError):
                return read_json(path / job["folder"] / MANIFEST)["id"]
        return identity_of(str(path))
    with suppress(OSError, ValueError):
        if (home := Path(content["home"])) != path and read_json(home / SWEEP).get("id") == content["id"]:
            return identity_of(f"{content['id']}{path}")
    return content["id"]


def identity_of(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()
