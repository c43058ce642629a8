"""Missing roads and a path's fixed ends, as distances that are too long for any good tour to take."""

import numpy as np

from ...operators.runtime.compiling import Array


def toll_for(matrix: Array) -> float:
    """More than the difference between any two tours that take no missing road. Whole, so that sums stay exact."""
    longest = np.abs(matrix).max(axis=1, where=np.isfinite(matrix), initial=0).sum()
    return float(2 ** np.ceil(np.log2(2 * longest or 1)))


def with_path_end(matrix: Array, first: int | None, last: int | None, symmetric: bool, toll: float) -> Array:
    """With one more city, which joins the path's two ends. It adds nothing to a path that ends where it should."""
    size = len(matrix)
    padded = np.pad(matrix, (0, 1))
    if not symmetric:
        for edges, end in ((padded[size, :size], first), (padded[:size, size], last)):
            if end is not None:
                edges[:], edges[end] = toll, 0
    elif ends := [end for end in (first, last) if end is not None]:
        # With one end free, a path pays the toll there, so the fixed end gives it back.
        padded[size, :size], padded[size, ends] = toll, 0 if len(ends) == 2 or size == 1 else -toll
        padded[:size, size] = padded[size, :size]
    return padded
