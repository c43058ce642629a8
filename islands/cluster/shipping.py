"""Packing a plan, with the user's code, for workers that share no disk with the driver."""

import io
import marshal
import os
import pickle
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from ..config.neighbours import neighbours_of
from ..config.plan import Plan
from ..operators.errors import InputError
from ..operators.fingerprint import is_library

_REGISTRY_LOCK = threading.Lock()


class Parcel(NamedTuple):
    plan: bytes
    sources: dict[str, bytes]  # files that the user's functions import only when they run
    working_folder: str


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Cloudpickle drops the file names that make a user's traceback readable."""
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def pack(plan: Plan) -> Parcel:
    modules = _users_modules() if plan.library.objects else []
    with _REGISTRY_LOCK:
        added = [module for module in modules if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            _Pickler(payload := io.BytesIO()).dump(plan)
        except Exception as error:
            raise InputError(
                f"The objective or an operator holds something that cannot be sent to workers ({error}). "
                "Make it inside the function, or use cluster=inline."
            ) from None
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)
    sources = {name: source for file in _own_files(plan) for name, source in neighbours_of(file).items()}
    return Parcel(payload.getvalue(), sources, str(Path.cwd()))


def unpack(parcel: Parcel, folder: Path) -> Plan:
    """Its sources go in a folder of this worker's own, which is on the import path."""
    with suppress(OSError):  # relative paths then mean what they do in the driver, where the disk is shared
        os.chdir(parcel.working_folder)
    for name, source in parcel.sources.items():
        path = folder / name
        if not path.exists() or path.read_bytes() != source:
            folder.mkdir(mode=0o700, exist_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
            sys.modules.pop(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."), None)
            sys.path_importer_cache.clear()
    return pickle.loads(parcel.plan)


def _is_users(module: object) -> bool:
    name, file = getattr(module, "__name__", ""), getattr(module, "__dict__", {}).get("__file__") or ""
    return file.endswith(".py") and name.partition(".")[0] != "islands" and not is_library(name)


def _users_modules() -> list[ModuleType]:
    return [module for name, module in list(sys.modules.items()) if _is_users(module) and module.__name__ == name]


def _own_files(plan: Plan) -> list[Path]:
    functions = [getattr(item, "propose", item) for item in plan.library.objects.values()]
    homes = [sys.modules.get(getattr(function, "__module__", "")) for function in functions]
    return [Path(str(home.__file__)) for home in homes if home and _is_users(home)]
