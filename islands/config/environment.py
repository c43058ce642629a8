"""Values from the environment, such as ${oc.env:TOKEN}. A run uses them, but saves only the reference."""

import copy
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..credentials import withhold
from ..operators.runtime.errors import InputError
from .hydra_internals import root_of
from .tree import Tree

Place = tuple[str | int, ...]
References = dict[Place, tuple[str, Any]]  # each one's text, and its value


def has_reference(value: Any) -> bool:
    return isinstance(value, str) and "${" in value


def resolve_all_but_environment(tree: Tree, apart: str = "") -> Tree:
    """With its interpolations resolved, apart from those that depend on the environment, and one section."""
    if "${" not in repr(tree):
        return tree
    kept = references_to_environment(tree)
    return _resolved(tree, [place for place, _ in _interpolations(tree) if place not in kept and place[0] != apart])


def resolve_environment(tree: Tree) -> tuple[Tree, References]:
    """With those resolved too, and where they were."""
    references = references_to_environment(tree)
    for name in re.findall(r"oc\.env:\s*['\"]?(\w+)", repr(references)):
        withhold(os.environ.get(name, ""), f"${{oc.env:{name}}}")
    tree = _resolved(tree, list(references)) if references else tree
    return tree, {place: (text, _parent(tree, place)[place[-1]]) for place, text in references.items()}


def references_to_environment(tree: Any) -> dict[Place, str]:
    """The interpolations that need the environment, directly or through others: those that fail without it."""
    if "oc.env" not in repr(tree):
        return {}
    found, blind = dict(_interpolations(tree)), copy.deepcopy(tree)
    for place, text in found.items():
        _parent(blind, place)[place[-1]] = text.replace("oc.env", "no.environment")
    with _explained():
        config = OmegaConf.create(blind, flags={"allow_objects": True})
    for place in list(found):
        with suppress(OmegaConfBaseException):
            _value(config, place)
            del found[place]
    return found


def with_references(tree: Tree, references: References) -> Tree:
    """Put the references back in a config that was made from the resolved tree."""
    groups = range(len(tree.get("algorithm", {}).get("groups", ())))
    for place, (text, value) in references.items():
        # Groups inherit the keys beside them.
        copies = [("algorithm", "groups", group, *place[1:]) for group in groups if place[0] == "algorithm"]
        for own in (place, *copies):
            with suppress(KeyError, IndexError, TypeError):
                parent, key = _parent(tree, own), own[-1]
                if isinstance(parent[key], dict) and "name" in parent[key] and "params" not in own:
                    parent, key = parent[key], "name"
                if own == place or str(parent[key]) == str(value):
                    parent[key] = text
    return tree


def _interpolations(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    if has_reference(value):
        yield place, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _interpolations(item, (*place, key))


def _parent(tree: Any, place: Place) -> Any:
    for key in place[:-1]:
        tree = tree[key]
    return tree


def _value(config: Any, place: Place) -> Any:
    value = _parent(config, place)[place[-1]]
    return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value


def _resolved(tree: Tree, places: list[Place]) -> Tree:
    result = copy.deepcopy(tree)
    with _explained():
        config = OmegaConf.create(tree)
        for place in places:
            _parent(result, place)[place[-1]] = _value(config, place)
    return result


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


class Secret(str):
    """A value that another config took from the environment, by a way that cannot be saved."""


def from_omegaconf(config: Any) -> Any:
    """Part of the caller's own config as plain containers, which keep its references to the environment."""
    root = root_of(config)
    hidden = references_to_environment(OmegaConf.to_container(root))
    texts = set(hidden.values())

    def convert(raw: Any, value: Any) -> Any:
        if isinstance(raw, dict):
            return {key: convert(raw[key], item) for key, item in value.items()}
        if isinstance(raw, list):
            return [convert(*pair) for pair in zip(raw, value, strict=True)]
        return conceal(raw, value) if has_reference(raw) and raw in texts else value

    def conceal(text: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: conceal("", item) for key, item in value.items()}
        if isinstance(value, list):
            return [conceal("", item) for item in value]
        with suppress(OmegaConfBaseException):
            if text and OmegaConf.create([text])[0] == value:  # it needs nothing else from that config
                return text
        return Secret(value) if isinstance(value, str) else value

    with _explained():
        return convert(OmegaConf.to_container(config), OmegaConf.to_container(config, resolve=True))
