"""Making a generation's children: who mates, which operators act, and how well each did."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..config.catalogue import Catalogue
from ..config.library import label
from ..config.schema import Settled
from ..operators.compiling import Array, CallSite, Function, kernel
from ..operators.genes import copy, differ
from ..operators.operator_state import OperatorState
from ..operators.parts import Loop, arguments, instantiate
from ..operators.schedules import between
from ..operators.shares import SUCCESSES, USES, Shares
from ..operators.state import Stateful
from ..operators.streams import uniform, weighted
from ..operators.variation import UNUSED, Brood, as_variation

CROSSOVER, MUTATION, LOCAL_SEARCH, REPAIR = range(4)


class Marks(NamedTuple):
    chosen: Array  # [stage, child]: the index of the operator that acts, or UNUSED
    fresh: Array  # whether the child needs scoring


def _selecting(select: Function) -> Function:
    def fill_pool(energies: Array, pool: Array, rng: Array, extras: Any) -> None:
        select(energies, pool, rng, *extras)

    return fill_pool


@kernel
def _lay_out(brood: Brood, chosen: Array, elites: int, odds: Any, shares: Any, rough: Any, rng: Array) -> bool:
    """Copy the parents, with the elites last, and draw the operators. False if the pool is invalid."""
    size = len(brood.members)
    brood.pool[size] = brood.pool[0]
    bred = size - elites
    for row in range(size + 1):
        if bred <= row < size:
            brood.pool[row] = brood.ranking[row - bred]
        if not 0 <= brood.pool[row] < size:
            return False
        copy(brood.members[brood.pool[row]], brood.children[row])
        crossover = mutation = UNUSED
        if row < bred:
            if row % 2:
                crossover = chosen[CROSSOVER, row - 1]
            elif (row + 1 < bred or not elites) and uniform(rng) < odds[CROSSOVER]:
                crossover = weighted(rng, shares[CROSSOVER])
            if uniform(rng) < odds[MUTATION]:
                mutation = weighted(rng, shares[MUTATION])
        is_rough = (crossover >= 0 and rough[CROSSOVER][crossover]) or (mutation >= 0 and rough[MUTATION][mutation])
        chosen[CROSSOVER, row], chosen[MUTATION, row] = crossover, mutation
        chosen[LOCAL_SEARCH, row] = chosen[REPAIR, row] = 0 if is_rough else UNUSED
    return True


@kernel
def _mark_fresh(brood: Brood, fresh: Array, start: int, stop: int, noisy: bool) -> None:
    """An unchanged child keeps its parent's score."""
    for row in range(start, stop):
        parent = brood.pool[row]
        fresh[row] = noisy or differ(brood.children[row], brood.members[parent])
        copy(brood.scores[parent], brood.child_scores[row])


@kernel
def _credit(brood: Brood, chosen: Array, totals: Any) -> None:
    """An operator succeeds when its child beats the parent."""
    for row in range(len(brood.members)):
        for stage, total in enumerate(totals):
            if chosen[stage, row] != UNUSED and total.shape[1]:
                total[USES, chosen[stage, row]] += 1
                total[SUCCESSES, chosen[stage, row]] += brood.child_energies[row] < brood.energies[brood.pool[row]]


class Breeder(Stateful):
    saved = ("marks", "shares", "stages", "rates")
    added = ("selection_state",)

    def __init__(self, group: Settled, catalogue: Catalogue, resources: Mapping[str, Any]) -> None:
        self.group, self.brood, self.rng = group, resources["brood"], resources["rng"]
        self.noisy, self.elites = catalogue.problem.noisy, group.elites
        rows, space = len(self.brood.children), catalogue.problem.space
        self.marks = Marks(np.full((4, rows), UNUSED, np.int64), np.zeros(rows, np.bool_))
        self.rates = self._rates_at(0)

        def variations(role: str, names: list[str], parents: int, options: Mapping[str, Any]) -> tuple[Any, ...]:
            available = {**resources, "rate": group.mutation.rate, **options}
            return tuple(as_variation(catalogue.find(role, name), parents, available, space) for name in names)

        # The descent works beside the population, and not on its children.
        searches = [str(group.local_search)] if group.local_search not in (None, False, "descent") else []
        repair = catalogue.problem.repair
        self.stages = (
            variations("crossover", group.crossover.names, 2, catalogue.options(group.crossover)),
            variations("mutation", group.mutation.names, 1, catalogue.options(group.mutation)),
            variations("local_search", searches, 1, {}),
            (as_variation(repair, 1, resources, space),) if repair else (),
        )
        named = (group.crossover.names, group.mutation.names, searches)
        self.shares = tuple(Shares([label(name) for name in names], group.adapt) for names in named)
        # Which crossovers and mutations leave a child in need of local search and repair.
        self.rough = tuple(np.array([not part.polished for part in stage], np.bool_) for stage in self.stages[:2])
        self.acting = [
            (part, self.marks.chosen[stage], tag)
            for stage, parts in enumerate(self.stages)
            for tag, part in enumerate(parts)
        ]
        self.operator_shares = tuple(shares.shares for shares in self.shares[:2])
        self.totals = tuple(shares.totals for shares in self.shares)
        self.scheduled = self.rates != self._rates_at(1)

        self.lay_out, self.mark_fresh, self.credit = CallSite(_lay_out), CallSite(_mark_fresh), CallSite(_credit)

        available = {**resources, **catalogue.options(group.selection)}
        select = instantiate(catalogue.find("selection", group.selection.names[0]), available)
        self.selection_state = OperatorState(select, available)
        self.selection, self.for_selection = Loop(_selecting, select), arguments(select, 3, available)

    def _rates_at(self, progress: float) -> dict[str, float]:
        crossover, mutation = self.group.crossover, self.group.mutation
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
        brood = self.brood
        if self.scheduled:
            self.rates = self._rates_at(progress)
        self.selection.run(brood.energies, brood.pool[:-1], self.rng, self.for_selection)
        odds = self.rates.get("crossover_probability", 0.0), self.rates.get("mutation_probability", 0.0)
        if not self.lay_out.run(
            brood, self.marks.chosen, self.elites, odds, self.operator_shares, self.rough, self.rng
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
        self.mark_fresh.run(self.brood, self.marks.fresh, start, stop, self.noisy)
        return spent

    def improve_first(self, start: int, stop: int, allowance: int) -> int:
        """The same for a first population, which only the local search acts on."""
        self.marks.fresh[start:stop] = True
        everyone = np.zeros_like(self.marks.chosen[0])
        return sum(part.vary(everyone, 0, start, stop, allowance) for part in self.stages[LOCAL_SEARCH])

    def learn(self) -> None:
        self.credit.run(self.brood, self.marks.chosen, self.totals)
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
