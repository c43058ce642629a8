"""The settings of CMA-ES."""

from typing import Annotated

from pydantic import Field

from ..base import GroupSettings


class CmaesSettings(GroupSettings):
    population: Annotated[int, Field(ge=4, le=100_000)] | None = None
    sigma: Annotated[float, Field(gt=0, le=1)] | None = None
    diagonal: bool | None = None
    surrogate: bool | None = None
