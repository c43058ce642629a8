"""Saving and restoring an object as a tree of arrays and plain values."""

from typing import Any

import numpy as np

State = dict[str, Any]


class Stateful:
    """Names, in `saved`, the attributes that make up its state."""

    saved: tuple[str, ...] = ()
    added: tuple[str, ...] = ()  # saved too, but absent from earlier releases' checkpoints

    def save(self) -> State:
        return {name: _copied(getattr(self, name)) for name in self.saved + self.added}

    def restore(self, state: State) -> None:
        for name in (*self.saved, *(name for name in self.added if name in state)):
            setattr(self, name, _restored(getattr(self, name), state[name]))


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
