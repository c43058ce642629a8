"""CMA-ES on an island: bounds, whole numbers, constraints, the surrogate, and restarts."""

import math
from contextlib import nullcontext
from typing import ClassVar

import numpy as np

from ...operators.runtime.compiling import Array
from ..messages import Report
from ..numerics import in_order, one_thread
from ..population import Batch, PopulationIsland
from ..restarted import RestartedStrategy
from .distribution import Distribution
from .quadratic import QuadraticModel
from .settings import CmaesSettings

EDGE = 0.05  # the width of the zone at a bound in which steps are bent to stay inside
WIDEST = 1 / 3  # of a variable's deviations, in widths of the box
MOST_DOUBLINGS = 8
MODEL_ONLY_GENERATIONS = 3  # after each true one, when a generation cannot be scored a few at a time
MODELLED_EVALUATIONS = 400  # for each variable; later populations are large, and too rugged for a quadratic


def inside(points: Array) -> Array:
    """A smooth map of all space onto the unit box, so that a best solution on a bound is an ordinary minimum."""
    if points.min() > EDGE and points.max() < 1 - EDGE:
        return points
    period = 2 + 4 * EDGE
    folded = period / 2 - abs((points + EDGE) % period - period / 2)  # from 0 to 1 + 2 EDGE
    near = np.minimum(folded, period / 2 - folded)
    depth = np.where(near < 2 * EDGE, near * near / (4 * EDGE), near - EDGE)
    return np.where(folded < period / 4, depth, 1 - depth)


def outside(point: Array) -> Array:
    """The inverse of `inside`."""
    depth = np.maximum(np.minimum(point, 1 - point), 0)
    near = np.where(depth < EDGE, np.sqrt(4 * EDGE * depth) - EDGE, depth)
    return np.where(point < 0.5, near, 1 - near)


class Cmaes(RestartedStrategy):
    stored: ClassVar = {
        **RestartedStrategy.stored,
        **{name: name for name in ("distribution", "model", "normals", "points", "scores", "waiting", "asked")},
        **{name: name for name in ("records", "spread", "tolerance", "doublings", "small_cost", "is_small", "began")},
    }

    def __init__(self, settings: CmaesSettings, island: PopulationIsland) -> None:
        super().__init__(island)
        self.settings, size = settings, self.box.size
        self.distribution = Distribution(np.zeros(size), 1.0, settings.population or 4, bool(settings.diagonal))
        self.model = QuadraticModel(size if settings.surrogate else 0)
        self.normals = np.zeros((0, size))
        self.points, self.scores = np.zeros((0, size)), np.zeros((0, 2))  # of the generation under way
        self.waiting, self.asked = np.zeros(0, np.int64), 0  # its rows that are not scored, and how many are out
        self.records: list[float] = []  # each generation's best, since the last restart
        self.spread, self.tolerance = 0.0, math.inf  # of the first energies; on the violation
        self.doublings = self.small_cost = self.began = 0
        self.is_small = False

    @property
    def uses_model(self) -> bool:
        is_early = self.island.evaluations < MODELLED_EVALUATIONS * self.box.size
        return bool(self.settings.surrogate) and is_early and not self.island.is_constrained

    def _start(self) -> None:
        """Runs with ever larger populations take turns with small ones, which get a third of the evaluations."""
        settings, island, draw = self.settings, self.island, self.generator.random
        usual, sigma = settings.population or 4, settings.sigma or 0.2
        self.small_cost += self.is_small * (island.evaluations - self.began)
        self.is_small = self.doublings > 1 and 3 * self.small_cost < island.evaluations
        known = self.starting_point()
        if self.is_small:
            population, sigma = int(usual * 2 ** ((self.doublings - 1) * draw() ** 2)), sigma * 10 ** (-1.5 * draw())
        else:
            population, self.doublings = usual << self.doublings, min(self.doublings + 1, MOST_DOUBLINGS)
            affordable = max(usual, (island.context.horizon - island.evaluations) // (15 * self.box.size))
            population = min(population, affordable) if island.evaluations < island.context.horizon else population
        takes_known = known is not None and (
            not self.restarts or bool(island.problem.objectives) or (self.is_small and draw() < 0.5)
        )
        mean = outside(self.box.points(known) if takes_known and known is not None else 0.1 + 0.8 * draw(self.box.size))
        population = (
            usual
            if island.context.looks_ahead or island.problem.objectives
            else min(population, max(usual, 2**22 // self.box.size))
        )
        self.distribution = Distribution(mean, sigma, population, bool(settings.diagonal))
        self.model = QuadraticModel(self.model.size)
        self.tolerance, self.began = math.inf, island.evaluations

    def _stretch(self) -> Array | float:
        """A margin for whole numbers: their steps never get so small that the value cannot change."""
        if not self.box.has_whole:
            return 1.0
        least = min(0.3, max(0.15, self.distribution.mass / self.box.size)) * self.box.is_whole / self.box.width
        return np.maximum(1.0, least / self.distribution.deviations)

    def _sample(self) -> None:
        own = self.distribution
        self.normals = self.generator.standard_normal((own.population, self.box.size))
        scale = own.sigma * self._stretch()
        if self.uses_model and (minimum := self.model.minimum()) is not None:
            normal = own.whitened((outside(minimum) - own.mean) / scale)
            longest = own.usual_length + 2 * self.box.size / (self.box.size + 2)
            self.normals[0] = normal * min(1.0, longest / (np.linalg.norm(normal) + 1e-300))
        self.points = inside(own.mean + scale * own.steps(self.normals))
        if self.box.has_whole:
            self.points = self.box.points(self.box.genes(self.points))
        self.scores, self.waiting = np.zeros((own.population, 2)), np.arange(own.population)

    def ask(self) -> Batch:
        if batch := self.warm_batch():
            return batch
        if not len(self.waiting):
            if not self.records:
                self._start()
            with one_thread() if self.distribution.is_large else nullcontext():
                self._sample()
        self.asked = len(self.waiting)
        if self.uses_model and self.model.is_fitted and not self.island.context.looks_ahead:
            self.waiting = self.waiting[self.model.predict(self.points[self.waiting]).argsort(kind="stable")]
            scored = len(self.points) - len(self.waiting)
            self.asked = min(self.asked, max(1 + len(self.points) // 50, math.ceil(scored / 2)))
        return Batch.of(self.box.genes(self.points[self.waiting[: self.asked]]))

    def tell(self, batch: Batch) -> None:
        if not len(self.waiting):  # the user's own starting points
            return
        told, self.waiting = self.waiting[: self.asked], self.waiting[self.asked :]
        self.scores[told], is_trusted = batch.scores, False
        if self.uses_model:
            self.model.add(self.points[told], batch.scores[:, 0], self.distribution)
            scored = len(self.points) - len(self.waiting)
            is_trusted = self.model.is_trusted(max(15, int(min(1.2 * scored, 0.75 * len(self.points)))))
        if len(self.waiting) and not is_trusted:
            return
        self.scores[self.waiting] = math.inf, 0.0
        order = self._ranked()
        best, energies = float(self.scores[order[0], 0]), self.scores[:, 0]
        if len(self.waiting):
            failed = np.isinf(energies)
            failed[self.waiting] = False
            order = np.lexsort((self.model.predict(self.points), failed))
        self._update(order)
        self.generations += 1
        self.records.append(best)
        has_ended = self._has_ended(energies)
        for _ in range(MODEL_ONLY_GENERATIONS * (is_trusted and self.island.context.looks_ahead and not has_ended)):
            self._sample()
            self._update(self.model.predict(self.points).argsort(kind="stable"))
        if has_ended:
            self.records = []
            self.count_restart()

    def _ranked(self) -> Array:
        """Under constraints, a tolerance that shrinks lets the population follow a thin feasible set."""
        if not self.island.is_constrained:
            return self.scores[:, 0].argsort(kind="stable")
        violations = np.sort(self.scores[:, 1])
        if self.tolerance == math.inf or violations[len(violations) // 3] <= self.tolerance:
            self.tolerance = min(0.9 * self.tolerance, float(violations[len(violations) // 2]))
        return in_order(self.scores, self.tolerance)

    def _update(self, order: Array) -> None:
        own, normals = self.distribution, self.normals[order]
        with one_thread() if own.is_large else nullcontext():
            own.update(normals, own.steps(normals), self._stretch())
        if own.updates % own.lag == 0:  # wider steps would only fold over the bounds
            own.sigma *= min(1.0, WIDEST / own.deviations.max())
        self.waiting = self.waiting[:0]

    def _has_ended(self, energies: Array) -> bool:
        own, records = self.distribution, self.records
        if len(records) == 1 and not self.spread and len(finite := energies[np.isfinite(energies)]):
            self.spread = float(np.ptp(finite))
        window = 10 + 30 * self.box.size // own.population
        if len(records) < window or len(records) % 4:
            return not 1e-300 < own.sigma < 1e30
        latest, deviation = records[-window:], own.deviations.max()
        if max(latest) == math.inf:
            return min(latest) == math.inf
        # There is no point in the last digits of a minimum that is worse than one already known.
        violation, known = self.record
        behind = 0.0 if violation or self.island.is_constrained else min(latest) - known
        is_flat = max(latest) - min(latest) <= max(
            1e-12 * abs(latest[-1]), 1e-18 * self.spread, 1e-3 * bool(self.island.problem.objectives), 1e-2 * behind
        )
        patience = max(100 + 30 * self.box.size // own.population, len(records) // 5)
        is_stuck = len(records) > patience + window and np.median(latest) >= np.median(
            records[-patience - window : -patience]
        )
        return bool(
            is_flat or (is_stuck and not 0 < self.tolerance < math.inf) or own.is_degenerate or not deviation > 1e-14
        )

    def describe(self, report: Report) -> None:
        own = self.distribution
        report.levels = {
            "schedule/step_size": float(own.deviations.max()) if self.generations >= 0 else math.nan,
            "schedule/axis_ratio": float(own.lengths.max() / own.lengths.min()),
            "schedule/population": own.population,
            "rates/restarts": self.restarts,
        }
