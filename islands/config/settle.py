"""Turning a config with gaps into one with none. Settling a settled config changes nothing."""

import math
from collections.abc import Sequence
from typing import Any

from ..operators.errors import InputError
from ..operators.genes import KIND, REAL
from ..problems.base import Problem
from .catalogue import Catalogue
from .methods import KEYS, refuse, settle_group, with_epochs
from .problems import known_optimum
from .schema import Algorithm, Config, Group, Migration, NoEffectError
from .tree import Tree, flatten, merged


def settle(given: Config, catalogue: Catalogue, horizon: int | None = None) -> Config:
    """`horizon`, from a pilot run, stands in for the one that the nominal costs would give."""
    problem = catalogue.problem
    _check_problem_settings(given, problem)
    groups = _sized_groups(given, problem)
    horizon = given.horizon or horizon or _horizon(given, groups, problem)
    horizons = island_horizons(groups, problem, horizon)
    drafts = [settle_group(group, catalogue, own) for group, own in zip(groups, horizons, strict=True)]
    groups = with_epochs(drafts)
    if given.stop.epochs and not given.horizon:
        by_epochs = given.stop.epochs * sum(evaluations_per_epoch(group, problem) for group in groups)
        horizon = min(by_epochs, horizon) if given.stop.evaluations else by_epochs
    config = given.model_copy(deep=True)
    config.horizon, config.islands = horizon, sum(group.islands or 0 for group in groups)
    config.problem.optimum = known_optimum(given.problem.optimum, problem.name, getattr(given.problem, "path", None))
    for key, value in problem.chosen.items():
        setattr(config.problem, key, value)
    config.migration = _migration(given.migration, groups, drafts[0].migration, catalogue)
    if given.algorithm.groups or given.algorithm.name == "hybrid":
        config.algorithm = Algorithm(name="hybrid", groups=groups, polish=given.algorithm.polish)
    else:
        own = groups[0].given()
        config.epoch, _ = own.pop("epoch"), own.pop("islands")
        config.algorithm = Algorithm(**own, polish=given.algorithm.polish)
    return config


def is_timed(given: Config) -> bool:
    """Whether the horizon must be estimated from seconds."""
    return bool(given.stop.seconds) and not (given.horizon or given.stop.evaluations or given.stop.epochs)


def needs_pilot(config: Config, problem: Problem) -> bool:
    """Nominal costs are close enough to size a built-in problem's population, but not a schedule.

    A mixture goes by them too: its evaluations differ in cost, and a short pilot may see only the dearest.
    """
    first, *others = config.groups()
    return problem.own_code or (not others and (first.name != "ga" or _has_rate_schedule(first)))


def _has_rate_schedule(group: Group) -> bool:
    return any(key.rpartition(".")[2].startswith("final_") for key in flatten(group.given()))


def island_horizons(groups: Sequence[Group], problem: Problem, horizon: int) -> list[int]:
    """One island's part of the horizon, in each group: all get about the same time."""
    speeds = [1 / problem.evaluation_seconds(str(group.name)) for group in groups]
    total = sum(speed * (group.islands or 0) for speed, group in zip(speeds, groups, strict=True))
    return [max(1, round(horizon * speed / total)) for speed in speeds]


def evaluations_per_epoch(group: Group, problem: Problem) -> int:
    per_unit = group.population or problem.space.size * (group.replicas or 1)
    return (group.islands or 0) * (group.epoch or 0) * per_unit


def _horizon(given: Config, groups: list[Group], problem: Problem) -> int:
    share = given.search_share
    if given.stop.evaluations:
        return math.ceil(given.stop.evaluations * share)
    if given.stop.seconds and not given.stop.epochs:
        speeds = [(group.islands or 0) / problem.evaluation_seconds(str(group.name)) for group in groups]
        return math.ceil(given.stop.seconds * share * sum(speeds))
    return sum(
        (group.islands or 0) * (group.replicas or 1) * problem.horizon(str(group.name)) // _discount(group)
        for group in groups
    )


def _discount(group: Group) -> int:
    """A ladder's replicas help each other, so each needs less than a lone chain."""
    return 4 if group.name == "tempering" else 1


def _check_problem_settings(given: Config, problem: Problem) -> None:
    for key in ("on_error", "timeout", "log_evaluations"):
        if getattr(given.problem, key) is not None and not problem.own_code:
            raise NoEffectError(f"problem.{key}", "on a built-in energy")
    if given.problem.penalty and not problem.constrained:
        raise NoEffectError("problem.penalty", "without constraints")
    if given.algorithm.polish and not (problem.space.bounds[:, KIND] == REAL).any():
        raise NoEffectError("algorithm.polish", "without real variables")


def _sized_groups(given: Config, problem: Problem) -> list[Group]:
    """The user's groups, each with a method's name and its numbers of islands and replicas."""
    shared = given.algorithm.given()
    listed, _ = shared.pop("groups", None), shared.pop("polish", None)
    name = shared.pop("name", "hybrid" if listed else problem.algorithm)
    if name != "hybrid":
        if listed:
            raise NoEffectError("algorithm.groups", f"with algorithm={name}")
        refuse(shared, tuple(set(shared) - set(KEYS[name])), _not_used_by(name, given))
        return [_sized({**shared, "name": name, "islands": given.islands, "epoch": given.epoch}, problem)]
    if not listed:
        if given.islands == 1:
            raise InputError("algorithm=hybrid needs islands=2 or more.")
        listed = [{"name": "ga"}, {"name": "tempering"}]
        if given.islands:
            populations = max(1, given.islands // 3)
            listed[0]["islands"], listed[1]["islands"] = populations, given.islands - populations
    if not all(group.get("name") in KEYS for group in listed):
        raise InputError("Each of algorithm.groups needs a name: ga, annealing or tempering.")
    used = {key for group in listed for key in KEYS[group["name"]]}
    refuse(shared, tuple(set(shared) - used), "on any of algorithm.groups")
    groups = []
    for own in listed:
        inherited = {key: value for key, value in shared.items() if key in KEYS[own["name"]]}
        groups.append(_sized(merged(inherited | {"epoch": given.epoch}, own), problem))
    if given.islands not in (None, total := sum(group.islands or 0 for group in groups)):
        raise InputError(f"islands={given.islands}, but algorithm.groups hold {total}.")
    return groups


def _not_used_by(name: str, given: Config) -> str:
    return f"with algorithm={name}" + ("" if given.algorithm.name else ", this problem's default")


def _sized(settings: dict[str, Any], problem: Problem) -> Group:
    group = Group(**settings)
    if group.name != "tempering":
        group.islands = group.islands or problem.islands(str(group.name))
        return group
    rungs = len(group.ladder.temperatures or ())
    if group.islands in (None, 1) and not group.replicas and not rungs:  # one replica would be no ladder
        group.islands = group.islands or 2
        group.replicas = problem.islands("tempering") // group.islands
    elif not group.islands:
        group.islands = max(1, rungs // (group.replicas or 1)) if rungs else 2
    group.replicas = group.replicas or max(1, rungs // group.islands)
    return group


def _migration(given: Migration, groups: list[Group], suited: Tree, catalogue: Catalogue) -> Migration:
    islands, names = sum(group.islands or 0 for group in groups), {group.name for group in groups}
    usual = "none" if islands == 1 or "ga" not in names else "ring" if names == {"ga"} else "full"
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
    population = min((group.population for group in groups if group.population), default=1)
    if (given.size or 1) > population:
        raise InputError(f"migration.size={given.size} is more than an island holds ({population}).")
    suited = dict(suited) if names == {"ga"} else {}
    size = max(1, int(population * suited.pop("share"))) if "share" in suited else 1 + (population >= 20)
    interval = math.ceil(10 / (groups[0].epoch or 1)) if groups[0].name == "ga" and catalogue.problem.own_code else 1
    defaults: Tree = {
        "topology": topology,
        "interval": interval,
        "size": size,
        "emigrants": "best",
        "replace": "if_better",
    }
    return Migration(**defaults | suited | given.given())
