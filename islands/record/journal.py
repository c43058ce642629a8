"""CSV files that grow with a run, and that go back to a checkpoint's length when it is replayed."""

import csv
import io
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..operators.runtime.compiling import Array
from ..problems.files.text import write_rows
from .files import write_atomically


class Journal:
    """If it `widens`, a row may bring new columns. They go last, so that earlier rows stay as they are."""

    def __init__(self, path: Path, widens: bool = False) -> None:
        self.path, self.widens, self.length, self.waiting = path, widens, 0, b""
        self.columns: list[str] = []

    def header(self) -> bytes:
        write_rows(text := io.StringIO(), [self.columns] if self.columns else [])
        return text.getvalue().encode()

    def _read_columns(self) -> None:
        with self.path.open(encoding="utf-8", newline="") as file:
            self.columns = [name.removeprefix("'") for name in next(csv.reader(file), [])]

    def rewind(self, length: int, header_length: int | None = None) -> None:
        """`header_length` is what the header's was then."""
        if self.widens and header_length and self.size():
            self._read_columns()
            length += len(self.header()) - header_length
        if self.waiting and length > self.length:  # those rows never reached the disk
            self.waiting = self.waiting[: length - self.length]
            return
        self.length, self.waiting, self.columns = min(length, self.size()), b"", []
        if self.path.exists():
            os.truncate(self.path, self.length)
            self._read_columns()

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def add(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """The first row names the columns."""
        text = io.StringIO()
        for row in rows:
            if not self.columns:
                self.columns = list(row)
                write_rows(text, [self.columns])
            elif self.widens and (new := row.keys() - set(self.columns)):
                self.waiting, text = self.waiting + text.getvalue().encode(), io.StringIO()
                self._widen([name for name in row if name in new])
            write_rows(text, [[_cell(row.get(column)) for column in self.columns]])
        self.waiting += text.getvalue().encode()

    def _widen(self, columns: list[str]) -> None:
        self.flush()
        rows = self.path.read_bytes()[len(self.header()) :]
        self.columns = self.columns + columns
        write_atomically(self.path, content := self.header() + rows)
        self.length = len(content)

    def flush(self) -> None:
        """On a full disk this raises, and the rows wait for the next try."""
        if self.waiting:
            try:
                with self.path.open("ab") as file:
                    file.write(self.waiting)
            except OSError:
                if self.path.exists():
                    os.truncate(self.path, self.length)
                raise
            self.length, self.waiting = self.length + len(self.waiting), b""


def _cell(value: Any) -> Any:
    return (None if math.isnan(value) else float(value)) if isinstance(value, float) else value


def read_history(path: Path, columns: Iterable[str] | None = None) -> dict[str, Array]:
    with path.open(encoding="utf-8", newline="") as file:
        reader = csv.reader(line for line in file if line.endswith("\n"))  # a kill can cut the last one short
        header = next(reader, list(columns or ()))
        wanted = {name: header.index(name) for name in columns or header if name in header}
        rows = [[float(row[index] or "nan") for index in wanted.values()] for row in reader if len(row) == len(header)]
    return dict(zip(wanted, np.array(rows).reshape(-1, len(wanted)).T, strict=True))
