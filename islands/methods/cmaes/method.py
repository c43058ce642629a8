"""CMA-ES as a method."""

import math
from functools import partial

from ...config.tree import Tree
from ...operators.runtime.errors import InputError
from ..base import Draft, batch_for_parallel, check_memory
from ..catalogue import Catalogue
from ..island import Island, IslandContext
from ..numerics import require_numbers
from ..pareto.island import single_objective_island
from ..restarted import RestartedMethod
from .settings import CmaesSettings
from .strategy import Cmaes

DIAGONAL_ABOVE, MOST_FOR_FULL, MOST_FOR_SURROGATE = 200, 5000, 24  # variables


class CmaesMethod(RestartedMethod[CmaesSettings]):
    Settings = CmaesSettings
    takes_several_objectives = True
    own_seconds = 8e-6

    def resolve(self, sized: CmaesSettings, catalogue: Catalogue, horizon: int) -> Draft:
        problem, size = catalogue.problem, catalogue.problem.space.size
        require_numbers("cmaes", problem, 10**6)
        # A model takes a millisecond, which is worth it only where calls are few, and so probably dear.
        is_dear = horizon <= 2000 * size and not (problem.noisy or problem.constrained)
        defaults: Tree = {
            "population": max((4 + int(3 * math.log(size))) * (1 + problem.noisy), batch_for_parallel(sized)),
            "sigma": 0.2,
            "diagonal": size > DIAGONAL_ABOVE,
            "surrogate": is_dear and size <= MOST_FOR_SURROGATE,
        }
        settings = CmaesSettings(**defaults | sized.given())
        if (size > MOST_FOR_FULL and not settings.diagonal) or (size > 2 * MOST_FOR_SURROGATE and settings.surrogate):
            raise InputError(
                f"algorithm.diagonal=false is limited to {MOST_FOR_FULL:,} variables, "
                f"and algorithm.surrogate=true to {2 * MOST_FOR_SURROGATE}."
            )
        check_memory("population", settings.population or 1, problem)
        return self.draft(settings, settings.population or 1, problem, horizon)

    def island(self, settings: CmaesSettings, context: IslandContext) -> Island:
        return single_objective_island(context, settings.epoch or 1, partial(Cmaes, settings))
