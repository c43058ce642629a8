"""What a problem offers to the islands. Only a space and an energy are required."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..operators.compiling import Array, Function, inline
from ..operators.parts import arguments, specialised
from ..operators.spaces import Space
from .pictures import draw_genes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Beyond this many genes, no affordable ladder spans the temperatures, so a short one is cooled instead.
LONGEST_FIXED_LADDER = 2000


class Measure(NamedTuple):
    """A compiled score: `kernel(genes, extras)` gives (energy, violation, evaluations used)."""

    kernel: Function
    extras: Any


class PythonObjective(NamedTuple):
    """A score in Python: `value` takes a decoded solution, or a batch of them."""

    value: Function
    violation: Function | None = None
    batch: bool = False
    cached: bool = False


class Outcome(NamedTuple):
    """A finished search, as a problem's picture sees it."""

    genes: Array
    value: float
    details: Mapping[str, Any]
    history: Mapping[str, Array]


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

    sense = "min"
    unit = "value"
    floor = -math.inf  # an energy that nothing can beat
    tie_break = 0.0  # the most that an energy holds besides the value, to order equal values
    compiled = True  # whether `energy` scores it, rather than `python_objective`
    noisy = False
    in_batches = False  # whether scoring many candidates at once costs much less
    constrained = False
    own_code = False  # whether scoring runs a user's code, of unknown cost and safety
    algorithm = "ga"  # the default
    notes: tuple[str, ...] = ()  # what the user should know of how the input was read
    solution_is_file = False  # whether result.json names a file in the place of the solution
    recounts = False  # whether its best is scored again at the end, and before a resume
    reading = ""  # the choices that its reader made
    flatters = False  # whether the best value overrates its solution, as a score that is fitted to data does
    outer_folds = 0  # for a nested estimate of what it is really worth
    chosen: Mapping[str, Any] = {}  # its settings whose defaults follow from the data; a run's config keeps them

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

    def recipes(self, algorithm: str, horizon: int) -> list[dict[str, Any]]:
        """Settings that suit it better than the space's, for an island with this many evaluations.

        The first that agrees with the user's own settings is used.
        """
        return []

    def islands(self, algorithm: str) -> int:
        """For tempering, the rungs of its ladder."""
        if algorithm != "tempering":
            return 2
        if self.own_code:
            return 8
        return 4 if self.space.size > LONGEST_FIXED_LADDER else 16

    def evaluation_seconds(self, algorithm: str) -> float:
        """A rough cost, from the size alone, that sizes epochs."""
        return 1e-7 + 1e-8 * self.space.size

    def horizon(self, algorithm: str) -> int:
        """One island's evaluations when the user gives no budget."""
        return 2000 * self.space.size

    @property
    def rows_per_batch(self) -> int:
        """How many children a GA breeds between chances to pause."""
        return 2**20 // self.space.size

    def temperatures(self, fixed_ladder: bool) -> tuple[float, float] | None:
        """The ends of a schedule or a ladder, if its data shows them. Otherwise the replicas probe for them."""
        return None

    @property
    def sign(self) -> float:
        return -1.0 if self.sense == "max" else 1.0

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

    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        """Write the solution in its field's format, and return any further facts for result.json."""
        return {}

    def run_baselines(self, folder: Path) -> dict[str, Any]:
        """The same for what its field's classic methods find. A run that was cut short does not wait for them."""
        return {}

    def within_fold(self, fold: int) -> "Problem":
        """The problem on an outer fold's training data alone."""
        raise NotImplementedError

    def estimate(self, solutions: Sequence[Array]) -> dict[str, Any]:
        """The score of each outer fold's solution on the data that its search never saw."""
        raise NotImplementedError

    def summary(self, details: Mapping[str, Any]) -> list[tuple[str, str]]:
        """Those facts as labelled lines for the terminal."""
        return []

    def draw(self, figure: "Figure", outcome: Outcome) -> None:
        draw_genes(figure.subplots(), self.space, outcome.genes)
        self.title(figure, outcome)

    def title(self, figure: "Figure", outcome: Outcome) -> None:
        nested = outcome.details.get("nested", {})
        estimate = (
            f"nested {nested['scoring']} {nested['value']:.3g} ± {nested['error']:.2g}, " if "value" in nested else ""
        )
        figure.suptitle(f"{self.name}: {estimate}{self.unit} {outcome.value:.10g}", parse_math=False)
