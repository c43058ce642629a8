"""Scales read from the islands' first samples, so that no default assumes the objective's units."""

from collections.abc import Sequence

import numpy as np

from ..config.schema import Settled
from ..kinds.messages import Report
from ..operators.compiling import Array
from ..problems.base import Problem

LARGEST_PENALTY = 1e200


def _sizes(reports: Sequence[Report], column: int) -> Array:
    sizes = np.abs(np.concatenate([report.samples[:, column] for report in reports]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return sizes if len(sizes) else np.ones(1)


def temperatures(group: Settled, problem: Problem, reports: Sequence[Report]) -> tuple[float, float]:
    """At the hot end a typical change is often accepted; at the cold end not even a small one is."""
    cooling = group.ladder.cooling or 1.0
    if known := problem.temperatures(group.name == "tempering" and cooling == 1):
        hot, cold = known
    else:
        small, typical = np.quantile(_sizes(reports, 0), [0.05, 0.5]).tolist()
        # Real steps shrink with the temperature, so it decides the precision reached.
        hot, cold = 0.5 * typical, small / 8 if problem.space.discrete else typical * 1e-12
    cold = min(cold / cooling, hot / 1.1)  # a cooled ladder's coldest rung gets there at the end
    if group.hot:
        return group.hot, group.cold or min(cold, group.hot / 10)
    if group.cold:
        return max(hot, 10 * group.cold), group.cold
    return hot, cold


def first_penalty(reports: Sequence[Report], only_populations: bool) -> float:
    """Populations rank the feasible first. Replicas must be able to cross infeasible ground."""
    ratio = float(np.median(_sizes(reports, 0)) / np.median(_sizes(reports, 1)))
    return ratio * (1e6 if only_populations else 3)


def next_penalty(penalty: float, reports: Sequence[Report]) -> float:
    """Raise λ while no island's leading state is feasible."""
    violations = np.concatenate([report.scores[:, 1] for report in reports])
    return min(2 * penalty, LARGEST_PENALTY) if violations.min() > 0 else penalty
