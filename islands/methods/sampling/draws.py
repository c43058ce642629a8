"""The draws of all the ladders, thinned to a bounded number, and the sums that give the evidence."""

import math
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.state import State, Stateful
from .settings import Observations

MOST_SCANS = 2**14  # that are kept for the evidence, over all the ladders
BATCHES = 16  # of them, whose differences give its error
USEFUL_JUMP_RATE = 0.15


class Evidence(NamedTuple):
    log: float
    error: float


class Thinned(Stateful):
    """Every `stride`th row of a series. The stride doubles when they outgrow their limit."""

    def __init__(self, limit: int) -> None:
        self.limit, self.stride, self.offered, self.blocks = limit, 1, 0, list[Array]()

    def extend(self, rows: Array) -> None:
        self.blocks.append(rows[-self.offered % self.stride :: self.stride].copy())
        self.offered += len(rows)
        while self.offered > self.limit * self.stride:
            self.blocks, self.stride = [self.rows[::2].copy()], 2 * self.stride

    @property
    def rows(self) -> Array:
        if len(self.blocks) > 1:
            self.blocks = [np.concatenate(self.blocks)]
        return self.blocks[0] if self.blocks else np.zeros((0, 0))

    def save(self) -> State:
        return {"stride": self.stride, "offered": self.offered, "rows": self.rows}

    def restore(self, state: State) -> None:
        self.stride, self.offered, self.blocks = (
            state["stride"],
            state["offered"],
            [state["rows"]] * bool(state["offered"]),
        )


class Draws(Stateful):
    stored: ClassVar = {name: name for name in ("genes", "energies", "scans", "weights", "round_trips")}

    def __init__(self, ladders: int, limit: int) -> None:
        def series(most: int) -> tuple[Thinned, ...]:
            return tuple(Thinned(max(16, most // ladders)) for _ in range(ladders))

        self.genes, self.energies, self.scans, self.weights = map(series, (limit, limit, MOST_SCANS, 4 * MOST_SCANS))
        self.round_trips = 0

    def add(self, seen: Sequence[Observations]) -> None:
        for ladder, own in enumerate(seen):
            self.genes[ladder].extend(own.visits.genes)
            self.energies[ladder].extend(own.visits.energies)
            self.scans[ladder].extend(own.scans)
            self.weights[ladder].extend(own.weights)
            self.round_trips += own.round_trips

    def chains(self) -> tuple[Array, Array]:
        """Genes and energies, by chain and draw. The chains are cut to one stride and one length."""
        stride = max(own.stride for own in self.genes)
        length = min(math.ceil(own.offered / stride) for own in self.genes)
        if not length:
            return np.zeros((len(self.genes), 0, 0)), np.zeros((len(self.genes), 0))
        genes, energies = (
            np.array([own.rows[:: stride // own.stride][:length] for own in series])
            for series in (self.genes, self.energies)
        )
        return genes, energies

    def evidence(self, betas: Array, jump_rate: float) -> Evidence | None:
        """By stepping stones (Xie and others, 2011): up the ladder from the prior, or in one from a good reference."""
        found = []
        if len(betas) > 1 and len(scans := _joined(self.scans)) >= BATCHES:
            found.append(_product_of_means(-np.maximum(np.diff(betas), 1e-300) * scans[:, :-1], np.ones(len(scans))))
        if jump_rate >= USEFUL_JUMP_RATE and len(weights := _joined(self.weights)) >= BATCHES:
            found.append(
                _product_of_means(np.nan_to_num(weights[:, :1], nan=-math.inf, neginf=-math.inf), weights[:, 1])
            )
        return min(filter(None, found), key=lambda own: own.error, default=None)


def _joined(series: Sequence[Thinned]) -> Array:
    return np.concatenate([own.rows for own in series if own.offered] or [np.zeros(0)])


def _product_of_means(logs: Array, tries: Array) -> Evidence | None:
    """Of the columns of exp(logs), where each row stands for so many tries. Batches of rows give the error."""
    if not np.isfinite(peaks := logs.max(axis=0)).all():
        return None
    ratios = np.exp(logs - peaks)
    means = ratios.sum(axis=0) / tries.sum()
    effects = (ratios / means - tries[:, None]).sum(axis=1) / tries.sum()  # each row's, on the logarithm
    batches = np.array([batch.sum() for batch in np.array_split(effects, BATCHES)])
    return Evidence(float((peaks + np.log(means)).sum()), float(batches.std(ddof=1) * math.sqrt(BATCHES)))
