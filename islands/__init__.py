"""Island-model optimisation: genetic algorithms, annealing and parallel tempering on Ray."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from .api import load, optimize, resume, sample, sweep
    from .driver.progress import Status
    from .operators.metropolis.moves import Move
    from .operators.runtime.errors import InputError, IslandsError, ObjectiveError
    from .operators.runtime.streams import below, normal, uniform
    from .operators.spaces import Binary, Choice, Integer, Permutation, Real
    from .optimizer import Optimizer, Trial
    from .problems.custom.objective import objective
    from .problems.custom.score import Score
    from .record.result import Result
    from .usercode.checks import check_crossover, check_move, check_mutation

__all__ = [
    "Binary",
    "Choice",
    "InputError",
    "Integer",
    "IslandsError",
    "Move",
    "ObjectiveError",
    "Optimizer",
    "Permutation",
    "Real",
    "Result",
    "Score",
    "Status",
    "Trial",
    "below",
    "check_crossover",
    "check_move",
    "check_mutation",
    "load",
    "normal",
    "objective",
    "optimize",
    "resume",
    "sample",
    "sweep",
    "uniform",
]

_HOMES = (
    "operators.runtime.errors",
    "operators.runtime.streams",
    "operators.spaces",
    "operators.metropolis.moves",
    "problems.custom.objective",
    "problems.custom.score",
    "usercode.checks",
    "record.result",
    "api",
    "optimizer",
)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `islands --help` need not load Numba."""
    if name in __all__:
        for home in _HOMES:
            if (found := getattr(import_module(f"{__name__}.{home}"), name, None)) is not None:
                globals()[name] = found
                return found
    raise AttributeError(f"module 'islands' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
