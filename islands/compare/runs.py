"""The runs to compare, read from their folders."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..config.environment import resolve_environment
from ..config.schema import is_changeable
from ..config.tree import Tree, flatten
from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import InputError
from ..planning.validation import validate
from ..record.files import HISTORY, MANIFEST, RESULT, SWEEP, read_json
from ..record.journal import read_history
from ..record.manifest import Manifest
from ..record.reading import read_config, read_manifest, status_of
from ..record.sweep_file import Job, read_sweep

UNITS = ("evaluations", "seconds")


@dataclass
class Trial:
    """One run, or a job that should have become one."""

    labels: Manifest
    status: str  # finished, infeasible, failed, running, or missing: not begun, interrupted or damaged
    folder: Path = Path()
    result: Tree = field(default_factory=dict)  # if it ended by itself
    settings: Tree = field(default_factory=dict)  # all that was set, by dotted key
    curve: dict[str, Array] = field(default_factory=dict)  # the best so far, with the worst value until it is feasible
    optimum: float | None = None
    problem: str = ""
    configuration: str = ""
    name: str = ""

    @cached_property
    def choices(self) -> Tree:
        """The settings as they were typed, with a config group by its choice."""
        choices = self.labels["groups"] | self.labels["settings"]
        return {"algorithm" if key == "algorithm.name" else key: value for key, value in choices.items()}

    @property
    def sign(self) -> float:
        return -1.0 if self.labels.get("sense") == "max" else 1.0

    @property
    def has_ended(self) -> bool:
        return self.status in ("finished", "infeasible", "failed")

    @property
    def energy(self) -> float:
        """Its final value, to be minimised. A run without a feasible one ranks last."""
        return self.sign * self.result["best"] if self.status == "finished" else math.inf

    def cost(self, target: float, unit: str) -> tuple[bool, float]:
        """Whether it reached a target, and the evaluations or seconds until then or else until it ended."""
        if not len(spent := self.curve.get(unit, np.zeros(0))):
            return False, 0.0
        goal = self.sign * target + 1e-12 * abs(target)
        hits = (
            np.flatnonzero(self.sign * self.curve["best"] <= goal)
            if self.energy <= goal < math.inf
            else np.zeros(0, int)
        )
        return bool(len(hits)), float(spent[hits[0] if len(hits) else -1])


def run_folders(path: Path) -> list[Path]:
    """The run in a folder, or the runs directly under it."""
    return [path] if (path / MANIFEST).exists() else sorted(manifest.parent for manifest in path.glob(f"*/{MANIFEST}"))


def read_trials(path: Path, notes: list[str]) -> list[Trial]:
    """A damaged run is passed over, with a note."""
    trials = {folder.name: trial for folder in run_folders(path) if (trial := read_trial(folder, notes))}
    try:
        for name, job in (read_sweep(path).jobs if (path / SWEEP).exists() else {}).items():
            if name not in trials:
                trials[name] = planned_trial(job, path)
    except InputError as error:
        notes.append(f"{error} Jobs that never began are not counted.")
    if not trials:
        raise InputError(" ".join([f"{path} holds no run.", *notes[:3]]))
    return list(trials.values())


def planned_trial(job: Job, sweep: Path) -> Trial:
    try:
        tree = validate(resolve_environment(job.tree)[0]).given() if "${" not in repr(job.tree) else job.tree
    except InputError:
        tree = job.tree
    return Trial(job.labels, "missing", sweep / job.folder, settings=_settings(tree, job.labels["algorithm"]))


def read_trial(folder: Path, notes: list[str]) -> Trial | None:
    trial = None
    try:
        manifest = read_manifest(folder)
        config = read_config(folder) if manifest["planned"] else manifest["given"]
        algorithm = manifest.get("algorithm") or config.get("algorithm", {}).get("name")
        # A resume may have changed the budget.
        settings = {
            key: value for key, value in _settings(manifest["given"], algorithm).items() if not is_changeable(key)
        }
        settings |= {key: value for key, value in flatten(config).items() if is_changeable(key)}
        optimum = config["problem"].get("optimum")
        trial = Trial(
            manifest, "missing", folder, settings=settings, optimum=optimum if isinstance(optimum, float) else None
        )
        _read_outcome(trial, status_of(manifest, folder))
    except Exception as error:  # a damaged file can fail in any way
        cause = f"{Path(error.filename).name} is missing" if isinstance(error, FileNotFoundError) else f"{error}"
        notes.append(f"Passed over {folder}, which is damaged: {cause[:200]}")
    return trial


def _settings(tree: Tree, algorithm: str | None) -> Tree:
    return flatten(tree) | {"algorithm.name": algorithm}


def _read_outcome(trial: Trial, status: str) -> None:
    result, history = {}, {name: np.zeros(0) for name in (*UNITS, "best")}
    if status == "finished" or (trial.folder / HISTORY).exists():
        history |= read_history(trial.folder / HISTORY, (*UNITS, "best", "violation"))
    curve = {name: history[name] for name in (*UNITS, "best")}
    curve["best"][np.isnan(curve["best"]) | (history.get("violation", 0) > 0)] = trial.sign * math.inf
    if status == "finished":
        result = _read_result(trial.folder / RESULT)
        status = status if result["feasible"] else "infeasible"
        last = (
            result["evaluations"],
            result["seconds"]["search"],
            result["best"] if result["feasible"] else trial.sign * math.inf,
        )
        curve = {name: np.append(column, float(end)) for (name, column), end in zip(curve.items(), last, strict=True)}
    trial.status, trial.result, trial.curve = "missing" if status == "interrupted" else status, result, curve


def _read_result(path: Path) -> dict[str, Any]:
    try:
        result = read_json(path)
        return {key: result[key] for key in ("gap", "feasible", "evaluations", "seconds", "stopped_by")} | {
            "best": float(result["best"])
        }
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path.name} cannot be read") from None
