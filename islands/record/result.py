"""What a run found."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..operators.runtime.errors import InputError
from .files import HISTORY, RESULT, read_json
from .reading import read_manifest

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


def read_result(folder: Path) -> Result:
    read_manifest(folder)
    if not (folder / RESULT).exists():
        raise InputError(f"{folder} has no result yet. Continue it with: islands resume {folder}")
    stored = read_json(folder / RESULT)
    known = {own.name: stored[own.name] for own in fields(Result) if own.name in stored}
    return Result(**known | {"solution": _as_arrays(stored["solution"]), "folder": folder})


def _as_arrays(value: Any) -> Any:
    """JSON holds lists where the objective had arrays of numbers."""
    if isinstance(value, dict):
        return {name: _as_arrays(item) for name, item in value.items()}
    is_numbers = isinstance(value, list) and all(type(item) in (int, float) for item in value)
    return np.array(value) if is_numbers else value
