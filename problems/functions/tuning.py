"""Defaults for the test functions."""

from typing import TYPE_CHECKING

from ..tuning import Tuning

if TYPE_CHECKING:
    from .problem import StandardFunction


class FunctionTuning(Tuning["StandardFunction"]):
    def __init__(self, problem: "StandardFunction") -> None:
        super().__init__(problem)
        self.algorithm = "ga" if problem.space.kind == "binary" else "portfolio"

    def _formula_seconds(self) -> float:
        per_gene = 1e-10 if self.problem.function == "onemax" else 2e-9 if self.problem.space.kind == "binary" else 6e-9
        return per_gene * self.size

    def candidate_seconds(self) -> float:
        return 4e-7 + self._formula_seconds()

    def step_seconds(self) -> float:
        return 1e-7 + self._formula_seconds()

    def usual_candidates(self) -> int:
        return min(20000 * self.size, round(3 / self.candidate_seconds()))

    def usual_steps(self) -> int:
        return min(20000 * self.size, round(3 / self.step_seconds()))
