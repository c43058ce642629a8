"""How each configuration did on one problem."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import stats

from .labels import grouped
from .runs import UNITS, Trial


@dataclass
class Summary:
    problem: str
    configuration: str
    runs: int
    failed: int
    missing: int
    median: float = math.nan
    low: float = math.nan
    high: float = math.nan
    target: float = math.nan
    success: float = math.nan
    expected_evaluations: float = math.nan
    expected_seconds: float = math.nan
    p_value: float = math.nan
    rank: float = math.nan
    evaluations: float = math.nan  # what a run spent, as a median
    seconds: float = math.nan
    infeasible: int = 0

    @property
    def is_measured(self) -> bool:
        return not math.isnan(self.rank)


def own_target(trials: list[Trial]) -> float | None:
    """The value at which all the runs were told to stop, if they agree."""
    found = {
        (trial.settings.get("stop.target"), trial.settings.get("stop.gap"), trial.optimum)
        for trial in trials
        if trial.result
    }
    if len(found) != 1:
        return None
    target, gap, optimum = found.pop()
    if isinstance(target, float | int):
        return target
    return _within(gap, optimum, trials[0].sign) if isinstance(gap, float | int) and optimum is not None else None


def _within(gap: float, value: float, sign: float) -> float:
    return value + sign * gap * (abs(value) or 1)


def best_known(trials: list[Trial]) -> float:
    """The optimum, or else the best value that any run found."""
    optimum = next((trial.optimum for trial in trials if trial.optimum is not None), None)
    return trials[0].sign * min(trial.energy for trial in trials) if optimum is None else optimum


def choose_target(trials: list[Trial], gap: float | None) -> float:
    """From a gap; else the runs' own target; else the optimum; else the best median, or the best value if none has
    one.
    """
    sign, best = trials[0].sign, best_known(trials)
    if not math.isfinite(best):
        return math.nan
    if gap is not None:
        return _within(gap, best, sign)
    if (target := own_target(trials)) is not None:
        return target
    groups = grouped((trial for trial in trials if trial.has_ended), lambda trial: trial.configuration)
    leading = min((np.median([trial.energy for trial in own]) for own in groups.values()), default=math.inf)
    return float(sign * leading) if leading < math.inf and all(trial.optimum is None for trial in trials) else best


def summaries(trials: list[Trial], target: float, unit: str) -> list[Summary]:
    """Best first: by median value, then by success, then by the median place of their runs.

    Runs are placed by their final value, and equal values by the `unit` that they spent to reach the target.
    Runs that stopped at a target of their own are equal in value, since it is chance how far past it they landed.
    """
    sign, stopped_at = trials[0].sign, own_target(trials)
    floor = -math.inf if stopped_at is None else sign * stopped_at

    def merit(trial: Trial) -> tuple[float, float]:
        reached, cost = trial.cost(target, unit)
        return max(trial.energy, floor), cost if reached else math.inf

    order = {key: place for place, key in enumerate(sorted({merit(trial) for trial in trials if trial.has_ended}))}
    rows, places = [], {}
    for name, group in grouped(trials, lambda trial: trial.configuration).items():
        count = Counter(trial.status for trial in group)
        lost = count["failed"], count["missing"] + count["running"]
        rows.append(Summary(group[0].problem, name, len(group), *lost, infeasible=count["infeasible"]))
        if ended := [trial for trial in group if trial.has_ended]:
            places[name] = [order[merit(trial)] for trial in ended]
            _measure(rows[-1], ended, target)
    measured = [row for row in rows if row.configuration in places]
    merits = [(max(sign * row.median, floor), -row.success, np.median(places[row.configuration])) for row in measured]
    positions = {own: place for place, own in enumerate(sorted(set(merits)))}
    for row, rank in zip(measured, stats.rankdata([positions[own] for own in merits]), strict=True):
        row.rank = float(rank)
    measured.sort(key=lambda row: row.rank)
    if len(measured) > 1:
        leader = places[measured[0].configuration]
        raw = [stats.mannwhitneyu(leader, places[row.configuration]).pvalue for row in measured[1:]]
        for row, p_value in zip(measured[1:], stats.false_discovery_control(np.nan_to_num(raw, nan=1)), strict=True):
            row.p_value = float(p_value)
    return measured + [row for row in rows if row.configuration not in places]


def _measure(row: Summary, trials: list[Trial], target: float) -> None:
    values = np.sort([trial.sign * trial.energy for trial in trials])
    # The 95% interval of a median needs six runs; fewer give their range.
    outside = max(0, int(stats.binom.ppf(0.025, len(values), 0.5)) - 1)
    row.median, row.low, row.high = float(np.median(values)), float(values[outside]), float(values[-1 - outside])
    row.target = target
    if results := [trial.result for trial in trials if trial.result]:
        row.evaluations = float(np.median([result["evaluations"] for result in results]))
        row.seconds = float(np.median([result["seconds"]["search"] for result in results]))
    for unit in UNITS:
        reached, costs = zip(*(trial.cost(target, unit) for trial in trials), strict=True)
        setattr(row, f"expected_{unit}", sum(costs) / sum(reached) if any(reached) else math.inf)
    row.success = sum(reached) / len(trials)
