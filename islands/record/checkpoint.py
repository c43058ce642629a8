"""Checkpoints: a tree of arrays and plain values in one zip file, with checksums and no pickles."""

import io
import json
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..operators.runtime.state import State
from .files import CHECKPOINT, FORMAT, PREVIOUS_CHECKPOINT, write_atomically
from .migrations.formats import upgraded

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, OSError, NotImplementedError, RuntimeError)


class CheckpointTimer:
    """Checkpoints come every `seconds`, or less often, down to once a minute, to keep them to 1% of the time."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.cost = seconds, 0.0
        self.saved = self.asked = time.monotonic()

    def is_due(self) -> bool:
        """Asked after each slice."""
        now = time.monotonic()
        # A slice this slow would be given up on Ctrl-C, so what came before it must be safe.
        was_slow, self.asked = now - self.asked > max(1, 20 * self.cost), now
        return was_slow or not self.seconds or now - self.saved >= max(self.seconds, min(100 * self.cost, 60))

    @contextmanager
    def saving(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.saved = self.asked = time.monotonic()
        self.cost = self.saved - started


def write_checkpoint(folder: Path, state: State) -> None:
    """Arrays are laid end to end, since a zip entry for each of thousands would be slow."""
    data = io.BytesIO()

    def stored(array: Any) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        entry = {"@": data.tell(), "dtype": array.dtype.str, "shape": array.shape}
        data.write(array.tobytes())
        return entry

    tree = json.dumps({"format": FORMAT, "state": state}, default=stored).encode()
    archive = io.BytesIO()
    np.savez(archive, tree=np.frombuffer(tree, np.uint8), data=np.frombuffer(data.getbuffer(), np.uint8))
    write_atomically(folder / CHECKPOINT, archive.getvalue(), keep_old_as=folder / PREVIOUS_CHECKPOINT)


def read_checkpoint(folder: Path) -> tuple[State | None, list[str]]:
    """The newest whole checkpoint, if any, and the names of damaged ones passed over."""
    damaged: list[str] = []
    for path in (folder / CHECKPOINT, folder / PREVIOUS_CHECKPOINT):
        if path.exists():
            try:
                content = _read(path)
            except _DAMAGE:
                damaged.append(path.name)
                continue
            return upgraded("checkpoint", content, path)["state"], damaged
    return None, damaged


def _read(path: Path) -> Any:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        tree, data = archive["tree"].tobytes(), archive["data"]

    def loaded(entry: dict[str, Any]) -> Any:
        if "@" not in entry:
            return entry
        count = int(np.prod(entry["shape"]))
        return np.frombuffer(data, entry["dtype"], count, entry["@"]).reshape(entry["shape"]).copy()

    return json.loads(tree, object_hook=loaded)
