"""Tables as people save them: CSV with any usual separator, or xlsx."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError, suggestion
from .layout import INFINITY, find_layout, is_missing, is_numeric
from .options import DECIMAL_MARKS, SEPARATORS
from .text import opened
from .workbooks import is_workbook, read_sheet

SAMPLE_LINES = 1000
WEIGHTS = {"comma": 0.9, "space": 0.5}  # as separators they are less likely, since they occur within cells too
ENOUGH_VOTES = 2000  # for a decimal mark
_DOUBTFUL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SEVERAL_NUMBERS = re.compile(r"\s*([-+]?\.?\d[\d.]*([eE][-+]?\d+)?(\s+|$)){2}")
_GROUPED = re.compile(r"[-+]?\d{1,3}( \d{3})+([.,]\d*)?")


class Dialect(NamedTuple):
    """What the user has said about a table's file. The rest is worked out from the file."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: bool | None = None
    names: str | None = None


@dataclass
class Table:
    path: Path
    cells: pd.DataFrame  # indexed by line number
    decimal: str
    notes: tuple[str, ...] = ()
    first_is_nameless: bool = False  # under a header
    has_header: bool = True
    reading: str = ""  # the choices that the reader made, with their keys

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def starts_with_index(self) -> bool:
        """Pandas and R save the rows' labels so: distinct whole numbers, in a first column with no name."""
        column = self.cells[self.names[0]]
        return (
            self.first_is_nameless
            and column.is_unique
            and all(str(cell).removesuffix(".0").isdigit() for cell in column)
        )

    def find(self, name: Any, key: str) -> str:
        """The column that a user means, in any letter case."""
        matches = [own for own in self.names if own == str(name)] or [
            own for own in self.names if own.casefold() == str(name).strip().casefold()
        ]
        if len(matches) != 1:
            raise InputError(f"{key}: {self.path.name} has no column '{name}'. {suggestion(str(name), self.names)}")
        return matches[0]

    def text(self, name: str, exact: bool = False) -> Array:
        """A column as strings, with None where a cell is missing.

        Unless `exact`, words that differ only in letter case take their commonest spelling.
        Short codes such as Aa and AA stay apart.
        """
        codes, levels = pd.factorize(self.cells[name])
        words = [
            f"{level:.15g}" if isinstance(level, float) else normalize("NFKC", str(level)).strip() for level in levels
        ]
        spellings: dict[str, str] = {}
        for index in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable"):
            if len(words[index]) > 2 and not exact:
                words[index] = spellings.setdefault(words[index].casefold(), words[index])
        return np.array([None if is_missing(word) else word for word in words] + [None], object)[codes]

    def numbers(self, name: str, advice: str = "", infinite: bool = False) -> Array | None:
        """A column as floats, with NaN where a cell is missing; None if it holds text. `infinite` allows inf."""
        column = self.cells[name]
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(float)
            stray = np.isinf(values)
        else:
            codes, levels = pd.factorize(column)
            missing = np.array([is_missing(level) for level in levels] + [True])[codes]
            numeric = np.array([is_numeric(level) for level in levels] + [False])[codes]
            if 2 * numeric.sum() < (~missing).sum():
                return None
            values = np.array([_number(level, self.decimal) for level in levels] + [np.nan])[codes]
            stray = ~np.isfinite(values) & ~missing
        if infinite:
            stray &= values != np.inf
        if stray.any():
            line = column.index[stray][0]
            raise InputError(
                f"{self.path}, line {line}, column '{name}': '{column[line]}' is not a plain number, "
                f"but the column is numeric. Correct the cell{advice}."
            )
        return values


def read_table(path: Path, dialect: Dialect, column: str | None = None) -> Table:
    """`column` is a name that the table is known to have."""
    if workbook := is_workbook(path):
        if dialect.separator:
            raise InputError("problem.separator has no effect on a workbook.")
        sheet, cells = read_sheet(path, dialect.sheet, column)
        separator, rows = ",", cells.head(SAMPLE_LINES).fillna("").to_numpy().tolist()
    else:
        if dialect.sheet:
            raise InputError(f"problem.sheet has no effect on {path.name}, which is not a workbook.")
        with opened(path, dialect.encoding) as file:
            separator_name, rows = _split(path, list(islice(file, SAMPLE_LINES)), dialect.separator)
        separator = SEPARATORS[separator_name]
    rows = [[cell.strip() if isinstance(cell, str) else cell for cell in row] for row in rows]
    titles, start, notes = find_layout(path, rows, dialect.header, dialect.names)
    table_rows = [titles or [], *rows[start:]]
    decimal = DECIMAL_MARKS[dialect.decimal] if dialect.decimal else _decimal_mark(path, separator, table_rows)
    if workbook:
        cells, source = cells.iloc[start:].infer_objects(), f"the sheet '{sheet}' (problem.sheet)"
    else:
        cells = _read_csv(path, dialect.encoding, separator, decimal, start, max(map(len, table_rows)))
        source = f"{separator_name}-separated cells (problem.separator)"
    cells.index = pd.RangeIndex(start + 1, start + 1 + len(cells))
    cells = _named(path, cells.dropna(how="all"), titles)
    if cells.empty:
        raise InputError(f"{path} has no rows of data.")
    if _ends_with_totals(cells):
        cells, notes = cells.iloc[:-1], (*notes, f"Left out line {cells.index[-1]}, as totals.")
    reading = f"Read {source} from {path.name}, with {'a' if titles else 'no'} header (problem.header)"
    reading += " and decimal commas (problem.decimal)." if decimal == "," else "."
    first_is_nameless = bool(titles and titles[0] == "" and cells.columns[0] == "column1")
    return Table(path, cells, decimal, notes, first_is_nameless, bool(titles), reading)


def _ends_with_totals(cells: pd.DataFrame) -> bool:
    labelled = any(re.fullmatch(r"(grand )?(totals?|sum):?", str(cell).strip().lower()) for cell in cells.iloc[-1])
    numeric = cells.select_dtypes("number") if labelled and len(cells) > 2 else pd.DataFrame()
    return not numeric.empty and bool(np.isclose(numeric.iloc[:-1].sum(), numeric.iloc[-1], rtol=1e-3).any())


def _read_csv(path: Path, encoding: str | None, separator: str, decimal: str, start: int, width: int) -> pd.DataFrame:
    with opened(path, encoding) as file:
        for _ in islice(csv.reader(file, delimiter=separator), start):
            pass
        try:
            return pd.read_csv(
                file,
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                decimal=decimal,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=["", "?", "NA"],
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            raise InputError(f"{path}, counting from line {start + 1}: {str(error).strip()}") from None


def _split(path: Path, lines: list[str], chosen: str | None) -> tuple[str, list[list[Any]]]:
    """The name of the separator that gives the most rows one width, and the rows."""

    @cache
    def rows(name: str) -> list[list[Any]]:
        source = [line.replace("\t", " ").strip() for line in lines] if name == "space" else lines
        return list(csv.reader(source, delimiter=SEPARATORS[name], skipinitialspace=True))

    def evenness(name: str) -> float:
        widths = Counter(len(row) for row in rows(name) if len(row) > 1)
        unsplit = sum(any(map(_holds_several_numbers, row[:50])) for row in rows(name))
        weight = 0.25 if name != "space" and 2 * unsplit > len(lines) else WEIGHTS.get(name, 1)
        return max(widths.values(), default=0) * weight

    if any("\0" in line for line in lines):
        raise InputError(f"{path} is not a text table. If it is UTF-16, set problem.encoding=utf-16.")
    present = [name for name, mark in SEPARATORS.items() if any(mark in line for line in lines)]
    try:
        name = chosen or max(present, key=evenness, default="comma")
        return name, rows(name)
    except csv.Error as error:
        raise InputError(f"{path} is not a readable CSV file: {error}.") from None


def _holds_several_numbers(cell: str) -> bool:
    """Such a cell shows that spaces separate the columns, unless they only group its thousands."""
    return bool(_SEVERAL_NUMBERS.match(cell)) and not _GROUPED.fullmatch(cell.strip())


def _decimal_mark(path: Path, separator: str, rows: list[list[Any]]) -> str:
    """The mark that some number shows beyond doubt: 1,234 alone might be either."""
    cells = (cell for row in rows for cell in row if isinstance(cell, str))
    doubtful, votes = [], Counter[str]()
    for cell in filter(is_numeric, cells):
        if _DOUBTFUL.fullmatch(cell):
            doubtful.append(cell)
        elif marks := re.findall("[.,]", cell):
            votes[marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")] += 1
            if votes.total() == ENOUGH_VOTES:
                break
    if votes:
        return votes.most_common(1)[0][0]
    usual = "," if separator == ";" else "."
    if odd := next((cell for cell in doubtful if usual not in cell), None):
        raise InputError(
            f"{path}: '{odd}' could have a decimal mark or a thousands separator. "
            "Set problem.decimal=point or problem.decimal=comma."
        )
    return usual


def _number(cell: Any, decimal: str) -> float:
    if not isinstance(cell, str):
        return float(cell) if is_numeric(cell) else np.nan
    word, grouping = cell.strip().replace("\N{MINUS SIGN}", "-"), ".,".replace(decimal, "") + r"'\s"
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{grouping}]\d{{3}})+(\{decimal}\d*)?", word):
        word = re.sub(f"[{grouping}]", "", word)
    if re.fullmatch(rf"[-+]?(\d+\{decimal}?\d*|\{decimal}\d+)([eE][-+]?\d+)?", word):
        return float(word.replace(decimal, "."))
    return np.inf if re.fullmatch(INFINITY, word) else np.nan


def _named(path: Path, cells: pd.DataFrame, header: list[Any] | None) -> pd.DataFrame:
    titles = [str(cell) for cell in header or []]
    names = {}
    for index in cells.columns:
        title = titles[index] if index < len(titles) else ""
        if title or cells[index].notna().any():
            if header and index >= len(titles):
                line = cells[index].first_valid_index()
                raise InputError(f"{path}, line {line}: there are more cells than the header has names.")
            names[index] = title or f"column{index + 1}"
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise InputError(f"{path} has two columns named '{repeated[0]}'. Rename one.")
    return cells[list(names)].rename(columns=names)
