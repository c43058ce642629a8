"""Size against fit: the best subset of every size, in one run."""

from typing import ClassVar

import numpy as np

from ...operators.runtime.compiling import Array
from ..base import PythonObjective
from ..custom.score import ScoreReader
from ..tuning import Tuning
from .design import Design
from .problem import LeastSquaresSelection


class TradeOffTuning(Tuning["SizeAgainstFit"]):
    def candidate_seconds(self) -> float:
        return 5e-5

    def usual_candidates(self) -> int:
        return 500 * self.size


class SizeAgainstFit(LeastSquaresSelection):
    objectives: ClassVar = {"predictors": "min", "r2": "max"}  # type: ignore[misc]
    tuning_class = TradeOffTuning  # type: ignore[assignment]
    compiled, is_cached = False, True

    def __init__(self, design: Design, max_features: int | None) -> None:
        super().__init__(design, "bic", max_features)
        self.sense, self.unit, self.chosen, self.baselines = "max", "hypervolume", {}, False
        self.reference = [self.cap + int(design.kept.sum()) + 1.0, 0.0]

    def prepare(self) -> None:
        super().prepare()
        columns = np.column_stack([self.design.predictors, self.design.target])
        self.correlations = np.corrcoef(columns, rowvar=False)

    def python_objective(self) -> PythonObjective:
        return PythonObjective(self._size_and_fit, read=ScoreReader(False, 0.0, False, self.signs), gives_vector=True)

    def _size_and_fit(self, genes: Array) -> tuple[int, float]:
        chosen = np.flatnonzero(self.mask(genes))
        among, with_target = self.correlations[np.ix_(chosen, chosen)], self.correlations[chosen, -1]
        # The small ridge lets collinear columns through, and they then add nothing.
        fit = with_target @ np.linalg.solve(among + 1e-12 * np.eye(len(chosen)), with_target)
        return len(chosen), round(float(fit), 11)

    def value(self, energy: float, genes: Array) -> float:
        return -energy + 0.0
