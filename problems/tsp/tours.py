"""A tour as an array of cities, with `places` as its inverse. Positions wrap around."""

import numpy as np
from numba import int64

from ...operators.runtime.compiling import Array, inline, kernel


@inline
def wrap(position: int, size: int) -> int:
    """A position within one lap of the tour, brought into range."""
    return position + size if position < 0 else position - size if position >= size else position


@inline
def city_at(x: Array, position: int) -> int:
    return int64(x[np.uint64(wrap(position, len(x)))])


@inline
def place_of(places: Array, city: int) -> int:
    return int64(places[np.uint64(city)])


@kernel
def locate(x: Array, places: Array) -> None:
    for position in range(len(x)):
        places[np.uint64(x[position])] = position


@kernel
def reverse(x: Array, places: Array, start: int, length: int) -> None:
    size, swaps = len(x), length // 2
    left = wrap(start, size)
    right = wrap(left + length - 1, size)
    while swaps > 0:
        run = min(swaps, size - left, right + 1)  # as far as neither end wraps
        for offset in range(run):
            i, j = np.uint64(left + offset), np.uint64(right - offset)
            a, b = x[i], x[j]
            x[i], x[j] = b, a
            places[np.uint64(b)], places[np.uint64(a)] = i, j
        left, right, swaps = wrap(left + run, size), wrap(right - run, size), swaps - run


@inline
def shorter_side(first: int, last: int, size: int) -> tuple[int, int]:
    """The start and length of a stretch, or of the rest if shorter: reversing either gives the same cycle."""
    length = wrap(last - first, size) + 1
    return (first, length) if 2 * length <= size else (last + 1, size - length)


@inline
def touches(x: Array, places: Array, a: int, b: int) -> bool:
    """Whether the tour has an edge between two cities."""
    apart = abs(place_of(places, a) - place_of(places, b))
    return apart == 1 or apart == len(x) - 1
