"""An epoch's reports as one row of named numbers."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

from ..methods.messages import Report
from ..operators.runtime.state import Stateful
from ..planning.plan import Plan
from .exchange import in_group

SHOWN_ISLANDS = 32


class Metrics(Stateful):
    """Rates cover the time since the last row."""

    stored: ClassVar = {"totals": "totals"}

    def __init__(self, plan: Plan) -> None:
        self.sign, self.migrates = plan.problem.sign, plan.config.migration.topology != "none"
        self.group_of = [spec.group_number for spec in plan.specs[: plan.islands]]
        self.totals: list[dict[str, list[float]]] = [{} for _ in plan.groups]

    def row(self, reports: Sequence[Report]) -> dict[str, float]:
        row: dict[str, float] = {}
        for group in range(len(self.totals)):
            own = [report for report, index in zip(reports, self.group_of, strict=True) if index == group]
            levels = {key: sum(report.levels[key] for report in own) / len(own) for key in own[0].levels}
            row |= in_group(levels | self._rates(group, own), group, len(self.totals))
        if self.migrates:
            row["exchange/migrants_accepted"] = sum(report.admitted for report in reports)
        for index, report in enumerate(reports[: SHOWN_ISLANDS * (reports[0].front is None)]):
            row[f"islands/best_{index}"] = self.sign * report.best.energy
            if report.diversity is not None:
                row[f"islands/diversity_{index}"] = report.diversity
        return row

    def _rates(self, group: int, reports: Sequence[Report]) -> dict[str, float]:
        totals = {
            key: [sum(column) for column in zip(*(r.tallies.get(key, (0, 0)) for r in reports), strict=True)]
            for key in reports[0].tallies
        }
        before, self.totals[group] = self.totals[group], totals
        recent = {
            key: [now - then for now, then in zip(tally, before.get(key, (0, 0)), strict=True)]
            for key, tally in totals.items()
        }
        by_role: dict[str, float] = defaultdict(float)
        for key, (uses, _) in recent.items():
            by_role[key.partition("/")[0]] += uses
        rates = {}
        for key, (uses, successes) in recent.items():
            role, slash, _ = key.partition("/")
            rates[f"rates/{key}/success" if slash else f"rates/{key}"] = successes / uses if uses else math.nan
            if slash:
                rates[f"rates/{key}/use"] = uses / by_role[role] if by_role[role] else math.nan
        return rates
