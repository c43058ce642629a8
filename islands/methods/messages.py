"""What the driver and the islands say to each other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..evaluation.evaluator import Evaluation
from ..evaluation.failures import Causes
from ..operators.runtime.compiling import Array
from ..operators.runtime.state import State
from ..problems.parts import Parts


class Solution(NamedTuple):
    genes: Any
    energy: float
    violation: float
    parts: Parts | None = None  # known only for an island's best

    @property
    def rank(self) -> tuple[float, float]:
        """Feasible first, then low in energy."""
        return self.violation, self.energy

    def save(self) -> State:
        parts = self.parts and self.parts.save()
        return {"genes": self.genes, "energy": self.energy, "violation": self.violation, "parts": parts}

    @classmethod
    def restored(cls, state: State) -> "Solution":
        return cls(
            state["genes"], state["energy"], state["violation"], state["parts"] and Parts.restored(state["parts"])
        )


NO_SOLUTION = Solution(None, math.inf, math.inf)


@dataclass
class EpochStart:
    epoch: int
    penalty: float = 0.0
    immigrants: list[Solution] = field(default_factory=list)
    emigrants: int = 0  # how many to offer when the epoch ends
    restart: bool = False
    own: Any = None  # from its method's coordinator
    quota: int | None = None  # if given, the epoch lasts for about so many evaluations

    def save(self) -> State:
        immigrants = [immigrant.save() for immigrant in self.immigrants]
        return {"epoch": self.epoch, "penalty": self.penalty, "immigrants": immigrants, "restart": self.restart}

    @classmethod
    def restored(cls, state: State) -> "EpochStart":
        return cls(
            state["epoch"], state["penalty"], list(map(Solution.restored, state["immigrants"])), 0, state["restart"]
        )


@dataclass
class Report:
    finished: bool
    evaluations: int
    nans: int
    failures: int
    best: Solution  # without genes, unless it beats the driver's
    log: list[Evaluation]
    causes: Causes = field(default_factory=dict)
    layout: str | None = None  # of the objective's parts
    constrained: bool = False  # by what the objective returns
    front: Any = None  # with several objectives, what it has found in this epoch
    # The rest is filled in when the epoch is finished.
    proposals: int = 0
    converged: bool = False
    ahead: int = 0  # the calls that it has already asked for, of the next epoch
    scores: Any = None  # rows (energy, violation) of its leading solutions
    samples: Any = None  # in epoch 0: changes in (energy, violation) that show their scales
    emigrants: list[Solution] = field(default_factory=list)
    admitted: int = 0  # immigrants, this epoch
    tallies: dict[str, tuple[float, float]] = field(default_factory=dict)  # totals of (uses, successes)
    levels: dict[str, float] = field(default_factory=dict)  # present values, such as rates
    diversity: float | None = None
    own: Any = None  # for its method's coordinator


def sample_sizes(reports: Sequence[Report], column: int) -> Array:
    """How large the first changes in energy (column 0) or violation (1) were, so that no default assumes units."""
    sizes = np.abs(
        np.concatenate([[], *(report.samples[:, column] for report in reports if report.samples is not None)])
    )
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return sizes if len(sizes) else np.ones(1)
