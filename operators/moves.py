"""What a Metropolis move is, and the moves that serve any problem on a space."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from .compiling import Array, Function, inline, kernel
from .mutation import insertion, inversion, nudge, swap
from .streams import below, normal, uniform


class Walker(NamedTuple):
    """One replica, as a move sees it."""

    x: Array
    rng: Array
    site: int  # counts 0, 1, ... through each sweep, for moves that visit the genes in turn
    cache: Array  # what the problem keeps about x, such as local fields
    memory: Array  # this move's own numbers, zero at the start, such as step sizes


@dataclass(frozen=True)
class Move:
    """A proposal. Each function may name resources and options after its fixed arguments.

    With `apply`, `propose(walker)` returns (change in energy, step) and changes nothing, and
    `apply(walker, step)` makes the step. Without it, `propose(walker)` changes `walker.x`, which
    is then a copy, and the result is scored in full.
    """

    propose: Function
    apply: Function | None = None
    log_ratio: Function | None = None  # (walker, step): ln q(back) - ln q(forth), if not symmetric
    learn: Function | None = None  # (walker, accepted): adapts walker.memory
    memory: Function | None = None  # (genes): how many numbers walker.memory holds
    fits: tuple[str, ...] = ("binary", "numeric", "permutation")

    @property
    def functions(self) -> list[Function]:
        return [function for function in (self.propose, self.apply, self.log_ratio, self.learn) if function]


@inline
def flip(walker: Walker) -> None:
    walker.x[below(walker.rng, len(walker.x))] ^= 1


@kernel
def trade(walker: Walker) -> None:
    """Switch one bit off and another on, which keeps their number."""
    x, ones = walker.x, 0
    for bit in x:
        ones += bit
    leaving, entering = below(walker.rng, ones), below(walker.rng, len(x) - ones)
    if 0 < ones < len(x):
        for gene in range(len(x)):
            if x[gene]:
                x[gene], leaving = leaving != 0, leaving - 1
            else:
                x[gene], entering = entering == 0, entering - 1


FIRST_STEP = 0.2  # of a gene's range
LONG_JUMPS = 0.3


@inline
def step(walker: Walker, bounds: Array) -> None:
    """Move one gene by its own step size or, at times, by one far longer."""
    gene, rng = walker.site % len(walker.x), walker.rng
    long_jump = uniform(rng) < LONG_JUMPS
    walker.memory[-1] = long_jump
    log_size = -3.5 * uniform(rng) + 1 if long_jump else walker.memory[gene]
    nudge(walker.x, gene, rng, bounds, FIRST_STEP * math.exp(log_size) * normal(rng))


@inline
def adapt_step(walker: Walker, accepted: bool) -> None:
    """Steer each gene's step size towards one acceptance in three."""
    if not walker.memory[-1]:
        gene = walker.site % len(walker.x)
        walker.memory[gene] = min(1.0, max(-35.0, walker.memory[gene] + (0.7 if accepted else -0.35)))


MOVES: dict[str, Move | Function] = {
    "flip": Move(flip, fits=("binary",)),
    "trade": Move(trade, fits=("binary",)),
    "step": Move(step, learn=adapt_step, memory=lambda genes: genes + 1, fits=("numeric",)),
    "inversion": inversion,
    "swap": swap,
    "insertion": insertion,
}
