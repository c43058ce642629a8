"""Saving and restoring an object as a tree of arrays and plain values."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

State = dict[str, Any]


class Stateful:
    """`stored` maps each key of its saved state to the attribute that holds it, such as "ledger.best".

    The keys are the checkpoint's format, so an attribute can be renamed freely, and a key only with a migration.
    """

    stored: ClassVar[Mapping[str, str]] = {}

    def save(self) -> State:
        return {key: _copied(attrgetter(path)(self)) for key, path in self.stored.items()}

    def restore(self, state: State) -> None:
        for key, path in self.stored.items():
            owner_path, _, name = path.rpartition(".")
            owner = attrgetter(owner_path)(self) if owner_path else self
            if (value := _restored(current := getattr(owner, name), state[key])) is not current:
                setattr(owner, name, value)


def _copied(value: Any) -> Any:
    if isinstance(value, Stateful):
        return value.save()
    if isinstance(value, list | tuple):
        return [_copied(item) for item in value]
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return value.copy()
    return value.item() if isinstance(value, np.generic) else value


def _restored(current: Any, value: Any) -> Any:
    """Arrays are filled in place where they fit, since kernels' arguments refer to them."""
    if isinstance(current, Stateful):
        current.restore(value)
    elif isinstance(current, tuple):
        for item, saved in zip(current, value, strict=True):
            _restored(item, saved)
    elif isinstance(current, np.ndarray) and current.shape == value.shape:
        current[...] = value
    else:
        return _copied(value)
    return current
