"""Importing a user's modules from memory, since a worker that is killed could not delete files."""

import sys
from collections.abc import Mapping
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from typing import Any


class _Importer(SourceLoader):
    def __init__(self) -> None:
        self.sources: dict[str, bytes] = {}  # by relative path

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return spec_from_loader(name, self) if self.get_filename(name) in self.sources else None

    def get_filename(self, name: str) -> str:
        stem = name.replace(".", "/")
        return f"{stem}/__init__.py" if f"{stem}/__init__.py" in self.sources else f"{stem}.py"

    def get_data(self, path: str) -> bytes:
        return self.sources[path]


_IMPORTER = _Importer()


def offer(sources: Mapping[str, bytes]) -> None:
    """Make these importable, in place of any that an earlier run offered."""
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    if sources != _IMPORTER.sources:
        for path in _IMPORTER.sources:
            sys.modules.pop(path.removesuffix(".py").removesuffix("/__init__").replace("/", "."), None)
        _IMPORTER.sources = dict(sources)
