"""The search distribution of active CMA-ES (Hansen, "The CMA Evolution Strategy: A Tutorial", 2016)."""

import math
from typing import ClassVar

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.state import State, Stateful
from ..numerics import one_thread

WORST_CONDITION = 1e14
THREADED_SIZE = 2**18  # products with fewer multiplications run on one thread anyway


class Distribution(Stateful):
    """A candidate is mean + sigma · step. The diagonal form keeps only the variances, and learns them faster."""

    stored: ClassVar = {
        name: name
        for name in ("population", "mean", "sigma", "covariance", "axes", "lengths", "path", "sigma_path", "updates")
    }

    def __init__(self, mean: Array, sigma: float, population: int, is_diagonal: bool) -> None:
        size = len(mean)
        self.mean, self.sigma, self.population, self.is_diagonal = mean.copy(), sigma, population, is_diagonal
        self.covariance = np.ones(size) if is_diagonal else np.eye(size)
        self.axes, self.lengths = np.eye(0 if is_diagonal else size), np.ones(size)
        self.path, self.sigma_path, self.updates = np.zeros(size), np.zeros(size), 0
        self._set_rates()

    def _set_rates(self) -> None:
        size = len(self.mean)
        raw = math.log((self.population + 1) / 2) - np.log(np.arange(1, self.population + 1))
        self.parents = self.population // 2
        good, bad = raw[: self.parents], raw[self.parents :]
        self.mass = mass = good.sum() ** 2 / (good**2).sum()
        speed_up = (size + 2) / 3 if self.is_diagonal else 1
        self.rank_one = min(0.5, speed_up * 2 / ((size + 1.3) ** 2 + mass))
        self.rank_mu = min(1 - self.rank_one, speed_up * 2 * (mass - 1.75 + 1 / mass) / ((size + 2) ** 2 + mass))
        self.path_rate = (4 + mass / size) / (size + 4 + 2 * mass / size)
        self.sigma_rate = (mass + 2) / (size + mass + 3)
        self.damping = 1 + 2 * max(0, math.sqrt((mass - 1) / (size + 1)) - 1) + self.sigma_rate
        keeps_definite = (1 - self.rank_one - self.rank_mu) / (size * self.rank_mu)
        negative = min(
            1 + self.rank_one / self.rank_mu, 1 + 2 * bad.sum() ** 2 / (bad**2).sum() / (mass + 2), keeps_definite
        )
        self.weights = np.concatenate([good / good.sum(), negative * bad / abs(bad.sum())])
        self.decay = 1 - self.rank_one - self.rank_mu * float(self.weights.sum())
        self.usual_length = math.sqrt(size) * (1 - 1 / (4 * size) + 1 / (21 * size**2))
        self.lag = max(1, int(0.5 / (size * (self.rank_one + self.rank_mu))), size // 8)  # between decompositions
        self.is_large = size * size * self.population > THREADED_SIZE

    @property
    def deviations(self) -> Array:
        return self.sigma * np.sqrt(self.covariance if self.is_diagonal else self.covariance.diagonal())

    @property
    def is_degenerate(self) -> bool:
        return not self.lengths.max() < math.sqrt(WORST_CONDITION) * self.lengths.min()

    def steps(self, normals: Array) -> Array:
        return normals * self.lengths if self.is_diagonal else (normals * self.lengths) @ self.axes.T

    def whitened(self, steps: Array) -> Array:
        """The inverse of `steps`."""
        return (steps if self.is_diagonal else steps @ self.axes) / self.lengths

    def update(self, normals: Array, steps: Array, stretch: Array | float = 1.0) -> None:
        """Both are sorted, best first. `stretch` is the factor by which each variable's steps were enlarged."""
        size, good = len(self.mean), self.weights[: self.parents]
        step, normal = good @ steps[: self.parents], good @ normals[: self.parents]
        self.mean = self.mean + self.sigma * stretch * step
        self.updates += 1
        rate, normal = self.sigma_rate, normal if self.is_diagonal else self.axes @ normal
        self.sigma_path = (1 - rate) * self.sigma_path + math.sqrt(rate * (2 - rate) * self.mass) * normal
        length = math.sqrt(self.sigma_path @ self.sigma_path)
        is_steady = length**2 / (1 - (1 - rate) ** (2 * self.updates)) < size * (2 + 4 / (size + 1))
        variance = self.path_rate * (2 - self.path_rate)
        self.path = (1 - self.path_rate) * self.path + is_steady * math.sqrt(variance * self.mass) * step
        weights, worst = self.rank_mu * self.weights, normals[self.parents :]
        weights[self.parents :] *= size / ((worst * worst).sum(axis=1) + 1e-300)
        self.covariance *= self.decay + (not is_steady) * self.rank_one * variance
        if self.is_diagonal:
            self.covariance += self.rank_one * self.path**2 + weights @ steps**2
            self.lengths = np.sqrt(self.covariance)
        else:
            self.covariance += (self.rank_one * self.path)[:, None] * self.path + (steps.T * weights) @ steps
            if self.updates % self.lag == 0:
                self._decompose()
        self.sigma *= math.exp(min(1.0, rate / self.damping * (length / self.usual_length - 1)))

    def _decompose(self) -> None:
        with one_thread():
            variances, self.axes = np.linalg.eigh(self.covariance)
        self.lengths = np.sqrt(np.maximum(variances, variances[-1] * 1e-20))

    def restore(self, state: State) -> None:
        super().restore(state)
        self._set_rates()
