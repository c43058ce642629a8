"""Cooling schedules: β after `n` of a cycle's `length` sweeps, between two temperatures."""

import math
from typing import Annotated

import numpy as np
from annotated_types import Gt, Interval

from ..runtime.compiling import Array
from ..runtime.numba_internals import Function


def geometric(
    n: Array, length: float, hot: float, cold: float, p: Annotated[float, Interval(gt=0, lt=1)] | None = None
) -> Array:
    """β(n) = β₀ p⁻ⁿ. Left out, p is fitted so that the cycle ends at `cold`."""
    growth = math.log(hot / cold) / length if p is None else -math.log(p)
    return np.exp(np.minimum(n * growth - math.log(hot), 690))


def logarithmic(n: Array, length: float, hot: float, cold: float, c: Annotated[float, Gt(0)] | None = None) -> Array:
    """β(n) = ln(n + 1) / c. Left out, c is fitted so that the cycle ends at `cold`."""
    return np.log1p(n) / (cold * math.log1p(length) if c is None else c)


def linear(n: Array, length: float, hot: float, cold: float) -> Array:
    """The temperature falls in a straight line."""
    return 1 / (hot + (cold - hot) * np.minimum(n / length, 1))


def constant(n: Array, length: float, hot: float, cold: float) -> Array:
    return np.full(len(n), 1 / cold)


SCHEDULES: dict[str, Function] = {part.__name__: part for part in (geometric, logarithmic, linear, constant)}


def cycle_at(position: int, length: int, equal: int = 1) -> tuple[int, int]:
    """The start and length of the cycle that holds a position. After `equal` of one length, they double."""
    if position < (horizon := equal * length):
        return position - position % length, length
    length = horizon << ((position // horizon + 1).bit_length() - 1)
    return length - horizon, length


def between(first: float, last: float | None, progress: float, decay: str) -> float:
    """An operator's rate when a share `progress` of the horizon has passed."""
    if last is None:
        return first
    progress = min(progress, 1.0)
    if decay == "geometric":
        return first ** (1 - progress) * last**progress
    return first + (last - first) * progress
