"""Defaults for image restoration."""

from typing import TYPE_CHECKING

from ..tuning import Operator, Recipe, Tuning

if TYPE_CHECKING:
    from .problem import ImageRestoration  # noqa: F401


class ImageTuning(Tuning["ImageRestoration"]):
    algorithm = "annealing"
    chains = 1  # chains on a large field all end alike, so one long chain beats two short ones

    def candidate_seconds(self) -> float:
        return 1e-6 + 1.5e-8 * self.size

    def step_seconds(self) -> float:
        return 1.3e-8

    def usual_candidates(self) -> int:
        return 300

    def usual_steps(self) -> int:
        return 300 * self.size

    def recipes(self, horizon: int) -> list[Recipe]:
        mutation = Operator("gaussian", {"rate": 0.01, "sigma": 0.002})
        return [Recipe(population=6, crossover=Operator("k_point"), mutation=mutation, local_search="smooth")]

    def moves(self) -> str:
        return "settle"

    def reversible_moves(self) -> list[str]:
        return ["wander"]

    def temperature(self) -> float:
        return 1.0

    def temperatures(self, fixed_ladder: bool) -> tuple[float, float]:
        """Multiples of what one level costs a pixel at rest."""
        stiffness = 4 * self.problem.field.alpha * self.problem.link_unit + self.problem.field.fidelity
        return 0.35 * stiffness, 0.02 * stiffness
