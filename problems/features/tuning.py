"""Defaults for feature selection."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ..tuning import Tuning
from . import least_squares

if TYPE_CHECKING:
    from .problem import LeastSquaresSelection  # noqa: F401


class LeastSquaresTuning(Tuning["LeastSquaresSelection"]):
    algorithm = "annealing"

    def _subset_size(self) -> float:
        return min(self.problem.cap, 10 + self.size / 10)

    def candidate_seconds(self) -> float:
        return 4e-7 + 6e-10 * self._subset_size() ** 3

    def step_seconds(self) -> float:
        return 8e-8 + 7e-10 * self._subset_size() ** 2

    def usual_candidates(self) -> int:
        return self._evaluations(300)

    def usual_steps(self) -> int:
        return self._evaluations(2000)

    def _evaluations(self, sweeps: int) -> int:
        """Extended BIC keeps subsets small, so wide tables need fewer sweeps."""
        most = max(200_000, 200 * self.size) if self.problem.criterion == "ebic" else 2**62
        return min(sweeps * self.size, most)

    def temperatures(self, fixed_ladder: bool) -> tuple[float, float]:
        """Multiples of the price of one more predictor."""
        problem, model = self.problem, self.problem.model
        if problem.criterion == "ebic":  # at 2, subsets are visited by their posterior odds; hotter, noise crowds in
            return 2.2, 0.5
        price = 2.0 if problem.criterion == "aic" else math.log(model.rows)
        if problem.criterion == "adjusted_r2":
            genes = np.zeros(self.size, np.int8)
            genes[np.argsort(-abs(model.moments))[:50][: problem.cap]] = 1
            price = (1 + least_squares.energy(genes, model, problem.new_cache())) / model.rows
        return 0.5 * price, 0.08 * price


class ValidatedTuning(Tuning):
    def candidate_seconds(self) -> float:
        return 0.02

    def usual_candidates(self) -> int:
        return min(30 * self.size, 600)
