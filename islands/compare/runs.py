"""Reading the runs to compare, from a folder or from MLflow."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..config.plan import OF_THE_OBJECTIVE
from ..operators.compiling import Array
from ..operators.errors import InputError
from ..operators.fingerprint import fingerprint
from ..record.files import HISTORY, MANIFEST, RESULT, SWEEP, read_json
from ..record.folder import read_config, read_manifest
from ..record.journal import read_history
from ..sweep.labels import configuration_factors, describe, problem_factors


@dataclass
class Trial:
    """One run, or a job that should have become one."""

    labels: dict[str, Any]
    status: str  # finished, infeasible, failed or missing
    folder: str = ""
    result: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    curve: dict[str, Array] = field(default_factory=dict)
    problem: str = ""
    configuration: str = ""

    @property
    def choices(self) -> dict[str, Any]:
        choices = self.labels["groups"] | self.labels["settings"]
        return {"algorithm" if key == "algorithm.name" else key: value for key, value in choices.items()}

    @property
    def sign(self) -> float:
        return -1.0 if self.result["sense"] == "max" else 1.0

    def cost(self, target: float, unit: str) -> tuple[bool, float]:
        """Whether it reached a target, and the evaluations or seconds until then or else until it ended."""
        hits = np.flatnonzero(self.sign * self.curve["best"] <= self.sign * target + 1e-12 * abs(target))
        return bool(len(hits)), float(self.curve[unit][hits[0] if len(hits) else -1])


def read_trials(path: Path) -> list[Trial]:
    trials = {
        folder.name: _read_trial(folder)
        for folder in sorted(manifest.parent for manifest in path.glob(f"*/{MANIFEST}"))
    }
    if (path / SWEEP).exists():
        for job in read_json(path / SWEEP)["jobs"]:
            trials.setdefault(job["folder"], Trial(job["labels"], "missing", job["folder"]))
    if not trials:
        raise InputError(f"{path} has no runs directly under it.")
    return _labelled(list(trials.values()))


def _read_trial(folder: Path) -> Trial:
    manifest = read_manifest(folder)
    if manifest["status"] != "finished" or not (folder / RESULT).exists():
        return Trial(manifest, "failed" if manifest["status"] == "failed" else "missing", folder.name)
    result, config = read_json(folder / RESULT), read_config(folder)
    del result["solution"]
    curve = read_history(folder / HISTORY, ("evaluations", "seconds", "best", "violation"))
    unusable = np.isnan(curve["best"]) | (curve.get("violation", 0) > 0)
    curve["best"][unusable] = math.inf if result["sense"] == "min" else -math.inf
    return Trial(manifest, "finished" if result["feasible"] else "infeasible", folder.name, result, config, curve)


def _labelled(trials: list[Trial]) -> list[Trial]:
    """Name each one's problem and configuration. A repeat of a seed is no new evidence, so only the latest stays."""
    _mark_releases(trials)
    factors, ids = configuration_factors(trial.choices for trial in trials), _problem_ids(trials)
    namesakes: dict[str, dict[str, Trial]] = {}
    for trial in trials:
        namesakes.setdefault(trial.labels["instance"], {}).setdefault(ids[trial.folder], trial)
    names: dict[str, str] = {}
    for instance, problems in namesakes.items():
        keys = problem_factors(trial.choices for trial in problems.values())
        for problem, trial in problems.items():
            name = f"{instance} {describe(trial.choices, keys)}".strip()
            names[problem] = f"{name} #{problem[:6]}" if name in names.values() else name
    unique = {}
    for trial in sorted(trials, key=lambda trial: (bool(trial.result), trial.labels.get("started", 0))):
        trial.problem = names[ids[trial.folder]]
        trial.configuration = describe(trial.choices, factors) or trial.choices.get("algorithm", "default")
        unique[trial.problem, repr([trial.choices.get(key) for key in factors]), trial.labels["seed"]] = trial
    return sorted(unique.values(), key=lambda trial: (trial.problem, trial.configuration, trial.labels["seed"]))


def _mark_releases(trials: list[Trial]) -> None:
    """Releases differ in their defaults, so where there are several, the release is one more setting."""
    releases = [trial.labels.get("versions", {}).get("islands", __version__).rpartition(".")[0] for trial in trials]
    if len({release for release, trial in zip(releases, trials, strict=True) if "versions" in trial.labels}) > 1:
        for trial, release in zip(trials, releases, strict=True):
            trial.labels["settings"]["islands.version"] = release


def _problem_ids(trials: list[Trial]) -> dict[str, str]:
    """By folder. The first release kept fewer digests; its runs go with the first that has them."""
    ids: dict[str, str] = {}
    usual: dict[str, tuple[Any, ...]] = {}
    for trial in sorted(trials, key=lambda trial: -len(trial.labels["digests"])):
        problem, digests = trial.labels["problem"], tuple(map(trial.labels["digests"].get, OF_THE_OBJECTIVE))
        is_usual = usual.setdefault(problem, digests) == digests or not any(digests)
        ids[trial.folder] = problem if is_usual else fingerprint((problem, digests))
    return ids
