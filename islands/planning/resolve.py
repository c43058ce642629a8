"""Turning a config with gaps into one with none. Resolving a resolved config changes nothing."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..config.schema import Algorithm, Config, Migration, NoEffectError, explained
from ..config.tree import Tree, merged
from ..methods.base import Draft, Method, refuse
from ..methods.catalogue import Catalogue
from ..methods.polish import Refiner
from ..methods.registry import ANY_MIXTURE, METHODS, MIXTURES, REFINERS, find_method
from ..operators.runtime.errors import InputError
from ..problems.base import Problem
from ..problems.tuning import MigrationAdvice
from ..usercode.objects import UserObjects, label
from .problems import known_optimum


class Group(NamedTuple):
    """Some islands that share a method and its settings."""

    method: Method
    settings: Any


def resolve(given: Config, catalogue: Catalogue, horizon: int | None = None) -> Config:
    """`horizon`, from a pilot run, stands in for the one that the nominal costs would give."""
    problem = catalogue.problem
    _check_problem_settings(given, problem)
    name, groups = _sized_groups(given, catalogue, given.horizon or horizon or _rough_horizon(given, problem))
    for group in groups:
        group.method.check_config(given, problem)
    horizon = given.horizon or horizon or _horizon(given, groups, problem)
    horizons = island_horizons(groups, problem, horizon)
    drafts = [method.resolve(own, catalogue, part) for (method, own), part in zip(groups, horizons, strict=True)]
    _set_epochs(drafts)
    if given.stop.epochs and not given.horizon:
        per_epoch = sum(draft.settings.islands * draft.settings.epoch * draft.unit_evaluations for draft in drafts)
        horizon = min(given.stop.epochs * per_epoch, horizon if given.stop.evaluations else 2**62)
    config = given.model_copy(deep=True)
    config.horizon, config.islands = horizon, sum(draft.settings.islands for draft in drafts)
    config.problem.optimum = known_optimum(given.problem.optimum, problem.name, getattr(given.problem, "path", None))
    for key, value in problem.chosen.items():
        setattr(config.problem, key, value)
    migration = given.migration
    if name in MIXTURES and (routes := MIXTURES[name].routes) and migration.topology is None:
        edges = routes([own.name for _, own in groups for _ in range(own.islands)], problem)
        usual = (
            {"topology": edges, "interval": 1, "size": 4 if problem.objectives else 1}
            if edges
            else {"topology": "full" if migration.given() else "none"}
        )
        migration = Migration(**usual | migration.given())
    config.migration = _migration(migration, [group.method for group in groups], drafts, catalogue)
    switches = {key: getattr(given.algorithm, key) for key in REFINERS}
    if name in MIXTURES:
        config.algorithm = Algorithm(name=name, groups=[draft.settings.given() for draft in drafts], **switches)
    else:
        own = drafts[0].settings.given()
        config.epoch, _ = own.pop("epoch"), own.pop("islands")
        own.pop("parallel", None)
        config.algorithm = Algorithm(**own, **switches)
    return config


def groups_of(config: Config, user_objects: UserObjects) -> list[Group]:
    """Of a resolved config."""
    alone = {
        **(config.algorithm.model_extra or {}),
        "name": config.algorithm.name,
        "islands": config.islands,
        "epoch": config.epoch,
        "parallel": parallel_of(config),
    }
    listed = config.algorithm.groups or [alone]
    methods = [find_method(own["name"], user_objects) for own in listed]
    return [Group(method, method.Settings(**own)) for method, own in zip(methods, listed, strict=True)]


def parallel_of(config: Config) -> int | None:
    """None also for `all`, which a run replaces with a number once it knows its cluster."""
    return config.parallel if isinstance(config.parallel, int) else None


def refiners_of(config: Config) -> dict[str, Refiner]:
    return {key: refiner for key, refiner in REFINERS.items() if getattr(config.algorithm, key)}


def search_share(config: Config) -> float:
    """How much of a budget goes to the epochs, and not to refining their best."""
    return 1 - sum(refiner.share for refiner in refiners_of(config).values())


def is_timed(given: Config) -> bool:
    """Whether the horizon must be estimated from seconds."""
    return bool(given.stop.seconds) and not (given.horizon or given.stop.evaluations or given.stop.epochs)


def needs_pilot(groups: Sequence[Group], problem: Problem) -> bool:
    """Nominal costs are close enough to size a built-in problem's population, but not a schedule.

    A mixture goes by them too: its evaluations differ in cost, and a short pilot may see only the dearest.
    """
    return problem.own_code or (len(groups) == 1 and groups[0].method.follows_schedule(groups[0].settings))


def island_horizons(groups: Sequence[Group], problem: Problem, horizon: int) -> list[int]:
    """One island's part of the horizon, in each group: all get about the same time."""
    speeds = [1 / group.method.evaluation_seconds(problem) for group in groups]
    total = sum(speed * group.settings.islands for speed, group in zip(speeds, groups, strict=True))
    return [max(1, round(horizon * speed / total)) for speed in speeds]


def _rough_horizon(given: Config, problem: Problem) -> int:
    """Before the groups are known."""
    timed = given.stop.seconds and math.ceil(given.stop.seconds / problem.tuning.candidate_seconds())
    return given.stop.evaluations or timed or 3 * problem.tuning.usual_candidates()


def _horizon(given: Config, groups: list[Group], problem: Problem) -> int:
    share, usual = search_share(given), sum(method.usual_horizon(own, problem) for method, own in groups)
    if given.stop.ess and given.stop.evaluations:  # which is then only a cap
        return min(usual, given.stop.evaluations)
    if given.stop.evaluations:
        return math.ceil(given.stop.evaluations * share)
    if given.stop.seconds and not given.stop.epochs:
        speeds = [own.islands / method.evaluation_seconds(problem) for method, own in groups]
        return math.ceil(given.stop.seconds * share * sum(speeds))
    return usual


def _set_epochs(drafts: list[Draft]) -> None:
    """No group's epoch is shorter than the shortest that another can have, or that one would take most of the time."""
    slowest = max(draft.unit_seconds * draft.unit_multiple for draft in drafts)
    for draft in drafts:
        units = max(draft.epoch_seconds, slowest) / draft.unit_seconds
        draft.settings.epoch = draft.settings.epoch or max(1, round(units / draft.unit_multiple)) * draft.unit_multiple


def _check_problem_settings(given: Config, problem: Problem) -> None:
    for key in ("on_error", "timeout", "log_evaluations"):
        if getattr(given.problem, key) is not None and not problem.own_code:
            raise NoEffectError(f"problem.{key}", "on a built-in energy")
    if given.parallel and not problem.own_code:
        raise NoEffectError("parallel", "on a built-in energy, whose islands already use a worker each")
    if given.problem.penalty and not problem.constrained and (problem.compiled or not problem.own_code):
        raise NoEffectError("problem.penalty", "without constraints")
    for key in ("reference", "front_size"):
        if getattr(given.problem, key) and not problem.objectives:
            raise NoEffectError(f"problem.{key}", "with one objective")
    if given.problem.reference and len(given.problem.reference) != len(problem.objectives):
        raise InputError(f"problem.reference needs a value for each of: {', '.join(problem.objectives)}.")
    if given.problem.penalty and problem.objectives:
        raise NoEffectError("problem.penalty", "with several objectives")
    for key, refiner in REFINERS.items():
        if getattr(given.algorithm, key):
            if problem.objectives:
                raise NoEffectError(f"algorithm.{key}", "with several objectives")
            refiner.check(f"algorithm.{key}", problem)


def _sized_groups(given: Config, catalogue: Catalogue, horizon: int) -> tuple[str, list[Group]]:
    """The algorithm's name, and its groups, each with its number of islands."""
    shared, listed = dict(given.algorithm.model_extra or {}), given.algorithm.groups
    name = given.algorithm.name or (ANY_MIXTURE if listed else catalogue.problem.tuning.algorithm)
    if name in MIXTURES and not given.algorithm.name and (shared or given.epoch or given.migration.given()):
        name = MIXTURES[name].fallback or name
    if name not in MIXTURES:
        own = {**shared, "name": name, "islands": given.islands, "epoch": given.epoch, "parallel": parallel_of(given)}
        group = _sized(own, catalogue, "" if given.algorithm.name else ", this problem's default")
        if listed:
            raise NoEffectError("algorithm.groups", f"with algorithm={name}")
        return name, [group]
    listed = listed or MIXTURES[name].groups(catalogue.problem, horizon, given.islands, parallel_of(given))
    if not all(isinstance(own.get("name"), str) and own["name"] not in MIXTURES for own in listed):
        raise InputError(f"Each of algorithm.groups needs a name: {', '.join(METHODS)}, or your own file.py:name.")
    keys = [find_method(own["name"], catalogue.user_objects).keys() for own in listed]
    refuse(shared, set(shared).difference(*keys), "on any of algorithm.groups")
    each = math.ceil(wanted / len(listed)) if (wanted := parallel_of(given)) else None
    inherited = [
        {key: value for key, value in shared.items() if key in own} | {"epoch": given.epoch, "parallel": each}
        for own in keys
    ]
    groups = [_sized(merged(*pair), catalogue) for pair in zip(inherited, listed, strict=True)]
    if given.islands not in (None, total := sum(group.settings.islands for group in groups)):
        raise InputError(f"islands={given.islands}, but algorithm.groups hold {total}.")
    return name, groups


def _sized(settings: Tree, catalogue: Catalogue, remark: str = "") -> Group:
    method = find_method(settings["name"], catalogue.user_objects)
    if catalogue.problem.objectives and not method.takes_several_objectives:
        raise InputError(f"algorithm={label(settings['name'])} needs one objective. Leave algorithm out, or use ga.")
    refuse(settings, set(settings) - set(method.keys()), f"with algorithm={label(settings['name'])}{remark}")
    with explained("algorithm"):
        return Group(method, method.sized(method.Settings(**settings), catalogue.problem))


def _migration(given: Migration, methods: list[Method], drafts: list[Draft], catalogue: Catalogue) -> Migration:
    islands, populations = (
        sum(draft.settings.islands for draft in drafts),
        [method.has_population for method in methods],
    )
    usual = "none" if islands == 1 or not any(populations) else "ring" if all(populations) else "full"
    topology = usual if given.topology is None else given.topology
    if topology == "none":
        if others := sorted(set(given.given()) - {"topology"}):
            why = "with migration.topology=none" + ("" if given.topology else ", the default here")
            raise NoEffectError(f"migration.{others[0]}", why)
        return Migration(topology="none")
    if isinstance(topology, str):
        catalogue.find("topology", topology)
    elif outside := [end for edge in topology for end in edge if not 0 <= end < islands]:
        raise InputError(f"migration.topology names island {outside[0]}, but they are numbered 0 to {islands - 1}.")
    population = min(
        (draft.population for draft in drafts if draft.population),
        default=given.size or 1 if catalogue.problem.objectives else 1,
    )
    if (given.size or 1) > population:
        raise InputError(f"migration.size={given.size} is more than an island holds ({population}).")
    advice = drafts[0].migration if all(populations) else MigrationAdvice()
    interval = math.ceil(10 / drafts[0].settings.epoch) if populations[0] and catalogue.problem.own_code else 1
    defaults: Tree = {
        "topology": topology,
        "interval": advice.interval or interval,
        "size": max(1, int(population * advice.share)) if advice.share else 1 + (population >= 20),
        "emigrants": advice.emigrants or "best",
        "replace": advice.replace or "if_better",
    }
    return Migration(**defaults | given.given())
