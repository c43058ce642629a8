"""An island's account of its evaluations: how many, how many more are allowed, and the best."""

import math
from typing import NamedTuple

import numpy as np

from .genes import copy
from .runtime.compiling import Array, inline, kernel
from .spaces import Space

ENERGY, VIOLATION, TARGET, PENALTY, SLACK = range(5)  # SLACK is a violation that the search overlooks for now
EVALUATIONS, LIMIT, NANS, HALTED, PAUSED = range(5)
UNSCORED = -1  # the cost of a candidate whose evaluation was broken off; the loop comes back to it


class Ledger(NamedTuple):
    best: Array
    values: Array  # indexed by ENERGY ... SLACK
    counts: Array  # indexed by EVALUATIONS ... PAUSED


def new_ledger(space: Space) -> Ledger:
    values = np.array([math.inf, math.inf, -math.inf, 0.0, 0.0])
    return Ledger(np.zeros(space.size, space.dtype), values, np.zeros(5, np.int64))


@inline
def must_wait(ledger: Ledger) -> bool:
    counts = ledger.counts
    return counts[EVALUATIONS] >= counts[LIMIT] or counts[HALTED] + counts[PAUSED] > 0


@kernel
def note(ledger: Ledger, genes: Array, energy: float, violation: float, cost: int) -> tuple[float, float]:
    """Enter a scored candidate, and return its score with NaN turned into infinity."""
    ledger.counts[EVALUATIONS] += cost
    if math.isnan(energy) or math.isnan(violation):
        ledger.counts[NANS] += cost
        return math.inf, 0.0
    least, lowest = ledger.values[VIOLATION], ledger.values[ENERGY]
    if energy < math.inf and (violation < least or (violation == least and energy < lowest)):
        copy(genes, ledger.best)
        ledger.values[ENERGY], ledger.values[VIOLATION] = energy, violation
        if violation == 0 and energy <= ledger.values[TARGET]:
            ledger.counts[HALTED] = 1
    return energy, violation


@inline
def with_penalty(energy: float, violation: float, penalty: float) -> float:
    """What the search sees: energy + λ·violation."""
    return energy + penalty * violation if violation > 0 else energy


@inline
def penalised(ledger: Ledger, energy: float, violation: float) -> float:
    return with_penalty(energy, violation - ledger.values[SLACK], ledger.values[PENALTY])


@kernel
def penalise_all(ledger: Ledger, scores: Array, energies: Array) -> None:
    for row in range(len(energies)):
        energies[row] = penalised(ledger, scores[row, 0], scores[row, 1])
