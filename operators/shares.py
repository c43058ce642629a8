"""The shares of several operators of one kind, which follow their recent success."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from .runtime.compiling import Array, kernel
from .runtime.state import Stateful

USES, SUCCESSES = range(2)
FLOOR = 0.2  # of the even share, so that an operator can come back
MEMORY = 0.9


class Shares(Stateful):
    stored: ClassVar = {"shares": "shares", "totals": "totals", "recent": "recent", "credited": "credited"}

    def __init__(self, names: Sequence[str], adapt: bool) -> None:
        self.names = list(names)
        self.adaptive = adapt and len(names) > 1
        self.shares = np.full(len(names), 1 / max(len(names), 1))
        self.totals = np.zeros((2, len(names)))  # rows USES and SUCCESSES, added to by the loops
        self.recent = np.zeros_like(self.totals)
        self.credited = np.zeros_like(self.totals)

    def tallies(self) -> dict[str, tuple[float, float]]:
        """Each operator's uses and successes so far."""
        return dict(zip(self.names, zip(*self.totals.tolist(), strict=True), strict=True))

    def adapt(self) -> None:
        if self.adaptive:
            _match_success(self.shares, self.totals, self.recent, self.credited)


@kernel
def _match_success(shares: Array, totals: Array, recent: Array, credited: Array) -> None:
    """Probability matching (Thierens, 2005), on success rates that fade with each use."""
    count, total = len(shares), 0.0
    for part in range(count):
        if totals[USES, part] > credited[USES, part]:
            for row in (USES, SUCCESSES):
                recent[row, part] = MEMORY * recent[row, part] + totals[row, part] - credited[row, part]
                credited[row, part] = totals[row, part]
        shares[part] = (recent[SUCCESSES, part] + 1e-3) / (recent[USES, part] + 1)
        total += shares[part]
    for part in range(count):
        shares[part] = FLOOR / count + (1 - FLOOR) * shares[part] / total
