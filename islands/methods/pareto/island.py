"""Islands for several objectives: they report what they find, and may search a weighted version of the problem."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.state import State
from ...operators.runtime.streams import stream, uniform
from ...problems.parts import Parts, PartsByRow
from ..island import IslandContext
from ..messages import NO_SOLUTION, EpochStart, Report, Solution
from ..population import Batch, PopulationIsland, Strategy
from .front import Front, reference_for

PROBES = 10  # solutions that every run of a problem scores first, so that all have one reference point
SHARPNESS = 30  # of the smooth maximum that stands for the worst objective
KNOWN = 200  # solutions that a weighted island keeps, to start from
MOST_UNSORTED = 2**20  # genes

MakeStrategy = Callable[[PopulationIsland], Strategy]


class FrontIsland(PopulationIsland):
    stored: ClassVar = {
        **PopulationIsland.stored,
        "batch_values": "values",
        "reference": "reference",
        "probed": "probed",
    }

    def __init__(self, context: IslandContext, epoch_length: int, make_strategy: MakeStrategy) -> None:
        self.count = len(context.problem.objectives)
        self.values, self.reference = np.zeros((0, self.count)), np.zeros(0)  # the first, of the batch that is out
        self.found = Front.empty(self.count)  # in this epoch
        self.unsorted: list[Front] = []
        self.probed = context.index > 0
        super().__init__(context, epoch_length, make_strategy)
        assert self.scorer.evaluator
        self.scorer.evaluator.collected = []

    def _next_batch(self) -> Batch | None:
        if self.probed:
            batch = self.strategy.ask()
        else:
            batch, rng = Batch.of(np.zeros((PROBES, self.space.size), self.space.dtype)), stream(0)
            for genes in batch.genes:
                self.space.sample(genes, rng)
                self.repair(genes)
        self.values = np.full((len(batch.genes) if batch else 0, self.count), math.inf)
        return batch

    def _collect(self, batch: Batch, first_row: int, found: Sequence[Parts | None]) -> None:
        rows = (first_row + np.flatnonzero(batch.fresh[first_row:]))[: len(found)]
        energies, violations = batch.scores[rows].T
        if isinstance(found, PartsByRow) and found.whole:
            values = np.where(energies[:, None] < math.inf, found.whole.values, math.inf)
        else:
            failed, pairs = np.full(self.count, math.inf), zip(found, energies.tolist(), strict=True)
            values = np.array([parts.values if parts and energy < math.inf else failed for parts, energy in pairs])
        self.values[rows], usable = values, np.flatnonzero((violations == 0) & (energies < math.inf))
        parts = np.full(len(usable), None)
        if len(usable) and (first := found[usable[0]]) and (first.is_constrained or first.outputs):
            parts = np.fromiter((found[row] for row in usable.tolist()), object, len(usable))
        self.unsorted.append(Front(batch.genes[rows[usable]], values[usable], parts))
        if len(self.unsorted) * len(rows) * self.space.size > MOST_UNSORTED:
            self._sort()
        if self.probed:
            super()._collect(batch, first_row, found)

    def _sort(self) -> None:
        self.found, self.unsorted = self.found.with_added(self.unsorted), []

    def _tell(self, batch: Batch) -> None:
        if self.probed:
            return super()._tell(batch)
        usable, self.probed = self.values[np.isfinite(batch.scores[:, 0])], True
        self.reference = reference_for(usable) if len(usable) else self.reference

    def begin(self, start: EpochStart) -> None:
        self.found, self.unsorted = Front.empty(self.count), []
        super().begin(start)

    def report(self, to_beat: tuple[float, float], failed: bool = False) -> Report:
        self._sort()
        report = super().report(to_beat, failed)
        report.front = self.found._replace(reference=self.reference if len(self.reference) else None)
        return report

    def save(self) -> State:
        self._sort()
        return super().save() | {"found": self.found.save()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.found = Front.restored(state["found"])


class WeightedIsland(FrontIsland):
    """Its strategy sees one objective, which changes at each restart: first each one alone, and then mixtures."""

    stored: ClassVar = {**FrontIsland.stored, **{name: name for name in ("aim", "origin", "scale", "aims")}}

    def __init__(self, context: IslandContext, epoch_length: int, make_strategy: MakeStrategy) -> None:
        self.known, self.leader = Front.empty(len(context.problem.objectives)), NO_SOLUTION
        self.aim = self.origin = self.scale = np.zeros(0)
        self.aims = 0
        super().__init__(context, epoch_length, make_strategy)

    def searched_best(self) -> Solution:
        return self.leader

    def change_aim(self) -> bool:
        self.aims, self.aim, self.leader = self.aims + 1, np.zeros(0), NO_SOLUTION
        self._aim_at(self.known.values)
        return True

    @property
    def _seeks_end(self) -> bool:
        """The first searches do, and then every other one."""
        return self.aims < self.count or self.aims % 2 == 0

    def _aim_at(self, values: Array) -> None:
        if len(self.aim) or not len(values):
            return
        ranges, self.origin = np.ptp(values, axis=0), values.min(axis=0)
        self.scale = np.where(ranges > 1e-3 * abs(self.origin), ranges, np.where(self.origin, abs(self.origin), 1.0))
        draws = -np.log([1 - uniform(self.rng) for _ in range(self.count)])
        turn = self.aims if self.aims < self.count else self.aims // 2
        self.aim = (
            np.eye(self.count)[(turn + self.context.index) % self.count] if self._seeks_end else draws / draws.sum()
        )
        is_afresh = self._seeks_end and turn // self.count % 2 == 1  # a part of the front may lie in another valley
        if self.known.size and not is_afresh:
            energies = self._weighted(self.known.values)
            self.leader = self.known.solution(int(energies.argmin()))._replace(energy=float(energies.min()))

    def _weighted(self, values: Array) -> Array:
        """A mixture's aim is a point to get below in every objective, which also reaches concave parts of a front."""
        points = (values - self.origin) / self.scale
        if self._seeks_end:
            return (points * (self.aim + 0.02)).sum(axis=1)
        return np.logaddexp.reduce(SHARPNESS * (points - self.aim), axis=1) / SHARPNESS + 0.02 * points.sum(axis=1)

    def _tell(self, batch: Batch) -> None:
        if self.probed and (usable := np.isfinite(batch.scores[:, 0])).any():
            self._aim_at(self.values[usable])
            batch.scores[usable, 0] = self._weighted(self.values[usable])
            row = int(np.lexsort((batch.scores[:, 0], np.where(usable, batch.scores[:, 1], np.inf)))[0])
            energy, violation = batch.scores[row].tolist()
            best = Solution(batch.genes[row].copy(), energy, violation, Parts(values=self.values[row].copy()))
            if best.rank < self.leader.rank:
                self.leader, self.known = best, self.known.with_added([Front.of([best])] * (not best.violation), KNOWN)
        super()._tell(batch)

    def begin(self, start: EpochStart) -> None:
        self.known = self.known.with_added([Front.of([own]) for own in start.immigrants if not own.violation], KNOWN)
        self._aim_at(self.known.values)
        super().begin(replace(start, immigrants=[]))

    def describe(self, report: Report) -> None:
        super().describe(report)
        report.converged = self.aims > 5 * self.count  # there is always another aim
        latest = map(self.known.solution, range(self.known.size)[::-1][: self.emigrants])
        report.emigrants = [*[self.leader] * bool(self.leader.parts), *latest][: self.emigrants]

    def save(self) -> State:
        return super().save() | {"known": self.known.save(), "leader": self.leader.save()}

    def restore(self, state: State) -> None:
        self.known, self.leader = Front.restored(state["known"]), Solution.restored(state["leader"])
        super().restore(state)


def single_objective_island(context: IslandContext, epoch_length: int, make_strategy: MakeStrategy) -> PopulationIsland:
    """For a strategy that knows of one objective, however many the problem has."""
    return (WeightedIsland if context.problem.objectives else PopulationIsland)(context, epoch_length, make_strategy)
