"""What one call of an objective gives besides its value."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..operators.runtime.compiling import Array
from ..operators.runtime.plain import plain

NOTHING = np.zeros(0)

Names = tuple[str, ...]


class Parts(NamedTuple):
    """For a batch, each array and each output has a row for each candidate."""

    constraint_names: Names = ()
    equality_names: Names = ()
    constraints: Array = NOTHING
    equalities: Array = NOTHING
    residuals: Array = NOTHING
    values: Array = NOTHING  # of several objectives, each turned into one that is minimised
    outputs: dict[str, Any] = {}  # noqa: RUF012

    @property
    def is_constrained(self) -> bool:
        return bool(self.constraint_names or self.equality_names)

    def row(self, index: int) -> "Parts":
        arrays = (array[index] if array.ndim > 1 else array for array in self[2:-1])
        outputs = {name: rows[index] for name, rows in self.outputs.items()}
        return Parts(self.constraint_names, self.equality_names, *arrays, outputs)  # type: ignore[call-arg, arg-type]

    def by_name(self) -> dict[str, dict[str, Any]]:
        return {
            "constraints": dict(zip(self.constraint_names, self.constraints.tolist(), strict=True)),
            "equalities": dict(zip(self.equality_names, self.equalities.tolist(), strict=True)),
            "outputs": self.outputs,
        }

    def layout(self) -> str:
        """Its names and lengths, which must be the same in every call."""
        outputs = tuple(flat_names(self.outputs)) if self.outputs else ()
        return _described(self.constraint_names, self.equality_names, outputs, len(self.residuals))

    def save(self) -> dict[str, Any]:
        names = {"constraint_names": self.constraint_names, "equality_names": self.equality_names}
        arrays = {name: getattr(self, name).tolist() for name in ("constraints", "equalities", "residuals", "values")}
        return names | arrays | {"outputs": [[name, plain(value)] for name, value in self.outputs.items()]}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Parts":
        names = {name: tuple(state[name]) for name in ("constraint_names", "equality_names")}
        arrays = {name: np.array(state[name], float) for name in ("constraints", "equalities", "residuals", "values")}
        return cls(**names, **arrays, outputs=dict(state["outputs"]))  # type: ignore[arg-type]


class PartsByRow(Sequence[Parts | None]):
    """A batch's parts. A row's own are made only when they are asked for."""

    def __init__(self, whole: Parts | None, count: int) -> None:
        self.whole, self.rows = whole, range(count)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: Any) -> Any:
        row = self.rows[row]
        return self.whole and self.whole.row(row)


def flat_names(values: dict[str, Any]) -> dict[str, Any]:
    """One value for each name: a list `load` gives load[0], load[1] and so on."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        is_list = isinstance(value, list)
        flat |= flat_names({f"{name}[{at}]": item for at, item in enumerate(value)}) if is_list else {name: value}
    return flat


@lru_cache(maxsize=64)
def _described(constraints: Names, equalities: Names, outputs: Names, residuals: int) -> str:
    listed = {"constraints": constraints, "equalities": equalities, "outputs": sorted(outputs)}
    found = [f"{kind} ({', '.join(names)})" for kind, names in listed.items() if names]
    return ", ".join(found + [f"{residuals} residuals"] * bool(residuals)) or "a value alone"
