"""Checkpointing the attributes of a user's operator that is an object, or a method of one."""

import hashlib
import pickle
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np

from .errors import InputError
from .state import State, Stateful

_SEQUENCES = {"list": list, "tuple": tuple, "set": set}


def owner_of(part: Any) -> Any:
    """The object that holds an operator's state, or None for a plain or compiled function or a class."""
    part = getattr(part, "__self__", part)
    return None if isinstance(part, FunctionType | type) or hasattr(part, "py_func") else part


class OperatorState(Stateful):
    """Saves the attributes that have changed since it was built, since building it again restores the others."""

    def __init__(self, part: Any, resources: Mapping[str, Any]) -> None:
        self.owner = owner_of(part)
        # Such as the island's stream, which the island saves.
        self.lent = {id(value) for value in resources.values() if not isinstance(value, int | float | str | None)}
        self.at_start = {name: _digest(value) for name, value in self._attributes().items()}

    def _attributes(self) -> dict[str, Any]:
        slots = [name for kind in type(self.owner).__mro__ for name in vars(kind).get("__slots__", ())]
        names = [*getattr(self.owner, "__dict__", ()), *(name for name in slots if not name.startswith("__"))]
        values = {name: getattr(self.owner, name) for name in names if hasattr(self.owner, name)}
        return {name: value for name, value in values.items() if id(value) not in self.lent}

    def save(self) -> State:
        changed = {
            name: value for name, value in self._attributes().items() if _digest(value) != self.at_start.get(name)
        }
        return {name: self._encoded(value, name) for name, value in changed.items()}

    def snapshot(self) -> State:
        """All that can be saved, changed or not, so that `restore` can undo a call."""
        state = {}
        for name, value in self._attributes().items():
            with suppress(InputError):
                state[name] = self._encoded(value, name)
        return state

    def restore(self, state: State) -> None:
        for name, entry in state.items():
            value, current = _decoded(entry), getattr(self.owner, name, None)
            if isinstance(current, np.ndarray) and (current.shape, current.dtype) == (
                np.shape(value),
                getattr(value, "dtype", None),
            ):
                current[...] = value  # other attributes may be views of it
            else:
                setattr(self.owner, name, value)

    def _encoded(self, value: Any, name: str) -> list[Any]:
        kind = type(value)
        if kind in (bool, int, float, str, type(None)):
            return ["plain", value]
        if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufc":
            return ["array" if kind is np.ndarray else "scalar", np.array(value)]
        if kind in _SEQUENCES.values():
            return [kind.__name__, [self._encoded(item, name) for item in value]]
        if kind is deque:
            return ["deque", self._encoded([list(value), value.maxlen], name)]
        if kind is dict:
            return ["dict", self._encoded(list(value.items()), name)]
        raise InputError(
            f"{type(self.owner).__name__} keeps changing state in `{name}`, of the type "
            f"{kind.__name__}, which "
            "a checkpoint cannot hold. Keep state in numbers and arrays, or lists and dicts of them, and draw from rng."
        )


def _decoded(entry: list[Any]) -> Any:
    kind, content = entry
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](map(_decoded, content))
    if kind == "deque":
        return deque(*_decoded(content))
    if kind == "dict":
        return dict(_decoded(content))
    return content[()] if kind == "scalar" else content.copy() if kind == "array" else content


def _digest(value: Any) -> Any:
    try:
        return hashlib.blake2b(pickle.dumps(value)).digest()
    except Exception:  # such as a lambda or an open file
        return id(value)


class OperatorStates(Stateful):
    """Of several functions, by their places. Those with nothing to save are left out."""

    def __init__(self, parts: Sequence[Any], resources: Mapping[str, Any]) -> None:
        self.each = {str(place): OperatorState(part, resources) for place, part in enumerate(parts)}

    def save(self) -> State:
        return {place: state for place, own in self.each.items() if (state := own.save())}

    def restore(self, state: State) -> None:
        for place, saved in state.items():
            self.each[place].restore(saved)
