"""A child as a few edits to tour A: apply some AB-cycles, then join the subtours that they leave."""

from typing import NamedTuple

import numpy as np
from numba import int64

from ...operators.runtime.compiling import Array, inline, kernel
from .cycles import Cycles, cut_position
from .distances import Metric, distance
from .neighbours import Neighbours
from .tours import city_at, place_of

EDITS, STAMP = range(2)


class Draft(NamedTuple):
    tour: Array  # A
    places: Array
    links: Array  # each city's two neighbours in the child
    edits: Array  # rows (city, city, +1 or -1)
    cuts: Array  # sorted positions; piece i of A ends at cuts[i]
    roots: Array  # a union-find forest of the pieces, a tree for each subtour
    sizes: Array
    stamps: Array  # marks the cities of the subtour being joined
    counts: Array  # indexed by EDITS and STAMP


def new_draft(size: int) -> Draft:
    shapes = (size, size, (size, 2), (4 * size + 8, 3), size, size, size)
    return Draft(*(np.zeros(shape, np.int32) for shape in shapes), np.zeros(size, np.int64), np.zeros(2, np.int64))  # type: ignore[call-arg]


@kernel
def start_from(draft: Draft, tour: Array) -> None:
    previous = tour[-1]
    for position, city in enumerate(tour):
        draft.tour[position], draft.places[city] = city, position
        draft.links[city, 0], draft.links[previous, 1] = previous, city
        previous = city
    draft.counts[EDITS] = 0


@inline
def edit(draft: Draft, a: int, b: int, change: int) -> None:
    """Add an edge (+1) or remove one (-1)."""
    for city, other in ((a, b), (b, a)):
        old, new = (-1, other) if change > 0 else (other, -1)
        draft.links[city, int(draft.links[city, 0] != old)] = new
    row = draft.edits[draft.counts[EDITS]]
    row[0], row[1], row[2] = a, b, change
    draft.counts[EDITS] += 1


@kernel
def discard(draft: Draft) -> None:
    for index in range(draft.counts[EDITS]):
        for city in (draft.edits[index, 0], draft.edits[index, 1]):
            position = place_of(draft.places, city)
            draft.links[city, 0] = city_at(draft.tour, position - 1)
            draft.links[city, 1] = city_at(draft.tour, position + 1)
    draft.counts[EDITS] = 0


@kernel
def write_out(draft: Draft, child: Array) -> None:
    previous, city = draft.links[0, 0], np.int32(0)
    for position in range(len(child)):
        child[position] = city
        previous, city = city, np.int32(draft.links[city, 0] + draft.links[city, 1] - previous)


@inline
def _root(roots: Array, piece: int) -> int:
    while roots[piece] != piece:
        roots[piece] = roots[roots[piece]]
        piece = roots[piece]
    return piece


@kernel
def _unite(draft: Draft, pieces: int, a: int, b: int) -> bool:
    """Note that two cities are now in one subtour. False if they already were."""
    found = (0, 0)
    for city in (a, b):
        position, low, high = draft.places[city], 0, pieces
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if draft.cuts[middle] < position else (low, middle)
        found = (found[1], _root(draft.roots, low if low < pieces else 0))
    if found[0] != found[1]:
        draft.roots[found[0]] = found[1]
        draft.sizes[found[1]] += draft.sizes[found[0]]
    return found[0] != found[1]


@kernel
def _sort(values: Array) -> None:
    """Shell sort: in place, and quick on the few dozen values that are usual."""
    for stride in (701, 132, 23, 4, 1):
        for index in range(stride, len(values)):
            value, place = values[index], index
            while place >= stride and values[place - stride] > value:
                values[place] = values[place - stride]
                place -= stride
            values[place] = value


@inline
def _piece(draft: Draft, pieces: int, piece: int) -> range:
    """A piece's positions in A. Those of the first are negative where it wraps."""
    start = draft.cuts[piece - 1] if piece else draft.cuts[pieces - 1] - len(draft.tour)
    return range(start + 1, draft.cuts[piece] + 1)


@kernel
def apply_cycles(draft: Draft, cycles: Cycles, chosen: Array) -> tuple[int, int]:
    """Trade A's edges in the chosen cycles for B's. Returns the numbers of pieces and of subtours."""
    pieces = 0
    for cycle in chosen:
        for edge in range(cycles.starts[cycle], cycles.starts[cycle + 1], 2):
            a, b = int64(cycles.cities[edge]), int64(cycles.cities[edge + 1])
            edit(draft, a, b, -1)
            draft.cuts[pieces] = cut_position(draft.tour, draft.places, a, b)
            pieces += 1
    _sort(draft.cuts[:pieces])
    for piece in range(pieces):
        draft.roots[piece], draft.sizes[piece] = piece, len(_piece(draft, pieces, piece))
    subtours = pieces
    for cycle in chosen:
        start, stop = cycles.starts[cycle], cycles.starts[cycle + 1]
        for edge in range(start + 1, stop, 2):
            a, b = int64(cycles.cities[edge]), int64(cycles.cities[edge + 1 if edge + 1 < stop else start])
            edit(draft, a, b, 1)
            subtours -= _unite(draft, pieces, a, b)
    return pieces, subtours


@kernel
def join_smallest(draft: Draft, pieces: int, metric: Metric, near: Neighbours) -> float:
    """Join the smallest subtour to another by the cheapest 2-opt move through a neighbour. Returns its cost."""
    smallest, stamps, links = -1, draft.stamps, draft.links
    for piece in range(pieces):
        if draft.roots[piece] == piece and (smallest < 0 or draft.sizes[piece] < draft.sizes[smallest]):
            smallest = piece
    draft.counts[STAMP] += 1
    stamp = draft.counts[STAMP]
    for piece in range(pieces):
        if _root(draft.roots, piece) == smallest:
            for position in _piece(draft, pieces, piece):
                stamps[np.uint64(draft.tour[position])] = stamp
    cheapest, best = np.inf, (0, 0, 0, 0)
    for piece in range(pieces):
        if _root(draft.roots, piece) != smallest:
            continue
        for position in _piece(draft, pieces, piece):
            a = int64(draft.tour[position])
            for column in range(near.cities.shape[1]):
                c = int64(near.cities[np.uint64(a), column])
                if stamps[np.uint64(c)] == stamp:
                    continue
                for b in links[a]:
                    opening = near.distances[a, column] - distance(metric, a, b)
                    for d in links[c]:
                        cost = opening + distance(metric, b, d) - distance(metric, c, d)
                        if cost < cheapest:
                            cheapest, best = cost, (a, int64(b), c, int64(d))
    if cheapest < np.inf:
        a, b, c, d = best
        for one, other, change in ((a, b, -1), (c, d, -1), (a, c, 1), (b, d, 1)):
            edit(draft, one, other, change)
        _unite(draft, pieces, a, c)
    return cheapest
