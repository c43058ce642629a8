"""A user's own objective as a problem."""

import copy
import functools
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numba import types

from ...operators.runtime.compiling import Array, compiled
from ...operators.runtime.errors import InputError, suggestion
from ...operators.runtime.numba_internals import Function, compile_for
from ...operators.runtime.parts import COMPILE_ERRORS, arguments, name_of, parameters, specialised
from ...operators.spaces import Real, named_values
from ..base import Measure, Problem, PythonObjective
from ..files.text import write_csv
from ..output import Output
from ..tuning import Tuning
from .constraints import Bounded
from .kernels import (
    and_constraint,
    decodes_in_kernels,
    filling_rows,
    measuring_objective,
    no_violation,
    numba_form,
    return_type,
    unwrapping,
)
from .objective import Objective
from .prior import with_prior
from .score import Named, ScoreReader, bad_constraint


class CustomTuning(Tuning["CustomProblem"]):
    algorithm, usual_ess = "portfolio", 2000

    def temperature(self) -> float | None:
        return 1.0 if self.problem.sense == "max" else None

    def candidate_seconds(self) -> float:
        return super().candidate_seconds() if self.problem.compiled else 1e-5

    def usual_candidates(self) -> int:
        return (20000 if self.problem.compiled else 1000) * self.size


class CustomOutput(Output["CustomProblem"]):
    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        values = named_values(self.problem.solution(genes))
        write_csv(folder / "solution.csv", [("variable", "value"), *values.items()])
        return {} if self.problem.space.survives_json(genes) else {"genes": genes}


class CustomProblem(Problem):
    tuning_class, output_class = CustomTuning, CustomOutput
    own_code = recounts = is_black_box = True
    true_is_broken = False  # whether a constraint may return a bool, as it could in some stored runs

    def __init__(
        self,
        source: Objective,
        params: Mapping[str, Any] | None = None,
        equality_tolerance: float | None = None,
        log_prior: Function | None = None,
    ) -> None:
        if log_prior and source.sense != "max":
            raise InputError("problem.log_prior is added to a log-likelihood, so the objective needs sense='max'.")
        self.log_prior, self.has_equalities = log_prior, bool(source.equalities)
        self.source, self.space, self.noisy = source, source.space, source.noisy
        if isinstance(source.sense, str):
            self.sense = source.sense
        else:
            self.objectives, self.sense, self.unit, self.recounts = source.sense, "max", "hypervolume", False
        self.name = name_of(getattr(source.function, "func", source.function)).strip("<>")
        self.constrained, self.has_residuals = bool(source.constraints or source.equalities), source.residuals
        self.in_batches = self.takes_batches = source.batch
        self.functions = (source.function, *source.constraints, *source.equalities)
        self.given = dict(params or {})
        if equality_tolerance is not None:
            self.equality_tolerance = equality_tolerance
        self.params = self._with_defaults(self.given)
        needs_python = (
            source.batch or source.equalities or source.residuals or source.workdir or self.objectives or log_prior
        )
        is_all_numba = source.compiled and not any(isinstance(own, Bounded) for own in source.constraints)
        self.compiled = is_all_numba and not needs_python and decodes_in_kernels(self.space)
        self.is_cached = self.space.countable and not (
            self.noisy or self.compiled or (self.objectives and source.batch)
        )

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
        usual: tuple[Any, ...] = (
            self.functions,
            self.space.size,
            self.space.bounds,
            tuple(self.objectives.items()) or source.sense,
            tuple(self.given.items()),
        )
        usual = (*usual, self.log_prior) if self.log_prior else usual
        return (*usual, len(source.equalities), source.residuals) if source.equalities or source.residuals else usual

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
        violation: Function = no_violation
        for_constraints: tuple[Any, ...] = ()
        view = self.space.decode(np.zeros(self.space.size, self.space.dtype))
        for constraint in self.source.constraints:
            kernel: Any = self._compiled(constraint, view)
            if "bool" in str(return_type(kernel)) and not self.true_is_broken:
                raise InputError(
                    f"The objective has a constraint, {bad_constraint(name_of(constraint), 'True or False')}"
                )
            violation = specialised(and_constraint, kernel, violation)
            for_constraints = self._arguments(constraint), for_constraints
        function, log = self._compiled(self.source.function, view), getattr(self.space, "log", False)
        if not isinstance(return_type(function), types.Number | types.Boolean):
            function = specialised(unwrapping, function)
        ends = self.space.range if isinstance(self.space, Real) else np.zeros((2, 1))
        extras = view, ends, self.sign, self._arguments(self.source.function), for_constraints
        return Measure(specialised(measuring_objective, function, violation, log, self.constrained), extras)

    def _compiled(self, function: Function, example: Any, inner: bool = False) -> Function:
        kernel: Any = compiled(function)
        try:
            compile_for(kernel.inner if self.compiled or inner else kernel, example, *self._arguments(function))
        except COMPILE_ERRORS as error:
            raise InputError(
                f"Numba cannot compile {kernel.__name__}. Mend it, or leave out compiled=True.\n{error}"
            ) from None
        return kernel

    def python_objective(self) -> PythonObjective:
        source, (value, *bound) = self.source, map(self._bound, self.functions)
        names = _distinct_names(source.constraints, "constraint") + _distinct_names(source.equalities, "equality")

        def limits(x: Any) -> tuple[Named, Named]:
            found: tuple[Named, Named] = [], []
            for index, (name, function) in enumerate(zip(names, bound, strict=True)):
                values = function(copy.deepcopy(x))
                if isinstance(function, Bounded):
                    for listed, own in zip(found, values, strict=True):
                        listed += [(name, own)] * bool(own.size)
                else:
                    found[index >= len(source.constraints)].append((name, values))
            return found

        read = ScoreReader(source.residuals, self.equality_tolerance, self.true_is_broken, self.signs)
        gives_vector = source.residuals or bool(self.objectives)
        own = PythonObjective(value, limits if bound else None, read, source.batch, gives_vector, source.workdir)
        if source.compiled and self.objectives and not (bound or source.batch or source.workdir):
            own = own._replace(for_rows=self._for_rows() if decodes_in_kernels(self.space) else None)
        return with_prior(own, self.log_prior) if self.log_prior else own

    def _for_rows(self) -> Function | None:
        function, extras = self.source.function, self._arguments(self.source.function)
        kernel = self._compiled(function, self.space.decode(np.zeros(self.space.size, self.space.dtype)), inner=True)
        if not isinstance(kind := return_type(kernel), types.UniTuple | types.Array) or getattr(kind, "ndim", 1) > 1:
            return None
        fill = specialised(filling_rows, kernel)

        def for_rows(solutions: Array) -> Array | None:
            values = np.zeros((len(solutions), len(self.objectives)))
            return values if fill(solutions, values, extras) else None

        return for_rows

    def _bound(self, function: Function) -> Function:
        if not self.source.compiled or isinstance(function, Bounded):
            keywords = self._keywords(function)
            return functools.partial(function, **keywords) if keywords else function
        rows: Array = np.zeros((1, self.space.size), self.space.dtype)
        example = self.space.decode_batch(rows) if self.source.batch else self.space.decode(rows[0])
        convert = numba_form(self.space, example, self.source.batch)
        kernel, extras = self._compiled(function, convert(example)), self._arguments(function)
        return lambda x: kernel(convert(x), *extras)


def _distinct_names(functions: tuple[Function, ...], usual: str) -> list[str]:
    names = [getattr(function, "__name__", "") for function in functions]
    return [own if own.isidentifier() and names.count(own) == 1 else f"{usual}_{at}" for at, own in enumerate(names)]


def _takes_any_keyword(function: Function) -> bool:
    code = getattr(function, "__code__", None)  # a decorator's wrapper may take what the function does not
    if code:
        return bool(code.co_flags & inspect.CO_VARKEYWORDS)
    found = inspect.signature(function).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in found)
