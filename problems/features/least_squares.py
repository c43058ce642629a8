"""Least-squares fits from the Gram matrix, updated one predictor at a time.

A fit of k predictors keeps a square root M of their inverse Gram matrix (MᵀM = G⁻¹), so adding,
dropping or pricing one costs O(k²), whatever the number of rows.
"""

import math
from typing import NamedTuple

import numpy as np

from ...operators.metropolis.moves import Move, Walker
from ...operators.runtime.compiling import Array, inline, kernel
from ...operators.runtime.streams import below

COLLINEAR = 1e-10  # a predictor with less of its variance left than this adds nothing
PERFECT = 1e-12  # below this share of the variance, residuals are rounding error
TIE = 1e-13  # for each predictor, so that of equal fits the smaller wins
UPDATES_BETWEEN_REFITS = 500

# A fit is a table of floats. Its first rows are these, and the rest are M.
HEADER, MEMBER, PROJECTION, COEFFICIENT, VARIANCE, COLUMN, IMAGE, ROOT = range(8)
SIZE, RESIDUAL, UPDATES = range(3)


class Regression(NamedTuple):
    """Centred predictors and target of unit length, with the kept predictors already regressed out."""

    gram: Array
    moments: Array  # each predictor times the target
    residual: float  # the share of the target's variance that the kept predictors leave
    total: float  # the target's sum of squares
    rows: int
    kept: int
    cap: int  # on the other predictors
    penalties: Array  # an information criterion's, by the number of other predictors; empty for adjusted R²


def regression_from(predictors: Array, kept: Array, target: Array, cap: int, criterion: str) -> Regression:
    columns = np.column_stack([predictors, target])
    columns -= columns.mean(axis=0)
    lengths = np.linalg.norm(columns, axis=0)
    columns /= lengths
    if kept.any():
        forced, columns = columns[:, :-1][:, kept], columns[:, np.append(~kept, True)]
        columns -= forced @ np.linalg.lstsq(forced, columns, rcond=None)[0]
    gram = columns.T @ columns
    sizes = len(target), int(kept.sum()), cap, penalties(criterion, len(target), kept)
    return Regression(gram[:-1, :-1].copy(), gram[-1, :-1].copy(), gram[-1, -1], lengths[-1] ** 2, *sizes)


def penalties(criterion: str, rows: int, kept: Array) -> Array:
    if criterion == "adjusted_r2":
        return np.zeros(0)
    free = int((~kept).sum())
    sizes = np.arange(free + 1)
    plain = (sizes + kept.sum() + 1) * (2.0 if criterion == "aic" else math.log(rows))
    if criterion != "ebic":
        return plain
    # Chen and Chen (2008) add 2 ln C(p, k). Past p/2 that would fall again, and so favour the fullest fits.
    log_subsets = np.append(0, np.log((free + 1 - sizes[1:]) / sizes[1:]).cumsum())
    return plain + 2 * np.maximum.accumulate(log_subsets)


def bic_overfits(rows: int, predictors: int) -> bool:
    """Whether plain BIC would admit at least one, on average, of this many predictors that are pure noise."""
    return predictors * math.erfc(math.sqrt(math.log(rows) / 2)) >= 1


def new_fit(cap: int) -> Array:
    return np.zeros((ROOT + cap, max(cap, 3)))


@inline
def criterion(residual: float, size: int, model: Regression) -> float:
    rows, k, residual = model.rows, size + model.kept, max(residual, PERFECT)
    if not len(model.penalties):
        return residual * (rows - 1) / (rows - k - 1) - 1 + TIE * k
    return rows * math.log(residual * model.total / rows) + model.penalties[size]


@kernel
def _project(fit: Array, predictor: int, model: Regression) -> tuple[float, float]:
    """What the fit leaves of a predictor: its variance, and its product with the target."""
    size, row = int(fit[HEADER, SIZE]), model.gram[predictor]
    variance, moment = row[predictor], model.moments[predictor]
    for slot in range(size):
        fit[COLUMN, slot] = row[np.uint64(fit[MEMBER, slot])]
    for axis in range(size):
        image, root = 0.0, fit[ROOT + axis]
        for slot in range(size):
            image += root[slot] * fit[COLUMN, slot]
        fit[IMAGE, axis] = image
        variance -= image * image
        moment -= image * fit[PROJECTION, axis]
    return variance, moment


@kernel
def _combine(fit: Array, weights: int, result: int) -> None:
    """Set one row to Mᵀ times another."""
    size, target = int(fit[HEADER, SIZE]), fit[result]
    for slot in range(size):
        target[slot] = 0.0
    for axis in range(size):
        weight, root = fit[weights, axis], fit[ROOT + axis]
        for slot in range(size):
            target[slot] += weight * root[slot]


@kernel
def _add(fit: Array, predictor: int, model: Regression) -> bool:
    variance, moment = _project(fit, predictor, model)
    if variance < COLLINEAR:
        return False
    size, scale = int(fit[HEADER, SIZE]), 1 / math.sqrt(variance)
    _combine(fit, IMAGE, ROOT + size)
    for slot in range(size):
        fit[ROOT + size, slot] *= -scale
        fit[ROOT + slot, size] = 0.0
    fit[ROOT + size, size], fit[MEMBER, size], fit[PROJECTION, size] = scale, predictor, moment * scale
    fit[HEADER, SIZE] += 1
    fit[HEADER, RESIDUAL] -= (moment * scale) ** 2
    return True


@kernel
def _drop(fit: Array, leaving: int) -> None:
    """Rotate M until only its last row involves the leaving slot, then cut that row off."""
    last = int(fit[HEADER, SIZE]) - 1
    bottom = fit[ROOT + last]
    for axis in range(last):
        root = fit[ROOT + axis]
        if root[leaving] != 0:
            length = math.sqrt(root[leaving] ** 2 + bottom[leaving] ** 2)
            sin, cos = root[leaving] / length, bottom[leaving] / length
            for slot in range(last + 1):
                root[slot], bottom[slot] = cos * root[slot] - sin * bottom[slot], sin * root[slot] + cos * bottom[slot]
            own, lost = fit[PROJECTION, axis], fit[PROJECTION, last]
            fit[PROJECTION, axis], fit[PROJECTION, last] = cos * own - sin * lost, sin * own + cos * lost
        root[leaving] = root[last]
    fit[MEMBER, leaving] = fit[MEMBER, last]
    fit[HEADER, SIZE] = last
    fit[HEADER, RESIDUAL] += fit[PROJECTION, last] ** 2


@kernel
def _summarise(fit: Array) -> None:
    """Coefficients and their variances, which price every drop in constant time."""
    _combine(fit, PROJECTION, COEFFICIENT)
    size = int(fit[HEADER, SIZE])
    for slot in range(size):
        fit[VARIANCE, slot] = 0.0
    for axis in range(size):
        for slot in range(size):
            fit[VARIANCE, slot] += fit[ROOT + axis, slot] ** 2


@kernel
def _refit(x: Array, fit: Array, model: Regression, prune: bool) -> int:
    """Fit from nothing, and count the bits. `prune` clears those that are collinear or past the cap."""
    fit[HEADER, SIZE], fit[HEADER, RESIDUAL], fit[HEADER, UPDATES] = 0, model.residual, 0
    count = 0
    for predictor in range(len(x)):
        if x[predictor]:
            if not (count < model.cap and _add(fit, predictor, model)) and prune:
                x[predictor] = 0
            count += x[predictor]
    return count


@kernel
def energy(x: Array, model: Regression, fit: Array) -> float:
    count = _refit(x, fit, model, False)
    return criterion(fit[HEADER, RESIDUAL], count, model) if count <= model.cap else math.inf


@kernel
def refresh(x: Array, cache: Array, model: Regression) -> None:
    _refit(x, cache, model, True)
    _summarise(cache)


@kernel
def price(fit: Array, leaving: int, entering: int, model: Regression) -> float:
    """The change in energy when a slot leaves and a predictor enters; -1 stands for none."""
    size, before = int(fit[HEADER, SIZE]), fit[HEADER, RESIDUAL]
    after, new_size = before, size + (entering >= 0) - (leaving >= 0)
    if new_size > model.cap:
        return math.inf
    if leaving >= 0:
        after += fit[COEFFICIENT, leaving] ** 2 / fit[VARIANCE, leaving]
    if entering >= 0:
        variance, moment = _project(fit, entering, model)
        if leaving >= 0:
            overlap = 0.0
            for axis in range(size):
                overlap += fit[ROOT + axis, leaving] * fit[IMAGE, axis]
            variance += overlap * overlap / fit[VARIANCE, leaving]
            moment += overlap * fit[COEFFICIENT, leaving] / fit[VARIANCE, leaving]
        if variance < 2 * COLLINEAR:  # the margin makes sure that `_add` agrees
            return math.inf
        after -= moment * moment / variance
    return criterion(after, new_size, model) - criterion(before, size, model)


@inline
def _toggle(x: Array, fit: Array, predictor: int) -> tuple[int, int]:
    if not x[predictor]:
        return -1, predictor
    slot = 0
    while fit[MEMBER, slot] != predictor:
        slot += 1
    return slot, -1


@kernel
def price_toggles(x: Array, fit: Array, model: Regression, energies: Array) -> None:
    """The energy of each subset that differs from x in one predictor."""
    refresh(x, fit, model)
    current = criterion(fit[HEADER, RESIDUAL], int(fit[HEADER, SIZE]), model)
    for predictor in range(len(x)):
        leaving, entering = _toggle(x, fit, predictor)
        energies[predictor] = current + price(fit, leaving, entering, model)


@inline
def propose_flip(walker: Walker, model: Regression) -> tuple[float, tuple[int, int]]:
    leaving, entering = _toggle(walker.x, walker.cache, below(walker.rng, len(walker.x)))
    return price(walker.cache, leaving, entering, model), (leaving, entering)


@inline
def propose_trade(walker: Walker, model: Regression) -> tuple[float, tuple[int, int]]:
    size = int(walker.cache[HEADER, SIZE])
    if not 0 < size < len(walker.x):
        return math.inf, (-1, -1)
    leaving, entering = below(walker.rng, size), below(walker.rng, len(walker.x))
    while walker.x[entering]:
        entering = below(walker.rng, len(walker.x))
    return price(walker.cache, leaving, entering, model), (leaving, entering)


@kernel
def update(walker: Walker, step: tuple[int, int], model: Regression) -> None:
    x, fit, (leaving, entering) = walker.x, walker.cache, step
    if leaving >= 0:
        x[int(fit[MEMBER, leaving])] = 0
        _drop(fit, leaving)
    if entering >= 0:
        x[entering] = _add(fit, entering, model)
    fit[HEADER, UPDATES] += 1
    if fit[HEADER, UPDATES] > UPDATES_BETWEEN_REFITS:
        _refit(x, fit, model, True)
    _summarise(fit)


MOVES = {"flip": Move(propose_flip, update), "trade": Move(propose_trade, update)}
