"""Survival that keeps count of the population's edges, so that children can be judged by entropy."""

from typing import ClassVar, NamedTuple

import numpy as np

from ...operators.genetic.survival import Survival, promote
from ...operators.genetic.variation import Generation
from ...operators.runtime.compiling import Array, inline, kernel
from .tours import locate, touches

SLOTS = 24  # distinct edges counted for each city; local optima use far fewer


class EdgeCounts(NamedTuple):
    """How many members have each edge, kept under its lower city."""

    table: Array  # [city, slot] holds the other city and the count
    terms: Array  # the entropy that an edge adds, by its count


def no_counts() -> EdgeCounts:
    return EdgeCounts(np.zeros((0, SLOTS, 2), np.int32), np.zeros(0))


@inline
def count_edge(counts: EdgeCounts, a: int, b: int, change: int) -> float:
    """Count an edge in or out, and return the change in entropy."""
    slots, other, free = counts.table[min(a, b)], max(a, b), -1
    for slot in range(SLOTS):
        if slots[slot, 0] == other:
            free = slot
            break
        if free < 0 and slots[slot, 1] == 0:
            free = slot
        if slots[slot, 0] == 0:  # never used, and so neither are the rest
            break
    if free < 0 or not 0 <= slots[free, 1] + change < len(counts.terms):
        return 0.0
    slots[free, 0] = other
    slots[free, 1] += change
    return counts.terms[slots[free, 1]] - counts.terms[slots[free, 1] - change]


@kernel
def _count_edges(counts: EdgeCounts, tour: Array, unless_in: Array, places: Array, change: int) -> None:
    locate(unless_in, places)
    for position in range(len(tour)):
        a, b = tour[position - 1], tour[position]
        if not len(unless_in) or not touches(tour, places, a, b):
            count_edge(counts, a, b, change)


@kernel
def _recount(counts: EdgeCounts, old: Array, new: Array, places: Array) -> None:
    _count_edges(counts, old, new, places, -1)
    _count_edges(counts, new, old, places, 1)


@kernel
def _replace_parents(generation: Generation, counts: EdgeCounts, places: Array) -> float:
    gain = 0.0
    for child in range(len(generation.members)):
        parent = generation.pool[child]
        if generation.child_energies[child] < generation.energies[parent]:
            gain = max(gain, generation.energies[parent] - generation.child_energies[child])
            _recount(counts, generation.members[parent], generation.children[child], places)
            promote(generation, child, parent)
    return gain


class EdgeEntropy(Survival):
    """A shorter child replaces its parent. Edge assembly offers the one that gains most for the entropy lost."""

    stored: ClassVar = {"edge_table": "counts.table", "edge_terms": "counts.terms"}

    def __init__(self, generation: Generation) -> None:
        super().__init__(generation)
        members, cities = generation.members.shape
        shares = np.arange(1, members + 2) / members
        self.counts = EdgeCounts(np.zeros((cities, SLOTS, 2), np.int32), np.append(0, -shares * np.log(shares)))
        self.places = np.zeros(cities, np.int32)

    def populate(self) -> None:
        super().populate()
        self.counts.table[:] = 0
        for tour in self.generation.members:
            _count_edges(self.counts, tour, tour[:0], self.places, 1)

    def survive(self) -> float:
        return _replace_parents(self.generation, self.counts, self.places)

    def admit(self, member: int, genes: Array) -> None:
        _recount(self.counts, self.generation.members[member], genes, self.places)
        super().admit(member, genes)
