"""Finite differences in the real variables, scored as one batch."""

import numpy as np

from ...operators.runtime.compiling import Array
from .task import ENERGY, VIOLATION, Task

CYCLE = 12  # gradients


class StalledError(Exception):
    pass


class Differences:
    """The scores at a point and their slopes. They become central once the steps are as small as their error."""

    def __init__(self, task: Task, step: float) -> None:
        self.task, self.step, self.reals = task, step, np.flatnonzero(~task.box.is_whole)
        self.start = task.start[self.reals]
        self.at, self.value, self.slopes = self.start.copy(), task.first, np.zeros(0)
        self.is_central, self.trials, self.anchor = False, 0, self.start.copy()
        self.energies: list[float] = []  # at each point whose slopes were taken
        self.violations: list[float] = []

    def scores(self, points: Array) -> Array:
        whole = np.tile(self.task.start, (len(points), 1))
        whole[:, self.reals] = points
        return self.task.score(whole)

    def values(self, x: Array) -> Array:
        if not np.isfinite(x).all():
            raise StalledError
        if not np.array_equal(x := x.clip(0, 1), self.at):
            self.at, self.slopes, self.trials = x, np.zeros(0), self.trials + 1
            if self.trials > 40:
                raise StalledError
            if self.task.width > 1:  # with workers to spare, the slopes are taken before they are known to be needed
                self._differentiate(with_centre=True)
            else:
                self.value = self.scores(x[None])[0]
        return self.value

    def jacobian(self, x: Array) -> Array:
        """A row for each column of the scores."""
        self.values(x)
        if not np.array_equal(self.at, self.anchor) or not self.energies:
            self.is_central |= 0 < float(abs(self.at - self.anchor).max()) < 3000 * self.step < 0.01
            self.energies.append(self.value[ENERGY])
            self.violations.append(self.value[VIOLATION])
            self.trials, self.anchor = 0, self.at
            self._check_progress()
        if not len(self.slopes):
            self._differentiate()
        return self.slopes

    def _differentiate(self, with_centre: bool = False) -> None:
        x, size = self.at, len(self.at)
        step = max(self.step, 1e-7) if self.is_central else self.step
        ahead = np.where(x + step > 1, -step, step)
        behind = np.where((x - ahead < 0) | (x - ahead > 1), 0.0, -ahead)
        sides = [x + np.diag(ahead), *[x + np.diag(behind)] * self.is_central, *[x[None]] * with_centre]
        scores = self.scores(np.concatenate(sides))
        self.value = scores[-1] if with_centre else self.value
        base, span = (scores[size : 2 * size], ahead - behind) if self.is_central else (self.value, ahead)
        slopes = (scores[:size] - base).T / span
        self.slopes = np.where(np.isfinite(slopes), slopes, 0.0)

    def _check_progress(self) -> None:
        """It gives up when it crawls, and sooner if it is heading for a minimum that is worse than the record."""
        if len(self.energies) > 2 * CYCLE and any(self.task.part_counts[:2]):  # SQP can circle for ever
            (earlier, later), worse = np.split(np.array(self.energies), [-CYCLE]), np.array(self.violations)
            is_feasible, is_nearer = worse[-CYCLE:].min() < 1e-6, worse[-CYCLE:].min() < 0.5 * worse[:-CYCLE].min()
            if not is_nearer and later.min() >= earlier[-CYCLE:].min() - (1e-9 if is_feasible else 1e-3) * np.ptp(
                earlier
            ):
                raise StalledError
        if len(self.energies) > 5:
            gain, energy = np.ptp(self.energies[-6:]), self.energies[-1]
            behind = 0.0 if any(self.task.part_counts[:2]) else energy - self.task.record
            if gain <= max(1e-14 * abs(energy), 1e-3 * behind, self.task.least_gain):
                raise StalledError
