"""Data that is passed in Python as `problem.data`, in a form that can be saved without pickles."""

import hashlib
import io
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ...operators.runtime.plain import plain

if TYPE_CHECKING:
    from .tables import Table

PREFIX = "<data "
SOURCE = Path("problem.data")  # in messages, in the place of a file's name


@dataclass(frozen=True, eq=False)
class Data:
    """An array; a table, with an array or a list for each column; or pairs, as rows (i, j, weight) in `values`."""

    kind: Literal["array", "table", "pairs"]
    arrays: dict[str, Array]
    facts: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def name(self) -> str:
        """What stands for it in a config. It follows from the content."""
        digest = hashlib.blake2b(json.dumps(self.facts).encode(), digest_size=8)
        for array in self.arrays.values():
            digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        return f"{PREFIX}{digest.hexdigest()}>"

    @property
    def labels(self) -> list[Any] | None:
        """Of the ends of pairs, unless those are their own numbers. JSON turns tuples into lists."""
        return self.facts["labels"] and [_hashable(label) for label in self.facts["labels"]]

    def as_bytes(self) -> bytes:
        content: dict[str, Any] = {"about": json.dumps([self.kind, self.facts]), **self.arrays}
        np.savez(file := io.BytesIO(), **content)
        return file.getvalue()

    @classmethod
    def read(cls, path: Path) -> "Data":
        with np.load(path, allow_pickle=False) as archive:
            kind, facts = json.loads(archive["about"].item())
            return cls(kind, {name: archive[name] for name in archive if name != "about"}, facts)

    def table(self) -> "Table":
        import pandas as pd

        from .tables import Table

        if self.kind == "table":
            names, words = self.facts["names"], self.facts["words"]
            cells = pd.DataFrame({name: words.get(name) or self.arrays[str(at)] for at, name in enumerate(names)})
        elif self.kind == "array" and self.arrays["values"].ndim == 2:
            cells = pd.DataFrame(self.arrays["values"]).rename(columns=lambda at: f"column{at + 1}")
        else:
            raise InputError("problem.data must be a DataFrame, a dict of columns, or an array of rows and columns.")
        if cells.empty:
            raise InputError("problem.data has no rows.")
        cells.index += 1
        return Table(SOURCE, cells, ".", has_header=self.facts.get("has_header", False))

    def matrix(self) -> Array:
        values = self.arrays.get("values")
        if self.kind == "table" and not self.facts["words"]:
            values = np.column_stack(list(self.arrays.values()))
        if self.kind == "pairs" or values is None or values.ndim != 2 or not values.size:
            raise InputError("problem.data must be an array of numbers, with rows and columns.")
        return values

    def pairs(self) -> "Data":
        """A square matrix as its entries that are not zero."""
        if self.kind == "pairs":
            return self
        if (matrix := self.matrix()).shape[0] != matrix.shape[1]:
            raise InputError(f"problem.data must be square, not {matrix.shape[0]} by {matrix.shape[1]}.")
        labels, rows = self.facts["names"] if self.facts.get("has_header") else None, self.facts.get("index")
        if labels and rows and rows != labels:
            if sorted(rows) != sorted(labels):
                raise InputError("problem.data must have the same labels on its rows as on its columns.")
            matrix = matrix[np.argsort(rows)[np.argsort(np.argsort(labels))]]
        return matrix_as_pairs(matrix, labels)


def file_name_for(name: str) -> str:
    return f"data_{name.removeprefix(PREFIX)[:-1]}.npz"


def as_data(given: Any) -> Data:
    """A copy, so that later changes to the user's object do not reach the run."""
    try:
        return _converted(given)
    except (TypeError, ValueError) as error:
        raise InputError(f"problem.data: cannot read this {type(given).__name__}: {error}") from None


def _converted(given: Any) -> Data:
    if hasattr(given, "quadratic") and hasattr(given, "vartype"):  # dimod's model
        entries = {(label, label): bias for label, bias in given.linear.items()} | dict(given.quadratic)
        return _from_pairs(entries, offset=float(given.offset), spins=given.vartype.name == "SPIN")
    if hasattr(given, "nodes") and hasattr(given, "edges"):  # NetworkX's graph
        edges = [((node, node), 0.0) for node in given.nodes]
        return _from_pairs([*edges, *(((a, b), weight) for a, b, weight in given.edges(data="weight", default=1.0))])
    if hasattr(given, "tocoo"):
        if (entries := given.tocoo()).shape[0] != entries.shape[1]:
            raise ValueError("it is not square")
        return as_pairs(entries.row, entries.col, entries.data, entries.shape[0])
    if isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping):  # an Ising model's h and J
        fields = given[0].items() if isinstance(given[0], Mapping) else enumerate(given[0])
        if any(a == b for a, b in given[1]):
            raise ValueError("J couples a spin to itself")
        return _from_pairs([*(((label, label), bias) for label, bias in fields), *given[1].items()], spins=True)
    if isinstance(given, Mapping) and given and all(isinstance(key, tuple) and len(key) == 2 for key in given):
        return _from_pairs(given)
    is_frame = "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame)
    has_target = isinstance(given, tuple) and len(given) == 2 and (np.ndim(given[0]), np.ndim(given[1])) == (2, 1)
    if is_frame or has_target or isinstance(given, Mapping):
        return _from_table(given)
    if isinstance(given, str | Path):
        raise ValueError("for a file, set problem.path")
    values = np.array(given)
    return Data("array", {"values": values if values.dtype.kind in "iuf" else values.astype(float)})


def _from_table(given: Any) -> Data:
    import pandas as pd

    frame = pd.DataFrame(given[0] if isinstance(given, tuple) else given)
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    names = [str(name) if has_header else f"column{name + 1}" for name in frame.columns]
    columns = [column for _, column in frame.items()]
    if isinstance(given, tuple):
        if len(given[1]) != len(frame):
            raise ValueError(f"it has {len(frame)} rows of predictors, and {len(given[1])} of the target")
        names, columns = [*names, str(getattr(given[1], "name", None) or "target")], [*columns, pd.Series(given[1])]
    if len(set(names)) < len(names):
        raise ValueError(f"two columns are named '{max(names, key=names.count)}'")
    arrays, words = {}, {}
    for at, (name, column) in enumerate(zip(names, columns, strict=True)):
        if column.dtype.kind in "biuf":
            arrays[str(at)] = column.to_numpy(float, copy=True, na_value=np.nan)
        else:
            words[name] = plain(column.astype(object).where(column.notna(), None).tolist())
    index = None if frame.index.equals(pd.RangeIndex(len(frame))) else [str(label) for label in frame.index]
    return Data("table", arrays, {"names": names, "words": words, "has_header": has_header, "index": index})


def _from_pairs(given: Any, **facts: Any) -> Data:
    """Whole numbers from 0 stand for themselves, so that x[i] is variable i. Other labels keep their order."""
    items = list(given.items() if isinstance(given, Mapping) else given)
    labels = list(dict.fromkeys(end for pair, _ in items for end in pair))
    are_places = all(isinstance(own, int | np.integer) and 0 <= own < 2 * len(labels) + 100 for own in labels)
    places = {label: label if are_places else at for at, label in enumerate(labels)}
    rows, columns = np.array([[places[a], places[b]] for (a, b), _ in items]).reshape(-1, 2).T
    size = max(places.values(), default=-1) + 1
    return as_pairs(rows, columns, [weight for _, weight in items], size, None if are_places else labels, **facts)


def as_pairs(rows: Any, columns: Any, weights: Any, size: int, labels: Any = None, **facts: Any) -> Data:
    values = np.column_stack([rows, columns, np.asarray(weights, float)])
    if not size or not np.isfinite(values).all():
        raise InputError("problem.data must hold at least one variable, and only finite numbers.")
    return Data("pairs", {"values": values}, {"size": int(size), "labels": labels and plain(labels), **facts})


def matrix_as_pairs(matrix: Array, labels: Any = None, **facts: Any) -> Data:
    rows, columns = np.nonzero(matrix)
    return as_pairs(rows, columns, matrix[rows, columns], len(matrix), labels, **facts)


def _hashable(label: Any) -> Any:
    return tuple(map(_hashable, label)) if isinstance(label, list) else label
