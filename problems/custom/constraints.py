"""SciPy's constraint objects as functions whose values are at most zero where they are met."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ...operators.runtime.numba_internals import Function

EQUALITY_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Bounded:
    """low <= function(x, *args) <= high, or the same for matrix @ x, or for x itself."""

    low: Array
    high: Array
    function: Function | None = None
    args: tuple[Any, ...] = ()
    matrix: Array | None = None
    batch: bool = False

    def __call__(self, x: Any) -> Array:
        return np.array([self._excess(row) for row in x]) if self.batch else self._excess(x)

    def _excess(self, x: Any) -> Array:
        values = self.function(x, *self.args) if self.function else x
        values = np.ravel(values if self.matrix is None else self.matrix @ np.ravel(values))
        return np.maximum(self.low - values, values - self.high) - EQUALITY_TOLERANCE * (self.low == self.high)


def as_constraints(given: Any, batch: bool, has_names: bool) -> tuple[Function, ...]:
    """`has_names` says that x is a dict of variables."""
    is_one = callable(given) or isinstance(given, Mapping) or hasattr(given, "lb")
    return tuple(own if callable(own) else _from_scipy(own, batch, has_names) for own in ([given] if is_one else given))


def _from_scipy(given: Any, batch: bool, has_names: bool) -> Bounded:
    parts: dict[str, Any]
    if isinstance(given, Mapping) and given.get("type") in ("ineq", "eq") and callable(given.get("fun")):
        low, high = 0.0, np.inf if given["type"] == "ineq" else 0.0
        parts = {"function": given["fun"], "args": tuple(given.get("args", ()))}
    elif hasattr(given, "lb") and hasattr(given, "ub"):
        low, high = given.lb, given.ub
        matrix: Any = getattr(given, "A", None)
        parts = {
            "function": getattr(given, "fun", None),
            "matrix": matrix.toarray() if hasattr(matrix, "toarray") else matrix,
        }
    else:
        raise InputError(
            "constraints must be functions of x whose values are at most zero where they are met, or SciPy's."
        )
    if has_names and (batch or not parts["function"]):
        raise InputError("With a dict of variables, write this SciPy constraint as a function of x.")
    return Bounded(np.asarray(low, float), np.asarray(high, float), batch=batch, **parts)
