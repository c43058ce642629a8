"""What a problem knows about searching it well. Methods take their defaults from this."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

# Beyond this many genes, no affordable ladder spans the temperatures, so a short one is cooled instead.
LONGEST_FIXED_LADDER = 2000

P = TypeVar("P", bound="Problem")

if TYPE_CHECKING:
    from .base import Problem


class Operator(NamedTuple):
    name: str | list[str]
    options: Mapping[str, Any] = {}


class MigrationAdvice(NamedTuple):
    interval: int | None = None
    share: float | None = None  # of the population that migrates
    emigrants: str | None = None
    replace: str | None = None


@dataclass(frozen=True)
class Recipe:
    """Settings of a genetic algorithm that go together. None leaves one to the textbook's default."""

    population: int | None = None
    selection: Operator | None = None
    crossover: Operator | None = None
    mutation: Operator | None = None
    local_search: str | bool | None = None
    survival: str | None = None
    stall: int | None = None
    child_seconds: float | None = None  # if making a child costs more than scoring it
    migration: MigrationAdvice = field(default_factory=MigrationAdvice)
    only_if_named: bool = False  # it is used only by someone who names its operator


class Tuning(Generic[P]):
    """A *candidate* is a whole solution, as a population scores it. A *step* is one move of a Metropolis replica."""

    algorithm = "ga"  # the default
    chains = 2  # for annealing
    usual_ess = 400  # the effective sample size at which a sampler with no budget stops

    def __init__(self, problem: P) -> None:
        self.problem, self.size = problem, problem.space.size

    def candidate_seconds(self) -> float:
        """A rough cost, from the size alone, that sizes epochs."""
        return 1e-7 + 1e-8 * self.size

    def step_seconds(self) -> float:
        return self.candidate_seconds()

    def usual_candidates(self) -> int:
        """For one island, when the user gives no budget."""
        return 2000 * self.size

    def usual_steps(self) -> int:
        return self.usual_candidates()

    def rows_per_batch(self) -> int:
        """How many candidates are made between chances to pause."""
        return 2**20 // self.size

    def recipes(self, horizon: int) -> list[Recipe]:
        """For a population with this many evaluations. The first that agrees with the user's settings is used."""
        return []

    def moves(self) -> str | list[str] | None:
        """Those that suit it better than its space's."""
        return None

    def reversible_moves(self) -> list[str]:
        """Moves that keep a distribution, for sampling."""
        if self.problem.space.kind == "binary":
            return ["flip", "flip", "trade"] if self.problem.own_code or self.problem.repair else ["flip"]
        return ["inversion", "swap", "insertion"]

    def temperature(self) -> float | None:
        """At which to sample it, if its energy is a negative log density."""
        return None

    def long_cooling(self) -> float:
        """The steps past which several shorter coolings find more than one long one."""
        return math.inf

    def rungs(self) -> int:
        return 8 if self.problem.own_code else 4 if self.size > LONGEST_FIXED_LADDER else 16

    def temperatures(self, fixed_ladder: bool) -> tuple[float, float] | None:
        """The ends of a schedule or a ladder, if its data shows them. Otherwise the replicas probe for them."""
        return None
