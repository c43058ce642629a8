"""Cities from a table: which columns are coordinates, and whether they lie on a plane or on the globe."""

import re
from typing import Any

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ..files.tables import Table
from .distances import PLANE, SPACE, SPHERE, Metric, on_unit_sphere
from .instance import MAX_CITIES, Instance
from .matrices import looks_like_matrix, read_matrix

# A column has a role if one of the words in its name matches.
_ROLES = {
    "lat": r"lat|\w*latitud\w*|breite(ngrad)?",
    "lon": r"lon|lng|long|\w*longitud\w*|l(ä|ae)ngengrad",
    "x": r"x|x(coord|pos)\w*|east(ing)?",
    "y": r"y|y(coord|pos)\w*|north(ing)?",
    "z": r"z|z(coord|pos)\w*",
    "name": r"name|city",
    "id": r"id|no|nr|num(ber)?|index|node|stop",
}
_CHOOSE = "Name the coordinates x and y, or lat and lon, in a header, or list them in problem.columns."


def read_cities(table: Table, distances: str | None, columns: list[str] | None) -> Instance:
    """`distances` is plane, globe or matrix, and `columns` names the coordinates, where the user has said."""
    if len(table.cells) > MAX_CITIES:
        raise InputError(f"{table.path} has {len(table.cells):,} cities; the limit is {MAX_CITIES:,}.")
    if distances == "matrix":
        if columns:
            raise InputError("problem.columns has no effect with problem.distances=matrix.")
        return read_matrix(table)
    axes = _chosen_axes(table, columns) if columns else _named_axes(table, distances)
    if not distances and not columns and _is_matrix(table, axes):
        return read_matrix(table)
    axes = axes or _unnamed_axes(table, insisted=bool(distances))
    points = np.column_stack([_complete(table, name) for name in axes])
    others = [name for name in table.names if name not in axes]
    ids = _ids(table, [name for role in ("name", "id") for name in _having(role, others)], others)
    if (distances or _surface(table, axes, points)) == "plane":
        note = f"Read {', '.join(axes[:-1])} and {axes[-1]} as coordinates on a plane"
        metric, drawn = Metric(PLANE if len(axes) == 2 else SPACE, points), points[:, :2]
    else:
        if len(axes) != 2:
            raise InputError("problem.distances=globe needs two problem.columns: the latitude and the longitude.")
        if _having("lon", axes[:1]) or _having("x", axes[:1]):
            axes, points = axes[::-1], points[:, ::-1]
        if (outside := (abs(points) > (90, 360)).any(axis=1)).any():
            line = table.cells.index[outside][0]
            raise InputError(f"{table.path}, line {line}: a latitude must be within ±90, and a longitude within ±360.")
        note = f"Read {axes[0]} as latitude and {axes[1]} as longitude, in degrees on the globe"
        metric, drawn = Metric(SPHERE, on_unit_sphere(np.radians(points))), points[:, ::-1]
    return Instance(ids, metric, drawn, (f"{note} (problem.columns, problem.distances).",))


def _having(role: str, names: list[str]) -> list[str]:
    """The names that are the role's word or, failing that, have it among their words."""
    exact = [name for name in names if re.fullmatch(_ROLES[role], name.lower())]
    return exact or [name for name in names if any(re.fullmatch(_ROLES[role], word) for word in _words(name))]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _chosen_axes(table: Table, columns: list[str]) -> list[str]:
    axes = [table.find(name, "problem.columns") for name in columns]
    if len(set(axes)) != len(axes) or len(axes) not in (2, 3):
        raise InputError("problem.columns must name two or three different columns.")
    return axes


def _named_axes(table: Table, distances: str | None) -> list[str]:
    angles = _having("lat", table.names) + _having("lon", table.names)
    lengths = [name for name in table.names if name not in angles]
    on_plane = [_having(role, lengths) for role in "xyz"]
    on_globe = [_having(role, table.names) for role in ("lat", "lon")]
    for found in (on_globe, on_plane) if distances == "globe" else (on_plane, on_globe):
        if found[0] and found[1]:
            if several := next((names for names in found if len(names) > 1), None):
                raise InputError(f"{table.path}: {' or '.join(several)} could be the coordinate. Set problem.columns.")
            axes = [names[0] for names in found if names]
            return sorted(axes, key=table.names.index) if found is on_globe and distances == "plane" else axes
    return []


def _is_matrix(table: Table, axes: list[str]) -> bool:
    """Cities may be named X and Y, but then the rows are too."""
    if axes and not set(axes) <= {str(cell).strip() for cell in table.cells[table.names[0]]}:
        return False
    if not looks_like_matrix(table):
        return False
    if len(table.names) == 3 and not table.has_header and _is_running(table.numbers(table.names[0], infinite=True)):
        raise InputError(
            f"{table.path} could be a matrix of distances or three numbered points. "
            "Set problem.distances=matrix or problem.distances=plane."
        )
    return True


def _unnamed_axes(table: Table, insisted: bool) -> list[str]:
    """Two numeric columns, after any that number the rows. `insisted` takes a pair of columns whatever they hold."""
    numeric = {name: values for name in table.names if (values := table.numbers(name)) is not None}
    names = list(numeric)
    if len(names) == 3 and (_is_running(np.sort(numeric[names[0]])) or _having("id", names[:1])):
        names = names[1:]
    if len(names) != 2:
        advice = " For a matrix of distances, set problem.distances=matrix." * (len(names) >= len(table.cells) > 2)
        raise InputError(f"{table.path} has {len(names)} numeric columns. {_CHOOSE}{advice}")
    first = numeric[names[0]]
    numbering = _having("id", names) or names[:1] * (len(first) > 3 and first[0] in (0, 1) and _is_running(first))
    if numbering and not insisted:
        raise InputError(f"{table.path}: '{numbering[0]}' numbers the rows, which leaves one coordinate. {_CHOOSE}")
    return names


def _is_running(values: Array | None) -> bool:
    return values is not None and bool((np.diff(values) == 1).all())


def _surface(table: Table, axes: list[str], points: Array) -> str:
    """By the columns' names. Unnamed numbers are on a plane, unless they look like degrees."""
    if _having("lat", axes) and _having("lon", axes):
        return "globe"
    if len(axes) > 2 or (_having("x", axes) and _having("y", axes)):
        return "plane"
    largest = abs(points).max(axis=0)
    are_in_range = largest.min() <= 90 and largest.max() <= 180 and (points % 1).any()
    # Points on a plane are mostly measured from a corner or the middle; places lie far from where the axes cross.
    is_offset = len(points) > 2 and (abs(points).min(axis=0) > np.ptp(points, axis=0)).any()
    if are_in_range and (is_offset or table.has_header):
        raise InputError(
            f"{table.path}: {axes[0]} and {axes[1]} could be degrees, or coordinates on a plane. Set "
            "problem.distances=plane, or problem.distances=globe with problem.columns=[LATITUDE,LONGITUDE]."
        )
    return "plane"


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
