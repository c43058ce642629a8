"""Nested cross-validation: the search is repeated on each fold's training rows, and judged on the rows held out."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from .cluster.pool import WorkerLostError
from .cluster.venue import Venue
from .config.plan import Plan
from .config.schema import Stop
from .driver.search import Standing, no_number
from .interrupt import Interrupt
from .operators.compiling import Array
from .operators.errors import IslandsError

LEAST_EVALUATIONS = 100
TRIES = 3


def nested_estimate(plan: Plan, evaluations: int, venue: Venue, interrupt: Interrupt) -> dict[str, Any]:
    """The folds share as many evaluations as the run itself used."""
    problem = plan.problem
    each = max(evaluations // problem.outer_folds, min(evaluations, LEAST_EVALUATIONS))
    config = plan.config.model_copy(update={"stop": Stop(evaluations=each), "horizon": each})
    try:
        # A warm start is left out, since it has seen every row.
        folds = [
            replace(plan, config=config, problem=problem.within_fold(fold), starts=[])
            for fold in range(problem.outer_folds)
        ]
        return problem.estimate([_best(fold, venue, interrupt) for fold in folds]) | {"evaluations": each}
    except IslandsError as error:  # a fold may have too few rows to divide again
        return {"fault": str(error).partition("\nThe input was")[0].splitlines()[-1]}


def _best(plan: Plan, venue: Venue, interrupt: Interrupt, tries: int = TRIES) -> Array:
    standing = Standing()
    try:
        with interrupt.abandonable(), closing(venue.open(plan, standing)) as search:
            while not standing.stopped_by:
                interrupt.abandon_if_asked()
                if (update := search.advance(0.25)).error:
                    raise update.error
                standing = update.standing
    except WorkerLostError as error:
        if tries == 1:
            raise IslandsError(f"Workers died {TRIES} times.") from error
        return _best(plan, venue, interrupt, tries - 1)
    if standing.best.genes is None:
        raise no_number(standing, False)
    return standing.best.genes
