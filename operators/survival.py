"""Survival decides which children become members."""

import math

from .compiling import Array, CallSite, Function, inline, kernel
from .genes import copy
from .state import Stateful
from .variation import Brood


@inline
def promote(brood: Brood, child: int, member: int) -> None:
    copy(brood.children[child], brood.members[member])
    copy(brood.child_scores[child], brood.scores[member])
    brood.energies[member] = brood.child_energies[child]


class Survival(Stateful):
    def __init__(self, brood: Brood) -> None:
        self.brood = brood
        self.replace_all, self.replace_parents = CallSite(_replace_all), CallSite(_replace_parents)

    def populate(self) -> None:
        """Take all the children as a new population."""
        self.replace_all.run(self.brood)

    def survive(self) -> float:
        """Make the next generation, and return the gain that shows whether it still progresses."""
        raise NotImplementedError

    def admit(self, member: int, genes: Array) -> None:
        """Put an immigrant's genes in a member's place."""
        self.brood.members[member] = genes


class Generational(Survival):
    """The children, the elites among them, replace the population."""

    def survive(self) -> float:
        return self.replace_all.run(self.brood)


class Parent(Survival):
    """A child replaces its own parent, unless it is worse."""

    def survive(self) -> float:
        return self.replace_parents.run(self.brood)


@kernel
def _replace_all(brood: Brood) -> float:
    before = after = math.inf
    for member in range(len(brood.members)):
        before, after = min(before, brood.energies[member]), min(after, brood.child_energies[member])
        promote(brood, member, member)
    return before - after if after < before else 0.0


@kernel
def _replace_parents(brood: Brood) -> float:
    gain = 0.0
    for child in range(len(brood.members)):
        parent = brood.pool[child]
        if brood.child_energies[child] < brood.energies[parent]:
            gain = max(gain, brood.energies[parent] - brood.child_energies[child])
        if brood.child_energies[child] <= brood.energies[parent]:
            promote(brood, child, parent)
    return gain


SURVIVALS: dict[str, Function] = {"generational": Generational, "parent": Parent}
