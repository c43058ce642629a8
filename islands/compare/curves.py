"""Curves over several runs: the median best so far, and the share of targets reached."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..operators.runtime.compiling import Array
from .runs import Trial
from .statistics import best_known

POINTS = 120  # MLflow draws up to 320 of a curve's points as they are
PRECISIONS = np.append(np.geomspace(1, 1e-6, 25), 0)  # of the way from the start to the best known value


class Band(NamedTuple):
    """Quartiles over runs, at each point of a grid. A value is infinite where too few runs had a feasible one."""

    low: Array
    median: Array
    high: Array


def grid_for(trials: Sequence[Trial], unit: str) -> Array:
    """From the first epoch's end, since a random start would stretch both axes, to the end of the longest run."""
    curves = [curve for trial in trials if len(curve := trial.curve.get(unit, np.zeros(0)))]
    last = max([1e-6, *(curve[-1] for curve in curves)])
    first = min((curve[min(1, len(curve) - 1)] for curve in curves), default=last)
    return np.geomspace(max(min(first, last / 10), last * 1e-7), last, POINTS)


def band(trials: Sequence[Trial], unit: str, grid: Array) -> Band:
    """A run that has ended keeps its final value, so the median ends at the median of the results."""
    energies = np.full((len(trials), len(grid)), math.inf)
    for row, trial in zip(energies, trials, strict=True):
        if trial.curve and trial.status != "failed":
            row[:] = np.append(math.inf, trial.sign * trial.curve["best"])[
                trial.curve[unit].searchsorted(grid, "right")
            ]
    # Until the first epoch is over, there is only a random start, which would flatten the rest.
    starts = [trial.curve[unit][:2][-1] for trial in trials if len(trial.curve.get(unit, np.zeros(0)))]
    energies[:, grid < min(np.median(starts or [0]), grid[-1] / 2)] = math.inf
    values = np.sort(trials[0].sign * energies, axis=0)
    quarter = (len(trials) - 1) // 4
    return Band(values[quarter], np.median(values, axis=0), values[-1 - quarter])


def targets_for(trials: Sequence[Trial]) -> Array:
    """Ever closer to the best known value, from where the runs start, as in COCO (Hansen and others, 2021)."""
    best, curves = best_known(list(trials)), [trial.curve["best"] for trial in trials if trial.result]
    firsts = [value for curve in curves for value in curve[np.isfinite(curve)][:1]]
    return best + (np.median(firsts) - best) * PRECISIONS if firsts else np.full(len(PRECISIONS), math.nan)


def share_reached(trials: Sequence[Trial], targets: Sequence[float], unit: str, grid: Array) -> Array:
    """Of the pairs of a run and a target, within each budget of the grid."""
    pairs = [trial.cost(target, unit) for trial in trials for target in targets]
    costs = np.sort([cost for reached, cost in pairs if reached])
    return costs.searchsorted(grid, "right") / max(1, len(pairs))
