"""Replica exchange: neighbours on a ladder swap temperatures."""

import math

import numpy as np

from ..ledger import with_penalty
from ..runtime.compiling import Array, inline, kernel
from .loop import accepts

NOWHERE, FROM_HOT, FROM_COLD = range(3)  # the end of the ladder that a replica last touched


@inline
def swap_cost(i: int, j: int, betas: Array, scores: Array, penalty: float, cooling: float) -> float:
    """A swap is accepted with probability min(1, exp(-cost)), where cost = -(β_i - β_j)(H_i - H_j)."""
    own, other = with_penalty(scores[i, 0], scores[i, 1], penalty), with_penalty(scores[j, 0], scores[j, 1], penalty)
    return 0.0 if own == other or betas[i] == betas[j] else -cooling * (betas[i] - betas[j]) * (own - other)


@kernel
def swap_neighbours(
    holders: Array, rungs: Array, betas: Array, scores: Array, penalty: float, cooling: float, parity: int, rng: Array
) -> None:
    """Try the even or the odd pairs. `holders` lists the replicas from hot to cold."""
    for pair in range(parity, len(holders) - 1, 2):
        i, j = holders[pair], holders[pair + 1]
        if accepts(swap_cost(i, j, betas, scores, penalty, cooling), rng):
            holders[pair], holders[pair + 1] = j, i
            rungs[i], rungs[j] = rungs[j], rungs[i]
            betas[i], betas[j] = betas[j], betas[i]


@kernel
def swap_chances(holders: Array, betas: Array, scores: Array, penalty: float, cooling: float, chances: Array) -> None:
    for pair in range(len(chances)):
        cost = swap_cost(holders[pair], holders[pair + 1], betas, scores, penalty, cooling)
        chances[pair] = math.exp(-max(cost, 0.0))


@kernel
def count_round_trip(headings: Array, holders: Array) -> int:
    """Note which replicas are at the ends of the ladder. 1 if the hottest has come back from the cold end."""
    is_back = headings[holders[0]] == FROM_COLD
    headings[holders[0]] = FROM_HOT
    if headings[holders[-1]] == FROM_HOT and len(holders) > 1:
        headings[holders[-1]] = FROM_COLD
    return int(is_back)


def evenly_spaced(places: Array, barriers: Array, count: int) -> Array:
    """So many rungs with equal barriers between them (Syed, Bouchard-Côté, Deligiannidis and Doucet, 2022)."""
    heights = np.append(0, np.cumsum(barriers + 0.02))  # a floor keeps rungs apart
    return np.interp(np.linspace(0, heights[-1], count), heights, places)
