"""Nested settings, addressed by dotted keys."""

import sys
from collections.abc import Mapping
from typing import Any

Tree = dict[str, Any]


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Tree:
    """Every value that is set, by its dotted key."""
    flat: Tree = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = value
    return flat


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Tree:
    """A copy of `base` with the changes that are set."""
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(result.get(key), Mapping):
            result[key] = merged(result[key], value)
        elif value is not None:
            result[key] = value
    return result


def assign(tree: Tree, key: str, value: Any) -> None:
    """Set a dotted key. A dict is merged in; a section given by its name alone keeps that name."""
    *sections, last = key.split(".")
    for section in sections:
        if not isinstance(tree.get(section), dict):
            tree[section] = {} if tree.get(section) is None else {"name": tree[section]}
        tree = tree[section]
    is_parameter = "params" in sections
    if isinstance(value, Mapping) and (value or not is_parameter) and all(isinstance(name, str) for name in value):
        for name, item in value.items():
            if item is None and name == "kind" and last == "problem":
                continue
            if is_parameter or last == "params":
                tree[last] = tree[last] if isinstance(tree.get(last), dict) else {}
                tree[last][name] = _merged_parameter(tree[last].get(name), item)
            else:
                assign(tree, f"{last}.{name}", item)
    elif isinstance(tree.get(last), dict) and "name" in tree[last] and value is not None and not is_parameter:
        tree[last]["name"] = value
    else:
        tree[last] = value


def _merged_parameter(old: Any, new: Any) -> Any:
    """An objective's own dicts keep their empty and null values."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {name: _merged_parameter(old.get(name), item) for name, item in new.items()}


def pruned(tree: Any) -> Any:
    """Without null values and empty sections, apart from an objective's own."""
    if isinstance(tree, list):
        return [pruned(item) for item in tree]
    if not isinstance(tree, dict):
        return tree
    kept = {key: value if key == "params" else pruned(value) for key, value in tree.items()}
    return {key: value for key, value in kept.items() if value is not None and value != {}}


class Sharing:
    """Gives trees their equal branches in common, so that many that differ in one value take little room."""

    def __init__(self) -> None:
        self.known: dict[str, Any] = {}

    def __call__(self, tree: Any) -> Any:
        return {sys.intern(key): self.known.setdefault(repr(value), value) for key, value in tree.items()}
