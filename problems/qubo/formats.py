"""QUBO files: OR-Library's, qbsolv's, Matrix Market, dimod's coordinate lists, and plain entries or matrices."""

import re
from array import array
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ..files.data import Data, as_pairs, matrix_as_pairs
from ..files.text import fields, numbers, opened, starts_with_number, starts_with_pair
from ..maxcut.edges import MAX_EDGES, MAX_NODES


class Lines(NamedTuple):
    """A file's lines of numbers, end to end, and the words that came before them."""

    values: Array
    widths: Array
    numbers: Array
    heading: str


def read_model(path: Path, encoding: str | None, layout: str | None, instance: int | None) -> Data:
    lines = _lines(path, encoding)
    values, widths, heading = lines.values, lines.widths, lines.heading
    facts: dict[str, Any] = {"spins": kind[1] == "spin"} if (kind := re.search(r"vartype\W+(\w+)", heading)) else {}
    if layout != "matrix" and len(widths) > 1 and widths[:2].tolist() == [1, 2]:
        return _or_library(path, lines, instance)
    if instance is not None:
        raise InputError(f"problem.instance has no effect on {path.name}, which holds one model.")
    if market := re.search(r"%%matrixmarket matrix (\w+) (\w+) ([\w-]+)", heading):
        if (
            market[1] != "coordinate"
            or market[2] not in ("real", "integer")
            or market[3] not in ("general", "symmetric")
        ):
            raise InputError(f"{path}: a Matrix Market file must list real coordinates, as general or symmetric.")
        note = "Read it as a Matrix Market file."
        return _entries(path, lines, 1, values[0], values[2], 1, note, mirror=market[3] == "symmetric")
    if header := re.search(r"^p qubo \S+ (\d+) (\d+) (\d+)", heading, re.MULTILINE):
        return _entries(
            path, lines, 0, int(header[1]), int(header[2]) + int(header[3]), 0, "Read it as qbsolv's format."
        )
    skipped = int(widths[0] == 1 and len(widths) > 1)  # a line with the size
    cells, side = values[skipped:], len(widths) - skipped
    is_square = (widths[skipped:] == side).all()
    if is_square and side == 3 and not (layout or skipped or facts) and _are_numbers(cells.reshape(3, 3)[:, :2]).all():
        raise InputError(f"{path} could be a matrix or three entries. Set problem.format=matrix or entries.")
    if layout == "matrix" or (is_square and not layout and not facts):
        if not is_square:
            raise InputError(f"{path} is not a square matrix.")
        return matrix_as_pairs(cells.reshape(side, side), notes=["Read it as a matrix (problem.format)."], **facts)
    if re.search(r"^\W*(weight|value|bias|coefficient|q)\b(\W+\w+){2}\W*\Z", heading.strip(), re.MULTILINE):
        raise InputError(f"{path}: put the two variables first on each line, and the weight last.")
    if widths[0] == 2:
        note = "Read a line of counts, and then entries (problem.format)."
        return _entries(path, lines, 1, values[0], values[1], None, note, **facts)
    return _entries(
        path, lines, 0, None, None, 0 if facts else None, "Read each line as an entry (problem.format).", **facts
    )


def _lines(path: Path, encoding: str | None) -> Lines:
    values, widths, lines, heading = array("d"), array("q"), array("q"), []
    with opened(path, encoding) as file:
        for line, text in enumerate(file, 1):
            words = fields(re.split("[#%]", text)[0])
            if words and words[0] != "c" and (widths or starts_with_number(words) or starts_with_pair(text)):
                values.extend(numbers(words, path, line))
                widths.append(len(words))
                lines.append(line)
            elif not widths:
                heading.append(" ".join(text.lower().split()))
            if len(values) > 3 * MAX_EDGES:
                raise InputError(f"{path}, line {line}: the limit is {MAX_EDGES:,} entries.")
    if not widths:
        raise InputError(f"{path} holds no numbers.")
    return Lines(np.array(values), np.array(widths), np.array(lines), "\n".join(heading))


def _or_library(path: Path, lines: Lines, instance: int | None) -> Data:
    """Beasley's files hold several symmetric matrices, each by one triangle, and are maximised."""
    starts = np.append(np.flatnonzero(lines.widths == 2), len(lines.widths))
    if (count := len(starts) - 1) != lines.values[0]:
        raise InputError(f"{path} declares {lines.values[0]:g} models on its first line, but holds {count}.")
    if not 1 <= (instance := 1 if instance is None and count == 1 else instance or 0) <= count:
        raise InputError(f"{path} holds {count} of OR-Library's models. Set problem.instance, from 1 to {count}.")
    first, end = starts[instance - 1 : instance + 1]
    values = lines.values[lines.widths[:first].sum() : lines.widths[:end].sum()]
    own, note = Lines(values, lines.widths[first:end], lines.numbers[first:end], ""), "Read it as an OR-Library file."
    return _entries(path, own, 1, values[0], values[1], 1, note, mirror=True, sense="max")


def _entries(
    path: Path, lines: Lines, skipped: int, size: Any, declared: Any, first: int | None, note: str, **facts: Any
) -> Data:
    """Lines of `i j weight`, after some that are skipped. The size, their count and the first number may be unknown."""
    line_numbers = lines.numbers[skipped:]
    if (is_odd := lines.widths[skipped:] != 3).any():
        raise InputError(f"{path}, line {line_numbers[is_odd][0]}: expected two variables and a weight.")
    rows = lines.values[lines.widths[:skipped].sum() :].reshape(-1, 3)
    if declared not in (None, len(rows)):
        raise InputError(f"{path} declares {declared:g} entries, but lists {len(rows)}.")
    first = int(rows[:, :2].min(initial=1) > 0) if first is None else first
    ends = rows[:, :2] - first
    size = int(size or ends.max(initial=0) + 1)
    if size > MAX_NODES:
        raise InputError(f"{path}: the limit is {MAX_NODES:,} variables.")
    if (is_wrong := ~(_are_numbers(ends) & (ends < size)).all(axis=1)).any():
        line, last = line_numbers[is_wrong][0], size + first - 1
        raise InputError(f"{path}, line {line}: expected two variables from {first} to {last}, and a weight.")
    notes = [f"{note} Its variables are numbered from {first}."]
    return as_pairs(ends[:, 0], ends[:, 1], rows[:, 2], size, first=first, notes=notes, **facts)


def _are_numbers(ends: Array) -> Array:
    return (ends >= 0) & (ends % 1 == 0)
