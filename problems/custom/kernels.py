"""The compiled loops' way to a compiled objective and its constraints."""

from typing import Any

import numpy as np

from ...operators.runtime.compiling import Array, compiled, inline
from ...operators.runtime.numba_internals import Function
from ...operators.spaces import Choice, Mixed, Real, Space


@inline
def no_violation(x: Array, extras: Any) -> float:
    return 0.0


def and_constraint(constraint: Function, others: Function) -> Function:
    def violation(x: Array, extras: Any) -> float:
        return _excess(constraint(x, *extras[0])) + others(x, extras[1])

    return violation


def total_excess(values: Any) -> float:
    total = 0.0
    for value in np.asarray(values).flat:
        total += 0.0 if value <= 0 else value
    return total


_excess = compiled(total_excess)


def _first_and_only(values: Any) -> float:
    found = np.asarray(values).ravel()
    if len(found) != 1:
        raise ValueError("It did not return one number.")
    return found[0]


_only_number = compiled(_first_and_only)


def unwrapping(function: Function) -> Function:
    def unwrapped(*args: Any) -> float:
        return _only_number(function(*args))

    return unwrapped


def return_type(kernel: Any) -> Any:
    return kernel.inner.nopython_signatures[-1].return_type


def measuring_objective(function: Function, violation: Function, log: bool, constrained: bool) -> Function:
    @inline
    def decode(x: Array, view: Array, ends: Array) -> None:
        """The user's code gets a copy, so that changing it harms nothing."""
        for gene in range(len(x)):
            if log:
                column = min(gene, ends.shape[1] - 1)
                view[gene] = min(max(np.exp(x[gene]), ends[0, column]), ends[1, column])
            else:
                view[gene] = x[gene]

    def measure(x: Array, extras: Any) -> tuple[float, float, int]:
        view, ends, sign, for_function, for_constraints = extras
        excess = 0.0
        if constrained:
            decode(x, view, ends)
            excess = violation(view, for_constraints)
        decode(x, view, ends)
        return sign * float(function(view, *for_function)), excess, 1

    return measure


def decodes_in_kernels(space: Space) -> bool:
    """Other spaces are decoded in Python, which then calls the compiled function."""
    if isinstance(space, Choice):
        return not space.scalar and space.options.tolist() == list(range(len(space.options)))
    is_coded = getattr(space, "step", None) or (getattr(space, "log", False) and not isinstance(space, Real))
    return not (space.scalar or is_coded or isinstance(space, Mixed))


def numba_form(space: Space, example: Any, batch: bool) -> Function:
    """Numba takes no dicts or object arrays, so variables come as a record, and options as a typed array."""

    def dtype(variable: Space) -> Any:
        return np.array(variable.options.tolist()).dtype if isinstance(variable, Choice) else None

    if not isinstance(space, Mixed):
        kind = dtype(space)
        return lambda x: x.astype(kind) if kind is not None and isinstance(x, np.ndarray) else x
    fields = []
    for name, (variable, _) in space.variables.items():
        kind = dtype(variable)
        fields.append(
            (name, np.asarray(example[name]).dtype if kind is None else kind, np.shape(example[name])[batch:])
        )
    record = np.dtype(fields, align=True)
    if batch:
        return lambda x: np.array(list(zip(*x.values(), strict=True)), record)
    return lambda x: np.array([tuple(x.values())], record)[0]


def filling_rows(function: Function) -> Function:
    def fill_rows(solutions: Array, values: Array, extras: Any) -> bool:
        """False if a call gives the wrong number of values."""
        for row in range(len(values)):
            found = function(solutions[row], *extras)
            if len(found) != values.shape[1]:
                return False
            for column in range(len(found)):
                values[row, column] = found[column]
        return True

    return fill_rows
