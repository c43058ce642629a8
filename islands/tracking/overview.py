"""Bringing MLflow's page for a folder, or for the latest work, up to date."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..compare.comparison import Comparison, budget_unit, compare
from ..compare.runs import Trial, read_trials
from ..config.schema import Tracking
from ..credentials import redact
from ..operators.runtime.errors import InputError
from ..problems.files.text import counted
from ..record.files import MANIFEST, MIRROR, SWEEP
from ..record.reading import status_of
from ..record.sweep_file import identity_of, read_sweep
from . import fetching, pages
from .address import DEFAULT_EXPERIMENT, tracking_uri
from .heartbeat import Heartbeat
from .mirror import Mirror
from .store import connect
from .summaries import Group, Publisher
from .tags import SWEEP_ID


class Overview(NamedTuple):
    links: list[str]  # the page to open, and perhaps one of the single runs
    notes: list[str]
    refresh: Callable[[], "Overview"] | None = None  # while runs are under way


def group_of(folder: Path) -> Group:
    try:
        return Group(read_sweep(folder).id, folder.resolve().name)
    except (OSError, InputError):
        return Group(identity_of(str(folder.resolve())), folder.resolve().name)


def of_folder(folder: Path, uri: str, experiment: str, heartbeat: Heartbeat | None = None) -> Overview:
    notes: list[str] = []
    trials, publisher = read_trials(folder, notes), Publisher(uri, experiment, heartbeat)
    comparison, group = compare(trials, notes), group_of(folder)
    is_run = (folder / MANIFEST).exists()
    absent = (
        []
        if is_run and publisher.run_of(trials[0])
        else trials
        if is_run
        else publisher.enrol(group, trials, (folder / SWEEP).exists())
    )
    begun, advice = [trial for trial in trials if "id" in trial.labels], f"Send them with: islands upload {folder}"
    if len(absent) == len(begun):
        raise InputError(f"No run of {folder} is in the experiment '{experiment}' of {redact(uri)}. {advice}")
    mark_killed(begun, absent, uri, experiment)
    if is_run:
        return Overview(
            [pages.preset_run(publisher.client, publisher.experiment, trials[0], budget_unit(trials))], notes
        )
    notes = comparison.notes + [f"{len(absent)} of the {len(begun)} runs are not in the store. {advice}"] * bool(absent)
    is_live = any(trial.status == "running" for trial in trials)
    return Overview(
        list(publisher.publish(group, comparison)),
        notes,
        (lambda: of_folder(folder, uri, experiment)) if is_live else None,
    )


def log_comparison(comparison: Comparison, files: list[Path], tracking: Tracking, source: Path | str) -> None:
    """`source` is the folder, or the experiment, that was compared."""
    uri, experiment = (
        tracking_uri(tracking.uri),
        source if isinstance(source, str) else tracking.experiment or DEFAULT_EXPERIMENT,
    )
    publisher = Publisher(uri, experiment)
    group = Group(identity_of(source), source) if isinstance(source, str) else group_of(source)
    absent = publisher.enrol(group, comparison.runs, isinstance(source, Path) and (source / SWEEP).exists())
    mark_killed([trial for trial in comparison.runs if "id" in trial.labels], absent, uri, experiment)
    publisher.publish(group, comparison)
    publisher.log_files(group, files)


def mark_killed(trials: list[Trial], absent: list[Trial], uri: str, experiment: str) -> None:
    """A run that was killed together with its writer is still running in MLflow."""
    left_out = {id(trial) for trial in absent}
    for trial in trials:
        is_unended = trial.labels["status"] == "running" and (trial.folder / MIRROR).exists()
        if is_unended and id(trial) not in left_out and status_of(trial.labels, trial.folder) != "running":
            Mirror(trial.folder.resolve(), uri, experiment, Heartbeat()).sync()


def of_latest_work(uri: str, experiment: str | None) -> Overview:
    client = connect(uri)
    if not (latest := fetching.latest_run(client, experiment)):
        raise InputError(f"There are no runs in {redact(uri)}. Run something here first, or name a run's folder.")
    experiment = client.get_experiment(latest.info.experiment_id).name or DEFAULT_EXPERIMENT
    tags, folder = latest.data.tags, fetching.folder_of(latest)
    if folder and "sweep" in tags and (folder.parent / SWEEP).exists():
        found = of_folder(folder.parent, uri, experiment)
        return found._replace(notes=[f"Showing the latest work: the sweep {folder.parent}.", *found.notes])
    notes: list[str] = []
    trials, publisher = (
        fetching.trials_of(client, fetching.fellow_runs(client, latest), notes),
        Publisher(uri, experiment),
    )
    if not trials:
        raise InputError(
            " ".join([f"The files of the latest run, {latest.info.run_name}, cannot be read.", *notes[:3]])
        )
    mark_killed(trials, [], uri, experiment)
    if len(trials) == 1:
        link = pages.preset_run(client, publisher.experiment, trials[0], budget_unit(trials))
        return Overview([link], [f"Showing the latest work: the run {folder or latest.info.run_name}.", *notes])
    title = tags.get("sweep", "runs made singly")
    group, comparison = Group(tags.get(SWEEP_ID) or identity_of(title), title), compare(trials, notes)
    comparison.contests.sort(key=lambda contest: -max(trial.labels["started"] for trial in contest.trials))
    publisher.enrol(group, trials, is_sweep=False)
    shown = (
        f"the sweep {title}"
        if "sweep" in tags
        else f"{counted(len(trials), 'run')} made singly, up to {latest.info.run_name}"
    )
    is_live = latest.info.status == "RUNNING"
    links = list(publisher.publish(group, comparison))
    return Overview(
        links,
        [f"Showing the latest work: {shown}.", *comparison.notes],
        (lambda: of_latest_work(uri, experiment)) if is_live else None,
    )
