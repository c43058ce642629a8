"""The classic greedy searches, as baselines."""

from collections.abc import Callable

import numpy as np

from ...operators.runtime.compiling import Array

METHODS = ("forward", "backward", "stepwise")


def greedy_subset(
    method: str, size: int, cap: int, energy: Callable[[Array], float], toggled: Callable[[Array, Array], Array]
) -> Array:
    """Take the best single change while it gains. `toggled(x, allowed)` scores those changes."""
    x = np.full(size, method == "backward", np.int8)
    current = energy(x)
    while True:
        allowed = np.where(x, method != "forward", method != "backward" and x.sum() < cap)
        energies = np.where(allowed, toggled(x, allowed), np.inf)
        best = int(energies.argmin())
        if x.sum() <= cap and not energies[best] < current - 1e-12 * abs(current):
            return x
        x[best] ^= 1
        current = energies[best]
