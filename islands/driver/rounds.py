"""The two kinds of round that a search is made of: epochs of all its islands, and refinements of the best by one."""

from collections.abc import Sequence
from typing import ClassVar

from ..methods.messages import EpochStart, Report
from ..operators.runtime.state import Stateful
from ..planning.plan import Plan
from .exchange import Exchange
from .metrics import Metrics
from .progress import Progress
from .stopping import StopRules
from .thinning import is_kept


class Round(Stateful):
    uses_reserve = False  # the share of the budget that is kept for refinements

    def __init__(self) -> None:
        self.starts: dict[int, EpochStart] = {}  # for the islands that have yet to hear of it

    def take_starts(self) -> dict[int, EpochStart]:
        starts, self.starts = self.starts, {}
        return starts

    def limits(self, counts: Sequence[int], before: int) -> list[int]:
        """Each island's limit on its evaluations. It had made `counts` when the round began, after `before` others."""
        raise NotImplementedError

    def finish(self, reports: Sequence[Report], progress: Progress, improved: bool) -> dict[str, float] | None:
        """Its metrics, if it is to have a row in the history."""
        raise NotImplementedError


class Epochs(Round):
    stored: ClassVar = {"exchange": "exchange", "metrics": "metrics", "next_epoch": "epoch"}

    def __init__(self, plan: Plan, rules: StopRules) -> None:
        super().__init__()
        self.islands, self.rules, self.epoch = plan.islands, rules, 0
        self.exchange, self.metrics = Exchange(plan), Metrics(plan)
        rules.coordinators = self.exchange.coordinators
        self.starts = dict(enumerate(self.exchange.first_starts()))

    def limits(self, counts: Sequence[int], before: int) -> list[int]:
        quotas = self.exchange.budget.present() if self.exchange.budget else None
        return self.rules.deal(counts[: self.islands], before + sum(counts), quotas) + [0] * (
            len(counts) - self.islands
        )

    def finish(self, reports: Sequence[Report], progress: Progress, improved: bool) -> dict[str, float] | None:
        reports = reports[: self.islands]
        self.rules.observe(self.epoch, progress.best, progress.evaluations, reports)
        self.starts = dict(enumerate(self.exchange.starts_after(self.epoch, reports, self.rules.is_stuck(reports))))
        progress.epochs, self.epoch = self.epoch, self.epoch + 1
        if improved or is_kept(progress.epochs) or self.rules.reason(progress):
            return self.metrics.row(reports) | self.exchange.levels()
        return None


class Refinement(Round):
    """The turn of the island at `index`. It may spend all that is left of the budget."""

    uses_reserve = True
    stored: ClassVar = {"began_at": "began_at", "ended_at": "ended_at"}

    def __init__(self, index: int, rules: StopRules) -> None:
        super().__init__()
        self.index, self.rules = index, rules
        self.began_at = self.ended_at = -1  # the run's total of evaluations

    def is_due(self, progress: Progress, counts: Sequence[int], is_ending: bool) -> bool:
        """At the end.

        With a target, which it might reach, also after epochs 0, 1, 2, 4 ..., for at most half the work.
        """
        if progress.best.genes is None or self.ended_at == progress.evaluations or self.rules.reached(progress.best):
            return False
        is_time = progress.epochs.bit_count() <= 1 and 2 * counts[self.index] <= sum(counts)
        return is_ending or (self.rules.has_target and is_time)

    def begin(self, progress: Progress, penalty: float) -> None:
        self.began_at = progress.evaluations
        self.starts = {self.index: EpochStart(progress.epochs + 1, penalty, [progress.best], restart=True)}

    def limits(self, counts: Sequence[int], before: int) -> list[int]:
        left = self.rules.evaluations(refining=True) - self.began_at - sum(self.rules.ahead)
        return [count + left if index == self.index else 0 for index, count in enumerate(counts)]

    def finish(self, reports: Sequence[Report], progress: Progress, improved: bool) -> dict[str, float] | None:
        self.ended_at = progress.evaluations
        return {}
