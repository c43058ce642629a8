"""Making a generation's children: who mates, which operators act, and how well each did."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...operators.genes import copy, differ
from ...operators.genetic.variation import UNUSED, Generation, as_variation
from ...operators.metropolis.schedules import between
from ...operators.runtime.compiling import Array, CallSite, kernel
from ...operators.runtime.numba_internals import Function
from ...operators.runtime.operator_state import OperatorState
from ...operators.runtime.parts import Loop, arguments, instantiate
from ...operators.runtime.state import Stateful
from ...operators.runtime.streams import uniform, weighted
from ...operators.shares import SUCCESSES, USES, Shares
from ...usercode.objects import label
from ..catalogue import Catalogue
from .settings import GaSettings

CROSSOVER, MUTATION, LOCAL_SEARCH, REPAIR = range(4)


class Marks(NamedTuple):
    chosen: Array  # [stage, child]: the index of the operator that acts, or UNUSED
    fresh: Array  # whether the child needs scoring


def _selecting(select: Function) -> Function:
    def fill_pool(energies: Array, pool: Array, rng: Array, extras: Any) -> None:
        select(energies, pool, rng, *extras)

    return fill_pool


@kernel
def _lay_out(
    generation: Generation, chosen: Array, elites: int, odds: Any, shares: Any, needs_local_search: Any, rng: Array
) -> bool:
    """Copy the parents, with the elites last, and draw the operators. False if the pool is invalid."""
    size = len(generation.members)
    generation.pool[size] = generation.pool[0]
    bred = size - elites
    for row in range(size + 1):
        if bred <= row < size:
            generation.pool[row] = generation.ranking[row - bred]
        if not 0 <= generation.pool[row] < size:
            return False
        copy(generation.members[generation.pool[row]], generation.children[row])
        crossover = mutation = UNUSED
        if row < bred:
            if row % 2:
                crossover = chosen[CROSSOVER, row - 1]
            elif (row + 1 < bred or not elites) and uniform(rng) < odds[CROSSOVER]:
                crossover = weighted(rng, shares[CROSSOVER])
            if uniform(rng) < odds[MUTATION]:
                mutation = weighted(rng, shares[MUTATION])
        is_unpolished = (crossover >= 0 and needs_local_search[CROSSOVER][crossover]) or (
            mutation >= 0 and needs_local_search[MUTATION][mutation]
        )
        chosen[CROSSOVER, row], chosen[MUTATION, row] = crossover, mutation
        chosen[LOCAL_SEARCH, row] = chosen[REPAIR, row] = 0 if is_unpolished else UNUSED
    return True


@kernel
def _mark_fresh(generation: Generation, fresh: Array, start: int, stop: int, noisy: bool) -> None:
    """An unchanged child keeps its parent's score."""
    for row in range(start, stop):
        parent = generation.pool[row]
        fresh[row] = noisy or differ(generation.children[row], generation.members[parent])
        copy(generation.scores[parent], generation.child_scores[row])


@kernel
def _credit(generation: Generation, chosen: Array, totals: Any) -> None:
    """An operator succeeds when its child beats the parent."""
    for row in range(len(generation.members)):
        for stage, total in enumerate(totals):
            if chosen[stage, row] != UNUSED and total.shape[1]:
                total[USES, chosen[stage, row]] += 1
                total[SUCCESSES, chosen[stage, row]] += (
                    generation.child_energies[row] < generation.energies[generation.pool[row]]
                )


class Breeder(Stateful):
    stored: ClassVar = {
        "shares": "shares",
        "stages": "stages",
        "rates": "rates",
        "chosen": "marks.chosen",
        "fresh": "marks.fresh",
        "selection": "selection_state",
    }

    def __init__(
        self, settings: GaSettings, searches: list[str], catalogue: Catalogue, resources: Mapping[str, Any]
    ) -> None:
        self.settings, self.generation, self.rng = settings, resources["generation"], resources["rng"]
        self.noisy, self.elites = catalogue.problem.noisy, settings.elites or 0
        rows, space = len(self.generation.children), catalogue.problem.space
        self.marks = Marks(np.full((4, rows), UNUSED, np.int64), np.zeros(rows, np.bool_))
        self.rates = self._rates_at(0)

        def variations(role: str, names: list[str], parents: int, options: Mapping[str, Any]) -> tuple[Any, ...]:
            available = {**resources, "rate": settings.mutation.rate, **options}
            return tuple(as_variation(catalogue.find(role, name), parents, available, space) for name in names)

        repair = catalogue.problem.repair
        self.stages = (
            variations("crossover", settings.crossover.names, 2, catalogue.options(settings.crossover)),
            variations("mutation", settings.mutation.names, 1, catalogue.options(settings.mutation)),
            variations("local_search", searches, 1, {}),
            (as_variation(repair, 1, resources, space),) if repair else (),
        )
        named = (settings.crossover.names, settings.mutation.names, searches)
        self.shares = tuple(Shares([label(name) for name in names], bool(settings.adapt)) for names in named)
        # Which crossovers and mutations leave a child in need of local search and repair.
        self.needs_local_search = tuple(
            np.array([not part.is_locally_optimal for part in stage], np.bool_) for stage in self.stages[:2]
        )
        self.acting = [
            (part, self.marks.chosen[stage], tag)
            for stage, parts in enumerate(self.stages)
            for tag, part in enumerate(parts)
        ]
        self.operator_shares = tuple(shares.shares for shares in self.shares[:2])
        self.totals = tuple(shares.totals for shares in self.shares)
        self.scheduled = self.rates != self._rates_at(1)

        self.lay_out, self.mark_fresh, self.credit = CallSite(_lay_out), CallSite(_mark_fresh), CallSite(_credit)

        available = {**resources, **catalogue.options(settings.selection)}
        select = instantiate(catalogue.find("selection", settings.selection.names[0]), available)
        self.selection_state = OperatorState(select, available)
        self.selection, self.for_selection = Loop(_selecting, select), arguments(select, 3, available)

    def _rates_at(self, progress: float) -> dict[str, float]:
        crossover, mutation = self.settings.crossover, self.settings.mutation
        ends = {
            "crossover_probability": (crossover.probability, crossover.final_probability, crossover.decay),
            "mutation_probability": (mutation.probability, mutation.final_probability, mutation.decay),
            "mutation_rate": (mutation.rate, mutation.final_rate, mutation.decay),
        }
        return {
            name: between(first, last, progress, decay or "linear")
            for name, (first, last, decay) in ends.items()
            if first is not None
        }

    def select(self, progress: float) -> None:
        """Start a generation."""
        generation = self.generation
        if self.scheduled:
            self.rates = self._rates_at(progress)
        self.selection.run(generation.energies, generation.pool[:-1], self.rng, self.for_selection)
        odds = self.rates.get("crossover_probability", 0.0), self.rates.get("mutation_probability", 0.0)
        if not self.lay_out.run(
            generation, self.marks.chosen, self.elites, odds, self.operator_shares, self.needs_local_search, self.rng
        ):
            raise IndexError("algorithm.selection put an index in the pool that is no member's.")

    def vary(self, start: int, stop: int, allowance: int) -> int:
        """Run the operators over some children; return how many candidates they scored themselves."""
        spent = 0
        if self.scheduled and "mutation_rate" in self.rates:
            for part in self.stages[MUTATION]:
                part.set_rate(self.rates["mutation_rate"])
        for part, chosen, tag in self.acting:
            spent += part.vary(chosen, tag, start, stop, allowance - spent)
        self.mark_fresh.run(self.generation, self.marks.fresh, start, stop, self.noisy)
        return spent

    def improve_first(self, start: int, stop: int, allowance: int) -> int:
        """The same for a first population, which only the local search acts on."""
        self.marks.fresh[start:stop] = True
        everyone = np.zeros_like(self.marks.chosen[0])
        return sum(part.vary(everyone, 0, start, stop, allowance) for part in self.stages[LOCAL_SEARCH])

    def learn(self) -> None:
        self.credit.run(self.generation, self.marks.chosen, self.totals)
        for shares in self.shares:
            shares.adapt()
        for part, _, _ in self.acting:
            part.learn()

    def restart(self) -> None:
        for part, _, _ in self.acting:
            part.restart()

    def tallies(self) -> dict[str, tuple[float, float]]:
        roles = zip(("crossover", "mutation", "local_search"), self.shares, strict=True)
        return {f"{role}/{name}": tally for role, shares in roles for name, tally in shares.tallies().items()}
