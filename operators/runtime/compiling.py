"""Compiling our kernels, and users' functions, with Numba."""

from collections import deque
from contextlib import suppress
from types import CellType, FunctionType, ModuleType
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from numpy.typing import NDArray

from .fingerprint import fingerprint, is_library, outer_names
from .numba_internals import Function, Kernel, compile_for, is_plain_jit

Array = NDArray[Any]
F = TypeVar("F", bound=Function)

# A user's kernel holds the data that it closes over, so only the latest few outlive their runs.
_USERS_KERNELS: WeakValueDictionary[str, Any] = WeakValueDictionary()
_LATELY_USED: deque[Function] = deque(maxlen=4)


def kernel(function: F) -> F:
    """Compile a function that allocates nothing, and so needs no reference counting."""
    return cast(F, Kernel(function, {"_nrt": False}))


def inline(function: F) -> F:
    """A kernel that is merged into its callers."""
    return cast(F, Kernel(function, {"_nrt": False, "forceinline": True}))


def compiled(function: Function) -> Function:
    """A user's function, with the helpers that it calls, as a kernel that may allocate and checks its indices."""
    if isinstance(function, Kernel):
        return function
    fresh: Any = _with_helpers(function, {})
    kernel = _USERS_KERNELS.setdefault(fingerprint(fresh), fresh)  # so that a process loads each once
    if kernel not in _LATELY_USED:
        _LATELY_USED.append(kernel)
    return kernel


def _with_helpers(function: Any, done: dict[Any, Any]) -> Function:
    fastmath = getattr(function, "targetoptions", {}).get("fastmath", False)
    function = getattr(function, "py_func", function)
    if function not in done:
        names, scope = outer_names(function.__code__)[0], {"__builtins__": function.__builtins__}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
        copy.__module__ = scope["__name__"] = (
            __name__  # a cached kernel imports its module, and workers lack the user's
        )
        done[function] = Kernel(copy, {"_nrt": True, "forceinline": True, "fastmath": fastmath, "boundscheck": True})
        done[function].is_users = True
        scope |= {
            name: _as_helper(function.__globals__[name], names, done) for name in names if name in function.__globals__
        }
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a cell that is not bound yet
                cell.cell_contents = _as_helper(original.cell_contents, names, done)
    return done[function]


def _as_helper(value: Any, names: tuple[str, ...], done: dict[Any, Any]) -> Any:
    """The user's own functions are compiled afresh, also where they are reached through a module."""
    if (
        isinstance(value, ModuleType)
        and not is_library(value.__name__)
        and value.__name__.partition(".")[0] != "islands"
    ):
        if (value, names) not in done:
            done[value, names] = copy = ModuleType(value.__name__)
            vars(copy).update(
                {name: _as_helper(vars(value)[name], names, done) for name in names if name in vars(value)}
            )
        return done[value, names]
    if (isinstance(value, FunctionType) or is_plain_jit(value)) and not is_library(value.__module__):
        return _with_helpers(value, done)
    return value


class CallSite:
    """Calls a kernel with arguments whose types never change, which saves Numba's microseconds to find them."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.run: Function = self._first_run

    def _first_run(self, *args: Any) -> Any:
        self.run = self._entry(*args)
        return self.run(*args)

    def _entry(self, *args: Any) -> Function:
        return compile_for(self.function, *args)
