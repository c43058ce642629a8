"""The algorithms, by the names that users type. To add one, write its `Method` and list it here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..config.tree import Tree
from ..operators.runtime.errors import InputError, suggestion
from ..problems.base import Problem
from ..usercode.objects import UserObjects, is_source
from .base import Method
from .cmaes.method import CmaesMethod
from .ga.method import GeneticAlgorithm
from .hybrid import populations_and_ladder
from .local.method import LocalMethod
from .metropolis.method import Annealing, Tempering
from .polish import Polish, Refiner
from .portfolio import portfolio, routes
from .sampling.method import Sampling
from .surrogate import SurrogateMethod
from .users import UsersMethod

METHODS: dict[str, Method] = {
    "ga": GeneticAlgorithm(),
    "annealing": Annealing(),
    "tempering": Tempering(),
    "cmaes": CmaesMethod(),
    "local": LocalMethod(),
    "surrogate": SurrogateMethod(),
    "sampling": Sampling(),
}


class Mixture(NamedTuple):
    """A name for some groups."""

    groups: Callable[[Problem, int, int | None, int | None], list[Tree]]  # for a horizon, `islands` and `parallel`
    routes: Callable[[Sequence[str], Problem], list[tuple[int, int]]] | None = (
        None  # of migrants, given each island's method
    )
    moves_budget: bool = False
    fallback: str | None = None  # where it is only the default, the method for a user who sets a method's keys


MIXTURES = {"hybrid": Mixture(populations_and_ladder), "portfolio": Mixture(portfolio, routes, True, "ga")}
ANY_MIXTURE = "hybrid"  # the name under which a list of `groups` runs

# These work on the best solution between epochs. Each is switched on by its key under `algorithm`.
REFINERS: dict[str, Refiner] = {"polish": Polish()}


def find_method(name: str, user_objects: UserObjects) -> Method:
    if is_source(name):
        return UsersMethod(user_objects.get(name, "algorithm"))
    if name not in METHODS:
        raise InputError(f"algorithm={name}: there is no such choice. {suggestion(name, [*METHODS, *MIXTURES])}")
    return METHODS[name]
