"""One island's genetic algorithm: breed when asked, and let the best survive when told."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ...operators.genetic.variation import new_generation
from ...operators.ledger import EVALUATIONS, penalised
from ...operators.runtime.compiling import Array
from ...operators.runtime.parts import instantiate
from ...operators.runtime.streams import shuffle
from ..messages import EpochStart, Report, Solution
from ..population import Batch, PopulationIsland, Strategy, differences
from .breeding import Breeder
from .descent import Descent, SideSearch
from .settings import GaSettings

LOCAL_SEARCHES = {"descent": Descent}


class Evolution(Strategy):
    stored: ClassVar = {
        "breeder": "breeder",
        "survival": "survival",
        "spread": "spread",
        "generations": "generations",
        "bred": "bred",
        "told": "told",
        "starting": "starting",
        "restarts": "restarts",
        "stalled": "stalled",
        "leaving": "leaving",
        "side_search": "side_search",
        "members": "generation.members",
        "scores": "generation.scores",
        "energies": "generation.energies",
        "ranking": "generation.ranking",
        "pool": "generation.pool",
        "children": "generation.children",
        "child_scores": "generation.child_scores",
        "child_energies": "generation.child_energies",
    }

    def __init__(self, settings: GaSettings, island: PopulationIsland) -> None:
        super().__init__(island)
        context, catalogue = island.context, island.context.catalogue
        self.settings, self.size, self.migration = settings, settings.population or 1, context.migration
        self.generation = new_generation(island.space, self.size)
        resources = island.resources | {"generation": self.generation, "ranking": self.generation.ranking}
        resources |= {"weights": np.zeros(self.size), "count_generations": lambda: self.generations}
        self.survival = self._survival(resources)
        self.side_search, for_children = self._local_search(resources)
        self.breeder = Breeder(settings, for_children, catalogue, resources | {"survival": self.survival})
        self.chunk = 2 * max(1, island.problem.tuning.rows_per_batch() // 2)  # even, since crossover takes pairs
        self.whole = self._batch(0, self.size)
        self.leaving = np.arange(self.size)  # in random order, for random emigration
        self.generations = self.restarts = self.stalled = 0
        self.bred = self.told = 0  # the children of this generation that are made, and that are scored
        self.starting, self.spread = True, 0.0
        self.restarts_itself = settings.restart and context.has_budget and not self.migration.is_on

    def _survival(self, resources: Mapping[str, Any]) -> Any:
        return instantiate(self.island.context.catalogue.find("survival", str(self.settings.survival)), resources)

    def _local_search(self, resources: Mapping[str, Any]) -> tuple[SideSearch, list[str]]:
        """A local search works either beside the population or on each child."""
        name, context = self.settings.local_search, self.island.context
        if not isinstance(name, str):
            return SideSearch(), []
        part = context.catalogue.find("local_search", name, LOCAL_SEARCHES)
        if not (isinstance(part, type) and issubclass(part, SideSearch)):
            return SideSearch(), [name]
        available = {**resources, "island": self.island, "adapt": self.settings.adapt, "least_gain": self._least_gain}
        # One is enough for a group: more would mostly repeat its work.
        return instantiate(part, available) if context.is_first else SideSearch(), []

    @property
    def converged(self) -> bool:  # type: ignore[override]
        return self.stalled >= (self.settings.stall or 0)

    @property
    def can_pause(self) -> bool:  # type: ignore[override]
        return not self.bred and self.side_search.is_between_turns

    @property
    def can_ask_ahead(self) -> bool:  # type: ignore[override]
        return not self.side_search.turns

    def has_done(self, generations: int) -> bool:
        return not self.starting and self.generations >= generations

    def ask(self) -> Batch | None:
        if self.side_search.turns:
            self.generations += (turns := self.side_search.step())
            self.island.proposals += turns * self.size
            return None
        island, start, stop = self.island, self.bred, min(self.size, self.bred + self.chunk)
        allowance = max(0, island.allowance - (stop - start))  # leave enough to score the children
        if self.starting:
            for row in range(start, stop):
                island.start_point(self.generation.children[row], row, not self.restarts, self.settings.initial)
            island.counts[EVALUATIONS] += self.breeder.improve_first(start, stop, allowance)
        else:
            if not start:
                self.breeder.select(island.evaluations / island.context.horizon)
            island.counts[EVALUATIONS] += self.breeder.vary(start, stop, allowance)
        self.bred = stop
        return self.whole if stop - start == self.size else self._batch(start, stop)

    def _batch(self, start: int, stop: int) -> Batch:
        generation, rows = self.generation, slice(start, stop)
        return Batch(
            generation.children[rows],
            generation.child_scores[rows],
            generation.child_energies[rows],
            self.breeder.marks.fresh[rows],
        )

    def tell(self, batch: Batch) -> None:
        generation, island = self.generation, self.island
        if batch is not self.whole:
            generation.child_scores[self.told : self.bred], self.told = batch.scores, self.bred
            if self.told < self.size:
                return
            island.penalise.run(island.ledger, generation.child_scores, generation.child_energies)
        self.bred = self.told = 0
        if self.starting:
            self._populate()
        else:
            self._survive()
        self.side_search.after_generation(island.evaluations / (island.context.horizon * (self.settings.islands or 1)))

    def _populate(self) -> None:
        self.survival.populate()
        self._rank()
        finite = self.generation.scores[np.isfinite(self.generation.scores[:, 0]), 0]
        self.spread = float(np.median(np.abs(finite - np.median(finite)))) if len(finite) else 0.0
        self.starting = False

    def _survive(self) -> None:
        self.breeder.learn()
        gain = self.survival.survive()
        self._rank()
        self.generations += 1
        best = self.generation.energies[self.generation.ranking[0]]
        self.stalled = 0 if gain > self._least_gain(best) else self.stalled + 1
        if self.restarts_itself and self.converged:
            self._restart()

    def _least_gain(self, best: float) -> float:
        """Gains are judged against the best or, where that nears zero, the first population's spread."""
        return (self.settings.tolerance or 0) * max(abs(best), 1e-6 * self.spread)

    def _rank(self) -> None:
        self.generation.ranking[:] = self.generation.energies.argsort(kind="stable")

    def _restart(self) -> None:
        self.starting, self.restarts = True, self.restarts + 1
        self.bred = self.told = self.stalled = 0
        self.generation.energies[:] = math.inf
        self.breeder.restart()

    def begin(self, start: EpochStart) -> int:
        island, admitted = self.island, 0
        if start.restart:
            self._restart()
        elif not self.starting:
            leavers = self._leavers(len(start.immigrants))
            if start.penalty:  # the penalty may have changed
                island.penalise.run(island.ledger, self.generation.scores, self.generation.energies)
                self._rank()
            if start.immigrants and not self.bred:  # children under way still refer to their parents' places
                admitted = self._admit(start.immigrants, leavers)
        if start.emigrants and not self.migration.sends_best:
            shuffle(self.leaving, island.rng)
        return admitted

    def _leavers(self, count: int) -> Array:
        return (self.generation.ranking if self.migration.sends_best else self.leaving)[:count].copy()

    def _admit(self, immigrants: list[Solution], leavers: Array) -> int:
        generation, policy, admitted = self.generation, self.migration, 0
        places = policy.places(generation.ranking, leavers, self.island.rng)
        for (genes, energy, violation, _), member in zip(immigrants, places, strict=False):
            seen = penalised(self.island.ledger, energy, violation)
            if policy.accepts(seen, generation.energies[member]) and not (
                policy.refuses_twins and self._holds(genes, energy)
            ):
                self.survival.admit(member, genes)
                generation.scores[member], generation.energies[member] = (energy, violation), seen
                admitted += 1
        self._rank()
        return admitted

    def _holds(self, genes: Array, energy: float) -> bool:
        return bool((self.generation.members[self.generation.scores[:, 0] == energy] == genes).all(axis=1).any())

    def emigrants(self, count: int) -> list[Solution]:
        return [] if self.starting else [self._solution(member) for member in self._leavers(count)]

    def leaders(self, count: int) -> list[Solution]:
        return [self._solution(member) for member in self.generation.ranking[:count]]

    def _solution(self, member: int) -> Solution:
        return Solution(self.generation.members[member].copy(), *self.generation.scores[member].tolist())

    def describe(self, report: Report) -> None:
        members, ranking = self.generation.members, self.generation.ranking
        report.proposals, report.scores = self.generations * self.size, self.generation.scores[ranking[:1]]
        report.tallies = self.breeder.tallies() | self.side_search.tallies()
        report.levels = {f"schedule/{name}": rate for name, rate in self.breeder.rates.items()}
        report.levels["rates/restarts"] = self.restarts
        others = members[ranking[:0:-1][:: self.size // 4 + 1]]  # a sample of about four
        report.diversity = self.island.space.diversity(members[ranking[0]], others) if len(others) else 0.0
        if not self.island.epoch:
            report.samples = differences(self.generation.scores)
