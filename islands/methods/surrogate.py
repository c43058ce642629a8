"""For a few hundred evaluations: a Gaussian process, fitted to those so far, chooses among many candidates."""

import math
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from ..operators.runtime.compiling import Array
from .base import Draft, GroupSettings, batch_for_parallel
from .catalogue import Catalogue
from .island import Island, IslandContext
from .messages import EpochStart, Report
from .numerics import in_order, one_thread, require_numbers
from .population import Batch, PopulationIsland
from .restarted import RestartedMethod, RestartedStrategy

MODELLED, CANDIDATES = 120, 400  # the best points that the model is fitted to, and those that it chooses among
STALL = 150  # evaluations without a gain, after which it has converged


class SurrogateSettings(GroupSettings):
    population: Annotated[int, Field(ge=1, le=10_000)] | None = None


class SurrogateMethod(RestartedMethod[SurrogateSettings]):
    Settings = SurrogateSettings
    own_seconds = 5e-3

    def resolve(self, sized: SurrogateSettings, catalogue: Catalogue, horizon: int) -> Draft:
        require_numbers("surrogate", catalogue.problem, 200)
        population = sized.population or batch_for_parallel(sized)
        return self.draft(sized.model_copy(update={"population": population}), population, catalogue.problem, horizon)

    def island(self, settings: SurrogateSettings, context: IslandContext) -> Island:
        return PopulationIsland(context, settings.epoch or 1, partial(ModelGuided, settings.population or 1))


class ModelGuided(RestartedStrategy):
    patience = STALL
    stored: ClassVar = {**RestartedStrategy.stored, "points": "points", "scores": "scores", "scales": "scales"}

    def __init__(self, population: int, island: PopulationIsland) -> None:
        super().__init__(island)
        self.population, size = population, self.box.size
        self.points, self.scores = np.zeros((0, size)), np.zeros((0, 2))  # best first
        self.scales = np.zeros(size + 1)  # logarithms: of each variable's weight in distances, and of the noise

    def ask(self) -> Batch:
        if batch := self.warm_batch():
            return batch
        size, rng = self.box.size, self.generator
        if len(self.points) < 4 + size or self.scores[1, 0] == math.inf:
            count = max(self.population, 4 + size - len(self.points))
            return Batch.of(
                self.box.genes((rng.random((count, size)).argsort(axis=0) + rng.random((count, size))) / count)
            )
        with one_thread():
            return Batch.of(self.box.genes(self._choose(self._candidates())))

    def _candidates(self) -> Array:
        """Changes of every size to a few variables of the best points, and mixtures of those points."""
        rng, size, count = self.generator, self.box.size, max(CANDIDATES, 10 * self.population)
        leaders = self.points[(min(len(self.points), 12) * rng.random((3, count)) ** [[4], [1], [1]]).astype(int)]
        changed = rng.random((count, size)) < np.maximum(1 / size, rng.random((count, 1)) ** 2)
        changed[np.arange(count), rng.integers(size, size=count)] = True
        widths = np.maximum(10 ** rng.uniform(-2.5, -0.3, (count, 1)), 0.7 * self.box.is_whole / self.box.width)
        steps = widths * rng.standard_normal((count, size))
        steps = np.where(rng.random((count, 1)) < 0.3, 0.1 * steps + 0.7 * (leaders[1] - leaders[2]), steps)
        moved = np.where(self.box.is_category, rng.random((count, size)), leaders[0] + steps)
        return np.unique(self.box.points(self.box.genes(np.where(changed, moved, leaders[0]))), axis=0)

    def _features(self, points: Array) -> tuple[Array, Array]:
        """A choice becomes a column for each option in use. Also gives the variable of each column."""
        columns, owners = [points[:, ~self.box.is_category]], [np.flatnonzero(~self.box.is_category)]
        for gene in np.flatnonzero(self.box.is_category):
            options = np.unique(self.points[:, gene])
            columns.append(0.35 * (points[:, gene, None] == options))
            owners.append(np.full(len(options), gene))
        return np.concatenate(columns, axis=1), np.concatenate(owners)

    def _targets(self) -> Array:
        """The energies, with large ones pulled in; ranks where some are infeasible or failed."""
        energies = self.scores[:, 0] - self.scores[0, 0]
        if self.scores[:, 1].any() or not np.isfinite(energies).all():
            targets = np.sqrt(np.arange(len(energies)))
        else:
            targets = np.log1p(energies / (np.median(energies) or 1.0))
        return (targets - targets.mean()) / (targets.std() or 1.0)

    def _choose(self, candidates: Array) -> Array:
        from scipy.linalg import cho_solve, solve_triangular

        rng, targets, (known, owners) = self.generator, self._targets(), self._features(self.points)
        reach = math.sqrt(known.var(axis=0).sum()) * 3 or 1.0

        def fit(scales: Array) -> tuple[float, Array, Array]:
            scaled = known * np.exp(scales[owners]) / reach
            lower = np.linalg.cholesky(
                _matern(scaled, scaled) + (1e-7 + 1e-4 * math.exp(3 * scales[-1])) * np.eye(len(known))
            )
            size = targets @ cho_solve((lower, True), targets, check_finite=False) + 1e-300
            return (
                len(known) / 2 * math.log(size) + np.log(lower.diagonal()).sum() + (scales**2).sum() / 3,
                scales,
                lower,
            )

        # The fit improves a little with each choice, which costs far less than fitting it afresh.
        best = fit(self.scales)
        for _ in range(min(20, 3 + self.population)):
            step = rng.normal(0, 0.5, len(self.scales)) * (rng.random(len(self.scales)) < 0.25) + rng.normal(0, 0.1)
            best = min(best, fit((best[1] + step).clip(-3, 3)), key=lambda found: found[0])
        _, self.scales, lower = best
        weights = np.exp(self.scales[owners]) / reach
        scaled = self._features(candidates)[0] * weights
        near = _matern(known * weights, scaled)
        shared, whitened = solve_triangular(lower, near, lower=True), solve_triangular(lower, targets, lower=True)
        means, variances = whitened @ shared, np.maximum(1 - (shared * shared).sum(axis=0), 0) * (whitened**2).mean()
        chosen = []
        means[(near > 1 - 1e-12).any(axis=0) & (not self.island.problem.noisy)] = 1e9
        for _ in range(self.population):
            chosen.append(int((means - rng.choice([0.0, 0.5, 1.0, 2.0]) * np.sqrt(variances)).argmin()))
            variances *= 1 - _matern(scaled[chosen[-1:]], scaled)[0] ** 50  # its neighbours will tell less
            means[chosen[-1]] = 1e9
        return candidates[chosen]

    def tell(self, batch: Batch) -> None:
        self.generations += 1
        self.fruitless = 0 if list(self.record) < self.last_record else self.fruitless + len(batch.genes)
        self.last_record = list(self.record)
        self._add(batch.genes, batch.scores)

    def _add(self, genes: Array, scores: Array) -> None:
        points, scores = np.concatenate([self.points, self.box.points(genes)]), np.concatenate([self.scores, scores])
        kept = in_order(scores)[:MODELLED]
        self.points, self.scores = points[kept], scores[kept]

    def begin(self, start: EpochStart) -> int:
        for genes, energy, violation, _ in start.immigrants:
            if not (self.points == self.box.points(genes)).all(axis=1).any():
                self._add(genes[None], np.array([[energy, violation]]))
        return super().begin(start)

    def describe(self, report: Report) -> None:
        report.levels = {"schedule/model_noise": 1e-4 * math.exp(3 * self.scales[-1])}


def _matern(first: Array, second: Array) -> Array:
    from scipy.spatial.distance import cdist

    distances = math.sqrt(5) * cdist(first, second)
    return (1 + distances + distances**2 / 3) * np.exp(-distances)
