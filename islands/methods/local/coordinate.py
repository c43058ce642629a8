"""Searches that need no slopes, and so suit rough functions, whole numbers and choices."""

import math

import numpy as np

from ...operators.runtime.compiling import Array
from .task import ENERGY, VIOLATION, Task, rank

MOST_SWEEPS = 150
LONGEST_CLIMB = 20_000  # evaluations, since a resume replays them


def climb(task: Task) -> None:
    """Change one variable at a time, each with its own step. After a sweep with no gain, change several at once."""
    box, rng, size = task.box, task.rng, task.box.size
    x, best, least = task.start.copy(), rank(task.first), np.where(box.is_whole, 1 / box.width, 1e-11)
    steps, idle = np.maximum(least, 0.1) * rng.choice([-1.0, 1.0], size), 0
    counts = np.arange(2, max(3, min(size // 2, 50) + 1))
    odds = np.cumsum(counts**-2.0)
    for _ in range(max(2, min(MOST_SWEEPS, LONGEST_CLIMB // size))):
        before, is_single = best, idle % 3 == 0 or size == 1
        order = rng.permutation(size)
        for chosen in (order[first : first + task.width] for first in range(0, size, task.width)):
            trials = np.tile(x, (len(chosen), 1))
            for trial, gene in zip(trials, chosen, strict=True):
                several = counts[np.searchsorted(odds, rng.random() * odds[-1])]
                for own in [gene] if is_single else set(rng.integers(size, size=several).tolist()):
                    trial[own] = _moved(task, x[own], own, steps[own] * (1 if is_single else rng.choice([-1, 1])))
            ranks = [rank(score) for score in task.score(trials)]
            if is_single:
                factors = np.where([own < best for own in ranks], 2.0, -0.6)
                steps[chosen] = np.sign(steps[chosen] * factors) * abs(steps[chosen] * factors).clip(least[chosen], 0.5)
            if min(ranks) <= best:  # equal ones too, to cross plateaus
                x, best = trials[ranks.index(min(ranks))], min(ranks)
        idle = 0 if best < before else idle + 1
        if idle >= 12:
            return


def _moved(task: Task, value: float, gene: int, step: float) -> float:
    if task.box.is_category[gene]:
        options = task.box.width[gene]
        return (value + (1 + int(task.rng.random() * (options - 1))) / options) % 1
    return (
        value + step if 0 <= value + step <= 1 else min(1.0, max(0.0, value + step if 0 < value < 1 else value - step))
    )


def scan(task: Task) -> None:
    """If the variables prove to be independent, search the whole range of each (Pošík and Baudiš, 2015)."""
    if task.first[VIOLATION] or any(task.part_counts[:2]) or not _is_additive(task):
        return
    box, x, best, idle = task.box, task.start.copy(), task.first[ENERGY], 0
    lines = [{float(value): 0.0} for value in x]  # for each variable, how much worse each value is than x's
    for sweep in range(MOST_SWEEPS):
        places = [
            (gene, _next_on_line(line, sweep, box.width[gene] * box.is_whole[gene])) for gene, line in enumerate(lines)
        ]
        if not (trials := [(gene, place) for gene, place in places if place is not None]):
            return
        points, moved = np.tile(x, (len(trials), 1)), x.copy()
        for point, (gene, place) in zip(points, trials, strict=True):
            point[gene] = place
        for (gene, place), change in zip(trials, task.score(points)[:, ENERGY] - best, strict=True):
            lines[gene][place] = min(change, 1e300)
            if change < 0:
                moved[gene], lines[gene] = place, {at: own - change for at, own in lines[gene].items()}
        before = best
        if (moved != x).any():
            x, best = moved, task.score(moved[None])[0, ENERGY]
        idle = 0 if best < before - 1e-10 * abs(before) else idle + 1
        if idle > 40 or not best <= before + 1e-9 * abs(before):
            return


def _is_additive(task: Task) -> bool:
    """Whether changing two halves of the variables together does what each change does alone."""
    other, half = task.rng.random(task.box.size), task.rng.permutation(task.box.size) % 2 == 0
    points = np.array([np.where(half, other, task.start), np.where(half, task.start, other), other])
    first, second, both = task.score(points)[:, ENERGY] - task.first[ENERGY]
    return bool(abs(both - first - second) < 1e-7 * (abs(first) + abs(second)) < math.inf)


def _next_on_line(line: dict[float, float], sweep: int, whole_values: float) -> float | None:
    """The lowest point of a parabola that promises a gain, or else the middle of the most hopeful gap."""

    def snapped(places: Array) -> Array:
        return (
            (np.minimum(np.floor(places * whole_values), whole_values - 1) + 0.5) / whole_values
            if whole_values
            else places
        )

    at, values = np.array(sorted(line.items())).T
    wanted, widths = [np.array([0.0, 1.0])], np.diff(at)
    if len(at) > 2:
        slopes = np.diff(values) / widths
        curvature = np.diff(slopes) / (at[2:] - at[:-2])
        vertex = (at[:-2] + at[1:-1]) / 2 - slopes[:-1] / (2 * curvature)
        lowest = values[1:-1] - curvature * (vertex - at[1:-1]) ** 2
        depth = 1e-12 * np.median(values)  # the least gain worth having
        hopeful = np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] >= 0) & (lowest < (-depth if sweep % 5 else np.inf)))
        wanted.append(vertex[hopeful[lowest[hopeful].argsort(kind="stable")]] if sweep % 4 != 3 else vertex[:0])
        roots = np.sqrt(values + 1e-3 * np.median(values))
        wanted.append((at[:-1] + widths / 2)[((roots[:-1] + roots[1:]) / widths).argsort(kind="stable")])
    else:
        wanted.append(at[:-1] + widths / 2)
    return next((place for place in snapped(np.concatenate(wanted)).tolist() if abs(at - place).min() > 1e-11), None)
