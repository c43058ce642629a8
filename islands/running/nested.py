"""Nested cross-validation: the search is repeated on each fold's training rows, and judged on the rows held out."""

from dataclasses import replace
from typing import Any

from ..cluster.backends import Backend
from ..config.schema import Stop
from ..interrupt import Interrupt
from ..operators.runtime.errors import IslandsError
from ..planning.plan import Plan
from .inner import search_to_end

LEAST_EVALUATIONS = 100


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
        return problem.estimate([search_to_end(fold, backend, interrupt)[0].best.genes for fold in folds]) | {
            "evaluations": each
        }
    except IslandsError as error:  # a fold may have too few rows to divide again
        return {"fault": str(error).partition("\nThe input was")[0].splitlines()[-1]}
