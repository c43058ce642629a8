"""Defaults for max-cut."""

from typing import TYPE_CHECKING

import numpy as np

from ..tuning import Operator, Recipe, Tuning

if TYPE_CHECKING:
    from .problem import GraphProblem  # noqa: F401


class CutTuning(Tuning["GraphProblem"]):
    algorithm = "annealing"

    def candidate_seconds(self) -> float:
        return 1e-6 + 1.5e-8 * len(self.problem.edges)

    def step_seconds(self) -> float:
        return 7e-9 + 2e-11 * len(self.problem.edges) / self.size * (len(self.problem.edges) > 30 * self.size)

    def usual_candidates(self) -> int:
        return 20000

    def usual_steps(self) -> int:
        return min(10000 * self.size, max(10**8, 100 * self.size))

    def rows_per_batch(self) -> int:
        return 2**21 // (len(self.problem.edges) + self.size)

    def recipes(self, horizon: int) -> list[Recipe]:
        mutation = Operator("flip", {"rate": min(0.5, max(0.05, 1 / self.size))})
        return [Recipe(population=40, mutation=mutation, local_search="climb")]

    def moves(self) -> str:
        return "sweep" if self.size > 16 else "flip"

    def temperatures(self, fixed_ladder: bool) -> tuple[float, float]:
        """A spin glass freezes near the typical field of a random state."""
        typical = float(np.sqrt(2 * (self.problem.edges[:, 2] ** 2).sum() / self.size)) or 1.0
        return (0.4 * typical, 0.075 * typical) if fixed_ladder else (0.37 * typical, 0.065 * typical)
