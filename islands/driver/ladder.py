"""A tempering ladder: its temperatures, the swaps between islands, and its tuning."""

from collections.abc import Sequence

import numpy as np

from ..config.schema import Settled
from ..kinds.messages import Order, Report
from ..operators.compiling import Array
from ..operators.exchange import swap_chances, swap_neighbours
from ..operators.state import Stateful

FIRST_ROUND = 16  # exchanges
SHOWN_RUNGS = 32
NOWHERE, FROM_HOT, FROM_COLD = range(3)


class Ladder(Stateful):
    """Rung 0 is the hottest."""

    saved: tuple[str, ...] = ("betas", "rungs", "headings", "round_trips", "exchanges", "cooling", "chances")
    saved += ("rejections", "round", "tried")

    def __init__(self, group: Settled, rng: Array) -> None:
        size = group.islands * group.replicas
        self.group, self.rng, self.islands = group, rng, group.islands
        self.betas, self.rungs = np.ones(size), np.arange(size)
        self.headings = np.full(size, NOWHERE)
        self.rejections, self.chances = np.zeros(size - 1), np.full(size - 1, np.nan)
        self.round_trips = self.exchanges = self.tried = 0
        self.round, self.cooling = FIRST_ROUND, 1.0

    def span(self, hot: float, cold: float) -> None:
        given = self.group.ladder.temperatures
        self.betas[:] = 1 / (np.sort(given) if given else np.geomspace(cold, hot, len(self.betas)))[::-1]

    def exchange(self, reports: Sequence[Report], penalty: float) -> None:
        self.rungs[:] = np.concatenate([report.rungs for report in reports])
        self.cooling = reports[0].cooling
        holders, betas = self.rungs.argsort(), self.betas[self.rungs]
        state = np.concatenate([report.scores for report in reports]), penalty, self.cooling
        swap_chances(holders, betas, *state, self.chances)
        swap_neighbours(holders, self.rungs, betas, *state, self.exchanges % 2, self.rng)
        self.exchanges += 1
        self.round_trips += int(self.headings[holders[0]] == FROM_COLD)
        self.headings[holders[0]] = FROM_HOT
        if self.headings[holders[-1]] == FROM_HOT and len(holders) > 1:
            self.headings[holders[-1]] = FROM_COLD
        if self.group.ladder.name == "adaptive" and self.group.adapt:
            self._tune()

    def _tune(self) -> None:
        """Space the rungs evenly in cumulative rejection (Syed, Bouchard-Côté, Deligiannidis and Doucet, 2022)."""
        self.rejections += 1 - self.chances
        self.tried += 1
        if self.tried == self.round:
            barrier = np.append(0, np.cumsum(self.rejections / self.tried + 0.02))  # a floor keeps rungs apart
            even = np.linspace(0, barrier[-1], len(barrier))
            self.betas[:] = np.exp(np.interp(even, barrier, np.log(self.betas)))
            self.rejections[:], self.tried, self.round = 0, 0, 2 * self.round

    def direct(self, orders: Sequence[Order]) -> None:
        """Tell each island its replicas' rungs. Only the coldest takes immigrants."""
        for order, rungs in zip(orders, self.rungs.reshape(self.islands, -1), strict=True):
            order.rungs, order.betas = rungs.copy(), self.betas[rungs]
            if rungs.max() < len(self.betas) - 1:
                order.immigrants = []

    def levels(self) -> dict[str, float]:
        shown = np.unique(np.linspace(0, len(self.betas) - 1, SHOWN_RUNGS).astype(int)).tolist()
        levels = {f"schedule/rung_{rung}": 1 / (self.betas[rung] * max(self.cooling, 1e-300)) for rung in shown}
        levels |= {f"exchange/swap_{rung}": self.chances[rung] for rung in shown[:-1]}
        mean = self.chances.mean() if len(self.chances) else np.nan
        return levels | {"exchange/swap_rate": mean, "exchange/round_trips": self.round_trips}
