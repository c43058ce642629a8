"""Finding the operator that a name stands for: the problem's, the space's, or the user's."""

from collections.abc import Mapping
from inspect import Parameter
from typing import Any, TypeVar

import numpy as np

from ..config.schema import NoEffectError, Part, checked
from ..config.tree import Tree
from ..operators.genetic.crossover import CROSSOVERS
from ..operators.genetic.differential import Differential
from ..operators.genetic.mutation import MUTATIONS
from ..operators.genetic.selection import SELECTIONS
from ..operators.genetic.survival import SURVIVALS
from ..operators.metropolis.moves import MOVES, Move
from ..operators.metropolis.real_moves import REAL_MOVES
from ..operators.metropolis.schedules import SCHEDULES
from ..operators.runtime.errors import InputError, suggestion
from ..operators.runtime.parts import options_of
from ..operators.topology import TOPOLOGIES
from ..problems.base import Problem
from ..usercode.objects import UserObjects, is_source

PartT = TypeVar("PartT", bound=Part)
GENERIC: dict[str, Mapping[str, Any]] = {
    "selection": SELECTIONS,
    "crossover": CROSSOVERS | {"differential": Differential},
    "mutation": MUTATIONS,
    "survival": SURVIVALS,
    "moves": {**MOVES, **REAL_MOVES},
    "schedule": SCHEDULES,
    "topology": TOPOLOGIES,
}


class Catalogue:
    def __init__(self, problem: Problem, user_objects: UserObjects) -> None:
        self.problem, self.user_objects = problem, user_objects

    def find(self, role: str, name: str, extra: Mapping[str, Any] | None = None) -> Any:
        """`extra` are a method's own operators for the role."""
        key = f"{'migration' if role == 'topology' else 'algorithm'}.{role}"
        if is_source(name):
            part = self.user_objects.get(name, key)
            if not (callable(part) or (role == "moves" and isinstance(part, Move))):
                raise InputError(f"{key}: {name} is not a function or a class.")
            return part
        known, fitting, kind = self._known(role, extra or {}), self.fitting(role, extra or {}), self.problem.space.kind
        if name not in fitting:
            fault = f"does not fit a {kind} space" if name in known else "is not available for this problem"
            choices = f"Choose from: {', '.join(fitting)}." if name in known else suggestion(name, fitting)
            raise InputError(f"{key}: {name} {fault}. {choices if fitting else 'Give your own as file.py:name.'}")
        return known[name]

    def _known(self, role: str, extra: Mapping[str, Any]) -> dict[str, Any]:
        return {**GENERIC.get(role, {}), **extra, **self.problem.parts(role)}

    def fitting(self, role: str, extra: Mapping[str, Any]) -> list[str]:
        kind = self.problem.space.kind
        return [name for name, part in self._known(role, extra).items() if kind in getattr(part, "fits", (kind,))]

    def functions(self, role: str, part: Part) -> list[Any]:
        found = [self.find(role, name) for name in part.names]
        return [f for item in found for f in (item.functions if isinstance(item, Move) else [item])]

    def resolved(self, role: str, part: PartT, several: bool = True) -> PartT:
        """With the options that were given checked, and the defaults of the others."""
        if len(part.names) > 1 and not several:
            raise InputError(f"algorithm.{role} takes one name, not several.")
        declared = {name: p for f in self.functions(role, part) for name, p in options_of(f).items()}
        given, defaults = part.options, {}
        for name, value in given.items():
            key = f"algorithm.{role}.{name}"
            if name not in declared:
                hint = suggestion(name, [*declared, *type(part).model_fields])
                raise NoEffectError(key, f"with {' and '.join(part.names) or 'no ' + role}. {hint[:-1]}")
            annotation, is_object = declared[name].annotation, str(value).startswith("<")
            if annotation is not Parameter.empty and not isinstance(annotation, str) and not is_object:
                given[name] = checked(key, value, annotation)
        if len(part.names) == 1 and not is_source(part.names[0]):
            defaults = {name: parameter.default for name, parameter in declared.items()}
        return type(part)(**part.given() | defaults | given)

    def options(self, part: Part) -> Tree:
        """A part's options in the form that kernels take."""
        options = self.user_objects.restored(part.options)
        return {name: np.array(value) if isinstance(value, list) else value for name, value in options.items()}
