"""Tables as people save them: CSV with any usual separator, or xlsx."""

import csv
import re
import zipfile
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from ..operators.compiling import Array
from ..operators.errors import InputError, suggestion
from .layout import find_layout, is_missing, is_numeric
from .text import opened

SAMPLE_LINES = 1000
SEPARATORS = {"\t": 1, ";": 1, "|": 1, ",": 0.9, " ": 0.5}  # weights: commas and spaces occur within cells too
MAX_WORKBOOK_BYTES = 2**30
ENOUGH_VOTES = 2000  # for a decimal mark
_DOUBTFUL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass
class Table:
    path: Path
    cells: pd.DataFrame  # indexed by line number
    decimal: str
    notes: tuple[str, ...] = ()
    first_is_nameless: bool = False  # under a header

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

    def numbers(self, name: str, advice: str = "") -> Array | None:
        """A column as floats, with NaN where a cell is missing; None if it holds text."""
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
        if stray.any():
            line = column.index[stray][0]
            raise InputError(
                f"{self.path}, line {line}, column '{name}': '{column[line]}' is not a plain number, "
                f"but the column is numeric. Correct the cell{advice}."
            )
        return values


def read_table(
    path: Path, encoding: str | None, decimal: str | None, header: bool | None = None, names: str | None = None
) -> Table:
    workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    if workbook:
        cells = _read_workbook(path)
        separator, rows = ",", cells.head(SAMPLE_LINES).fillna("").to_numpy().tolist()
    else:
        with opened(path, encoding) as file:
            separator, rows = _split(path, list(islice(file, SAMPLE_LINES)))
    rows = [[cell.strip() if isinstance(cell, str) else cell for cell in row] for row in rows]
    titles, start, notes = find_layout(path, rows, header, names)
    table_rows = [titles or [], *rows[start:]]
    decimal, width = decimal or _decimal_mark(path, separator, table_rows), max(map(len, table_rows))
    if workbook:
        cells = cells.iloc[start:].infer_objects()
    else:
        cells = _read_csv(path, encoding, separator, decimal, start, width)
    cells.index = pd.RangeIndex(start + 1, start + 1 + len(cells))
    cells = _named(path, cells.dropna(how="all"), titles)
    if cells.empty:
        raise InputError(f"{path} has no rows of data.")
    if _ends_with_totals(cells):
        cells, notes = cells.iloc[:-1], (*notes, f"Left out line {cells.index[-1]}, as totals.")
    return Table(path, cells, decimal, notes, bool(titles and titles[0] == "" and cells.columns[0] == "column1"))


def _ends_with_totals(cells: pd.DataFrame) -> bool:
    labelled = any(re.fullmatch(r"(grand )?(totals?|sum):?", str(cell).strip().lower()) for cell in cells.iloc[-1])
    numeric = cells.select_dtypes("number") if labelled and len(cells) > 2 else pd.DataFrame()
    return not numeric.empty and bool(np.isclose(numeric.iloc[:-1].sum(), numeric.iloc[-1], rtol=1e-3).any())


def _read_workbook(path: Path) -> pd.DataFrame:
    try:
        with zipfile.ZipFile(path) as archive:
            too_large = sum(item.file_size for item in archive.infolist()) > MAX_WORKBOOK_BYTES
        if not too_large:
            sheets = pd.read_excel(path, None, header=None, dtype=object, keep_default_na=False, na_values=[""])
    except (zipfile.BadZipFile, KeyError, ValueError, OSError) as error:
        raise InputError(f"{path} is not a readable xlsx workbook: {error}") from None
    if too_large:
        raise InputError(f"{path} unpacks to more than the limit of 1 GiB. Save it as CSV.")
    return max(sheets.values(), key=lambda sheet: sheet.size)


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


def _split(path: Path, lines: list[str]) -> tuple[str, list[list[Any]]]:
    """The separator that gives the most rows one width."""

    def rows(separator: str) -> list[list[Any]]:
        source = [line.strip() for line in lines] if separator == " " else lines
        return list(csv.reader(source, delimiter=separator, skipinitialspace=True))

    def is_present(separator: str) -> bool:
        return any(separator in line for line in lines)

    def evenness(separator: str) -> float:
        widths = Counter(len(row) for row in rows(separator) if len(row) > 1)
        return max(widths.values(), default=0) * SEPARATORS[separator]

    if any("\0" in line for line in lines):
        raise InputError(f"{path} is not a text table. If it is UTF-16, set problem.encoding=utf-16.")
    try:
        separator = max(filter(is_present, SEPARATORS), key=evenness, default=",")
        return separator, rows(separator)
    except csv.Error as error:
        raise InputError(f"{path} is not a readable CSV file: {error}.") from None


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
    return np.nan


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
