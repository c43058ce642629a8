"""The user's own objects: loaded from `file.py:name`, or handed over in Python."""

import importlib
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from importlib.machinery import PathFinder
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any
from weakref import WeakSet

import numpy as np
from omegaconf import OmegaConf

from ..config.environment import Secret, from_omegaconf
from ..credentials import withhold
from ..operators.runtime.errors import InputError, suggestion, users_traceback
from ..operators.runtime.fingerprint import LIBRARY_FOLDERS
from ..problems.files.data import PREFIX, Data, as_data, file_name_for
from .local_imports import local_imports

_LOADING: ContextVar[str | None] = ContextVar("loading", default=None)
_LOCAL_IMPORTS: dict[str, tuple[Path, bytes]] = {}
_FILES: dict[str, Path] = {}  # the first that was loaded, of each stem
_LOADED: WeakSet[ModuleType] = WeakSet()


class UserObjects:
    """Holds what a config cannot: the config names each object, and this travels with it."""

    def __init__(self) -> None:
        self.objects: dict[str, Any] = {}
        self.modules: dict[str, ModuleType] = {}
        self.data: dict[str, Data] = {}  # it does not travel, since the problem holds what it needs of it
        self.data_folders: list[Path] = []  # where runs have saved such data

    def __getstate__(self) -> dict[str, Any]:
        return {"objects": self.objects, "modules": {}, "data": {}, "data_folders": []}

    def register(self, value: Any, key: str = "") -> Any:
        """The value of a dotted key as plain data, with a name such as <cost> in the place of each object."""
        is_param = key.startswith("problem.params.")  # an objective's own arguments must reach it as they are
        if OmegaConf.is_config(value):
            value = from_omegaconf(value)
        if key == "problem.data" and value is not None and not (isinstance(value, str) and value.startswith(PREFIX)):
            data = as_data(value)
            return self.data.setdefault(data.name, data).name
        if isinstance(value, Secret):
            withhold(value, "<secret>")
        if isinstance(value, np.generic) or (isinstance(value, PurePath) and not is_param):
            return str(value) if isinstance(value, PurePath) else value.item()
        if isinstance(value, bool | int | float | str | None) and not (isinstance(value, Secret) and is_param):
            return str(value) if isinstance(value, Secret) else value
        is_plain_dict = type(value) is dict and all(isinstance(name, str) and "." not in name for name in value)
        if is_plain_dict or (isinstance(value, Mapping) and not is_param):
            return {str(name): self.register(item, f"{key}.{name}") for name, item in value.items()}
        if type(value) is list or (not is_param and isinstance(value, tuple | range | np.ndarray)):
            return [self.register(item, key) for item in value]
        label = getattr(getattr(value, "propose", value), "__name__", type(value).__name__).strip("<>")
        name, repeat = f"<{label}>", 1
        while self.objects.setdefault(name, value) is not value:
            repeat += 1
            name = f"<{label}_{repeat}>"
        return name

    def find_data(self, name: str) -> Data:
        for path in (folder / file_name_for(name) for folder in self.data_folders):
            if name not in self.data and path.is_file():
                self.data[name] = Data.read(path)
        if name not in self.data:
            raise InputError(f"problem.data was passed in Python, and {file_name_for(name)} is gone. Pass it again.")
        return self.data[name]

    def restored(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: self.restored(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.restored(item) for item in value]
        return self.objects.get(value, value) if isinstance(value, str) and value.startswith("<") else value

    def get(self, source: str, key: str) -> Any:
        if source not in self.objects:
            if source.startswith("<"):
                raise InputError(f"{key} was given in Python, as {source}. Pass it again, to islands.resume().")
            where, colon, name = source.rpartition(":")
            if not colon:
                raise InputError(f"{key}={source}: write file.py:name or package.module:name.")
            if where not in self.modules:
                self.modules[where] = _load(where, key)
            names = vars(self.modules[where])
            if name not in names:
                hint = suggestion(name, [own for own, item in names.items() if callable(item) and own[0] != "_"])
                raise InputError(f"{key}: {where} defines no '{name}'. {hint}")
            self.objects[source] = names[name]
        return self.objects[source]


def is_source(name: str) -> bool:
    return ":" in name or name.startswith("<")


def absolute(source: str) -> str:
    """A file's source in a form that holds from any working folder."""
    where, _, name = source.rpartition(":")
    return f"{Path(where).expanduser().resolve()}:{name}" if where.endswith(".py") else source


def label(source: str) -> str:
    return source.rpartition(":")[2].strip("<>")


def being_loaded() -> str | None:
    """The user's file or module whose top level is running now, if any."""
    return _LOADING.get()


def _load(where: str, key: str) -> ModuleType:
    path, is_file = Path(where).expanduser().resolve(), where.endswith(".py")
    if is_file and not path.is_file():
        raise InputError(f"{key}: there is no file {where}.")
    if is_file:
        _refuse_namesakes(path, key)
    folder = str(path.parent if is_file else Path.cwd())
    is_first = not is_file or _FILES.setdefault(path.stem, path) == path
    if folder not in sys.path:  # for its neighbours, as if it were run as a script
        namesake = "" if is_first else str(_FILES[path.stem].parent)
        sys.path.insert(sys.path.index(namesake) + 1 if namesake and namesake in sys.path else 0, folder)
    token = _LOADING.set(where)
    try:
        if not is_file:
            return importlib.import_module(where)
        name = path.stem if is_first and _is_free(path.stem) else f"_users_{path.stem}"
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        _LOADED.add(module)
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except InputError as error:
        raise InputError(f"{key}: in {where}: {error}") from None
    except (Exception, SystemExit) as error:
        raise InputError(f"{key}: importing {where} failed.\n{users_traceback(error)}") from None
    finally:
        _LOADING.reset(token)
    return module


def _is_free(name: str) -> bool:
    """Whether a file can be loaded under its own name, by which the processes that it starts can import it."""
    if name in sys.modules:
        return sys.modules[name] in _LOADED
    installed = [folder for folder in sys.path if folder.startswith(LIBRARY_FOLDERS)]
    return name.isidentifier() and name not in sys.stdlib_module_names and not PathFinder.find_spec(name, installed)


def _refuse_namesakes(path: Path, key: str) -> None:
    """A process holds one module of each name, so a second of that name would silently be the first."""
    for name, source in local_imports(path).items():
        first, its_source = _LOCAL_IMPORTS.setdefault(name, (path.parent / name, source))
        if first.parent != (path.parent / name).parent and its_source != source:
            raise InputError(f"{key}: {path.parent / name} differs from {first}, which is already in use. Rename one.")
