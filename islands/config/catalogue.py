"""Finding the operator that a name stands for: the problem's, the space's, or the user's."""

from collections.abc import Mapping
from inspect import Parameter
from typing import Any

import numpy as np

from ..driver.topology import TOPOLOGIES
from ..kinds.descent import Descent
from ..operators.crossover import CROSSOVERS
from ..operators.differential import Differential
from ..operators.errors import InputError, suggestion
from ..operators.moves import MOVES, Move
from ..operators.mutation import MUTATIONS
from ..operators.parts import options_of, parameters
from ..operators.real_moves import REAL_MOVES
from ..operators.schedules import SCHEDULES
from ..operators.selection import SELECTIONS
from ..operators.survival import SURVIVALS
from ..problems.base import Problem
from .library import Library, is_source
from .schema import NoEffectError, Part, checked
from .tree import Tree

GENERIC: dict[str, Mapping[str, Any]] = {
    "selection": SELECTIONS,
    "crossover": CROSSOVERS | {"differential": Differential},
    "mutation": MUTATIONS,
    "local_search": {"descent": Descent},
    "survival": SURVIVALS,
    "moves": {**MOVES, **REAL_MOVES},
    "schedule": SCHEDULES,
    "topology": TOPOLOGIES,
}


class Catalogue:
    def __init__(self, problem: Problem, library: Library) -> None:
        self.problem, self.library = problem, library

    def find(self, role: str, name: str) -> Any:
        key = f"{'migration' if role == 'topology' else 'algorithm'}.{role}"
        if is_source(name):
            part = self.library.get(name, key)
            if not (callable(part) or (role == "moves" and isinstance(part, Move))):
                raise InputError(f"{key}: {name} is not a function or a class.")
            return part
        known = {**GENERIC[role], **self.problem.parts(role)}
        kind = self.problem.space.kind
        fitting = [own for own, part in known.items() if kind in getattr(part, "fits", (kind,))]
        if name not in fitting:
            fault = f"does not fit a {kind} space" if name in known else "is not available for this problem"
            choices = f"Choose from: {', '.join(fitting)}." if name in known else suggestion(name, fitting)
            raise InputError(f"{key}: {name} {fault}. {choices if fitting else 'Give your own as file.py:name.'}")
        return known[name]

    def functions(self, role: str, part: Part) -> list[Any]:
        found = [self.find(role, name) for name in part.names]
        return [f for item in found for f in (item.functions if isinstance(item, Move) else [item])]

    def takes(self, role: str, part: Part, name: str) -> bool:
        return any(name in parameters(function) for function in self.functions(role, part))

    def settle_options(self, role: str, part: Part) -> Tree:
        """The options that were given, checked, and the defaults of the others."""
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
        return defaults | given

    def options(self, part: Part) -> Tree:
        """A part's options in the form that kernels take."""
        options = self.library.unstow(part.options)
        return {name: np.array(value) if isinstance(value, list) else value for name, value in options.items()}
