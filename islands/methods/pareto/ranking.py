"""The orders in which NSGA-II and NSGA-III prefer solutions (Deb and others, 2002; Deb and Jain, 2014)."""

import itertools
import math
from functools import cache

import moocore
import numpy as np

from ...operators.runtime.compiling import Array, kernel


def by_crowding(values: Array, population: int) -> Array:
    """By non-dominated rank, and within a rank the least crowded first."""
    ranks, room = _ranks(values), np.zeros(len(values))
    _add_room(values, np.argsort(values, axis=0, kind="stable"), ranks, np.zeros((len(values), 2), np.int64), room)
    return np.lexsort((-room, ranks))


def _ranks(values: Array) -> Array:
    if values.shape[1] > 2:
        return moocore.pareto_rank(values).astype(np.int64)
    ranks = np.zeros(len(values), np.int64)
    _rank_pairs(values, np.lexsort(values.T[::-1]), np.full(len(values), np.inf), ranks)
    return ranks


@kernel
def _rank_pairs(values: Array, order: Array, lowest: Array, ranks: Array) -> None:
    """In order of the first value, each joins the first front whose second values are all above its own."""
    for row in order:
        ranks[row] = np.searchsorted(lowest, values[row, 1], side="right")
        lowest[ranks[row]] = values[row, 1]


@kernel
def _add_room(values: Array, orders: Array, ranks: Array, latest: Array, room: Array) -> None:
    """The distance between each one's two neighbours in its rank. `latest` holds each rank's last two so far."""
    for column in range(values.shape[1]):
        own, low, high = values[:, column], math.inf, -math.inf
        for row in range(len(own)):
            latest[row, 0] = latest[row, 1] = -1
            if not ranks[row]:
                low, high = min(low, own[row]), max(high, own[row])
        for row in orders[:, column]:
            before, middle = latest[ranks[row], 0], latest[ranks[row], 1]
            if middle >= 0:
                room[middle] += (own[row] - own[before]) / (high - low or 1.0) if before >= 0 else math.inf
            latest[ranks[row], 0], latest[ranks[row], 1] = middle, row
        for last in latest[:, 1]:
            if last >= 0:
                room[last] = math.inf


def by_directions(values: Array, population: int) -> Array:
    """By rank, and within a rank those of the reference directions that have the fewest so far."""
    ranks, directions = moocore.pareto_rank(values), reference_directions(values.shape[1], population)
    shifted = values - values.min(axis=0)
    first = shifted[ranks == ranks.min()]
    # The front's corners give its extent. Its worst values would be those of outliers that barely escape domination.
    rough = first / np.maximum(first.max(axis=0), 1e-300)
    corners = np.array(
        [first[(rough * np.where(axis, 1, 1e3)).max(axis=1).argmin()] for axis in np.eye(values.shape[1])]
    )
    extent = corners.max(axis=0)
    points = shifted / np.where(extent > 1e-6 * shifted.max(axis=0), extent, np.maximum(shifted.max(axis=0), 1e-300))
    along = np.einsum("ij,kj->ik", points, directions)
    niches, length = along.argmax(axis=1), along.max(axis=1)
    costs = length + 5 * np.sqrt(np.maximum((points * points).sum(axis=1) - length**2, 0))
    order, places = np.lexsort((costs, ranks, niches)), np.zeros(len(values), np.int64)
    places[order] = np.arange(len(values)) - np.searchsorted(niches[order], niches[order])
    return np.lexsort((costs, places, ranks))


@cache
def reference_directions(objectives: int, most: int) -> Array:
    """Unit vectors through the finest even grid on the simplex that has at most so many points."""
    steps = max([1, *(own for own in range(1, most) if math.comb(own + objectives - 1, own) <= most)])
    counts = [
        np.bincount(own, minlength=objectives)
        for own in itertools.combinations_with_replacement(range(objectives), steps)
    ]
    return counts / np.linalg.norm(counts, axis=1)[:, None]


ORDERS = {"nsga2": by_crowding, "nsga3": by_directions}
