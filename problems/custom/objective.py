"""The decorator that gives a function its search space."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import MethodType
from typing import Any

from ...operators.runtime.errors import InputError
from ...operators.runtime.numba_internals import Function
from ...operators.runtime.parts import parameters
from ...operators.spaces import Mixed, Space, as_space
from .constraints import as_constraints

MOST_OBJECTIVES = 20

Senses = str | Sequence[str] | Mapping[str, str]


@dataclass(eq=False, repr=False)
class Objective:
    """A function with its search space. Calling it calls the function."""

    function: Function
    space: Space
    sense: str | dict[str, str] = "min"
    batch: bool = False
    compiled: bool = False
    noisy: bool = False
    constraints: tuple[Function, ...] = ()
    equalities: tuple[Function, ...] = ()
    residuals: bool = False
    workdir: bool | Path = False

    def __post_init__(self) -> None:
        functools.update_wrapper(self, self.function, updated=())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __get__(self, owner: Any, kind: type | None = None) -> "Objective":
        """In a class, it is a method: it and the constraints that are methods too get their object."""

        def bound(*functions: Function) -> tuple[Function, ...]:
            return tuple(MethodType(own, owner) if _takes_self(own) else own for own in functions)

        if owner is None or not _takes_self(self.function):
            return self
        return replace(
            self,
            function=bound(self.function)[0],
            constraints=bound(*self.constraints),
            equalities=bound(*self.equalities),
        )


def _takes_self(function: Function) -> bool:
    return next(iter(parameters(function)), None) == "self"


def _checked_senses(given: Any) -> str | dict[str, str]:
    listed = given if isinstance(given, list | tuple) else [given]
    named = given if isinstance(given, Mapping) else {f"f{number}": own for number, own in enumerate(listed, 1)}
    if not 0 < len(named) <= MOST_OBJECTIVES or any(own not in ("min", "max") for own in named.values()):
        raise InputError(f"sense must be 'min' or 'max', or up to {MOST_OBJECTIVES} of those, not {given!r}.")
    return {str(name): own for name, own in named.items()} if len(named) > 1 else next(iter(named.values()))


def objective(
    space: Space | Mapping[str, Space],
    *,
    sense: Senses = "min",
    batch: bool = False,
    compiled: bool = False,
    noisy: bool = False,
    constraints: Any = (),
    equalities: Any = (),
    residuals: bool = False,
    workdir: bool | str | os.PathLike[str] = False,
) -> Callable[[Function], Objective]:
    """Mark a function as an objective over a space.

    `sense`: "min" or "max"; or, for several objectives, a list of those or a dict of them by name.
    `batch`: it takes a matrix with a row for each candidate, and returns a value for each.
    `compiled`: Numba compiles it into the search loops.
    `noisy`: its value varies between calls, so none is reused.
    `constraints`: functions of x whose values are at most zero where x is feasible, or SciPy's constraints.
    `equalities`: functions of x whose values are zero where x is feasible.
    `residuals`: it returns a vector, whose sum of squares is minimised.
    `workdir`: each call runs in a new folder of its own. A path names a folder to copy into it.
    """
    sense = _checked_senses(sense)
    if noisy and not isinstance(sense, str):
        raise InputError("noisy=True needs one objective: a front would keep the luckiest values.")
    checked = as_space(space)
    rules = as_constraints(constraints, batch, isinstance(checked, Mixed))

    equal = (equalities,) if callable(equalities) else tuple(equalities)
    if not all(map(callable, equal)):
        raise InputError("equalities must be functions of x whose values are zero where they are met.")
    if residuals and sense != "min":
        raise InputError("With residuals=True the sum of squares is minimised, so sense must be 'min'.")
    template = workdir if isinstance(workdir, bool) else Path(workdir).expanduser().resolve()
    if isinstance(template, Path) and not template.is_dir():
        raise InputError(f"workdir: there is no folder {workdir}.")

    def decorate(function: Function) -> Objective:
        is_compiled = compiled or hasattr(function, "py_func")
        return Objective(function, checked, sense, batch, is_compiled, noisy, rules, equal, residuals, template)

    return decorate
