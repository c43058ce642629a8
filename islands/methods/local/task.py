"""What one local search is given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...operators.runtime.compiling import Array
from ..numerics import UnitBox

ENERGY, VIOLATION, PARTS = range(3)  # the columns of a score


@dataclass
class Task:
    """`score` takes points of the unit box, and gives a row for each: its energy, its violation, and then its parts."""

    score: Callable[[Array], Array]
    box: UnitBox
    start: Array
    first: Array  # the start's score
    rng: np.random.Generator
    record: float  # the lowest feasible energy known when it began
    part_counts: list[int]  # of constraints, equalities and residuals
    equality_tolerance: float
    width: int  # how many points it should have scored at once; 1 leaves that to the search
    least_gain: float = 0.0  # that is worth more steps


def rank(score: Array) -> tuple[float, float]:
    return (score[VIOLATION], score[ENERGY]) if score[ENERGY] < np.inf else (np.inf, np.inf)
