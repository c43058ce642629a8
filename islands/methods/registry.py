"""The algorithms, by the names that users type. To add one, write its `Method` and list it here."""

from collections.abc import Callable

from ..config.tree import Tree
from ..operators.runtime.errors import InputError, suggestion
from ..usercode.objects import UserObjects, is_source
from .base import Method
from .ga.method import GeneticAlgorithm
from .hybrid import populations_and_ladder
from .metropolis.method import Annealing, Tempering
from .polish import Polish, Refiner
from .users import UsersMethod

METHODS: dict[str, Method] = {"ga": GeneticAlgorithm(), "annealing": Annealing(), "tempering": Tempering()}

# A mixture is a name for some groups. Each takes the user's `islands`, if given, and shares them out.
MIXTURES: dict[str, Callable[[int | None], list[Tree]]] = {"hybrid": populations_and_ladder}
ANY_MIXTURE = "hybrid"  # the name under which a list of `groups` runs

# These work on the best solution between epochs. Each is switched on by its key under `algorithm`.
REFINERS: dict[str, Refiner] = {"polish": Polish()}


def find_method(name: str, user_objects: UserObjects) -> Method:
    if is_source(name):
        return UsersMethod(user_objects.get(name, "algorithm"))
    if name not in METHODS:
        raise InputError(f"algorithm={name}: there is no such choice. {suggestion(name, [*METHODS, *MIXTURES])}")
    return METHODS[name]
