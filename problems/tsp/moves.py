"""2-opt and Or-opt for annealing, priced in constant time. The walker's cache holds each city's place."""

import math

import numpy as np
from numba import int64

from ...operators.metropolis.moves import Move, Walker
from ...operators.runtime.compiling import inline, kernel
from ...operators.runtime.streams import below, bits
from .distances import Metric, distance
from .neighbours import Neighbours
from .tours import city_at, place_of, reverse, shorter_side, wrap

LONGEST_SEGMENT = 3
NEAR = 6  # how many of a city's neighbours the fast moves try

Reversal = tuple[int, int]  # the first and last position
Shift = tuple[int, int, int, bool]  # a segment's start and length, the position it goes after, and whether turned


@inline
def propose_two_opt(walker: Walker, metric: Metric) -> tuple[float, Reversal]:
    x, size = walker.x, len(walker.x)
    first = below(walker.rng, size)
    last = wrap(first + 1 + below(walker.rng, size - 3), size)
    a, b, c, d = city_at(x, first - 1), city_at(x, first), city_at(x, last), city_at(x, last + 1)
    added = distance(metric, a, c) + distance(metric, b, d)
    return added - distance(metric, a, b) - distance(metric, c, d), (first, last)


@inline
def _near_city(walker: Walker, near: Neighbours) -> tuple[int, int, float, int]:
    """A neighbour of the city at this site: its place, its distance, and some spare random bits."""
    draw, city = bits(walker.rng), np.uint64(walker.x[np.uint64(walker.site)])
    column = (draw >> np.uint64(32)) * np.uint64(min(NEAR, near.cities.shape[1])) >> np.uint64(32)
    other = int64(near.cities[city, column])
    return other, place_of(walker.cache, other), near.distances[city, column], int64(draw & np.uint64(0xFFFF))


@inline
def propose_near_two_opt(walker: Walker, metric: Metric, near: Neighbours) -> tuple[float, Reversal]:
    x, here, size = walker.x, walker.site, len(walker.x)
    c, there, length, spare = _near_city(walker, near)
    while abs(there - here) == 1 or abs(there - here) == size - 1:
        c, there, length, spare = _near_city(walker, near)
    forward = spare & 1
    a, b, d = city_at(x, here), city_at(x, here + 2 * forward - 1), city_at(x, there + 2 * forward - 1)
    change = length + distance(metric, b, d) - distance(metric, a, b) - distance(metric, c, d)
    return change, (wrap(here + forward, size), wrap(there + forward - 1, size))


@inline
def apply_two_opt(walker: Walker, step: Reversal) -> None:
    start, length = shorter_side(step[0], step[1], len(walker.x))
    reverse(walker.x, walker.cache, start, length)


@inline
def _priced_shift(walker: Walker, metric: Metric, step: Shift) -> tuple[float, Shift]:
    x, (start, length, after, turned) = walker.x, step
    before, first = city_at(x, start - 1), city_at(x, start)
    last, following = city_at(x, start + length - 1), city_at(x, start + length)
    c, d = city_at(x, after), city_at(x, after + 1)
    removed = distance(metric, before, first) + distance(metric, last, following) + distance(metric, c, d)
    head, tail = (last, first) if turned else (first, last)
    return distance(metric, before, following) + distance(metric, c, head) + distance(metric, tail, d) - removed, step


@inline
def propose_or_opt(walker: Walker, metric: Metric, symmetric: bool) -> tuple[float, Shift]:
    rng, size = walker.rng, len(walker.x)
    start, length = below(rng, size), 1 + below(rng, LONGEST_SEGMENT)
    after = wrap(start + length + below(rng, size - length - 1), size)
    return _priced_shift(walker, metric, (start, length, after, symmetric and below(rng, 2) == 0))


@inline
def propose_near_or_opt(walker: Walker, metric: Metric, near: Neighbours, symmetric: bool) -> tuple[float, Shift]:
    """Move a segment that starts or ends at this site, so that the site's city meets a neighbour."""
    size = len(walker.x)
    for _ in range(20):
        _, there, _, spare = _near_city(walker, near)
        length = 1 + ((spare >> 2) * LONGEST_SEGMENT >> 14)
        at_start, behind = spare & 1 & symmetric, spare >> 1 & 1 & symmetric
        start = wrap(walker.site - (1 - at_start) * (length - 1), size)
        after = wrap(there - 1 + behind, size)
        if wrap(after + 1 - start, size) > length and after + 1 - start != size:
            return _priced_shift(walker, metric, (start, length, after, at_start != behind))
    return math.inf, (0, 0, 0, False)


@kernel
def apply_or_opt(walker: Walker, step: Shift) -> None:
    x, places, (start, length, after, turned) = walker.x, walker.cache, step
    ahead = wrap(after - start, len(x)) + 1 - length
    behind = len(x) - length - ahead
    if not turned:
        reverse(x, places, start, length)
    if ahead <= behind:
        reverse(x, places, start + length, ahead)
        reverse(x, places, start, length + ahead)
    else:
        reverse(x, places, start - behind, behind)
        reverse(x, places, start - behind, behind + length)


REVERSING = {"near_two_opt": Move(propose_near_two_opt, apply_two_opt), "two_opt": Move(propose_two_opt, apply_two_opt)}
SHIFTING = {"near_or_opt": Move(propose_near_or_opt, apply_or_opt), "or_opt": Move(propose_or_opt, apply_or_opt)}
