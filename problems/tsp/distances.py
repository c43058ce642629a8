"""Distances between cities, by TSPLIB's rules or unrounded."""

import math
from typing import NamedTuple

import numpy as np

from ...operators.runtime.compiling import Array, inline, kernel

EUC_2D, CEIL_2D, PLANE, MATRIX, ATT, GEO, SPHERE, EUC_3D, SPACE, MANHATTAN, MAXIMUM = range(11)
TSPLIB_KINDS = {
    **{"EUC_2D": EUC_2D, "CEIL_2D": CEIL_2D, "ATT": ATT, "GEO": GEO, "EUC_3D": EUC_3D, "EXPLICIT": MATRIX},
    **{"MAN_2D": MANHATTAN, "MAN_3D": MANHATTAN, "MAX_2D": MAXIMUM, "MAX_3D": MAXIMUM},
}
TSPLIB_PI, TSPLIB_RADIUS, EARTH_RADIUS = 3.141592, 6378.388, 6371.0088


class Metric(NamedTuple):
    """`table` holds coordinates, or the distances themselves.

    An open path is a tour through one more city, at no distance from any; its coordinates are NaN.
    """

    kind: int
    table: Array


@inline
def distance(metric: Metric, a: int, b: int) -> float:
    kind, table, i, j = metric.kind, metric.table, np.uint64(a), np.uint64(b)
    if kind == MATRIX:
        return table[i, j]
    if kind < MATRIX:
        length = math.sqrt((table[i, 0] - table[j, 0]) ** 2 + (table[i, 1] - table[j, 1]) ** 2)
        if kind != PLANE:
            length = np.floor(length + 0.5) if kind == EUC_2D else np.ceil(length)
        return length if length > 0 else 0.0
    return _rare_distance(kind, table, a, b)


@kernel
def _rare_distance(kind: int, table: Array, a: int, b: int) -> float:
    p, q = table[a], table[b]
    if math.isnan(p[0] + q[0]):
        return 0.0
    if kind == GEO:
        across, difference, total = math.cos(p[1] - q[1]), math.cos(p[0] - q[0]), math.cos(p[0] + q[0])
        cosine = 0.5 * ((1 + across) * difference - (1 - across) * total)
        return np.floor(TSPLIB_RADIUS * math.acos(min(max(cosine, -1.0), 1.0)) + 1)
    squares = total = largest = 0.0
    for axis in range(len(p)):
        offset = abs(p[axis] - q[axis])
        squares, total, largest = squares + offset * offset, total + offset, max(largest, offset)
    if kind == SPHERE:
        return 2 * EARTH_RADIUS * math.asin(min(1.0, math.sqrt(squares) / 2))
    if kind == ATT:
        return np.ceil(math.sqrt(squares / 10))
    if kind == SPACE:
        return math.sqrt(squares)
    return np.floor((math.sqrt(squares) if kind == EUC_3D else total if kind == MANHATTAN else largest) + 0.5)


@kernel
def tour_length(x: Array, metric: Metric) -> float:
    total, previous = 0.0, x[-1]
    for city in x:
        total, previous = total + distance(metric, previous, city), city
    return total if len(x) > 1 else 0.0


@kernel
def fill_distances(metric: Metric, others: Array, result: Array) -> None:
    """The distance from each city to each in its row of `others`."""
    for city in range(len(others)):
        for column in range(others.shape[1]):
            result[city, column] = distance(metric, city, others[city, column])


def geo_radians(points: Array) -> Array:
    """TSPLIB writes degrees.minutes, and its published optima truncate the degrees."""
    degrees = np.trunc(points)
    return TSPLIB_PI * (degrees + 5 * (points - degrees) / 3) / 180


def on_unit_sphere(radians: Array) -> Array:
    latitude, longitude = radians.T
    return np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )
