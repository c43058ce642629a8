"""Uploading whatever a run's folder holds and MLflow lacks. Live logging, replay and outages are all this."""

import csv
import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..config.schema import is_changeable
from ..config.tree import Tree, flatten
from ..credentials import redact
from ..driver.thinning import is_kept
from ..problems.parts import flat_names
from ..record.files import ARTIFACTS, CHECKPOINT, CONFIG, HISTORY, MANIFEST, MIRROR, RESULT, read_json, write_json
from ..record.manifest import Manifest
from ..record.reading import read_config, status_of
from .heartbeat import Heartbeat
from .store import MlflowException, as_key, connect, experiment_id
from .tags import FOLDER, RUN_ID, SWEEP_ID, UPLOADED, member_tag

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
MOST_PARTS = 100  # of each kind, as metrics; result.json has them all
SAMPLE_FACTS = ("ess", "r_hat", "round_trips", "log_evidence", "log_evidence_error")
BATCH = 1000
DETAIL_ROWS = 8  # in each doubling, for the many curves of single islands and rungs


class Mirror:
    def __init__(self, folder: Path, uri: str, experiment: str, heartbeat: Heartbeat) -> None:
        self.folder, self.client, self.heartbeat = folder, connect(uri), heartbeat
        manifest = read_json(folder / MANIFEST)
        self.started = round(1000 * manifest["started"])
        known = read_json(folder / MIRROR) if (folder / MIRROR).exists() else {}
        own = experiment_id(uri, experiment)
        found = self._find(own, manifest["id"], known.get("run_id"))
        run = found or self.client.create_run(own, self.started, {RUN_ID: manifest["id"]}, manifest["name"])
        self.run_id, self.params, self.status = run.info.run_id, set(run.data.params), run.info.status
        self.tags = dict(run.data.tags)
        self.address = {"uri": redact(uri), "run_id": self.run_id}
        if known != (noted := self.address | {"experiment": experiment}):
            write_json(folder / MIRROR, noted)
        self.last_step = None if found else -1
        self.offset, self.last_line = 0, b""
        self.described: Manifest = {}

    def _find(self, experiment: str, own_id: str, run_id: str | None) -> Any:
        with suppress(MlflowException):
            run = self.client.get_run(run_id) if run_id else None
            if run and (run.info.experiment_id, run.info.lifecycle_stage, run.data.tags.get(RUN_ID)) == (
                experiment,
                "active",
                own_id,
            ):
                return run
        # A crash may have come between making the run and noting its id.
        return next(iter(self.client.search_runs([experiment], f"tags.`{RUN_ID}` = '{own_id}'", max_results=1)), None)

    def sync(self) -> None:
        state = status_of(read_json(self.folder / MANIFEST), self.folder)
        manifest, status = read_json(self.folder / MANIFEST), STATUSES[state]
        # After a kill, a result is that of an earlier interruption.
        has_result = manifest["status"] == state != "running" and (self.folder / RESULT).exists()
        result = read_json(self.folder / RESULT) if has_result else {}
        if result and result["mlflow"] != self.address:
            write_json(self.folder / RESULT, result | {"mlflow": self.address})
        stamp = self._stamp()
        if status == self.status and self.tags.get(UPLOADED) == stamp:
            self._set_tags({FOLDER: str(self.folder)})
            return
        if manifest != self.described or status != self.status:
            self._describe(
                manifest, "infeasible" if state == "finished" and not result.get("feasible", True) else state
            )
            if status == "RUNNING":  # so that a comparison can tell what a live run is
                self._log_files((MANIFEST, CONFIG))
        self._log_history(with_last=status != "RUNNING")
        if status != "RUNNING":
            self._log_result(result, state)
            self.client.set_terminated(self.run_id, status, round(1000 * self._end_time(manifest)))
            self._log_files(ARTIFACTS)
            self._set_tags({UPLOADED: stamp})
        elif self.status != status:
            self.client.update_run(self.run_id, status)
        self.status = status

    def _stamp(self) -> str:
        """Changes whenever the folder gains something to upload."""
        sizes = [(self.folder / name).stat().st_size for name in ARTIFACTS if (self.folder / name).exists()]
        return hashlib.blake2b((self.folder / MANIFEST).read_bytes() + repr(sizes).encode(), digest_size=8).hexdigest()

    def _end_time(self, manifest: Manifest) -> float:
        if manifest["status"] == "running":  # it was killed, so its last write is the best evidence
            return max(
                path.stat().st_mtime
                for name in (MANIFEST, HISTORY, CHECKPOINT)
                if (path := self.folder / name).exists()
            )
        return manifest.get("ended") or manifest["started"] + manifest.get("seconds", 0)

    def _describe(self, manifest: Manifest, outcome: str) -> None:
        config = flatten(read_config(self.folder) if manifest["planned"] else manifest["given"])
        values = (config if manifest["planned"] else {}) | {"problem": config["problem.kind"]}
        values |= {"algorithm": manifest.get("algorithm") or config.get("algorithm.name")}
        values |= {key: manifest.get(key) for key in ("instance", "sense")} | manifest.get("groups", {})
        values |= {f"version.{name}": number for name, number in manifest["versions"].items()}
        params = [
            Param(as_key(key), str(value)[:6000]) for key, value in values.items() if as_key(key) not in self.params
        ]
        # A param cannot change, so what a resumed run changed goes in tags.
        tags = {
            f"now.{key}": value
            for key, value in config.items()
            if is_changeable(key) and key in self.params and manifest.get("resumed")
        }
        tags |= {key: manifest.get(key) for key in ("sweep", "configuration", "error") if manifest.get(key)}
        tags |= {"events": "\n".join(manifest["events"])} if manifest["events"] else {}
        if sweep := manifest.get("sweep_id"):
            tags |= {SWEEP_ID: sweep, member_tag(sweep): "yes"}
        self._set_tags(tags | {"outcome": outcome, FOLDER: str(self.folder)}, params)
        if "error" not in tags and self.tags.pop("error", None):  # a failed run was resumed
            self.client.delete_tag(self.run_id, "error")
        self.params |= {param.key for param in params}
        self.described = manifest

    def _set_tags(self, tags: Tree, params: list[Param] | None = None) -> None:
        new = {key: text for key, value in tags.items() if (text := str(value)[-5000:]) != self.tags.get(key)}
        if new or params:
            self.client.log_batch(self.run_id, params=params or [], tags=[RunTag(*tag) for tag in new.items()])
            self.tags |= new

    def _new_rows(self) -> Iterator[tuple[dict[str, str], bool]]:
        """The whole rows not yet read, by their metrics' names, each with whether it is the last."""
        if not (self.folder / HISTORY).exists():
            return
        with (self.folder / HISTORY).open("rb") as file:
            header = _metric_names(next(csv.reader([file.readline().decode()]), []))
            start = file.tell()
            file.seek(self.offset)
            # The last row is read again: it may turn out to end the run, and a replay may have cut it off.
            file.seek(self.offset if self.offset and file.readline() == self.last_line else start)
            line = file.readline()
            while line.endswith(b"\n"):
                self.offset, self.last_line = file.tell() - len(line), line
                line = file.readline()
                yield (
                    dict(zip(header, self.last_line.decode().rstrip().split(","), strict=True)),
                    not line.endswith(b"\n"),
                )

    def _log_history(self, with_last: bool) -> None:
        if self.last_step is None:
            self.last_step = max(
                (point.step for point in self.client.get_metric_history(self.run_id, MARKER)), default=-1
            )
        metrics: list[Metric] = []
        for row, is_last in self._new_rows():
            step, epoch, is_final = int(row.pop("evaluations")), int(row[MARKER]), is_last and with_last
            if step > self.last_step and (is_kept(epoch) or is_final):
                if not is_kept(epoch, DETAIL_ROWS) and not is_final:
                    row = {name: cell for name, cell in row.items() if not name[-1].isdigit()}
                self.last_step, row[MARKER] = step, row.pop(MARKER)
                own = self._metrics({name: float(cell) for name, cell in row.items() if cell}, step)
                if len(metrics) + len(own) > BATCH:
                    metrics = self._send(metrics)
                metrics += own
        self._send(metrics)

    def _log_result(self, result: Tree, state: str) -> None:
        """A run that was cut short has gone further than its history."""
        if not result:
            return
        values = {"time/seconds": result["seconds"]["search"]}
        if result["evaluations"] > (self.last_step or 0):
            values |= {"best/value": result["best"], "best/gap": result["gap"]}
        if state == "finished" and result["feasible"]:
            nested = result["details"].get("nested", {})
            values |= {"final/value": result["best"], "final/standard_error": result.get("standard_error")}
            values |= {"final/nested": nested.get("value"), "final/nested_error": nested.get("error")}
        if state == "finished" and (sample := result["details"].get("sample")):
            values |= {f"final/{key}": sample[key] for key in SAMPLE_FACTS} | {
                "final/mixed": float(not sample["faults"])
            }
            for name, own in sample["variables"].items():
                values |= {as_key(f"posterior/{name}/{key}"): own[key] for key in ("mean", "sd")}
        for kind in ("constraints", "equalities", "outputs") if state == "finished" else ():
            numbers = [pair for pair in flat_names(result.get(kind, {})).items() if isinstance(pair[1], int | float)]
            values |= {as_key(f"{kind}/{name}"): float(value) for name, value in numbers[:MOST_PARTS]}
        metrics = self._metrics(values, result["evaluations"])
        self._send(metrics if "best/value" in values else metrics[1:])

    def _metrics(self, values: Tree, step: int) -> list[Metric]:
        when = self.started + round(1000 * values["time/seconds"])
        return [
            Metric(name, value, when, step)
            for name, value in values.items()
            if value is not None and math.isfinite(value)
        ]

    def _send(self, metrics: list[Metric]) -> list[Metric]:
        if metrics:
            self.client.log_batch(self.run_id, metrics=metrics)
            self.heartbeat.made()
        return []

    def _log_files(self, names: tuple[str, ...]) -> None:
        for path in (self.folder / name for name in names):
            if path.exists():
                with self.heartbeat.sending(path):
                    self.client.log_artifact(self.run_id, str(path))


def _metric_names(columns: list[str]) -> list[str]:
    """The UI sorts charts by name, so numbers that run past 9 get leading zeros."""
    widths = Counter[str]()
    parts = [re.fullmatch(r"(.*?)((?<=_)\d+)?", as_key(RENAMED.get(name, name))).groups("") for name in columns]  # type: ignore[union-attr]
    for stem, number in parts:
        widths[stem] = max(widths[stem], len(number))
    return [stem + number.zfill(widths[stem]) if number else stem for stem, number in parts]
