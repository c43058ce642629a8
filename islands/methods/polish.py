"""The polish: SciPy's L-BFGS-B on the real variables of the best solution."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ..config.schema import NoEffectError
from ..operators.genes import KIND, REAL
from ..operators.runtime.clock import Stopwatch
from ..operators.runtime.compiling import Array
from ..operators.runtime.state import State
from ..problems.base import Problem
from .base import GroupSettings, Method
from .island import Island, IslandContext
from .messages import EpochStart
from .population import Batch, PopulationIsland, Strategy
from .solvers import PausedSolver

MOST_GRADIENTS = 2000


class Refiner(Method[GroupSettings]):
    """A method whose one island works between epochs, on the best solution, which it gets as an immigrant."""

    Settings = GroupSettings
    share = 0.1  # of a budget, kept for it

    def check(self, key: str, problem: Problem) -> None:
        """Refuse a problem that it cannot help."""


class Polish(Refiner):
    def check(self, key: str, problem: Problem) -> None:
        if not (problem.space.bounds[:, KIND] == REAL).any():
            raise NoEffectError(key, "without real variables")

    def island(self, settings: GroupSettings, context: IslandContext) -> Island:
        return PopulationIsland(context, 0, QuasiNewton)


class QuasiNewton(Strategy):
    """Each gradient takes a point and one neighbour for each variable, which are asked for a block at a time."""

    stored: ClassVar = {"origin": "origin", "energies": "energies", "told": "told"}

    def __init__(self, island: PopulationIsland) -> None:
        super().__init__(island)
        space = island.space
        self.free = np.flatnonzero(space.gene_bounds[:, KIND] == REAL)
        self.low, self.high, _ = space.gene_bounds[self.free].T
        self.block = max(1, island.problem.tuning.rows_per_batch() // 4)
        self.origin, self.energies, self.told = np.zeros(space.size), np.zeros(len(self.free) + 1), 0
        self.solver: PausedSolver | None = None

    def begin(self, start: EpochStart) -> int:
        self.close()
        self.origin[:], self.told = start.immigrants[0].genes, 0
        self.solver = PausedSolver(self._solve)
        return 1

    def has_done(self, generations: int) -> bool:
        return not self.solver or self.solver.is_done

    def _solve(self, energies_around: Callable[[Any], Array]) -> None:
        with Stopwatch.running():
            from scipy.optimize import Bounds, minimize

        def value_and_slope(point: Array) -> tuple[float, Array]:
            steps = 1e-8 * np.maximum(np.abs(point), 0.01 * (self.high - self.low))
            beside = np.clip(np.where(point + steps > self.high, point - steps, point + steps), self.low, self.high)
            energies = energies_around((point, beside))
            if not np.isfinite(energies).all():
                return math.inf, np.zeros(len(point))
            return energies[0], (energies[1:] - energies[0]) / np.where(beside == point, 1, beside - point)

        options = {"maxfun": MOST_GRADIENTS, "maxiter": MOST_GRADIENTS, "ftol": 1e-14, "gtol": 0, "maxcor": 30}
        bounds = Bounds(self.low, self.high)
        minimize(value_and_slope, self.origin[self.free], jac=True, method="L-BFGS-B", bounds=bounds, options=options)

    def ask(self) -> Batch:
        """Of all the rows for a gradient, row 0 is the point, and row i has its variable i - 1 moved."""
        assert self.solver
        (point, beside), start, stop = self.solver.question, self.told, min(len(self.energies), self.told + self.block)
        rows, moved = np.tile(self.origin, (stop - start, 1)), np.arange(max(start, 1), stop) - 1
        rows[:, self.free] = point
        rows[moved + 1 - start, self.free[moved]] = beside[moved]
        return Batch.of(rows)

    def tell(self, batch: Batch) -> None:
        assert self.solver
        self.energies[self.told : self.told + len(batch.energies)] = batch.energies
        self.told = (self.told + len(batch.energies)) % len(self.energies)
        if not self.told:
            self.solver.answer(self.energies.copy())

    def save(self) -> State:
        is_active = self.solver and not self.solver.is_done
        return super().save() | {"answers": np.array(self.solver.answers) if self.solver and is_active else None}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.solver = None if state["answers"] is None else PausedSolver(self._solve, state["answers"])

    def close(self) -> None:
        if self.solver:
            self.solver.close()
