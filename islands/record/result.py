"""What a run found."""

import html
import re
from base64 import b64encode
from collections import defaultdict
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..operators.runtime.errors import InputError
from .files import CORNER_PICTURE, DRAWS, FRONT, HISTORY, PICTURES, POSTERIOR, RESULT, SUMMARY, TRACE_PICTURE, read_json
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

    @cached_property
    def draws(self) -> "pd.DataFrame | None":
        """After sampling, a row for each draw: `chain`, `draw`, and the variables by name."""
        return None if self._all_draws is None else self._all_draws.drop(columns="log_density", errors="ignore")

    @cached_property
    def posterior(self) -> "pd.DataFrame | None":
        """After sampling, each variable's mean, standard deviation, quantiles, effective sample size and R-hat."""
        return None if (table := self._sample_table(POSTERIOR)) is None else table.set_index("variable")

    @property
    def log_evidence(self) -> float | None:
        return self.details.get("sample", {}).get("log_evidence")

    @property
    def log_evidence_error(self) -> float | None:
        return self.details.get("sample", {}).get("log_evidence_error")

    @property
    def mixed(self) -> bool | None:
        """Whether the draws pass the checks of R-hat, the effective size and round trips."""
        return not self.details["sample"]["faults"] if "sample" in self.details else None

    def to_arviz(self) -> Any:
        """The draws in ArviZ's form, with x[0], x[1] ... as one variable. It needs the extra `arviz`."""
        import arviz

        if self._all_draws is None or self._all_draws.empty:
            raise InputError("This result has no draws. They come from islands.sample, after its warm-up.")
        chains, columns = self.details["sample"]["chains"], defaultdict(list)
        for name, column in self._all_draws.iloc[:, 2:].items():
            columns[re.sub(r"\[\d+\]$", "", name)].append(column.to_numpy().reshape(chains, -1))
        arrays = {name: own[0] if name in self._all_draws else np.stack(own, -1) for name, own in columns.items()}
        return arviz.from_dict(sample_stats={"lp": arrays.pop("log_density")}, posterior=arrays)

    @cached_property
    def _all_draws(self) -> "pd.DataFrame | None":
        return self._sample_table(DRAWS)

    def _sample_table(self, name: str) -> "pd.DataFrame | None":
        import pandas as pd

        if "sample" not in self.details:
            return None
        return pd.read_csv(self.folder / name, keep_default_na=False, na_values=[""])

    def _repr_html_(self) -> str:
        """For a notebook: the summary and the pictures."""
        text = self.folder / SUMMARY
        shown = f"<pre>{html.escape(text.read_text('utf-8') if text.exists() else repr(self))}</pre>"
        for path in (self.folder / name for name in (CORNER_PICTURE, TRACE_PICTURE, *PICTURES)):
            if path.exists():
                shown += f'<img width="480" src="data:image/png;base64,{b64encode(path.read_bytes()).decode()}">'
        return shown

    def __repr__(self) -> str:
        shown = {"nested": self.details["nested"].get("value")} if "nested" in self.details else {}
        names = ["mixed", "log_evidence"] * ("sample" in self.details) + [
            "best",
            *["standard_error"] * (self.standard_error is not None),
        ]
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
