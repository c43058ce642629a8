"""Reading what an objective and its constraints return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import EvaluationFailedError, ObjectiveError
from ...operators.runtime.plain import plain
from ..parts import NOTHING, Names, Parts
from .kernels import total_excess

Named = list[tuple[str, Any]]


@dataclass(frozen=True)
class Score:
    """All that one simulation gives.

    `constraints` must be at most zero and `equalities` zero; each is a dict or a sequence of numbers.
    `outputs` are recorded, and play no part in the search.
    """

    value: Any
    constraints: Mapping[str, Any] | Sequence[Any] | Array = ()
    equalities: Mapping[str, Any] | Sequence[Any] | Array = ()
    outputs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ScoreReader:
    has_residuals: bool
    tolerance: float  # of equalities
    allows_booleans: bool
    signs: Array  # of several objectives, whose value is then their sum; else empty

    def __call__(self, returned: Any, limits: tuple[Named, Named], rows: int | None) -> tuple[Any, Any, Parts | None]:
        """The value, the violation and the parts. `rows` is the size of a batch."""
        (constraints, equalities), outputs, residuals = limits, {}, NOTHING
        if isinstance(returned, Score):
            constraints = constraints + _named(returned.constraints, "constraint", rows)
            equalities = equalities + _named(returned.equalities, "equality", rows)
            returned, outputs = returned.value, _outputs(returned.outputs, rows)
        if self.has_residuals:
            residuals = _numbers("residuals", returned, rows)
            with np.errstate(over="ignore"):
                returned = (residuals * residuals).sum(axis=-1)
        values = self._several(returned, rows) if len(self.signs) else NOTHING
        value = _value(values.sum(axis=-1) if len(self.signs) else returned, rows)
        if not (constraints or equalities or outputs or self.has_residuals or len(self.signs)):
            return value, 0.0, None
        (names, at_most_zero), (equality_names, zero) = self._joined(constraints, rows), self._joined(equalities, rows)
        violation = _excess(at_most_zero) + (_excess(abs(zero) - self.tolerance) if equalities else 0.0)
        return value, violation, Parts(names, equality_names, at_most_zero, zero, residuals, values, outputs)

    def _several(self, returned: Any, rows: int | None) -> Array:
        """A batch may give a row for each candidate, or a tuple with an array for each objective."""
        is_by_objective = rows and isinstance(returned, tuple)
        values = _numbers("its objectives", np.transpose(returned) if is_by_objective else returned, rows)
        if values.shape[-1] == 1 and not np.isfinite(values).any():  # a plain NaN says that the call failed
            values = values.repeat(len(self.signs), axis=-1)
        if values.shape[-1] != len(self.signs):
            raise ObjectiveError(f"The objective returned {values.shape[-1]} values for {len(self.signs)} objectives.")
        return np.where(np.isfinite(values), self.signs * values, np.nan)

    def _joined(self, named: Named, rows: int | None) -> tuple[Names, Array]:
        if not named:
            return (), NOTHING
        for name, values in named:
            if values is None or (np.asarray(values).dtype.kind == "b" and not self.allows_booleans):
                raise EvaluationFailedError(f"has a constraint, {bad_constraint(name, repr(values)[:100])}")
        arrays = [_numbers(name, values, rows) for name, values in named]
        sizes = tuple((name, array.shape[-1]) for (name, _), array in zip(named, arrays, strict=True))
        return _names(sizes), arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=-1)


def bad_constraint(name: str, returned: str) -> str:
    """True would count as 1, which breaks the constraint: the opposite of what most people mean."""
    return f"{name}, that returns {returned}. Return a number that is at most 0 where it is met: 1 - x for x >= 1."


def _named(given: Any, usual_name: str, rows: int | None) -> Named:
    if isinstance(given, Mapping):
        return sorted(((str(name), values) for name, values in given.items()), key=lambda pair: pair[0])
    if isinstance(given, list | tuple) and (
        rows or any(np.ndim(item) or isinstance(item, bool | np.bool_) for item in given)
    ):
        return [(f"{usual_name}[{index}]", values) for index, values in enumerate(given)]
    return [(usual_name, given)] if np.size(given) else []


@lru_cache(maxsize=64)
def _names(sizes: tuple[tuple[str, int], ...]) -> Names:
    names = [name if size == 1 else f"{name}[{at}]" for name, size in sizes for at in range(size)]
    if len(set(names)) < len(names):
        raise ObjectiveError(f"Two constraints have the name {max(names, key=names.count)}. Rename one.")
    return tuple(names)


def _numbers(name: str, values: Any, rows: int | None) -> Array:
    try:
        numbers = np.array(values, float)
        if rows and len(numbers) != rows:
            raise ValueError
        return numbers.reshape(rows, -1) if rows else numbers.ravel()
    except (TypeError, ValueError):
        wanted = f"a number or a row of them for each of {rows} candidates" if rows else "numbers"
        raise EvaluationFailedError(
            f"gave {values!r:.100} for {name}, not {wanted}", f"gave no numbers for {name}"
        ) from None


def _outputs(given: Any, rows: int | None) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise EvaluationFailedError("returned a Score whose outputs are not a dict")
    outputs = plain(given)
    if rows and not all(isinstance(values, list) and len(values) == rows for values in outputs.values()):
        raise EvaluationFailedError("returned a Score whose outputs do not have a row for each candidate")
    return outputs


def _value(returned: Any, rows: int | None) -> Any:
    """One number, which may come in a tuple, list or array of one; or one for each row."""
    try:
        values = np.asarray(returned, float) if rows else float(np.asarray(returned).item())
    except (TypeError, ValueError):
        cause = f"returned a {type(returned).__name__}, which is not one number"
        raise EvaluationFailedError(f"returned {returned!r:.200}, which is not one number", cause) from None
    if rows and np.squeeze(values).shape != np.zeros(rows).squeeze().shape:
        fault = f"returned shape {np.shape(values)} for {rows} candidates, not a value for each"
        raise EvaluationFailedError(fault, "returned the wrong shape")
    return np.ravel(values) if rows else values


def _excess(values: Array) -> Any:
    return float(total_excess(values)) if values.ndim == 1 else np.maximum(values, 0).sum(axis=1)
