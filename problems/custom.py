"""A user's own objective as a problem."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import MethodType
from typing import Any

import numpy as np
from numba import types

from ..operators.compiling import Array, Function, compile_for, compiled, inline
from ..operators.errors import EvaluationFailedError, InputError, suggestion
from ..operators.parts import COMPILE_ERRORS, arguments, name_of, parameters, specialised
from ..operators.spaces import Choice, Mixed, Real, Space, as_space, named_values
from .base import Measure, Problem, PythonObjective
from .constraints import Bounded, as_constraints
from .text import write_csv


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


@inline
def _feasible(x: Array, extras: Any) -> float:
    return 0.0


def _and_constraint(constraint: Function, others: Function) -> Function:
    def violation(x: Array, extras: Any) -> float:
        return _excess(constraint(x, *extras[0])) + others(x, extras[1])

    return violation


def _total_excess(values: Any) -> float:
    total = 0.0
    for value in np.asarray(values).flat:
        total += 0.0 if value <= 0 else value
    return total


_excess = compiled(_total_excess)


def _first_and_only(values: Any) -> float:
    found = np.asarray(values).ravel()
    if len(found) != 1:
        raise ValueError("It did not return one number.")
    return found[0]


_only_number = compiled(_first_and_only)


def _unwrapping(function: Function) -> Function:
    def unwrapped(*args: Any) -> float:
        return _only_number(function(*args))

    return unwrapped


def _return_type(kernel: Any) -> Any:
    return kernel.inner.nopython_signatures[-1].return_type


def _measuring(function: Function, violation: Function, log: bool, constrained: bool) -> Function:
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


class CustomProblem(Problem):
    own_code = recounts = True
    true_is_broken = False  # whether a constraint may return a bool, as it could in some stored runs

    def __init__(self, source: Objective, params: Mapping[str, Any] | None = None) -> None:
        self.source, self.space, self.sense, self.noisy = source, source.space, source.sense, source.noisy
        self.name = name_of(getattr(source.function, "func", source.function)).strip("<>")
        self.constrained, self.in_batches = bool(source.constraints), source.batch
        self.functions = (source.function, *source.constraints)
        self.given = dict(params or {})
        self.params = self._with_defaults(self.given)
        is_all_numba = source.compiled and not any(isinstance(own, Bounded) for own in source.constraints)
        self.compiled = is_all_numba and not source.batch and _decodes_in_kernels(self.space)

    def _with_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        declared = [p for function in self.functions[::-1] for p in list(parameters(function).values())[1:]]
        known = {p.name: p for p in sorted(declared, key=lambda p: p.default is not p.empty)}  # a default wins
        for name in given:
            if name not in known and not any(map(_takes_any_keyword, self.functions)):
                hint = suggestion(name, known) if known else "It takes none."
                raise InputError(f"problem.params.{name}: {self.name} has no such parameter. {hint}")
        for name, parameter in known.items():
            if name not in given and parameter.default is parameter.empty:
                is_variable = name in getattr(self.space, "variables", ())
                hint = f" Its variables come as one dict, its first argument: write x['{name}']." if is_variable else ""
                raise InputError(f"{self.name} needs a value for problem.params.{name}.{hint}")
        return {name: parameter.default for name, parameter in known.items()} | given

    def identity(self) -> Any:
        source = self.source
        return self.functions, self.space.size, self.space.bounds, source.sense, tuple(self.given.items())

    def resources(self) -> dict[str, Any]:
        return {name: self._usable(value) for name, value in self.params.items()}

    def _usable(self, value: Any) -> Any:
        return np.array(value) if self.source.compiled and isinstance(value, list) else value

    def _arguments(self, function: Function) -> tuple[Any, ...]:
        return tuple(map(self._usable, arguments(function, 1, self._keywords(function))))

    def _keywords(self, function: Function) -> dict[str, Any]:
        """The parameters that were given, and another function's defaults for those that this one has none for."""
        known, takes_all = dict(list(parameters(function).items())[1:]), _takes_any_keyword(function)
        borrowed = {name: self.params[name] for name, p in known.items() if p.default is p.empty}
        return borrowed | {name: value for name, value in self.given.items() if takes_all or name in known}

    def measure(self, resources: Mapping[str, Any]) -> Measure:
        violation: Function = _feasible
        for_constraints: tuple[Any, ...] = ()
        view = self.space.decode(np.zeros(self.space.size, self.space.dtype))
        for constraint in self.source.constraints:
            kernel: Any = self._compiled(constraint, view)
            if "bool" in str(_return_type(kernel)) and not self.true_is_broken:
                raise InputError(f"The objective has a constraint, {_bad_constraint(constraint, 'True or False')}")
            violation = specialised(_and_constraint, kernel, violation)
            for_constraints = self._arguments(constraint), for_constraints
        function, log = self._compiled(self.source.function, view), getattr(self.space, "log", False)
        if not isinstance(_return_type(function), types.Number | types.Boolean):
            function = specialised(_unwrapping, function)
        ends = self.space.range if isinstance(self.space, Real) else np.zeros((2, 1))
        extras = view, ends, self.sign, self._arguments(self.source.function), for_constraints
        return Measure(specialised(_measuring, function, violation, log, self.constrained), extras)

    def _compiled(self, function: Function, example: Any) -> Function:
        kernel: Any = compiled(function)
        try:
            compile_for(kernel.inner if self.compiled else kernel, example, *self._arguments(function))
        except COMPILE_ERRORS as error:
            raise InputError(
                f"Numba cannot compile {kernel.__name__}. Mend it, or leave out compiled=True.\n{error}"
            ) from None
        return kernel

    def python_objective(self) -> PythonObjective:
        value, *constraints = map(self._bound, self.functions)
        batch = self.source.batch

        def excesses(x: Any) -> Iterator[Array]:
            for source, constraint in zip(self.source.constraints, constraints, strict=True):
                values = np.asarray(given := constraint(copy.deepcopy(x)))
                if (values.dtype.kind == "b" and not self.true_is_broken) or given is None:
                    raise EvaluationFailedError(f"has a constraint, {_bad_constraint(source, repr(given)[:100])}")
                yield values

        def violation(x: Any) -> Any:
            if not batch:
                return sum(map(_total_excess, excesses(x)))
            return sum(np.maximum(values, 0).reshape(len(values), -1).sum(axis=1) for values in excesses(x))

        cached = self.space.countable and not self.noisy and not self.compiled
        return PythonObjective(value, violation if constraints else None, batch, cached)

    def _bound(self, function: Function) -> Function:
        if not self.source.compiled or isinstance(function, Bounded):
            keywords = self._keywords(function)
            return functools.partial(function, **keywords) if keywords else function
        rows: Array = np.zeros((1, self.space.size), self.space.dtype)
        example = self.space.decode_batch(rows) if self.source.batch else self.space.decode(rows[0])
        convert = _numba_form(self.space, example, self.source.batch)
        kernel, extras = self._compiled(function, convert(example)), self._arguments(function)
        return lambda x: kernel(convert(x), *extras)

    def evaluation_seconds(self, algorithm: str) -> float:
        return super().evaluation_seconds(algorithm) if self.compiled else 1e-5

    def horizon(self, algorithm: str) -> int:
        return (20000 if self.compiled else 1000) * self.space.size

    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        write_csv(folder / "solution.csv", [("variable", "value"), *named_values(self.solution(genes)).items()])
        return {} if self.space.survives_json(genes) else {"genes": genes}


def _bad_constraint(constraint: Function, returned: str) -> str:
    """True would count as 1, which breaks the constraint: the opposite of what most people mean."""
    name = getattr(constraint, "__name__", "")
    return f"{name}, that returns {returned}. Return a number that is at most 0 where it is met: 1 - x for x >= 1."


def _decodes_in_kernels(space: Space) -> bool:
    """Other spaces are decoded in Python, which then calls the compiled function."""
    if isinstance(space, Choice):
        return not space.scalar and space.options.tolist() == list(range(len(space.options)))
    is_coded = getattr(space, "step", None) or (getattr(space, "log", False) and not isinstance(space, Real))
    return not (space.scalar or is_coded or isinstance(space, Mixed))


def _takes_any_keyword(function: Function) -> bool:
    code = getattr(function, "__code__", None)  # a decorator's wrapper may take what the function does not
    if code:
        return bool(code.co_flags & inspect.CO_VARKEYWORDS)
    found = inspect.signature(function).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in found)


def _numba_form(space: Space, example: Any, batch: bool) -> Function:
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
