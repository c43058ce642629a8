"""Who sends migrants to whom: each function gives (source, target) pairs."""

import math

import numpy as np

from .runtime.compiling import Array
from .runtime.numba_internals import Function
from .runtime.streams import shuffle

Edges = list[tuple[int, int]]


def ring(count: int, rng: Array) -> Edges:
    return [(island, (island + 1) % count) for island in range(count)]


def torus(count: int, rng: Array) -> Edges:
    """Four neighbours each, on the squarest grid that the count fills."""
    rows = max(size for size in range(1, math.isqrt(count) + 1) if count % size == 0)
    grid = np.arange(count).reshape(rows, -1)
    shifted = [np.roll(grid, step, axis).ravel().tolist() for axis in (0, 1) for step in (-1, 1)]
    return [edge for targets in shifted for edge in enumerate(targets)]


def star(count: int, rng: Array) -> Edges:
    return [edge for island in range(1, count) for edge in ((0, island), (island, 0))]


def full(count: int, rng: Array) -> Edges:
    return [(source, target) for source in range(count) for target in range(count)]


def random(count: int, rng: Array) -> Edges:
    """A ring in a new order each time."""
    order = np.zeros(count, np.int64)
    shuffle(order, rng)
    return [(int(order[source]), int(order[target])) for source, target in ring(count, rng)]


TOPOLOGIES: dict[str, Function] = {part.__name__: part for part in (ring, torus, star, full, random)}
