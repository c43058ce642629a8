"""A checked job, and the complete plan that islands are built from."""

import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..credentials import redact
from ..operators.compiling import Array
from ..operators.fingerprint import fingerprint
from ..problems.base import Problem
from ..problems.custom import CustomProblem
from ..record.files import is_changeable
from .catalogue import Catalogue
from .environment import Place, References, resolve_environment, with_references
from .library import Library, absolute
from .problems import load_problem
from .schema import Config, Settled, validate
from .settle import island_horizons, settle
from .starts import warm_starts
from .tree import Tree, flatten, pruned
from .tryout import try_operators

OF_THE_OBJECTIVE = SPACE, CLASSES = "the search space", "a class that the objective uses"
OF_THE_CONFIGURATION = PARTS, PARTS_CLASSES, ENVIRONMENT = (
    "an operator or a parameter",
    "a class that an operator uses",
    "a setting from the environment",
)


class Member(NamedTuple):
    """One island's part in a plan."""

    group_number: int
    group: Settled
    horizon: int
    is_first: bool  # in its group


@dataclass
class Plan:
    given: Config  # as the user asked
    config: Config  # with every default filled in
    problem: Problem
    library: Library
    references: References = field(default_factory=dict)  # to the environment, which are saved for their values
    starts: list[Array] = field(default_factory=list)
    guarded: bool = False  # whether the objective runs in a process of its own
    is_pilot: bool = False

    @property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.problem, self.library)

    @property
    def islands(self) -> int:
        return self.config.islands or 1

    @property
    def horizon(self) -> int:
        return self.config.horizon or 1

    def groups(self) -> list[Settled]:
        return [Settled(**group.given()) for group in self.config.groups()]

    def members(self) -> list[Member]:
        groups, members = self.groups(), []
        horizons = island_horizons(groups, self.problem, self.horizon)
        for number, (group, horizon) in enumerate(zip(groups, horizons, strict=True)):
            members += [Member(number, group, horizon, not place) for place in range(group.islands)]
        return members

    def prepare(self) -> None:
        """Do the work on the instance that all islands share."""
        self.problem = copy.copy(self.problem)  # a sweep's jobs share the unprepared one
        self.problem.prepare()
        self.starts = warm_starts(self.given.start, self.problem)

    def check(self) -> None:
        """Refuse a warm start that is not a solution, or a plainly wrong operator, before anything is launched."""
        warm_starts(self.given.start, self.problem)
        if isinstance(self.problem, CustomProblem):  # the others' resources are not prepared yet
            try_operators(self.config, self.catalogue)

    def with_horizon(self, horizon: int) -> "Plan":
        return replace(self, config=settle(self.given, self.catalogue, horizon))

    def saved(self, config: Config) -> Tree:
        """`given` or `config` as it may be written down: with no credential, and nothing from the environment."""
        tree = pruned(config.model_dump(mode="json", exclude_none=True, exclude={"output"}))
        return with_references(redact(tree), self.references)

    def digests(self, counters: bool = False) -> dict[str, str]:
        """What a checkpoint depends on besides the config, by the name that a message gives it."""
        from_files = not any(name.startswith("<") for name in self.library.objects)
        digest = partial(fingerprint, containers=from_files, this_package=False, counters=counters)
        settings, identity = self.given.problem.model_extra or {}, self.problem.identity()
        parts = tuple(
            part for name, part in sorted(self.library.objects.items(), key=_by_label) if name != settings.get("source")
        )
        found = {}
        if isinstance(self.problem, CustomProblem):
            found["problem.params"] = digest(tuple(sorted(self.problem.given.items())), classes=False)
            found[SPACE] = digest(self.problem.space.meaning)
            found["problem.source"] = digest(identity, classes=False)
            found[CLASSES] = digest(identity)
        else:
            found["problem.path"] = digest(identity, classes=False)
        found[PARTS] = digest(parts, classes=False)
        found[PARTS_CLASSES] = digest(parts)
        if values := {(text, repr(value)) for place, (text, value) in self.references.items() if _steers_search(place)}:
            found[ENVIRONMENT] = digest(repr(sorted(values)))
        if ("seed",) in self.references:  # apart from the others, since runs that differ in it alone are compared
            found["the seed"] = digest(self.config.seed)
        return found

    def identity(self) -> dict[str, Any]:
        """What a comparison needs: it pools runs that agree in `problem` and in the digests `OF_THE_OBJECTIVE`."""
        settings = flatten(self.config.problem.model_extra or {}, "problem.")
        own = {key: value for key, value in sorted(settings.items()) if key not in ("problem.path", "problem.source")}
        digests = self.digests()
        problem = fingerprint((digests.get("problem.source") or digests["problem.path"], json.dumps(own)))
        about = {"instance": self.problem.name, "sense": self.problem.sense, "algorithm": self.config.algorithm.name}
        return about | {"problem": problem, "seed": self.config.seed, "digests": digests}


def what_changed(then: Mapping[str, str], now: Mapping[str, str]) -> str | None:
    """The name of the first digest that differs. An earlier release kept fewer."""
    return next((name for name, digest in now.items() if then.get(name, digest) != digest), None)


def _steers_search(place: Place) -> bool:
    """Parameters and the seed have digests of their own."""
    key = ".".join(map(str, place[:2]))
    return not is_changeable(key) and key not in ("output", "seed", "problem.params")


def _by_label(item: tuple[str, Any]) -> str:
    return item[0].rpartition(":")[2]


def make_plan(tree: Tree, library: Library | None = None, problem: Problem | None = None) -> Plan:
    library = library or Library()
    tree, references = resolve_environment(tree)
    given = validate(with_absolute_paths(tree))
    problem = problem or load_problem(given.problem, library)
    return Plan(given, settle(given, Catalogue(problem, library)), problem, library, references)


def with_absolute_paths(value: Any, key: str = "") -> Any:
    """So that a run can be resumed from any working folder."""
    if isinstance(value, dict):
        if key == "start":
            return value
        return {name: item if name == "params" else with_absolute_paths(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return value if key == "start" else [with_absolute_paths(item) for item in value]
    if not isinstance(value, str) or value.startswith(("<", "${")):
        return value
    if key == "optimum" and not Path(value).expanduser().exists():  # a number in quotes, or a mistake to report
        return value
    return str(Path(value).expanduser().absolute()) if key in ("path", "start", "optimum") else absolute(value)
