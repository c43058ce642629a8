"""Keeping what a user's operator makes inside the search space."""

from .compiling import Array, Function, Kernel, inline, kernel
from .genes import limits, reflect
from .spaces import Space


@inline
def unfenced(x: Array, bounds: Array) -> None:
    pass


@kernel
def _fold(x: Array, bounds: Array) -> None:
    for gene in range(len(x)):
        low, high, kind = limits(bounds, gene)
        x[gene] = reflect(x[gene], low, high, kind)


def fence_for(function: Function, space: Space) -> Function:
    """Numbers are folded back into range. Bits and orderings have no nearest valid value, and are checked instead."""
    return _fold if space.kind == "numeric" and not isinstance(function, Kernel) else unfenced
