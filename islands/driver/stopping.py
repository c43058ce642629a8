"""When a run ends, and how its budget is dealt out."""

import itertools
import math
from collections.abc import Sequence
from typing import ClassVar

from ..methods.base import Coordinator
from ..methods.messages import Report, Solution
from ..operators.runtime.state import Stateful
from ..planning.plan import Plan
from ..planning.resolve import search_share
from .progress import Progress
from .recount import reserve

UNLIMITED = 2**62
IDLE_PROPOSALS = 20_000
IDLE_SWEEPS = 50
VISITS_PER_SOLUTION = 200


class StopRules(Stateful):
    stored: ClassVar = {
        "last_gain": "mark",
        "last_gain_epoch": "marked_epoch",
        "evaluations": "counted",
        "proposals": "busy_proposals",
        "exhausted": "exhausted",
        "converged": "settled",
        "ahead": "ahead",
    }

    def __init__(self, plan: Plan) -> None:
        self.stop, self.problem = plan.config.stop, plan.problem
        self.share, self.islands, self.reserves = search_share(plan.config), plan.islands, not plan.is_pilot
        sign, optimum = plan.problem.sign, plan.config.problem.optimum
        self.targets = {"converged": -math.inf if plan.samples else self.problem.floor}
        self.samples = plan.samples
        self.coordinators: Sequence[Coordinator] = ()  # which may have reasons of their own
        if self.stop.gap is not None and isinstance(optimum, float):
            self.targets["gap"] = sign * optimum + self.stop.gap * (abs(optimum) or 1.0) + self.problem.tie_break
        if self.stop.target is not None:
            self.targets["target"] = sign * self.stop.target + self.problem.tie_break
        self.mark, self.marked_epoch = [math.inf, math.inf], 0  # the last gain that patience counted
        self.counted = self.busy_proposals = 0
        self.exhausted = self.settled = False
        self.ahead = [0] * plan.islands  # each island's calls that are asked for and not yet counted

    @property
    def has_target(self) -> bool:
        return len(self.targets) > 1

    @property
    def target(self) -> float:
        """The energy at which an island need not go on."""
        return -math.inf if self.problem.objectives else max(self.targets.values())

    def seconds(self, refining: bool, evaluations: int) -> float:
        """The time limit, less what the final scoring will take at the pace of the evaluations so far."""
        limit = (self.stop.seconds or math.inf) * (1 if refining else self.share)
        each = max(10, evaluations // self.islands)
        return limit * (1 - reserve(self.problem, each) / each) if self.reserves else limit

    def evaluations(self, refining: bool) -> int:
        if not (budget := self.stop.evaluations):
            return UNLIMITED
        budget -= reserve(self.problem, budget) * self.reserves
        return budget if refining else math.ceil(budget * self.share)

    def is_stuck(self, reports: Sequence[Report]) -> bool:
        """Whether many sweeps have passed since any island met a solution that it did not know."""
        return sum(report.proposals for report in reports) - self.busy_proposals > IDLE_SWEEPS * self.problem.space.size

    def deal(self, counts: Sequence[int], spent: int, quotas: list[int] | None) -> list[int]:
        """Each island's limit for the epoch: its calls under way, and what else is left, dealt out by index."""
        left = max(0, self.evaluations(False) - spent)
        if quotas:  # a turn that is cut short would waste a batch, so the islands at work share all that is left
            ends = [left * end // sum(quotas) for end in itertools.accumulate(quotas, initial=0)]
            return [count + ends[index + 1] - ends[index] for index, count in enumerate(counts)]
        ahead = self.ahead if sum(self.ahead) <= left else [0] * len(counts)  # a resume may have cut the budget
        each, extra = divmod(left - sum(ahead), len(counts))
        return [count + ahead[index] + each + (index < extra) for index, count in enumerate(counts)]

    def observe(self, epoch: int, best: Solution, evaluations: int, reports: Sequence[Report]) -> None:
        if best.rank < (self.mark[0], self.mark[1] - (self.stop.tolerance or 0)):
            self.mark, self.marked_epoch = list(best.rank), epoch
        proposals = sum(report.proposals for report in reports)
        if evaluations > self.counted:
            self.counted, self.busy_proposals = evaluations, proposals
        tiny = self.problem.space.count <= 720 and not self.problem.noisy and not self.stop.epochs
        self.exhausted = proposals > 4 * self.busy_proposals + IDLE_PROPOSALS or (
            tiny and proposals > VISITS_PER_SOLUTION * self.problem.space.count
        )
        self.ahead = [report.ahead for report in reports]
        self.settled = all(report.converged for report in reports)

    def reached(self, best: Solution) -> str | None:
        met = [name for name, energy in self.targets.items() if best.violation == 0 and best.energy <= energy]
        return met[-1] if met else None

    def reason(self, progress: Progress) -> str | None:
        stop, epoch, best = self.stop, progress.epochs, progress.best
        evaluations, seconds = progress.evaluations, progress.seconds
        if best.genes is None and evaluations >= self.evaluations(False):  # there is nothing to score again
            self.reserves = False
        met = {
            "evaluations": evaluations >= self.evaluations(False),
            "epochs": epoch >= (stop.epochs or math.inf),
            "patience": epoch - self.marked_epoch >= (stop.patience or math.inf),
            "seconds": seconds >= self.seconds(False, evaluations),
            "converged": (self.exhausted and not self.samples)
            or (self.settled and not stop.has_budget and not stop.patience),
        }
        own = (coordinator.reason_to_stop(stop) for coordinator in self.coordinators)
        return next(filter(None, [self.reached(best), *(name for name, is_met in met.items() if is_met), *own]), None)
