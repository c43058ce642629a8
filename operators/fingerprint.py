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
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def fingerprint(value: Any, *, containers: bool = True, this_package: bool = True, classes: bool = True) -> str:
    """Equal across processes for equal code and data; comments and file names do not count.

    With `containers` off, lists and dicts that a function refers to are left out: in a live
    program they are as likely to be call logs as data. With `this_package` off, our own code counts
    by its name alone, so that the digest outlives an upgrade. With `classes` off, a class counts by its own
    plain methods alone.
    """
    walk = _Walk(containers, this_package)
    digest = hashlib.blake2b(digest_size=12)
    for piece in chain(walk.pieces(value), walk.rest_of_classes() if classes else ()):
        digest.update(piece if isinstance(piece, bytes) else piece.encode() + b"\0")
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


class _Walk:
    def __init__(self, containers: bool, this_package: bool) -> None:
        self.containers, self.this_package = containers, this_package
        self.classes: list[type] = []
        self.mentioned: set[str] = set()  # the names in all the code so far
        self.assigned_attributes: set[str] = set()
        self.seen: dict[int, tuple[int, Any]] = {}

    def pieces(self, value: Any, names: tuple[str, ...] = ()) -> Iterator[str | bytes]:
        if isinstance(value, bool | int | float | complex | str | bytes | np.generic | PurePath | None):
            yield repr(value)
        elif isinstance(value, np.ndarray):
            yield f"{value.dtype}{value.shape}"
            yield repr(value.tolist()) if value.dtype == object else value.tobytes()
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

    def compound(self, value: Any, names: tuple[str, ...]) -> Iterator[str | bytes]:
        if isinstance(value, ModuleType):
            if not self.is_opaque(value.__name__):
                for name in names:
                    if name in vars(value) or name in vars(value).get("__all__", ()):
                        yield from self.pieces(getattr(value, name, None), tuple(n for n in names if n != name))
            yield value.__name__
        elif isinstance(value, list | dict):
            if self.containers:
                yield from self.pieces(tuple(value.items() if isinstance(value, dict) else value))
        elif hasattr(value, "py_func"):
            yield repr(sorted(map(str, value.targetoptions.items()))) if self.this_package else ""
            yield from self.pieces(value.py_func)
        elif hasattr(value, "_defn"):  # a Numba intrinsic
            yield from self.pieces(value._defn)
        elif isinstance(value, partial):
            yield from self.pieces((value.func, value.args, tuple(value.keywords.items())))
        elif isinstance(value, MethodType):
            yield from self.pieces((value.__func__, value.__self__))
        elif is_dataclass(value) and not isinstance(value, type):
            yield from self.pieces(
                tuple(item for field in fields(value) if (item := getattr(value, field.name)) is not None)
            )
        elif self.is_opaque(getattr(value, "__module__", None) or type(value).__module__):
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
            yield from self.pieces((type(value), tuple(getattr(value, "__dict__", {}).items())))

    def rest_of_classes(self) -> Iterator[str | bytes]:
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

    def function(self, function: FunctionType) -> Iterator[str | bytes]:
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
