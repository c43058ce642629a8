"""Local search on candidate lists: Lin-Kernighan chains of 2-opt moves, segment moves, and kicks.

Seen from a chain's first city, every 2-opt move reverses a prefix of the tour. So a chain is only a
list of prefix lengths, and the tour is not touched until the chain is known to gain.
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge
from numba import int64

from ...operators.genetic.variation import Generation, Variation
from ...operators.runtime.compiling import Array, inline, kernel
from ...operators.runtime.streams import below
from .distances import Metric, distance
from .neighbours import Neighbours
from .tours import city_at, locate, place_of, reverse, shorter_side, touches, wrap

DEPTH = 8
BREADTH = (5, 3)  # alternatives tried at the first levels of a chain; one at each after them
KICK_WALK = 25
LONG_TOUR = 20_000  # beyond this, kicks stay within a short stretch, since long reversals cost too much

HEAD, WAITING, REVERSALS, ALLOWANCE = range(4)
END, PREFIX, TRIED, TRIES = range(4)


class Workspace(NamedTuple):
    metric: Metric
    near: Neighbours
    depth: int  # 0 where distances are asymmetric, since a chain reverses
    tolerance: float
    places: Array
    queue: Array  # the cities whose surroundings changed
    queued: Array
    journal: Array  # the reversals since a kick, to undo it
    counts: Array  # indexed by HEAD ... ALLOWANCE
    chain: Array  # a row for each level, indexed by END ... TRIES
    gains: Array


def _workspace(metric: Metric, near: Neighbours, depth: int) -> Workspace:
    size = len(near.cities)
    tolerance = 1e-10 * float(np.abs(near.distances).max())
    places, queue, queued = np.zeros((3, size), np.int32)
    journal, counts, chain = np.zeros((4096, 2), np.int64), np.zeros(4, np.int64), np.zeros((depth + 1, 4), np.int64)
    return Workspace(metric, near, depth, tolerance, places, queue, queued, journal, counts, chain, np.zeros(depth + 1))


@inline
def _wake(work: Workspace, city: int) -> None:
    if not work.queued[city]:
        work.queued[city] = 1
        work.queue[wrap(work.counts[HEAD] + work.counts[WAITING], len(work.queue))] = city
        work.counts[WAITING] += 1


@kernel
def _reverse(x: Array, work: Workspace, start: int, length: int) -> None:
    """Reverse a stretch, note it in the journal, and wake the cities at its ends."""
    start, entry = wrap(start, len(x)), work.counts[REVERSALS]
    for position in (start - 1, start, start + length - 1, start + length):
        _wake(work, city_at(x, position))
    reverse(x, work.places, start, length)
    if entry < len(work.journal):
        work.journal[entry, 0], work.journal[entry, 1] = start, length
    work.counts[REVERSALS] += 1


@inline
def _find_chain(x: Array, work: Workspace, first: int, direction: int) -> tuple[float, int]:
    """The gain and length of a chain that starts by breaking one of the first city's edges."""
    metric, near, places, chain, gains = work.metric, work.near, work.places, work.chain, work.gains
    size, origin, allowance = len(x), place_of(places, first), work.counts[ALLOWANCE]
    chain[0, END], chain[0, TRIED], chain[0, TRIES] = city_at(x, origin + direction), 0, 0
    gains[0] = distance(metric, first, chain[0, END])
    best, best_level, level = work.tolerance, 0, 0
    while level >= 0:
        row, pick, pick_gain, pick_end, pick_prefix = chain[np.uint64(level)], -1, -np.inf, 0, 0
        end, gain = np.uint64(row[END]), gains[np.uint64(level)]
        breadth = BREADTH[0] if level == 0 else BREADTH[1] if level == 1 else 1
        if level < work.depth and (row[TRIES] < breadth or work.depth == 1):
            for column in range(near.cities.shape[1]):
                left = gain - near.distances[end, column]
                if left <= best or allowance <= 0:
                    break
                if row[TRIED] >> column & 1:
                    continue
                joined = int64(near.cities[end, column])
                prefix = wrap((place_of(places, joined) - origin) * direction, size)
                if prefix == 0:
                    continue
                for done in range(level):
                    prefix = chain[done, PREFIX] - prefix if prefix < chain[done, PREFIX] else prefix
                if prefix <= 2:
                    continue
                offset = prefix - 1
                for undone in range(level):
                    turned = chain[np.uint64(level - 1 - undone), PREFIX]
                    offset = turned - offset if offset < turned else offset
                freed = city_at(x, origin + offset * direction)
                if touches(x, places, joined, freed):  # never break an edge that this chain made
                    allowance -= 1
                    left += distance(metric, joined, freed)
                    if left > pick_gain:
                        pick, pick_gain, pick_end, pick_prefix = column, left, freed, prefix
        if pick < 0:
            level = -1 if best_level else level - 1
            continue
        row[TRIED] |= 1 << pick
        row[TRIES] += 1
        row[PREFIX] = pick_prefix
        level += 1
        chain[level, END], chain[level, TRIED], chain[level, TRIES], gains[level] = pick_end, 0, 0, pick_gain
        closed = pick_gain - distance(metric, pick_end, first)
        if closed > best:
            best, best_level = closed, level
    work.counts[ALLOWANCE] = allowance
    return best, best_level


@inline
def _chain_move(x: Array, work: Workspace, first: int, direction: int) -> float:
    gain, length = _find_chain(x, work, first, direction)
    for level in range(length):
        near_end, far_end = work.places[work.chain[level, END]], work.places[work.chain[level + 1, END]]
        if city_at(x, near_end - 1) != first:
            near_end, far_end = far_end, near_end
        start, count = shorter_side(near_end, far_end, len(x))
        _reverse(x, work, start, count)
    return gain if length else 0.0


@inline
def _segment_move(x: Array, work: Workspace, a: int, direction: int) -> float:
    """Or-opt of any length: a [a' .. b] [b' .. c] c' becomes a [b' .. c] [a' .. b] c', reversing nothing."""
    metric, near, places, size = work.metric, work.near, work.places, len(x)
    origin = place_of(places, a)
    after_a = city_at(x, origin + direction)
    broken = distance(metric, a, after_a)
    for column in range(near.cities.shape[1]):
        gain = broken - near.distances[a, column]
        if gain <= work.tolerance:
            break
        after_b = near.cities[a, column]
        middle = wrap((place_of(places, after_b) - origin) * direction, size)
        b = city_at(x, origin + (middle - 1) * direction)
        gain += distance(metric, b, after_b)
        for second in range(near.cities.shape[1]):
            left = gain - near.distances[b, second]
            if left <= work.tolerance or work.counts[ALLOWANCE] <= 0:
                break
            after_c = near.cities[b, second]
            far = wrap((place_of(places, after_c) - origin) * direction - 1, size) + 1
            if far > middle > 1:
                work.counts[ALLOWANCE] -= 1
                c = city_at(x, origin + (far - 1) * direction)
                left += distance(metric, c, after_c) - distance(metric, c, after_a)
                if left > work.tolerance:
                    if direction > 0:
                        _swap_stretches(x, work, origin + 1, middle - 1, far - middle)
                    else:
                        _swap_stretches(x, work, origin - far + 1, far - middle, middle - 1)
                    return left
    return 0.0


@kernel
def _swap_stretches(x: Array, work: Workspace, start: int, one: int, other: int) -> None:
    """Of three stretches round a cycle, swapping any two gives the same tour: leave the longest."""
    size = len(x)
    start, rest = wrap(start, size), size - one - other
    if one > max(other, rest):
        start, one, other = wrap(start + one, size), other, rest
    elif other > rest:
        start, one, other = wrap(start - rest, size), rest, one
    _reverse(x, work, start, one)
    _reverse(x, work, start + one, other)
    _reverse(x, work, start, one + other)


@kernel
def _descend(x: Array, work: Workspace) -> float:
    """Improve around the waiting cities until none is left, and return the gain."""
    total, counts = 0.0, work.counts
    while counts[WAITING]:
        city = int64(work.queue[counts[HEAD]])
        counts[HEAD], counts[WAITING] = wrap(counts[HEAD] + 1, len(x)), counts[WAITING] - 1
        work.queued[city] = 0
        for direction in range(1, -2 if work.depth else 0, -2):
            gain = _chain_move(x, work, city, direction) if work.depth else 0.0
            gain = gain or _segment_move(x, work, city, direction)
            if gain:
                total += gain
                _wake(work, city)
                break
    return total


@kernel
def _improve(x: Array, parent: Array, work: Workspace) -> None:
    """Search around the edges that the parent lacks; everywhere if there is no parent."""
    if len(parent):
        locate(parent, work.places)
    for position in range(len(x)):
        a, b = x[position - 1], x[position]
        follows = wrap(work.places[b] - work.places[a], len(x)) == 1
        if not len(parent) or not (follows or (work.depth and touches(x, work.places, a, b))):
            _wake(work, a)
            _wake(work, b)
    locate(x, work.places)
    _descend(x, work)


@kernel
def _improve_piece(x: Array, work: Workspace, first: int, end: int) -> None:
    for city in range(first, end):
        _wake(work, city)
    locate(x, work.places)
    work.queued[end:] = 1  # or the search would spread over the whole tour
    _descend(x, work)
    work.queued[end:] = 0


@kernel
def _double_bridge(x: Array, work: Workspace, rng: Array) -> float:
    """Cut four nearby edges, and put the stretches B C D between them in the order D C B. Returns the gain."""
    size, metric, cuts = len(x), work.metric, work.journal[-4:, 0]
    city = below(rng, size)
    origin, offset = place_of(work.places, city), 0
    for count in range(4):
        place = count
        while place and cuts[place - 1] > offset:
            cuts[place] = cuts[place - 1]
            place -= 1
        if place and cuts[place - 1] == offset:
            return 0.0
        cuts[place] = offset
        for _ in range(KICK_WALK if size < LONG_TOUR else 0):
            city = work.near.cities[city, below(rng, work.near.cities.shape[1])]
        offset = wrap(work.places[city] - origin, size) if size < LONG_TOUR else offset + 1 + below(rng, 30)
    start, b, c, d, rest = origin + 1, cuts[1], cuts[2] - cuts[1], cuts[3] - cuts[2], size - cuts[3]
    while rest < max(b, c, d):  # any of the four can stay put
        start, b, c, d, rest = wrap(start + b, size), c, d, rest, b
    start, gain = wrap(start, size), 0.0
    for position in (start, start + b, start + b + c, start + b + c + d):
        gain += distance(metric, city_at(x, position - 1), city_at(x, position))
    for offset, length in ((0, b), (b, c), (b + c, d), (0, b + c + d)):
        _reverse(x, work, start + offset, length)
    for position in (start, start + d, start + d + c, start + b + c + d):
        gain -= distance(metric, city_at(x, position - 1), city_at(x, position))
    return gain


@kernel
def _kick(x: Array, work: Workspace, rng: Array, kicks: int) -> None:
    locate(x, work.places)
    for _ in range(kicks):
        if work.counts[ALLOWANCE] <= 0:
            return
        work.counts[REVERSALS] = 0
        work.counts[ALLOWANCE] -= 1
        gain = _double_bridge(x, work, rng)
        if gain + _descend(x, work) < 0 and work.counts[REVERSALS] <= len(work.journal):
            for entry in range(work.counts[REVERSALS] - 1, -1, -1):
                reverse(x, work.places, work.journal[entry, 0], work.journal[entry, 1])


class LinKernighan(Variation):
    """Variable-depth local search."""

    is_locally_optimal = True
    depth = DEPTH

    def __init__(self, generation: Generation, metric: Metric, near: Neighbours, symmetric: bool) -> None:
        self.generation, self.work = generation, _workspace(metric, near, self.depth if symmetric else 0)

    def vary(self, chosen: Array, tag: int, start: int, stop: int, allowance: int) -> int:
        self.work.counts[ALLOWANCE] = allowance
        for row in range(start, stop):
            if chosen[row] == tag:
                self.change(row)
        return allowance - int(self.work.counts[ALLOWANCE])

    def change(self, row: int) -> None:
        parent = self.generation.pool[row]
        known = self.generation.members[parent]
        _improve(
            self.generation.children[row], known if self.generation.energies[parent] < np.inf else known[:0], self.work
        )


class OrOpt(LinKernighan):
    """2-opt and Or-opt."""

    depth = 1


class Kicks(LinKernighan):
    """Chained Lin-Kernighan: kick, repair, and keep the result unless it is longer.

    With `piece`, its first generations make the first local search, so many cities at a time, so that a run can pause.
    """

    def __init__(
        self,
        generation: Generation,
        metric: Metric,
        near: Neighbours,
        symmetric: bool,
        rng: Array,
        count_generations: Callable[[], int],
        kicks: Annotated[int, Ge(1)] = 100,
        piece: Annotated[int, Ge(0)] = 0,
    ) -> None:
        super().__init__(generation, metric, near, symmetric)
        self.rng, self.kicks, self.piece, self.count_generations = rng, kicks, piece, count_generations

    def change(self, row: int) -> None:
        tour, first = self.generation.children[row], self.piece * self.count_generations()
        if self.piece and first < len(tour):
            _improve_piece(tour, self.work, first, min(len(tour), first + self.piece))
        else:
            _kick(tour, self.work, self.rng, self.kicks)
