"""Test functions with several objectives: ZDT (Zitzler, Deb and Thiele, 2000) and DTLZ (Deb and others, 2005)."""

from functools import partial
from typing import Any

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ...operators.spaces import Real
from ..custom.objective import objective
from ..custom.problem import CustomProblem

FRONT_FUNCTIONS = (*(f"zdt{number}" for number in (1, 2, 3, 4, 6)), *(f"dtlz{number}" for number in range(1, 8)))


def zdt(number: int, x: Array) -> Array:
    first, rest = x[:, 0], x[:, 1:]
    distance = 1 + 9 * rest.mean(axis=1)
    if number == 4:
        distance = 1 + (10 + rest**2 - 10 * np.cos(4 * np.pi * rest)).sum(axis=1)
    if number == 6:
        first, distance = 1 - np.exp(-4 * first) * np.sin(6 * np.pi * first) ** 6, 1 + 9 * rest.mean(axis=1) ** 0.25
    ratio = first / distance
    shape = (
        1 - ratio**2 if number in (2, 6) else 1 - np.sqrt(ratio) - (number == 3) * ratio * np.sin(10 * np.pi * first)
    )
    return np.column_stack([first, distance * shape])


def dtlz(number: int, count: int, x: Array) -> Array:
    position, rest = x[:, : count - 1], x[:, count - 1 :]
    if number == 7:
        scale = 2 + 9 * rest.mean(axis=1)
        return np.column_stack([position, scale * count - (position * (1 + np.sin(3 * np.pi * position))).sum(axis=1)])
    terms = rest**0.1 if number == 6 else (rest - 0.5) ** 2
    if number in (1, 3):
        terms = 100 * (1 + terms - np.cos(20 * np.pi * (rest - 0.5)))
    distance = terms.sum(axis=1)[:, None]
    if number in (5, 6):
        position = np.column_stack([position[:, 0], (1 + 2 * distance * position[:, 1:]) / (2 + 2 * distance)])
    angles, ones = np.pi / 2 * position ** (100 if number == 4 else 1), np.ones((len(x), 1))
    along, across = (position, 1 - position) if number == 1 else (np.cos(angles), np.sin(angles))
    shape = np.hstack([ones, along.cumprod(axis=1)]) * np.hstack([across, ones])
    return (0.5 if number == 1 else 1) * (1 + distance) * shape[:, ::-1]


class FrontFunction(CustomProblem):
    own_code = False

    def __init__(self, name: str, dimensions: int, objectives: int | None) -> None:
        is_zdt, number = name.startswith("zdt"), int(name[-1])
        count = objectives or (2 if is_zdt else 3)
        if (is_zdt and count != 2) or dimensions < count:
            raise InputError(f"{name} needs {'2 objectives, and ' * is_zdt}as many dimensions as objectives, or more.")
        low, high = np.zeros(dimensions), np.ones(dimensions)
        if name == "zdt4":
            low[1:], high[1:] = -5, 5
        formula = partial(zdt, number) if is_zdt else partial(dtlz, number, count)
        super().__init__(objective(Real(low, high), sense=["min"] * count, batch=True)(formula))
        self.name = f"{name}_{dimensions}"

    def identity(self) -> Any:
        return self.name, len(self.objectives)
