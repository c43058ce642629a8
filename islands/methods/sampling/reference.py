"""Fitting a mixture to each rung's visits, in the unit box. A poor fit costs only speed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import polygamma

from ...operators.metropolis.reference_moves import References, degrees_of_freedom
from ...operators.runtime.compiling import Array

MOST_FOR_QUADRATIC = 40  # genes; that fit costs their sixth power
MOST_COMPONENTS = 32
STEPS_PER_DRAW = 5  # about as many distinct points are worth one independent draw
FEWEST_POINTS = 5  # in a cluster
PRIOR_PRECISION = 12.0  # of a uniform gene
EXACT_RESIDUAL, USEFUL_FIT = 0.25, 0.5  # a quadratic's squared error in log density; the share that it explains


class Component(NamedTuple):
    share: float
    mean: Array
    factor: Array  # the lower Cholesky factor of its covariance
    log_mass: float | None = None  # known if it comes from a quadratic, which holds at any temperature
    lowest: float = 0.0  # that quadratic's least energy

    def distances(self, points: Array) -> Array:
        """Squared, in its own standard deviations."""
        return (((points - self.mean) @ np.linalg.inv(self.factor).T) ** 2).sum(axis=1)

    def log_density(self, points: Array) -> Array:
        return math.log(self.share) - np.log(self.factor.diagonal()).sum() - self.distances(points) / 2

    def cooled(self, old: float, new: float) -> "Component":
        """As it would be at another β, if the energy is quadratic."""
        change = (old - new) * self.lowest + len(self.mean) / 2 * math.log(old / new)
        log_mass = None if self.log_mass is None else self.log_mass + change
        return self._replace(factor=self.factor * math.sqrt(old / new), log_mass=log_mass)


class Cloud(NamedTuple):
    """Distinct points in the order of their visits, and how often each was held."""

    points: Array
    energies: Array
    counts: Array

    def part(self, chosen: Array) -> "Cloud":
        return Cloud(self.points[chosen], self.energies[chosen], self.counts[chosen])

    def moments(self, share: float = 1.0, parent: Component | None = None) -> Component:
        """With few points for its size, the covariance is shrunk towards its diagonal.

        It keeps a parent's spread in the directions where it differs from that by no more than chance would.
        """
        (count, genes), weights = self.points.shape, self.counts / self.counts.sum()
        offsets = self.points - (mean := weights @ self.points)
        covariance = (offsets.T * weights) @ offsets
        ridge = np.maximum(covariance.diagonal(), 1e-26) * (1e-10 + min(1.0, genes / count) ** 4)
        factor = np.linalg.cholesky(covariance * (1 + genes / count) + np.diag(ridge))
        if parent:
            axes, sizes, _ = np.linalg.svd(np.linalg.solve(parent.factor, factor))
            sizes[abs(np.log(sizes)) < min(0.7, math.sqrt(STEPS_PER_DRAW * genes / count))] = 1.0
            factor = _triangular(parent.factor @ axes * sizes)
        return Component(share, mean, factor)


def _triangular(root: Array) -> Array:
    """The Cholesky factor of root · rootᵀ, without the loss of digits from forming that."""
    factor = np.linalg.qr(root.T).R.T
    return factor * np.sign(factor.diagonal())


def whole_box(genes: int) -> list[Component]:
    return [Component(1.0, np.full(genes, 0.5), np.eye(genes) / math.sqrt(PRIOR_PRECISION))]


def fit(own: Cloud, everything: Cloud, beta: float) -> list[Component]:
    """Split a rung's points into clusters, largest first, while that describes them better."""
    total, waiting, found = own.counts.sum(), [(own, own.moments())], list[Component]()
    while waiting:
        cloud, moments = waiting.pop(0)
        quadratic, error = quadratic_fit(cloud, moments, everything, beta)
        moments = cloud.moments(moments.share, quadratic) if quadratic else moments
        has_room = len(found) + len(waiting) + 2 <= MOST_COMPONENTS
        if quadratic and error < EXACT_RESIDUAL:
            found.append(quadratic)
        elif has_room and (side := _split(cloud, moments)) is not None:
            waiting += [
                (half, half.moments(half.counts.sum() / total, moments)) for half in map(cloud.part, (side, ~side))
            ]
        else:
            found += [*_by_spread(cloud, moments), *filter(None, [quadratic])]
    if len(found) == 1:
        return found
    found = _with_fitted_shares([*found, own.moments(0.1)], own)
    return [*_for_thin_places(found, own, beta), *found]


def _for_thin_places(parts: list[Component], cloud: Cloud, beta: float) -> list[Component]:
    """Components for the points whose density the mixture underrates most, since chains stick there."""
    logs = np.array([part.log_density(cloud.points) for part in parts])
    excess = -beta * cloud.energies - np.logaddexp.reduce(logs)
    is_thin, nearest = excess > max(np.median(excess) + 1, np.quantile(excess, 0.85)), logs.argmax(axis=0)
    groups = [(cloud.part(is_thin & (nearest == at)), part) for at, part in enumerate(parts)]
    return [own.moments(0.3 * len(own.points) / is_thin.sum(), part) for own, part in groups if len(own.points) >= 10]


def _by_spread(cloud: Cloud, moments: Component) -> list[Component]:
    """One Gaussian, or if the tails are heavy, several of one shape and different sizes."""
    genes = len(moments.mean)
    if np.log(moments.distances(cloud.points) + 1e-9).var() < 1.6 * polygamma(1, genes / 2):
        return [moments]
    for _ in range(3):  # far points count for less, as in a fit of a t distribution
        moments = cloud._replace(counts=cloud.counts / (genes / 3 + moments.distances(cloud.points))).moments(
            moments.share
        )
    sizes = np.sqrt(np.quantile(moments.distances(cloud.points), [0.2, 0.55, 0.85, 0.98]) / genes + 1e-3)
    return [Component(moments.share / len(sizes), moments.mean, size * moments.factor) for size in sizes]


def _with_fitted_shares(parts: list[Component], cloud: Cloud) -> list[Component]:
    """By expectation-maximisation. Each keeps a little, since a mode that was just found has few points."""
    logs = np.array([part._replace(share=1.0).log_density(cloud.points) for part in parts])
    densities, shares = np.exp(logs - logs.max(axis=0)), np.array([part.share for part in parts])
    for _ in range(10):
        shares = shares * (densities @ (cloud.counts / (shares @ densities))) / cloud.counts.sum() + 1e-12
    return [part._replace(share=share + 0.15 / len(parts)) for part, share in zip(parts, shares.tolist(), strict=True)]


def points_for_quadratic(genes: int) -> int:
    return 3 * (genes + 1) * (genes + 2) // 4 + 10


def quadratic_fit(cloud: Cloud, moments: Component, everything: Cloud, beta: float) -> tuple[Component | None, float]:
    """The Gaussian that a regression of the energy gives, and its error. It needs far fewer points than moments do."""
    genes = len(moments.mean)
    terms = (genes + 1) * (genes + 2) // 2
    if genes > MOST_FOR_QUADRATIC or len(everything.points) < (needed := points_for_quadratic(genes)):
        return None, math.inf
    if len(cloud.points) < needed:
        cloud = everything.part(np.argpartition(moments.distances(everything.points), needed - 1)[:needed])
    cloud = cloud.part(np.unique(np.linspace(0, len(cloud.points) - 1, 6 * needed).astype(int)))
    frame, (rows, columns) = cloud.moments(), np.triu_indices(genes)
    whitening = np.linalg.inv(frame.factor)
    white, least = (cloud.points - frame.mean) @ whitening.T, cloud.energies.min()
    design, values = np.column_stack([np.ones(len(white)), white, white[:, rows] * white[:, columns]]), cloud.energies
    values = np.minimum(beta * (values - least), 1e100)
    found = np.linalg.solve(design.T @ design + 1e-8 * np.eye(terms), design.T @ values)
    error = float(((design @ found - values) ** 2).sum() / max(1, len(values) - terms))
    if error > max(EXACT_RESIDUAL, (1 - USEFUL_FIT) * values.var()):
        return None, math.inf
    curvature = np.zeros((genes, genes))
    curvature[rows, columns] = found[genes + 1 :]
    curvature += curvature.T
    # The prior's own precision bounds the directions in which the energy is flat.
    box = PRIOR_PRECISION * frame.factor.T
    sizes, axes = np.linalg.eigh(curvature + box @ frame.factor)
    if sizes[0] <= 1e-9 * sizes[-1]:
        return None, math.inf
    step = axes @ (axes.T @ (box @ (0.5 - frame.mean) - found[1 : genes + 1]) / sizes)
    factor, mean = _triangular(frame.factor @ axes / np.sqrt(sizes)), frame.mean + frame.factor @ step
    if (abs(mean - 0.5) > 0.5 + np.linalg.norm(factor, axis=1)).any():
        return None, math.inf
    lowest = least + (found[0] + found[1 : genes + 1] @ step + step @ curvature @ step / 2) / beta
    return Component(moments.share, mean, factor, np.log(factor.diagonal()).sum() - beta * lowest, lowest), error


def _split(cloud: Cloud, moments: Component) -> Array | None:
    """Which points are on one side: of a clear gap, or else across the cloud's bend."""
    count, genes = cloud.points.shape
    if count < 2 * FEWEST_POINTS:
        return None
    offsets = cloud.points - moments.mean
    scaled = offsets / np.linalg.norm(moments.factor, axis=1)
    views = np.column_stack([scaled, scaled @ np.linalg.eigh(scaled.T @ scaled)[1]])
    ordered = np.sort(views, axis=0)[FEWEST_POINTS - 1 : count - FEWEST_POINTS + 1]
    gaps = np.diff(ordered, axis=0) / (views.std(axis=0) + 1e-9)
    row, view = np.unravel_index(gaps.argmax(), gaps.shape)
    if gaps[row, view] > max(0.4, min(1.2, 60 / count)):
        return views[:, view] <= ordered[row, view]
    if genes > MOST_FOR_QUADRATIC or count < 10 * (genes + 2):
        return None
    white = offsets @ np.linalg.inv(moments.factor).T
    skews = np.array([(white.T * column) @ white for column in white.T]).reshape(genes, -1)
    along = white @ np.linalg.eigh(skews @ skews.T)[1][:, -1]
    side = along <= np.median(along)
    return side if _predicts_better(cloud, side) else None


def _predicts_better(cloud: Cloud, side: Array) -> bool:
    """Whether two Gaussians beat one on the later points, when they are fitted to the earlier."""
    is_early = np.arange(len(side)) < len(side) // 2
    early, late, halves = cloud.part(is_early), cloud.part(~is_early), (side[is_early], ~side[is_early])
    if min(half.sum() for half in halves) < 2 * (cloud.points.shape[1] + 2):
        return False
    one = early.moments()
    two = np.logaddexp(*(early.part(half).moments(half.mean(), one).log_density(late.points) for half in halves))
    return bool(np.average(two - one.log_density(late.points), weights=late.counts) > 0.01)


def with_modes(own: list[Component], modes: list[Component]) -> list[Component]:
    """Add the known modes that a rung's chains have not reached, unless they would weigh nothing there."""
    heaviest = max((part.log_mass for part in modes if part.log_mass is not None), default=0.0)
    for part in sorted((part for part in modes if part.log_mass is not None), key=lambda part: -(part.log_mass or 0)):
        mass, top = (part.log_mass or 0) - heaviest, part.mean[None]
        part = part._replace(share=max(0.1, 0.5 * math.exp(mass)) / math.sqrt(max(1, len(own))))
        covered = max((other.log_density(top)[0] for other in own), default=-math.inf)
        if mass > -9 and covered < part.log_density(top)[0] - 1 - len(part.mean) / 4 and len(own) < 2 * MOST_COMPONENTS:
            own = [part, *own]
    return own


def with_wider_tails(own: list[Component], wider: list[Component]) -> list[Component]:
    """A chain sticks wherever its reference is too thin, so an inexact one borrows from a hotter rung's."""
    if len(own) == 1 and own[0].log_mass is not None:
        return own
    total = sum(part.share for part in wider)
    return [*(part._replace(share=0.25 * part.share / total) for part in wider), *own]


def packed(mixtures: Sequence[list[Component]], spreads: Array) -> References:
    """In the form that the kernels read, with a t distribution in the place of each Gaussian."""
    parts, genes = [part for mixture in mixtures for part in mixture], spreads.shape[1] * any(mixtures)
    shares = np.array([part.share / sum(own.share for own in mixture) for mixture in mixtures for part in mixture])
    factors = np.array([part.factor for part in parts]).reshape(len(parts), genes, genes)
    degrees = degrees_of_freedom.py_func(genes)  # type: ignore[attr-defined]
    peak = math.lgamma((degrees + genes) / 2) - math.lgamma(degrees / 2) - genes / 2 * math.log(degrees * math.pi)
    return References(
        starts=np.cumsum([0, *map(len, mixtures)]),
        shares=shares,
        log_scales=peak + np.log(shares) - np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1),
        means=np.array([part.mean for part in parts]).reshape(len(parts), genes),
        factors=factors,
        spreads=spreads,
    )
