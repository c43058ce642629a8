"""The GA with several objectives: parents and children survive together, by their place in a Pareto order."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ...operators.genes import differ
from ...operators.genetic.survival import Generational
from ...operators.genetic.variation import UNUSED
from ...operators.ledger import SLACK
from ...operators.runtime.clock import Stopwatch
from ...operators.runtime.compiling import Array, kernel
from ...operators.runtime.streams import shuffle
from ...problems.parts import Parts
from ..messages import EpochStart, Report, Solution
from ..pareto.front import values_of
from ..pareto.island import FrontIsland
from ..pareto.ranking import ORDERS
from ..population import Batch, PopulationIsland
from .settings import GaSettings
from .strategy import Evolution


@kernel
def _mark_unusable(values: Array, order: Array, violations: Array) -> None:
    for place, row in enumerate(order):
        if values[row, 0] == math.inf:
            violations[row] = math.inf
        elif place and not differ(values[row], values[order[place - 1]]):
            violations[row] = 1e300


class ParetoEvolution(Evolution):
    """A member's energy is its place in that order, so the usual selection and operators work unchanged."""

    stored: ClassVar = {**Evolution.stored, "values": "values", "child_values": "child_values", "infill": "infill"}
    island: FrontIsland

    def __init__(self, settings: GaSettings, island: PopulationIsland) -> None:
        super().__init__(settings, island)
        self.values, self.child_values = np.full((2, self.size, len(island.problem.objectives)), math.inf)
        self.order = ORDERS[str(settings.survival)]
        self.infill = None
        if settings.infill:
            with Stopwatch.running():
                from ..pareto.infill import Infill
            self.infill = Infill(island.space, self.values.shape[1], island.rng)

    def ask(self) -> Batch | None:
        batch = super().ask()
        if self.infill and batch is self.whole and batch and not self.starting:
            replaced = self.infill.replace_some(batch.genes)
            batch.fresh[replaced], self.breeder.marks.chosen[:, : self.size][:, replaced] = True, UNUSED
        return batch

    def _survival(self, resources: Mapping[str, Any]) -> Any:
        return Generational(self.generation)

    @property
    def converged(self) -> bool:  # type: ignore[override]
        """A continuous front improves for ever, so the horizon ends it too."""
        return self.stalled >= (self.settings.stall or 0) or self.island.evaluations >= self.island.context.horizon

    def tell(self, batch: Batch) -> None:
        self.child_values[self.bred - len(batch.genes) : self.bred] = self.island.values  # infinite if unchanged
        super().tell(batch)

    def _places(self, scores: Array, values: Array) -> Array:
        """The feasible in Pareto order, then the others by their violation, and last the failed and the repeated."""
        violations = np.maximum(scores[:, 1] - self.island.ledger.values[SLACK], 0)
        _mark_unusable(values, np.lexsort((violations, *values.T)), violations)
        feasible, order = np.flatnonzero(violations == 0), violations.argsort(kind="stable")
        if len(feasible):
            order[: len(feasible)] = feasible[self.order(values[feasible], self.size)]
        return order

    def _merge(self, genes: Array, scores: Array, values: Array, are_children: bool = False) -> int:
        """Keep the best of the members and some others. Returns how many of those it took."""
        generation, size = self.generation, self.size
        if self.infill:
            self.infill.add(genes, values, (scores[:, 1] == 0) & np.isfinite(values[:, 0]), are_children)
        scores, values = np.concatenate([generation.scores, scores]), np.concatenate([self.values, values])
        order = self._places(scores, values)
        if are_children:
            places = order.argsort()
            generation.energies[:], generation.child_energies[:size] = places[:size], places[size:]
            self.breeder.learn()
        kept = order[:size]
        generation.members[:] = np.concatenate([generation.members, genes])[kept]
        generation.scores[:], self.values[:] = scores[kept], values[kept]
        generation.energies[:] = generation.ranking[:] = np.arange(size)
        return int(np.count_nonzero(kept >= size))

    def _populate(self) -> None:
        self.survival.populate()
        self.values[:], self.starting = self.child_values, False
        self._merge(self.generation.members[:0], self.generation.scores[:0], self.values[:0])

    def _survive(self) -> None:
        children = self.generation.children[: self.size], self.generation.child_scores[: self.size], self.child_values
        self.stalled = 0 if self._merge(*children, are_children=True) else self.stalled + 1
        self.generations += 1

    def begin(self, start: EpochStart) -> int:
        shuffle(self.leaving, self.island.rng)
        if not start.immigrants or self.starting or self.bred:
            return 0
        genes, scores = (
            np.array([own.genes for own in start.immigrants]),
            np.array([own[1:3] for own in start.immigrants]),
        )
        return self._merge(genes, scores, values_of(start.immigrants))

    def emigrants(self, count: int) -> list[Solution]:
        """Some of the better half, which is the front once that has filled."""
        chosen = self.leaving[(2 * self.leaving < self.size) & np.isfinite(self.values[self.leaving, 0])][:count]
        return [self._solution(member)._replace(parts=Parts(values=self.values[member].copy())) for member in chosen]

    def describe(self, report: Report) -> None:
        super().describe(report)
        report.levels |= self.infill.levels() if self.infill else {}
