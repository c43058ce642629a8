"""Keeping what a user's operator makes inside the search space."""

from .genes import limits, reflect
from .runtime.compiling import Array, inline, kernel
from .runtime.numba_internals import Function, Kernel
from .spaces import Space


@inline
def leave_as_is(x: Array, bounds: Array) -> None:
    pass


@kernel
def reflect_into_bounds(x: Array, bounds: Array) -> None:
    for gene in range(len(x)):
        low, high, kind = limits(bounds, gene)
        x[gene] = reflect(x[gene], low, high, kind)


def bounds_keeper(function: Function, space: Space) -> Function:
    """Numbers are folded back into range. Bits and orderings have no nearest valid value, and are checked instead."""
    return reflect_into_bounds if space.kind == "numeric" and not isinstance(function, Kernel) else leave_as_is
