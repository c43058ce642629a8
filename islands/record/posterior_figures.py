"""A sample's trace and corner pictures."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..methods.sampling.posterior import LOG_DENSITY, Posterior
from ..operators.runtime.compiling import Array
from .figures import save
from .files import CORNER_PICTURE, TRACE_PICTURE

MOST_VARIABLES, MOST_CHAINS, MOST_POINTS = 6, 8, 500


def draw_posterior(folder: Path, posterior: Posterior) -> None:
    """Of many variables, it shows those that mix worst."""
    varying = {name: own.ess for name, own in posterior.diagnoses.items() if own.ess > 0 and name != LOG_DENSITY}
    worst = sorted(varying, key=varying.__getitem__)[:MOST_VARIABLES]
    if shown := {name: posterior.numbers[name] for name in varying if name in worst}:
        save(_trace(shown | {LOG_DENSITY: posterior.numbers[LOG_DENSITY]}), folder / TRACE_PICTURE)
        save(_corner({name: values.ravel() for name, values in shown.items()}), folder / CORNER_PICTURE)


def _trace(variables: dict[str, Array]) -> Figure:
    figure = Figure(figsize=(9, 0.8 + 1.3 * len(variables)))
    figure.subplots_adjust(left=0.12, right=0.97, top=0.97, bottom=0.6 / figure.get_figheight(), hspace=0.1)
    for axes, (name, values) in zip(figure.subplots(len(variables), sharex=True), variables.items(), strict=True):
        draws = np.arange(0, values.shape[1], values.shape[1] // MOST_POINTS + 1)
        axes.plot(draws, values[:MOST_CHAINS, draws].T, linewidth=0.5, alpha=0.7)
        axes.set_ylabel(name, parse_math=False)
    axes.set_xlabel("draw, with a colour for each ladder")
    return figure


def _corner(variables: dict[str, Array]) -> Figure:
    names, count = list(variables), len(variables)
    figure = Figure(figsize=(side := 2.5 + 1.3 * count, side))
    grid = figure.add_gridspec(
        count, count, left=1 / side, bottom=1 / side, right=0.97, top=0.97, wspace=0.08, hspace=0.08
    )
    for row, column in np.transpose(np.tril_indices(count)).tolist():
        axes, across = figure.add_subplot(grid[row, column]), variables[names[column]]
        if row == column:
            axes.stairs(*np.histogram(across, 40), fill=True, alpha=0.7)
        else:
            axes.hist2d(across, variables[names[row]], 40, cmap="Blues", cmin=1)
        axes.set_xlim(across.min(), across.max())
        axes.locator_params(nbins=3)
        axes.tick_params(labelbottom=row == count - 1, labelleft=column == 0 < row, left=row != column, labelsize=8)
        axes.set_xlabel(names[column] * int(row == count - 1), parse_math=False)
        axes.set_ylabel(names[row] * int(column == 0 < row), parse_math=False)
    return figure
