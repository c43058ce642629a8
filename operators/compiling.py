"""Numba kernels, with a disk cache that cannot go stale.

Numba's own cache watches one file, misses on closures over kernels, and races between processes.
This one names each entry by a fingerprint of everything that the kernel reaches.
"""

import fcntl
import os
import pickle
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numba
import numpy as np
from numba._dispatcher import compute_fingerprint
from numba.core import serialize, sigutils
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numpy.typing import NDArray

from .fingerprint import fingerprint, is_library, outer_names

Array = NDArray[Any]
Function = Callable[..., Any]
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
    # One with declared types or threads of its own would not be the same function.
    is_plain_jit = (
        type(value) is CPUDispatcher
        and value._can_compile
        and not (value.locals or value.targetoptions.get("parallel"))
    )
    if (isinstance(value, FunctionType) or is_plain_jit) and not is_library(value.__module__):
        return _with_helpers(value, done)
    return value


def _copied(function: Any) -> Any:
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__module__ = function.__module__
    return copy


def compile_for(function: Any, *args: Any) -> Function:
    """A kernel's machine code for the types of these arguments. It does not check those of later ones."""
    key: Any
    try:
        key = compute_fingerprint(args)  # far faster than finding the types
    except (NotImplementedError, ValueError):  # some kinds of argument have none
        key = tuple(map(function.typeof_pyval, args))
    if key not in function.entries:
        function.entries[key] = function.compile(tuple(map(function.typeof_pyval, args)))
    return function.entries[key]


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


def cache_folder() -> Path:
    if chosen := os.environ.get("ISLANDS_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "islands"


class Stopwatch:
    """The time that this process has spent compiling and loading kernels."""

    seconds = 0.0
    depth = 0

    @classmethod
    @contextmanager
    def running(cls) -> Iterator[None]:
        started = time.perf_counter()
        cls.depth += 1
        try:
            yield
        finally:
            cls.depth -= 1
            if not cls.depth:
                cls.seconds += time.perf_counter() - started


def clock() -> float:
    """Seconds on a clock that stands still during compilation."""
    return time.perf_counter() - Stopwatch.seconds


def is_compiling() -> bool:
    """Whether any process that shares this machine's cache is compiling now."""
    for path in cache_folder().glob("*.lock"):
        try:
            with path.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            continue
    return False


class Kernel(CPUDispatcher):
    def __init__(self, function: Any, options: dict[str, bool]) -> None:
        common = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        super().__init__(function, targetoptions=common | options)
        self._cache = self.store = _Store(self)
        self.options, self.is_users = options, False
        self.parameters: Any = None  # its signature's, once they are asked for
        self.entries: dict[Any, Function] = {}  # machine code, by the types of the arguments
        self.built_around: dict[Any, Kernel] = {}  # the loops that call it

    @cached_property
    def inner(self) -> "Kernel":
        """The version that other kernels call. Its lack of a Python entry halves the time to compile it."""
        if self.options.get("no_cpython_wrapper"):
            return self
        return Kernel(_copied(self.py_func), self.options | {"no_cpython_wrapper": True})

    @property
    def _numba_type_(self) -> Any:
        return numba.types.Dispatcher(self.inner)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """One specialisation serves literals and narrow integers, where Numba would compile one for each."""
        narrow = numba.types.IntegerLiteral if self.options["_nrt"] else numba.types.Integer  # users keep their types
        widened = [
            numba.int64 if isinstance(arg, narrow) and arg != numba.uint64 else numba.types.unliteral(arg)
            for arg in args
        ]
        return super().get_call_template(tuple(widened), kws)

    def _make_finalizer(self) -> Function:
        """Numba's would keep the function, and so all that it closes over, for as long as the process lives."""
        return lambda: None

    def typeof_pyval(self, value: Any) -> Any:
        with Stopwatch.running():  # its first call imports part of NumPy
            return super().typeof_pyval(value)

    def compile(self, sig: Any) -> Any:
        with global_compiler_lock, Stopwatch.running(), self.store.locks:
            return super().compile(sig)

    def __reduce__(self) -> Any:
        if getattr(sys.modules.get(self.__module__), self.__name__, None) is self:
            return self.__name__
        return Kernel, (self.py_func, self.options)


class _Store:
    """Numba's cache interface, with one file for each kernel and signature."""

    def __init__(self, owner: Kernel) -> None:
        self.owner = owner
        self.locks = ExitStack()
        self.digest = ""
        self.cache_path = cache_folder()

    def path(self, sig: Any) -> Path:
        owner = self.owner
        if not self.digest:
            self.digest = fingerprint(owner)
            # The linker merges functions of one name, so each specialisation needs its own.
            owner.py_func.__qualname__ = f"{owner.__name__}_{self.digest}"
        types = [_spelled_out(kind) for kind in sigutils.normalize_signature(sig)[0]]
        machine = (sys.version, numba.__version__, np.__version__, owner.targetctx.codegen().magic_tuple())
        key = fingerprint((self.digest, tuple(types), machine, numba.config.BOUNDSCHECK))
        return cache_folder() / f"{owner.__name__}-{key}.kernel"

    def load_overload(self, sig: Any, context: Any) -> Any:
        path = self.path(sig)
        with suppress(OSError):  # an unwritable cache only costs time
            if not path.exists():
                self.wait_for_turn(path.with_suffix(".lock"))
        try:
            payload = pickle.loads(path.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *payload)

    def wait_for_turn(self, lock: Path) -> None:
        """One process compiles while the others wait for its result."""
        lock.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        fcntl.flock(self.locks.enter_context(lock.open("w")), fcntl.LOCK_EX)
        self.locks.callback(lock.unlink, missing_ok=True)

    def save_overload(self, sig: Any, result: Any) -> None:
        if result.lifted or result.library.has_dynamic_globals:
            return
        path = self.path(sig)
        partial = path.with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            partial.write_bytes(serialize.dumps(result._reduce()))
            partial.replace(path)


def _spelled_out(kind: Any) -> str:
    """A Numba type's name, with the field names that it leaves out."""
    if isinstance(kind, numba.types.BaseTuple):
        return f"{kind}{getattr(kind, 'fields', '')}{[_spelled_out(item) for item in kind]}"
    return str(kind)
