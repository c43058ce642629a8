"""Finding a run's files and its store again after the project's folder has moved."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .files import MIRROR, read_json

SQLITE = "sqlite:///"


def sqlite_path(uri: str) -> Path | None:
    return Path(unquote(uri.removeprefix(SQLITE))) if uri.startswith(SQLITE) else None


def sqlite_uri(path: Path) -> str:
    return SQLITE + str(path).replace("%", "%25").replace("?", "%3F")


def _moved_with(path: Path, folder: Path) -> Iterator[Path]:
    """The files that a path may now be, if it moved together with a run's folder. The longest match comes first."""
    for start in range(1, len(path.parts)):
        for home in (*folder.resolve().parents, Path.cwd()):
            with suppress(OSError):
                if (found := home.joinpath(*path.parts[start:])) != path and found.is_file():
                    yield found


def with_moved_files(value: Any, folder: Path, key: str = "") -> Any:
    """A stored config, whose missing files are looked for around its folder. Its digests then confirm them."""
    if isinstance(value, dict):
        return {
            name: item if name == "params" else with_moved_files(item, folder, name) for name, item in value.items()
        }
    if isinstance(value, list):
        return value if key == "start" else [with_moved_files(item, folder) for item in value]
    if not isinstance(value, str):
        return value
    if key == "uri":
        return moved_store(value, folder)
    if key == "start" and value.startswith("/") and not Path(value).exists():
        return next((str(found.parent) for found in _moved_with(Path(value, "result.json"), folder)), value)
    file, colon, name = (value, "", "") if key in ("path", "optimum") else value.rpartition(":")
    if not file.startswith("/") or not (file.endswith(".py") or not colon) or Path(file).exists():
        return value
    return next((f"{found}{colon}{name}" for found in _moved_with(Path(file), folder)), value)


def moved_store(uri: str, folder: Path) -> str:
    """The SQLite store that holds a run: the one that moved or was copied with it, or else the one that it names."""
    if not (stored := sqlite_path(uri)) or not stored.is_absolute() or folder.resolve().is_relative_to(stored.parent):
        return uri
    near = list(_moved_with(stored, folder))
    with suppress(OSError, ValueError, KeyError):
        run_id = read_json(folder / MIRROR)["run_id"]
        if found := next((path for path in near if _holds(path, run_id)), None):
            return sqlite_uri(found)
    if stored.parent.is_dir():
        return uri
    return sqlite_uri(near[0] if near else Path.cwd() / stored.name)


def _holds(database: Path, run_id: str) -> bool:
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as store:
        return bool(store.execute("SELECT 1 FROM runs WHERE run_uuid = ?", (run_id,)).fetchone())
    return False
