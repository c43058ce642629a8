"""Selection fills the mating pool with members' indices. Lower energy is better."""

import math
from typing import Annotated

from annotated_types import Ge, Interval

from ..runtime.compiling import Array, kernel
from ..runtime.numba_internals import Function
from ..runtime.streams import below, shuffle, uniform


@kernel
def tournament(energies: Array, pool: Array, rng: Array, size: Annotated[int, Ge(1)] = 3) -> None:
    for slot in range(len(pool)):
        winner = below(rng, len(energies))
        for _ in range(size - 1):
            rival = below(rng, len(energies))
            winner = rival if energies[rival] < energies[winner] else winner
        pool[slot] = winner


@kernel
def truncation(
    energies: Array, pool: Array, rng: Array, ranking: Array, top: Annotated[float, Interval(gt=0, le=1)] = 0.25
) -> None:
    kept = max(1, math.ceil(top * len(energies) - 1e-9))
    for slot in range(len(pool)):
        pool[slot] = ranking[below(rng, kept)]


@kernel
def roulette(energies: Array, pool: Array, rng: Array, weights: Array, maximising: bool) -> None:
    roulette_weights(energies, weights, maximising)
    for member in range(1, len(energies)):
        weights[member] += weights[member - 1]
    for slot in range(len(pool)):
        spin = uniform(rng) * weights[len(energies) - 1]
        low, high = 0, len(energies) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if weights[middle] <= spin else (low, middle)
        pool[slot] = low


@kernel
def roulette_weights(energies: Array, weights: Array, maximising: bool) -> None:
    """f / Σf, where fitness is shifted only when minimising or when some of it is negative."""
    lowest, highest = math.inf, -math.inf
    for energy in energies:
        if math.isfinite(energy):
            lowest, highest = min(lowest, energy), max(highest, energy)
    # The margin leaves the worst a chance, so that a near-tie does not give one parent all.
    zero = 0.0 if maximising and highest <= 0 else highest + (highest - lowest) / len(energies)
    total = 0.0
    for member, energy in enumerate(energies):
        weights[member] = 0.0
        if math.isfinite(energy):
            weights[member] = zero - energy if highest > lowest else 1.0
        total += weights[member]
    for member in range(len(energies)):
        weights[member] = weights[member] / total if 0 < total < math.inf else 1 / len(energies)


@kernel
def everyone(energies: Array, pool: Array, rng: Array) -> None:
    """Each member once, in random order: the pressure then comes from survival."""
    shuffle(pool, rng)


SELECTIONS: dict[str, Function] = {part.__name__: part for part in (tournament, truncation, roulette, everyone)}
