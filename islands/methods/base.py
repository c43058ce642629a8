"""What an algorithm must provide: its settings, their defaults, its island, and any work for the driver."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import Field

from ..config.schema import Config, Count, Islands, NoEffectError, Part, Section, Stop
from ..config.tree import Tree, flatten
from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import InputError
from ..operators.runtime.state import Stateful
from ..problems.base import Problem
from ..problems.tuning import MigrationAdvice
from .catalogue import Catalogue
from .messages import EpochStart, Report

EPOCH_SECONDS = 0.035
LONG_EPOCH_SECONDS = 0.12  # for built-in problems, where a round of calls to the workers takes about 2 ms
SHORT_EPOCH_SECONDS = 0.004  # under this, the end of an epoch costs a noticeable share of it
MAX_ISLAND_BYTES = 2**32
CALLS_FOR_EACH_WORKER = 2.5  # that are asked for and not yet told; with fewer, workers wait for the slowest call

if TYPE_CHECKING:
    from .island import Island, IslandContext


class GroupSettings(Section):
    """The settings of some islands that share a method. None stands for a default that is not worked out yet."""

    name: str | None = None
    islands: Islands | None = None
    epoch: Count | None = None
    parallel: Count | None = None


class SearchSettings(GroupSettings):
    """Those that the built-in methods share."""

    initial: Literal["constructed", "random"] | None = None
    adapt: bool | None = None
    tolerance: Annotated[float, Field(ge=0)] | None = None


S = TypeVar("S", bound=GroupSettings)


class Draft(NamedTuple):
    """A group's settings, complete but for the length of its epoch, with what that length depends on.

    An epoch is counted in *units*: a population's generations, or a replica's sweeps.
    """

    settings: Any
    unit_evaluations: int  # on one island
    unit_seconds: float
    epoch_seconds: float  # what would suit this group alone
    unit_multiple: int = 1  # the epoch is a multiple of this
    migration: MigrationAdvice = MigrationAdvice()
    population: int | None = None  # the most solutions that an island can send


class Situation(NamedTuple):
    """What a coordinator may know of the whole run when an epoch has ended."""

    epoch: int
    penalty: float
    has_budget: bool
    populations_converged: bool  # all that restart jointly, in every group
    is_stuck: bool  # the islands have lately met only solutions that they already knew
    horizon: int
    stop: Stop


class Coordinator(Stateful):
    """The driver's work for one group between epochs."""

    def direct(self, reports: Sequence[Report], starts: Sequence[EpochStart], situation: Situation) -> None:
        """Add to its islands' instructions for the next epoch."""

    def levels(self) -> dict[str, float]:
        """Metrics of its own."""
        return {}

    def reason_to_stop(self, stop: Stop) -> str | None:
        return None


class Method(Generic[S]):
    """One entry of the registry. It holds no state of a run."""

    Settings: type[S]
    takes_several_objectives = False
    restarts_jointly = False  # with all the other such populations
    has_population = True  # and so migrates by default, and ranks feasible solutions first
    is_sampler = False  # and so goes on past an optimum

    def keys(self) -> list[str]:
        return list(self.Settings.model_fields)

    def check_config(self, given: Config, problem: Problem) -> None:
        """Refuse the settings outside `algorithm` that it cannot work with."""
        if given.stop.ess:
            raise NoEffectError("stop.ess", "without algorithm=sampling")

    def sized(self, given: S, problem: Problem) -> S:
        """With its number of islands, which all other defaults depend on."""
        return given.model_copy(update={"islands": given.islands or max(2, min(4, given.parallel or 1))})

    def calls_at_once(self, settings: S, problem: Problem) -> int:
        """How many calls one of its islands can have running."""
        return getattr(settings, "population", None) or 1

    def evaluation_seconds(self, problem: Problem) -> float:
        return problem.tuning.candidate_seconds()

    def usual_horizon(self, sized: S, problem: Problem) -> int:
        """The group's evaluations when the user gives no budget."""
        return (sized.islands or 1) * problem.tuning.usual_candidates()

    def resolve(self, sized: S, catalogue: Catalogue, horizon: int) -> Draft:
        """Fill in the defaults, for islands of `horizon` evaluations each, and refuse what would have no effect."""
        raise NotImplementedError

    def follows_schedule(self, settings: S) -> bool:
        """Whether it must know the horizon well, as a cooling schedule must."""
        return False

    def operators(self, settings: S) -> list[tuple[str, Part, int]]:
        """Its operators that change solutions: each one's role, its settings, and how many solutions it takes."""
        return []

    def island(self, settings: S, context: "IslandContext") -> "Island":
        raise NotImplementedError

    def coordinator(self, settings: S, problem: Problem, rng: Array) -> Coordinator:
        return Coordinator()

    def epoch_seconds(self, problem: Problem, horizon: int, longest: float | None = None) -> float:
        """Long enough to hide a round of calls to the workers, but leaving a short run some points for its curve."""
        whole = horizon * self.evaluation_seconds(problem)
        points = 100 if problem.own_code else min(16, max(12, whole / SHORT_EPOCH_SECONDS))
        return min(longest or (EPOCH_SECONDS if problem.own_code else LONG_EPOCH_SECONDS), whole / points)


def batch_for_parallel(settings: GroupSettings) -> int:
    """The candidates in each island's generation that keep `parallel` calls running while some are slow."""
    wanted = settings.parallel or 1
    return math.ceil(CALLS_FOR_EACH_WORKER * wanted / (settings.islands or 1)) if wanted > 1 else 1


def refuse(settings: Tree, keys: Iterable[str], reason: str) -> None:
    """Refuse any of some keys under `algorithm`, or anything within them, that is set."""
    for key in flatten(settings):
        if any(key == own or key.startswith(f"{own}.") for own in keys):
            raise NoEffectError(f"algorithm.{key}", reason)


def check_memory(key: str, solutions: int, problem: Problem) -> None:
    if solutions * problem.space.size * problem.space.dtype().itemsize > MAX_ISLAND_BYTES:
        raise InputError(f"algorithm.{key}={solutions} needs more than the limit of 4 GiB an island.")
