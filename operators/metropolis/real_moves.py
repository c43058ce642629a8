"""Metropolis moves on numbers, whose steps adapt to the landscape and the temperature."""

import math

from ..genes import CATEGORY, REAL, copy, limits, snap
from ..genetic.mutation import nudge
from ..runtime.compiling import Array, inline, kernel
from ..runtime.streams import normal, uniform
from ..spaces import Space
from .moves import Move, Walker

FIRST_STEP = 0.2  # of a gene's range
SMALLEST_LOG_STEP = -35.0
MOST_CORRELATED = 100  # genes; that move costs their square
GOLDEN_SECTION = (5**0.5 - 1) / 2

# The rows of the step move's memory.
LOG_STEP, SCAN, JUMPED = range(3)


@inline
def propose_step(walker: Walker, bounds: Array) -> None:
    """Move one gene by its own step size or, more often as that shrinks, by a long jump."""
    gene, rng, memory = walker.site, walker.rng, walker.memory
    low, high, kind = limits(bounds, gene)
    memory[JUMPED, gene] = uniform(rng) < min(0.75, 0.4 - 0.06 * memory[LOG_STEP, gene])
    if memory[JUMPED, gene] and memory[SCAN, gene] and kind == REAL:
        walker.x[gene] = snap(low + memory[SCAN, gene] * (high - low), low, high, kind)
    else:
        log_size = 0.5 - 2.5 * uniform(rng) if memory[JUMPED, gene] else memory[LOG_STEP, gene]
        nudge(walker.x, gene, rng, bounds, FIRST_STEP * math.exp(log_size) * normal(rng))


@inline
def adapt_step(walker: Walker, accepted: bool) -> None:
    """Steer each gene's step towards one acceptance in three, and spread its jumps evenly over its range."""
    memory, gene = walker.memory, walker.site
    if memory[JUMPED, gene]:
        memory[SCAN, gene] = ((memory[SCAN, gene] or uniform(walker.rng)) + GOLDEN_SECTION) % 1
        if accepted:  # new ground
            memory[LOG_STEP, gene] = max(memory[LOG_STEP, gene], -4.0)
    else:
        log_size = memory[LOG_STEP, gene] + (0.9 if accepted else -0.45)
        memory[LOG_STEP, gene] = min(1.0, max(SMALLEST_LOG_STEP, log_size))


# The correlated move's memory has these rows, then those of Aᵀ - I, then those of A⁻ᵀ - I.
LOG_SIZE, SUCCESS, STEP, PATH, WHITE, WORK, FACTOR = range(7)
TARGET_SUCCESS = 2 / 11


@kernel
def _combine(rows: Array, weights: Array, result: Array) -> None:
    """(I + rows)ᵀ · weights, in the order that vectorises."""
    copy(weights, result)
    for i in range(len(weights)):
        weight, row = weights[i], rows[i]
        for j in range(len(weights)):
            result[j] += weight * row[j]


@kernel
def propose_correlated(walker: Walker, bounds: Array) -> None:
    """Move all the genes by A·z, where A has learnt the directions that succeed."""
    white, step = walker.memory[WHITE], walker.memory[STEP]
    for gene in range(len(white)):
        white[gene] = normal(walker.rng)
    _combine(walker.memory[FACTOR:], white, step)
    size = FIRST_STEP * math.exp(walker.memory[LOG_SIZE, 0])
    for gene in range(len(step)):
        low, high, kind = limits(bounds, gene)
        if kind != CATEGORY:
            walker.x[gene] = snap(walker.x[gene] + size * (high - low) * step[gene], low, high, kind)


@kernel
def adapt_correlated(walker: Walker, accepted: bool) -> None:
    """The (1+1)-CMA-ES with a Cholesky update (Suttorp, Hansen and Igel, 2009)."""
    memory, genes = walker.memory, len(walker.x)
    memory[SUCCESS, 0] += (accepted - TARGET_SUCCESS - memory[SUCCESS, 0]) / 12  # kept as its excess over the target
    memory[LOG_SIZE, 0] += memory[SUCCESS, 0] / (1 - TARGET_SUCCESS) / (1 + genes / 2)
    memory[LOG_SIZE, 0] = min(1.0, max(SMALLEST_LOG_STEP, memory[LOG_SIZE, 0]))
    if not accepted or memory[SUCCESS, 0] + TARGET_SUCCESS > 0.44:
        return
    step, path, white, work = walker.memory[STEP], walker.memory[PATH], walker.memory[WHITE], walker.memory[WORK]
    fading, rate, inverse = 2 / (genes + 2), 2 / (genes**2 + 6), FACTOR + genes
    for gene in range(genes):
        path[gene] = (1 - fading) * path[gene] + math.sqrt(fading * (2 - fading)) * step[gene]
    _combine(memory[inverse:], path, white)
    square = 1e-300
    for i in range(genes):
        square += white[i] ** 2
        work[i] = white[i]
        for j in range(genes):
            work[i] += memory[inverse + i, j] * white[j]
    kept, stretch = math.sqrt(1 - rate), math.sqrt(1 + rate / (1 - rate) * square)
    extreme = False
    for i in range(genes):
        row, inverse_row = walker.memory[FACTOR + i], walker.memory[inverse + i]
        along, against = kept * (stretch - 1) / square * white[i], (1 - 1 / stretch) / (kept * square) * work[i]
        for j in range(genes):
            row[j] = kept * row[j] + along * path[j]
            inverse_row[j] = inverse_row[j] / kept - against * white[j]
        row[i] += kept - 1
        inverse_row[i] += 1 / kept - 1
        extreme |= not abs(row[i]) + abs(inverse_row[i]) < 1e6
    for i in range(len(memory) if extreme else 0):  # start afresh before rounding takes over
        for j in range(genes):
            memory[i, j] = 0.0


REAL_MOVES = {
    "step": Move(propose_step, learn=adapt_step, memory=lambda genes: (3, genes), fits=("numeric",)),
    "correlated": Move(
        propose_correlated, learn=adapt_correlated, memory=lambda genes: (FACTOR + 2 * genes, genes), fits=("numeric",)
    ),
}


def moves_for(space: Space) -> list[str]:
    """The moves that suit a space of numbers."""
    return ["step", "correlated"] if not space.discrete and 1 < space.size <= MOST_CORRELATED else ["step"]
