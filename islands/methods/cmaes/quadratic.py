"""A quadratic model of the latest evaluations, which ranks candidates when it has proved able to (Hansen, 2019)."""

from typing import ClassVar

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.state import Stateful
from ..numerics import one_thread
from .distribution import Distribution

TRUSTED_CORRELATION = 0.85


class QuadraticModel(Stateful):
    """It is linear at first, and gains squares and then products as the points suffice."""

    stored: ClassVar = {name: name for name in ("points", "energies", "centre", "basis", "coefficients")}

    def __init__(self, size: int) -> None:
        self.size, self.pairs = size, np.triu_indices(size, 1)
        self.term_counts = size + 1, 2 * size + 1, 2 * size + 1 + len(self.pairs[0])
        self.points, self.energies = np.zeros((0, size)), np.zeros(0)
        self.centre, self.basis, self.coefficients = np.zeros(size), np.eye(size), np.zeros(0)

    @property
    def is_fitted(self) -> bool:
        return len(self.coefficients) > 0

    def add(self, points: Array, energies: Array, distribution: Distribution) -> None:
        usable, most = np.isfinite(energies), max(distribution.population, 2 * self.term_counts[-1])
        self.points = np.concatenate([self.points, points[usable]])[-most:]
        self.energies = np.concatenate([self.energies, energies[usable]])[-most:]
        terms = max((count for count in self.term_counts if len(self.points) >= 1.1 * count), default=0)
        if not terms:
            return
        best = self.energies.argsort(kind="stable")[: max(terms + 1, int(0.75 * len(self.points)))]
        self.centre, self.basis = (
            distribution.mean.copy(),
            distribution.whitened(np.eye(self.size)) / distribution.sigma,
        )
        weights, energies = np.linspace(20, 1, len(best)), self.energies[best] - self.energies[best[0]]
        with one_thread(), np.errstate(all="ignore"):
            design = self._terms(self.points[best], terms) * weights[:, None]
            design /= (norms := np.sqrt((design * design).sum(axis=0)) + 1e-300)
            normal = design.T @ design + 1e-13 * np.eye(terms)
            found = np.linalg.solve(normal, design.T @ (weights * energies)) / norms
        self.coefficients = found if np.isfinite(found).all() else np.zeros(0)

    def _terms(self, points: Array, count: int) -> Array:
        z = (points - self.centre) @ self.basis
        products = z[:, self.pairs[0]] * z[:, self.pairs[1]] if count > self.term_counts[1] else z[:, :0]
        return np.concatenate([np.ones((len(z), 1)), z, z * z, products], axis=1)[:, :count]

    def predict(self, points: Array) -> Array:
        return (self._terms(points, len(self.coefficients)) * self.coefficients).sum(axis=1)

    def is_trusted(self, count: int) -> bool:
        """Whether it orders the latest points nearly as the objective does, by Kendall's tau."""
        if not self.is_fitted or len(self.points) < 3:
            return False
        true, guessed = self.energies[-count:], self.predict(self.points[-count:])
        agreement = np.sign(true[:, None] - true) * np.sign(guessed[:, None] - guessed)
        return bool(agreement.sum() >= TRUSTED_CORRELATION * len(true) * (len(true) - 1))

    def minimum(self) -> Array | None:
        """Where its slope is zero, if it has squares."""
        size, found = self.size, self.coefficients
        if len(found) < self.term_counts[1]:
            return None
        curvature = np.zeros((size, size))
        if len(found) > self.term_counts[1]:
            curvature[self.pairs] = found[2 * size + 1 :]
        curvature += curvature.T + np.diag(2 * found[size + 1 : 2 * size + 1])
        values, axes = np.linalg.eigh(curvature)
        if not abs(values).max() > 0:
            return None
        # Where it curves downwards, the size of the curvature still gives a step downhill.
        step = axes @ (found[1 : size + 1] @ axes / np.maximum(abs(values), 1e-12 * abs(values).max()))
        return self.centre - np.linalg.solve(self.basis.T, step)
