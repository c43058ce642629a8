"""Packing a plan, with the user's code, for workers that share no disk with the driver."""

import hashlib
import io
import marshal
import mmap
import os
import pickle
import sys
import threading
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from ..credentials import WITHHELD
from ..operators.runtime.errors import InputError
from ..operators.runtime.fingerprint import is_library
from ..planning.plan import Plan
from ..usercode.local_imports import local_imports

LARGE_BYTES = 2**23
_REGISTRY_LOCK = threading.Lock()


class PackedPlan(NamedTuple):
    plan: bytes
    sources: dict[str, bytes]  # files that the user's functions import only when they run
    working_folder: str
    withheld: dict[str, str]  # what a worker's messages must not quote
    arrays: list[str]  # the names of the files that hold its large arrays, once on each node


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, large: list[memoryview] | None) -> None:
        def keep_inside(buffer: pickle.PickleBuffer) -> bool:
            if large is None or buffer.raw().nbytes < LARGE_BYTES:
                return True
            large.append(buffer.raw())
            return False

        super().__init__(file, protocol=5, buffer_callback=keep_inside)
        self.named: list[tuple[str, str, Any]] = []  # the users' functions and classes, with their modules and names

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops the file names that make a user's traceback readable
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, FunctionType | type):
            module, name = value.__module__, value.__qualname__
            if (module == "__main__" or _is_users(sys.modules.get(module))) and vars(sys.modules[module]).get(
                name
            ) is value:
                self.named.append((module, name, value))
        return super().reducer_override(value)


def pack(plan: Plan) -> tuple[PackedPlan, list[memoryview]]:
    """With the large arrays of a user's objective apart."""
    large: list[memoryview] = []
    modules = _users_modules() if plan.user_objects.objects else []
    with _REGISTRY_LOCK:
        added = [module for module in modules if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickler = _Pickler(payload := io.BytesIO(), large if plan.problem.own_code else None)
            pickler.dump((plan, pickler.named))  # the list is full by the time that it is reached
        except Exception as error:
            raise InputError(
                f"The objective or an operator holds something that cannot be sent to workers ({error}). "
                "Make it inside the function, or use cluster=inline."
            ) from None
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)
    sources = {name: source for file in _own_files(plan) for name, source in local_imports(file).items()}
    for name in {name for name, _, _ in pickler.named}:
        if "." not in name and _is_users(home := sys.modules[name]) and not hasattr(home, "__path__"):
            with suppress(OSError):
                sources[_file_for(name)] = Path(str(home.__file__)).read_bytes()
    names = [hashlib.sha256(array).hexdigest() for array in large]
    return PackedPlan(payload.getvalue(), sources, str(Path.cwd()), dict(WITHHELD), names), large


def unpack(packed: PackedPlan, folder: Path, arrays: Path) -> Plan:
    """Its sources go in a folder of this worker's own, which is on the import path."""
    with suppress(OSError):  # relative paths then mean what they do in the driver, where the disk is shared
        os.chdir(packed.working_folder)
    for name, source in packed.sources.items():
        path = folder / name
        if not path.exists() or path.read_bytes() != source:
            folder.mkdir(mode=0o700, exist_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
            sys.modules.pop(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."), None)
            sys.path_importer_cache.clear()
    WITHHELD.update(packed.withheld)
    plan, named = pickle.loads(packed.plan, buffers=[_mapped(arrays / name) for name in packed.arrays])
    for module, name, value in named:
        setattr(_home(module, folder / _file_for(module) if _file_for(module) in packed.sources else None), name, value)
    return plan


def _mapped(path: Path) -> mmap.mmap:
    """A node's workers share its pages, until one writes to them."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _file_for(module: str) -> str:
    return "_users_script.py" if module == "__main__" else f"{module}.py"


def _home(name: str, file: Path | None) -> ModuleType:
    """Where pickle finds the user's functions by name, as it must for a process pool inside an objective."""
    if name == "__main__" and file:  # a process that is spawned imports the main script from here
        vars(sys.modules[name]).update(__file__=str(file), __spec__=None)
    if name not in sys.modules:
        sys.modules[name] = _Unimported(name)
        if parent := name.rpartition(".")[0]:
            _home(parent, None)
    return sys.modules[name]


class _Unimported(ModuleType):
    """Stands for a module whose functions came by value, and imports it only if more of it is needed."""

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__") and attribute not in ("__path__", "__all__", "__file__"):
            raise AttributeError(attribute)
        parent = self.__name__.rpartition(".")[0]
        spec = PathFinder.find_spec(self.__name__, getattr(sys.modules[parent], "__path__", []) if parent else None)
        if not spec or not spec.loader:
            raise AttributeError(attribute)
        real = module_from_spec(spec)
        if attribute not in ("__path__", "__file__"):
            self.__class__, shipped = ModuleType, dict(vars(self))  # type: ignore[assignment]
            vars(self).update(vars(real))
            spec.loader.exec_module(self)
            vars(self).update({name: value for name, value in shipped.items() if not name.startswith("__")})
            return getattr(self, attribute)
        return getattr(real, attribute)


def _is_users(module: object) -> bool:
    name, file = getattr(module, "__name__", ""), getattr(module, "__dict__", {}).get("__file__") or ""
    return file.endswith(".py") and name.partition(".")[0] != "islands" and not is_library(name)


def _users_modules() -> list[ModuleType]:
    return [module for name, module in list(sys.modules.items()) if _is_users(module) and module.__name__ == name]


def _own_files(plan: Plan) -> list[Path]:
    functions = [getattr(item, "propose", item) for item in plan.user_objects.objects.values()]
    homes = [sys.modules.get(getattr(function, "__module__", "")) for function in functions]
    return [Path(str(home.__file__)) for home in homes if home and _is_users(home)]
