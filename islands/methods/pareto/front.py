"""A set of solutions of which none is better than another in every objective."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import moocore
import numpy as np

from ...operators.runtime.compiling import Array, kernel
from ...operators.runtime.state import State
from ...problems.parts import Parts
from ..messages import Solution

FRONT_SIZE = 5000
THINNED_SHARE = 0.8  # of its limit, to which it is thinned, so that it need not be thinned every time
MOST_FOR_EXACT_VOLUME = 4  # objectives


class Front(NamedTuple):
    """A row of each array for each solution. In `values`, every objective is turned into one that is minimised."""

    genes: Array
    values: Array
    parts: Array  # of objects, with None where a solution has only its values
    reference: Array | None = None  # the corner from which its hypervolume is measured

    @classmethod
    def empty(cls, objectives: int) -> "Front":
        return cls(np.zeros((0, 0)), np.zeros((0, objectives)), np.zeros(0, object))

    @classmethod
    def of(cls, solutions: Sequence[Solution]) -> "Front":
        parts = np.fromiter((own.parts for own in solutions), object, len(solutions))
        return cls(np.array([own.genes for own in solutions]), values_of(solutions), parts)

    @property
    def size(self) -> int:
        return len(self.values)

    def solution(self, row: int) -> Solution:
        values = self.values[row].copy()
        return Solution(self.genes[row].copy(), float(values.sum()), 0.0, self.parts[row] or Parts(values=values))

    def with_added(self, more: Sequence["Front"], limit: int = 2**62) -> "Front":
        """Those may hold any solutions. Of equal ones, the first stays."""
        if not any(own.size for own in more):
            return self
        genes, values, parts = map(np.concatenate, zip(*(own[:3] for own in (self, *more) if own.size), strict=True))
        kept = non_dominated(values)
        if len(kept) > limit:
            kept = kept[evenly(values[kept], math.ceil(THINNED_SHARE * limit))]
        return self._replace(genes=genes[kept], values=values[kept], parts=parts[kept])

    def hypervolume(self) -> float:
        if self.reference is None or not len(inside := self.values[(self.values < self.reference).all(axis=1)]):
            return 0.0
        if len(self.reference) <= MOST_FOR_EXACT_VOLUME:
            return float(moocore.hypervolume(inside, self.reference))
        return float(moocore.hv_approx(inside, self.reference, nsamples=2**14))

    def save(self) -> State:
        return self._asdict() | {"parts": [own and own.save() for own in self.parts]}

    @classmethod
    def restored(cls, state: State) -> "Front":
        parts = np.fromiter((own and Parts.restored(own) for own in state["parts"]), object, len(state["parts"]))
        return cls(**state | {"parts": parts})


def non_dominated(values: Array) -> Array:
    """The rows, in order, with only the first of any that are equal."""
    rows = np.flatnonzero(moocore.is_nondominated(values, keep_weakly=True))
    ordered = values[rows := rows[np.lexsort(values[rows].T)]]
    return np.sort(rows[np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))])


def balanced(values: Array) -> int:
    """The row nearest to the ideal point, with each objective scaled to the front's range."""
    return int((normalised(values).T ** 2).sum(axis=0).argmin())


def values_of(solutions: Sequence[Solution]) -> Array:
    return np.array([solution.parts.values for solution in solutions if solution.parts])


def normalised(values: Array) -> Array:
    columns = values.T.copy()  # NumPy is slow to reduce a few long columns
    ranges = np.ptp(columns, axis=1, keepdims=True)
    return ((columns - columns.min(axis=1, keepdims=True)) / np.where(ranges > 0, ranges, 1.0)).T


def evenly(values: Array, count: int) -> Array:
    """The best in each objective, and then each time the row that is furthest from those chosen."""
    if values.shape[1] == 2:
        return _evenly_along_a_curve(normalised(values), count)
    points, chosen = normalised(values).T.copy(), list(dict.fromkeys(values.argmin(axis=0).tolist()))
    distances, ends = np.full(len(values), np.inf), len(chosen)
    for turn in range(max(count, ends)):
        if turn >= ends:
            chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, ((points - points[:, chosen[turn], None]) ** 2).sum(axis=0))
    return np.sort(chosen)


def _evenly_along_a_curve(points: Array, count: int) -> Array:
    """Bisect for the widest spacing that leaves so many."""
    order = points[:, 0].argsort()
    points, chosen, low, high = points[order], np.zeros(len(points), np.int64), 0.0, 2.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if _spaced(points, middle, chosen) >= count else (low, middle)
    found = min(count, _spaced(points, low, chosen))
    return np.unique(order[np.append(chosen[: found - 1], -1)])


@kernel
def _spaced(points: Array, spacing: float, chosen: Array) -> int:
    """List each row that is that far from the last one listed, and count them."""
    count = 1
    for row in range(1, len(points)):
        last = chosen[count - 1]
        if (points[row, 0] - points[last, 0]) ** 2 + (points[row, 1] - points[last, 1]) ** 2 >= spacing**2:
            chosen[count], count = row, count + 1
    return count


def reference_for(values: Array) -> Array:
    """A tenth of their range beyond the worst of some values."""
    worst, ranges = values.max(axis=0), np.ptp(values, axis=0)
    return worst + 0.1 * np.where(ranges > 0, ranges, np.maximum(abs(worst), 1.0))
