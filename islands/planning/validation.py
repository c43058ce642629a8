"""Checking a config, with each of the algorithm's keys held to the type that its method declares."""

from typing import Any

from ..config.schema import Algorithm, Config, check_sections, explained
from ..config.tree import Tree, pruned
from ..methods.registry import METHODS
from ..operators.runtime.errors import InputError, suggestion
from ..usercode.objects import is_source

_OF_THE_RUN = ("islands", "epoch", "parallel")  # set at the top, or within a group


def validate(tree: Tree) -> Config:
    config = check_sections(tree)
    section = config.algorithm
    names = [section.name, *(group.get("name") for group in section.groups or ())]
    for key in _OF_THE_RUN:
        if key in (section.model_extra or {}):
            raise InputError(f"There is no setting algorithm.{key}. Did you mean {key}?")
    groups = [
        _typed(group, [group.get("name")], f"algorithm.groups.{index}")
        for index, group in enumerate(section.groups or ())
    ]
    shared = _typed(section.model_extra or {}, names, "algorithm")
    config.algorithm = section.model_copy(update={"groups": groups or None})
    config.algorithm.__pydantic_extra__ = shared
    return config


def _typed(settings: Tree, names: list[Any], prefix: str) -> Tree:
    """Keys of other methods than those named pass too: that they have no effect is said later, when all is known."""
    if any(isinstance(name, str) and is_source(name) for name in names):  # the user's class will check them
        return pruned(settings)
    chosen = [METHODS[name] for name in names if isinstance(name, str) and name in METHODS]
    kinds: list[Any] = [method.Settings for method in (*chosen, *METHODS.values())]
    typed: Tree = {}
    for key, value in settings.items():
        if not (kind := next((kind for kind in kinds if key in kind.model_fields), None)):
            known = dict.fromkeys(name for kind in (*kinds, Algorithm) for name in kind.model_fields)
            raise InputError(f"There is no setting {prefix}.{key}. {suggestion(key, known)}")
        with explained(prefix):
            typed |= kind.model_validate({key: value}).given()
    return typed
