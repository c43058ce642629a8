"""Reading text files of numbers, and writing users' text to CSV files."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from ...operators.runtime.errors import InputError

MAX_BYTES = 2**31


def existing(path: str | Path, key: str = "problem.path") -> Path:
    found = Path(path).expanduser()
    if not found.is_file():
        raise InputError(f"{key}: there is no file {found}.")
    if found.stat().st_size > MAX_BYTES:
        raise InputError(f"{found} is larger than the limit of {MAX_BYTES >> 30} GiB.")
    return found


def instance_name(path: str | Path) -> str:
    """A file's name without its type. An ending such as .1 tells files apart, so it stays."""
    path = Path(path)
    return path.stem if path.suffix[1:2].isalpha() else path.name


@contextmanager
def opened(path: Path, encoding: str | None) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding or "utf-8-sig") as file:
            yield file
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Set problem.encoding, for example to cp1252 or utf-16."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def fields(line: str) -> list[str]:
    """A line's fields. A comma separates them if nothing else does; otherwise it is a decimal mark."""
    found = [field.strip(',"') for field in line.replace(";", " ").replace("\N{MINUS SIGN}", "-").split()]
    if len(found) == 1 and ";" not in line:
        found = [field.strip('"') for field in found[0].split(",")]
    return [field for field in found if field]


def numbers(words: list[str], path: Path, line: int, infinite: bool = False) -> list[float]:
    """`infinite` allows inf among them."""
    try:
        values = [float(word.replace(",", ".").replace("∞", "inf")) for word in words]
        if all(map(math.isfinite, values)) or (infinite and all(value > -math.inf for value in values)):
            return values
    except ValueError:
        pass
    raise InputError(f"{path}, line {line}: expected numbers, but found '{' '.join(words)[:60]}'.")


def starts_with_number(words: list[str]) -> bool:
    return bool(re.fullmatch(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?", words[0]))


def starts_with_pair(line: str) -> bool:
    """Such a line is data, however the rest of it reads, and must not pass for a title."""
    return bool(re.match(r'[\s"]*\d+[\s",;]+\d+[\s",;]', line))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def write_rows(file: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(_inert, row) for row in rows)


def write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, rows)


def _inert(cell: Any) -> Any:
    """Spreadsheets run text that starts like a formula, unless an apostrophe leads it."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r")) else cell
