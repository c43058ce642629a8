"""One problem's figures: median convergence with bands, and the distribution of time to target."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from ..operators.compiling import Array
from ..record.figures import save, scale_values
from .runs import Trial

MOST_CURVES = 10
UNITS = ("evaluations", "seconds")
STYLES = ("-", "--", "-.", ":")  # so that curves differ in print too


def draw_problem(groups: dict[str, list[Trial]], configurations: list[str], target: float, stem: Path) -> None:
    """`groups` holds each configuration's finished runs, best first. `configurations` are those of all problems."""
    shown = dict(list(groups.items())[:MOST_CURVES])
    title = next(iter(shown.values()))[0].problem
    if len(groups) > len(shown):
        title += f" (the best {len(shown)} of {len(groups)} configurations)"
    # While there are colours enough, a configuration keeps its own from problem to problem.
    order = configurations if len(configurations) <= MOST_CURVES else list(shown)
    for name, draw, label in (
        ("convergence", _draw_median, "best so far: median and quartiles"),
        ("time_to_target", _draw_reached, f"share of runs that reach {target:.8g}"),
    ):
        figure = Figure(figsize=(9, 4.2), layout="constrained")
        panels = figure.subplots(1, 2, sharey=True)
        for axes, unit in zip(panels, UNITS, strict=True):
            grid = _grid([trial.curve[unit] for trials in shown.values() for trial in trials])
            for configuration, trials in shown.items():
                index = order.index(configuration)
                draw(axes, trials, unit, grid, target, {"color": f"C{index}", "linestyle": STYLES[index % len(STYLES)]})
            axes.set(xscale="log", xlabel=unit if unit == "evaluations" else "seconds of search")
            _label_steps(axes, grid)
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.2)
        if draw is _draw_median:
            _scale_values(panels[0])
        panels[0].set_ylabel(label)
        legend = figure.legend(
            panels[0].get_lines(), list(shown), loc="outside lower center", ncols=min(3, len(shown)), frameon=False
        )
        for text in (*legend.get_texts(), figure.suptitle(title)):
            text.set_parse_math(False)
        with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default Type 3 fonts
            for suffix in ("png", "pdf"):
                save(figure, stem.with_name(f"{stem.name}_{name}.{suffix}"), dpi=200)


def _grid(curves: list[Array]) -> Array:
    """From the first epoch's end, since a random start would stretch both axes, and over at least a decade."""
    first = min(curve[min(1, len(curve) - 1)] for curve in curves)
    last = max(1e-6, *(curve[-1] for curve in curves))
    return np.geomspace(max(min(first, last / 10), last * 1e-7), 1.05 * last, 400)


def _label_steps(axes: Axes, grid: Array) -> None:
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if grid[-1] < 200 * grid[0] else (1,)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=" ") if grid[0] >= 1 else "{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def _draw_median(axes: Axes, trials: list[Trial], unit: str, grid: Array, target: float, style: dict[str, Any]) -> None:
    before_start = trials[0].sign * np.inf
    curves = [
        np.append(before_start, trial.curve["best"])[trial.curve[unit].searchsorted(grid, "right")] for trial in trials
    ]
    low, median, high = np.quantile(curves, [0.25, 0.5, 0.75], axis=0, method="nearest")
    axes.plot(grid, median, **style)
    axes.fill_between(grid, low, high, color=style["color"], alpha=0.18, linewidth=0)


def _draw_reached(
    axes: Axes, trials: list[Trial], unit: str, grid: Array, target: float, style: dict[str, Any]
) -> None:
    costs = np.sort([cost for reached, cost in (trial.cost(target, unit) for trial in trials) if reached])
    axes.step(grid, costs.searchsorted(grid, "right") / len(trials), where="post", **style)
    axes.set_ylim(-0.02, 1.02)


def _scale_values(axes: Axes) -> None:
    """Each curve's later half is where configurations differ."""
    curves = [values[np.isfinite(values)] for line in axes.get_lines() for values in [np.asarray(line.get_ydata())]]
    scale_values(axes, np.concatenate([_later_half(curve) for curve in curves]), np.concatenate(curves))


def _later_half(curve: Array) -> Array:
    changes = curve[np.diff(curve, prepend=np.inf) != 0]
    return changes[len(changes) // 2 :]
