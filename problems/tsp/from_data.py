"""Cities from data that is passed in Python."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...operators.runtime.errors import InputError
from ..files.data import SOURCE, Data
from ..files.tables import Table
from .coordinates import read_cities
from .distances import MATRIX, Metric
from .instance import MAX_MATRIX_CITIES, Instance


def cities_in(data: Data, distances: str | None, columns: list[str] | None) -> Instance:
    """Cities without names are numbered from 0, as Python numbers rows."""
    if data.kind == "pairs":
        return _from_roads(data)
    table, index = data.table(), data.facts.get("index")
    rows, width = table.cells.shape
    if table.has_header and not index and rows in (2, 3) and width > 3 and not columns:  # a dict of points by name
        table, index = Table(SOURCE, pd.DataFrame(table.cells.to_numpy().T), ".", has_header=False), table.names
        table.cells.columns, (rows, width) = [f"column{at + 1}" for at in range(rows)], (width, rows)
    is_square = rows == width and (width > 3 or (width == 3 and not np.any(table.cells.to_numpy().diagonal())))
    if not (table.has_header or columns or distances == "matrix" or (is_square and not distances)):
        columns, distances = table.names, distances or "plane"  # unlike a file, an array has no column of row numbers
    elif is_square and not (table.has_header or columns):
        distances = distances or "matrix"
    if index and table.has_header and sorted(index) == sorted(table.names):
        table.cells, index = table.cells.set_axis(index).loc[table.names].set_axis(table.cells.index), None
    instance = read_cities(table, distances, columns)
    numbers = list(range(1, rows + 1))
    has_own_numbers = any(column.tolist() == numbers for _, column in table.cells.items()) and width > 2
    is_unnamed = instance.ids == numbers and not (table.has_header and (has_own_numbers or rows == width))
    ids = [int(own) if own.isdecimal() else own for own in index] if index else list(range(rows))
    return replace(instance, ids=ids) if is_unnamed else instance


def _from_roads(data: Data) -> Instance:
    """A road that is given one way alone goes both ways, and a pair with none has no road."""
    if (size := data.facts["size"]) > MAX_MATRIX_CITIES:
        raise InputError(f"problem.data: the limit for distances between pairs is {MAX_MATRIX_CITIES:,} cities.")
    matrix, (starts, ends, lengths) = np.full((size, size), np.inf), data.arrays["values"].T
    starts, ends = starts.astype(int), ends.astype(int)
    matrix[ends, starts] = lengths
    matrix[starts, ends] = lengths
    np.fill_diagonal(matrix, 0)
    used = np.union1d(starts, ends)
    ids = [own if isinstance(own, int) else str(own) for own in data.labels or used.tolist()]
    note = "Read the pairs as roads. One that is listed in one direction alone goes both ways."
    return Instance(ids, Metric(MATRIX, matrix[np.ix_(used, used)]), None, (note,))
