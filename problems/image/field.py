"""H(x|y) = α Σ w_st min((x_s - x_t)², cap) + Σ (x_s - y_s)² / 2σ², and the moves on it."""

import math
from typing import NamedTuple

import numpy as np
from numba import int64

from ...operators.metropolis.moves import Move, Walker
from ...operators.runtime.compiling import Array, inline, kernel
from ...operators.runtime.streams import below, bits

NO_CAP = 256**2


class Field(NamedTuple):
    observed: Array
    links: Array  # for each pixel, a bit for each of its left, right, upper and lower neighbours
    width: int
    alpha: float
    fidelity: float  # 1 / 2σ²
    cap: int
    weights: Array  # [pixel, (right, lower)]: whole multiples of α for its links; empty if they are all 1


def neighbour_links(height: int, width: int) -> Array:
    rows, columns = np.ogrid[:height, :width]
    sides = (columns > 0, columns < width - 1, rows > 0, rows < height - 1)
    return sum((side.astype(np.uint8) << bit for bit, side in enumerate(sides)), np.uint8(0)).ravel()


@inline
def _tension(a: int, b: int, cap: int) -> int:
    return min((a - b) * (a - b), cap)


@kernel
def energy(x: Array, field: Field) -> float:
    roughness = misfit = 0
    for pixel in range(len(x)):
        misfit += (int64(x[pixel]) - field.observed[pixel]) ** 2
    if len(field.weights):
        for pixel in range(len(x)):
            for side in (1, 3):
                other, weight = _neighbour(x, pixel, side, field)
                roughness += weight * _tension(int64(x[pixel]), other, field.cap)
        return field.alpha * roughness + field.fidelity * misfit
    for pixel in range(len(x) - 1):
        roughness += _tension(int64(x[pixel]), x[pixel + 1], field.cap) * (field.links[pixel] >> 1 & 1)
    below_ = x[field.width :]
    for pixel in range(len(below_)):
        roughness += _tension(int64(x[pixel]), below_[pixel], field.cap)
    return field.alpha * roughness + field.fidelity * misfit


@inline
def _neighbour(x: Array, pixel: int, side: int, field: Field) -> tuple[int, int]:
    """A neighbour's level, and the weight of the link to it; past the border, any level and 0."""
    present = int64(field.links[np.uint64(pixel)]) >> side & 1
    offset = (1 if side < 2 else field.width) * (2 * (side & 1) - 1)
    other = pixel + present * offset
    if len(field.weights):
        present *= field.weights[np.uint64(min(pixel, other)), side >> 1]
    return int64(x[np.uint64(other)]), present


@inline
def _priced(x: Array, pixel: int, level: int, field: Field) -> tuple[float, tuple[int, int]]:
    old, observed = int64(x[np.uint64(pixel)]), int64(field.observed[np.uint64(pixel)])
    roughness = 0
    for side in range(4):
        other, present = _neighbour(x, pixel, side, field)
        roughness += present * (_tension(level, other, field.cap) - _tension(old, other, field.cap))
    change = field.alpha * roughness + field.fidelity * ((level - old) * (level + old - 2 * observed))
    return (change if 0 <= level <= 255 else math.inf), (pixel, level)


@inline
def propose_shade(walker: Walker, field: Field) -> tuple[float, tuple[int, int]]:
    """One level lighter or darker."""
    level = int64(walker.x[walker.site]) + 2 * below(walker.rng, 2) - 1
    return _priced(walker.x, walker.site, level, field)


@inline
def propose_wander(walker: Walker, field: Field, temperature: float = 1.0) -> tuple[float, tuple[int, int]]:
    """A symmetric step, of about the size that the pixel varies by when its neighbours are held."""
    links = 0
    for side in range(4):
        links += _neighbour(walker.x, walker.site, side, field)[1]
    reach = min(255, 1 + int(2.5 * math.sqrt(temperature / (field.alpha * links + field.fidelity))))
    step = below(walker.rng, 2 * reach) - reach
    return _priced(walker.x, walker.site, int64(walker.x[walker.site]) + step + (step >= 0), field)


@inline
def propose_settle(walker: Walker, field: Field) -> tuple[float, tuple[int, int]]:
    """The level that suits the observation and the neighbours; if there already, the next best."""
    x, pixel = walker.x, walker.site
    anchor = old = int64(x[np.uint64(pixel)])
    if field.cap < NO_CAP:  # at an edge, try joining the region of a neighbour
        side = int64(bits(walker.rng) & np.uint64(7))
        if side < 4:
            anchor = _neighbour(x, pixel, side, field)[0]
    total = count = 0
    for side in range(4):
        other, present = _neighbour(x, pixel, side, field)
        present *= (other - anchor) * (other - anchor) < field.cap
        total, count = total + present * other, count + present
    observed = field.observed[np.uint64(pixel)]
    mean = (field.alpha * total + field.fidelity * observed) / (field.alpha * count + field.fidelity)
    level = int(mean + 0.5)
    level += (level == old) * (2 * (mean > old) - 1)
    return _priced(x, pixel, level, field)


@inline
def paint(walker: Walker, step: tuple[int, int]) -> None:
    walker.x[np.uint64(step[0])] = step[1]


@kernel
def smooth(x: Array, rng: Array, field: Field) -> None:
    """One sweep that takes only the proposals that gain: a GA's local search."""
    for pixel in range(len(x)):
        walker = Walker(x, rng, pixel, x, x)
        change, step = propose_settle(walker, field)
        if change < 0:
            paint(walker, step)


MOVES = {
    "settle": Move(propose_settle, paint),
    "shade": Move(propose_shade, paint),
    "wander": Move(propose_wander, paint),
}
