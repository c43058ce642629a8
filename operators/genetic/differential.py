"""Differential variation: current-to-pbest/1, with SHADE's memory (Tanabe and Fukunaga, 2013)."""

import math
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Interval

from ..genes import CATEGORY, copy, limits, snap
from ..runtime.compiling import Array, CallSite, kernel
from ..runtime.parts import fits
from ..runtime.streams import below, normal, other_than, uniform
from .variation import Generation, Variation

SCALE, CROSSING = range(2)
MEMORY_SLOTS = 6


@fits("numeric")
class Differential(Variation):
    stored: ClassVar = {"memory": "memory", "tried": "tried", "archive": "archive", "counts": "counts"}

    def __init__(
        self, generation: Generation, rng: Array, bounds: Array, top: Annotated[float, Interval(gt=0, le=1)] = 0.15
    ) -> None:
        self.generation, self.rng, self.bounds = generation, rng, bounds
        self.leaders = min(len(generation.members), max(2, round(top * len(generation.members))))
        self.memory = np.empty((MEMORY_SLOTS, 2))  # scales and crossing rates that worked
        self.tried = np.zeros((len(generation.children), 2))
        self.archive = np.zeros_like(generation.members)  # beaten parents, as a source of differences
        self.counts = np.zeros(2, np.int64)  # updates of the memory, and of the archive
        self.varying, self.learning = CallSite(_vary), CallSite(_learn)
        self.restart()

    def restart(self) -> None:
        self.memory[:] = 0.5
        self.counts[:] = 0

    def vary(self, chosen: Array, tag: int, start: int, stop: int, allowance: int) -> int:
        own = self.memory, self.tried, self.archive[: self.counts[1]]
        self.varying.run(self.generation, chosen, tag, start, stop, self.rng, self.bounds, self.leaders, *own)
        return 0

    def learn(self) -> None:
        self.learning.run(self.generation, self.rng, self.memory, self.tried, self.archive, self.counts)


@kernel
def _vary(
    generation: Generation,
    chosen: Array,
    tag: int,
    start: int,
    stop: int,
    rng: Array,
    bounds: Array,
    leaders: int,
    memory: Array,
    tried: Array,
    archive: Array,
) -> None:
    members, size = generation.members, len(generation.members)
    for row in range(start, stop):
        if chosen[row] != tag:
            continue
        slot, scale = below(rng, len(memory)), 0.0
        while scale <= 0:
            scale = min(1.0, memory[slot, SCALE] + 0.1 * math.tan(math.pi * (uniform(rng) - 0.5)))
        crossing = min(1.0, max(0.0, memory[slot, CROSSING] + 0.1 * normal(rng)))
        tried[row, SCALE], tried[row, CROSSING] = scale, crossing
        leader = members[generation.ranking[below(rng, leaders)]]
        one = other_than(rng, size, generation.pool[row])
        other = other_than(rng, size + len(archive), one)
        plus, minus = members[one], members[other] if other < size else archive[other - size]
        child = generation.children[row]
        always = below(rng, len(child))
        for gene in range(len(child)):
            own = float(child[gene])
            low, high, kind = limits(bounds, gene)
            value = own + scale * (float(leader[gene]) - own + float(plus[gene]) - float(minus[gene]))
            if kind == CATEGORY:  # differences mean nothing here, so borrow a value or draw one
                draw = uniform(rng)
                value = leader[gene] if draw < 0.5 else plus[gene] if draw < 0.8 else below(rng, int(high) + 1)
            value = (low + own) / 2 if value < low else (high + own) / 2 if value > high else value
            crossed = (uniform(rng) < crossing) | (gene == always)
            child[gene] = snap(value, low, high, kind) if crossed else own


@kernel
def _learn(generation: Generation, rng: Array, memory: Array, tried: Array, archive: Array, counts: Array) -> None:
    gains = scales = squares = crossings = 0.0
    for row in range(len(generation.members)):
        parent, scale = generation.pool[row], tried[row, SCALE]
        gain = generation.energies[parent] - generation.child_energies[row]
        if scale > 0 and 0 < gain < 1e300:
            gains += gain
            scales += gain * scale
            squares += gain * scale * scale
            crossings += gain * tried[row, CROSSING]
            copy(
                generation.members[parent], archive[counts[1] if counts[1] < len(archive) else below(rng, len(archive))]
            )
            counts[1] += 1
        tried[row, SCALE] = 0.0
    if scales > 0:
        slot = counts[0] % len(memory)
        memory[slot, SCALE], memory[slot, CROSSING] = squares / scales, crossings / gains
        counts[0] += 1
