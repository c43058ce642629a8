"""One whole ladder. A *scan* moves each rung, tries the swaps, and gives the cold rung its further turns."""

import itertools
import math
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ...operators.ledger import PENALTY, with_penalty
from ...operators.metropolis import reference_moves as guided
from ...operators.metropolis.exchange import NOWHERE, count_round_trip, swap_chances, swap_neighbours
from ...operators.metropolis.loop import LAST_CHANGE, StepBlock
from ...operators.metropolis.real_moves import MOST_CORRELATED
from ...operators.runtime.clock import clock
from ...operators.runtime.compiling import Array, CallSite, kernel
from ...operators.runtime.errors import InputError
from ...operators.runtime.state import State
from ...operators.runtime.streams import below
from ...operators.spaces import Space
from ...problems.base import Problem
from ..island import CALL_SECONDS, IslandContext
from ..messages import EpochStart, Report, Solution
from ..metropolis.stepper import Stepper, new_chains
from ..numerics import UnitBox
from ..population import PopulationIsland, Strategy
from .peaks import PeakSearches
from .reference import Component, whole_box
from .settings import Observations, Rungs, SamplingSettings, Visits

FIRST_DRAWS = 16  # from the prior, which show the scale of the energy
NO_EQUALITIES = "Equalities leave no volume to sample. Solve them for some variables, or put them in the likelihood."
PEAK_SHARE = 0.3  # of the warm-up, for local searches
LONGEST_WALK = 2**20  # steps, between chances to pause
MOST_KEPT_GENES, WATCHED_GENES = 10_000, 64


def is_guided(problem: Problem) -> bool:
    """Whether its moves follow fitted references."""
    return problem.space.kind == "numeric" and problem.is_black_box


def kept_genes(problem: Problem) -> Array:
    """Those that a draw holds: all, or of a very large state an even selection."""
    size = problem.space.size
    is_whole = size <= MOST_KEPT_GENES and not problem.output.solution_is_file
    return np.arange(size) if is_whole else np.unique(np.linspace(0, size - 1, WATCHED_GENES).astype(int))


def steps_per_turn(problem: Problem) -> int:
    """Swaps cost no evaluation, so a dear objective has one after each step."""
    return 1 if problem.own_code or is_guided(problem) else problem.space.size | 1  # odd, or flips would keep a parity


def _with_fixed_genes(shape: Component, space: Space) -> Component:
    """The local searches leave out the genes that have one value, which to the chains are uniform in their cells."""
    free, (whole,) = UnitBox(space).free, whole_box(space.size)
    whole.mean[free], whole.factor[np.ix_(free, free)] = shape.mean, shape.factor
    log_mass = np.log(whole.factor.diagonal()).sum() - shape.lowest
    return shape._replace(mean=whole.mean, factor=whole.factor, log_mass=log_mass)


@kernel
def _fill_energies(scores: Array, factor: float, energies: Array) -> None:
    for rung in range(len(energies)):
        energies[rung] = factor * with_penalty(scores[rung, 0], scores[rung, 1], math.inf)


class Sampler(PopulationIsland):
    """Row r of its chains is always on rung r, so that each rung keeps its own step size."""

    stored: ClassVar = {
        **PopulationIsland.stored,
        **{
            name: name
            for name in ("placed", "drawn", "began", "turn", "done", "move", "steps", "scanned", "round_trips")
        },
        **{name: name for name in ("headings", "rejections", "steppers", "sums", "summed")},
        **{name: f"chains.{name}" for name in ("states", "caches", "scores", "tally")},
    }

    def __init__(self, settings: SamplingSettings, context: IslandContext) -> None:
        problem = context.problem
        climbs = is_guided(problem) and problem.space.size <= MOST_CORRELATED
        self.peak_work = PEAK_SHARE * (settings.warm_up or 0) * context.horizon * climbs
        strategy = partial(PeakSearches, settings.temperature or 1.0) if climbs else Strategy
        super().__init__(replace(context, looks_ahead=False), 1, strategy)
        self.settings, self.schedule = settings, np.full(2, 1 / (settings.temperature or 1))
        self.is_guided, self.kept = is_guided(problem), kept_genes(problem)
        self.block = StepBlock(steps_per_turn(problem), 0, self.space.size)
        self.chains = new_chains(problem, FIRST_DRAWS if settings.replicas != 1 else 1, self.rng)
        self.steppers: tuple[Stepper, ...] = ()
        self.rungs: Rungs | None = None
        self.swap, self.price_swaps = CallSite(swap_neighbours), CallSite(swap_chances)
        self.count_round_trip, self.fill_energies = CallSite(count_round_trip), CallSite(_fill_energies)
        self.headings, self.rejections = np.zeros(0, np.int64), np.zeros(0)
        self.sums = np.zeros((2, self.space.size * problem.output.shows_mean))  # of the draws, and of their squares
        self.placed = False
        self.drawn = self.began = self.turn = self.done = self.move = self.steps = self.scanned = self.round_trips = (
            self.summed
        ) = 0
        self.seen: dict[str, list[Any]] = {name: [] for name in ("genes", "energies", "betas", "scans", "weights")}

    @property
    def proposed(self) -> int:
        return self.steps

    @property
    def work(self) -> int:
        """Known solutions cost no evaluation, so where they are remembered, steps are counted instead."""
        return self.steps + self.proposals if self.problem.is_cached else self.evaluations

    def epoch_is_done(self) -> bool:
        if not self.rungs:
            has_more = isinstance(self.strategy, PeakSearches) and self.strategy.has_more
            is_searching = self.batch or (has_more and max(self.evaluations, self.proposals) < self.peak_work)
            return not is_searching and self.drawn == len(self.chains.states)
        goal = self.began + self.epoch * (self.settings.epoch or 1)
        return not (self.turn or self.done or self.placed) and max(self.work, self.steps // 20) >= goal

    def step(self) -> None:
        if not self.rungs:
            count = len(self.chains.states)
            return self._draw_from_prior(count) if self.drawn < count else super().step()
        until = clock() + CALL_SECONDS
        while self._take_turn(self.rungs) and not self.finished and clock() < until:
            pass

    def _draw_from_prior(self, count: int) -> None:
        """Fill the hottest rows afresh. Of the first draws, the last is the user's start or a constructed one."""
        chains = self.chains
        if not self.placed:
            for genes in chains.states[:count]:
                (type(self.space) if self.space.kind == "permutation" else Space).sample(self.space, genes, self.rng)
                if not self.rungs:
                    self.repair(genes)
            if not self.rungs:
                self.start_point(chains.states[-1], 0, True)
            self.placed, self.drawn = True, 0
        self.drawn = self.score(chains.states, chains.scores, np.ones(count, np.bool_), self.drawn, count)
        self.placed = self.drawn < count
        if self.scorer.evaluator:  # only the local searches read the parts
            self.scorer.evaluator.collected = (
                [] if self.peak_work and not (self.rungs or self.problem.is_cached) else None
            )
        self.steps += count * (not self.placed)

    def _take_turn(self, rungs: Rungs) -> bool:
        """Turn 0 is the prior's, 1 the other rungs', and the rest the cold one's. False if it was broken off."""
        count, length = len(rungs.betas), self.block.length
        is_drawn = count > 1 and self.problem.is_black_box  # a built-in problem's own moves keep its rules
        if self.turn == 0 and is_drawn:
            self._draw_from_prior(1)
            if self.placed:
                return False
        elif self.turn:
            if not self._walk(length * (int(is_drawn) if self.turn == 1 else count - 1), length * count):
                return False
            if self.turn == 1:
                self._exchange(rungs)
            self._note_draw(rungs)
        self.turn = (self.turn + 1) % (1 + rungs.draws_per_scan)
        return True

    def _walk(self, first: int, end: int) -> bool:
        start, stepper = first + self.done, self.steppers[self.move]
        until = min(end, start + min(LONGEST_WALK, self.allowance if self.prices_changes else end))
        reached = stepper.walk(self.chains, self.ledger, self.block, self.schedule, start, until)
        self.steps += reached - start
        self.done = 0 if reached == end else reached - first
        if reached == end and len(self.steppers) > 1:
            self.move = below(self.rng, len(self.steppers))
        elif reached == end and self.is_guided:
            self._note_jump(stepper.memories[-1])
        return reached == end

    def _note_jump(self, memory: Array) -> None:
        """The cold rung's proposals are independent draws from its reference, and so measure the evidence."""
        if memory[guided.KIND] == guided.JUMP and not memory[guided.GAIN]:
            energy = self.chains.scores[-1, 0] + (0 if memory[guided.TAKEN] else self.chains.tally[LAST_CHANGE])
            is_outside = memory[guided.LOG_DENSITY] == math.inf or self.chains.scores[-1, 1] > 0
            weight = -math.inf if is_outside else -self.schedule[0] * energy - memory[guided.LOG_DENSITY]
            self.seen["weights"].append((weight, memory[guided.TRIES]))

    def _exchange(self, rungs: Rungs) -> None:
        chains, count = self.chains, len(rungs.betas)
        holders, chances, energies = np.arange(count), np.zeros(count - 1), np.zeros(count)
        state = chains.scores, math.inf, float(self.schedule[0])
        self.price_swaps.run(holders, chains.betas, *state, chances)
        self.swap.run(holders, holders.copy(), chains.betas.copy(), *state, self.scanned % 2, self.rng)
        self.round_trips += self.count_round_trip.run(self.headings, holders)
        for rows in (chains.states, chains.caches, chains.scores, self.headings) if count > 1 else ():
            rows[:] = rows[holders]
        self.fill_energies.run(chains.scores, state[2], energies)
        self.rejections += 1 - chances
        self.scanned += 1
        self.seen["scans"].append(energies)
        if rungs.is_warming_up and self.is_guided:
            self._note(chains.states[1:-1].copy(), energies[1:-1], rungs.betas[1:-1])

    def _note_draw(self, rungs: Rungs) -> None:
        if rungs.is_warming_up and not self.is_guided:
            return
        genes, (energy, violation) = self.chains.states[-1], self.chains.scores[-1].tolist()
        self._note([genes[self.kept]], [math.inf if violation else self.schedule[0] * energy], [1.0])
        if self.sums.size and not rungs.is_warming_up:
            self.sums[0] += genes
            self.sums[1] += np.square(genes, dtype=float)
            self.summed += 1

    def _note(self, genes: Any, energies: Any, betas: Any) -> None:
        self.seen["genes"].extend(genes)
        self.seen["energies"].extend(energies)
        self.seen["betas"].extend(betas)

    def begin(self, start: EpochStart) -> None:
        super().begin(start)
        self.ledger.values[PENALTY] = math.inf  # an infeasible state has no density
        self.seen, self.round_trips, self.rejections[:] = {name: [] for name in self.seen}, 0, 0
        if start.own:
            self._move_to(start.own)
        if self.is_guided and self.steppers:
            self.steppers[0].memories[:, guided.JUMPS :] = 0

    def _move_to(self, rungs: Rungs) -> None:
        old, sources, headings, steppers = self.chains, rungs.sources, self.headings, self.steppers
        if not self.rungs:  # the better of the first draws go to the colder rungs
            sources = np.lexsort(np.column_stack([old.scores, np.isinf(old.scores[:, 0])]).T)[::-1][sources]
        self._build(rungs)
        self.chains.states[:], self.chains.scores[:] = old.states[sources], old.scores[sources]
        if not steppers:
            self._start_at_peaks()
        for row, (genes, cache) in enumerate(zip(self.chains.states, self.chains.caches, strict=True)):
            self.problem.refresh(genes, cache, *self.steppers[0].extras[-1])
            self.chains.scores[row, 0] = self.exact(genes, self.chains.scores[row, 0])
        self.placed, self.turn, self.done, self.summed, self.sums[:] = False, 0, 0, 0, 0
        if steppers:
            self.headings[:] = headings[sources]
        if self.is_guided:
            memories = self.steppers[0].memories
            memories[:, guided.RUNG], memories[:, guided.JUMP_SHARE] = np.arange(len(sources)), rungs.jump_shares
            memories[:, guided.GAIN] = 0.7 * rungs.is_warming_up
            sizes = slice(guided.GENE)
            if steppers:  # a new reference has the scale of the latest steps
                memories[:, sizes] = steppers[0].memories[np.maximum(sources, len(headings) > 1), sizes].clip(-2)
            else:
                memories[:, sizes] = np.linspace(-1, -6, len(sources))[:, None]

    def _start_at_peaks(self) -> None:
        self.began, rows = self.work, range(len(self.chains.states) - 1, len(self.chains.states) // 2 - 1, -1)
        for row, ((genes, energy, _, _), _) in zip(rows, itertools.cycle(self._peaks()), strict=False):
            self.chains.states[row], self.chains.scores[row] = genes, (energy, 0.0)
        self.strategy.close()
        self.batch, self.scored = None, 0

    def _peaks(self) -> list[tuple[Solution, Component]]:
        return self.strategy.highest() if isinstance(self.strategy, PeakSearches) else []

    def _build(self, rungs: Rungs) -> None:
        problem, count = self.problem, len(rungs.betas)
        if self.scorer.evaluator:
            self.scorer.evaluator.collected = None
        self.rungs, self.chains = rungs, new_chains(problem, count, self.rng)
        self.chains.betas[:], self.headings, self.rejections = rungs.betas, np.full(count, NOWHERE), np.zeros(count - 1)
        points = np.zeros((2, self.space.size * self.is_guided))
        available = {**self.resources, "references": rungs.references, "points": points}
        names = [] if self.is_guided else problem.tuning.reversible_moves()
        moves = [self.context.catalogue.find("moves", name) for name in names] or [guided.GUIDED]
        available["temperature"] = float(self.settings.temperature or 1)
        self.steppers = tuple(Stepper(move, problem, self.scorer, available, count, True) for move in moves)
        self.prices_changes = any(stepper.style == "change" for stepper in self.steppers)

    def _visits(self) -> Visits:
        genes: Array = np.array(self.seen["genes"], self.space.dtype).reshape(-1, len(self.kept))
        return Visits(genes, np.array(self.seen["energies"]), np.array(self.seen["betas"]))

    def describe(self, report: Report) -> None:
        if self.scorer.evaluator and self.scorer.evaluator.has_equalities:
            raise InputError(NO_EQUALITIES)
        count, scans = len(self.chains.states), self.seen["scans"]
        if not self.rungs:
            self.fill_energies.run(self.chains.scores, float(self.schedule[0]), energies := np.zeros(count))
            scans = [energies]
        jumps = self.steppers[0].memories[:, guided.JUMPS :] if self.is_guided and self.rungs else np.zeros((count, 2))
        seen = self._visits(), np.array(scans).reshape(-1, count), np.array(self.seen["weights"]).reshape(-1, 2)
        peaks = [] if self.rungs else [_with_fixed_genes(shape, self.space) for _, shape in self._peaks()]
        report.own = Observations(self.work, *seen, self.rejections.copy(), jumps.copy(), self.round_trips, peaks)
        report.proposals, report.scores = self.steps, self.chains.scores[-1:].copy()

    def save(self) -> State:
        rungs = self.rungs and {**self.rungs._asdict(), "references": self.rungs.references._asdict()}
        return super().save() | {"rungs": rungs, "seen": {name: np.array(own) for name, own in self.seen.items()}}

    def restore(self, state: State) -> None:
        if rungs := state["rungs"]:
            self._build(Rungs(**rungs | {"references": guided.References(**rungs["references"])}))
        super().restore(state)
        self.seen = {name: list(own) for name, own in state["seen"].items()}
