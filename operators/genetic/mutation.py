"""Mutations change one child in place. `rate` is the chance for each gene."""

import math
from typing import Annotated

from annotated_types import Ge, Gt

from ..genes import CATEGORY, INTEGER, limits, reflect
from ..runtime.compiling import Array, inline, kernel
from ..runtime.numba_internals import Function
from ..runtime.parts import fits
from ..runtime.streams import below, next_hit, normal, other_than, uniform


@fits("binary")
@inline
def flip(x: Array, rng: Array, rate: float) -> None:
    gene = next_hit(rng, -1, rate)
    while gene < len(x):
        x[gene] ^= 1
        gene = next_hit(rng, gene, rate)


@inline
def nudge(x: Array, gene: int, rng: Array, bounds: Array, step: float) -> None:
    """Move a gene by a share of its range. An integer moves by at least one; a category is redrawn."""
    low, high, kind = limits(bounds, gene)
    if kind == CATEGORY:
        x[gene] = other_than(rng, int(high) + 1, int(x[gene]))
        return
    step *= high - low
    if kind == INTEGER:
        step = math.copysign(math.ceil(abs(step)), step)
    x[gene] = reflect(x[gene] + step, low, high, kind)


@fits("numeric")
@kernel
def polynomial(x: Array, rng: Array, bounds: Array, rate: float, eta: Annotated[float, Ge(0)] = 20.0) -> None:
    gene = next_hit(rng, -1, rate)
    while gene < len(x):
        draw = 2 * uniform(rng) - 1
        nudge(x, gene, rng, bounds, math.copysign(1 - abs(draw) ** (1 / (eta + 1)), draw))
        gene = next_hit(rng, gene, rate)


@fits("numeric")
@kernel
def gaussian(x: Array, rng: Array, bounds: Array, rate: float, sigma: Annotated[float, Gt(0)] = 0.1) -> None:
    gene = next_hit(rng, -1, rate)
    while gene < len(x):
        nudge(x, gene, rng, bounds, sigma * normal(rng))
        gene = next_hit(rng, gene, rate)


@inline
def _two_places(rng: Array, size: int) -> tuple[int, int]:
    one = below(rng, size)
    return one, other_than(rng, size, one)


@fits("permutation", "binary")
@kernel
def inversion(x: Array, rng: Array) -> None:
    one, other = _two_places(rng, len(x))
    left, right = min(one, other), max(one, other)
    while left < right:
        x[left], x[right] = x[right], x[left]
        left, right = left + 1, right - 1


@fits("permutation", "binary")
@kernel
def swap(x: Array, rng: Array) -> None:
    one, other = _two_places(rng, len(x))
    x[one], x[other] = x[other], x[one]


@fits("permutation", "binary")
@kernel
def insertion(x: Array, rng: Array) -> None:
    source, target = _two_places(rng, len(x))
    item, direction = x[source], 1 if target > source else -1
    for place in range(source, target, direction):
        x[place] = x[place + direction]
    x[target] = item


MUTATIONS: dict[str, Function] = {
    part.__name__: part for part in (flip, polynomial, gaussian, inversion, swap, insertion)
}
