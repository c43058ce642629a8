"""A tempering ladder: its temperatures, the swaps between islands, and its tuning."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ...operators.metropolis.exchange import NOWHERE, count_round_trip, evenly_spaced, swap_chances, swap_neighbours
from ...operators.runtime.compiling import Array
from ...problems.base import Problem
from ..base import Situation
from ..messages import EpochStart, Report
from .settings import Temperatures, TemperingSettings
from .thermostat import Thermostat

FIRST_ROUND = 16  # exchanges
SHOWN_RUNGS = 32


def _dealt(rungs: int, replicas: int) -> Array:
    """Hot replicas take more steps and so more time. Each island begins with some from each half of the ladder."""
    if replicas < 4:
        return np.arange(rungs)
    hot, cold = np.split(np.arange(rungs), [rungs // replicas * (replicas // 2)])
    return np.hstack([hot.reshape(rungs // replicas, -1), cold.reshape(rungs // replicas, -1)[::-1]]).ravel()


class Ladder(Thermostat):
    """Rung 0 is the hottest."""

    stored: ClassVar = {
        "betas": "betas",
        "rungs": "rungs",
        "headings": "headings",
        "round_trips": "round_trips",
        "exchanges": "exchanges",
        "cooling": "cooling",
        "chances": "chances",
        "rejections": "rejections",
        "round": "round",
        "tried": "tried",
    }

    def __init__(self, settings: TemperingSettings, problem: Problem, rng: Array) -> None:
        super().__init__(settings, problem)
        self.ladder, self.rng, size = settings.ladder, rng, (settings.islands or 1) * (settings.replicas or 1)
        self.betas, self.rungs = np.ones(size), _dealt(size, settings.replicas or 1)
        self.headings = np.full(size, NOWHERE)
        self.rejections, self.chances = np.zeros(size - 1), np.full(size - 1, np.nan)
        self.round_trips = self.exchanges = self.tried = 0
        self.round, self.cooling = FIRST_ROUND, 1.0

    def set_temperatures(self, reports: Sequence[Report], starts: Sequence[EpochStart], situation: Situation) -> None:
        """Tell each island its replicas' rungs. Only the coldest takes immigrants."""
        ends, cooling = None, self.ladder.cooling or 1.0
        if situation.epoch:
            self._exchange(reports, situation.penalty)
        else:
            self._span(*self.ends(reports, cooling == 1, cooling))
            ends = 1.0, cooling  # the schedule is then a factor on every rung
        for start, rungs in zip(starts, self.rungs.reshape(len(starts), -1), strict=True):
            start.own = Temperatures(ends, rungs.copy(), self.betas[rungs])
            if rungs.max() < len(self.betas) - 1:
                start.immigrants = []

    def _span(self, hot: float, cold: float) -> None:
        given = self.ladder.temperatures
        self.betas[:] = 1 / (np.sort(given) if given else np.geomspace(cold, hot, len(self.betas)))[::-1]

    def _exchange(self, reports: Sequence[Report], penalty: float) -> None:
        self.rungs[:] = np.concatenate([report.own.rungs for report in reports])
        self.cooling = reports[0].own.cooling
        holders, betas = self.rungs.argsort(), self.betas[self.rungs]
        state = np.concatenate([report.scores for report in reports]), penalty, self.cooling
        swap_chances(holders, betas, *state, self.chances)
        swap_neighbours(holders, self.rungs, betas, *state, self.exchanges % 2, self.rng)
        self.exchanges += 1
        self.round_trips += count_round_trip(self.headings, holders)
        if self.ladder.name == "adaptive" and self.settings.adapt:
            self._tune()

    def _tune(self) -> None:
        self.rejections += 1 - self.chances
        self.tried += 1
        if self.tried == self.round:
            self.betas[:] = np.exp(evenly_spaced(np.log(self.betas), self.rejections / self.tried, len(self.betas)))
            self.rejections[:], self.tried, self.round = 0, 0, 2 * self.round

    def levels(self) -> dict[str, float]:
        shown = np.unique(np.linspace(0, len(self.betas) - 1, SHOWN_RUNGS).astype(int)).tolist()
        levels = {f"schedule/rung_{rung}": 1 / (self.betas[rung] * max(self.cooling, 1e-300)) for rung in shown}
        levels |= {f"exchange/swap_{rung}": self.chances[rung] for rung in shown[:-1]}
        mean = self.chances.mean() if len(self.chances) else np.nan
        return levels | {"exchange/swap_rate": mean, "exchange/round_trips": self.round_trips}
