"""Packing a plan, with the user's code, for workers that share no disk with the driver."""

import ast
import io
import marshal
import os
import pickle
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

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
        return (
            (marshal.loads, (marshal.dumps(value),)) if isinstance(value, CodeType) else super().reducer_override(value)
        )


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
    return Parcel(payload.getvalue(), _late_imports(_own_files(plan)), str(Path.cwd()))


def unpack(parcel: Parcel) -> Plan:
    with suppress(OSError):  # relative paths then mean what they do in the driver, where the disk is shared
        os.chdir(parcel.working_folder)
    for name, source in parcel.sources.items():
        path = Path(_source_folder().name, name)
        if not path.exists() or path.read_bytes() != source:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
            sys.modules.pop(".".join(Path(name).with_suffix("").parts).removesuffix(".__init__"), None)
            sys.path_importer_cache.clear()
    return pickle.loads(parcel.plan)


@cache
def _source_folder() -> "tempfile.TemporaryDirectory[str]":
    folder = tempfile.TemporaryDirectory(prefix="islands-")
    sys.path.insert(0, folder.name)
    return folder


def _is_users(module: object) -> bool:
    name, file = getattr(module, "__name__", ""), getattr(module, "__dict__", {}).get("__file__") or ""
    return file.endswith(".py") and name.partition(".")[0] != "islands" and not is_library(name)


def _users_modules() -> list[ModuleType]:
    return [module for name, module in list(sys.modules.items()) if _is_users(module) and module.__name__ == name]


def _own_files(plan: Plan) -> list[Path]:
    homes = [
        sys.modules.get(getattr(getattr(item, "propose", item), "__module__", ""))
        for item in plan.library.objects.values()
    ]
    return [Path(str(home.__file__)) for home in homes if home and _is_users(home)]


def _late_imports(files: list[Path]) -> dict[str, bytes]:
    """The neighbouring modules that some files import, directly or through each other."""
    sources: dict[str, bytes] = {}
    waiting = [(file, file.parent) for file in files if file.is_file()]
    for file, root in waiting:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in (
                    [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                ):
                    top = root / (name.partition(".")[0] or "__none__")
                    found = sorted(top.rglob("*.py")) if (top / "__init__.py").is_file() else [top.with_suffix(".py")]
                    for path in found:
                        if (
                            path.is_file()
                            and top.name != "islands"
                            and (key := str(path.relative_to(root))) not in sources
                        ):
                            sources[key] = path.read_bytes()
                            waiting.append((path, root))
    return sources
