"""Local searches from random points. They find modes far sooner than chains do, and measure each one's shape."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.state import State
from ..local.strategy import LocalSearches
from ..messages import Solution
from ..numerics import in_order, one_thread
from ..population import PopulationIsland
from .reference import (
    MOST_COMPONENTS,
    MOST_FOR_QUADRATIC,
    PRIOR_PRECISION,
    Cloud,
    Component,
    points_for_quadratic,
    quadratic_fit,
)

MOST_SEARCHES, PROBES = 80, 32  # on one island; starts that are tried at once
RISE = 0.02  # of the energy along each gene, over the distance at which a peak's shape is measured


class KnownPeakError(Exception):
    pass


class PeakSearches(LocalSearches):
    """Its components' energies are divided by the temperature."""

    def __init__(self, temperature: float, island: PopulationIsland) -> None:
        super().__init__(1, island)
        self.temperature, self.least_gain = temperature, 0.05 * temperature
        self.margin = (10 + 3 * self.box.size) * temperature  # a peak that is lower by more cannot be wide enough
        self.peaks: list[Solution] = []
        self.shapes: list[Component] = []

    @property
    def has_more(self) -> bool:
        return self.restarts < MOST_SEARCHES

    def _next_job(self) -> dict[str, Any]:
        known, rng = self.known, self.generator
        is_warm = self.warmed and not self.restarts and known.genes is not None
        tries = 1 if self.restarts % 8 > 4 or self.restarts > 16 else 3 * self.box.size  # the best suits a rough fit
        if self.shapes and self.island.evaluations - self.began <= len(self.job["start"]):
            tries = PROBES  # the known peaks explained the last start, so most of these will cost one call each
        start = self.box.points(known.genes)[None] if is_warm else rng.random((tries, self.box.size))
        record = [known.violation, known.energy + self.margin]
        return {"kind": next(iter(self.tallies)), "seed": int(rng.integers(2**62)), "record": record, "start": start}

    def _search(self, job: dict[str, Any], score: Callable[[Array], Array]) -> None:
        best = [job["start"][0], np.array([math.inf, 0.0])]

        def watched(points: Array) -> Array:
            scores, is_start = score(points), best[1][0] == math.inf
            if is_start:
                scores = scores.copy()
                scores[self._are_known(points, scores[:, 0]), 0] = math.inf
            if row := in_order(np.vstack([best[1], scores[:, :2]]))[0]:
                best[:] = points[row - 1].copy(), scores[row - 1, :2]
                if not is_start and self._are_known(best[0][None], best[1][:1])[0]:
                    raise KnownPeakError
            return scores

        with suppress(KnownPeakError):
            super()._search(job, watched)
            energy, violation = best[1].tolist()
            if not violation and energy < job["record"][1] and len(self.peaks) < MOST_COMPONENTS:
                shape = self._shape(best[0], energy, score, np.random.default_rng(job["seed"]))
                self.peaks.append(Solution(self.box.genes(best[0][None])[0], energy, 0.0))
                self.shapes.append(shape)

    def _are_known(self, points: Array, energies: Array) -> Array:
        """Which are on top of a known peak, or have the energy that one predicts. That ends most searches early."""
        known = np.zeros(len(points), np.bool_)
        for shape in self.shapes:
            squares, found = shape.distances(points), energies / self.temperature - shape.lowest
            of_box = PRIOR_PRECISION * (((points - 0.5) ** 2).sum(axis=1) - ((shape.mean - 0.5) ** 2).sum())
            known |= (abs(2 * found - squares + of_box) < 0.01 * squares) | ((squares < 2) & (found > -1))
        return known

    def _shape(self, top: Array, energy: float, score: Callable[[Array], Array], rng: np.random.Generator) -> Component:
        """A quadratic through points around the top, or failing that each gene's own width."""
        genes, least = len(top), np.where(self.box.is_whole, 1 / self.box.width, 1e-13)
        steps, inwards = np.maximum(1e-4, least), np.where(top < 0.5, 1, -1)

        def rises(points: Array) -> Array:
            scores = score(points)
            return np.where(scores[:, 1] > 0, math.inf, scores[:, 0] - energy) / self.temperature

        for _ in range(3):
            factors = np.sqrt(RISE / abs(rises(top + np.diag(inwards * steps))).clip(1e-4 * RISE, 1e6 * RISE))
            steps = (steps * factors).clip(least, np.maximum(0.05, least))
        widths, lowest = np.where(self.box.is_whole, least / 3, steps / math.sqrt(2 * RISE)), energy / self.temperature
        rough = Component(1.0, top, np.diag(widths), np.log(widths).sum() - lowest, lowest)
        if genes > MOST_FOR_QUADRATIC or self.box.has_whole:
            return rough
        points = (top + steps * rng.standard_normal((points_for_quadratic(genes) + genes, genes))).clip(0, 1)
        cloud = Cloud(points, lowest + rises(points), np.ones(len(points)))
        with one_thread():
            return quadratic_fit(cloud := cloud.part(cloud.energies < math.inf), rough, cloud, 1.0)[0] or rough

    def highest(self) -> list[tuple[Solution, Component]]:
        """Those that may matter, highest first."""
        found = sorted(zip(self.peaks, self.shapes, strict=True), key=lambda pair: pair[0].energy)
        return [pair for pair in found if pair[0].energy < found[0][0].energy + self.margin]

    def save(self) -> State:
        peaks, shapes = [own.save() for own in self.peaks], [own._asdict() for own in self.shapes]
        return super().save() | {"peaks": peaks, "shapes": shapes}

    def restore(self, state: State) -> None:
        self.peaks = list(map(Solution.restored, state["peaks"]))  # first, since the replay of a search reads them
        self.shapes = [Component(**own) for own in state["shapes"]]
        super().restore(state)
