"""Crossovers turn copies of two parents into two children, in place."""

import math
from typing import Annotated

import numpy as np
from annotated_types import Ge, Interval

from ..genes import CATEGORY, limits, snap
from ..runtime import streams
from ..runtime.compiling import Array, inline, kernel
from ..runtime.numba_internals import Function
from ..runtime.parts import fits
from ..runtime.streams import below, bits, other_than


@kernel
def exchange(first: Array, second: Array) -> None:
    for gene in range(len(first)):
        first[gene], second[gene] = second[gene], first[gene]


@fits("binary", "numeric")
@kernel
def one_point(first: Array, second: Array, rng: Array) -> None:
    cut = 1 + below(rng, len(first) - 1)
    exchange(first[cut:], second[cut:])


@fits("binary", "numeric")
@kernel
def k_point(first: Array, second: Array, rng: Array, scratch: Array, points: Annotated[int, Ge(1)] = 2) -> None:
    gaps, count = len(first) - 1, min(points, len(first) - 1)
    cuts = scratch[0]
    for drawn in range(count):  # distinct cuts, kept in order
        cut, place = 1 + below(rng, gaps - drawn), 0
        while place < drawn and cuts[place] <= cut:
            cut, place = cut + 1, place + 1
        for later in range(drawn, place, -1):
            cuts[later] = cuts[later - 1]
        cuts[place] = cut
    cuts[count] = len(first)
    for index in range(0, count, 2):
        exchange(first[cuts[index] : cuts[index + 1]], second[cuts[index] : cuts[index + 1]])


@fits("binary", "numeric")
@kernel
def uniform(first: Array, second: Array, rng: Array, cutoff: Annotated[float, Interval(ge=0, le=1)] = 0.5) -> None:
    """Each gene changes sides where its draw, of 16 bits, falls under the cut-off."""
    threshold, draws = np.uint64(cutoff * 2**16), np.uint64(0)
    for gene in range(len(first)):
        draws = bits(rng) if gene % 4 == 0 else draws >> np.uint64(16)
        a, b, swap = first[gene], second[gene], draws & np.uint64(0xFFFF) < threshold
        first[gene], second[gene] = (b if swap else a), (a if swap else b)


@fits("numeric")
@kernel
def sbx(first: Array, second: Array, rng: Array, bounds: Array, eta: Annotated[float, Ge(0)] = 15.0) -> None:
    """Simulated binary crossover (Deb and Agrawal, 1995), on each gene with probability 1/2."""
    power = 1 / (eta + 1)
    for block in range(0, len(first), 32):
        coins = bits(rng)
        chosen = coins & np.uint64(2 ** min(32, len(first) - block) - 1)
        while chosen:  # visiting the set bits avoids a mispredicted branch on every gene
            bit = _lowest_bit(chosen)
            chosen &= chosen - np.uint64(1)
            gene = block + bit
            a, b = float(first[gene]), float(second[gene])
            if a == b:
                continue
            low, high, kind = limits(bounds, gene)
            side = 1.0 - 2.0 * ((coins >> np.uint64(32 + bit)) & np.uint64(1))
            spread = 1.0
            if kind != CATEGORY:
                draw = 2 * streams.uniform(rng) - 1
                spread = math.exp(math.copysign(power, draw) * math.log(abs(draw) + 2.0**-53))
            middle, half = (a + b) / 2, side * spread * (a - b) / 2
            first[gene] = snap(middle + half, low, high, kind)
            second[gene] = snap(middle - half, low, high, kind)


@inline
def _lowest_bit(word: np.uint64) -> int:
    """The index of the lowest set bit, read from the exponent of that bit as a float."""
    alone = np.float64(np.int64(word & (~word + np.uint64(1))))
    return int(alone.view(np.int64) >> 52) - 1023


@inline
def _segment(rng: Array, size: int) -> tuple[int, int]:
    one = below(rng, size + 1)
    other = other_than(rng, size + 1, one)
    return min(one, other), max(one, other)


@fits("permutation")
@kernel
def order(first: Array, second: Array, rng: Array, scratch: Array) -> None:
    """OX (Davis, 1985): keep a segment, and fill the rest in the other parent's order."""
    start, stop = _segment(rng, len(first))
    original, kept = scratch[0], scratch[1]
    for place in range(len(first)):
        original[place] = first[place]
    _fill_in_order(first, second, start, stop, kept)
    _fill_in_order(second, original, start, stop, kept)


@inline
def _fill_in_order(child: Array, donor: Array, start: int, stop: int, kept: Array) -> None:
    size = len(child)
    for place in range(size):
        kept[child[place]] = start <= place < stop
    place = stop
    for offset in range(stop, stop + size):
        item = donor[offset - size if offset >= size else offset]
        if not kept[item]:
            child[place - size if place >= size else place] = item
            place += 1


@fits("permutation")
@kernel
def partially_mapped(first: Array, second: Array, rng: Array, scratch: Array) -> None:
    """PMX (Goldberg and Lingle, 1985): trade a segment, mending duplicates by swaps."""
    start, stop = _segment(rng, len(first))
    original, places = scratch[0], scratch[1]
    for place in range(start, stop):
        original[place] = first[place]
    _take_segment(first, second, start, stop, places)
    _take_segment(second, original, start, stop, places)


@inline
def _take_segment(child: Array, donor: Array, start: int, stop: int, places: Array) -> None:
    for place in range(len(child)):
        places[child[place]] = place
    for place in range(start, stop):
        wanted, displaced = donor[place], child[place]
        child[places[wanted]], child[place] = displaced, wanted
        places[displaced], places[wanted] = places[wanted], place


CROSSOVERS: dict[str, Function] = {
    part.__name__: part for part in (one_point, k_point, uniform, sbx, order, partially_mapped)
}
