"""A tour on its map or, without one, the lengths of its legs."""

from typing import TYPE_CHECKING

import numpy as np

from ...operators.runtime.compiling import Array
from .distances import GEO, SPHERE
from .instance import Instance

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LABELS = 60
LABEL_ROOM = 0.035  # of the map's width


def draw_tour(axes: "Axes", instance: Instance, rows: Array, closed: bool) -> None:
    route, points = np.append(rows, rows[:1]) if closed else rows, instance.map
    if points is None:
        axes.stairs(np.nan_to_num(instance.metric.table[route[:-1], route[1:]], posinf=np.nan), fill=True)
        axes.set(xlabel="leg of the tour (the file has no coordinates)", ylabel="length")
        return
    thickness = min(1.5, 40 / len(rows) ** 0.5 + 0.1)
    axes.plot(*points[route].T, "-o", linewidth=thickness, markersize=2 * thickness if len(rows) < 3000 else 0)
    on_globe = instance.metric.kind in (GEO, SPHERE)
    axes.set_aspect("equal", adjustable="box" if on_globe else "datalim")
    if on_globe:
        axes.set(xlabel="longitude", ylabel="latitude", xmargin=0.1, ymargin=0.1)
    if len(rows) <= MOST_LABELS:
        for row in _with_room(points):
            label = str(instance.ids[row])[:20]
            axes.annotate(label, points[row], xytext=(3, 3), textcoords="offset points", size=7, parse_math=False)


def _with_room(points: Array) -> list[int]:
    """The cities whose labels would not cover an earlier one's."""
    room = LABEL_ROOM * np.ptp(points, axis=0).max()
    chosen: list[int] = []
    for row, point in enumerate(points):
        if (np.abs(points[chosen] - point).max(axis=1) >= room).all():
            chosen.append(row)
    return chosen
