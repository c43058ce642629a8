"""How a generation is laid out, and how crossovers and mutations are run over its rows."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..bounds import bounds_keeper
from ..runtime.compiling import Array
from ..runtime.numba_internals import Function
from ..runtime.operator_state import OperatorState
from ..runtime.parts import Loop, arguments, instantiate, parameters
from ..runtime.state import Stateful
from ..spaces import Space

UNUSED = -1


class Generation(NamedTuple):
    """A population and its children. Child i starts as a copy of member pool[i]."""

    members: Array
    scores: Array  # a row (energy, violation) for each member
    energies: Array  # what the search sees: the scores with the penalty applied
    ranking: Array  # the members, best first
    pool: Array
    children: Array
    child_scores: Array
    child_energies: Array


def new_generation(space: Space, size: int) -> Generation:
    def generation() -> tuple[Array, Array, Array]:
        # A spare child is the mate of the last one when their number is odd.
        return np.zeros((size + 1, space.size), space.dtype), np.zeros((size + 1, 2)), np.full(size + 1, np.inf)

    members, scores, energies = (array[:size] for array in generation())
    scores[:, 0] = np.inf
    return Generation(members, scores, energies, np.arange(size), np.zeros(size + 1, np.int64), *generation())


class Variation(Stateful):
    """An operator that works on whole rows of the generation, and may own arrays."""

    is_locally_optimal = False  # whether its children need no local search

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


def _each_pair(cross: Function, keep_in_bounds: Function) -> Function:
    def each_pair(children: Array, chosen: Array, tag: int, start: int, stop: int, extras: Any, bounds: Array) -> None:
        for row in range(start, stop, 2):
            if chosen[row] == tag:
                cross(children[row], children[row + 1], *extras)
                keep_in_bounds(children[row], bounds)
                keep_in_bounds(children[row + 1], bounds)

    return each_pair


def _each_child(mutate: Function, keep_in_bounds: Function) -> Function:
    def each_child(children: Array, chosen: Array, tag: int, start: int, stop: int, extras: Any, bounds: Array) -> None:
        for row in range(start, stop):
            if chosen[row] == tag:
                mutate(children[row], *extras)
                keep_in_bounds(children[row], bounds)

    return each_child


class _FunctionVariation(Variation):
    stored: ClassVar = {"operator": "state"}

    def __init__(self, function: Function, parents: int, available: Mapping[str, Any], space: Space) -> None:
        self.function, self.parents, self.available = function, parents, available
        self.loop = Loop(_each_pair if parents == 2 else _each_child, function, bounds_keeper(function, space))
        self.children, self.bounds = available["generation"].children, space.bounds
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
