"""What CMA-ES, the local searches and the surrogate share: a unit box, restarts, and the best that they have heard
of.
"""

import math
from typing import ClassVar

import numpy as np

from ..operators.runtime.compiling import Array
from ..operators.runtime.state import State
from ..problems.base import Problem
from .base import Draft, Method, S
from .messages import NO_SOLUTION, EpochStart, Solution
from .numerics import UnitBox, generator_from
from .population import Batch, PopulationIsland, Strategy


class RestartedMethod(Method[S]):
    own_seconds = 0.0  # that it takes for each evaluation

    def sized(self, given: S, problem: Problem) -> S:
        """A second island would halve the budget of each, so there is one unless workers would wait."""
        return given.model_copy(update={"islands": given.islands or min(3, given.parallel or 1)})

    def evaluation_seconds(self, problem: Problem) -> float:
        """The cost of a Python objective is unknown, and is taken to outweigh the method's own."""
        return problem.tuning.candidate_seconds() + self.own_seconds * problem.compiled

    def usual_horizon(self, sized: S, problem: Problem) -> int:
        return (sized.islands or 1) * 3000 * problem.space.size

    def draft(self, settings: S, batch: int, problem: Problem, horizon: int) -> Draft:
        seconds = batch * self.evaluation_seconds(problem)
        return Draft(settings, batch, seconds, self.epoch_seconds(problem, horizon))


class RestartedStrategy(Strategy):
    """An immigrant does not disturb the search under way. It is a place for a later one to start."""

    patience = 3  # restarts without a gain, after which it counts as converged
    stored: ClassVar = {name: name for name in ("generations", "restarts", "fruitless", "last_record", "warmed")}

    def __init__(self, island: PopulationIsland) -> None:
        super().__init__(island)
        self.box, self.generator = UnitBox(island.space), generator_from(island.rng)
        self.generations, self.restarts, self.fruitless = -1, 0, 0
        self.last_record, self.warmed = [math.inf, math.inf], 0
        self.immigrant = NO_SOLUTION

    @property
    def converged(self) -> bool:  # type: ignore[override]
        return self.fruitless >= self.patience

    @property
    def known(self) -> Solution:
        return min(self.island.searched_best(), self.immigrant, key=lambda solution: solution.rank)

    @property
    def record(self) -> tuple[float, float]:
        return self.known.rank

    def starting_point(self) -> Array | None:
        return self.known.genes

    def warm_batch(self) -> Batch | None:
        """The user's own starting points, which are scored first."""
        starts = self.island.context.starts[self.warmed :]
        self.warmed += len(starts)
        return Batch.of(np.array(starts)) if starts else None

    def count_restart(self) -> bool:
        """True if the next search is for another aim."""
        (violation, energy), before = self.record, self.last_record
        has_gained = [violation * (1 + 1e-6), energy + 1e-9 * abs(energy)] < before
        self.restarts, self.fruitless = self.restarts + 1, 0 if has_gained else self.fruitless + 1
        self.last_record = [violation * (1 + 1e-6), energy]
        return self.island.change_aim()

    def begin(self, start: EpochStart) -> int:
        is_better = bool(start.immigrants) and start.immigrants[0].rank < self.record
        self.immigrant = start.immigrants[0] if is_better else self.immigrant
        return int(is_better)

    def save(self) -> State:
        return super().save() | {"generator": self.generator.bit_generator.state, "immigrant": self.immigrant.save()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.generator.bit_generator.state, self.immigrant = state["generator"], Solution.restored(state["immigrant"])
