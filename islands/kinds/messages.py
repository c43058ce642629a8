"""What the driver and the islands say to each other."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..operators.compiling import Array
from .evaluator import Evaluation
from .failures import Causes


class Solution(NamedTuple):
    violation: float
    energy: float
    genes: Any

    @property
    def rank(self) -> tuple[float, float]:
        """Feasible first, then low in energy."""
        return self.violation, self.energy


NO_SOLUTION = Solution(math.inf, math.inf, None)


@dataclass
class Order:
    """Starts an island's next epoch."""

    epoch: int
    penalty: float = 0.0
    immigrants: list[Solution] = field(default_factory=list)
    emigrants: int = 0  # how many to offer when the epoch ends
    restart: bool = False
    temperatures: tuple[float, float] | None = None  # the hot and cold ends, once they are known
    rungs: Array | None = None  # on a ladder, each replica's place and β
    betas: Array | None = None


@dataclass
class Report:
    finished: bool
    evaluations: int
    nans: int
    failures: int
    best: Solution  # without genes, unless it beats the driver's
    log: list[Evaluation]
    causes: Causes = field(default_factory=dict)
    # The rest is filled in when the epoch is finished.
    proposals: int = 0
    converged: bool = False
    scores: Any = None  # rows (energy, violation): a population's best, or each replica's
    samples: Any = None  # at the start: changes in (energy, violation) that show their scales
    emigrants: list[Solution] = field(default_factory=list)
    admitted: int = 0  # immigrants, this epoch
    rungs: Any = None
    cooling: float = 1.0  # the schedule's factor on β
    tallies: dict[str, tuple[float, float]] = field(default_factory=dict)  # totals of (uses, successes)
    levels: dict[str, float] = field(default_factory=dict)  # present values, such as rates
    diversity: float | None = None
