"""Calling a user's operators a few times before a run, to catch the mistakes that a search would hide."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from types import FunctionType
from typing import Any
from weakref import WeakSet

from ..evaluation.isolation import Isolated
from ..methods.catalogue import Catalogue
from ..operators.runtime.errors import EvaluationFailedError, InputError
from ..operators.runtime.numba_internals import Function
from ..operators.runtime.streams import stream
from ..operators.spaces import Space
from ..usercode.checks import Fault, faults_of
from ..usercode.objects import is_source
from .resolve import Group

TRIES, MOST_GENES = 8, 20_000  # they run as plain Python here, so large spaces get fewer tries
SECONDS = 10
_PASSED: WeakSet[Function] = WeakSet()


def try_operators(groups: Sequence[Group], catalogue: Catalogue) -> None:
    """They run in a child process, so that whatever they change stays as the run's digests expect it."""
    problem = catalogue.problem
    for role, function, parents, options in _untried(groups, catalogue):
        available = {**problem.all_resources(stream(0)), "rate": 0.5, **options}
        trial = Isolated(partial(_plain_fault, function, parents, available, problem.space), SECONDS)
        with closing(trial), suppress(EvaluationFailedError):  # the run will show a crash or a hang better
            if fault := trial(min(TRIES, MOST_GENES // problem.space.size)):
                message = f"algorithm.{role}: {function.__name__} {fault.text}"
                if fault.kind != "erratic":
                    raise InputError(message)
                warnings.warn(message, stacklevel=1)
        _PASSED.add(function)


def _untried(groups: Sequence[Group], catalogue: Catalogue) -> Iterator[tuple[str, Function, int, Mapping[str, Any]]]:
    for method, settings in groups:
        for role, part, parents in method.operators(settings):
            for name in filter(is_source, part.names):
                if isinstance(function := catalogue.find(role, name), FunctionType) and function not in _PASSED:
                    yield role, function, parents, catalogue.options(part)


def _plain_fault(
    function: Function, parents: int, available: Mapping[str, Any], space: Space, tries: int
) -> Fault | None:
    """A run mends numbers that are out of bounds, and a few tries cannot show that an operator never acts."""
    harmless = ("idle", "outside") if space.kind == "numeric" else ("idle",)
    with suppress(Exception):  # it may need a population, or Numba's arithmetic; if not, the run will report it
        return next(
            (own for own in faults_of(function, parents, available, space, tries) if own.kind not in harmless), None
        )
    return None
