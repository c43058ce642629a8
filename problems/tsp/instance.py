"""A set of cities, as a reader gives it."""

from dataclasses import dataclass
from typing import Any

from ...operators.runtime.compiling import Array
from .distances import Metric

MAX_CITIES = 250_000
MAX_MATRIX_CITIES = 10_000


@dataclass
class Instance:
    ids: list[Any]
    metric: Metric
    map: Array | None  # where to draw each city
    notes: tuple[str, ...] = ()  # how its file was read
