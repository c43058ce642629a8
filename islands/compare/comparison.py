"""The one computation behind `islands compare` and the MLflow page: groups, ranks and median curves."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from statistics import mean
from typing import Any

import numpy as np

from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import InputError
from ..problems.files.text import counted
from .curves import Band, band, grid_for, share_reached, targets_for
from .labels import grouped, label
from .runs import UNITS, Trial
from .statistics import Summary, choose_target, summaries


@dataclass
class Contest:
    """All the configurations on one problem."""

    name: str
    trials: list[Trial]
    target: float

    @cached_property
    def unit(self) -> str:
        """The budget's own measure."""
        return budget_unit(self.trials)

    @cached_property
    def rows(self) -> list[Summary]:
        """Best first."""
        return summaries(self.trials, self.target, self.unit)

    @cached_property
    def groups(self) -> dict[str, list[Trial]]:
        return grouped(self.trials, lambda trial: trial.configuration)

    @cached_property
    def grids(self) -> dict[str, Array]:
        return {unit: grid_for(self.trials, unit) for unit in UNITS}

    def counted(self, configuration: str) -> list[Trial]:
        """Its runs that have ended or, until one has, those that are under way."""
        own = self.groups[configuration]
        return [trial for trial in own if trial.has_ended] or [trial for trial in own if trial.curve] or own

    def band(self, configuration: str, unit: str) -> Band:
        return band(self.counted(configuration), unit, self.grids[unit])


@dataclass
class Comparison:
    contests: list[Contest]
    factors: list[str]  # the settings in which configurations differ
    runs: list[Trial]  # with the repeats that the contests leave out
    notes: list[str] = field(default_factory=list)

    @property
    def configurations(self) -> list[str]:
        return sorted({trial.configuration for trial in self.runs})

    def ranks(self) -> list[list[Any]]:
        """Each configuration's median on each problem, and its mean rank over the problems that all have run."""
        cells = {(row.configuration, row.problem): row for own in self.contests for row in own.rows if row.is_measured}
        names, problems = dict.fromkeys(name for name, _ in cells), dict.fromkeys(problem for _, problem in cells)
        shared = [problem for problem in problems if all((name, problem) in cells for name in names)]
        table: list[list[Any]] = []
        for name in names:
            medians = [cells[name, problem].median if (name, problem) in cells else math.nan for problem in problems]
            table.append(
                [name, *medians, mean(cells[name, problem].rank for problem in shared) if shared else math.nan]
            )
        return [["configuration", *problems, "mean rank"], *sorted(table, key=lambda row: row[-1])]

    def targets_reached(self, unit: str) -> tuple[Array, dict[str, Array]]:
        """Budgets, and each configuration's share of targets within them, averaged over the problems that it ran on."""
        grid, shares = grid_for([trial for contest in self.contests for trial in contest.trials], unit), []
        for contest in self.contests:
            targets = targets_for(contest.trials).tolist()
            for name in (row.configuration for row in contest.rows if row.is_measured):
                shares.append((name, share_reached(contest.counted(name), targets, unit, grid)))
        by_name = grouped(shares, lambda pair: pair[0])
        return grid, {name: np.mean([share for _, share in own], axis=0) for name, own in by_name.items()}


def budget_unit(trials: list[Trial]) -> str:
    """Seconds if they are all that limits some run."""
    budgets = [
        {key for key in ("seconds", "evaluations", "epochs") if own.settings.get(f"stop.{key}")} for own in trials
    ]
    is_cut_short = any(trial.result.get("stopped_by") == "seconds" for trial in trials)
    return "seconds" if {"seconds"} in budgets or is_cut_short else "evaluations"


def compare(trials: list[Trial], notes: list[str], target: float | None = None, gap: float | None = None) -> Comparison:
    trials = sorted(trials, key=lambda trial: trial.labels.get("started", math.inf))
    factors = label(trials)
    # A repeat of a seed is no new evidence, so only the latest stays.
    latest_last = sorted(trials, key=lambda trial: (bool(trial.result), trial.labels.get("started", 0)))
    unique = {(trial.problem, trial.configuration, trial.labels["seed"]): trial for trial in latest_last}
    if repeats := len(trials) - len(unique):
        notes = [*notes, f"Left out {counted(repeats, 'earlier run')} with the same problem, configuration and seed."]
    problems = grouped((unique[key] for key in sorted(unique)), lambda trial: trial.problem)
    if target is not None and (len(problems) > 1 or gap is not None):
        raise InputError("--target fits one problem's values, and goes without --gap. For several problems, use --gap.")
    contests = [
        Contest(name, own, choose_target(own, gap) if target is None else target) for name, own in problems.items()
    ]
    return Comparison(contests, factors, trials, notes)
