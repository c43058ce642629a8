"""What a run found."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .files import HISTORY

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Result:
    """The fields of result.json, with the solution in the form that the objective takes."""

    best: float
    sense: str
    gap: float | None
    feasible: bool
    violation: float
    evaluations: int
    epochs: int
    nans: int
    failures: int
    stopped_by: str
    seed: int
    seconds: dict[str, float]
    mlflow: dict[str, str] | None
    notes: list[str]
    details: dict[str, Any]
    solution: Any
    standard_error: float | None = None
    causes: list[dict[str, Any]] = field(default_factory=list)
    folder: Path = field(default_factory=Path)

    @cached_property
    def history(self) -> "pd.DataFrame":
        """A row for each kept epoch."""
        import pandas as pd

        return pd.read_csv(self.folder / HISTORY)

    def __repr__(self) -> str:
        shown = {"nested": self.details["nested"].get("value")} if "nested" in self.details else {}
        names = ["best", *["standard_error"] * (self.standard_error is not None)]
        names += [*["feasible", "violation"] * (not self.feasible), "evaluations", "stopped_by"]
        shown |= {name: getattr(self, name) for name in names} | {"folder": str(self.folder)}
        return f"Result({', '.join(f'{name}={value!r}' for name, value in shown.items())})"
