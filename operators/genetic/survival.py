"""Survival decides which children become members."""

import math

from ..genes import copy
from ..runtime.compiling import Array, CallSite, inline, kernel
from ..runtime.numba_internals import Function
from ..runtime.state import Stateful
from .variation import Generation


@inline
def promote(generation: Generation, child: int, member: int) -> None:
    copy(generation.children[child], generation.members[member])
    copy(generation.child_scores[child], generation.scores[member])
    generation.energies[member] = generation.child_energies[child]


class Survival(Stateful):
    def __init__(self, generation: Generation) -> None:
        self.generation = generation
        self.replace_all, self.replace_parents = CallSite(_replace_all), CallSite(_replace_parents)

    def populate(self) -> None:
        """Take all the children as a new population."""
        self.replace_all.run(self.generation)

    def survive(self) -> float:
        """Make the next generation, and return the gain that shows whether it still progresses."""
        raise NotImplementedError

    def admit(self, member: int, genes: Array) -> None:
        """Put an immigrant's genes in a member's place."""
        self.generation.members[member] = genes


class Generational(Survival):
    """The children, the elites among them, replace the population."""

    def survive(self) -> float:
        return self.replace_all.run(self.generation)


class Parent(Survival):
    """A child replaces its own parent, unless it is worse."""

    def survive(self) -> float:
        return self.replace_parents.run(self.generation)


@kernel
def _replace_all(generation: Generation) -> float:
    before = after = math.inf
    for member in range(len(generation.members)):
        before, after = min(before, generation.energies[member]), min(after, generation.child_energies[member])
        promote(generation, member, member)
    return before - after if after < before else 0.0


@kernel
def _replace_parents(generation: Generation) -> float:
    gain = 0.0
    for child in range(len(generation.members)):
        parent = generation.pool[child]
        if generation.child_energies[child] < generation.energies[parent]:
            gain = max(gain, generation.energies[parent] - generation.child_energies[child])
        if generation.child_energies[child] <= generation.energies[parent]:
            promote(generation, child, parent)
    return gain


SURVIVALS: dict[str, Function] = {"generational": Generational, "parent": Parent}
