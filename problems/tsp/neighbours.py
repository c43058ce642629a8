"""Candidate lists: the few cities that each city's edges are likely to reach."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...operators.runtime.compiling import Array, kernel
from ...operators.runtime.streams import below
from .distances import GEO, MATRIX, Metric, distance, fill_distances, on_unit_sphere

WIDTH = 10
NEAREST = 5  # always listed; the rest go first to links between clusters
FEW_CITIES = 300
FEW_CITIES_IN_SPACE = 2000  # where no triangulation links the clusters
MOST_TRIANGULATED = 100_000  # of more, a sample is enough to link the clusters
LONGEST_SCAN, SHORT_SCAN = 6000, 100  # unvisited cities


class Neighbours(NamedTuple):
    """A row for each city, nearest first."""

    cities: Array
    distances: Array


def locations(metric: Metric) -> Array:
    """Points whose straight-line order agrees with the metric's."""
    return on_unit_sphere(metric.table) if metric.kind == GEO else metric.table


def find_neighbours(metric: Metric) -> Neighbours:
    size = len(metric.table)
    width = min(WIDTH, size - 1)
    if metric.kind == MATRIX or size <= (FEW_CITIES if locations(metric).shape[1] == 2 else FEW_CITIES_IN_SPACE):
        cities = _from_matrix(as_matrix(metric).table, width)
    else:
        cities = _from_points(locations(metric))
    return _by_distance(metric, cities)


def _by_distance(metric: Metric, cities: Array) -> Neighbours:
    lengths = np.zeros(cities.shape)
    fill_distances(metric, cities, lengths)
    order = np.argsort(lengths, axis=1, kind="stable")
    return Neighbours(np.take_along_axis(cities, order, 1), np.take_along_axis(lengths, order, 1))


def as_matrix(metric: Metric) -> Metric:
    if metric.kind == MATRIX:
        return metric
    size = len(metric.table)
    matrix = np.zeros((size, size))
    fill_distances(metric, np.tile(np.arange(size, dtype=np.int32), (size, 1)), matrix)
    return Metric(MATRIX, matrix)


def _from_matrix(matrix: Array, width: int) -> Array:
    cities = np.zeros((len(matrix), width), np.int32)
    for city, row in enumerate(matrix):
        order = np.argsort(row, kind="stable")
        cities[city] = order[order != city][:width]
    if width == WIDTH:
        _add_bridges(matrix, cities)
    return cities


@kernel
def _add_bridges(matrix: Array, cities: Array) -> None:
    """Give the far places in each list to cities that no listed one is nearer to: they lead out of a cluster."""
    for city in range(len(cities)):
        listed = cities[city]
        for place in range(WIDTH - 1, WIDTH - 4, -1):
            bridge = -1
            for other in range(len(cities)):
                length = matrix[city, other]
                if other != city and (bridge < 0 or length < matrix[city, bridge]):
                    for known in listed:
                        if known == other or matrix[known, other] < length:
                            break
                    else:
                        bridge = other
            if bridge < 0:
                break
            listed[place] = bridge


def _from_points(points: Array) -> Array:
    """The nearest few, then Delaunay neighbours, which link clusters, then the next nearest."""
    from scipy.spatial import Delaunay, KDTree, QhullError

    size = len(points)
    nearest, cities = KDTree(points).query(points, WIDTH + 1)[1], np.full((size, WIDTH), -1, np.int32)

    def offer(columns: Array) -> None:
        _take_first(np.arange(size).repeat(columns.shape[1]), columns.ravel(), cities)

    offer(nearest[:, : NEAREST + 1])
    if points.shape[1] == 2:
        chosen = np.arange(0, size, 1 if size <= MOST_TRIANGULATED else 4 * size // MOST_TRIANGULATED)
        # The jitter gives coincident and collinear cities a triangulation too.
        jitter = np.random.default_rng(0).normal(0, 1e-6 * np.ptp(points), (len(chosen), 2))
        with suppress(QhullError):  # all the cities coincide
            starts, linked = Delaunay(points[chosen] - points.mean(axis=0) + jitter).vertex_neighbor_vertices
            sources, targets = chosen.repeat(np.diff(starts)), chosen[linked]
            order = np.lexsort((((points[sources] - points[targets]) ** 2).sum(axis=1), sources))
            _take_first(sources[order], targets[order], cities)
    offer(nearest[:, NEAREST + 1 :])
    return cities


@kernel
def _take_first(sources: Array, targets: Array, cities: Array) -> None:
    for edge in range(len(sources)):
        listed, target = cities[sources[edge]], targets[edge]
        for place in range(WIDTH if target != sources[edge] else 0):
            if listed[place] < 0:
                listed[place] = target
            if listed[place] == target:
                break


def with_free_end(neighbours: Neighbours) -> Neighbours:
    """For an open path: any city may be an end, and the remotest are the likeliest."""
    size, width = neighbours.cities.shape
    remotest = np.argsort(-neighbours.distances[:, :2].sum(axis=1), kind="stable")[: width + 1]
    cities = np.vstack([np.column_stack([np.full(size, size), neighbours.cities]), remotest])
    return Neighbours(cities.astype(np.int32), np.pad(neighbours.distances, ((0, 1), (1, 0))))


def with_fixed_ends(near: Neighbours, metric: Metric, ends: list[int]) -> Neighbours:
    """The lists of `with_free_end`, for a path's extra city that is near only to some."""
    cities = near.cities.copy()
    cities[-1] = list(dict.fromkeys([*ends, *cities[-1].tolist()]))[: cities.shape[1]]
    return _by_distance(metric, cities)


@kernel
def nearest_neighbour_tour(x: Array, rng: Array, metric: Metric, near: Neighbours, places: Array) -> None:
    """From a random city, go to the nearest unvisited one, or now and then the next nearest."""
    for city in range(len(x)):
        x[city] = places[city] = city
    chosen = below(rng, len(x))
    for visited in range(len(x)):
        city, displaced = chosen, x[visited]
        x[places[city]], places[displaced] = displaced, places[city]
        x[visited], places[city] = city, visited
        chosen, skip = -1, below(rng, 10) == 0
        for other in near.cities[city]:
            if places[other] > visited:
                chosen = other
                if not skip:
                    break
                skip = False
        if chosen < 0:
            chosen = _nearest_unvisited(x, places, visited, metric)


@kernel
def _nearest_unvisited(x: Array, places: Array, visited: int, metric: Metric) -> int:
    """While very many are left, of those with numbers near this city's, which are near it in space too."""
    city, chosen, shortest, is_long = x[visited], -1, np.inf, len(x) - visited > LONGEST_SCAN
    seen = 0
    for turn in range(1, 2 * len(x) if is_long else len(x) - visited):
        other = city + (turn + 1) // 2 * (turn % 2 * 2 - 1) if is_long else x[visited + turn]
        if 0 <= other < len(x) and places[other] > visited:
            length, seen = distance(metric, city, other), seen + 1
            if length < shortest:
                chosen, shortest = other, length
            if is_long and seen == SHORT_SCAN:
                break
    return chosen
