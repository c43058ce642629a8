"""Nested cross-validation: the search is repeated on each fold's training rows, and judged on the rows held out."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from ..cluster.backends import Backend
from ..cluster.pool import WorkerLostError
from ..config.schema import Stop
from ..driver.progress import Progress, no_number
from ..interrupt import Interrupt
from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import IslandsError
from ..planning.plan import Plan

LEAST_EVALUATIONS = 100
TRIES = 3


def nested_estimate(plan: Plan, evaluations: int, backend: Backend, interrupt: Interrupt) -> dict[str, Any]:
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
        return problem.estimate([_best(fold, backend, interrupt) for fold in folds]) | {"evaluations": each}
    except IslandsError as error:  # a fold may have too few rows to divide again
        return {"fault": str(error).partition("\nThe input was")[0].splitlines()[-1]}


def _best(plan: Plan, backend: Backend, interrupt: Interrupt, tries: int = TRIES) -> Array:
    progress = Progress()
    try:
        with interrupt.abandonable(), closing(backend.open(plan, progress)) as search:
            while not progress.stopped_by:
                interrupt.abandon_if_asked()
                if (update := search.advance(0.25)).error:
                    raise update.error
                progress = update.progress
    except WorkerLostError as error:
        if tries == 1:
            raise IslandsError(f"Workers died {TRIES} times.") from error
        return _best(plan, backend, interrupt, tries - 1)
    if progress.best.genes is None:
        raise no_number(progress, False)
    return progress.best.genes
