"""The weight λ that the search gives to a violation of the constraints."""

from collections.abc import Sequence

import numpy as np

from ..methods.messages import Report, sample_sizes

LARGEST_PENALTY = 1e200


def first_penalty(reports: Sequence[Report], only_populations: bool) -> float:
    """Populations rank the feasible first. Replicas must be able to cross infeasible ground."""
    ratio = float(np.median(sample_sizes(reports, 0)) / np.median(sample_sizes(reports, 1)))
    return ratio * (1e6 if only_populations else 3)


def next_penalty(penalty: float, reports: Sequence[Report]) -> float:
    """Raise λ while no island's leading state is feasible."""
    violations = np.concatenate([report.scores[:, 1] for report in reports])
    return min(2 * penalty, LARGEST_PENALTY) if violations.min() > 0 else penalty
