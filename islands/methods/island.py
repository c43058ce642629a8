"""What every kind of island shares: its stream, its ledger, and pausing by the clock."""

import math
import time
from dataclasses import dataclass
from typing import Any, ClassVar

from ..evaluation.caller import Calling
from ..evaluation.calls import Calls
from ..evaluation.scoring import Scorer
from ..operators.ledger import (
    ENERGY,
    EVALUATIONS,
    HALTED,
    LIMIT,
    NANS,
    PAUSED,
    PENALTY,
    TARGET,
    UNSCORED,
    VIOLATION,
    new_ledger,
)
from ..operators.runtime.clock import Stopwatch, clock
from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import IslandsError
from ..operators.runtime.parts import arguments
from ..operators.runtime.state import Stateful
from ..problems.base import Problem
from .catalogue import Catalogue
from .messages import NO_SOLUTION, EpochStart, Report, Solution
from .migration import MigrationPolicy

CALL_SECONDS = 0.02


class Pace:
    """Sizes calls to compiled loops by the clock, so that none runs long. It never affects results."""

    def __init__(self) -> None:
        self.steps = 1

    def adjust(self, steps: int, seconds: float) -> None:
        if steps:
            self.steps = max(1, min(int(steps * CALL_SECONDS / (seconds + 1e-7)), 16 * self.steps, 2**30))


@dataclass
class IslandContext:
    """All that an island knows of its run."""

    catalogue: Catalogue
    index: int
    is_first: bool  # in its group
    horizon: int  # its own part
    rng: Array
    starts: list[Array]  # the user's
    migration: MigrationPolicy
    calling: Calling
    has_budget: bool
    is_pilot: bool
    calls: Calls | None = None
    looks_ahead: bool = False  # whether it asks for its next batch before an epoch's exchange, to keep workers busy

    @property
    def problem(self) -> Problem:
        return self.catalogue.problem


class Island(Stateful):
    stored: ClassVar = {
        "rng": "rng",
        "epoch": "epoch",
        "emigrants": "emigrants",
        "admitted": "admitted",
        "quota": "quota",
        "best": "ledger.best",
        "values": "ledger.values",
        "counts": "ledger.counts",
        "evaluator": "scorer",
    }

    def __init__(self, context: IslandContext) -> None:
        self.context, self.problem, self.space, self.rng = context, context.problem, context.problem.space, context.rng
        self.ledger = new_ledger(self.space)
        self.counts: Any = self.ledger.counts.data  # a view that gives plain integers, and quickly
        self.resources = self.problem.all_resources(self.rng)
        self.scorer = Scorer(
            self.problem, context.calling, self.ledger, context.calls, f"{'pilot ' * context.is_pilot}{context.index}"
        )
        self.epoch = self.emigrants = self.admitted = 0
        self.quota: list[int] | None = None  # the totals of evaluations, and of proposals, at which the epoch ends
        self.pace = Pace()
        self.prices_changes = False  # whether energies are sums of changes, which drift
        self._recounted: tuple[float, float] = (math.nan, math.nan)

    @property
    def evaluations(self) -> int:
        return self.counts[EVALUATIONS]

    @property
    def proposed(self) -> int:
        raise NotImplementedError

    @property
    def has_met_quota(self) -> bool:
        return bool(self.quota and (self.evaluations >= self.quota[0] or self.proposed >= self.quota[1]))

    @property
    def is_constrained(self) -> bool:
        return self.problem.constrained or bool(self.scorer.evaluator and self.scorer.evaluator.is_constrained)

    @property
    def allowance(self) -> int:
        return self.counts[LIMIT] - self.evaluations

    @property
    def finished(self) -> bool:
        return self.counts[HALTED] > 0 or self.allowance <= 0 or self.epoch_is_done()

    def begin(self, start: EpochStart) -> None:
        self.epoch, self.emigrants, self.admitted = start.epoch, start.emigrants, 0
        self.ledger.values[PENALTY], self.counts[HALTED] = start.penalty, 0
        if start.quota is not None:  # proposals count too, since known solutions cost no evaluation
            self.quota = [self.evaluations + start.quota, self.proposed + 3 * start.quota]

    def allow(self, limit: int, target: float) -> None:
        """Set the total of evaluations, and the energy, at which it stops for this epoch."""
        self.counts[LIMIT], self.ledger.values[TARGET] = limit, target

    def advance(self, deadline: float) -> None:
        """Work until the epoch is finished or `clock` passes the deadline, but take at least one step."""
        while not (self.finished or (self.scorer.evaluator and self.scorer.evaluator.must_wait)):
            self.counts[PAUSED], self.scorer.deadline = 0, deadline + Stopwatch.seconds
            self.step()
            if clock() > deadline or self.scorer.interrupted or self.scorer.must_wait:
                break

    def score(self, rows: Array, scores: Array, fresh: Array, start: int, stop: int) -> int:
        """Score some rows from `start`, as many as one call should, and return the first that is left."""
        if self.scorer.evaluator and not self.scorer.evaluator.takes_rows:  # it watches the clock itself
            return self.scorer.score(rows, scores, fresh, start, stop)
        started, before = time.perf_counter(), self.evaluations
        reached = self.scorer.score(rows, scores, fresh, start, min(stop, start + self.pace.steps))
        self.pace.adjust(self.evaluations - before, time.perf_counter() - started)
        return reached

    def start_point(self, genes: Array, slot: int, warm: bool, initial: str | None = "constructed") -> None:
        """Fill a first candidate: with one of the user's solutions, if `warm` and one is left for this slot."""
        if warm and slot < len(starts := self.context.starts):
            genes[:] = starts[(slot + self.context.index) % len(starts)]
        elif initial == "random":
            self.space.sample(genes, self.rng)
        else:
            self.problem.construct(genes, self.rng)
        self.repair(genes)

    def repair(self, genes: Array) -> None:
        if self.problem.repair:
            self.problem.repair(genes, self.rng, *arguments(self.problem.repair, 2, self.resources))

    def exact(self, genes: Array, energy: float) -> float:
        """An energy free of the drift of summed changes."""
        if not self.prices_changes:
            return energy
        exact, _, cost = self.scorer.measure.kernel(genes, self.scorer.measure.extras)
        return energy if cost == UNSCORED else exact if exact < math.inf else math.inf

    def best(self) -> Solution:
        noted = float(self.ledger.values[ENERGY])
        if noted == math.inf:
            return NO_SOLUTION
        if self._recounted[0] != noted:
            if self.context.catalogue.user_objects.objects and not self.space.contains(self.ledger.best):
                raise IslandsError(
                    f"An operator made {self.ledger.best}, which is outside the space. "
                    "islands.check_move, check_mutation and check_crossover can find the fault."
                )
            self._recounted = noted, self.exact(self.ledger.best, noted)
        violation, evaluator = float(self.ledger.values[VIOLATION]), self.scorer.evaluator
        parts = evaluator.best_parts if evaluator and evaluator.best == (violation, noted) else None
        if self.prices_changes and parts and parts.is_constrained:
            raise IslandsError(
                "A Move that prices its own steps cannot see a Score's constraints. Pass a plain mutation."
            )
        return Solution(self.ledger.best, self._recounted[1], violation, parts)

    def report(self, to_beat: tuple[float, float], failed: bool = False) -> Report:
        best, failures = self.best(), self.scorer.failures
        best = best._replace(genes=best.genes.copy() if best.rank < to_beat else None)
        nans = max(0, self.counts[NANS] - failures)
        report = Report(self.finished and not failed, self.evaluations, nans, failures, best, self.scorer.take_log())
        report.causes = self.scorer.causes
        if evaluator := self.scorer.evaluator:
            report.layout, report.constrained = evaluator.layout, evaluator.is_constrained
        if report.finished:
            report.admitted = self.admitted
            self.describe(report)
        return report

    def leaders(self, count: int) -> list[Solution]:
        """Up to so many of its present solutions, best first."""
        return []

    def prefetch(self) -> None:
        """Start any calls that it already knows it will need."""

    def close(self) -> None:
        self.scorer.close()

    def epoch_is_done(self) -> bool:
        raise NotImplementedError

    def step(self) -> None:
        """Do a little work. How the work is cut into steps must not affect the result."""
        raise NotImplementedError

    def describe(self, report: Report) -> None:
        """Add what the driver needs at the end of an epoch. It must change no state."""
