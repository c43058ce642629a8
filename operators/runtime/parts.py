"""The one door for operators, built in or a user's.

A part is a function or a class. After its fixed arguments it names what it needs: a resource
(`bounds`, a problem's data, ...) or an option, which has a default and can be set in the config.
"""

import copy
import inspect
import warnings
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from numba.core.errors import NumbaError, UnsupportedBytecodeError

from .compiling import CallSite, F, compiled, inline
from .errors import InputError, suggestion
from .numba_internals import Function, Kernel
from .operator_state import owner_of

COMPILE_ERRORS = (NumbaError, UnsupportedBytecodeError)
_SPECIALISED: dict[Any, Any] = {}


def fits(*kinds: str) -> Callable[[F], F]:
    """Limit a part to some kinds of space."""

    def mark(part: Any) -> Any:
        part.fits = kinds
        return part

    return mark


def parameters(part: Function) -> Mapping[str, inspect.Parameter]:
    if not isinstance(part, Kernel):  # a cache would keep a user's closure, and all its data, alive
        return _named_parameters(getattr(part, "py_func", part))
    part.parameters = part.parameters or _named_parameters(part.py_func)
    return part.parameters


def _named_parameters(function: Function) -> Mapping[str, inspect.Parameter]:
    found = inspect.signature(function).parameters
    return {name: p for name, p in found.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def name_of(part: Any) -> str:
    return getattr(part, "__name__", type(part).__name__)


def options_of(part: Function) -> dict[str, inspect.Parameter]:
    return {name: p for name, p in parameters(part).items() if p.default is not p.empty}


def arguments(part: Function, fixed: int, available: Mapping[str, Any]) -> tuple[Any, ...]:
    """The values for a part's parameters after the first `fixed`, found by name."""
    values = []
    for name, parameter in list(parameters(part).items())[fixed:]:
        if name not in available and parameter.default is parameter.empty:
            raise InputError(
                f"{getattr(part, '__name__', part)} asks for `{name}`, which has no default and which "
                f"this problem does not offer. {suggestion(name, available)}"
            )
        values.append(available.get(name, parameter.default))
    return tuple(values)


def instantiate(part: Function, available: Mapping[str, Any]) -> Any:
    """An island's own operator: a class is built, and an object is copied, so that no two islands share state."""
    return part(*arguments(part, 0, available)) if isinstance(part, type) else own_copies(part)[0]


def own_copies(*parts: Any) -> tuple[Any, ...]:
    try:
        return copy.deepcopy(parts) if any(owner_of(part) is not None for part in parts) else parts
    except TypeError as error:
        raise InputError(
            f"Each island needs its own copy of {name_of(parts[0])}, but: {error}. Pass its class."
        ) from None


class Loop(CallSite):
    """A loop built around some parts. It is compiled if they can be, and plain Python if not."""

    def __init__(self, factory: Function, *parts: Any) -> None:
        self.plain: Function = factory(*parts)
        self.users = [part for part in parts if callable(part) and not isinstance(part, Kernel)]
        if all(isinstance(getattr(part, "py_func", part), FunctionType) for part in self.users):
            super().__init__(specialised(factory, *[compiled(part) if callable(part) else part for part in parts]))
        else:
            self.run = self.plain

    def _entry(self, *args: Any) -> Function:
        try:
            return super()._entry(*args)
        except COMPILE_ERRORS:
            if not self.users:
                raise
            names = ", ".join(map(name_of, self.users))
            warnings.warn(f"Numba cannot compile {names}, so it runs as plain Python.", stacklevel=1)
            return self.plain


def specialised(factory: Function, *parts: Any) -> Any:
    """The kernel that a factory builds around some kernels, shared by all the islands of a process."""
    # It is kept on a user's kernel among the parts, if any, so that it does not outlive that.
    own = [part for part in parts if isinstance(part, Kernel) and part.is_users]
    known = own[0].built_around if own else _SPECIALISED
    if (factory, parts) not in known:
        kernel: Any = known.setdefault((factory, parts), inline(factory(*parts)))
        kernel.is_users = bool(own)
    return known[factory, parts]
