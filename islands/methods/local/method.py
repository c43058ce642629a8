"""Restarted local searches as a method."""

import math
from dataclasses import replace
from functools import partial

from ...problems.base import Problem
from ..base import CALLS_FOR_EACH_WORKER, Draft, GroupSettings, batch_for_parallel
from ..catalogue import Catalogue
from ..island import Island, IslandContext
from ..numerics import require_numbers
from ..pareto.island import single_objective_island
from ..restarted import RestartedMethod
from .strategy import LocalSearches


class LocalMethod(RestartedMethod[GroupSettings]):
    Settings = GroupSettings
    takes_several_objectives = True
    own_seconds = 3e-5

    def sized(self, given: GroupSettings, problem: Problem) -> GroupSettings:
        """Each island has the differences for one gradient running."""
        wanted = (
            CALLS_FOR_EACH_WORKER * given.parallel / (problem.space.size + 1)
            if (given.parallel or 1) > 1 and given.parallel
            else 1
        )
        return given.model_copy(update={"islands": given.islands or math.ceil(wanted)})

    def calls_at_once(self, settings: GroupSettings, problem: Problem) -> int:
        return 1 if problem.space.discrete and not settings.parallel else problem.space.size + 1

    def resolve(self, sized: GroupSettings, catalogue: Catalogue, horizon: int) -> Draft:
        problem = catalogue.problem
        require_numbers("local", problem, 10**5)
        return self.draft(sized.model_copy(), self.calls_at_once(sized, problem), problem, horizon)

    def island(self, settings: GroupSettings, context: IslandContext) -> Island:
        problem = context.problem
        width = max(2, min(batch_for_parallel(settings), problem.space.size + 1)) if context.looks_ahead else 1
        calling = context.calling._replace(gives_parts=problem.constrained)
        return single_objective_island(
            replace(context, calling=calling), settings.epoch or 1, partial(LocalSearches, width)
        )
