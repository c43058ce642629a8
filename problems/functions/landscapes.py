"""The test functions' formulas and ranges."""

import math
from typing import NamedTuple

import numpy as np

from ...operators.runtime.compiling import Array, inline, kernel
from ...operators.runtime.numba_internals import Function

TRAP_BITS = 5
# The series of sin(πr)/r, highest power first. Within ±1/2 it is exact to rounding, and faster than sin.
_SINE = np.array([(-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in reversed(range(10))])


@kernel
def onemax(x: Array, shift: Array) -> float:
    ones = 0
    for start in range(0, len(x), 128):
        block, mask, count = x[start : start + 128], shift[start:], np.uint8(0)
        for gene in range(len(block)):
            count = np.uint8(count + np.uint8(block[gene] ^ mask[gene]))  # a sum of bytes vectorises widest
        ones += int(count)
    return -float(ones)


@kernel
def trap(x: Array, shift: Array) -> float:
    """Each block scores its length when all ones; short of that, every one costs a point."""
    total = 0.0
    for start in range(0, len(x), TRAP_BITS):
        block = x[start : start + TRAP_BITS]
        ones = -onemax(block, shift[start:])
        total += ones if ones == len(block) else len(block) - 1 - ones
    return -total


@kernel
def sphere(x: Array, shift: Array) -> float:
    total = 0.0
    for gene in range(len(x)):
        total += (x[gene] - shift[gene]) ** 2
    return total


@inline
def _one_minus_cos(turns: float) -> float:
    """1 - cos(2π·turns), without the cancellation near whole turns."""
    offset = turns - np.floor(turns + 0.5)
    square, even, odd = offset * offset, 0.0, 0.0
    for index in range(0, len(_SINE), 2):  # two short chains run side by side
        odd, even = odd * square**2 + _SINE[index], even * square**2 + _SINE[index + 1]
    return 2 * square * (odd * square + even) ** 2


@kernel
def rastrigin(x: Array, shift: Array) -> float:
    total = 0.0
    for gene in range(len(x)):
        z = x[gene] - shift[gene]
        total += z * z + 10 * _one_minus_cos(z)
    return total


@kernel
def rosenbrock(x: Array, shift: Array) -> float:
    total = 0.0
    for gene in range(len(x) - 1):
        z, following = x[gene] - shift[gene], x[gene + 1] - shift[gene + 1]
        total += 100 * (following - z * z) ** 2 + (1 - z) ** 2
    return total


@kernel
def ackley(x: Array, shift: Array) -> float:
    ripples = 0.0
    for gene in range(len(x)):
        ripples += _one_minus_cos(x[gene] - shift[gene])
    return -20 * math.expm1(-0.2 * math.sqrt(sphere(x, shift) / len(x))) - math.e * math.expm1(-ripples / len(x))


@kernel
def schwefel(x: Array, shift: Array) -> float:
    """A shift exposes values past ±500, where the formula goes lower; there it is a rising wall."""
    total = 0.0
    for gene in range(len(x)):
        z = x[gene] - shift[gene]
        inside = min(max(z, -500.0), 500.0)
        total += 418.9828872724338 - inside * math.sin(math.sqrt(abs(inside))) + (z - inside) ** 2 / 1000
    return total


class Landscape(NamedTuple):
    energy: Function
    low: float
    high: float
    minimiser: float


BIT_FUNCTIONS: dict[str, Function] = {"onemax": onemax, "trap": trap}
LANDSCAPES = {
    "sphere": Landscape(sphere, -5.12, 5.12, 0),
    "rastrigin": Landscape(rastrigin, -5.12, 5.12, 0),
    "rosenbrock": Landscape(rosenbrock, -5, 10, 1),
    "ackley": Landscape(ackley, -32.768, 32.768, 0),
    "schwefel": Landscape(schwefel, -500, 500, 420.968746),
}
