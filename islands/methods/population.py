"""The island of every method that asks for candidates and is told their scores."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from ..operators.ledger import SLACK, penalise_all
from ..operators.runtime.compiling import Array, CallSite
from ..operators.runtime.state import State, Stateful
from ..problems.parts import Parts
from .island import Island, IslandContext
from .messages import EpochStart, Report, Solution

SLACK_SHARE = 0.5  # of the horizon, after which no violation is overlooked


class Batch(NamedTuple):
    """Candidates, a row each, with room for what they are worth."""

    genes: Array
    scores: Array  # rows (energy, violation)
    energies: Array  # with the penalty for any violation
    fresh: Array  # which need scoring; the others come with their scores

    @classmethod
    def of(cls, genes: Array) -> "Batch":
        genes = np.ascontiguousarray(genes)  # as the kernels expect
        return cls(genes, np.zeros((len(genes), 2)), np.zeros(len(genes)), np.ones(len(genes), np.bool_))

    def save(self) -> State:
        return {"genes": self.genes.copy(), "scores": self.scores.copy(), "fresh": self.fresh.copy()}

    @classmethod
    def restored(cls, state: State) -> "Batch":
        return cls(state["genes"].copy(), state["scores"].copy(), np.zeros(len(state["fresh"])), state["fresh"].copy())


class Strategy(Stateful):
    """A search that never calls the objective itself. Only `ask` and `tell` are required."""

    generations = -1  # that it has completed; the first population is number 0
    converged = False
    can_pause = True  # false in the middle of work that `ask` does in steps
    can_ask_ahead = True  # false while `ask` would score something itself

    def __init__(self, island: "PopulationIsland") -> None:
        self.island = island

    def ask(self) -> Batch | None:
        """None says that it used this step in some other way."""
        raise NotImplementedError

    def tell(self, batch: Batch) -> None:
        raise NotImplementedError

    def collect(self, first_row: int, found: Sequence[Parts | None]) -> None:
        """Take the parts of some rows of its batch. It asks for them by setting its evaluator's `collected`."""

    def has_done(self, generations: int) -> bool:
        return self.generations >= generations

    def begin(self, start: EpochStart) -> int:
        """Restart or take in immigrants, as an epoch begins. Returns how many it took."""
        return 0

    def emigrants(self, count: int) -> list[Solution]:
        return self.leaders(count)

    def leaders(self, count: int) -> list[Solution]:
        """Up to so many of its present solutions, best first."""
        best = self.island.best()
        return [best._replace(genes=best.genes.copy())] if count and best.genes is not None else []

    def describe(self, report: Report) -> None:
        """Add its own metrics to the report of an epoch."""

    def close(self) -> None:
        pass


class PopulationIsland(Island):
    stored: ClassVar = {
        **Island.stored,
        "strategy": "strategy",
        "scored": "scored",
        "proposals": "proposals",
        "samples": "samples",
    }

    def __init__(
        self, context: IslandContext, epoch_length: int, make_strategy: Callable[["PopulationIsland"], Strategy]
    ) -> None:
        super().__init__(context)
        self.epoch_length, self.penalise = epoch_length, CallSite(penalise_all)
        self.batch: Batch | None = None  # asked for, and not yet told
        self.held: EpochStart | None = None
        self.scored = self.proposals = 0
        self.samples = np.zeros((0, 2))  # the scores of its first batch
        self.strategy = make_strategy(self)

    def epoch_is_done(self) -> bool:
        if self.quota:
            return self.has_met_quota and not self.batch and self.strategy.can_pause
        return self.strategy.has_done(self.epoch * self.epoch_length)

    @property
    def proposed(self) -> int:
        return self.proposals

    def step(self) -> None:
        if self.batch is None:
            self._ask()
        if (batch := self.batch) is None:
            return
        genes, scores, energies, fresh = batch
        before, evaluator = self.scored, self.scorer.evaluator
        self.scored = self.score(genes, scores, fresh, before, len(genes))
        if evaluator and evaluator.collected:
            self._collect(batch, before, evaluator.collected)
            evaluator.collected = []
        if self.scored == len(genes):
            if not self.proposals:
                self.samples = scores.copy()
            self.batch, self.scored, self.proposals = None, 0, self.proposals + len(genes)
            self.penalise.run(self.ledger, scores, energies)
            self._tell(batch)
            if self.held:
                start, self.held = self.held, None
                self.admitted += self.strategy.begin(start)
            if self.context.looks_ahead and self.strategy.can_ask_ahead and self.epoch_is_done():
                self._ask()

    def _ask(self) -> None:
        self.batch = self._next_batch()
        self.prefetch()

    def _next_batch(self) -> Batch | None:
        return self.strategy.ask()

    def _collect(self, batch: Batch, first_row: int, found: Sequence[Parts | None]) -> None:
        self.strategy.collect(first_row, found)

    def _tell(self, batch: Batch) -> None:
        self.strategy.tell(batch)

    def searched_best(self) -> Solution:
        """By the energy that its strategy sees."""
        return self.best()

    def change_aim(self) -> bool:
        """Its strategy is about to restart. True if it will then see another energy."""
        return False

    def prefetch(self) -> None:
        if self.batch and self.scorer.may_wait and self.scorer.evaluator and self.allowance > 0:
            left = slice(self.scored, None)
            self.scorer.evaluator.prefetch(self.batch.genes[left][self.batch.fresh[left]], self.allowance)

    def begin(self, start: EpochStart) -> None:
        super().begin(start)
        self._shrink_slack()
        if self.batch and self.context.looks_ahead:  # immigrants and a restart must wait until it has been told
            self.held, start = replace(start, emigrants=0), replace(start, immigrants=[], restart=False)
        if start.restart:
            self.batch, self.scored = None, 0
        self.admitted = self.strategy.begin(start)

    def _shrink_slack(self) -> None:
        """Equalities leave a thin feasible set, so it is widened at first (Takahama and Sakai, 2006)."""
        violations = np.sort(self.samples[np.isfinite(self.samples).all(axis=1), 1])
        if self.scorer.evaluator and self.scorer.evaluator.has_equalities and len(violations):
            left = max(0.0, 1 - self.evaluations / (SLACK_SHARE * self.context.horizon))
            self.ledger.values[SLACK] = violations[len(violations) // 5] * left**5

    def leaders(self, count: int) -> list[Solution]:
        return self.strategy.leaders(count)

    def describe(self, report: Report) -> None:
        best = self.best()
        report.proposals, report.converged = self.proposals, self.strategy.converged
        report.scores, report.emigrants = (
            np.array([[best.energy, best.violation]]),
            self.strategy.emigrants(self.emigrants),
        )
        if self.batch and self.context.looks_ahead:
            report.ahead = max(0, min(self.allowance, int(self.batch.fresh[self.scored :].sum())))
        if not self.epoch:
            report.samples = differences(self.samples)
        self.strategy.describe(report)

    def save(self) -> State:
        return super().save() | {"batch": self.batch and self.batch.save(), "held": self.held and self.held.save()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.batch = state["batch"] and Batch.restored(state["batch"])
        self.held = state["held"] and EpochStart.restored(state["held"])

    def close(self) -> None:
        self.strategy.close()
        super().close()


def differences(scores: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.diff(scores, axis=0)
