"""All that relies on Numba's private parts: a dispatcher whose disk cache cannot go stale, and two intrinsics.

Numba's own cache watches one file, misses on closures over kernels, and races between processes.
This one names each entry by a fingerprint of everything that the kernel reaches.
"""

import fcntl
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba._dispatcher import compute_fingerprint
from numba.core import cgutils, serialize, sigutils
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.extending import intrinsic, lower_builtin, type_callable

from .clock import Stopwatch
from .fingerprint import fingerprint

Function = Callable[..., Any]


def cache_folder() -> Path:
    if chosen := os.environ.get("ISLANDS_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "islands"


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


def is_plain_jit(value: Any) -> bool:
    """Whether it is a Numba function that would be the same if compiled afresh: no declared types, no threads."""
    return (
        type(value) is CPUDispatcher
        and value._can_compile
        and not (value.locals or value.targetoptions.get("parallel"))
    )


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


def _copied(function: Any) -> Any:
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__module__ = function.__module__
    return copy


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
        names = [_spelled_out(kind) for kind in sigutils.normalize_signature(sig)[0]]
        machine = (sys.version, numba.__version__, np.__version__, owner.targetctx.codegen().magic_tuple())
        # A file names the modules that it needs, so a release with another layout must not find it.
        key = fingerprint((self.digest, tuple(names), machine, numba.config.BOUNDSCHECK, __name__))
        return cache_folder() / f"{owner.__name__}-{key}.kernel"

    def load_overload(self, sig: Any, context: Any) -> Any:
        path = self.path(sig)
        with suppress(OSError):  # an unwritable cache only costs time
            if not path.exists():
                self.wait_for_turn(path.with_suffix(".lock"))
        try:
            payload = pickle.loads(path.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError, ImportError, AttributeError):  # its modules may have moved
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


def borrow(rng: Any) -> Any:
    """A place for a stream. In a kernel it is on the stack, which lets a tight loop keep it in registers."""
    return np.empty_like(rng)


type_callable(borrow)(lambda context: lambda rng: rng)


@lower_builtin(borrow, types.Array)
def _borrow(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.return_type)(context, builder)
    words = cgutils.alloca_once(builder, context.get_data_type(types.uint64), size=4)
    length, stride = (context.get_constant(types.intp, number) for number in (4, 8))
    context.populate_array(array, data=words, shape=[length], strides=[stride], itemsize=stride, meminfo=None)
    return array._getvalue()


vars(borrow)["compiled_as"] = _borrow  # so that kernels' fingerprints reach it


@intrinsic
def call_python(context: Any, address: Any) -> Any:
    """Call the Python function with this `id`. Kernels hold the GIL; an address keeps them cacheable."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        result = python.call(builder.inttoptr(args[0], python.pyobj))
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)
        python.decref(result)
        return context.get_dummy_value()

    return types.none(types.int64), generate
