"""Small steps on gene vectors that many kernels share."""

import numpy as np

from .runtime.compiling import Array, inline, kernel

# The columns of a space's `bounds` table, and the values of its last one.
LOW, HIGH, KIND = range(3)
REAL, INTEGER, CATEGORY = range(3)


@kernel
def copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def differ(first: Array, second: Array) -> bool:
    for start in range(0, len(first), 256):
        found, one, other = False, first[start : start + 256], second[start:]
        for i in range(len(one)):  # no early exit here, so that the loop is vectorised
            found |= one[i] != other[i]
        if found:
            return True
    return False


@inline
def limits(bounds: Array, gene: int) -> tuple[float, float, float]:
    """A gene's lowest and highest value, and its kind. A table of one row serves all genes."""
    row = np.uint64(min(gene, len(bounds) - 1))
    return bounds[row, LOW], bounds[row, HIGH], bounds[row, KIND]


@inline
def snap(value: float, low: float, high: float, kind: float) -> float:
    """The nearest value that a gene can take."""
    if kind != REAL:
        value = np.floor(value + 0.5)
    return min(max(value, low), high)


@inline
def reflect(value: float, low: float, high: float, kind: float) -> float:
    """Fold a value back into range. Unlike clipping, this keeps a proposal symmetric."""
    if low <= value <= high or low == high:
        return snap(value, low, high, kind)
    margin = 0.0 if kind == REAL else 0.5
    width = high - low + 2 * margin
    offset = (value - low + margin) % (2 * width)
    return snap(low - margin + min(offset, 2 * width - offset), low, high, kind)
