"""A first tour for asymmetric distances: the cheapest set of cycles, joined into one (Karp, 1979)."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...operators.runtime.compiling import Array
from ...operators.runtime.streams import below, shuffle


def patched_tour(matrix: Array, rng: Array) -> Array:
    """Ties, and the order of the joins, are random. Where distances tie often, the joins are mostly free."""
    shuffle(order := np.zeros(len(matrix), np.int32), rng)
    matrix = matrix[np.ix_(order, order)]
    np.fill_diagonal(matrix, np.inf)
    following = linear_sum_assignment(matrix)[1]
    while len(cycle := _cycle(following, below(rng, len(matrix)))) < len(matrix):
        others, legs = np.setdiff1d(np.arange(len(matrix)), cycle), matrix[np.arange(len(matrix)), following]
        added = matrix[np.ix_(cycle, following[others])] + matrix[np.ix_(others, following[cycle])].T
        row, column = divmod(int((added - legs[cycle, None] - legs[others]).argmin()), len(others))
        following[[cycle[row], others[column]]] = following[[others[column], cycle[row]]]
    return order[cycle]


def _cycle(following: Array, start: int) -> Array:
    cities, steps = [start], following.tolist()
    while steps[cities[-1]] != start:
        cities.append(steps[cities[-1]])
    return np.array(cities)
