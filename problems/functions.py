"""Standard test functions, over real numbers or coded in bits."""

import math
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from annotated_types import Ge, Interval

from ..operators.compiling import Array, Function, inline, kernel
from ..operators.errors import InputError, suggestion
from ..operators.parts import specialised
from ..operators.spaces import Binary, Real
from .base import Problem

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


@kernel
def decode_bits(x: Array, point: Array, low: float, high: float, gray: bool) -> None:
    """Each dimension's bits, most significant first, as one of evenly spaced values from low to high."""
    bits = len(x) // len(point)
    for dimension in range(len(point)):
        level = 0
        for bit in x[dimension * bits : (dimension + 1) * bits]:
            level = 2 * level + (bit ^ (level & 1) if gray else bit)
        point[dimension] = low + (high - low) * level / (2**bits - 1)


def _coded(function: Function) -> Function:
    def energy(x: Array, shift: Array, point: Array, low: float, high: float, gray: bool) -> float:
        decode_bits(x, point, low, high, gray)
        return function(point, shift)

    return energy


class StandardFunction(Problem):
    """`shift` is a seed that moves the optimum; `bits` codes each dimension in that many bits."""

    def __init__(
        self,
        name: str = "rastrigin",
        dimensions: Annotated[int, Interval(ge=1, le=10**6)] = 30,
        bits: Annotated[int, Interval(ge=1, le=52)] | None = None,
        coding: Literal["gray", "plain"] | None = None,
        shift: Annotated[int, Ge(0)] | None = None,
    ) -> None:
        self.function, self.bits, self.gray = name.lower(), bits, coding != "plain"
        self.name = f"{self.function}{dimensions}"
        if coding and not bits:
            raise InputError("problem.coding has no effect without problem.bits.")
        rng = np.random.default_rng(shift)
        if self.function in BIT_FUNCTIONS:
            if bits:
                raise InputError(f"problem.bits has no effect on {name}: its problem.dimensions are bits.")
            self.space, self.sense, self.floor = Binary(dimensions), "max", -dimensions
            self.shift: Array = (rng.integers(2, size=dimensions) * (shift is not None)).astype(np.int8)
        elif self.function in LANDSCAPES:
            _, self.low, self.high, minimiser = LANDSCAPES[self.function]
            self.space = Binary(dimensions * bits) if bits else Real(self.low, self.high, dimensions)
            self.floor = 0.0
            optimum = self.low + (self.high - self.low) * rng.uniform(0.1, 0.9, dimensions)
            self.shift = np.zeros(dimensions) if shift is None else optimum - minimiser
        else:
            raise InputError(f"problem.name: no function '{name}'. {suggestion(name, [*BIT_FUNCTIONS, *LANDSCAPES])}")

    @property
    def energy(self) -> Function:
        function = BIT_FUNCTIONS.get(self.function) or LANDSCAPES[self.function].energy
        return specialised(_coded, function) if self.bits else function

    def identity(self) -> Any:
        return self.shift

    def resources(self) -> dict[str, Any]:
        if not self.bits:
            return {"shift": self.shift}
        coding = {"point": np.zeros(len(self.shift)), "low": float(self.low), "high": float(self.high)}
        return {"shift": self.shift, "gray": self.gray, **coding}

    def evaluation_seconds(self, algorithm: str) -> float:
        per_gene = 1e-10 if self.function == "onemax" else 2e-9 if self.space.kind == "binary" else 6e-9
        return (4e-7 if algorithm == "ga" else 1e-7) + per_gene * self.space.size

    def horizon(self, algorithm: str) -> int:
        return min(20000 * self.space.size, round(3 / self.evaluation_seconds(algorithm)))

    def recipes(self, algorithm: str, horizon: int) -> list[dict[str, Any]]:
        if algorithm == "ga" and self.function == "trap":  # blocks must be inherited whole
            return [{"crossover": {"name": "k_point"}, "population": int(np.clip(horizon // 200, 20, 1000))}]
        return []

    def solution(self, genes: Array) -> Any:
        if not self.bits:
            return self.space.decode(genes)
        point = np.zeros(len(self.shift))
        decode_bits(genes, point, float(self.low), float(self.high), self.gray)
        return point

    def encode(self, solution: Any) -> Array:
        if not self.bits:
            return self.space.encode(solution)
        point = Real(self.low, self.high, len(self.shift)).encode(solution)
        levels = np.rint((point - self.low) / (self.high - self.low) * (2**self.bits - 1)).astype(np.int64)
        levels ^= (levels >> 1) * self.gray
        return (levels[:, None] >> np.arange(self.bits)[::-1] & 1).astype(np.int8).ravel()
