"""With several objectives, the best so far is a front. Its hypervolume stands for it in curves and stop rules."""

from collections.abc import Sequence

import numpy as np

from ..methods.messages import Report, Solution
from ..methods.pareto.front import FRONT_SIZE, Front, balanced, reference_for
from ..planning.plan import Plan


def merged_front(plan: Plan, front: Front | None, reports: Sequence[Report]) -> Front:
    settings = plan.config.problem
    front = front or Front.empty(len(plan.problem.objectives))
    front = front.with_added([report.front for report in reports], settings.front_size or FRONT_SIZE)
    if given := settings.reference or plan.problem.reference:
        return front._replace(reference=plan.problem.signs * np.array(given))
    if front.reference is not None:
        return front
    if reports[0].front.reference is not None:
        return front._replace(reference=reports[0].front.reference)
    # No probe gave a number, or the run has ended before them all.
    return front._replace(reference=reference_for(front.values)) if front.size else front


def standing_for(front: Front, least_violating: Solution) -> Solution:
    if not front.size:
        return least_violating if least_violating.genes is None else least_violating._replace(energy=0.0)
    return front.solution(balanced(front.values))._replace(energy=-front.hypervolume())
