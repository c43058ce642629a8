"""A checked job, and the complete plan that islands are built from."""

import copy
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..config.environment import References, resolve_environment, with_references
from ..config.schema import Config
from ..config.tree import Tree, flatten, pruned
from ..credentials import redact
from ..evaluation.caller import Calling
from ..evaluation.calls import Calls
from ..methods.catalogue import Catalogue
from ..methods.island import Island, IslandContext
from ..methods.migration import MigrationPolicy
from ..methods.portfolio import BudgetShares
from ..methods.registry import MIXTURES
from ..operators.runtime.compiling import Array
from ..operators.runtime.fingerprint import fingerprint
from ..operators.runtime.streams import stream
from ..problems.base import Problem
from ..problems.custom.problem import CustomProblem
from ..usercode.objects import UserObjects, absolute, label
from .digests import take_digests
from .problems import load_problem
from .resolve import Group, groups_of, island_horizons, parallel_of, refiners_of, resolve
from .starts import warm_starts
from .tryout import try_operators
from .validation import validate


class IslandSpec(NamedTuple):
    """One island's part in a plan."""

    group_number: int
    group: Group
    horizon: int
    is_first: bool  # in its group


@dataclass
class Plan:
    given: Config  # as the user asked
    config: Config  # with every default filled in
    problem: Problem
    user_objects: UserObjects
    references: References = field(default_factory=dict)  # to the environment, which are saved for their values
    starts: list[Array] = field(default_factory=list)
    guarded: bool = False  # whether the objective runs in a process of its own
    is_pilot: bool = False
    calls: Calls | None = None
    work_folder: Path | None = None

    @property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.problem, self.user_objects)

    @property
    def islands(self) -> int:
        return self.config.islands or 1

    @property
    def horizon(self) -> int:
        return self.config.horizon or 1

    @property
    def calling(self) -> Calling:
        settings = self.config.problem
        is_isolated = self.guarded or bool(settings.timeout)
        skips, logs = settings.on_error == "skip", bool(settings.log_evaluations)
        return Calling(skips, logs, settings.timeout, is_isolated, self.work_folder)

    @property
    def parallel(self) -> int | None:
        return parallel_of(self.config)

    @property
    def calls_at_once(self) -> int:
        """The most workers that a slow objective can use."""
        in_batches = self.problem.takes_batches
        usual = sum(
            own.islands * (1 if in_batches else method.calls_at_once(own, self.problem)) for method, own in self.groups
        )
        return min(usual, self.parallel or usual)

    @property
    def may_be_slow(self) -> bool:
        """A compiled objective stays inside the compiled loops, unless the user asks for parallel calls."""
        return self.problem.own_code and (not self.problem.compiled or (self.parallel or 1) > 1)

    @property
    def samples(self) -> bool:
        return self.groups[0].method.is_sampler

    @cached_property
    def groups(self) -> list[Group]:
        return groups_of(self.config, self.user_objects)

    @cached_property
    def specs(self) -> list[IslandSpec]:
        """The groups' islands, and then one for each refiner."""
        horizons, specs = island_horizons(self.groups, self.problem, self.horizon), []
        for number, (group, horizon) in enumerate(zip(self.groups, horizons, strict=True)):
            specs += [IslandSpec(number, group, horizon, not place) for place in range(group.settings.islands)]
        return specs + [
            IslandSpec(-1, Group(own, own.Settings(name=key)), 0, True) for key, own in refiners_of(self.config).items()
        ]

    def budget_shares(self) -> BudgetShares | None:
        """Only if the driver moves the budget between the islands. With `parallel`, all of them are always at work."""
        mixture = MIXTURES.get(str(self.config.algorithm.name))
        if not (mixture and mixture.moves_budget) or (self.parallel or 1) > 1 or len(self.groups) == 1:
            return None
        groups, stop = [spec.group for spec in self.specs[: self.islands]], self.config.stop
        costs = [method.evaluation_seconds(self.problem) for method, _ in groups]
        return BudgetShares([own.name for _, own in groups], costs, self.problem, self.horizon, stop.has_budget)

    def island(self, index: int) -> Island:
        _, (method, settings), horizon, is_first = self.specs[index]
        context = IslandContext(
            catalogue=self.catalogue,
            index=index,
            is_first=is_first,
            horizon=horizon,
            rng=stream(self.config.seed, self.is_pilot, 1 + index),
            starts=self.starts,
            migration=MigrationPolicy(self.config.migration),
            calling=self.calling,
            has_budget=self.config.stop.has_budget,
            is_pilot=self.is_pilot,
            calls=self.calls,
            looks_ahead=(self.parallel or 1) > 1,
        )
        return method.island(settings, context)

    def prepare(self) -> None:
        """Do the work on the instance that all islands share."""
        self.problem = copy.copy(self.problem)  # a sweep's jobs share the unprepared one
        self.problem.prepare()
        self.starts = warm_starts(self.given.start, self.problem)

    def check(self) -> None:
        """Refuse a warm start that is not a solution, or a plainly wrong operator, before anything is launched."""
        warm_starts(self.given.start, self.problem)
        if isinstance(self.problem, CustomProblem):  # the others' resources are not prepared yet
            try_operators(self.groups, self.catalogue)

    def with_parallel(self, parallel: int) -> "Plan":
        given = self.given.model_copy(update={"parallel": parallel})
        return replace(self, given=given, config=resolve(given, self.catalogue))

    def with_horizon(self, horizon: int) -> "Plan":
        return replace(self, config=resolve(self.given, self.catalogue, horizon))

    def saved(self, config: Config) -> Tree:
        """`given` or `config` as it may be written down: with no credential, and nothing from the environment."""
        tree = pruned(config.model_dump(mode="json", exclude_none=True, exclude={"output"}))
        return with_references(redact(tree), self.references)

    def digests(self, counters: bool = False) -> dict[str, str]:
        return take_digests(self.problem, self.user_objects, self.given, self.references, counters)

    def identity(self) -> dict[str, Any]:
        """What a comparison needs: it pools runs that agree in `problem` and in the digests `OF_THE_OBJECTIVE`."""
        settings = flatten(self.config.problem.model_extra or {}, "problem.")
        own = {key: value for key, value in sorted(settings.items()) if key not in ("problem.path", "problem.source")}
        own |= {"problem.reference": self.config.problem.reference} if self.config.problem.reference else {}
        digests = self.digests()
        problem = fingerprint((digests.get("objective") or digests["data"], json.dumps(own)))
        about = {
            "instance": self.problem.name,
            "sense": self.problem.sense,
            "algorithm": label(str(self.config.algorithm.name)),
        }
        return about | {"problem": problem, "seed": self.config.seed, "digests": digests}


def make_plan(tree: Tree, user_objects: UserObjects | None = None, problem: Problem | None = None) -> Plan:
    user_objects = user_objects or UserObjects()
    tree, references = resolve_environment(tree)
    given = validate(with_absolute_paths(tree))
    problem = problem or load_problem(given.problem, user_objects)
    return Plan(given, resolve(given, Catalogue(problem, user_objects)), problem, user_objects, references)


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
