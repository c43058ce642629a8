"""Metropolis replicas: one that follows a schedule, or one or more on the rungs of a ladder."""

import math
import time
from typing import Any, ClassVar

import numpy as np

from ...operators.ledger import PENALTY, note, penalised
from ...operators.metropolis.exchange import swap_neighbours
from ...operators.metropolis.loop import ACCEPTED, IMPROVED, LAST_CHANGE, LAST_VIOLATION, StepBlock
from ...operators.metropolis.schedules import cycle_at
from ...operators.runtime.compiling import Array
from ...operators.runtime.operator_state import OperatorState
from ...operators.runtime.parts import arguments, instantiate
from ...operators.runtime.streams import weighted
from ...operators.shares import SUCCESSES, USES, Shares
from ...usercode.objects import is_source, label
from ..island import Island, IslandContext
from ..messages import EpochStart, Report, Solution
from .settings import MetropolisSettings, Positions, ReplicaLayout, Temperatures
from .stepper import FROZEN, Stepper, new_chains

LONGEST_BLOCK = 2**17
BLOCKS_PER_CYCLE = 400  # at least, so that even a short schedule is smooth
PILOT_BLOCKS = 30  # few, so that they are as long, and so as fast, as the real run's
MOST_PROBES = 300


class Replicas(Island):
    stored: ClassVar = {
        **Island.stored,
        "steppers": "steppers",
        "shares": "shares",
        "rungs": "rungs",
        "holders": "holders",
        "samples": "samples",
        "ends": "ends",
        "cooling": "cooling",
        "placed": "placed",
        "scored": "scored",
        "probed": "probed",
        "position": "position",
        "done": "done",
        "move": "move",
        "cycle_best": "cycle_best",
        "converged": "converged",
        "restarted": "restarted",
        "accepted": "taken",
        "schedule": "schedule_state",
        "states": "chains.states",
        "caches": "chains.caches",
        "scores": "chains.scores",
        "betas": "chains.betas",
        "tally": "chains.tally",
    }

    def __init__(self, settings: MetropolisSettings, layout: ReplicaLayout, context: IslandContext) -> None:
        super().__init__(context)
        self.settings, self.layout, self.count = settings, layout, layout.replicas
        catalogue, space, horizon, adapt = context.catalogue, self.space, context.horizon, bool(settings.adapt)
        self.chains = new_chains(self.problem, self.count, self.rng)
        available = {**self.resources, "rate": 1 / space.size, **catalogue.options(settings.moves)}
        moves = [catalogue.find("moves", name) for name in settings.moves.names]
        self.steppers = tuple(Stepper(move, self.problem, self.scorer, available, self.count, adapt) for move in moves)
        self.shares = Shares([label(name) for name in settings.moves.names], adapt)
        self.prices_changes = any(stepper.style == "change" for stepper in self.steppers)
        self.schedule_state = OperatorState(None, {})
        self.schedule, self.for_schedule = self._schedule()

        self.samples = np.full((self._probes(), 2), np.nan)
        self.cycle = max(1, (horizon - len(self.samples) - self.count) // self.count)  # in one replica's steps
        self.cycle = max(1, self.cycle // (1 if context.is_pilot else layout.cycles))
        short = min(LONGEST_BLOCK, max(1, self.cycle // (PILOT_BLOCKS if context.is_pilot else BLOCKS_PER_CYCLE)))
        self.block = layout.swap_interval * space.size if layout.swap_interval else short
        self.rungs, self.holders = np.arange(self.count), np.arange(self.count)
        self.ends, self.cooling = np.ones(2), 1.0
        self.placed = self.converged = self.restarted = False
        self.scored = self.probed = self.position = self.done = self.move = self.taken = 0
        self.cycle_best = np.full(2, math.inf)  # at the start, and at the end of the last cycle

    def _probes(self) -> int:
        """How many steps it spends to learn the scale of the energy, and of any violation."""
        are_known = self.layout.knows_temperatures or self.problem.tuning.temperatures(False)
        return 0 if are_known and not self.problem.constrained else min(MOST_PROBES, self.context.horizon // 10)

    def _schedule(self) -> tuple[Any, tuple[Any, ...]]:
        if not self.settings.schedule.names:
            return None, ()
        name = self.settings.schedule.names[0]
        available = {**self.resources, **self.context.catalogue.options(self.settings.schedule)}
        schedule = instantiate(self.context.catalogue.find("schedule", name), available)
        self.schedule_state = OperatorState(schedule, available)
        extras = arguments(schedule, 4, available)
        if is_source(name):  # a user's takes one sweep at a time
            return lambda sweeps, *rest: np.array([schedule(n, *rest) for n in sweeps.tolist()], float), extras
        return schedule, extras

    @property
    def steps(self) -> int:
        """Over all its replicas, since the probes."""
        return self.position * self.count + self.done

    @property
    def proposed(self) -> int:
        return self.steps

    @property
    def goal(self) -> int:
        if self.quota:  # it is counted in steps alone, which the compiled loop can stop at
            return self.quota[1] if self.epoch else 0
        steps = self.epoch * (self.settings.epoch or 1) * self.space.size
        return self.count * (steps if self.count == 1 else math.ceil(steps / self.block) * self.block)

    def epoch_is_done(self) -> bool:
        return self.scored == self.count and self.probed == len(self.samples) and self.steps >= self.goal

    def step(self) -> None:
        if self.scored < self.count:
            self._start()
        elif self.probed < len(self.samples):
            self._probe()
        else:
            self._walk()

    def _start(self) -> None:
        chains = self.chains
        if not self.placed:
            for replica in range(self.count):
                self.start_point(chains.states[replica], 0, not self.restarted, self.settings.initial)
                self._refresh(replica)
            self.placed = True
            self.prefetch()
        self.scored = self.score(chains.states, chains.scores, np.ones(self.count, np.bool_), self.scored, self.count)
        if not self.restarted:
            self.cycle_best[0] = chains.scores[:, 0].min()

    def prefetch(self) -> None:
        if self.placed and self.scorer.evaluator and self.allowance > 0:
            self.scorer.evaluator.prefetch(self.chains.states[self.scored :], self.allowance)

    def _refresh(self, replica: int) -> None:
        self.problem.refresh(self.chains.states[replica], self.chains.caches[replica], *self.steppers[0].extras[-1])

    def _probe(self) -> None:
        """One step of a descent, whose changes show the scale of the energy."""
        stepper, sweep = self.steppers[self.probed % len(self.steppers)], self.space.size
        if not stepper.walk(self.chains, self.ledger, StepBlock(1, self.probed % sweep, sweep), FROZEN, 0, 1):
            return
        self.samples[self.probed] = self.chains.tally[[LAST_CHANGE, LAST_VIOLATION]]
        self.chains.tally[:] = 0
        self.probed += 1

    def _walk(self) -> None:
        sweep, whole = self.space.size, self.block * self.count
        rng_before = self.rng.copy()
        if not self.done:
            self.move = weighted(self.rng, self.shares.shares) if len(self.steppers) > 1 else 0
        until = min(whole, self.done + self.pace.steps, self.done + self.goal - self.steps)
        stepper, block = self.steppers[self.move], StepBlock(self.block, self.position % sweep, sweep)
        if stepper.style == "change":
            until = min(until, self.done + self.allowance)
        started, before = time.perf_counter(), self.done
        self.done = stepper.walk(self.chains, self.ledger, block, self._betas(), before, until)
        self.pace.adjust(self.done - before, time.perf_counter() - started)
        if not self.done:  # its first step was broken off, so the move will be drawn again
            self.rng[:] = rng_before
        if self.done == whole:
            self._end_block()

    def _betas(self) -> Array:
        """The schedule's β at the start of the block and of each sweep that begins within it."""
        sweep, position = self.space.size, self.position
        first, last = position // sweep, (position + self.block - 1) // sweep
        if not self.schedule:
            return np.ones(last - first + 1)
        start, length = cycle_at(position, self.cycle, self.layout.cycles)
        steps = np.arange(first * sweep - start, last * sweep - start + 1, sweep, dtype=float)
        steps[0] = position - start
        betas = self.schedule(steps / sweep, length / sweep, *self.ends.tolist(), *self.for_schedule)
        self.cooling = float(betas[-1])
        return betas

    def _end_block(self) -> None:
        tally, totals = self.chains.tally, self.shares.totals
        totals[USES, self.move] += self.done
        totals[SUCCESSES, self.move] += tally[IMPROVED]
        self.taken += int(tally[ACCEPTED])
        tally[:] = 0
        self.shares.adapt()
        self.position, self.done = self.position + self.block, 0
        if self.count > 1:
            chains, penalty, parity = self.chains, self.ledger.values[PENALTY], self.position // self.block % 2
            swap_neighbours(
                self.holders, self.rungs, chains.betas, chains.scores, penalty, self.cooling, parity, self.rng
            )
        if cycle_at(self.position, self.cycle, self.layout.cycles)[0] > self.position - self.block:
            self._end_cycle()

    def _end_cycle(self) -> None:
        best, (first, before) = self.best().energy, self.cycle_best.tolist()
        scale = max(abs(best), 1e-9 * abs(first) if first < math.inf else 0)
        self.converged = best == math.inf or abs(before - best) <= (self.settings.tolerance or 0) * scale
        self.cycle_best[1] = best

    def begin(self, start: EpochStart) -> None:
        super().begin(start)
        if start.quota is not None:
            self.quota = [self.evaluations + start.quota, self.steps + start.quota]
        ends, rungs, betas = start.own or Temperatures()
        if ends:
            self.ends[:] = ends
        if rungs is not None:
            self.rungs[:], self.chains.betas[:] = rungs, betas
            self.holders[:] = self.rungs.argsort()
        if start.restart:
            self.placed, self.scored, self.restarted = False, 0, True
        elif start.immigrants and self.scored == self.count:
            self._admit(start.immigrants[0], int(self.holders[-1]))

    def _admit(self, immigrant: Solution, replica: int) -> None:
        (genes, energy, violation, _), chains = immigrant, self.chains
        current = penalised(self.ledger, *chains.scores[replica].tolist())
        if self.context.migration.accepts(penalised(self.ledger, energy, violation), current):
            chains.states[replica] = genes
            self._refresh(replica)
            energy = self.exact(chains.states[replica], energy)
            chains.scores[replica] = note(self.ledger, chains.states[replica], energy, violation, 0)
            self.admitted += 1

    def leaders(self, count: int) -> list[Solution]:
        states, scores = self.chains.states, self.chains.scores.tolist()
        return [Solution(states[own].copy(), *scores[own]) for own in self.holders[::-1][:count]]

    def describe(self, report: Report) -> None:
        chains = self.chains
        report.proposals, report.converged = self.steps, self.converged
        report.scores, report.own = chains.scores.copy(), Positions(self.rungs.copy(), self.cooling)
        report.samples = None if self.epoch else self.samples.copy()
        report.tallies = {f"moves/{name}": tally for name, tally in self.shares.tallies().items()}
        report.tallies["acceptance"] = self.position * self.count, self.taken
        if not self.layout.on_ladder:
            has_cooled = self.steps and self.cooling
            report.levels["schedule/temperature"] = 1 / max(self.cooling, 1e-300) if has_cooled else math.nan
        if self.emigrants and (best := self.best()).genes is not None:
            coldest = self.holders[-1]
            energy, violation = chains.scores[coldest].tolist()
            current = Solution(chains.states[coldest], self.exact(chains.states[coldest], energy), violation)
            leaving = best if self.context.migration.sends_best else current
            report.emigrants = [leaving._replace(genes=leaving.genes.copy())]
