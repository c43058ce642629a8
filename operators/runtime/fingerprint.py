"""A digest of a function and of all the code and constants that it can reach."""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache, partial
from itertools import chain
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def fingerprint(
    value: Any, *, containers: bool = True, this_package: bool = True, classes: bool = True, counters: bool = True
) -> str:
    """Equal across processes for equal code and data; comments and file names do not count.

    With `containers` off, lists and dicts that a function refers to are left out: in a live
    program they are as likely to be call logs as data. With `this_package` off, our own code counts
    by its name alone, so that the digest outlives an upgrade. With `classes` off, a class counts by its own
    plain methods alone. With `counters` off, an object leaves out the attributes that calling it assigns.
    """
    walk = _Walk(containers, this_package, counters)
    digest = hashlib.blake2b(digest_size=12)
    for piece in chain(walk.pieces(value), walk.rest_of_classes() if classes else ()):
        digest.update(piece.encode() + b"\0" if isinstance(piece, str) else piece)
    return digest.hexdigest()


def is_library(module_name: str | None) -> bool:
    """Whether a module is installed code, other than this package."""
    if (module_name or "").partition(".")[0] in ("islands", "__main__"):
        return False
    module = sys.modules.get(module_name or "")
    file = getattr(module, "__file__", None)
    if file is None:
        return module_name in sys.builtin_module_names
    return file.startswith(LIBRARY_FOLDERS) or "site-packages" in file


@cache
def _installed_files(package: str) -> str:
    """Changes when the package is upgraded, and so covers the code that Numba finds through its own registries."""
    module = sys.modules.get(package)
    files = [path for folder in getattr(module, "__path__", ()) for path in Path(folder).rglob("*.py")]
    files = files or [Path(file) for file in [getattr(module, "__file__", None)] if file]
    return repr(sorted((path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in files))


class _Walk:
    def __init__(self, containers: bool, this_package: bool, counters: bool) -> None:
        self.containers, self.this_package, self.counters = containers, this_package, counters
        self.assigned_by_call: dict[int, set[str]] = {}  # by an object's id
        self.classes: list[type] = []
        self.mentioned: set[str] = set()  # the names in all the code so far
        self.assigned_attributes: set[str] = set()
        self.seen: dict[int, tuple[int, Any]] = {}

    def pieces(self, value: Any, names: tuple[str, ...] = ()) -> Iterator[Any]:
        if isinstance(value, bool | int | float | complex | str | bytes | np.generic | PurePath | None):
            yield repr(value)
        elif isinstance(value, np.ndarray):
            yield f"{value.dtype}{value.shape}"
            yield (
                repr(value.tolist())
                if value.dtype == object
                else np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
            )
        elif isinstance(value, tuple):
            yield f"tuple{len(value)}{getattr(value, '_fields', '')}"
            for item in value:
                yield from self.pieces(item, names)
        elif isinstance(value, frozenset | set):
            yield repr(sorted(map(repr, value)))
        elif isinstance(value, CodeType):
            yield value.co_code
            yield from self.pieces((value.co_names, value.co_consts))
        elif id(value) in self.seen and not isinstance(value, ModuleType):
            yield f"again{self.seen[id(value)][0]}"
        else:
            self.seen.setdefault(id(value), (len(self.seen), value))
            yield from self.compound(value, names)

    def is_opaque(self, module_name: str) -> bool:
        return is_library(module_name) or (not self.this_package and module_name.partition(".")[0] == "islands")

    def compound(self, value: Any, names: tuple[str, ...]) -> Iterator[Any]:
        if isinstance(value, ModuleType):
            yield from self.release(value.__name__)
            if not self.is_opaque(value.__name__) or self.may_be_compiled_in(value.__name__):
                for name in names:
                    if name in vars(value) or name in vars(value).get("__all__", ()):
                        yield from self.pieces(getattr(value, name, None), tuple(n for n in names if n != name))
            yield value.__name__
        elif isinstance(value, list | dict):
            if self.containers:
                yield from self.pieces(tuple(value.items() if isinstance(value, dict) else value))
        elif hasattr(value, "py_func"):
            yield repr(sorted(map(str, value.targetoptions.items()))) if self.this_package else ""
            yield from self.jitted(value)
        elif hasattr(value, "_dispatcher") and self.this_package:  # a Numba ufunc
            yield from self.jitted(value._dispatcher)
        elif hasattr(value, "_defn"):  # a Numba intrinsic
            yield from self.pieces(value._defn)
        elif isinstance(value, partial):
            yield from self.pieces((value.func, value.args, tuple(value.keywords.items())))
        elif isinstance(value, MethodType):
            self.note_counters(value.__self__, value.__func__)
            yield from self.pieces((value.__func__, value.__self__))
        elif is_dataclass(value) and not isinstance(value, type):
            items = self.attributes(value, {field.name: getattr(value, field.name) for field in fields(value)})
            yield from self.pieces(tuple(item for _, item in items if item is not None))
        elif self.is_opaque(getattr(value, "__module__", None) or type(value).__module__):
            yield from self.release(getattr(value, "__module__", None) or type(value).__module__)
            yield getattr(value, "__qualname__", type(value).__qualname__)
            if not callable(value) and hasattr(value, "__array__"):
                yield from self.pieces(np.asarray(value))
        elif isinstance(value, FunctionType):
            yield from self.function(value)
        elif isinstance(value, type):
            members = [member for member in vars(value).values() if isinstance(member, FunctionType)]
            yield from self.pieces(getattr(value, "_fields", None) or tuple(members))
            self.classes.append(value)
        else:
            yield from self.pieces((type(value), self.attributes(value, getattr(value, "__dict__", {}))))

    def may_be_compiled_in(self, module_name: str) -> bool:
        """Whether a kernel may hold an installed module's own functions and constants."""
        package = module_name.partition(".")[0]
        return self.this_package and package not in (*sys.stdlib_module_names, "numpy", "numba", "llvmlite")

    def release(self, module_name: str) -> Iterator[str]:
        if is_library(module_name) and self.may_be_compiled_in(module_name):
            yield _installed_files(module_name.partition(".")[0])

    def jitted(self, dispatcher: Any) -> Iterator[Any]:
        function = dispatcher.py_func
        if not self.is_opaque(function.__module__) or id(function) in self.seen:
            yield from self.pieces(function)
            return
        self.seen[id(function)] = len(self.seen), function
        yield getattr(dispatcher, "__qualname__", "")  # compiling renames the function, but not its dispatcher
        if self.may_be_compiled_in(function.__module__):
            yield from self.release(function.__module__)
            yield from self.function(function)

    def note_counters(self, owner: Any, method: Any) -> None:
        if not self.counters and isinstance(method, FunctionType):
            self.assigned_by_call.setdefault(id(owner), set()).update(_operands(method.__code__, "STORE_ATTR"))

    def attributes(self, value: Any, attributes: dict[str, Any]) -> tuple[tuple[str, Any], ...]:
        self.note_counters(value, type(value).__call__)
        return tuple(item for item in attributes.items() if item[0] not in self.assigned_by_call.get(id(value), ()))

    def rest_of_classes(self) -> Iterator[Any]:
        """Their bases, wrapped methods and constants. These come last, when it is known which the code uses."""
        for kind in self.classes:  # which grows meanwhile
            if issubclass(kind, Enum):
                yield from self.pieces(tuple((name, member.value) for name, member in kind.__members__.items()))
                continue
            yield from self.pieces(kind.__bases__)
            for member in vars(kind).values():
                if isinstance(member, staticmethod | classmethod | property):
                    yield from self.pieces(member.fget if isinstance(member, property) else member.__func__)
        for kind in list(self.classes):
            for name, member in vars(kind).items():
                if name in self.mentioned - self.assigned_attributes and _is_constant(name, member):
                    yield from self.pieces(member)

    def function(self, function: FunctionType) -> Iterator[Any]:
        code = function.__code__
        self.assigned_attributes |= _operands(code, "STORE_ATTR")
        yield from self.pieces((code, function.__defaults__, function.__kwdefaults__, *vars(function).values()))
        names, assigned = outer_names(code)
        self.mentioned.update(names)
        reached = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a cell that is not bound yet
                reached[name] = cell.cell_contents
        for name, value in reached.items():
            if name not in assigned:  # a counter is state, not part of the function
                yield from self.pieces(value, names)


def _is_constant(name: str, value: Any) -> bool:
    """A container is as likely a cache, unless it is named in capitals; a path changes when files move."""
    if isinstance(value, list | dict | set):
        return name.isupper() and not name.startswith("_")
    return not (name.startswith("__") or isinstance(value, PurePath | staticmethod | classmethod | property))


@cache
def outer_names(code: CodeType) -> tuple[tuple[str, ...], frozenset[str]]:
    """The outer names that the code mentions, and those that it assigns."""
    names, assigned = list(code.co_names), _operands(code, "STORE_GLOBAL", "STORE_DEREF")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_names, inner_assigned = outer_names(constant)
            names += inner_names
            assigned |= inner_assigned
    return tuple(dict.fromkeys(names)), frozenset(assigned)


def _operands(code: CodeType, *operations: str) -> set[str]:
    """The names that some operations act on. Most code has none, and disassembling it would slow every start."""
    if not any(dis.opmap[operation] in code.co_code[::2] for operation in operations):
        return set()
    return {instruction.argval for instruction in dis.get_instructions(code) if instruction.opname in operations}
