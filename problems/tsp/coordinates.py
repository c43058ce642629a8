"""Cities from a table of coordinates, with optional names."""

from pathlib import Path
from typing import Any

import numpy as np

from ...operators.compiling import Array
from ...operators.errors import InputError
from ..tables import Table, read_table
from .distances import PLANE, SPACE, SPHERE, Metric, on_unit_sphere
from .instance import MAX_CITIES, Instance

_ALIASES = {"latitude": "lat", "longitude": "lon", "lng": "lon", "long": "lon", "city": "name"}


def read_coordinates(path: Path, encoding: str | None, decimal: str | None) -> Instance:
    table = read_table(path, encoding, decimal)
    if len(table.cells) > MAX_CITIES:
        raise InputError(f"{path} has {len(table.cells):,} cities; the limit is {MAX_CITIES:,}.")
    roles = {_ALIASES.get(name.lower(), name.lower()): name for name in table.names}
    on_globe = {"lat", "lon"} <= set(roles) and not {"x", "y"} <= set(roles)
    axes = [roles[role] for role in (("lat", "lon") if on_globe else "xyz") if role in roles]
    axes = axes if len(axes) > 1 else _unnamed_axes(table)
    points = np.column_stack([_complete(table, name) for name in axes])
    others = [name for name in table.names if name not in axes]
    ids = _ids(table, [roles[role] for role in ("name", "id") if role in roles], others)
    if not on_globe:
        return Instance(ids, Metric(PLANE if len(axes) == 2 else SPACE, points), points[:, :2])
    if (outside := abs(points[:, 0]) > 90).any():
        raise InputError(f"{path}, line {table.cells.index[outside][0]}: a latitude must be within ±90.")
    return Instance(ids, Metric(SPHERE, on_unit_sphere(np.radians(points))), points[:, ::-1])


def _unnamed_axes(table: Table) -> list[str]:
    numeric = {name: values for name in table.names if (values := table.numbers(name)) is not None}
    names = list(numeric)
    if len(names) == 3 and (np.diff(np.sort(numeric[names[0]])) == 1).all():  # a running number
        return names[1:]
    if len(names) != 2:
        is_square = len(names) == len(table.cells) > 3
        advice = "Name the coordinates x and y, or lat and lon, in a header."
        advice += " A matrix of distances must be a TSPLIB file, of the type EXPLICIT." if is_square else ""
        raise InputError(f"{table.path} has {len(names)} numeric columns. {advice}")
    return names


def _complete(table: Table, name: str) -> Array:
    values = table.numbers(name)
    if values is None:
        raise InputError(f"{table.path}: the column '{name}' does not hold numbers.")
    if np.isnan(values).any():
        raise InputError(f"{table.path}, line {table.cells.index[np.isnan(values)][0]}: '{name}' is missing.")
    return values


def _ids(table: Table, named: list[str], others: list[str]) -> list[Any]:
    """Names if there are any, else the file's own numbers, else the rows' numbers."""
    by_preference = named or sorted(others, key=lambda name: table.cells[name].dtype.kind in "if")
    for name in by_preference:
        column = table.cells[name]
        if column.dtype.kind in "if":
            if (column % 1 == 0).all() and column.is_unique and (named or name == table.names[0]):
                return column.astype(int).tolist()
        else:
            return [cell.strip() if isinstance(cell, str) else str(row) for row, cell in enumerate(column, 1)]
    return list(range(1, len(table.cells) + 1))
