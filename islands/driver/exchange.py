"""What passes between islands when an epoch ends: temperatures, migrants, the penalty and restarts."""

from collections.abc import Sequence

from ..config.plan import Plan
from ..kinds.messages import Order, Report
from ..operators.state import Stateful
from ..operators.streams import stream
from . import calibration
from .ladder import Ladder
from .migration import Migrator


class Exchange(Stateful):
    saved, added = ("rng", "ladders", "penalty"), ("topology_state",)

    def __init__(self, plan: Plan) -> None:
        self.plan, self.rng = plan, stream(plan.config.seed, plan.is_pilot, 0)
        self.migration = Migrator(plan, self.rng)
        self.topology_state = self.migration.state
        self.penalty = plan.config.problem.penalty or 0.0
        self.groups, start = [], 0
        for group in plan.groups():
            self.groups.append((group, slice(start, start + group.islands)))
            start += group.islands
        self.ladders = tuple(Ladder(group, self.rng) if group.name == "tempering" else None for group, _ in self.groups)
        self.populations = [index for index, member in enumerate(plan.members()) if member.group.name == "ga"]
        self.restarting = [index for index, member in enumerate(plan.members()) if member.group.restart]

    def first_orders(self) -> list[Order]:
        return [Order(0, self.penalty) for _ in range(self.plan.islands)]

    def orders_after(self, epoch: int, reports: Sequence[Report], is_stuck: bool) -> list[Order]:
        """`is_stuck` says that the islands have lately met only solutions that they already knew."""
        arrivals, leaving = self.migration.arrivals(reports), self.migration.emigrants_after(epoch + 1)
        orders = [Order(epoch + 1, immigrants=immigrants, emigrants=leaving) for immigrants in arrivals]
        for (group, members), ladder in zip(self.groups, self.ladders, strict=True):
            if group.name != "ga" and not epoch:
                ends = calibration.temperatures(group, self.plan.problem, reports[members])
                if ladder:
                    ladder.span(*ends)
                    ends = 1.0, group.ladder.cooling or 1.0  # the schedule is then a factor on every rung
                for order in orders[members]:
                    order.temperatures = ends
            if ladder:
                if epoch:
                    ladder.exchange(reports[members], self.penalty)
                ladder.direct(orders[members])
        self._update_penalty(epoch, reports)
        if self.plan.config.stop.has_budget and all(reports[index].converged for index in self.populations):
            for index in self.restarting:
                orders[index].restart = True
        if is_stuck and self.plan.config.stop.has_budget:
            for group, members in self.groups:
                for order in orders[members] if group.name != "ga" and group.adapt else ():
                    order.restart = True
        for order in orders:
            order.penalty = self.penalty
        return orders

    def _update_penalty(self, epoch: int, reports: Sequence[Report]) -> None:
        if self.plan.problem.constrained and not self.plan.config.problem.penalty:
            first = calibration.first_penalty(reports, len(self.populations) == len(reports)) if not epoch else 0.0
            self.penalty = first or calibration.next_penalty(self.penalty, reports)

    def levels(self) -> dict[str, float]:
        levels = {"schedule/penalty": self.penalty} if self.plan.problem.constrained else {}
        for index, ladder in enumerate(self.ladders):
            if ladder:
                levels |= in_group(ladder.levels(), index, len(self.ladders))
        return levels


def in_group(values: dict[str, float], index: int, groups: int) -> dict[str, float]:
    """Where there are several groups, each one's metrics go under its number."""
    return values if groups == 1 else {key.replace("/", f"/group_{index}/", 1): value for key, value in values.items()}
