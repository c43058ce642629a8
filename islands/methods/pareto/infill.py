"""Children made from all the best solutions so far, which fill a front's gaps sooner than a population can."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import cdist

from ...operators.runtime.compiling import Array
from ...operators.runtime.state import Stateful
from ...operators.spaces import Space
from ..numerics import UnitBox, generator_from, one_thread
from .front import evenly, non_dominated, normalised

KINDS = ("bred", "between", "beside", "one_gene")  # the first are the GA's own children, which it leaves as they are
LEAST_SHARES = np.array([0.25, 0.05, 0.03, 0.12])
MEMORY = 0.85  # of the gains, from one generation to the next
MOST_KEPT, CHOICES = 4000, 6  # solutions; pairs that compete for each child
MOST_SEEN, MOST_FOR_PLANES, SCREENED = 1500, 50, 4  # points; genes; candidates for each child

_distances = partial(cdist, metric="sqeuclidean")


class Infill(Stateful):
    """Each kind's share of the children follows how far its latest ones have pushed the front."""

    stored: ClassVar = {name: name for name in ("points", "values", "tries", "kinds", "gains", "uses", "seen")}

    def __init__(self, space: Space, objectives: int, rng: Array) -> None:
        self.box, self.rng = UnitBox(space), rng
        self.points, self.values, self.tries = np.zeros((0, self.box.size)), np.zeros((0, objectives)), np.zeros(0)
        self.seen = np.zeros((0, self.box.size + objectives))  # the latest points, with their values
        self.kinds, self.gains, self.uses = np.zeros(0, np.int64), np.zeros(len(KINDS)), np.zeros(len(KINDS))

    @property
    def shares(self) -> Array:
        rates = (self.gains / (self.uses + 1e-9)) ** 2 + 1e-300
        return LEAST_SHARES + (1 - LEAST_SHARES.sum()) * rates / rates.sum()

    def levels(self) -> dict[str, float]:
        return {f"rates/infill/{kind}": share for kind, share in zip(KINDS, self.shares.tolist(), strict=True)}

    def replace_some(self, children: Array) -> Array:
        """Returns which it has replaced."""
        rng, count = generator_from(self.rng), len(children)
        self.kinds = rng.choice(len(KINDS), count, p=self.shares) * bool(len(self.points))
        makers: list[Callable[..., Array]] = [partial(self._likeliest, own) for own in (self._between, self._beside)]
        if len(self.points) < 3:
            self.kinds[self.kinds > 0] = KINDS.index("one_gene")
        for kind, make in enumerate([*makers, self._one_gene], 1):
            if (rows := self.kinds == kind).any():
                children[rows] = self.box.genes(make(int(rows.sum()), rng))
        return self.kinds > 0

    def _likeliest(self, make: Callable[..., Array], count: int, rng: np.random.Generator) -> Array:
        """Of several times as many, those that a plane through the nearest points seen expects most from."""
        genes, tries = self.box.size, self.tries.copy()
        if genes > MOST_FOR_PLANES or len(self.seen) <= (needed := 2 * genes + 8):
            return make(count, rng)
        points = np.vstack([make(count, rng) for _ in range(SCREENED)]).clip(0, 1)
        self.tries, distances = tries + (self.tries - tries) / SCREENED, _distances(points, self.seen[:, :genes])
        nearest = np.argpartition(distances, needed, axis=1)[:, :needed]
        near, distances = self.seen[nearest], np.take_along_axis(distances, nearest, 1)[..., None]
        typical = distances.mean(axis=1, keepdims=True) + 1e-200
        weights, offsets = 1 / np.sqrt(distances / typical + 0.05), (near[..., :genes] - points[:, None]) / typical**0.5
        design = np.concatenate([weights, weights * offsets], axis=2)
        with one_thread():
            products = design.mT @ design + np.diag([0.0] + [1e-3] * genes)
            expected = np.linalg.solve(products, design.mT @ (weights * near[..., genes:]))[:, 0]
        return points[np.argsort(-self._gains(expected), kind="stable")[:count]]

    def _pairs(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Neighbours on the front with much room between them. A gap that stays open is tried less and less."""
        scaled, first = normalised(self.values), rng.integers(len(self.values), size=CHOICES * count)
        reach = min(len(scaled) - 1, 3 * scaled.shape[1] - 4)
        nearest = np.argpartition(_distances(scaled[first], scaled), reach, axis=1)[:, : reach + 1]
        second = nearest[np.arange(len(first)), rng.integers(reach + 1, size=len(first))]
        room = _distances((scaled[first] + scaled[second]) / 2, scaled).min(axis=1)
        chosen = np.argsort(-room / (1 + np.minimum(self.tries[first], self.tries[second])) ** 2, kind="stable")[:count]
        self.tries[first[chosen]] += 1
        self.tries[second[chosen]] += 1
        return first[chosen], second[chosen]

    def _between(self, count: int, rng: np.random.Generator) -> Array:
        first, second = self.points[np.array(self._pairs(count, rng))]
        return first + rng.uniform(0.3, 0.7, (count, 1)) * (second - first)

    def _beside(self, count: int, rng: np.random.Generator) -> Array:
        """Beyond one of a pair, or beyond an end of the front."""
        first, second = self._pairs(count, rng)
        ends = self.values.argmin(axis=0)[rng.integers(self.values.shape[1], size=count)]
        is_end, scaled = rng.random(count) < 0.3, normalised(self.values)
        behind = np.argsort(_distances(scaled[ends], scaled), axis=1, kind="stable")[:, 1:12]
        first = self.points[np.where(is_end, ends, first)]
        second = self.points[
            np.where(is_end, behind[np.arange(count), rng.integers(behind.shape[1], size=count)], second)
        ]
        return first + rng.uniform(0.2, 1.5, (count, 1)) * (first - second)

    def _one_gene(self, count: int, rng: np.random.Generator) -> Array:
        """It goes to a bound, to anywhere, or by a step of any size. That finds the parts of a front that were lost."""
        points, rows = self.points[rng.integers(len(self.points), size=count)], np.arange(count)
        genes, way = rng.integers(self.box.size, size=count), rng.random(count)
        stepped = points[rows, genes] + 10 ** rng.uniform(-3, -0.5, count) * rng.standard_normal(count)
        anywhere = np.where(way < 0.15, rng.integers(2, size=count), rng.beta(0.6, 0.6, count))
        points[rows, genes] = np.where(way < 0.5, anywhere, stepped)
        return points

    def add(self, genes: Array, values: Array, is_usable: Array, are_children: bool) -> None:
        if are_children and len(self.kinds) == len(genes) and len(self.values):
            gains = self._gains(values[is_usable]).clip(0, 0.1)
            self.gains = MEMORY * self.gains + np.bincount(self.kinds[is_usable], gains, len(KINDS))
            self.uses = MEMORY * self.uses + np.bincount(self.kinds, minlength=len(KINDS))
        scored = np.hstack([self.box.points(genes), values])[np.isfinite(values[:, 0])]
        self.seen = np.vstack([self.seen, scored])[-MOST_SEEN:]
        points, values = (
            np.vstack([self.points, self.box.points(genes[is_usable])]),
            np.vstack([self.values, values[is_usable]]),
        )
        kept = non_dominated(values) if len(values) else np.zeros(0, np.int64)
        if len(kept) > MOST_KEPT:
            kept = kept[evenly(values[kept], MOST_KEPT * 2 // 3)]
        self.points, self.values = points[kept], values[kept]
        self.tries = np.append(self.tries, np.zeros(is_usable.sum()))[kept]

    def _gains(self, values: Array) -> Array:
        """The least by which the front would have to improve everywhere to match each one."""
        ranges = np.maximum(np.ptp(self.values, axis=0), 1e-6 * abs(self.values).max(axis=0) + 1e-100)
        pairs = zip((values / ranges).T, (self.values / ranges).T, strict=True)
        return np.max([column - own[:, None] for own, column in pairs], axis=0).min(axis=1)
