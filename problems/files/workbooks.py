"""Choosing and reading one sheet of an xlsx workbook."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from ...operators.runtime.errors import InputError, suggestion

MAX_BYTES = 2**30
HEADER_ROWS = 30


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


@contextmanager
def _opened(path: Path) -> Iterator[pd.ExcelFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(item.file_size for item in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of 1 GiB. Save it as CSV.")
        with pd.ExcelFile(path, engine="openpyxl") as workbook:
            yield workbook
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, OSError) as error:
        raise InputError(f"{path} is not a readable xlsx workbook: {error}") from None


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as workbook:
        return workbook.sheet_names


def read_sheet(path: Path, chosen: str | None, column: str | None) -> tuple[str, pd.DataFrame]:
    """The chosen sheet, or else the one visible sheet that is plainly the table, with its name.

    `column` is a name that the table is known to have.
    """
    with _opened(path) as workbook:
        if chosen is None:
            names = [sheet.title for sheet in workbook.book.worksheets if sheet.sheet_state == "visible"]
        elif not (names := [name for name in workbook.sheet_names if name.casefold() == chosen.casefold()]):
            hint = suggestion(chosen, workbook.sheet_names)
            raise InputError(f"problem.sheet: {path.name} has no sheet '{chosen}'. {hint}")
        sheets = pd.read_excel(workbook, names, header=None, dtype=object, keep_default_na=False, na_values=[""])
    sheets = {name: cells for name, cells in sheets.items() if column and _names(cells, column)} or sheets
    sizes = {name: _numbers_in(cells) for name, cells in sheets.items()}
    likely = [name for name, size in sizes.items() if 4 * size > max(sizes.values())] or list(sizes)[:1]
    if len(likely) != 1:
        raise InputError(f"{path} has tables on several sheets. Set problem.sheet to one of: {', '.join(likely)}.")
    return likely[0], sheets[likely[0]]


def _names(cells: pd.DataFrame, column: str) -> bool:
    return any(str(cell).strip().casefold() == column.casefold() for cell in cells.head(HEADER_ROWS).to_numpy().flat)


def _numbers_in(cells: pd.DataFrame) -> float:
    """A sheet of notes has few. Words count a little, since a table may be all text."""
    return sum(0.1 if isinstance(cell, str) else cell == cell for cell in cells.to_numpy().flat)
