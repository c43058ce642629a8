"""The driver's loop: advance the islands, and end each round when they have all finished it."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..evaluation.evaluator import Rescored, same_layout
from ..evaluation.failures import combined
from ..methods.messages import EpochStart, Report, Solution
from ..methods.pareto.front import Front
from ..operators.runtime.clock import clock
from ..operators.runtime.compiling import Array
from ..operators.runtime.state import State
from ..planning.plan import Plan
from .archive import merged_front, standing_for
from .island_set import IslandSet, LocalIslands, Slice
from .progress import Costs, Progress, Update, history_row, no_number
from .rounds import Epochs, Refinement, Round
from .stopping import StopRules

HOPELESS = 10_000  # evaluations without one number


class Search:
    """`before` is the work that led up to it: preparing the instance, and any pilot run."""

    def __init__(self, plan: Plan, before: Progress, islands: IslandSet | None = None) -> None:
        self.plan, self.islands, self.rules = plan, islands or LocalIslands(plan), StopRules(plan)
        self.epochs = Epochs(plan, self.rules)
        self.refinements = [Refinement(index, self.rules) for index in range(plan.islands, len(plan.specs))]
        self.rounds: list[Round] = [self.epochs, *self.refinements]
        self.round = self.rounds[0]
        self.before = replace(before, stopped_by=None, epochs=0)
        self.progress = replace(self.before)
        # Ties must not depend on where slices end, so only the end of a round decides this best.
        self.best, self.found_by, self.front = before.best, before.found_by, before.front
        self.names = [spec.group.settings.name for spec in plan.specs]
        self.counts = [0] * len(plan.specs)  # each island's evaluations as the round began
        self.ticked: float | None = None
        self.callback: Callable[[Progress], Any] | None = None  # a true answer stops the search

    def advance(self, seconds: float) -> Update:
        """Search for about that long, but for at least one slice."""
        update, progress = Update(self.progress), self.progress
        self.ticked, until = self.ticked or clock(), progress.seconds + seconds
        while not (progress.stopped_by or update.error or update.interrupted):
            reports = self._run_slice(min(seconds, self._seconds_left()), update)
            if all(report.finished for report in reports):
                self._end_round(reports, update)
            elif self._seconds_left() <= 0 and progress.evaluations:
                self._go_on("seconds", update)
            if progress.seconds >= until:
                break
        return replace(update, progress=replace(progress))

    def _run_slice(self, seconds: float, update: Update) -> list[Report]:
        limits = self.round.limits(self.counts, self.before.evaluations)
        is_last = seconds >= self._seconds_left()
        work = Slice(self._take_starts(), limits, self.rules.target, self.best.rank, seconds, is_last)
        answer = self.islands.advance(work)
        reports = [answer.reports[index] for index in range(len(self.counts))]
        self._count(reports, answer.uncounted_seconds)
        update.log += [evaluation for report in reports for evaluation in report.log]
        update.error, update.interrupted = answer.error, answer.interrupted
        functools.reduce(same_layout, (report.layout for report in reports))
        return reports

    def _end_round(self, reports: Sequence[Report], update: Update) -> None:
        progress, improved = self.progress, self.progress.best.rank < self.best.rank
        self.found_by, self.front = progress.found_by, progress.front
        self.best, self.counts = progress.best, [report.evaluations for report in reports]
        if (metrics := self.round.finish(reports, progress, improved)) is not None:
            update.rows.append(history_row(self.plan, progress) | metrics)
        was_epoch, self.round = self.round is self.epochs, self.epochs
        if self.best.genes is None and progress.nans + progress.failures >= HOPELESS:
            update.error = no_number(progress, self.plan.problem.constrained)
        else:
            is_stopped = was_epoch and self.callback and self.callback(progress)
            self._go_on(self.rules.reason(progress) or ("callback" if is_stopped else None), update)

    def _go_on(self, reason_to_stop: str | None, update: Update) -> None:
        """To a refinement if one is due, and else to the next epoch or the end."""
        progress = self.progress
        due = [own for own in self.refinements if own.is_due(progress, self.counts, bool(reason_to_stop))]
        if due and self.round is self.epochs and reason_to_stop != "callback":
            self.round = due[0]
            due[0].begin(progress, self.epochs.exchange.penalty)
        elif reason_to_stop:
            if not update.rows or update.rows[-1]["evaluations"] != progress.evaluations:
                update.rows.append(history_row(self.plan, progress))
            progress.stopped_by = reason_to_stop

    def _seconds_left(self) -> float:
        return self.rules.seconds(self.round.uses_reserve, self.progress.evaluations) - self.progress.seconds

    def _take_starts(self) -> dict[int, EpochStart]:
        return {index: start for own in self.rounds for index, start in own.take_starts().items()}

    def _count(self, reports: Sequence[Report], uncounted_seconds: float) -> None:
        progress, before, now = self.progress, self.before, clock()
        progress.seconds += max(0.0, now - (self.ticked or now) - uncounted_seconds)
        self.ticked = now
        progress.evaluations = before.evaluations + sum(report.evaluations for report in reports)
        progress.nans = before.nans + sum(report.nans for report in reports)
        progress.failures = before.failures + sum(report.failures for report in reports)
        found = [(self.best, self.found_by), *zip((report.best for report in reports), self.names, strict=True)]
        progress.best, progress.found_by = min(found, key=lambda pair: pair[0].rank)
        if self.plan.problem.objectives:
            progress.front, progress.found_by = merged_front(self.plan, self.front, reports), None
            candidates = [own for own, _ in found if own.genes is not None] or [self.best]
            progress.best = standing_for(progress.front, min(candidates, key=lambda own: own.violation))
        if progress.failures:
            progress.causes = combined([before.causes, *(report.causes for report in reports)])

    def save(self) -> State:
        islands = self.islands.save(self._take_starts())
        return {
            "islands": [islands[index] for index in range(len(islands))],
            "rounds": [own.save() for own in self.rounds],
            "round": self.rounds.index(self.round),
            "rules": self.rules.save(),
            "before": self.before.save(),
            "progress": self.progress.save(),
            "best": self.best.save(),
            "found_by": self.found_by,
            "front": self.front and self.front.save(),
            "counts": list(self.counts),
        }

    def restore(self, state: State, spent: Costs | None = None) -> Progress:
        """`spent` is the final scoring of an earlier budget, which a larger budget must pay for too."""
        self.islands.restore(dict(enumerate(state["islands"])))
        for own, saved in zip(self.rounds, state["rounds"], strict=True):
            own.restore(saved)
        self._take_starts()  # the islands had carried theirs out
        self.rules.restore(state["rules"])
        self.round, self.counts = self.rounds[state["round"]], list(state["counts"])
        self.before, self.progress = Progress.restored(state["before"]), Progress.restored(state["progress"])
        self.best, self.found_by = Solution.restored(state["best"]), state["found_by"]
        self.front = state["front"] and Front.restored(state["front"])
        if self.progress.stopped_by:  # a larger budget lets it go on
            self.progress.stopped_by = self.rules.reason(self.progress)
        if spent and not self.progress.stopped_by:
            self.before, self.progress = self.before.with_costs(spent), self.progress.with_costs(spent)
        return replace(self.progress)

    def leaders(self, count: int) -> list[Solution]:
        """The best so far, and then the islands' present leaders in turn, each once."""
        ranked = itertools.zip_longest(*(own for _, own in sorted(self.islands.leaders(count).items())))
        scored = [own for own in (self.progress.best, *itertools.chain(*ranked)) if own and own.energy < math.inf]
        return list({solution.genes.tobytes(): solution for solution in scored}.values())[:count]

    def rescore(self, rows: Array) -> Rescored:
        return self.islands.rescore(rows)

    def close(self) -> None:
        self.islands.close()
