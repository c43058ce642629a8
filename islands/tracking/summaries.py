"""A comparison in MLflow: one summary run for each problem and configuration, with its median curves."""

import json
import math
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..compare.comparison import Comparison, Contest
from ..compare.runs import UNITS, Trial
from ..compare.statistics import Summary
from ..compare.tables import losses, number
from ..record.files import MIRROR, read_json
from ..record.sweep_file import identity_of
from . import pages
from .heartbeat import Heartbeat
from .store import MlflowException, as_key, connect, experiment_id, search
from .tags import CONTENT, ORDER, RUN_ID, SUMMARY_OF, member_tag

from mlflow.entities import Metric, Param, RunTag  # isort: skip  # after `store` has silenced MLflow

PAGE_RUNS = 100  # the UI loads no more at first
LEAST_CURVES = 10  # for a problem
BATCH = 900
DISTINCT_HUES, MOST_DRAWS = 5, 12


class Group(NamedTuple):
    """Runs that are compared together, such as a sweep's."""

    id: str
    title: str


class _SummaryRun(NamedTuple):
    name: str
    params: dict[str, str]
    tags: dict[str, str]
    series: dict[str, list[float]]


class Publisher:
    def __init__(self, uri: str, experiment: str, heartbeat: Heartbeat | None = None) -> None:
        self.client, self.experiment = connect(uri), experiment_id(uri, experiment)
        self.heartbeat = heartbeat or Heartbeat()

    def enrol(self, group: Group, trials: list[Trial], is_sweep: bool) -> list[Trial]:
        """Tag a group's runs as its own, and give a sweep's runs their present names.

        Returns those not in the store.
        """
        tag, absent = member_tag(group.id), []
        members = {
            run.data.tags.get(RUN_ID): run for run in search(self.client, self.experiment, f"tags.`{tag}` = 'yes'")
        }
        for trial in (trial for trial in trials if "id" in trial.labels):
            if not (run := members.get(trial.labels["id"]) or self.run_of(trial)):
                absent.append(trial)
                continue
            tags = {tag: "yes"}
            if is_sweep:
                tags |= {
                    "mlflow.runName": trial.name,
                    "configuration": trial.name.rpartition(" seed=")[0],
                    "sweep": group.title,
                }
            if new := [RunTag(key, value) for key, value in tags.items() if run.data.tags.get(key) != value]:
                self.client.log_batch(run.info.run_id, tags=new)
            self.heartbeat.made()
        return absent

    def run_of(self, trial: Trial) -> Any:
        with suppress(MlflowException, OSError, ValueError):
            run = self.client.get_run(read_json(trial.folder / MIRROR)["run_id"])
            if (run.info.experiment_id, run.info.lifecycle_stage) == (self.experiment, "active"):
                return run
        return next(search(self.client, self.experiment, f"tags.`{RUN_ID}` = '{trial.labels['id']}'"), None)

    def publish(self, group: Group, comparison: Comparison) -> pages.Links:
        """Metrics cannot be rewritten, so a summary that has changed is deleted and logged anew."""
        contests, keys = comparison.contests, _problem_keys(comparison.contests)
        links = pages.preset_comparison(self.client, self.experiment, group, comparison, keys)
        logged = list(search(self.client, self.experiment, pages.summaries_of(group.id)))
        by_content, kept = {run.data.tags.get(CONTENT): run.info.run_id for run in logged}, set()
        share = max(1, PAGE_RUNS // len(contests))
        for index, contest in enumerate(contests):
            hues = {".", "k"}  # greys are hard to tell from the grid
            for place, row in enumerate(contest.rows):
                has_curves = place < max(LEAST_CURVES, share)
                # Each problem's leaders come first, so that they are among the runs that the page loads.
                order = f"{place // share:05}.{index:05}.{place:05}"
                summary = _SummaryRun(
                    _name(contest, row, len(contests) > 1),
                    _params(contest, row, comparison.factors),
                    {SUMMARY_OF: group.id, ORDER: order, "mlflow.note.content": _note(contest, row, links.runs)},
                    _figures(row) | (_curves(contest, row.configuration, keys[contest.name]) if has_curves else {}),
                )
                digest = identity_of(json.dumps(summary))
                run_id = by_content.get(digest) or self._log(summary, digest, hues if place < DISTINCT_HUES else set())
                kept.add(run_id)
                hues.add(pages.hue_of(run_id))
        for run in logged:
            if run.info.run_id not in kept:
                self.client.delete_run(run.info.run_id)
        return links

    def _log(self, summary: "_SummaryRun", digest: str, taken_hues: set[str]) -> str:
        now = round(1000 * time.time())
        for draws_left in reversed(range(MOST_DRAWS)):  # a new id is the only way to another colour
            run_id = self.client.create_run(self.experiment, now, summary.tags, summary.name).info.run_id
            if not draws_left or pages.hue_of(run_id) not in taken_hues:
                break
            self.client.delete_run(run_id)
        points = ((key, step, value) for key, values in summary.series.items() for step, value in enumerate(values))
        metrics = [Metric(key, value, now + step, step) for key, step, value in points if math.isfinite(value)]
        for start in range(0, len(metrics), BATCH):
            self.client.log_batch(run_id, metrics=metrics[start : start + BATCH])
        self.client.set_terminated(run_id, end_time=now)
        self.client.log_batch(
            run_id, params=[Param(*own) for own in summary.params.items()], tags=[RunTag(CONTENT, digest)]
        )
        self.heartbeat.made()
        return run_id

    def log_files(self, group: Group, files: list[Path]) -> None:
        """As the files of a run of their own, which replaces that of the group's last comparison."""
        for old in list(search(self.client, self.experiment, f"tags.`islands.report_of` = '{group.id}'")):
            self.client.delete_run(old.info.run_id)
        tags = {"comparison": group.title, "islands.report_of": group.id}
        run_id = self.client.create_run(self.experiment, tags=tags, run_name=f"comparison of {group.title}").info.run_id
        for path in files:
            with self.heartbeat.sending(path):
                self.client.log_artifact(run_id, str(path))
        self.client.set_terminated(run_id)


def _problem_keys(contests: list[Contest]) -> dict[str, str]:
    """Each problem's part of its metrics' names, which gives it charts of its own."""
    keys: dict[str, str] = {}
    for index, contest in enumerate(contests):
        key = as_key(contest.name).replace("/", "_").strip(". ")[:150] or "problem"
        keys[contest.name] = f"{key} {index}" if key.casefold() in map(str.casefold, keys.values()) else key
    return keys


def _name(contest: Contest, row: Summary, with_problem: bool) -> str:
    """The legend and the list of runs show only this, so it carries the verdict."""
    place = 1 + sum(other.rank < row.rank for other in contest.rows)
    verdict = (
        "no result yet" if not row.is_measured else number(row.median) if math.isfinite(row.median) else "no result"
    )
    lost = f" ({losses(row)})" if losses(row) else ""
    return f"{f'{contest.name} ' * with_problem}{f'{place}. ' * row.is_measured}{row.configuration}: {verdict}{lost}"[
        :250
    ]


def _params(contest: Contest, row: Summary, factors: list[str]) -> dict[str, str]:
    settings = contest.groups[row.configuration][0].settings
    swept = {as_key(key): str(settings[key])[:6000] for key in factors if key in settings}
    return swept | {"instance": contest.name, "configuration": row.configuration}


def _figures(row: Summary) -> dict[str, list[float]]:
    figures = {name: float(value) for name, value in vars(row).items() if not isinstance(value, str)}
    return {pages.SUMMARY_COLUMNS.get(name, f"summary/{name}"): [value] for name, value in figures.items()}


def _curves(contest: Contest, configuration: str, problem: str) -> dict[str, list[float]]:
    curves = {}
    for unit in UNITS:
        low, median, high = contest.band(configuration, unit)
        known = np.isfinite(median)
        for name, values in (("median", median), ("lower quartile", low), ("upper quartile", high)):
            curves[pages.curve_key(problem, name, unit)] = values[known].tolist()
        curves[unit] = contest.grids[unit][known].tolist()
    return curves


def _note(contest: Contest, row: Summary, runs_link: str) -> str:
    return f"The summary of {row.runs} runs, with ties broken by {contest.unit}. [Open the single runs]({runs_link})."
