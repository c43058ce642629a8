"""Island-model optimisation: genetic algorithms, annealing and parallel tempering on Ray."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from .api import optimize, resume
    from .checks import check_crossover, check_move, check_mutation
    from .operators.errors import InputError, IslandsError, ObjectiveError
    from .operators.moves import Move
    from .operators.spaces import Binary, Choice, Integer, Permutation, Real
    from .operators.streams import below, normal, uniform
    from .problems.custom import objective
    from .record.result import Result

__all__ = [
    "Binary",
    "Choice",
    "InputError",
    "Integer",
    "IslandsError",
    "Move",
    "ObjectiveError",
    "Permutation",
    "Real",
    "Result",
    "below",
    "check_crossover",
    "check_move",
    "check_mutation",
    "normal",
    "objective",
    "optimize",
    "resume",
    "uniform",
]

_HOMES = (
    "operators.errors",
    "operators.streams",
    "operators.spaces",
    "operators.moves",
    "problems.custom",
    "checks",
    "record.result",
    "api",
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
