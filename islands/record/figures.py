"""A run's two pictures: its solution, and its convergence with schedules and rates."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ..operators.runtime.compiling import Array
from ..problems.base import Problem
from ..problems.output import Outcome
from .files import CONVERGENCE_PICTURE, SOLUTION_PICTURE
from .front_file import draw_front

MOST_LABELS = 8
MOST_POINTS = 2000
FEW_POINTS = 12  # up to these, each is marked, since a line alone may not show


def draw_pictures(folder: Path, problem: Problem, outcome: Outcome) -> None:
    figure = Figure(figsize=(7.5, 7))
    if problem.objectives:
        draw_front(figure, folder, problem)
    else:
        problem.output.draw(figure, outcome)
    figure.suptitle(problem.output.title(outcome), parse_math=False)
    save(figure, folder / SOLUTION_PICTURE)
    save(_convergence(problem, outcome), folder / CONVERGENCE_PICTURE)


def _convergence(problem: Problem, outcome: Outcome) -> Figure:
    rows = len(outcome.history["best"])
    shown = np.unique(np.linspace(0, rows - 1, MOST_POINTS).astype(int))
    history = {name: column[shown] for name, column in outcome.history.items()}
    # Local search on a first population can take nearly all the evaluations, which would leave the curves no room.
    unit = "epoch" if history["evaluations"][0] > history["evaluations"][-1] / 2 else "evaluations"
    steps = history[unit]
    figure = Figure(figsize=(9.5, 8))
    figure.subplots_adjust(left=0.12, right=0.72, top=0.93, bottom=0.07, hspace=0.1)
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=(2, 1, 1))
    _draw_best(top, steps, history, problem.unit)
    if _draw_columns(middle, steps, history, r"schedule/.*(temperature|rung_\d+)"):
        middle.set(yscale="log", ylabel="temperature")
    else:
        _draw_columns(
            middle, steps, history, r"shares/.*|schedule/(?!penalty|.*(population|axis_ratio)).*|islands/diversity_0"
        )
        middle.set(ylabel="shares" if "shares/local" in history else "schedule, diversity", ylim=(-0.05, 1.05))
    _draw_columns(bottom, steps, history, r"rates/.*(success|acceptance)|exchange/.*swap_rate")
    bottom.set(xlabel=unit, ylabel="rates")
    bottom.locator_params("x", integer=True, min_n_ticks=1)
    bottom.xaxis.set_major_formatter(EngFormatter(sep=" "))
    figure.suptitle(problem.output.title(outcome), parse_math=False)
    return figure


def _draw_best(axes: Axes, steps: Array, history: Mapping[str, Array], unit: str) -> None:
    best = history["best"]
    for index, name in enumerate(name for name in history if name.startswith("islands/best_")):
        label = None if index else "each island"
        axes.step(steps, history[name], where="post", color="0.75", linewidth=0.8, label=label)
    if (is_broken := history.get("violation", 0 * best) > 0).any():
        axes.step(steps, best, ":", where="post", color="C3", label="not yet feasible")
        best = best if is_broken.all() else np.where(is_broken, np.nan, best)
    if not is_broken.all():
        axes.step(steps, best, where="post", color="C0", linewidth=2, marker=_marker(best), label="best so far")
    scale_values(axes, best[1:], best)
    axes.set_ylabel(unit)
    _legend(axes)


def scale_values(axes: Axes, later: Array, every: Array) -> None:
    """Fit the vertical axis to some curves' values, so that a poor start does not flatten the `later` ones."""
    later, every = later[np.isfinite(later)], every[np.isfinite(every)]
    positive = every[every > 0]
    axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-4, 9))
    if len(positive) and every.min() >= 0 and positive.max() > 100 * positive.min():
        axes.set_yscale("log")
    elif len(later) > 1 and 0 < 10 * np.ptp(later) < np.ptp(every):
        margin = 0.15 * np.ptp(later)
        axes.set_ylim(later.min() - margin, later.max() + margin)


def _draw_columns(axes: Axes, steps: Array, history: Mapping[str, Array], pattern: str) -> bool:
    names = [name for name in history if re.fullmatch(pattern, name)]
    are_many = len(names) > MOST_LABELS
    for index, name in enumerate(names):
        known = np.isfinite(history[name])
        axes.plot(
            steps[known],
            history[name][known],
            linewidth=1,
            marker=_marker(known),
            markersize=3,
            color=colormaps["coolwarm_r"](index / (len(names) - 1)) if are_many else None,
            label=_label(name) if not are_many or index in (0, len(names) - 1) else None,
        )
    if names:
        _legend(axes)
    return bool(names)


def _label(column: str) -> str:
    name = re.sub(r"^\w+/|(moves|crossover|mutation|local_search)/", "", column)
    return re.sub("[/_]", " ", name.replace("diversity_0", "diversity of island 0"))


def _marker(points: Array) -> str:
    return "o" if len(points) <= FEW_POINTS else ""


def _legend(axes: Axes) -> None:
    for text in axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9).get_texts():
        text.set_parse_math(False)


def save(figure: Figure, path: Path, dpi: int = 100) -> None:
    with warnings.catch_warnings(action="ignore"):  # such as letters that the font lacks
        quick: dict[str, Any] = {"pil_kwargs": {"compress_level": 2}} if path.suffix == ".png" else {}
        figure.savefig(path, dpi=dpi, **quick)
