"""Finding a table's names and data among its first rows: past titles, comments and units."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ...operators.runtime.errors import InputError

MISSING = {"", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null"}
INFINITY = r"\+?((?i:inf|infinity)|∞)"
_LOOKS_NUMERIC = re.compile(rf"[-+(\N{{MINUS SIGN}}]?[$€£]?\s?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s?[%$€£)-]?|{INFINITY}")
_UNIT = (
    r"([GMkhcmµμun]?(m|g|s|l|L|J|W|Wh|V|A|N|Pa|Hz|mol|bar|eV)|K|t|h|min|days?|years?|yr|in|ft|lbs?|mph|rpm|pp[mb]|dB"
    r"|°[CF]?|deg\w*|rad|%|[$€£]|USD|EUR|GBP)(\^?-?[23²³])?"
)
_LOOKS_LIKE_UNIT = re.compile(rf"-?|\[.*\]|\(.*\)|{_UNIT}([ ./*·]{_UNIT})*")

Row = list[Any]


class Layout(NamedTuple):
    header: Row | None
    start: int  # the index of the first row of data
    notes: tuple[str, ...] = ()


def is_numeric(cell: Any) -> bool:
    return bool(_LOOKS_NUMERIC.fullmatch(cell.strip())) if isinstance(cell, str) else isinstance(cell, int | float)


def is_missing(cell: Any) -> bool:
    return str(cell).strip().lower() in MISSING


def find_layout(path: Path, rows: list[Row], header: bool | None, names: str | None) -> Layout:
    """`names` says which of several rows of words is the header: the first or the last."""
    filled = [sum(cell != "" for cell in row) for row in rows]
    widths = Counter(count for count in filled if count > 1)
    if not widths:
        raise InputError(f"{path} holds no table of two or more columns.")
    usual = widths.most_common(1)[0][0]
    # Titles and comments fill few cells, and no numbers follow them directly.
    wide = [index for index, count in enumerate(filled) if count > 1 and 2 * count > usual]
    first_numbers = next((index for index in wide if 2 * sum(map(is_numeric, rows[index])) >= filled[index]), 0)
    worded = [index for index in wide if index < first_numbers and not any(map(is_numeric, rows[index]))]
    units = [index for index in worded if names != "last" and index - 1 in worded and _holds_units(rows[index])]

    def merit(index: int) -> tuple[bool, int]:
        blanks = 0 if names else sum(cell != "" and is_missing(cell) for cell in rows[index])
        return not str(rows[index][0]).startswith("#"), min(filled[index] - blanks, usual)

    candidates = [index for index in worded if index not in units] or wide[:1]
    best = [index for index in candidates if merit(index) == max(map(merit, candidates))]
    top = best[0] if names == "first" else best[-1]
    if not (_is_header(rows[top], rows[top + 1 :]) if header is None else header):
        return Layout(None, top)
    if top + 1 in units:
        note = f"Left out line {top + 2}, as units. If it holds the names, set problem.names=last."
        return Layout(rows[top], top + 2, (note,))
    if names == "first":
        return Layout(rows[top], max(worded, default=top) + 1)
    doubt = f"The names are from line {top + 1}. If they are on line {best[0] + 1}, set problem.names=first."
    return Layout(rows[top], top + 1, (doubt,) if len(best) > 1 and not names else ())


def _holds_units(row: Row) -> bool:
    return all(_LOOKS_LIKE_UNIT.fullmatch(str(cell)) for cell in row)


def _is_header(first: Row, body: list[Row]) -> bool:
    """Whether a word stands above a column of numbers, or no column has numbers to judge by."""
    if not any(map(is_numeric, first)):
        return True
    sample = [row for row in body[:50] if any(row)]
    for column, cell in enumerate(first):
        numbers = sum(column < len(row) and is_numeric(row[column]) for row in body[:50])
        if 2 * numbers > len(sample) and not is_numeric(cell) and not is_missing(cell):
            return True
    return False
