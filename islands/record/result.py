"""What a run found."""

import html
from base64 import b64encode
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..operators.runtime.errors import InputError
from .files import CONVERGENCE_PICTURE, FRONT, HISTORY, RESULT, SOLUTION_PICTURE, SUMMARY, read_json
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
    constraints: dict[str, float] = field(default_factory=dict)
    equalities: dict[str, float] = field(default_factory=dict)
    outputs: dict[str, Any] = field(default_factory=dict)
    folder: Path = field(default_factory=Path)

    @cached_property
    def history(self) -> "pd.DataFrame":
        """A row for each kept epoch."""
        import pandas as pd

        return pd.read_csv(self.folder / HISTORY)

    @cached_property
    def front(self) -> "pd.DataFrame | None":
        """With several objectives, a row for each solution on the Pareto front."""
        import pandas as pd

        return pd.read_csv(self.folder / FRONT) if "front" in self.details else None

    def _repr_html_(self) -> str:
        """For a notebook: the summary and the pictures."""
        text = self.folder / SUMMARY
        shown = f"<pre>{html.escape(text.read_text('utf-8') if text.exists() else repr(self))}</pre>"
        for path in (self.folder / name for name in (CONVERGENCE_PICTURE, SOLUTION_PICTURE)):
            if path.exists():
                shown += f'<img width="480" src="data:image/png;base64,{b64encode(path.read_bytes()).decode()}">'
        return shown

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
    known: dict[str, Any] = {own.name: stored[own.name] for own in fields(Result) if own.name in stored}
    known.update(solution=_as_arrays(stored["solution"]), folder=folder)
    return Result(**known)


def _as_arrays(value: Any) -> Any:
    """JSON holds lists where the objective had arrays of numbers."""
    if isinstance(value, dict):
        return {name: _as_arrays(item) for name, item in value.items()}
    is_numbers = isinstance(value, list) and all(type(item) in (int, float) for item in value)
    return np.array(value) if is_numbers else value
