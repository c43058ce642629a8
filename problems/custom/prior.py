"""A log-likelihood with its log-prior added."""

import copy
import math
from typing import Any

import numpy as np

from ...operators.runtime.errors import ObjectiveError
from ...operators.runtime.numba_internals import Function
from ..base import PythonObjective
from ..parts import Parts


def with_prior(likelihood: PythonObjective, log_prior: Function) -> PythonObjective:
    """The prior takes what the objective takes. Where it rules a solution out, the likelihood is not called."""

    def value(x: Any) -> tuple[Any, Any]:
        prior = log_prior(copy.copy(x))
        if (is_out := np.ravel(np.equal(prior, -math.inf))).all():
            return prior, None
        return prior, likelihood.value(
            _rows(x, np.where(is_out, is_out.argmin(), np.arange(len(is_out)))) if is_out.any() else x
        )

    def read(returned: tuple[Any, Any], limits: Any, rows: int | None) -> tuple[Any, Any, Parts | None]:
        prior: Any = np.asarray(returned[0])
        if prior.size != (rows or 1) or prior.dtype.kind not in "iuf":
            raise ObjectiveError(f"log_prior must return one number for each solution, not {returned[0]!r:.200}.")
        prior = prior.astype(float).ravel() if rows else float(prior.item())
        if np.all(np.equal(prior, -math.inf)):
            return prior, 0.0, None
        own, violation, parts = likelihood.read(returned[1], limits, rows)
        return np.where(prior == -math.inf, prior, own + prior) if rows else own + prior, violation, parts

    return likelihood._replace(value=value, read=read)


def _rows(batch: Any, rows: Any) -> Any:
    """In a batch, a row that the prior allows stands in for those that it rules out."""
    return {name: _rows(own, rows) for name, own in batch.items()} if isinstance(batch, dict) else batch[rows]
