"""How a generation is laid out, and how crossovers and mutations are run over its rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .compiling import Array, Function
from .fence import fence_for
from .operator_state import OperatorState
from .parts import Loop, arguments, instantiate, parameters
from .spaces import Space
from .state import Stateful

UNUSED = -1


class Brood(NamedTuple):
    """A population and its children. Child i starts as a copy of member pool[i]."""

    members: Array
    scores: Array  # a row (energy, violation) for each member
    energies: Array  # what the search sees: the scores with the penalty applied
    ranking: Array  # the members, best first
    pool: Array
    children: Array
    child_scores: Array
    child_energies: Array


def new_brood(space: Space, size: int) -> Brood:
    def generation() -> tuple[Array, Array, Array]:
        # A spare child is the mate of the last one when their number is odd.
        return np.zeros((size + 1, space.size), space.dtype), np.zeros((size + 1, 2)), np.full(size + 1, np.inf)

    members, scores, energies = (array[:size] for array in generation())
    scores[:, 0] = np.inf
    return Brood(members, scores, energies, np.arange(size), np.zeros(size + 1, np.int64), *generation())


class Variation(Stateful):
    """An operator that works on whole rows of the brood, and may own arrays."""

    polished = False  # whether its children need no local search

    def vary(self, chosen: Array, tag: int, start: int, stop: int, allowance: int) -> int:
        """Change the children from start to stop whose `chosen` is `tag`.

        Returns how many candidates it scored on the way, at most `allowance`.
        """
        raise NotImplementedError

    def learn(self) -> None:
        """Called when all the children are scored, before survival."""

    def restart(self) -> None:
        """Called when the population starts anew."""

    def set_rate(self, rate: float) -> None:
        """Called when the rate for each gene follows a schedule."""


def _each_pair(cross: Function, fence: Function) -> Function:
    def each_pair(children: Array, chosen: Array, tag: int, start: int, stop: int, extras: Any, bounds: Array) -> None:
        for row in range(start, stop, 2):
            if chosen[row] == tag:
                cross(children[row], children[row + 1], *extras)
                fence(children[row], bounds)
                fence(children[row + 1], bounds)

    return each_pair


def _each_child(mutate: Function, fence: Function) -> Function:
    def each_child(children: Array, chosen: Array, tag: int, start: int, stop: int, extras: Any, bounds: Array) -> None:
        for row in range(start, stop):
            if chosen[row] == tag:
                mutate(children[row], *extras)
                fence(children[row], bounds)

    return each_child


class _FunctionVariation(Variation):
    added = ("state",)

    def __init__(self, function: Function, parents: int, available: Mapping[str, Any], space: Space) -> None:
        self.function, self.parents, self.available = function, parents, available
        self.loop = Loop(_each_pair if parents == 2 else _each_child, function, fence_for(function, space))
        self.children, self.bounds = available["brood"].children, space.bounds
        self.state = OperatorState(function, available)
        self._bind(available)

    def _bind(self, available: Mapping[str, Any]) -> None:
        self.extras = available["rng"], *arguments(self.function, self.parents + 1, available)

    def vary(self, chosen: Array, tag: int, start: int, stop: int, allowance: int) -> int:
        self.loop.run(self.children, chosen, tag, start, stop, self.extras, self.bounds)
        return 0

    def set_rate(self, rate: float) -> None:
        if "rate" in parameters(self.function):
            self._bind({**self.available, "rate": rate})


def as_variation(part: Function, parents: int, available: Mapping[str, Any], space: Space) -> Variation:
    built = instantiate(part, available)
    return built if isinstance(built, Variation) else _FunctionVariation(built, parents, available, space)
