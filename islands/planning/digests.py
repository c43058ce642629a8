"""Digests of what a checkpoint depends on besides its config: data, code, and values from the environment.

They are stored, so the way that one is taken must not change. Add another instead.
"""

from collections.abc import Mapping
from functools import partial

from ..config.environment import Place, References
from ..config.schema import Config, is_changeable
from ..operators.runtime.fingerprint import fingerprint
from ..problems.base import Problem
from ..problems.custom.problem import CustomProblem
from ..usercode.objects import UserObjects

# Each digest's stored key, and what a message calls it.
DESCRIPTIONS = {
    "params": "problem.params",
    "space": "the search space",
    "objective": "problem.source",
    "objective_classes": "a class that the objective uses",
    "data": "problem.path",
    "operators": "an operator or a parameter",
    "operator_classes": "a class that an operator uses",
    "environment": "a setting from the environment",
    "seed": "the seed",
}
OF_THE_OBJECTIVE = ("space", "objective_classes")
OF_THE_CONFIGURATION = ("operators", "operator_classes", "environment")


def take_digests(
    problem: Problem, user_objects: UserObjects, given: Config, references: References, counters: bool
) -> dict[str, str]:
    from_files = not any(name.startswith("<") for name in user_objects.objects)
    digest = partial(fingerprint, containers=from_files, this_package=False, counters=counters)
    source, identity = getattr(given.problem, "source", None), problem.identity()
    by_label = sorted(user_objects.objects.items(), key=lambda item: item[0].rpartition(":")[2])
    parts = tuple(part for name, part in by_label if name != source)
    if isinstance(problem, CustomProblem):
        found = {
            "params": digest(tuple(sorted(problem.given.items())), classes=False),
            "space": digest(problem.space.meaning),
            "objective": digest(identity, classes=False),
            "objective_classes": digest(identity),
        }
    else:
        found = {"data": digest(identity, classes=False)}
    found |= {"operators": digest(parts, classes=False), "operator_classes": digest(parts)}
    if values := {(text, repr(value)) for place, (text, value) in references.items() if _steers_search(place)}:
        found["environment"] = digest(repr(sorted(values)))
    if ("seed",) in references:  # apart from the others, since runs that differ in it alone are compared
        found["seed"] = digest(given.seed)
    return found


def what_changed(then: Mapping[str, str], now: Mapping[str, str]) -> str | None:
    """The description of the first digest that differs. An earlier release kept fewer."""
    return next((DESCRIPTIONS[key] for key, digest in now.items() if then.get(key, digest) != digest), None)


def _steers_search(place: Place) -> bool:
    """Parameters and the seed have digests of their own."""
    key = ".".join(map(str, place[:2]))
    return not is_changeable(key) and key not in ("output", "seed", "problem.params")
