"""The final polish, by SciPy's L-BFGS-B, as an island that works only when it is given a start."""

import math
import time
from contextlib import suppress

import numpy as np
from scipy.optimize import Bounds, minimize

from ..config.plan import Plan
from ..config.schema import Settled
from ..operators.compiling import Array
from ..operators.genes import KIND, REAL
from ..operators.ledger import PENALTY, must_wait
from ..operators.state import State
from .island import Island
from .messages import Order

MOST_GRADIENTS = 2000


class _PausedError(Exception):
    pass


class Polisher(Island):
    """SciPy cannot be paused, so after a pause it is run again on the values that it was already given."""

    saved = (*Island.saved, "origin", "active", "scores", "scored")

    def __init__(self, plan: Plan, index: int) -> None:
        super().__init__(plan, index, Settled(), 0)
        self.free = np.flatnonzero(self.space.gene_bounds[:, KIND] == REAL)
        self.low, self.high, _ = self.space.gene_bounds[self.free].T
        self.origin, self.active = np.zeros(self.space.size), False
        self.answers: list[Array] = []  # for each gradient: the energy at a point, then beside it
        self.scores, self.scored = np.zeros((len(self.free) + 1, 2)), 0

    def begin(self, order: Order) -> None:
        super().begin(order)
        self.active, self.answers, self.scored = bool(order.immigrants), [], 0
        if order.immigrants:
            self.origin[:] = order.immigrants[0].genes

    def epoch_is_done(self) -> bool:
        return not self.active

    def step(self) -> None:
        self.asked = 0
        options = {"maxfun": MOST_GRADIENTS, "maxiter": MOST_GRADIENTS, "ftol": 1e-14, "gtol": 0, "maxcor": 30}
        with suppress(_PausedError):
            minimize(
                self._slope,
                self.origin[self.free],
                jac=True,
                method="L-BFGS-B",
                bounds=Bounds(self.low, self.high),
                options=options,
            )
            self.active = False

    def _slope(self, point: Array) -> tuple[float, Array]:
        steps = 1e-8 * np.maximum(np.abs(point), 0.01 * (self.high - self.low))
        beside = np.clip(np.where(point + steps > self.high, point - steps, point + steps), self.low, self.high)
        if self.asked == len(self.answers):
            self._score_around(point, beside)
        energies, self.asked = self.answers[self.asked], self.asked + 1
        if not np.isfinite(energies).all():
            return math.inf, np.zeros(len(point))
        return energies[0], (energies[1:] - energies[0]) / np.where(beside == point, 1, beside - point)

    def _score_around(self, point: Array, beside: Array) -> None:
        """Row 0 is the point, and row i has its variable i - 1 moved. They are laid out a block at a time."""
        while self.scored < len(self.scores):
            if must_wait(self.ledger):
                raise _PausedError
            start, stop = self.scored, min(len(self.scores), self.scored + max(1, self.problem.rows_per_batch))
            rows, moved = np.tile(self.origin, (stop - start, 1)), np.arange(max(start, 1), stop) - 1
            rows[:, self.free] = point
            rows[moved + 1 - start, self.free[moved]] = beside[moved]
            self.scored += self.score(rows, self.scores[start:stop], np.ones(len(rows), np.bool_), 0, len(rows))
        self.answers.append(self.scores[:, 0] + self.ledger.values[PENALTY] * self.scores[:, 1])
        self.scored = 0
        if time.perf_counter() > self.scorer.deadline:
            raise _PausedError

    def save(self) -> State:
        return super().save() | {"answers": np.array(self.answers)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.answers = list(state["answers"])
