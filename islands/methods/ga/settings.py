"""The genetic algorithm's settings."""

from typing import Annotated, Literal

from pydantic import Field

from ...config.schema import Count, Part, Probability
from ..base import SearchSettings


class Crossover(Part):
    """It acts with a probability, which may follow a schedule."""

    probability: Probability | None = None
    final_probability: Probability | None = None
    decay: Literal["linear", "geometric"] | None = None


class Mutation(Crossover):
    rate: Probability | None = None
    final_rate: Probability | None = None


class GaSettings(SearchSettings):
    population: Annotated[int, Field(ge=1, le=10**6)] | None = None
    elites: Annotated[int, Field(ge=0)] | None = None
    selection: Part = Field(default_factory=Part)
    crossover: Crossover = Field(default_factory=Crossover)
    mutation: Mutation = Field(default_factory=Mutation)
    local_search: bool | str | None = None
    survival: str | None = None
    stall: Count | None = None
    infill: bool | None = None
    restart: bool | None = None
