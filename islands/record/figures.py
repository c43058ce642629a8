"""A run's two pictures: its solution, and its convergence with schedules and rates."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..operators.compiling import Array
from ..problems.base import Outcome, Problem
from .files import CONVERGENCE_PICTURE, SOLUTION_PICTURE

MOST_LABELS = 8
MOST_POINTS = 2000


def draw_solution(folder: Path, problem: Problem, outcome: Outcome) -> None:
    figure = Figure(figsize=(7.5, 7))
    problem.draw(figure, outcome)
    save(figure, folder / SOLUTION_PICTURE)


def draw_convergence(folder: Path, problem: Problem, outcome: Outcome) -> None:
    rows = len(outcome.history["best"])
    shown = np.unique(np.linspace(0, rows - 1, MOST_POINTS).astype(int))
    history = {name: column[shown] for name, column in outcome.history.items()}
    figure = Figure(figsize=(9, 8))
    figure.subplots_adjust(left=0.11, right=0.72, top=0.93, bottom=0.07, hspace=0.1)
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=(2, 1, 1))
    _draw_best(top, history, problem.unit)
    temperatures = _draw_columns(middle, history, r"schedule/.*(temperature|rung_\d+)")
    if temperatures:
        middle.set(yscale="log", ylabel="temperature")
    else:
        _draw_columns(middle, history, r"schedule/(?!penalty).*|islands/diversity_0")
        middle.set_ylabel("schedule, diversity")
    _draw_columns(bottom, history, r"rates/.*(success|acceptance)|exchange/.*swap_rate")
    bottom.set(xlabel="evaluations", ylabel="rates")
    problem.title(figure, outcome)
    save(figure, folder / CONVERGENCE_PICTURE)


def _draw_best(axes: Axes, history: Mapping[str, Array], unit: str) -> None:
    steps, best = history["evaluations"], history["best"]
    for index, name in enumerate(name for name in history if name.startswith("islands/best_")):
        axes.step(
            steps, history[name], where="post", color="0.75", linewidth=0.8, label=None if index else "each island"
        )
    axes.step(steps, best, where="post", linewidth=2, marker="o" * (len(best) < 3), label="best so far")
    finite = best[np.isfinite(best)]
    if len(finite) and finite.min() > 0 and finite.max() > 100 * finite.min():
        axes.set_yscale("log")
    elif len(finite) > 2 and 0 < 20 * np.ptp(finite[1:]) < np.ptp(finite):  # a poor start would flatten the rest
        margin = 0.15 * np.ptp(finite[1:])
        axes.set_ylim(finite[1:].min() - margin, finite[1:].max() + margin)
    axes.set_ylabel(unit)
    _legend(axes)


def _draw_columns(axes: Axes, history: Mapping[str, Array], pattern: str) -> bool:
    names = [name for name in history if re.fullmatch(pattern, name)]
    for index, name in enumerate(names):
        known = np.isfinite(history[name])
        labelled = len(names) <= MOST_LABELS or index in (0, len(names) - 1)
        label = re.sub("[/_]", " ", re.sub(r"^\w+/(moves/|crossover/|mutation/|local_search/)?", "", name))
        axes.plot(history["evaluations"][known], history[name][known], linewidth=1, label=label if labelled else None)
    if names:
        _legend(axes)
    return bool(names)


def _legend(axes: Axes) -> None:
    for text in axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9).get_texts():
        text.set_parse_math(False)


def save(figure: Figure, path: Path, dpi: int = 100) -> None:
    with warnings.catch_warnings(action="ignore"):  # such as letters that the font lacks
        quick: dict[str, Any] = {"pil_kwargs": {"compress_level": 2}} if path.suffix == ".png" else {}
        figure.savefig(path, dpi=dpi, **quick)
