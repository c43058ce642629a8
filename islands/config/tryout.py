"""Calling a user's operators a few times before a run, to catch the mistakes that a search would hide."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np

from ..kinds.isolation import Isolated
from ..operators.compiling import Array, Function
from ..operators.errors import EvaluationFailedError, InputError
from ..operators.parts import arguments
from ..operators.spaces import Space
from ..operators.streams import stream
from .catalogue import Catalogue
from .library import is_source
from .schema import Config

TRIES, MOST_GENES = 8, 20_000  # they run as plain Python here, so large spaces get fewer tries
SECONDS = 10
_DRAWS = "Draw with islands.uniform(rng), islands.below(rng, n) and islands.normal(rng)."
_PASSED: WeakSet[Function] = WeakSet()


class Fault(NamedTuple):
    text: str
    is_fatal: bool = True


def try_operators(config: Config, catalogue: Catalogue) -> None:
    """They run in a child process, so that whatever they change stays as the run's digests expect it."""
    problem = catalogue.problem
    for role, function, parents, options in _untried(config, catalogue):
        available = {**problem.all_resources(stream(0)), "rate": 0.5, **options}
        trial = Isolated(partial(_first_fault, function, parents, available, problem.space), SECONDS)
        with closing(trial), suppress(EvaluationFailedError):  # the run will show a crash or a hang better
            if fault := trial(min(TRIES, MOST_GENES // problem.space.size)):
                message = f"algorithm.{role}: {function.__name__} {fault.text}"
                if fault.is_fatal:
                    raise InputError(message)
                warnings.warn(message, stacklevel=1)
        _PASSED.add(function)


def _untried(config: Config, catalogue: Catalogue) -> Iterator[tuple[str, Function, int, Mapping[str, Any]]]:
    for group in config.groups():
        for role, parents in (("crossover", 2), ("mutation", 1), ("moves", 1)):
            part = getattr(group, role)
            for name in filter(is_source, part.names):
                if isinstance(function := catalogue.find(role, name), FunctionType) and function not in _PASSED:
                    yield role, function, parents, catalogue.options(part)


def _first_fault(
    function: Function, parents: int, available: Mapping[str, Any], space: Space, tries: int
) -> Fault | None:
    for seed in range(tries):
        before: Array = np.zeros((parents, space.size), space.dtype)
        for index, genes in enumerate(before):
            space.sample(genes, stream(seed, index))
        after, again = before.copy(), before.copy()
        try:
            extras = arguments(function, parents + 1, available)
            returned = function(*after, stream(seed), *extras)
            function(*again, stream(seed), *extras)
        except Exception as error:  # it may need a population, or Numba's arithmetic; if not, the run will report it
            if isinstance(error, AttributeError) and hasattr(np.random.Generator, name := error.name or ""):
                return Fault(f"calls rng.{name}, but rng is not a NumPy generator. {_DRAWS}")
            return None
        if np.array_equal(before, after) and _are_other_solutions(returned, before):
            return Fault("returns its result, which is not used. It must change its arguments in place.")
        if space.kind != "numeric" and not all(map(space.contains, after)):
            return Fault(f"turned {before.squeeze()} into {after.squeeze()}, which is outside the space.")
        if not np.array_equal(after, again, equal_nan=True):
            return Fault(f"does not repeat itself, so the seed will not fix the result. {_DRAWS}", is_fatal=False)
    return None


def _are_other_solutions(returned: Any, before: Array) -> bool:
    children = returned if isinstance(returned, tuple) else (returned,)
    are_genes = all(isinstance(child, np.ndarray) and child.shape == before[0].shape for child in children)
    return are_genes and len(children) == len(before) and not np.array_equal(children, before)
