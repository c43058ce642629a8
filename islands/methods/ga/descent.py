"""Local search on numbers: a frozen Metropolis replica that takes turns with a population's generations.

What it finds goes to the ledger and not into the population, which would otherwise crowd into one valley.
"""

import math
import time
from collections.abc import Callable
from typing import ClassVar

from ...operators.genetic.variation import Generation
from ...operators.ledger import penalised
from ...operators.metropolis.loop import IMPROVED, StepBlock
from ...operators.metropolis.real_moves import REAL_MOVES, moves_for
from ...operators.runtime.compiling import Array
from ...operators.runtime.parts import fits
from ...operators.runtime.state import Stateful
from ...operators.runtime.streams import weighted
from ...operators.shares import SUCCESSES, USES, Shares
from ..island import Island, Pace
from ..metropolis.stepper import FROZEN, Stepper, new_chains

EARLY_TURNS = 19  # for each generation, during the first descent; later ones get one
BLOCK_SWEEPS = 20  # with one move, since each spoils the step sizes that the other has learnt
PATIENCE = 3  # blocks without a gain, after which it starts again


class SideSearch(Stateful):
    """A local search that takes turns with a population's generations. This one takes none."""

    turns = 0  # that it has before the next generation
    is_between_turns = True

    def after_generation(self, progress: float) -> None:
        """`progress` is the share of the group's horizon that this island has used."""

    def step(self) -> int:
        """Go on with a turn, and return how many it has ended. A turn counts as a generation."""
        return 0

    def tallies(self) -> dict[str, tuple[float, float]]:
        return {}


@fits("numeric")
class Descent(SideSearch):
    """A turn is as many steps as the population has members, so that it costs what a generation does."""

    stored: ClassVar = {
        "steppers": "steppers",
        "shares": "shares",
        "turns": "turns",
        "steps": "steps",
        "move": "move",
        "gain": "gain",
        "idle": "idle",
        "restarts": "restarts",
        "energy_before": "before",
        "states": "chains.states",
        "scores": "chains.scores",
        "tally": "chains.tally",
    }

    def __init__(
        self, island: Island, generation: Generation, adapt: bool, least_gain: Callable[[float], float]
    ) -> None:
        problem, resources = island.problem, island.resources
        self.generation, self.least_gain, self.pace = generation, least_gain, Pace()
        self.ledger, self.sweep, self.turn = island.ledger, problem.space.size, len(generation.members)
        self.block = math.ceil(BLOCK_SWEEPS * self.sweep / self.turn) * self.turn
        self.betas: Array = FROZEN.repeat(self.block // self.sweep + 1)
        self.chains = new_chains(problem, 1, resources["rng"])
        self.shares = Shares(moves_for(problem.space), adapt)
        self.steppers = tuple(
            Stepper(REAL_MOVES[name], problem, island.scorer, resources, 1, adapt=True) for name in self.shares.names
        )
        self.turns = self.steps = self.move = self.idle = self.restarts = 0
        self.before, self.gain = math.inf, 0.0  # the energy as this block began, and what the last one gained

    @property
    def is_between_turns(self) -> bool:  # type: ignore[override]
        return self.steps % self.turn == 0

    @property
    def energy(self) -> float:
        return penalised(self.ledger, *self.chains.scores[0].tolist())

    def tallies(self) -> dict[str, tuple[float, float]]:
        return {"local_search/descent": (self.steps, float(self.chains.tally[IMPROVED]))}

    def after_generation(self, progress: float) -> None:
        """The first descent gets most of the turns, but only for half of the horizon, in case it is a slow one."""
        if self.generation.energies[self.generation.ranking[0]] < math.inf:
            self.turns = EARLY_TURNS if not self.restarts and progress < 0.5 else 1

    def step(self) -> int:
        started = time.perf_counter()
        self.pace.adjust(taken := self._walk(self.pace.steps), time.perf_counter() - started)
        if has_ended := taken and self.steps % self.turn == 0:
            self._end_turn()
        return int(has_ended)

    def _walk(self, most: int) -> int:
        """Go on with the turn, for at most so many steps; return how many it took."""
        if self.chains.scores[0, 0] == math.inf:
            best = self.generation.ranking[0]
            self.chains.states[0], self.chains.scores[0] = self.generation.members[best], self.generation.scores[best]
            self.before = self.energy
        done, block = self.steps % self.block, StepBlock(self.block, 0, self.sweep)
        until = done + min(most, self.turn - done % self.turn)
        taken = self.steppers[self.move].walk(self.chains, self.ledger, block, self.betas, done, until) - done
        self.steps += taken
        return taken

    def _end_turn(self) -> None:
        self.turns -= 1
        if self.steps % self.block:
            return
        gain = max(0.0, self.before - self.energy)  # a rising penalty can undo it
        self._choose_move(gain)
        self.before, self.idle = self.energy, 0 if gain > self.least_gain(self.energy) else self.idle + 1
        if self.idle == PATIENCE:
            self._restart()

    def _choose_move(self, gain: float) -> None:
        """A move is credited by its gain beside the last block's, since many tiny successes are worth little."""
        self.shares.totals[USES, self.move] += 1
        self.shares.totals[SUCCESSES, self.move] += gain / (gain + self.gain) if 0 < gain < math.inf else 0.0
        self.shares.adapt()
        self.move, self.gain = weighted(self.chains.rng, self.shares.shares), gain

    def _restart(self) -> None:
        self.turns, self.move, self.idle, self.restarts = 0, 0, 0, self.restarts + 1
        self.chains.scores[0] = math.inf, 0.0
        for stepper in self.steppers:
            stepper.memories[:] = 0
