"""The sampler's settings, and what its islands and its coordinator tell each other."""

from typing import Annotated, NamedTuple

from pydantic import Field

from ...config.schema import Positive
from ...operators.metropolis.reference_moves import References
from ...operators.runtime.compiling import Array
from ..base import GroupSettings
from .reference import Component

MOST_RUNGS = 128


class SamplingSettings(GroupSettings):
    temperature: Positive | None = None
    replicas: Annotated[int, Field(ge=1, le=MOST_RUNGS)] | None = None
    warm_up: Annotated[float, Field(gt=0, lt=1)] | None = None
    draws: Annotated[int, Field(ge=100, le=10**7)] | None = None


class Rungs(NamedTuple):
    """A new ladder for every island. Rung 0 is the hottest, and the last has β = 1."""

    betas: Array
    sources: Array  # the old rung whose state each one takes over
    references: References
    jump_shares: Array
    draws_per_scan: int  # the cold rung's turns, for one of each other rung
    is_warming_up: bool


class Visits(NamedTuple):
    """States that chains have held. Energies are divided by the temperature."""

    genes: Array
    energies: Array
    betas: Array


class Observations(NamedTuple):
    """What one island has seen in an epoch."""

    work: int  # its total
    visits: Visits  # of every rung during the warm-up, and then of the cold one
    scans: Array  # [scan, rung]: the energies after each scan of the ladder
    weights: Array  # rows (log importance weight, tries) of the cold rung's jumps
    rejections: Array  # of swaps, summed over the scans
    jumps: Array  # [rung, (tried, taken)]
    round_trips: int
    peaks: list[Component]  # after the local searches
