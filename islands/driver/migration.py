"""Carrying emigrants along the topology's edges."""

import heapq
from collections.abc import Sequence

from ..methods.messages import Report, Solution
from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import InputError, IslandsError, users_traceback
from ..operators.runtime.operator_state import OperatorState
from ..operators.runtime.parts import instantiate
from ..planning.plan import Plan


class Migrator:
    def __init__(self, plan: Plan, rng: Array) -> None:
        self.settings, self.rng = plan.config.migration, rng
        self.size, self.interval = self.settings.size or 0, self.settings.interval or 1
        topology = self.settings.topology
        self.active = topology != "none"
        if self.active and isinstance(topology, str):
            self.edges = instantiate(plan.catalogue.find("topology", topology), {})
        else:
            self.edges = lambda count, rng: topology
        self.state = OperatorState(self.edges, {})

    def emigrants_after(self, epoch: int) -> int:
        due = self.active and epoch and epoch % self.interval == 0
        return self.size if due else 0

    def arrivals(self, reports: Sequence[Report]) -> list[list[Solution]]:
        """For each island, the best of what its sources offer."""
        offers: list[list[Solution]] = [[] for _ in reports]
        if any(report.emigrants for report in reports):
            for source, target in self._edges(len(reports)):
                if not (0 <= source < len(reports) and 0 <= target < len(reports)):
                    raise InputError(
                        f"migration.topology gave the edge ({source}, {target}), but there are {len(reports)} islands."
                    )
                if source != target:
                    offers[target] += reports[source].emigrants
        return [heapq.nsmallest(self.size, offer, key=lambda migrant: migrant.rank) for offer in offers]

    def _edges(self, count: int) -> list[tuple[int, int]]:
        try:
            return list(dict.fromkeys((source, target) for source, target in self.edges(count, self.rng)))
        except Exception as error:
            raise IslandsError(f"migration.topology raised an exception.\n{users_traceback(error)}") from None
