"""From a table to the predictors and the target that every subset is fitted on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ..files.tables import Table

MAX_PREDICTORS = 10_000
MAX_CELLS = 5 * 10**8
MAX_LEVELS = 50
_ADVICE = ", or list the column in problem.categorical or problem.drop"


@dataclass
class Design:
    names: list[str]
    predictors: Array
    kept: Array  # a mask of the predictors that are in every subset
    target_name: str
    target: Array  # floats, or strings for classes
    notes: tuple[str, ...] = ()
    blocks: Array | None = None  # each row's group, or its place in time; a fold never divides a block

    def of_rows(self, rows: Array) -> "Design":
        blocks = None if self.blocks is None else self.blocks[rows]
        return replace(self, predictors=self.predictors[rows], target=self.target[rows], blocks=blocks)


def design_from(
    table: Table,
    target: str | None,
    drop: Sequence[str],
    keep: Sequence[str],
    categorical: Sequence[str],
    index: bool | None,
    groups: str | None = None,
    time: str | bool | None = None,
) -> Design:
    target_name = table.names[-1] if target is None else table.find(target, "problem.target")
    dropped = {table.find(name, "problem.drop") for name in drop}
    forced = {table.find(name, "problem.keep") for name in keep}
    as_text = {table.find(name, "problem.categorical") for name in categorical}
    block_name, blocks = _blocks(table, groups, time)
    if block_name == target_name:
        raise InputError(f"'{target_name}' is the target, so it cannot divide the rows too. Set problem.target.")
    dropped |= {block_name} - forced if block_name else set()
    if clash := (dropped & forced) | ({target_name} & (dropped | forced)):
        raise InputError(f"'{min(clash)}' can be only one of problem.target, problem.drop and problem.keep.")

    def read(name: str) -> Array:
        values = None if name in as_text else table.numbers(name, _ADVICE)
        return table.text(name, exact=name in as_text) if values is None else values

    notes = [*table.notes, *([f"The target is the last column, {target_name}."] if target is None else [])]
    first = table.names[0]
    if index or (
        index is None and table.starts_with_index() and first not in {target_name, *dropped, *forced, *as_text}
    ):
        dropped.add(first)
        notes.append("Left out the first column, as the rows' index. problem.index=false makes it a predictor.")
    columns = {name: read(name) for name in table.names if name not in dropped and name != target_name}
    response = read(target_name)
    for reason, is_unusable in (("mostly empty", _is_mostly_empty), ("identifiers", _is_identifier)):
        exempt = forced | (as_text if is_unusable is _is_identifier else set())
        gone = [name for name, values in columns.items() if name not in exempt and is_unusable(values)]
        notes += _left_out(gone, reason)
        columns = {name: values for name, values in columns.items() if name not in gone}
    complete = ~np.any([_missing(values) for values in (response, blocks, *columns.values())], axis=0)
    if complete.sum() < 4:
        raise InputError(f"{table.path} has {complete.sum()} complete rows; a fit needs at least 4.")
    if not complete.all():
        notes.append(f"Left out {(~complete).sum()} of {len(complete)} rows as incomplete.")
    columns = {name: values[complete] for name, values in columns.items()}
    constant = [name for name, values in columns.items() if (values == values[0]).all()]
    if (response[complete] == response[complete][0]).all():
        raise InputError(f"problem.target: '{target_name}' has the same value in every row.")
    columns = {name: values for name, values in columns.items() if name not in constant}
    names, sources, predictors = _with_dummies(columns, int(complete.sum()))
    kept = np.array([source in forced for source in sources], bool)
    notes += _left_out(constant, "constant")
    blocks = np.unique(blocks[complete], return_inverse=True)[1]
    return Design(
        names, predictors, kept, target_name, response[complete], tuple(notes), blocks if groups or time else None
    )


def _blocks(table: Table, groups: str | None, time: str | bool | None) -> tuple[str | None, Array]:
    """The column that divides the rows, and its values. Without one, each row is its own block."""
    if groups and time:
        raise InputError("Folds follow problem.groups or problem.time, not both.")
    if groups:
        name = table.find(groups, "problem.groups")
        return name, table.text(name)
    if not time or time is True:
        return None, np.arange(len(table.cells), dtype=float)
    name = table.find(time, "problem.time")
    with suppress(InputError):
        if (values := table.numbers(name)) is not None:
            return name, values
    words = table.text(name)
    dates = pd.to_datetime(pd.Series(words), format="ISO8601", errors="coerce", utc=True)
    if (unread := dates.isna().to_numpy() & ~_missing(words)).any():
        raise InputError(
            f"{table.path}, line {table.cells.index[unread][0]}: '{words[unread][0]}' is not a number or a date such "
            "as 2024-02-01. If the rows are already in order, set problem.time=true and drop the column."
        )
    return name, dates.rank(method="dense").to_numpy()


def _with_dummies(columns: dict[str, Array], rows: int) -> tuple[list[str], list[str], Array]:
    """Each level of a text column but the first in alphabetical order becomes a predictor."""
    found: list[tuple[str, str | None]] = []
    for name, values in columns.items():
        found += [(name, level) for level in sorted(set(values))[1:]] if values.dtype == object else [(name, None)]
    if len(found) > MAX_PREDICTORS or len(found) * rows > MAX_CELLS:
        raise InputError(
            f"{len(found):,} predictors by {rows:,} rows is past the limits of {MAX_PREDICTORS:,} predictors "
            f"and {MAX_CELLS:,} cells. Leave columns out with problem.drop."
        )
    predictors = np.empty((rows, len(found)), order="F")
    names: dict[str, None] = {}
    for index, (source, level) in enumerate(found):
        predictors[:, index] = columns[source] if level is None else columns[source] == level
        name = source if level is None else f"{source}_{level}"
        while level is not None and (name in columns or name in names):
            name += "_"
        names[name] = None
    return list(names), [source for source, _ in found], predictors


def _missing(values: Array) -> Array:
    return np.equal(values, None) if values.dtype == object else np.isnan(values)  # type: ignore[call-overload]


def _is_mostly_empty(values: Array) -> bool:
    return bool(_missing(values).mean() > 0.5)


def _is_identifier(values: Array) -> bool:
    if values.dtype != object:
        return False
    present = values[~_missing(values)]
    levels = len(set(present))
    return levels > MAX_LEVELS or (levels > 2 and 2 * levels > len(present))


def _left_out(names: list[str], reason: str) -> list[str]:
    listed = ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
    return [f"Left out as {reason}: {listed}."] if names else []
