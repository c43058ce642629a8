"""A comparison's figures: median convergence with bands, time to target, and the share of targets reached."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from ..operators.runtime.compiling import Array
from ..record.figures import save, scale_values
from .comparison import Comparison, Contest, budget_unit
from .curves import share_reached
from .runs import UNITS

MOST_CURVES = 10
STYLES = ("-", "--", "-.", ":")  # so that curves differ in print too

Draw = Callable[[Axes, str, str, dict[str, Any]], None]  # takes a configuration, a unit and a style


def draw_contest(contest: Contest, configurations: list[str], stem: Path) -> list[Path]:
    """`configurations` are those of all problems. Returns the PNG files."""
    names = [row.configuration for row in contest.rows if row.is_measured]

    def median(axes: Axes, name: str, unit: str, style: dict[str, Any]) -> None:
        low, middle, high = contest.band(name, unit)
        axes.plot(contest.grids[unit], middle, marker="o", markevery=[-1], markersize=4, **style)
        axes.fill_between(contest.grids[unit], low, high, color=style["color"], alpha=0.18, linewidth=0)

    def reached(axes: Axes, name: str, unit: str, style: dict[str, Any]) -> None:
        _draw_share(
            axes,
            contest.grids[unit],
            share_reached(contest.counted(name), [contest.target], unit, contest.grids[unit]),
            style,
        )

    if not names:
        return []
    layout = contest.name, names, configurations, contest.unit, contest.grids
    convergence = _figure(median, "best so far: median and quartiles", *layout)
    _scale_values(convergence.axes[0])
    to_target = _figure(reached, f"share of runs that reach {contest.target:.8g}", *layout)
    return [_saved(convergence, f"{stem}_convergence"), _saved(to_target, f"{stem}_time_to_target")]


def draw_targets_reached(comparison: Comparison, stem: Path) -> list[Path]:
    curves, unit = {unit: comparison.targets_reached(unit) for unit in UNITS}, budget_unit(comparison.runs)
    names = sorted(curves[unit][1], key=lambda name: -curves[unit][1][name].mean())

    def draw(axes: Axes, name: str, unit: str, style: dict[str, Any]) -> None:
        _draw_share(axes, curves[unit][0], curves[unit][1][name], style)

    title, grids = f"all {len(comparison.contests)} problems", {unit: grid for unit, (grid, _) in curves.items()}
    label = "share of targets reached"
    return (
        [_saved(_figure(draw, label, title, names, comparison.configurations, unit, grids), str(stem))] if names else []
    )


def _draw_share(axes: Axes, grid: Array, shares: Array, style: dict[str, Any]) -> None:
    axes.step(grid, shares, where="post", marker="o", markevery=[-1], markersize=4, **style)
    axes.set_ylim(-0.02, 1.02)


def _figure(
    draw: Draw, label: str, title: str, names: list[str], every: list[str], first: str, grids: Mapping[str, Array]
) -> Figure:
    """Two panels, the `first` unit's on the left, with a curve for each of the leading `names`."""
    shown = names[:MOST_CURVES]
    if len(names) > len(shown):
        title += f" (the best {len(shown)} of {len(names)} configurations)"
    # While there are colours enough, a configuration keeps its own from problem to problem.
    order = every if len(every) <= MOST_CURVES else shown
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, unit in zip(panels, sorted(UNITS, key=lambda unit: unit != first), strict=True):
        for name in shown:
            draw(
                axes,
                name,
                unit,
                {"color": f"C{order.index(name)}", "linestyle": STYLES[order.index(name) % len(STYLES)]},
            )
        axes.set(xscale="log", xlim=(grids[unit][0] / 1.1, grids[unit][-1] * 1.1))
        axes.set_xlabel(unit if unit == "evaluations" else "seconds of search")
        _label_steps(axes, grids[unit])
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    panels[0].set_ylabel(label)
    legend = figure.legend(
        panels[0].get_lines(), shown, loc="outside lower center", ncols=min(3, len(shown)), frameon=False
    )
    for text in (*legend.get_texts(), figure.suptitle(title)):
        text.set_parse_math(False)
    return figure


def _saved(figure: Figure, stem: str) -> Path:
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default Type 3 fonts
        for suffix in ("png", "pdf"):
            save(figure, Path(f"{stem}.{suffix}"), dpi=200)
    return Path(f"{stem}.png")


def _label_steps(axes: Axes, grid: Array) -> None:
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if grid[-1] < 200 * grid[0] else (1,)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=" ") if grid[0] >= 1 else "{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def _scale_values(axes: Axes) -> None:
    """Each curve's later half is where configurations differ."""
    curves = [values[np.isfinite(values)] for line in axes.get_lines() for values in [np.asarray(line.get_ydata())]]
    scale_values(axes, np.concatenate([_later_half(curve) for curve in curves]), np.concatenate(curves))


def _later_half(curve: Array) -> Array:
    changes = curve[np.diff(curve, prepend=np.inf) != 0]
    return changes[len(changes) // 2 :]
