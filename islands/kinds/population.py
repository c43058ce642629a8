"""A genetic algorithm's population: breed, score, survive."""

import math
import time

import numpy as np

from ..config.plan import Member, Plan
from ..operators.compiling import Array, CallSite, kernel
from ..operators.ledger import EVALUATIONS, Ledger, penalised
from ..operators.parts import instantiate
from ..operators.streams import shuffle
from ..operators.variation import new_brood
from .breeding import Breeder
from .descent import Descent
from .island import Island
from .messages import Order, Report, Solution


@kernel
def _apply_penalty(ledger: Ledger, scores: Array, energies: Array) -> None:
    for row in range(len(energies)):
        energies[row] = penalised(ledger, scores[row, 0], scores[row, 1])


class Population(Island):
    saved: tuple[str, ...] = (*Island.saved, "brood", "breeder", "survival", "leaving", "spread")
    saved += ("generation", "bred", "scored", "starting", "restarts", "stalled")

    def __init__(self, plan: Plan, index: int, member: Member) -> None:
        super().__init__(plan, index, member.group, member.horizon)
        group = self.group
        self.size = group.population
        self.brood = new_brood(self.space, self.size)
        self.resources |= {"brood": self.brood, "ranking": self.brood.ranking, "weights": np.zeros(self.size)}
        self.survival = instantiate(plan.catalogue.find("survival", group.survival), self.resources)
        self.breeder = Breeder(group, plan.catalogue, self.resources | {"survival": self.survival})
        self.penalise = CallSite(_apply_penalty)
        self.batch = 2 * max(1, self.problem.rows_per_batch // 2)  # even, since crossover takes pairs
        self.leaving = np.arange(self.size)  # for random emigration
        self.generation = self.bred = self.scored = self.restarts = self.stalled = 0
        self.starting, self.spread = True, 0.0
        self.descent = None
        # One is enough for a group: more would mostly repeat its work.
        if group.local_search == "descent" and member.is_first:
            self.descent = Descent(self.problem, self.scorer.measure, self.ledger, self.resources, group.adapt)
            self.saved += ("descent",)
        # Migrants would overrun a lone new population, so connected ones restart together, when told.
        self.restarts_itself = (
            group.restart and plan.config.stop.has_budget and plan.config.migration.topology == "none"
        )

    @property
    def converged(self) -> bool:
        return self.stalled >= self.group.stall

    def epoch_is_done(self) -> bool:
        return not self.starting and self.generation >= self.epoch * self.group.epoch

    def step(self) -> None:
        if self.descent and self.descent.turns:
            self._descend(self.descent)
        else:
            self._evolve()

    def _descend(self, descent: Descent) -> None:
        started = time.perf_counter()
        self.pace.adjust(taken := descent.walk(self.pace.steps), time.perf_counter() - started)
        if taken and descent.steps % self.size == 0:
            descent.end_turn(self._least_gain(descent.energy))
            self.generation += 1

    def _evolve(self) -> None:
        brood = self.brood
        if self.scored == self.bred:
            self._breed(self.bred, min(self.size, self.bred + self.batch))
        self.scored = self.score(brood.children, brood.child_scores, self.breeder.marks.fresh, self.scored, self.bred)
        if self.scored == self.size:
            self.bred = self.scored = 0
            self.penalise.run(self.ledger, brood.child_scores, brood.child_energies)
            if self.starting:
                self._populate()
            else:
                self._survive()
            if self.descent:
                self.descent.earn_turns(self.evaluations / (self.horizon * self.group.islands))

    def _breed(self, start: int, stop: int) -> None:
        allowance = max(0, self.allowance - (stop - start))  # leave enough to score the children
        if self.starting:
            for row in range(start, stop):
                self.start_point(self.brood.children[row], row, warm=not self.restarts)
            spent = self.breeder.improve_first(start, stop, allowance)
        else:
            if not start:
                self.breeder.select(self.evaluations / self.horizon)
            spent = self.breeder.vary(start, stop, allowance)
        self.counts[EVALUATIONS] += spent
        self.bred = stop

    def _populate(self) -> None:
        self.survival.populate()
        self._rank()
        finite = self.brood.scores[np.isfinite(self.brood.scores[:, 0]), 0]
        self.spread = float(np.median(np.abs(finite - np.median(finite)))) if len(finite) else 0.0
        self.starting = False

    def _survive(self) -> None:
        self.breeder.learn()
        gain = self.survival.survive()
        self._rank()
        self.generation += 1
        self.stalled = 0 if gain > self._least_gain(self.brood.energies[self.brood.ranking[0]]) else self.stalled + 1
        if self.converged and self.restarts_itself:
            self._restart()

    def _least_gain(self, best: float) -> float:
        """Gains are judged against the best or, where that nears zero, the first population's spread."""
        return self.group.tolerance * max(abs(best), 1e-6 * self.spread)

    def _rank(self) -> None:
        self.brood.ranking[:] = self.brood.energies.argsort(kind="stable")

    def _restart(self) -> None:
        self.starting, self.restarts = True, self.restarts + 1
        self.bred = self.scored = self.stalled = 0
        self.brood.energies[:] = math.inf
        self.breeder.restart()

    def begin(self, order: Order) -> None:
        super().begin(order)
        if order.restart:
            self._restart()
        elif not self.starting:
            leavers = self._leavers(len(order.immigrants))
            if self.problem.constrained:
                self.penalise.run(self.ledger, self.brood.scores, self.brood.energies)
                self._rank()
            if order.immigrants and not self.bred:  # children under way still refer to their parents' places
                self._admit(order.immigrants, leavers)
        if order.emigrants and self.plan.config.migration.emigrants == "random":
            shuffle(self.leaving, self.rng)

    def _leavers(self, count: int) -> Array:
        return (self.leaving if self.plan.config.migration.emigrants == "random" else self.brood.ranking)[:count].copy()

    def _admit(self, immigrants: list[Solution], leavers: Array) -> None:
        brood, replace = self.brood, self.plan.config.migration.replace
        places = leavers if replace == "emigrants" else brood.ranking[::-1].copy()
        if replace == "random":
            shuffle(places, self.rng)
        for (violation, energy, genes), member in zip(immigrants, places, strict=False):
            seen = penalised(self.ledger, energy, violation)
            if replace == "if_better" and (seen >= brood.energies[member] or self._holds(genes, energy)):
                continue
            self.survival.admit(member, genes)
            brood.scores[member], brood.energies[member] = (energy, violation), seen
            self.admitted += 1
        self._rank()

    def _holds(self, genes: Array, energy: float) -> bool:
        return bool((self.brood.members[self.brood.scores[:, 0] == energy] == genes).all(axis=1).any())

    def describe(self, report: Report) -> None:
        brood = self.brood
        report.proposals, report.converged = self.generation * self.size, self.converged
        report.scores, report.tallies = brood.scores[brood.ranking[:1]], self.breeder.tallies()
        report.levels = {f"schedule/{name}": rate for name, rate in self.breeder.rates.items()}
        report.levels["rates/restarts"] = self.restarts
        if self.descent:
            report.tallies["local_search/descent"] = self.descent.tally
        others = brood.members[brood.ranking[:0:-1][:: self.size // 4 + 1]]  # a sample of about four
        report.diversity = self.space.diversity(brood.members[brood.ranking[0]], others) if len(others) else 0.0
        if not self.epoch:
            with np.errstate(invalid="ignore"):
                report.samples = np.diff(brood.scores, axis=0)
        if not self.starting:
            report.emigrants = [self._solution(member) for member in self._leavers(self.emigrants)]

    def leaders(self, count: int) -> list[Solution]:
        return [self._solution(member) for member in self.brood.ranking[:count]]

    def _solution(self, member: int) -> Solution:
        energy, violation = self.brood.scores[member].tolist()
        return Solution(violation, energy, self.brood.members[member].copy())
