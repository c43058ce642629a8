"""The decorator that gives a function its search space."""

import functools
from collections.abc import Callable, Mapping
from types import MethodType
from typing import Any

from ...operators.runtime.errors import InputError
from ...operators.runtime.numba_internals import Function
from ...operators.runtime.parts import parameters
from ...operators.spaces import Mixed, Space, as_space
from .constraints import as_constraints


class Objective:
    """A function with its search space. Calling it calls the function."""

    def __init__(
        self,
        function: Function,
        space: Space,
        sense: str,
        batch: bool,
        compiled: bool,
        noisy: bool,
        constraints: tuple[Function, ...],
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function, self.space, self.sense, self.constraints = function, space, sense, constraints
        self.batch, self.compiled, self.noisy = batch, compiled, noisy

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __get__(self, owner: Any, kind: type | None = None) -> "Objective":
        """In a class, it is a method: it and the constraints that are methods too get their object."""
        if owner is None or next(iter(parameters(self.function)), None) != "self":
            return self
        function, *constraints = (
            MethodType(own, owner) if next(iter(parameters(own)), None) == "self" else own
            for own in (self.function, *self.constraints)
        )
        return Objective(function, self.space, self.sense, self.batch, self.compiled, self.noisy, tuple(constraints))


def objective(
    space: Space | Mapping[str, Space],
    *,
    sense: str = "min",
    batch: bool = False,
    compiled: bool = False,
    noisy: bool = False,
    constraints: Any = (),
) -> Callable[[Function], Objective]:
    """Mark a function as an objective over a space.

    `batch`: it takes a matrix with a row for each candidate, and returns a value for each.
    `compiled`: Numba compiles it into the search loops.
    `noisy`: its value varies between calls, so none is reused.
    `constraints`: functions of x whose values are at most zero where x is feasible, or SciPy's constraints.
    """
    if sense not in ("min", "max"):
        raise InputError(f"sense must be 'min' or 'max', not {sense!r}.")
    checked = as_space(space)
    rules = as_constraints(constraints, batch, isinstance(checked, Mixed))

    def decorate(function: Function) -> Objective:
        return Objective(function, checked, sense, batch, compiled or hasattr(function, "py_func"), noisy, rules)

    return decorate
