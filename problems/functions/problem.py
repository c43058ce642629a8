"""Standard test functions, over real numbers or coded in bits."""

from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Interval

from ...operators.runtime.compiling import Array, kernel
from ...operators.runtime.errors import InputError, suggestion
from ...operators.runtime.numba_internals import Function
from ...operators.runtime.parts import specialised
from ...operators.spaces import Binary, Real, named_columns
from ..base import Problem
from ..output import Output
from .fronts import FRONT_FUNCTIONS, FrontFunction
from .landscapes import BIT_FUNCTIONS, LANDSCAPES
from .tuning import FunctionTuning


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


class FunctionOutput(Output["StandardFunction"]):
    def variables(self, rows: Array, genes: Array) -> dict[str, Array]:
        if self.problem.bits and len(genes) == self.problem.space.size:
            return named_columns(np.array([self.problem.solution(own) for own in rows]))
        return super().variables(rows, genes)


class StandardFunction(Problem):
    """`shift` is a seed that moves the optimum; `bits` codes each dimension in that many bits."""

    tuning_class, output_class, is_black_box = FunctionTuning, FunctionOutput, True

    def __init__(
        self, name: str, dimensions: int, bits: int | None = None, coding: str | None = None, shift: int | None = None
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
            raise InputError(
                f"problem.name: no function '{name}'. "
                f"{suggestion(name, [*BIT_FUNCTIONS, *LANDSCAPES, *FRONT_FUNCTIONS])}"
            )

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


def standard_function(
    name: str = "rastrigin",
    dimensions: Annotated[int, Interval(ge=1, le=10**6)] = 30,
    bits: Annotated[int, Interval(ge=1, le=52)] | None = None,
    coding: Literal["gray", "plain"] | None = None,
    shift: Annotated[int, Ge(0)] | None = None,
    objectives: Annotated[int, Interval(ge=2, le=20)] | None = None,
) -> Problem:
    is_front = name.lower() in FRONT_FUNCTIONS
    unused = {"bits": bits, "coding": coding, "shift": shift} if is_front else {"objectives": objectives}
    for key, value in unused.items():
        if value is not None:
            raise InputError(f"problem.{key} has no effect on {name}.")
    if is_front:
        return FrontFunction(name.lower(), dimensions, objectives)
    return StandardFunction(name, dimensions, bits, coding, shift)
