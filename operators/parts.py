"""The one door for operators, built in or a user's.

A part is a function or a class. After its fixed arguments it names what it needs: a resource
(`bounds`, a problem's data, ...) or an option, which has a default and can be set in the config.
"""

import inspect
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from types import FunctionType
from typing import Any

from numba.core.errors import NumbaError, UnsupportedBytecodeError

from .compiling import CallSite, F, Function, Kernel, compiled, inline
from .errors import InputError, suggestion

COMPILE_ERRORS = (NumbaError, UnsupportedBytecodeError)


def fits(*kinds: str) -> Callable[[F], F]:
    """Limit a part to some kinds of space."""

    def mark(part: Any) -> Any:
        part.fits = kinds
        return part

    return mark


@cache
def parameters(part: Function) -> Mapping[str, inspect.Parameter]:
    found = inspect.signature(getattr(part, "py_func", part)).parameters
    return {name: p for name, p in found.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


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
    return part(*arguments(part, 0, available)) if isinstance(part, type) else part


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
            names = ", ".join(part.__name__ for part in self.users)
            warnings.warn(f"Numba cannot compile {names}, so it runs as plain Python.", stacklevel=1)
            return self.plain


@cache
def specialised(factory: Function, *parts: Any) -> Any:
    """The kernel that a factory builds around some kernels, shared by all the islands of a process."""
    return inline(factory(*parts))
