"""Metropolis replicas: one that follows a schedule, or one or more on the rungs of a ladder."""

import math
import time
from typing import Any

import numpy as np

from ..config.library import is_source, label
from ..config.plan import Member, Plan
from ..operators.compiling import Array
from ..operators.exchange import swap_neighbours
from ..operators.ledger import PENALTY, note, penalised
from ..operators.metropolis import ACCEPTED, IMPROVED, LAST_CHANGE, LAST_VIOLATION, Stint
from ..operators.operator_state import OperatorState
from ..operators.parts import arguments, instantiate
from ..operators.schedules import cycle_at
from ..operators.shares import SUCCESSES, USES, Shares
from ..operators.streams import weighted
from .island import Island
from .messages import Order, Report, Solution
from .stepper import FROZEN, Stepper, new_chains

LONGEST_STINT = 2**17
STINTS_PER_CYCLE = 400  # at least, so that even a short schedule is smooth
PILOT_STINTS = 30  # few, so that they are as long, and so as fast, as the real run's
MOST_PROBES = 300


class Replicas(Island):
    saved = (*Island.saved, "chains", "steppers", "shares", "rungs", "holders", "samples", "ends", "cooling")
    saved += ("placed", "scored", "probed", "position", "done", "move", "cycle_best", "converged", "taken")
    added = ("restarted", "schedule_state")

    def __init__(self, plan: Plan, index: int, member: Member) -> None:
        _, group, horizon, _ = member
        super().__init__(plan, index, group, horizon)
        catalogue, space, self.count = plan.catalogue, self.space, group.replicas
        self.chains = new_chains(self.problem, self.count, self.rng)
        available = {**self.resources, "rate": 1 / space.size, **catalogue.options(group.moves)}
        moves = [catalogue.find("moves", name) for name in group.moves.names]
        self.steppers = tuple(
            Stepper(move, self.problem, self.scorer.measure, available, self.count, group.adapt) for move in moves
        )
        self.shares = Shares([label(name) for name in group.moves.names], group.adapt)
        self.prices_changes = any(stepper.style == "change" for stepper in self.steppers)
        self.schedule_state = OperatorState(None, {})
        self.schedule, self.for_schedule = self._schedule()

        self.samples = np.full((self._probes(), 2), np.nan)
        self.cycle = max(1, (horizon - len(self.samples) - self.count) // self.count)  # in one replica's steps
        short = min(LONGEST_STINT, max(1, self.cycle // (PILOT_STINTS if plan.is_pilot else STINTS_PER_CYCLE)))
        self.stint = group.swap_interval * space.size if group.swap_interval else short
        self.rungs, self.holders = np.arange(self.count), np.arange(self.count)
        self.ends, self.cooling = np.ones(2), 1.0
        self.placed = self.converged = self.restarted = False
        self.scored = self.probed = self.position = self.done = self.move = self.taken = 0
        self.cycle_best = np.full(2, math.inf)  # at the start, and at the end of the last cycle

    def _probes(self) -> int:
        """How many steps it spends to learn the scale of the energy, and of any violation."""
        group = self.group
        only_cold = group.name == "annealing" and group.schedule.name in ("constant", "logarithmic")
        are_given = group.ladder.temperatures or (group.cold and (group.hot or only_cold))
        if (are_given or self.problem.temperatures(False)) and not self.problem.constrained:
            return 0
        return min(MOST_PROBES, self.horizon // 10)

    def _schedule(self) -> tuple[Any, tuple[Any, ...]]:
        if not self.group.schedule.names:
            return None, ()
        name = self.group.schedule.names[0]
        available = {**self.resources, **self.plan.catalogue.options(self.group.schedule)}
        schedule = instantiate(self.plan.catalogue.find("schedule", name), available)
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
    def goal(self) -> int:
        steps = self.epoch * self.group.epoch * self.space.size
        return self.count * (steps if self.count == 1 else math.ceil(steps / self.stint) * self.stint)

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
                self.start_point(chains.states[replica], 0, warm=not self.restarted)
                self._refresh(replica)
            self.placed = True
        self.scored = self.score(chains.states, chains.scores, np.ones(self.count, np.bool_), self.scored, self.count)
        if not self.restarted:
            self.cycle_best[0] = chains.scores[:, 0].min()

    def _refresh(self, replica: int) -> None:
        self.problem.refresh(self.chains.states[replica], self.chains.caches[replica], *self.steppers[0].extras[-1])

    def _probe(self) -> None:
        """One step of a descent, whose changes show the scale of the energy."""
        stepper, sweep = self.steppers[self.probed % len(self.steppers)], self.space.size
        if not stepper.walk(self.chains, self.ledger, Stint(1, self.probed % sweep, sweep), FROZEN, 0, 1):
            return
        self.samples[self.probed] = self.chains.tally[[LAST_CHANGE, LAST_VIOLATION]]
        self.chains.tally[:] = 0
        self.probed += 1

    def _walk(self) -> None:
        sweep, whole = self.space.size, self.stint * self.count
        rng_before = self.rng.copy()
        if not self.done:
            self.move = weighted(self.rng, self.shares.shares) if len(self.steppers) > 1 else 0
        until = min(whole, self.done + self.pace.steps, self.done + self.goal - self.steps)
        stepper, stint = self.steppers[self.move], Stint(self.stint, self.position % sweep, sweep)
        if stepper.style == "change":
            until = min(until, self.done + self.allowance)
        started, before = time.perf_counter(), self.done
        self.done = stepper.walk(self.chains, self.ledger, stint, self._betas(), before, until)
        self.pace.adjust(self.done - before, time.perf_counter() - started)
        if not self.done:  # its first step was broken off, so the move will be drawn again
            self.rng[:] = rng_before
        if self.done == whole:
            self._end_stint()

    def _betas(self) -> Array:
        """The schedule's β at the start of the stint and of each sweep that begins within it."""
        sweep, position = self.space.size, self.position
        first, last = position // sweep, (position + self.stint - 1) // sweep
        if not self.schedule:
            return np.ones(last - first + 1)
        start, length = cycle_at(position, self.cycle)
        steps = np.arange(first * sweep - start, last * sweep - start + 1, sweep, dtype=float)
        steps[0] = position - start
        betas = self.schedule(steps / sweep, length / sweep, *self.ends.tolist(), *self.for_schedule)
        self.cooling = float(betas[-1])
        return betas

    def _end_stint(self) -> None:
        tally, totals = self.chains.tally, self.shares.totals
        totals[USES, self.move] += self.done
        totals[SUCCESSES, self.move] += tally[IMPROVED]
        self.taken += int(tally[ACCEPTED])
        tally[:] = 0
        self.shares.adapt()
        self.position, self.done = self.position + self.stint, 0
        if self.count > 1:
            chains, penalty, parity = self.chains, self.ledger.values[PENALTY], self.position // self.stint % 2
            swap_neighbours(
                self.holders, self.rungs, chains.betas, chains.scores, penalty, self.cooling, parity, self.rng
            )
        if cycle_at(self.position, self.cycle)[0] > self.position - self.stint:
            self._end_cycle()

    def _end_cycle(self) -> None:
        best, (first, before) = self.best().energy, self.cycle_best.tolist()
        scale = max(abs(best), 1e-9 * abs(first) if first < math.inf else 0)
        self.converged = best == math.inf or abs(before - best) <= self.group.tolerance * scale
        self.cycle_best[1] = best

    def begin(self, order: Order) -> None:
        super().begin(order)
        if order.temperatures:
            self.ends[:] = order.temperatures
        if order.rungs is not None:
            self.rungs[:], self.chains.betas[:] = order.rungs, order.betas
            self.holders[:] = self.rungs.argsort()
        if order.restart:
            self.placed, self.scored, self.restarted = False, 0, True
        elif order.immigrants and self.scored == self.count:
            self._admit(order.immigrants[0], int(self.holders[-1]))

    def _admit(self, immigrant: Solution, replica: int) -> None:
        (violation, energy, genes), chains = immigrant, self.chains
        current = penalised(self.ledger, *chains.scores[replica].tolist())
        if self.plan.config.migration.replace != "if_better" or penalised(self.ledger, energy, violation) < current:
            chains.states[replica] = genes
            self._refresh(replica)
            energy = self.exact(chains.states[replica], energy)
            chains.scores[replica] = note(self.ledger, chains.states[replica], energy, violation, 0)
            self.admitted += 1

    def leaders(self, count: int) -> list[Solution]:
        states, scores = self.chains.states, self.chains.scores.tolist()
        return [Solution(scores[own][1], scores[own][0], states[own].copy()) for own in self.holders[::-1][:count]]

    def describe(self, report: Report) -> None:
        chains = self.chains
        report.proposals, report.converged, report.cooling = self.steps, self.converged, self.cooling
        report.scores, report.rungs = chains.scores.copy(), self.rungs.copy()
        report.samples = None if self.epoch else self.samples.copy()
        report.tallies = {f"moves/{name}": tally for name, tally in self.shares.tallies().items()}
        report.tallies["acceptance"] = self.position * self.count, self.taken
        if self.group.name == "annealing":
            has_cooled = self.steps and self.cooling
            report.levels["schedule/temperature"] = 1 / max(self.cooling, 1e-300) if has_cooled else math.nan
        if self.emigrants and (best := self.best()).genes is not None:
            coldest = self.holders[-1]
            energy, violation = chains.scores[coldest].tolist()
            current = Solution(violation, self.exact(chains.states[coldest], energy), chains.states[coldest])
            leaving = best if self.plan.config.migration.emigrants == "best" else current
            report.emigrants = [leaving._replace(genes=leaving.genes.copy())]
