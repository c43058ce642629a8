"""SciPy's constraint objects as functions whose values are at most zero where they are met."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ...operators.runtime.numba_internals import Function


@dataclass(frozen=True, eq=False)
class Bounded:
    """low <= function(x, *args) <= high, or the same for matrix @ x, or for x itself."""

    low: Array
    high: Array
    function: Function | None = None
    args: tuple[Any, ...] = ()
    matrix: Array | None = None
    batch: bool = False

    def __call__(self, x: Any) -> tuple[Array, Array]:
        """The numbers that must be at most zero, and those that must be zero."""
        if not self.batch:
            return self._split(x)
        constraints, equalities = zip(*map(self._split, x), strict=True)
        return np.array(constraints), np.array(equalities)

    def _split(self, x: Any) -> tuple[Array, Array]:
        values = self.function(x, *self.args) if self.function else x
        values = np.ravel(values if self.matrix is None else self.matrix @ np.ravel(values))
        low, high, values = np.broadcast_arrays(self.low, self.high, values)
        floors, ceilings, equal = (low > -np.inf) & (low != high), (high < np.inf) & (low != high), low == high
        sides = low[floors] - values[floors], values[ceilings] - high[ceilings]
        return np.concatenate(sides), values[equal] - low[equal]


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
