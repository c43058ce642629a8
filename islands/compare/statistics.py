"""How each configuration did on one problem."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from .runs import Trial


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

    @property
    def is_measured(self) -> bool:
        return not math.isnan(self.rank)


def by_configuration(trials: list[Trial]) -> dict[str, list[Trial]]:
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(trial.configuration, []).append(trial)
    return groups


def final_energy(trial: Trial) -> float:
    return trial.sign * trial.result["best"] if trial.status == "finished" else math.inf


def choose_target(trials: list[Trial], gap: float | None) -> float:
    """From a gap; else the runs' own target; else the optimum; else the best of the configurations' medians."""
    sign, optimum = trials[0].sign, trials[0].config["problem"].get("optimum")
    own = {(trial.config.get("stop", {}).get("target"), trial.config.get("stop", {}).get("gap")) for trial in trials}
    if gap is None and len(own) == 1:
        target, gap = own.pop()
        if target is not None:
            return target
    if gap is not None:
        best = sign * min(map(final_energy, trials)) if optimum is None else optimum
        return best + sign * gap * (abs(best) or 1)
    medians = [np.median([final_energy(trial) for trial in group]) for group in by_configuration(trials).values()]
    return float(sign * min(medians)) if optimum is None else optimum


def summaries(trials: list[Trial], target: float) -> list[Summary]:
    """Best first: by median value, then by success, then by the median place of their runs.

    Runs are placed by their final value, and equal values by their evaluations to the target.
    """
    done = [trial for trial in trials if trial.result]
    keys = [_merit(trial, target) for trial in done]
    order = {key: place for place, key in enumerate(sorted(set(keys)))}
    rows, places = [], {}
    for name, group in by_configuration(trials).items():
        statuses = [trial.status for trial in group]
        rows.append(Summary(group[0].problem, name, len(group), statuses.count("failed"), statuses.count("missing")))
        if own := [order[key] for trial, key in zip(done, keys, strict=True) if trial.configuration == name]:
            places[name] = own
            _measure(rows[-1], [trial for trial in group if trial.result], target)
    measured = [row for row in rows if row.configuration in places]
    merits = [(done[0].sign * row.median, -row.success, np.median(places[row.configuration])) for row in measured]
    ranks = stats.rankdata([sorted(merits).index(merit) for merit in merits])
    for row, rank in zip(measured, ranks, strict=True):
        row.rank = float(rank)
    measured.sort(key=lambda row: row.rank)
    if len(measured) > 1:
        leader = places[measured[0].configuration]
        raw = [stats.mannwhitneyu(leader, places[row.configuration]).pvalue for row in measured[1:]]
        for row, p_value in zip(measured[1:], stats.false_discovery_control(np.nan_to_num(raw, nan=1)), strict=True):
            row.p_value = float(p_value)
    return measured + [row for row in rows if row.configuration not in places]


def _merit(trial: Trial, target: float) -> tuple[float, float]:
    reached, cost = trial.cost(target, "evaluations")
    return final_energy(trial), cost if reached else math.inf


def _measure(row: Summary, trials: list[Trial], target: float) -> None:
    values = np.sort([trials[0].sign * final_energy(trial) for trial in trials])
    # The 95% interval of a median needs six runs; fewer give their range.
    outside = max(0, int(stats.binom.ppf(0.025, len(values), 0.5)) - 1)
    row.median, row.low, row.high = float(np.median(values)), float(values[outside]), float(values[-1 - outside])
    row.target = target
    row.evaluations = float(np.median([trial.result["evaluations"] for trial in trials]))
    row.seconds = float(np.median([trial.result["seconds"]["search"] for trial in trials]))
    for unit in ("evaluations", "seconds"):
        reached, costs = zip(*(trial.cost(target, unit) for trial in trials), strict=True)
        setattr(row, f"expected_{unit}", sum(costs) / sum(reached) if any(reached) else math.inf)
    row.success = sum(reached) / (len(trials) + row.failed)
