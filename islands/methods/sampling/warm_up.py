"""The warm-up: in growing rounds, all the ladders' visits set the rungs and fit their references."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.special import erfinv

from ...operators.genes import REAL
from ...operators.metropolis.exchange import evenly_spaced
from ...operators.metropolis.real_moves import MOST_CORRELATED
from ...operators.runtime.compiling import Array
from ...operators.runtime.state import Stateful
from ...problems.base import Problem
from ..numerics import generator_from, one_thread
from .island import FIRST_DRAWS, is_guided
from .reference import Cloud, Component, fit, packed, whole_box, with_modes, with_wider_tails
from .settings import MOST_RUNGS, Observations, Rungs, SamplingSettings

BARRIER_PER_RUNG = 0.7  # a little over half of the swaps are then rejected
FITS_IN_A_ROUND, FITS_AT_THE_END = 6, 16  # the other rungs borrow from these
KEPT_VALUES = 2**22


class WarmUp(Stateful):
    """A rung's *place* is ln(β + offset), in which rungs are about evenly spaced and the prior has a place too."""

    stored: ClassVar = {
        name: name
        for name in ("betas", "offset", "rejections", "scans", "jumps", "genes", "energies", "visited", "peaks")
    }

    def __init__(self, settings: SamplingSettings, problem: Problem, rng: Array) -> None:
        self.settings, self.space, self.rng, self.is_guided = settings, problem.space, rng, is_guided(problem)
        self.betas, self.offset = np.ones(1), 1.0
        self.rejections, self.scans, self.jumps = np.zeros(0), 0, np.zeros((1, 2))
        self.genes = np.zeros((0, self.space.size * self.is_guided))
        self.energies, self.visited = np.zeros(0), np.zeros(0)  # with the β of each visit
        self.peaks: list[dict[str, Any]] = []  # the components that the local searches found

    @property
    def jump_rates(self) -> Array:
        return (self.jumps[:, 1] + 0.1) / (self.jumps[:, 0] + 1)

    def observe(self, seen: Sequence[Observations], keeps_visits: bool) -> None:
        self.rejections = self.rejections + sum(own.rejections for own in seen)
        self.scans, self.jumps = (
            self.scans + sum(len(own.scans) for own in seen),
            self.jumps + sum(o.jumps for o in seen),
        )
        if self.is_guided and keeps_visits:
            columns = zip((self.genes, self.energies, self.visited), *(own.visits for own in seen), strict=True)
            self._keep(*map(np.concatenate, columns))

    def _keep(self, genes: Array, energies: Array, betas: Array) -> None:
        chosen = np.flatnonzero(energies < math.inf)
        if len(chosen) > min(KEPT_VALUES // self.space.size, 20_000 + 4000 * self.space.size):
            chosen = chosen[generator_from(self.rng).random(len(chosen)) < 0.6]
        self.genes, self.energies, self.visited = genes[chosen], energies[chosen], betas[chosen]

    def first_rungs(self, seen: Sequence[Observations], affordable: int) -> Rungs:
        """The energies under the prior show how hot the ladder must begin."""
        self.peaks = [peak._asdict() for own in seen for peak in own.peaks]
        energies = np.concatenate([own.scans.ravel() for own in seen])
        finite = energies[energies < math.inf]
        self.offset = 1 / max(1.0, float(np.ptp(np.quantile(finite, [0.1, 0.6]))) if len(finite) else 1.0)
        barrier = math.log1p(1 / self.offset) * math.sqrt(self.space.size / (2 * math.pi))  # as for a Gaussian
        places = np.linspace(math.log(self.offset), math.log1p(self.offset), self._count(barrier, affordable))
        sources = np.linspace(0, FIRST_DRAWS - 1, len(places)).round().astype(int) * (len(places) > 1)
        return self._rungs(places, sources, np.full(len(places), 0.1), True)

    def next_rungs(self, affordable: int, is_last: bool) -> Rungs:
        old = places = self._places(self.betas)
        if len(old) > 1 and self.scans:
            # Rejection saturates, so it is turned back into a distance between normal distributions of energy.
            barriers = math.sqrt(math.pi) / 2 * erfinv(np.minimum(self.rejections / self.scans, 0.98))
            places = evenly_spaced(old, barriers, self._count(barriers.sum(), affordable))
        sources = abs(places[:, None] - old).argmin(axis=1)
        return self._rungs(places, sources, self.jump_rates[np.maximum(sources, len(old) > 1)], not is_last)

    def _count(self, barrier: float, affordable: int) -> int:
        return self.settings.replicas or max(2, min(1 + math.ceil(barrier / BARRIER_PER_RUNG), affordable, MOST_RUNGS))

    def _places(self, betas: Array) -> Array:
        return np.log(betas + self.offset)

    def _rungs(self, places: Array, sources: Array, jump_rates: Array, goes_on: bool) -> Rungs:
        count = len(places)
        self.betas = np.append(np.maximum(np.exp(places[:-1]) - self.offset, 1e-300), 1.0)
        self.betas[0] *= count == 1
        with one_thread():
            references = packed(*self._fits(FITS_IN_A_ROUND if goes_on else FITS_AT_THE_END))
        self.rejections, self.scans, self.jumps = np.zeros(count - 1), 0, np.zeros((count, 2))
        recent = slice(len(self.genes) // 4 if goes_on else len(self.genes), None)
        self.genes, self.energies, self.visited = self.genes[recent], self.energies[recent], self.visited[recent]
        # The better the cold rung's reference, the less it needs the ladder, and the more of the calls it gets.
        turns = count * (0.7 if goes_on else np.clip(6 * jump_rates[-1], 0.5, 4)) if self.is_guided else 1
        shares = np.clip(0.15 + 1.1 * jump_rates, 0.2, 0.9)
        return Rungs(self.betas.copy(), sources, references, shares, math.ceil(turns), goes_on)

    def _fits(self, most: int) -> tuple[list[list[Component]], Array]:
        """Each rung's mixture, and the spreads of its genes."""
        count, size = len(self.betas), self.genes.shape[1]
        has_mixtures = 0 < size <= MOST_CORRELATED
        mixtures, spreads = [whole_box(size) if has_mixtures else []] * count, np.full((count, size), 0.3)
        if len(self.genes) < 10:
            for rung in range(count > 1, count) if self.peaks else ():
                mixtures[rung] = with_modes(mixtures[rung], self._peaks_at(self.betas[rung]))
            return mixtures, spreads
        points, moving = self._points(), np.arange(count > 1, count)
        everything = self._cloud(points, np.arange(len(points)))
        fitted = moving[np.unique(np.linspace(len(moving) - 1, 0, most).round().astype(int))]
        nearest, hotter = fitted[abs(moving[:, None] - fitted).argmin(axis=1)], list[Component]()
        wider = hotter
        for rung, colder in zip(fitted, [*fitted[1:], count - 1], strict=True):
            cloud, beta = self._cloud(points, self._visits_near(rung)), self.betas[rung]
            own = with_modes(fit(cloud, everything, beta), hotter + self._peaks_at(beta)) if has_mixtures else []
            hotter = [part.cooled(beta, self.betas[colder]) for part in own]
            own, wider = with_wider_tails(own, wider), own
            for other in moving[nearest == rung]:
                mixtures[other] = [part.cooled(beta + self.offset, self.betas[other] + self.offset) for part in own]
                spreads[other] = cloud.points.std(axis=0) + 1e-12
        return mixtures, spreads

    def _peaks_at(self, beta: float) -> list[Component]:
        """Those that are still narrow there."""
        peaks = [Component(**own).cooled(1.0, beta) for own in self.peaks]
        return [own for own in peaks if np.median(own.factor.diagonal()) < 0.3]

    def _points(self) -> Array:
        low, high, kinds = self.space.gene_bounds.T
        is_whole = (kinds != REAL) | (low == high)
        offsets = generator_from(self.rng).random(self.genes.shape) * is_whole if is_whole.any() else 0.0
        return (self.genes - low + offsets) / (high - low + is_whole)

    def _visits_near(self, rung: int) -> Array:
        """Those at about its β, and as many from further off as a fit needs."""
        places, size = self._places(self.betas), self.space.size
        distances = abs(self._places(self.visited) - places[rung])
        reach = abs(places[rung] - places[rung - 1]) / 2
        reach = max(reach * (rung < len(places) - 1), np.sort(distances)[: 60 + 20 * size][-1])
        chosen = np.flatnonzero(distances <= reach)
        return chosen[:: len(chosen) // (3000 + 300 * size) + 1]

    def _cloud(self, points: Array, chosen: Array) -> Cloud:
        """A state that was held for several steps is one point, which its energy and a gene tell from the others."""
        keys = self.energies[chosen] + 1j * points[chosen, 0]
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        order = first.argsort()
        return Cloud(points[chosen[first[order]]], self.energies[chosen[first[order]]], counts[order])
