"""Local searches from random points. They find the modes far sooner than chains do, and so give the chains starts."""

import math
from typing import Any, ClassVar

import numpy as np

from ...operators.runtime.compiling import Array
from ..local.strategy import LocalSearches
from ..numerics import in_order
from ..population import Batch, PopulationIsland

APART = 0.02  # of the box, for two peaks to count as different


class PeakSearches(LocalSearches):
    stored: ClassVar = {**LocalSearches.stored, "peaks": "peaks", "peak_scores": "peak_scores"}

    def __init__(self, temperature: float, island: PopulationIsland) -> None:
        super().__init__(1, island)
        self.least_gain = 0.05 * temperature
        self.margin = (10 + 3 * self.box.size) * temperature  # a peak that is lower by more cannot be wide enough
        self.peaks: list[Array] = []  # the best point of each search
        self.peak_scores: list[list[float]] = []

    def _next_job(self) -> dict[str, Any]:
        known, rng = self.known, self.generator
        is_warm = self.warmed and not self.restarts and known.genes is not None
        start = self.box.points(known.genes)[None] if is_warm else rng.random((2, self.box.size))
        self.peaks.append(self.box.genes(start)[0])
        self.peak_scores.append([math.inf, 0.0])
        record = [known.violation, known.energy + self.margin]
        return {"kind": next(iter(self.tallies)), "seed": int(rng.integers(2**62)), "record": record, "start": start}

    def tell(self, batch: Batch) -> None:
        if self.solver and (best := in_order(np.vstack([self.peak_scores[-1:], batch.scores]))[0]):
            self.peaks[-1], self.peak_scores[-1] = batch.genes[best - 1].copy(), batch.scores[best - 1].tolist()
        super().tell(batch)

    def distinct(self, most: int) -> list[int]:
        """The indices of the feasible peaks that may matter, highest first."""
        chosen: list[int] = []
        scores, points = np.array(self.peak_scores), self.box.points(np.array(self.peaks))
        for index in in_order(scores).tolist():
            energy, violation = scores[index]
            if violation or not energy < scores[[*chosen, index][0], 0] + self.margin or len(chosen) == most:
                break
            if (abs(points[chosen] - points[index]).max(axis=1) > APART).all():
                chosen.append(index)
        return chosen
