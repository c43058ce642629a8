"""Cities from a table of the distances between them."""

from typing import Any

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ..files.tables import Table
from .distances import MATRIX, Metric
from .instance import MAX_MATRIX_CITIES, Instance


def looks_like_matrix(table: Table) -> bool:
    """Whether it is square apart from its labels, with one value or none all along the diagonal."""
    if len(table.cells) < 3 or abs(len(table.names) - len(table.cells)) > 1:
        return False
    _, distances = _labelled(table)
    return distances is not None and len(set(np.nan_to_num(distances.diagonal()).tolist())) == 1


def read_matrix(table: Table) -> Instance:
    if len(table.cells) > MAX_MATRIX_CITIES + 1:
        raise InputError(f"{table.path}: the limit for a matrix is {MAX_MATRIX_CITIES:,} cities.")
    ids, distances = _labelled(table)
    if distances is None:
        raise InputError(
            f"{table.path} is not a matrix of distances: it needs a row and a column of numbers for each city, "
            "under the same names."
        )
    np.fill_diagonal(distances, 0)
    note = "Read it as a matrix of distances, from each row's city to each column's (problem.distances)."
    blank = np.isnan(distances)
    if (
        blank.any()
        and not (np.triu(blank).any() and np.tril(blank).any())
        and (blank | blank.T).sum() == blank.size - len(ids)
    ):
        distances = np.where(blank, distances.T, distances)
        note = "Read it as one triangle of a symmetric matrix of distances (problem.distances)."
    elif blank.any():
        row, column = np.argwhere(blank)[0]
        raise InputError(f"{table.path} has no distance from {ids[row]} to {ids[column]}. Write inf for no road.")
    return Instance(ids, Metric(MATRIX, np.ascontiguousarray(distances)), None, (note,))


def _labelled(table: Table) -> tuple[list[Any], Array | None]:
    """The cities' labels, and the square of numbers under and beside them if there is one."""
    size, names = len(table.cells), table.names
    columns = [table.numbers(name, infinite=True) for name in names]
    if any(values is None for values in columns[1:]):
        return [], None
    down = [_label(word) for word in table.text(names[0], exact=True)]
    rest = np.array(columns[1:]).T
    if len(names) == size + 1:  # the first column holds labels
        across = [_label(name) for name in names[1:]] if table.has_header else down
        return down, _in_order(rest, across, down)
    if len(names) == size and columns[0] is None:  # a triangle with a blank diagonal lacks a column
        return down, None if table.has_header else np.column_stack([rest, np.full(size, np.nan)])
    if len(names) != size or columns[0] is None:
        return [], None
    if not table.has_header and size > 2 and _are_numbered(columns[0], rest[0]):
        return down[1:], rest[1:]
    return [_label(name) for name in names] if table.has_header else list(range(1, size + 1)), np.array(columns).T


def _are_numbered(first_column: Array, first_row: Array) -> bool:
    """Whether the first row and column hold the same labels, with an empty corner."""
    labels = first_column[1:]
    return bool(np.isnan(first_column[0]) and np.array_equal(labels, first_row) and (np.diff(labels) == 1).all())


def _label(word: str | None) -> Any:
    return int(word) if word and word.isdecimal() else word


def _in_order(distances: Array, across: list[Any], down: list[Any]) -> Array | None:
    """With the columns in the order of the rows."""
    places = {str(name).casefold(): place for place, name in enumerate(across)}
    order = [places.get(str(name).casefold()) for name in down]
    if not any(place is not None for place in order):  # such as names down the side and numbers along the top
        return distances
    return distances[:, np.array(order)] if len(set(order) - {None}) == len(down) else None
