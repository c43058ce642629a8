"""AB-cycles: the edges in which two tours differ, split into cycles that alternate between them."""

from typing import NamedTuple

import numpy as np

from ...operators.runtime.compiling import Array, inline, kernel
from ...operators.runtime.streams import below
from .tours import city_at, place_of, touches, wrap

TABU_TENURE = 10
TABU_PATIENCE = 20


class Cycles(NamedTuple):
    """Cycle i is cities[starts[i]:starts[i + 1]]. Its first edge is from tour A, its second from B, and so on."""

    cities: Array
    starts: Array
    loose: Array  # [city, tour] holds how many differing edges are unused there, and their other ends
    path: Array
    seen: Array  # [city, parity]: where the path holds the city, plus one


def new_cycles(size: int) -> Cycles:
    shapes = (2 * size, size + 1, (size, 2, 3), 2 * size + 2, (size, 2))
    return Cycles(*(np.zeros(shape, np.int32) for shape in shapes))


@inline
def _add_loose_edges(cycles: Cycles, tour: Array, other_places: Array, side: int, ends: Array) -> int:
    count, previous = 0, tour[-1]
    for city in tour:
        if not touches(tour, other_places, previous, city):
            for a, b in ((previous, city), (city, previous)):
                cycles.loose[a, side, 0] += 1
                cycles.loose[a, side, cycles.loose[a, side, 0]] = b
            ends[count] = previous
            count += 1
        previous = city
    return count


@inline
def _use_edge(loose: Array, other: int) -> None:
    if loose[1] == other:
        loose[1] = loose[2]
    loose[0] -= 1


@kernel
def split(
    cycles: Cycles, a: Array, b: Array, places_a: Array, places_b: Array, ends: Array, rng: Array
) -> tuple[int, int]:
    """Walk at random, by edges of A and B in turn, and cut off each cycle as it closes.

    Returns the numbers of cycles and of A's differing edges, whose first cities go in `ends` in A's order.
    """
    _add_loose_edges(cycles, b, places_a, 1, ends)
    edges = _add_loose_edges(cycles, a, places_b, 0, ends)
    path, seen, count, filled, first = cycles.path, cycles.seen, 0, 0, below(rng, edges)
    for index in range(edges):
        path[0], depth = ends[wrap(first + index, edges)], 0
        seen[path[0], 0] = 1
        while depth or cycles.loose[path[0], 0, 0]:
            city, side = path[depth], depth & 1
            loose = cycles.loose[city, side]
            other = loose[1 + below(rng, loose[0])]
            _use_edge(loose, other)
            _use_edge(cycles.loose[other, side], city)
            depth += 1
            path[depth], earlier = other, seen[other, depth & 1] - 1
            if earlier < 0:
                seen[other, depth & 1] = depth + 1
                continue
            for step in range(earlier, depth):
                cycles.cities[filled] = path[step + (earlier & 1)]
                filled += 1
                if step > earlier:
                    seen[path[step], step & 1] = 0
            count, depth = count + 1, earlier
            cycles.starts[count] = filled
        seen[path[0], 0] = 0
    return count, edges


@inline
def cut_position(a: Array, places_a: Array, one: int, other: int) -> int:
    """The position in A of the earlier end of one of its edges."""
    position = place_of(places_a, one)
    return position if city_at(a, position + 1) == other else place_of(places_a, other)


class Blocks(NamedTuple):
    """For choosing sets of cycles that leave few subtours (block2, in Nagata and Kobayashi, 2013).

    A set's borders are the places where one differing edge of A is in it and the next along A is not.
    """

    owners: Array  # the cycle of each differing edge, in A's order
    ranks: Array  # each edge's index in `owners`, by its index in Cycles.cities
    inside: Array
    changes: Array  # in the number of borders, were a cycle to enter or leave
    tabu: Array


def new_blocks(size: int) -> Blocks:
    return Blocks(*(np.zeros(2 * size, np.int32) for _ in Blocks._fields))


@kernel
def index_blocks(blocks: Blocks, cycles: Cycles, count: int, a: Array, places_a: Array, ends: Array) -> None:
    rank_of = blocks.tabu
    for rank, city in enumerate(ends):
        rank_of[city] = rank
    for cycle in range(count):
        for edge in range(cycles.starts[cycle], cycles.starts[cycle + 1], 2):
            blocks.ranks[edge] = rank_of[a[cut_position(a, places_a, cycles.cities[edge], cycles.cities[edge + 1])]]
            blocks.owners[blocks.ranks[edge]] = cycle
    for cycle in range(count):
        blocks.inside[cycle] = blocks.changes[cycle] = 0
    for rank in range(len(ends)):
        one, other = blocks.owners[rank], blocks.owners[wrap(rank + 1, len(ends))]
        blocks.changes[one] += one != other
        blocks.changes[other] += one != other


@kernel
def _toggle(blocks: Blocks, cycles: Cycles, edges: int, cycle: int) -> int:
    """Move a cycle into or out of the set, and return the change in borders."""
    change = blocks.changes[cycle]
    blocks.inside[cycle] ^= 1
    blocks.changes[cycle] = -change
    for edge in range(cycles.starts[cycle], cycles.starts[cycle + 1], 2):
        for step in (-1, 1):
            other = blocks.owners[wrap(blocks.ranks[edge] + step, edges)]
            if other != cycle:
                blocks.changes[other] += 2 if blocks.inside[other] == blocks.inside[cycle] else -2
    return change


@kernel
def choose_block(blocks: Blocks, cycles: Cycles, count: int, edges: int, centre: int, rng: Array, chosen: Array) -> int:
    """A set around a central cycle, with few borders by tabu search. Fills `chosen`, and returns its size."""
    starts, inside = cycles.starts, blocks.inside
    for cycle in range(count):
        blocks.tabu[cycle] = 0
        if inside[cycle]:
            _toggle(blocks, cycles, edges, cycle)
    borders = _toggle(blocks, cycles, edges, centre)
    for edge in range(starts[centre], starts[centre + 1], 2):
        for step in (-1, 1):
            other = blocks.owners[wrap(blocks.ranks[edge] + step, edges)]
            if not blocks.tabu[other] and starts[other + 1] - starts[other] < starts[centre + 1] - starts[centre]:
                blocks.tabu[other] = -1
                if below(rng, 2):
                    borders += _toggle(blocks, cycles, edges, other)
    fewest, size, move, last_gain = 2 * edges + 1, 0, 0, 0
    while move - last_gain < TABU_PATIENCE:
        if borders < fewest:
            fewest, last_gain, size = borders, move, 0
            for cycle in range(count):
                chosen[size] = cycle
                size += inside[cycle]
        move, pick, pick_change = move + 1, -1, 2 * edges + 1
        for cycle in range(count):
            change = blocks.changes[cycle]
            if change < pick_change and cycle != centre and (blocks.tabu[cycle] < move or borders + change < fewest):
                if inside[cycle] or change < starts[cycle + 1] - starts[cycle]:  # it adjoins the set
                    pick, pick_change = cycle, change
        if pick >= 0:
            borders += _toggle(blocks, cycles, edges, pick)
            blocks.tabu[pick] = move + 1 + below(rng, TABU_TENURE)
    return size
