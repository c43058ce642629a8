"""Defaults for a tour: edge assembly where the horizon lets it converge, else chained Lin-Kernighan."""

from typing import TYPE_CHECKING

import numpy as np

from ..tuning import MigrationAdvice, Operator, Recipe, Tuning

if TYPE_CHECKING:
    from .problem import TravellingSalesman  # noqa: F401

LARGEST_POPULATION = 120
SMALLEST_POPULATION = 8
PIECE = 5000  # cities, whose first local search takes about an epoch


class TourTuning(Tuning["TravellingSalesman"]):
    def member_seconds(self) -> float:
        """Roughly what one member costs from its construction until the population converges."""
        return 2e-3 + 8e-8 * self.problem.cities**1.65

    def candidate_seconds(self) -> float:
        return self.member_seconds() / (60 * self.problem.cities)

    def step_seconds(self) -> float:
        return 3.5e-8

    def usual_candidates(self) -> int:
        return round(min(LARGEST_POPULATION * self.member_seconds(), 60) / self.candidate_seconds())

    def usual_steps(self) -> int:
        return min(20000 * self.problem.cities, max(10**8, 2000 * self.problem.cities))

    def rows_per_batch(self) -> int:
        return 20000 // self.problem.cities

    def recipes(self, horizon: int) -> list[Recipe]:
        if not self.problem.has_own_operators:
            return []
        cities, affordable = self.problem.cities, int(horizon * self.candidate_seconds() / self.member_seconds())
        population = min(LARGEST_POPULATION, max(SMALLEST_POPULATION, affordable))
        assembly = Recipe(
            population=population,
            selection=Operator("everyone"),
            crossover=Operator("edge_assembly", {"probability": 1.0}),
            mutation=Operator("none"),
            local_search="lin_kernighan",
            survival="entropy",
            stall=15,
            child_seconds=4e-5 + 8e-8 * cities,
            # Trading tours, rather than copying the best, keeps all the islands' edges alive.
            migration=MigrationAdvice(interval=1, share=0.5, emigrants="random", replace="emigrants"),
        )
        in_pieces = cities > 8 * PIECE
        chained = Recipe(
            population=1,
            selection=Operator("everyone"),
            crossover=Operator("none"),
            mutation=Operator("kicks", {"probability": 1.0} | ({"piece": PIECE} if in_pieces else {})),
            local_search=False if in_pieces else "lin_kernighan",
            survival="parent",
            stall=100 + cities // 10,
            child_seconds=4e-3 + 1.5e-7 * cities,
            migration=MigrationAdvice(interval=1),
        )
        memetic = Recipe(
            population=min(population, 30), local_search="lin_kernighan", child_seconds=5e-5 + 1e-6 * cities
        )
        if not self.problem.symmetric:
            return [chained, memetic]
        return [assembly, chained, memetic] if affordable >= SMALLEST_POPULATION else [chained, assembly, memetic]

    def moves(self) -> list[str] | None:
        if not self.problem.has_own_operators:
            return None
        return ["near_two_opt", "near_or_opt"] if self.problem.symmetric else ["near_or_opt", "or_opt"]

    def reversible_moves(self) -> list[str]:
        if not self.problem.has_own_operators:
            return super().reversible_moves()
        return ["two_opt", "or_opt"] if self.problem.symmetric else ["or_opt"]

    def long_cooling(self) -> float:
        return self.problem.cities**3 / 2 + 10**5

    def temperatures(self, fixed_ladder: bool) -> tuple[float, float]:
        """Multiples of the distance between neighbours."""
        tour = self.problem
        spacing = tour.spacing or float(np.abs(tour.metric.table[: tour.cities]).mean()) or 1.0
        return (0.3 if fixed_ladder else 0.5) * spacing, 0.035 * spacing
