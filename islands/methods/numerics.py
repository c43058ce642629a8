"""What the methods that compute with NumPy share."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..operators.genes import CATEGORY, REAL
from ..operators.runtime.clock import Stopwatch
from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import InputError
from ..operators.runtime.streams import bits
from ..operators.spaces import Space
from ..problems.base import Problem


class UnitBox:
    """The genes that can vary, each scaled to run from 0 to 1, so that nothing depends on the user's units."""

    def __init__(self, space: Space) -> None:
        low, high, kinds = space.gene_bounds.T
        self.free = np.flatnonzero(high > low) if (high > low).any() else np.arange(1)
        self.template, self.size = low.astype(space.dtype), len(self.free)
        self.low, self.high = low[self.free], high[self.free]
        self.is_whole, self.is_category = kinds[self.free] != REAL, kinds[self.free] == CATEGORY
        self.origin = self.low - 0.5 * self.is_whole  # so that the end values get their full share
        self.width = np.maximum(self.high - self.low + self.is_whole, 1e-300)
        self.has_whole, self.is_all = bool(self.is_whole.any()), self.size == space.size

    def genes(self, points: Array) -> Array:
        values = self.origin + self.width * points
        if self.has_whole:
            values = np.where(self.is_whole, values.round(), values)
        values = np.minimum(np.maximum(values, self.low), self.high).astype(self.template.dtype, copy=False)
        if self.is_all:
            return values
        rows = np.tile(self.template, (len(points), 1))
        rows[:, self.free] = values
        return rows

    def points(self, genes: Array) -> Array:
        return (genes[..., self.free] - self.origin) / self.width


def require_numbers(name: str, problem: Problem, most: int) -> None:
    if problem.space.kind == "permutation" or problem.repair:
        raise InputError(f"algorithm={name} searches numbers and choices. For this problem, use annealing or ga.")
    if problem.space.size > most:
        raise InputError(f"algorithm={name} is limited to {most:,} variables.")


def generator_from(rng: Array) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([int(bits(rng)) for _ in range(2)]))


def in_order(scores: Array, tolerance: float = 0.0) -> Array:
    """The indices of rows (energy, violation), best first. Violations up to the tolerance count as none."""
    violations = np.where(scores[:, 0] < np.inf, np.maximum(scores[:, 1], tolerance), np.inf)
    return np.lexsort((scores[:, 0], violations))


def one_thread() -> AbstractContextManager[Any]:
    """Linear algebra rounds differently on several threads, and the result must not depend on the machine's."""
    return _libraries().limit(limits=1)


@cache
def _libraries() -> Any:
    with Stopwatch.running():
        import scipy.optimize  # noqa: F401  (it loads a BLAS of its own)

        return ThreadpoolController().select(user_api="blas")
