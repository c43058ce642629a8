"""Uploading whatever a run's folder holds and MLflow lacks. Live logging, replay and outages are all this."""

import csv
import hashlib
import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from ..config.tree import flatten
from ..credentials import redact
from ..record.files import ARTIFACTS, CONFIG, HISTORY, MANIFEST, MIRROR, RESULT, is_changeable, read_json, write_json
from ..record.thinning import is_kept
from .store import connect, experiment_id

from mlflow.entities import Metric, Param, RunTag  # isort: skip  # after `store` has silenced MLflow

STATUSES = {"running": "RUNNING", "finished": "FINISHED", "interrupted": "KILLED", "failed": "FAILED"}
RENAMED = {
    "best": "best/value",
    "gap": "best/gap",
    "violation": "best/violation",
    "seconds": "time/seconds",
    "epoch": "time/epoch",
}
MARKER = "time/epoch"  # logged last in its row, so a step that has it is whole
UPLOADED = "islands.uploaded"  # a tag that is set last, so a run that has it is whole
BATCH = 1000
DETAIL_ROWS = 8  # in each doubling, for the many curves of single islands and rungs
# The UI averages runs step by step, so one copy of the curve is logged at steps that all runs share.
ALIGNED = "best/aligned"
GRID = sorted({round(10 ** (index / 30)) for index in range(18 * 30)})


class Mirror:
    def __init__(self, folder: Path, uri: str, experiment: str, on_progress: Callable[[], None]) -> None:
        self.folder, self.client, self.on_progress = folder, connect(uri), on_progress
        manifest = read_json(folder / MANIFEST)
        self.started = round(1000 * manifest["started"])
        known = read_json(folder / MIRROR) if (folder / MIRROR).exists() else {}
        own = experiment_id(uri, experiment)
        # A crash may have come between making the run and noting its id.
        found = self.client.search_runs([own], f"tags.`islands.id` = '{manifest['id']}'", max_results=1)
        tags = {"islands.id": manifest["id"]}
        run = found[0] if found else self.client.create_run(own, self.started, tags, manifest["name"])
        self.run_id, self.params, self.status = run.info.run_id, set(run.data.params), run.info.status
        self.has_error, self.uploaded = "error" in run.data.tags, run.data.tags.get(UPLOADED)
        self.address = {"uri": redact(uri), "run_id": self.run_id}
        if known != self.address:
            write_json(folder / MIRROR, self.address)
        self.last_step, self.last_aligned = (self._last_step(key) if found else -1 for key in (MARKER, ALIGNED))
        self.previous: tuple[int, str] | None = None  # the step and the best of the row before
        self.offset, self.last_line = 0, b""
        self.described: dict[str, Any] = {}

    def _last_step(self, key: str) -> int:
        return max((metric.step for metric in self.client.get_metric_history(self.run_id, key)), default=-1)

    def sync(self) -> None:
        manifest = read_json(self.folder / MANIFEST)
        status = STATUSES[manifest["status"]]
        if status == self.status and self.uploaded == self._stamp():
            return
        if manifest != self.described:
            self._describe(manifest)
        self._log_history(with_last=status == "FINISHED")
        if status != "RUNNING":
            self.client.set_terminated(self.run_id, status)
            self._log_files()
            self.client.set_tag(self.run_id, UPLOADED, self._stamp())
        elif self.status != status:
            self.client.update_run(self.run_id, status)
        self.status = status

    def _stamp(self) -> str:
        """Changes whenever the folder gains something to upload."""
        sizes = [(self.folder / name).stat().st_size for name in ARTIFACTS if (self.folder / name).exists()]
        return hashlib.blake2b((self.folder / MANIFEST).read_bytes() + repr(sizes).encode(), digest_size=8).hexdigest()

    def _describe(self, manifest: dict[str, Any]) -> None:
        config = flatten(yaml.safe_load((self.folder / CONFIG).read_bytes()))
        groups = {
            "problem": config["problem.kind"],
            "algorithm": config["algorithm.name"],
            "instance": manifest["instance"],
            "sense": manifest["sense"],
        }
        values = (config if manifest["planned"] else {}) | groups | manifest.get("groups", {})
        values |= {f"version.{name}": number for name, number in manifest["versions"].items()}
        params = [Param(_key(key), str(value)[:6000]) for key, value in values.items() if _key(key) not in self.params]
        # A param cannot change, so what a resumed run changed goes in tags.
        tags = {
            f"now.{key}": value
            for key, value in config.items()
            if is_changeable(key) and key in self.params and manifest.get("resumed")
        }
        tags |= {key: manifest[key] for key in ("sweep", "configuration", "error") if manifest.get(key)}
        tags |= {"events": "\n".join(manifest["events"])} if manifest["events"] else {}
        self.client.log_batch(
            self.run_id, params=params, tags=[RunTag(key, str(value)[-5000:]) for key, value in tags.items()]
        )
        if self.has_error and "error" not in tags:  # a failed run was resumed
            self.client.delete_tag(self.run_id, "error")
        self.has_error = "error" in tags
        self.params |= {param.key for param in params}
        self.described = manifest

    def _new_rows(self) -> Iterator[tuple[dict[str, str], bool]]:
        """The whole rows not yet read, each with whether it is the last."""
        if not (self.folder / HISTORY).exists():
            return
        with (self.folder / HISTORY).open("rb") as file:
            header = next(csv.reader([file.readline().decode()]), [])
            start = file.tell()
            file.seek(self.offset)
            # The last row is read again: it may turn out to end the run, and a replay may have cut it off.
            file.seek(self.offset if self.offset and file.readline() == self.last_line else start)
            line = file.readline()
            while line.endswith(b"\n"):
                self.offset, self.last_line = file.tell() - len(line), line
                line = file.readline()
                yield dict(zip(header, self.last_line.decode().rstrip().split(","), strict=True)), not line

    def _log_history(self, with_last: bool) -> None:
        metrics: list[Metric] = []
        for row, is_last in self._new_rows():
            step, when = int(row.pop("evaluations")), self.started + round(1000 * float(row["seconds"]))
            own = [Metric(ALIGNED, best, when, point) for point, best in self._aligned(step, row["best"])]
            if step > self.last_step and (is_kept(int(row["epoch"])) or (is_last and with_last)):
                if not is_kept(int(row["epoch"]), DETAIL_ROWS) and not (is_last and with_last):
                    row = {name: cell for name, cell in row.items() if not name[-1].isdigit()}
                self.last_step, row["epoch"] = step, row.pop("epoch")
                own += [
                    Metric(_key(RENAMED.get(name, name)), float(cell), when, step) for name, cell in row.items() if cell
                ]
            if len(metrics) + len(own) > BATCH:
                metrics = self._send(metrics)
            metrics += [metric for metric in own if math.isfinite(metric.value)]
        self._send(metrics)

    def _aligned(self, step: int, best: str) -> Iterator[tuple[int, float]]:
        """The best so far at the grid's points since the row before."""
        before, self.previous = self.previous, (step, best)
        if before and before[1]:
            for point in GRID[bisect_left(GRID, max(before[0], self.last_aligned + 1)) : bisect_left(GRID, step)]:
                self.last_aligned = point
                yield point, float(before[1])

    def _send(self, metrics: list[Metric]) -> list[Metric]:
        if metrics:
            self.client.log_batch(self.run_id, metrics=metrics)
            self.on_progress()
        return []

    def _log_files(self) -> None:
        if (self.folder / RESULT).exists() and (result := read_json(self.folder / RESULT))["mlflow"] != self.address:
            write_json(self.folder / RESULT, result | {"mlflow": self.address})
        for name in ARTIFACTS:
            if (self.folder / name).exists():
                self.client.log_artifact(self.run_id, str(self.folder / name))
                self.on_progress()


def _key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)[:250]
