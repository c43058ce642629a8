"""A set of solutions of which none is better than another in every objective."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import moocore
import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.state import State
from ..messages import Solution

FRONT_SIZE = 5000
THINNED_SHARE = 0.8  # of its limit, to which it is thinned, so that it need not be thinned every time
MOST_FOR_EXACT_VOLUME = 4  # objectives


class Front(NamedTuple):
    """`values` has a row for each solution, with every objective turned into one that is minimised."""

    solutions: list[Solution]
    values: Array
    reference: Array | None = None  # the corner from which its hypervolume is measured

    @classmethod
    def empty(cls, objectives: int) -> "Front":
        return cls([], np.zeros((0, objectives)))

    def with_added(self, more: Sequence[Solution], limit: int = 2**62) -> "Front":
        """Of equal solutions, the first stays."""
        if not more:
            return self
        solutions, values = [*self.solutions, *more], np.vstack([self.values, values_of(more)])
        kept = np.flatnonzero(moocore.is_nondominated(values))
        kept = kept[np.sort(np.unique(values[kept], axis=0, return_index=True)[1])]
        if len(kept) > limit:
            kept = kept[evenly(values[kept], math.ceil(THINNED_SHARE * limit))]
        return self._replace(solutions=[solutions[index] for index in kept], values=values[kept])

    def hypervolume(self) -> float:
        if self.reference is None or not len(inside := self.values[(self.values < self.reference).all(axis=1)]):
            return 0.0
        if len(self.reference) <= MOST_FOR_EXACT_VOLUME:
            return float(moocore.hypervolume(inside, self.reference))
        return float(moocore.hv_approx(inside, self.reference, nsamples=2**14))

    def balanced(self) -> int:
        """The solution nearest to the ideal point, with each objective scaled to the front's range."""
        return int((normalised(self.values) ** 2).sum(axis=1).argmin())

    def save(self) -> State:
        return {"solutions": [own.save() for own in self.solutions], "values": self.values, "reference": self.reference}

    @classmethod
    def restored(cls, state: State) -> "Front":
        return cls(list(map(Solution.restored, state["solutions"])), state["values"], state["reference"])


def values_of(solutions: Sequence[Solution]) -> Array:
    return np.array([solution.parts.values for solution in solutions if solution.parts])


def normalised(values: Array) -> Array:
    ranges = np.ptp(values, axis=0)
    return (values - values.min(axis=0)) / np.where(ranges > 0, ranges, 1.0)


def evenly(values: Array, count: int) -> Array:
    """The best in each objective, and then each time the row that is furthest from those chosen."""
    points, chosen = normalised(values).T.copy(), list(dict.fromkeys(values.argmin(axis=0).tolist()))
    distances, ends = np.full(len(values), np.inf), len(chosen)
    for turn in range(max(count, ends)):
        if turn >= ends:
            chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, ((points - points[:, chosen[turn], None]) ** 2).sum(axis=0))
    return np.sort(chosen)


def reference_for(values: Array) -> Array:
    """A tenth of their range beyond the worst of some values."""
    worst, ranges = values.max(axis=0), np.ptp(values, axis=0)
    return worst + 0.1 * np.where(ranges > 0, ranges, np.maximum(abs(worst), 1.0))
