"""What a Metropolis move is, and the moves that serve any problem on a space."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..genetic.mutation import insertion, inversion, swap
from ..runtime.compiling import Array, inline, kernel
from ..runtime.numba_internals import Function
from ..runtime.streams import below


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
    memory: Function | None = None  # (genes): the shape of walker.memory
    fits: tuple[str, ...] = ("binary", "numeric", "permutation")

    def new_memory(self, genes: int) -> Array:
        return np.zeros(self.memory(genes) if self.memory else 0)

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


MOVES: dict[str, Move | Function] = {
    "flip": Move(flip, fits=("binary",)),
    "trade": Move(trade, fits=("binary",)),
    "inversion": inversion,
    "swap": swap,
    "insertion": insertion,
}
