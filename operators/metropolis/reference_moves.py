"""The sampler's move on numbers. It is guided by a *reference*: a mixture of t distributions fitted to its rung.

It works in the unit box. A whole number stands for a uniform point in its cell, drawn afresh at each step.
"""

import math
from typing import NamedTuple

import numpy as np

from ..genes import CATEGORY, REAL, limits
from ..runtime.compiling import Array, inline, kernel
from ..runtime.streams import below, normal, uniform, weighted
from .moves import Move, Walker

MOST_TRIES = 20  # for a jump to land inside the box
WANTED_ACCEPTANCE = 0.25

# The kinds of step. A walk has the shape of one component, and a long walk that of the last, which spans them all.
CRANK_NICOLSON, WALK, LONG_WALK, GENE, JUMP = range(5)
_SHARES = np.array([0.45, 0.25, 0.2, 0.1])  # of the steps that are not jumps

# A rung's memory starts with the logarithms of the first three kinds' sizes. GAIN is how fast those adapt.
RUNG, JUMP_SHARE, GAIN, KIND, TAKEN, TRIES, LOG_DENSITY, JUMPS, JUMPS_TAKEN, MEMORY = range(GENE, GENE + 10)


class References(NamedTuple):
    """Rung r has the components from starts[r] to starts[r + 1], which may be none."""

    starts: Array
    shares: Array
    log_scales: Array  # of each one's density at its mean, with its share
    means: Array
    factors: Array  # the lower Cholesky factors of their scale matrices
    spreads: Array  # [rung, gene]


@inline
def degrees_of_freedom(genes: int) -> int:
    """Tails that are wide enough for a poor fit, and yet cost a good one little in any number of dimensions."""
    return 6 + 2 * genes


@kernel
def _chi_square(rng: Array, degrees: int) -> float:
    total = 0.0
    for _ in range(degrees):
        total += normal(rng) ** 2
    return total


@kernel
def _squared_distance(point: Array, mean: Array, factor: Array, white: Array) -> float:
    total = 0.0
    for i in range(len(point)):
        left = point[i] - mean[i]
        for j in range(i):
            left -= factor[i, j] * white[j]
        white[i] = left / factor[i, i]
        total += white[i] ** 2
    return total


@kernel
def _log_density(point: Array, references: References, rung: int, white: Array, rng: Array) -> tuple[float, int]:
    """Also draws the component that the point belongs to."""
    degrees, total, chosen = degrees_of_freedom(len(point)), -math.inf, 0
    for part in range(references.starts[rung], references.starts[rung + 1]):
        distance = _squared_distance(point, references.means[part], references.factors[part], white)
        own = references.log_scales[part] - (degrees + len(point)) / 2 * math.log1p(distance / degrees)
        total = max(total, own) + math.log1p(math.exp(-abs(total - own)))
        if uniform(rng) < math.exp(own - total):
            chosen = part
    return total, chosen


@kernel
def _draw(point: Array, mean: Array, factor: Array, kept: float, noise: float, white: Array, rng: Array) -> bool:
    """Keep a share of the point's offset from the mean, and add noise. False if it leaves the box."""
    is_inside = True
    for i in range(len(point)):
        white[i] = noise * normal(rng)
        point[i] = mean[i] + kept * (point[i] - mean[i])
        for j in range(i + 1):
            point[i] += factor[i, j] * white[j]
        is_inside &= 0 <= point[i] < 1
    return is_inside


@inline
def _cell(bounds: Array, gene: int) -> tuple[float, float, bool]:
    """A gene's lowest value, the width of its range, and whether it is whole."""
    low, high, kind = limits(bounds, gene)
    is_whole = kind != REAL or low == high
    return low, high - low + is_whole, is_whole


@kernel
def _set_gene(x: Array, bounds: Array, gene: int, share: float) -> bool:
    """True if that changes it."""
    low, width, is_whole = _cell(bounds, gene)
    before, offset = x[gene], share * width
    x[gene] = min(low + (math.floor(offset) if is_whole else offset), limits(bounds, gene)[1])
    return x[gene] != before


@kernel
def _share(x: Array, bounds: Array, gene: int, rng: Array) -> float:
    low, width, is_whole = _cell(bounds, gene)
    return (x[gene] - low + (uniform(rng) if is_whole else 0.0)) / width


@kernel
def _move_one_gene(x: Array, bounds: Array, spreads: Array, rng: Array) -> float:
    gene = below(rng, len(x))
    if limits(bounds, gene)[2] == CATEGORY or uniform(rng) < 0.1:
        share = uniform(rng)
    else:
        _, width, is_whole = _cell(bounds, gene)
        size = max(spreads[gene] * 10 ** (0.6 - 2 * uniform(rng) ** 2), is_whole / width)
        share = _share(x, bounds, gene, rng) + size * normal(rng)
    return 0.0 if 0 <= share < 1 and _set_gene(x, bounds, gene, share) else -math.inf


@kernel
def propose(walker: Walker, bounds: Array, references: References, points: Array) -> float:
    """Returns the Hastings correction, which is minus infinity for a step that is not worth a call."""
    x, rng, memory, point, white = walker.x, walker.rng, walker.memory, points[0], points[1]
    rung, genes = int(memory[RUNG]), len(x)
    first, end, degrees = references.starts[rung], references.starts[rung + 1], degrees_of_freedom(genes)
    memory[KIND] = JUMP if uniform(rng) < memory[JUMP_SHARE] else weighted(rng, _SHARES)
    if first == end or memory[KIND] == GENE:
        memory[KIND] = GENE
        return _move_one_gene(x, bounds, references.spreads[rung], rng)
    for gene in range(genes):
        point[gene] = _share(x, bounds, gene, rng)
    (before, part), is_inside = _log_density(point, references, rung, white, rng), False
    if memory[KIND] == JUMP:  # to an independent draw. Trying again only rescales the reference within the box
        memory[TRIES], memory[LOG_DENSITY] = 0, math.inf
        while not is_inside and memory[TRIES] < MOST_TRIES:
            part, noise = first + weighted(rng, references.shares[first:end]), degrees / _chi_square(rng, degrees)
            is_inside = _draw(point, references.means[part], references.factors[part], 0.0, noise**0.5, white, rng)
            memory[TRIES] += 1
    elif memory[KIND] != CRANK_NICOLSON:
        part = first + weighted(rng, references.shares[first:end]) if memory[KIND] == WALK else end - 1
        step = math.exp(memory[int(memory[KIND])] + 0.7 * normal(rng))
        is_inside = _draw(point, references.means[part], references.factors[part], 1.0, step, white, rng)
    else:  # it keeps its t distribution (Grumitt, Karamanis and Seljak, 2024)
        mean, factor, step = references.means[part], references.factors[part], math.exp(memory[CRANK_NICOLSON])
        noise = (degrees + _squared_distance(point, mean, factor, white)) / _chi_square(rng, degrees + genes)
        is_inside = _draw(point, mean, factor, math.sqrt(1 - step**2), step * noise**0.5, white, rng)
    if not is_inside:
        return -math.inf
    memory[LOG_DENSITY], has_moved = _log_density(point, references, rung, white, rng)[0], False
    for gene in range(genes):
        has_moved |= _set_gene(x, bounds, gene, point[gene])
    if not has_moved and memory[KIND] != JUMP:
        return -math.inf
    return 0.0 if memory[KIND] == WALK or memory[KIND] == LONG_WALK else before - memory[LOG_DENSITY]


@inline
def correction(walker: Walker, step: float) -> float:
    return step


@inline
def learn(walker: Walker, accepted: bool) -> None:
    memory = walker.memory
    memory[TAKEN] = accepted
    if memory[KIND] == JUMP:
        memory[JUMPS] += 1
        memory[JUMPS_TAKEN] += accepted
    elif memory[KIND] != GENE:
        kind = int(memory[KIND])
        log_size = memory[kind] + memory[GAIN] * (accepted - WANTED_ACCEPTANCE)
        memory[kind] = min(0.0 if kind == CRANK_NICOLSON else 10.0, max(-25.0, log_size))


GUIDED = Move(propose, log_ratio=correction, learn=learn, memory=lambda genes: MEMORY, fits=("numeric",))
