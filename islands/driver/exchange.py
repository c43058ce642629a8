"""What passes between islands when an epoch ends: migrants, the penalty, and whatever their methods coordinate."""

import itertools
from collections.abc import Sequence
from typing import ClassVar

from ..methods.base import Situation
from ..methods.messages import EpochStart, Report
from ..operators.runtime.state import Stateful
from ..operators.runtime.streams import stream
from ..planning.plan import Plan
from .migration import Migrator
from .penalty import first_penalty, next_penalty


class Exchange(Stateful):
    stored: ClassVar = {
        "rng": "rng",
        "coordinators": "coordinators",
        "penalty": "penalty",
        "constrained": "constrained",
        "budget": "budget",
        "topology": "migration.state",
    }

    def __init__(self, plan: Plan) -> None:
        self.plan, self.rng = plan, stream(plan.config.seed, plan.is_pilot, 0)
        self.migration = Migrator(plan, self.rng)
        self.penalty = plan.config.problem.penalty or 0.0
        self.budget = plan.budget_shares()
        self.constrained = False  # whether the objective has returned constraints
        self.coordinators = tuple(method.coordinator(own, plan.problem, self.rng) for method, own in plan.groups)
        ends = itertools.accumulate((group.settings.islands for group in plan.groups), initial=0)
        self.members = [slice(*pair) for pair in itertools.pairwise(ends)]
        self.populations = [index for index in range(plan.islands) if plan.specs[index].group.method.has_population]

    def first_starts(self) -> list[EpochStart]:
        return self._with_quotas([EpochStart(0, self.penalty) for _ in range(self.plan.islands)], ())

    def _with_quotas(self, starts: list[EpochStart], reports: Sequence[Report]) -> list[EpochStart]:
        for start, quota in zip(starts, self.budget.quotas(reports) if self.budget else (), strict=False):
            start.quota = quota
        return starts

    def starts_after(self, epoch: int, reports: Sequence[Report], is_stuck: bool) -> list[EpochStart]:
        arrivals, leaving = self.migration.arrivals(reports), self.migration.emigrants_after(epoch + 1)
        converged = all(
            own.converged
            for own, spec in zip(reports, self.plan.specs, strict=False)
            if spec.group.method.restarts_jointly
        )
        stop = self.plan.config.stop
        situation = Situation(epoch, self.penalty, stop.has_budget, converged, is_stuck, self.plan.horizon, stop)
        self._update_penalty(reports)
        starts = [EpochStart(epoch + 1, self.penalty, immigrants, leaving) for immigrants in arrivals]
        for coordinator, members in zip(self.coordinators, self.members, strict=True):
            coordinator.direct(reports[members], starts[members], situation)
        return self._with_quotas(starts, reports)

    def _update_penalty(self, reports: Sequence[Report]) -> None:
        self.constrained |= any(report.constrained for report in reports)
        is_fixed = self.plan.config.problem.penalty or self.plan.samples
        if (self.plan.problem.constrained or self.constrained) and not is_fixed:
            first = 0.0 if self.penalty else first_penalty(reports, len(self.populations) == len(reports))
            self.penalty = first or next_penalty(self.penalty, reports)

    def levels(self) -> dict[str, float]:
        levels = {"schedule/penalty": self.penalty} if self.penalty else {}
        for index, coordinator in enumerate(self.coordinators):
            levels |= in_group(coordinator.levels(), index, len(self.coordinators))
        return levels | (self.budget.levels() if self.budget else {})


def in_group(values: dict[str, float], index: int, groups: int) -> dict[str, float]:
    """Where there are several groups, each one's metrics go under its number."""
    return values if groups == 1 else {key.replace("/", f"/group_{index}/", 1): value for key, value in values.items()}
