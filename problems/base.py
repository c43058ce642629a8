"""What a search needs of a problem. Only a name, a space, an energy and an identity are required."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..operators.runtime.compiling import Array, inline
from ..operators.runtime.numba_internals import Function
from ..operators.runtime.parts import arguments, specialised
from ..operators.spaces import Space
from .output import Output
from .parts import Parts
from .tuning import Tuning


class Measure(NamedTuple):
    """A compiled score: `kernel(genes, extras)` gives (energy, violation, evaluations used)."""

    kernel: Function
    extras: Any


def read_number(returned: Any, limits: Any, rows: int | None) -> tuple[Any, Any, Parts | None]:
    return float(returned), 0.0, None


class PythonObjective(NamedTuple):
    """A score in Python. `value` and `limits` take a decoded solution, or a batch of them."""

    value: Function
    limits: Function | None = None  # gives the constraints and the equalities, by name
    read: Function = read_number  # turns what those two return into a value, a violation and parts
    batch: bool = False
    gives_vector: bool = False
    workdir: bool | Path = False  # whether each call needs a folder of its own, or the template for one
    for_rows: Function | None = None  # gives a row of values for each of many solutions, as `value` would, but sooner


@inline
def no_cache(x: Array, cache: Array) -> None:
    pass


def _measuring(energy: Function) -> Function:
    def measure(x: Array, extras: Any) -> tuple[float, float, int]:
        return float(energy(x, *extras)), 0.0, 1

    return measure


class Problem:
    name: str
    space: Space
    energy: Any  # a kernel (x, *resources), minimised
    refresh: Any = staticmethod(no_cache)  # a kernel (x, cache, *resources) that fills a replica's cache
    repair: Any = None  # a kernel (x, rng, *resources), applied to every new child of a GA

    tuning_class: type[Tuning] = Tuning
    output_class: type[Output] = Output

    sense = "min"
    objectives: Mapping[str, str] = {}  # if there are several, their senses; its own value is then a hypervolume
    reference: list[float] | None = None  # for that hypervolume, if it knows a good one
    unit = "value"
    floor = -math.inf  # an energy that nothing can beat
    tie_break = 0.0  # the most that an energy holds besides the value, to order equal values
    compiled = True  # whether `energy` scores it, rather than `python_objective`
    noisy = False
    in_batches = False  # whether scoring many candidates at once costs much less
    takes_batches = False  # whether its Python objective does
    is_cached = False  # whether its Python objective's values are remembered
    has_residuals = False  # whether its value is a sum of squares, whose terms it gives
    has_equalities = False  # as far as is known before any call
    log_prior: Function | None = None  # which its value includes
    is_black_box = False  # whether it has no operators of its own that a general method would miss
    equality_tolerance = 1e-4
    constrained = False  # as far as is known before any call
    own_code = False  # whether scoring runs a user's code, of unknown cost and safety
    recounts = False  # whether its best is scored again at the end, and before a resume
    flatters = False  # whether the best value overrates its solution, as a score that is fitted to data does
    outer_folds = 0  # for a nested estimate of what it is really worth

    reading = ""  # the choices that its reader made
    notes: tuple[str, ...] = ()  # what else the user should know of its input
    chosen: Mapping[str, Any] = {}  # its settings whose defaults follow from the data; a run's config keeps them

    @property
    def tuning(self) -> Tuning:
        return self.tuning_class(self)

    @property
    def output(self) -> Output:
        return self.output_class(self)

    def prepare(self) -> None:
        """Work on the instance that all islands share. It counts as search time."""

    def identity(self) -> Any:
        """The data that a checkpoint depends on."""
        raise NotImplementedError

    def resources(self) -> dict[str, Any]:
        """What kernels may ask for by name. Each island calls this once, so scratch arrays are its own."""
        return {}

    def all_resources(self, rng: Array) -> dict[str, Any]:
        """With those that every problem offers."""
        scratch = np.zeros((2, self.space.size), np.int32)
        return {
            **self.resources(),
            "rng": rng,
            "bounds": self.space.bounds,
            "scratch": scratch,
            "maximising": self.sense == "max",
        }

    def measure(self, resources: Mapping[str, Any]) -> Measure:
        return Measure(specialised(_measuring, self.energy), arguments(self.energy, 1, resources))

    def python_objective(self) -> PythonObjective:
        raise NotImplementedError

    def new_cache(self) -> Array:
        return np.zeros(0)

    def construct(self, genes: Array, rng: Array) -> None:
        """A starting point, better than a random one where the problem knows how."""
        self.space.sample(genes, rng)

    def parts(self, role: str) -> Mapping[str, Any]:
        """Its own operators by name, for a role: moves, crossover, mutation, local_search or survival."""
        return {}

    @property
    def sign(self) -> float:
        return -1.0 if self.sense == "max" else 1.0

    @property
    def signs(self) -> Array:
        return np.array([-1.0 if sense == "max" else 1.0 for sense in self.objectives.values()])

    @property
    def call_sign(self) -> float:
        """What turns the value of one call into an energy."""
        return 1.0 if self.objectives else self.sign

    def value(self, energy: float, genes: Array) -> float:
        """An energy in the user's sense and units."""
        return self.sign * energy + 0.0

    def faults(self, genes: Array) -> int:
        """How many of its own rules a solution breaks, where the energy only charges for them."""
        return 0

    def solution(self, genes: Array) -> Any:
        return self.space.decode(genes)

    def encode(self, solution: Any) -> Array:
        return self.space.encode(solution)

    def within_fold(self, fold: int) -> "Problem":
        """The problem on an outer fold's training data alone."""
        raise NotImplementedError

    def estimate(self, solutions: Sequence[Array]) -> dict[str, Any]:
        """The score of each outer fold's solution on the data that its search never saw."""
        raise NotImplementedError
