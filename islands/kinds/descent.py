"""Local search on numbers: a frozen Metropolis replica that takes turns with a population's generations.

What it finds goes to the ledger and not into the population, which would otherwise crowd into one valley.
"""

import math
from collections.abc import Mapping
from typing import Any

from ..operators.compiling import Array
from ..operators.ledger import Ledger, penalised
from ..operators.metropolis import IMPROVED, Stint
from ..operators.parts import fits
from ..operators.real_moves import REAL_MOVES, moves_for
from ..operators.shares import SUCCESSES, USES, Shares
from ..operators.state import Stateful
from ..operators.streams import weighted
from ..operators.variation import Brood
from ..problems.base import Measure, Problem
from .stepper import FROZEN, Stepper, new_chains

EARLY_TURNS = 19  # for each generation, during the first descent; later ones get one
STINT_SWEEPS = 20  # with one move, since each spoils the step sizes that the other has learnt
PATIENCE = 3  # stints without a gain, after which it starts again


@fits("numeric")
class Descent(Stateful):
    """A turn is as many steps as the population has members, so that it costs what a generation does."""

    saved = ("chains", "steppers", "shares", "turns", "steps", "move", "before", "gain", "idle", "restarts")

    def __init__(
        self, problem: Problem, measure: Measure, ledger: Ledger, resources: Mapping[str, Any], adapt: bool
    ) -> None:
        self.brood: Brood = resources["brood"]
        self.ledger, self.sweep, self.turn = ledger, problem.space.size, len(self.brood.members)
        self.stint = math.ceil(STINT_SWEEPS * self.sweep / self.turn) * self.turn
        self.betas: Array = FROZEN.repeat(self.stint // self.sweep + 1)
        self.chains = new_chains(problem, 1, resources["rng"])
        self.shares = Shares(moves_for(problem.space), adapt)
        self.steppers = tuple(
            Stepper(REAL_MOVES[name], problem, measure, resources, 1, adapt=True) for name in self.shares.names
        )
        self.turns = self.steps = self.move = self.idle = self.restarts = 0
        self.before, self.gain = math.inf, 0.0  # the energy as this stint began, and what the last one gained

    @property
    def energy(self) -> float:
        return penalised(self.ledger, *self.chains.scores[0].tolist())

    @property
    def tally(self) -> tuple[float, float]:
        return self.steps, float(self.chains.tally[IMPROVED])

    def earn_turns(self, progress: float) -> None:
        """After a generation. `progress` is through the group's horizon, of which a crawl must not take all."""
        if self.brood.energies[self.brood.ranking[0]] < math.inf:
            self.turns = EARLY_TURNS if not self.restarts and progress < 0.5 else 1

    def walk(self, most: int) -> int:
        """Go on with the turn, for at most so many steps; return how many it took."""
        if self.chains.scores[0, 0] == math.inf:
            best = self.brood.ranking[0]
            self.chains.states[0], self.chains.scores[0] = self.brood.members[best], self.brood.scores[best]
            self.before = self.energy
        done, stint = self.steps % self.stint, Stint(self.stint, 0, self.sweep)
        until = done + min(most, self.turn - done % self.turn)
        taken = self.steppers[self.move].walk(self.chains, self.ledger, stint, self.betas, done, until) - done
        self.steps += taken
        return taken

    def end_turn(self, least_gain: float) -> None:
        self.turns -= 1
        if self.steps % self.stint:
            return
        gain = max(0.0, self.before - self.energy)  # a rising penalty can undo it
        self._choose_move(gain)
        self.before, self.idle = self.energy, 0 if gain > least_gain else self.idle + 1
        if self.idle == PATIENCE:
            self._restart()

    def _choose_move(self, gain: float) -> None:
        """A move is credited by its gain beside the last stint's, since many tiny successes are worth little."""
        self.shares.totals[USES, self.move] += 1
        self.shares.totals[SUCCESSES, self.move] += gain / (gain + self.gain) if 0 < gain < math.inf else 0.0
        self.shares.adapt()
        self.move, self.gain = weighted(self.chains.rng, self.shares.shares), gain

    def _restart(self) -> None:
        self.turns, self.move, self.idle, self.restarts = 0, 0, 0, self.restarts + 1
        self.chains.scores[0] = math.inf, 0.0
        for stepper in self.steppers:
            stepper.memories[:] = 0
