"""Pictures of a solution, for a problem that has only its space to go by."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..operators.runtime.compiling import Array
from ..operators.spaces import Space, named_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED = 30
ROW_OF_ITEMS = 10
MOST_NUMBERED = 400


def draw_genes(axes: "Axes", space: Space, genes: Array) -> None:
    if space.kind == "binary":
        axes.imshow(_in_rows(genes, math.ceil(math.sqrt(4 * space.size))), cmap="Blues", vmin=-0.15, vmax=1)
        axes.set(xlabel="bits, in rows (dark is 1)", xticks=[], yticks=[])
    elif space.kind == "permutation":
        _draw_order(axes, genes)
    else:
        _draw_numbers(axes, space, genes)


def _in_rows(genes: Array, width: int) -> Array:
    return np.append(genes, np.full(-len(genes) % width, np.nan)).reshape(-1, width)


def _draw_order(axes: "Axes", genes: Array) -> None:
    width = min(len(genes), max(ROW_OF_ITEMS, math.ceil(math.sqrt(len(genes)))))
    axes.imshow(_in_rows(genes, width), cmap="Blues", vmin=-0.1 * len(genes), vmax=1.6 * len(genes))
    axes.set(xlabel="the items in order, row by row", xticks=[], yticks=[])
    if len(genes) <= MOST_NUMBERED:
        for place, item in enumerate(genes.tolist()):
            axes.text(place % width, place // width, str(item), ha="center", va="center", size=min(12, 150 / width))


def _draw_numbers(axes: "Axes", space: Space, genes: Array) -> None:
    low, high, _ = space.gene_bounds.T
    positions = (genes - low) / np.where(high > low, high - low, 1)
    if space.size > MOST_NAMED:
        axes.plot(positions, "o", markersize=4)
        axes.set(xlabel="variable", ylabel="position in its range", ylim=(-0.05, 1.05))
        axes.locator_params("x", integer=True)
        return
    labels = [f"{name[:20]} = {_short(value)}" for name, value in named_values(space.decode(genes)).items()]
    axes.hlines(range(space.size), 0, 1, color="0.85")
    axes.plot(positions, range(space.size), "o")
    axes.set_yticks(range(space.size), labels, parse_math=False)
    axes.set(xlabel="position in its range", xlim=(-0.05, 1.05), ylim=(space.size - 0.5, -0.5))
    axes.figure.subplots_adjust(left=0.1 + 0.011 * max(map(len, labels)))


def _short(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)[:20]
