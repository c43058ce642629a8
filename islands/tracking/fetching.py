"""Runs to compare, from MLflow: an experiment's, or those of the latest work."""

import csv
import itertools
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..compare.runs import Trial, read_trial
from ..operators.runtime.errors import InputError, suggestion
from ..record.files import CONFIG, HISTORY, MANIFEST, MIRROR, RESULT, read_json, write_json
from ..record.moving import sqlite_path
from .store import MlflowClient, connect, search
from .tags import FOLDER, RUN_ID, SWEEP_ID

ANY_RUN = f"tags.`{RUN_ID}` != ''"
MOST_SINGLE_RUNS = 200


def experiment_trials(uri: str, name: str, notes: list[str]) -> list[Trial]:
    if (database := sqlite_path(uri)) and not database.exists():
        raise InputError(f"There is no folder '{name}', and no MLflow store at {database}.")
    client = connect(uri)
    if not (experiment := client.get_experiment_by_name(name)):
        known = [own.name for own in client.search_experiments()]
        raise InputError(f"There is no folder or MLflow experiment '{name}'. {suggestion(name, known)}")
    if not (trials := trials_of(client, search(client, experiment.experiment_id, ANY_RUN), notes)):
        raise InputError(" ".join([f"The experiment '{name}' has no runs to compare.", *notes[:3]]))
    return trials


def latest_run(client: MlflowClient, experiment: str | None) -> Any:
    """In that experiment, or in any."""
    known = client.search_experiments()
    if not (chosen := [own.experiment_id for own in known if experiment in (None, own.name)]):
        raise InputError(
            f"There is no experiment '{experiment}'. {suggestion(str(experiment), [own.name for own in known])}"
        )
    return next(iter(client.search_runs(chosen, ANY_RUN, max_results=1)), None)


def fellow_runs(client: MlflowClient, run: Any) -> list[Any]:
    """The runs of its sweep, or else the latest that were made singly."""
    tags, experiment = run.data.tags, run.info.experiment_id
    if SWEEP_ID in tags:
        return list(search(client, experiment, f"tags.`{SWEEP_ID}` = '{tags[SWEEP_ID]}'"))
    alike = (own for own in search(client, experiment, ANY_RUN) if own.data.tags.get("sweep") == tags.get("sweep"))
    return [
        own
        for own in itertools.islice(alike, None if "sweep" in tags else MOST_SINGLE_RUNS)
        if SWEEP_ID not in own.data.tags
    ]


def folder_of(run: Any) -> Path | None:
    """Its own folder, if that is on this machine."""
    with suppress(OSError, ValueError, KeyError):
        if read_json((folder := Path(run.data.tags[FOLDER])) / MANIFEST)["id"] == run.data.tags[RUN_ID]:
            return folder
    return None


def trials_of(client: MlflowClient, runs: Iterable[Any], notes: list[str]) -> list[Trial]:
    with tempfile.TemporaryDirectory() as scratch:
        folders = (folder_of(run) or _downloaded(client, run, Path(scratch, run.info.run_id)) for run in runs)
        return [trial for folder in folders if (trial := read_trial(folder, notes))]


def _downloaded(client: MlflowClient, run: Any, folder: Path) -> Path:
    folder.mkdir()
    write_json(folder / MIRROR, {"run_id": run.info.run_id})
    for artifact in client.list_artifacts(run.info.run_id):
        if artifact.path in (MANIFEST, CONFIG, RESULT, HISTORY):
            client.download_artifacts(run.info.run_id, artifact.path, str(folder))
    if run.info.status == "RUNNING":  # its history is only in its metrics so far
        keys = ("time/seconds", "best/value", "best/violation")
        seconds, *others = (
            {point.step: point.value for point in client.get_metric_history(run.info.run_id, key)} for key in keys
        )
        with (folder / HISTORY).open("w", newline="") as file:
            rows = [(step, seconds[step], *(own.get(step) for own in others)) for step in sorted(seconds)]
            csv.writer(file).writerows([("evaluations", "seconds", "best", "violation"), *rows])
    return folder
