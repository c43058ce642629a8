"""TSPLIB files: instances in, tours out."""

import re
from array import array
from pathlib import Path
from typing import Any

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError, suggestion
from ..files.text import fields, numbers, opened, starts_with_number
from .distances import GEO, MATRIX, TSPLIB_KINDS, Metric, geo_radians
from .instance import MAX_CITIES, MAX_MATRIX_CITIES, Instance

_KEYWORD = re.compile(r"([A-Za-z_]+)[\s;,\"]*:?[\s;,\"]*(.*?)[\s;,\"]*")
_SECTIONS = ("NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION")
# A column of one triangle is a row of the other.
_TRIANGLES = {
    f"{side}_{diagonal}{order}": ((side == "UPPER") == (order == "ROW"), bool(diagonal))
    for side in ("UPPER", "LOWER")
    for diagonal in ("", "DIAG_")
    for order in ("ROW", "COL")
}


def is_tsplib(path: Path, encoding: str | None) -> bool:
    """Whether a text file has TSPLIB's keywords, whatever its name."""
    with opened(path, encoding) as file:
        start = file.read(20000)
    keyword = r'^[\s"]*((DIMENSION|TYPE)[\s;,"]*:|EDGE_WEIGHT_|\w+_SECTION)'
    is_empty = not start.strip() and path.suffix.lower().endswith("tsp")
    return is_empty or bool(re.search(keyword, start, re.IGNORECASE | re.MULTILINE))


def read_tsplib(path: Path, encoding: str | None) -> Instance:
    header, sections = _parse(path, encoding)
    for key in ("DIMENSION", "EDGE_WEIGHT_TYPE"):
        if key not in header:
            raise InputError(f"{path} has no {key} line.")
    size, name = int(header["DIMENSION"]), header["EDGE_WEIGHT_TYPE"]
    if name not in TSPLIB_KINDS:
        raise InputError(f"{path}: EDGE_WEIGHT_TYPE {name} is not supported. {suggestion(name, TSPLIB_KINDS)}")
    kind = TSPLIB_KINDS[name]
    needed = "EDGE_WEIGHT_SECTION" if kind == MATRIX else "NODE_COORD_SECTION"
    if needed not in sections:
        raise InputError(f"{path} has no {needed}.")
    if kind == MATRIX:
        matrix = _matrix(path, np.array(sections[needed]), size, header.get("EDGE_WEIGHT_FORMAT", "(none)"))
        drawn = sections.get("DISPLAY_DATA_SECTION") or sections.get("NODE_COORD_SECTION")
        ids, points = _points(path, drawn, size, 2) if drawn else ([], None)
        return Instance(
            list(range(1, size + 1)), Metric(kind, matrix), None if points is None else points[np.argsort(ids)]
        )
    ids, points = _points(path, sections[needed], size, 3 if name.endswith("3D") else 2)
    if kind == GEO:
        return Instance(ids, Metric(kind, geo_radians(points)), points[:, ::-1])
    return Instance(ids, Metric(kind, points), points[:, :2])


def _parse(path: Path, encoding: str | None) -> tuple[dict[str, str], dict[str, Any]]:
    header: dict[str, str] = {}
    sections: dict[str, Any] = {}
    section = None
    with opened(path, encoding) as file:
        for line, text in enumerate(file, 1):
            words = fields(text)
            if not words or words[0].startswith(("#", "\x1a")):
                continue
            keyword = None if starts_with_number(words) else _KEYWORD.fullmatch(text.strip().lstrip('"'))
            key = keyword[1].upper() if keyword else ""
            if key == "EOF":
                break
            if key.endswith("_SECTION"):
                if key not in _SECTIONS:
                    raise InputError(f"{path}, line {line}: {key} is not supported.")
                section = key
                sections[key] = array("d") if key == "EDGE_WEIGHT_SECTION" else []
            elif keyword and (section is None or ":" in text):
                header[key] = _checked(key, keyword[2].upper(), f"{path}, line {line}")
            elif section == "EDGE_WEIGHT_SECTION":
                if int(header.get("DIMENSION", 0)) > MAX_MATRIX_CITIES:
                    raise InputError(f"{path}: the limit for a matrix is {MAX_MATRIX_CITIES:,} cities.")
                sections[section].extend(numbers(words, path, line, infinite=True))
            elif section:
                sections[section].append((line, numbers(words, path, line)))
    return header, sections


def _checked(key: str, text: str, where: str) -> str:
    value = (text.split() or [""])[0]
    if key == "TYPE" and value not in ("TSP", "ATSP"):
        raise InputError(f"{where}: TYPE {value} is not supported; only TSP and ATSP are.")
    if key == "DIMENSION" and not (value.isdecimal() and len(value) < 20 and 1 <= int(value) <= MAX_CITIES):
        raise InputError(f"{where}: DIMENSION must be from 1 to {MAX_CITIES:,} cities, not '{text}'.")
    return value


def _points(path: Path, rows: list[tuple[int, list[float]]], size: int, axes: int) -> tuple[list[int], Array]:
    seen: dict[int, None] = {}
    for line, values in rows:
        if len(values) != 1 + axes or values[0] % 1:
            raise InputError(f"{path}, line {line}: expected a city's number and {axes} coordinates.")
        if values[0] in seen:
            raise InputError(f"{path}, line {line}: city {values[0]:.0f} is listed twice.")
        seen[int(values[0])] = None
    if len(rows) != size:
        raise InputError(f"{path}: DIMENSION is {size}, but {len(rows)} cities are listed.")
    return list(seen), np.array([values[1:] for _, values in rows])


def _matrix(path: Path, weights: Array, size: int, layout: str) -> Array:
    if layout != "FULL_MATRIX" and layout not in _TRIANGLES:
        hint = suggestion(layout, ["FULL_MATRIX", *_TRIANGLES])
        raise InputError(f"{path}: EDGE_WEIGHT_FORMAT {layout} is not supported. {hint}")
    upper, diagonal = _TRIANGLES.get(layout, (False, False))
    expected = size * size if layout == "FULL_MATRIX" else size * (size - 1) // 2 + size * diagonal
    if len(weights) != expected:
        raise InputError(f"{path}: a {layout} of {size} cities has {expected} weights, but {len(weights)} are listed.")
    if layout == "FULL_MATRIX":
        matrix = weights.reshape(size, size)
    else:
        filled = np.tri(size, k=0 if diagonal else -1, dtype=bool)
        matrix = np.zeros((size, size))
        matrix[filled.T if upper else filled] = weights
        matrix = matrix + matrix.T
    np.fill_diagonal(matrix, 0)
    return matrix


def write_tour(path: Path, name: str, cities: list[int], comment: str) -> None:
    header = [
        f"NAME : {' '.join(name.split())}.tour",
        f"COMMENT : {comment}",
        "TYPE : TOUR",
        f"DIMENSION : {len(cities)}",
    ]
    path.write_text("\n".join([*header, "TOUR_SECTION", *map(str, cities), "-1", "EOF", ""]), encoding="utf-8")
