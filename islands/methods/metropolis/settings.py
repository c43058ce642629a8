"""The settings of annealing and of tempering, and what their islands and coordinators tell each other."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from ...config.schema import Count, Part, Positive, Section
from ...operators.runtime.compiling import Array
from ..base import SearchSettings


class MetropolisSettings(SearchSettings):
    moves: Part = Field(default_factory=Part)
    schedule: Part = Field(default_factory=Part)
    hot: Positive | None = None
    cold: Positive | None = None


class AnnealingSettings(MetropolisSettings):
    cycles: Count | None = None


class LadderSettings(Section):
    name: Literal["adaptive", "geometric", "explicit"] | None = None
    temperatures: list[Positive] | None = None
    cooling: Annotated[float, Field(gt=0, le=1)] | None = None


class TemperingSettings(MetropolisSettings):
    ladder: LadderSettings = Field(default_factory=LadderSettings)
    replicas: Annotated[int, Field(ge=1, le=1024)] | None = None
    swap_interval: Count | None = None


class ReplicaLayout(NamedTuple):
    """How a method arranges an island's replicas."""

    knows_temperatures: bool  # without probing for them
    on_ladder: bool = False
    replicas: int = 1
    swap_interval: int | None = None
    cycles: int = 1  # of equal length, within the horizon


class Temperatures(NamedTuple):
    """For an island's next epoch."""

    ends: tuple[float, float] | None = None  # of its schedule, sent once
    rungs: Array | None = None  # on a ladder, each replica's place and β
    betas: Array | None = None


class Positions(NamedTuple):
    """Where an island's replicas are when an epoch ends."""

    rungs: Array
    cooling: float  # the schedule's factor on β
