"""Edge assembly crossover (Nagata and Kobayashi, INFORMS Journal on Computing 25(2), 2013)."""

from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from annotated_types import Ge
from numba import int64

from ...operators.genetic.survival import Survival
from ...operators.genetic.variation import Generation, Variation
from ...operators.runtime.compiling import Array, kernel
from ...operators.runtime.streams import shuffle
from .cycles import Blocks, Cycles, choose_block, index_blocks, new_blocks, new_cycles, split
from .distances import Metric, distance
from .entropy import EdgeCounts, count_edge, no_counts
from .neighbours import Neighbours
from .subtours import EDITS, Draft, apply_cycles, discard, edit, join_smallest, new_draft, start_from, write_out
from .tours import locate

STALLED = 0.1  # the share of children that gain, below which single cycles give way to blocks


class Bench(NamedTuple):
    cycles: Cycles
    blocks: Blocks
    draft: Draft
    places_b: Array
    ends: Array
    order: Array  # in which the cycles are tried
    chosen: Array
    best_edits: Array
    gains: Array  # of each cycle, before subtours are joined


@kernel
def _price_cycles(bench: Bench, count: int, metric: Metric) -> None:
    cities, starts = bench.cycles.cities, bench.cycles.starts
    for cycle in range(count):
        gain, previous, sign = 0.0, cities[starts[cycle + 1] - 1], -1.0
        for city in cities[starts[cycle] : starts[cycle + 1]]:
            gain, previous, sign = gain + sign * distance(metric, previous, city), city, -sign
        bench.gains[cycle] = gain


@kernel
def _largest_first(order: Array, starts: Array, count: int) -> None:
    for place in range(count):
        for other in range(place + 1, len(order)):
            one, rival = order[place], order[other]
            if starts[rival + 1] - starts[rival] > starts[one + 1] - starts[one]:
                order[place], order[other] = rival, one


@kernel
def _merit(draft: Draft, gain: float, counts: EdgeCounts) -> float:
    """Length gained for each unit of the population's edge entropy lost."""
    if not len(counts.table):
        return gain
    edits, loss = draft.edits[: draft.counts[EDITS]], 0.0
    for index in range(2 * len(edits)):  # count the edits in, then out again
        undoing = index >= len(edits)
        row = edits[2 * len(edits) - 1 - index if undoing else index]
        change = count_edge(counts, row[0], row[1], -row[2] if undoing else row[2])
        loss -= 0.0 if undoing else change
    return gain / max(loss, 1e-9)


@kernel
def _cross(
    child: Array,
    mate: Array,
    bench: Bench,
    metric: Metric,
    near: Neighbours,
    counts: EdgeCounts,
    rng: Array,
    limit: int,
    blocks: bool,
) -> int:
    """Turn a copy of A into the best of up to `limit` children, if one is shorter. Returns how many were tried."""
    cycles, draft, chosen = bench.cycles, bench.draft, bench.chosen
    start_from(draft, child)
    locate(mate, bench.places_b)
    count, edges = split(cycles, child, mate, draft.places, bench.places_b, bench.ends, rng)
    _price_cycles(bench, count, metric)
    order = bench.order[:count]
    shuffle(order, rng)
    if blocks:
        index_blocks(bench.blocks, cycles, count, child, draft.places, bench.ends[:edges])
        _largest_first(order, cycles.starts, min(limit, count))
    tolerance = 1e-9 * near.distances[0, -1]
    best, best_edits, tried = 0.0, 0, 0
    for centre in order[:limit]:
        tried += 1
        chosen[0], size = centre, 1
        if blocks:
            size = choose_block(bench.blocks, cycles, count, edges, centre, rng, chosen)
        gain = 0.0
        for cycle in chosen[:size]:
            gain += bench.gains[cycle]
        if gain <= tolerance or (size == count and len(counts.table)):  # joining seldom gains; all the cycles make B
            continue
        pieces, subtours = apply_cycles(draft, cycles, chosen[:size])
        while subtours > 1 and gain > tolerance:
            gain, subtours = gain - join_smallest(draft, pieces, metric, near), subtours - 1
        merit = _merit(draft, gain, counts) if gain > tolerance else 0.0
        if merit > best:
            best, best_edits = merit, draft.counts[EDITS]
            for index in range(best_edits):
                for column in range(3):
                    bench.best_edits[index, column] = draft.edits[index, column]
        discard(draft)
    for row in bench.best_edits[:best_edits]:
        edit(draft, int64(row[0]), int64(row[1]), int64(row[2]))
    if best_edits:
        write_out(draft, child)
    return tried


class EdgeAssembly(Variation):
    """Each child's parent is A, and the next in the pool is B."""

    is_locally_optimal = True
    stored: ClassVar = {"success": "success", "blocks": "blocks"}

    def __init__(
        self,
        generation: Generation,
        metric: Metric,
        near: Neighbours,
        rng: Array,
        survival: Survival,
        children: Annotated[int, Ge(1)] = 30,
    ) -> None:
        size = generation.members.shape[1]
        self.generation, self.children = generation, children
        lists = (np.zeros(size + 1, np.int32) for _ in range(4))
        draft = new_draft(size)
        bench = Bench(new_cycles(size), new_blocks(size), draft, *lists, np.zeros_like(draft.edits), np.zeros(size))  # type: ignore[call-arg]
        self.tools = bench, metric, near, getattr(survival, "counts", no_counts()), rng
        self.restart()

    def restart(self) -> None:
        self.success, self.blocks = 1.0, False

    def vary(self, chosen: Array, tag: int, start: int, stop: int, allowance: int) -> int:
        generation, spent = self.generation, 0
        size = len(generation.members)
        for row in range(start, min(stop, size)):
            if chosen[row] == tag:
                mate, limit = (
                    generation.members[generation.pool[(row + 1) % size]],
                    min(self.children, allowance - spent),
                )
                spent += _cross(generation.children[row], mate, *self.tools, limit, self.blocks)
        return spent

    def learn(self) -> None:
        generation = self.generation
        gained = generation.child_energies[:-1] < generation.energies[generation.pool[:-1]]
        self.success += 0.3 * (float(gained.mean()) - self.success)
        self.blocks |= self.success < STALLED
