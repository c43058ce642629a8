"""Filling in one group's method, and refusing the settings that it would ignore."""

from typing import NamedTuple

from ..operators.errors import InputError
from ..operators.real_moves import moves_for
from ..problems.base import LONGEST_FIXED_LADDER, Problem
from .catalogue import Catalogue
from .library import is_source
from .recipes import ga_recipe
from .schema import Group, NoEffectError
from .tree import Tree, flatten, merged

EPOCH_SECONDS = 0.035
SHORT_EPOCH_SECONDS = 0.004  # under this, the end of an epoch costs a noticeable share of it
MAX_ISLAND_BYTES = 2**32

_SHARED = ("name", "initial", "adapt", "tolerance", "islands", "epoch")
_METROPOLIS = (*_SHARED, "moves", "schedule", "hot", "cold")
_BREEDING = ("selection", "crossover", "mutation", "local_search", "survival")
KEYS = {
    "ga": (*_SHARED, *_BREEDING, "population", "elites", "stall", "restart"),
    "annealing": _METROPOLIS,
    "tempering": (*_METROPOLIS, "ladder", "replicas", "swap_interval"),
}
_SPACE_MOVES = {"binary": ["flip", "trade"], "permutation": ["inversion", "swap", "insertion"]}


def refuse(settings: Tree, keys: tuple[str, ...], reason: str) -> None:
    """Refuse any of some keys under `algorithm`, or anything within them, that is set."""
    for key in flatten(settings):
        if any(key == own or key.startswith(f"{own}.") for own in keys):
            raise NoEffectError(f"algorithm.{key}", reason)


class Draft(NamedTuple):
    """A group that is complete but for the length of its epoch."""

    group: Group
    migration: Tree  # what suits it
    unit_seconds: float  # of a generation or a sweep
    epoch_seconds: float  # what would suit it alone


def settle_group(given: Group, catalogue: Catalogue, horizon: int) -> Draft:
    """`horizon` is one island's."""
    assert given.name and given.islands
    users = given.given()
    refuse(users, tuple(set(users) - set(KEYS[given.name])), f"with algorithm={given.name}")
    defaults = (_ga_defaults if given.name == "ga" else _metropolis_defaults)(given, catalogue.problem, horizon)
    migration, unit_seconds = defaults.pop("migration", {}), defaults.pop("unit_seconds")
    group = Group(**merged({"initial": "constructed", "adapt": True, **defaults}, users))
    (_check_ga if given.name == "ga" else _check_metropolis)(group, users, catalogue)
    for role in ("selection", "crossover", "mutation", "moves", "schedule"):
        part = getattr(group, role)
        if len(part.names) > 1 and role in ("selection", "schedule"):
            raise InputError(f"algorithm.{role} takes one name, not several.")
        setattr(group, role, type(part)(**part.given() | catalogue.settle_options(role, part)))
    return Draft(group, migration, unit_seconds, _epoch_seconds(group, catalogue.problem, horizon))


def with_epochs(drafts: list[Draft]) -> list[Group]:
    """No group's epoch is shorter than the shortest that another can have, or that one would take most of the time."""
    slowest = max(draft.unit_seconds * (draft.group.swap_interval or 1) for draft in drafts)
    for group, _, unit_seconds, seconds in drafts:
        interval = group.swap_interval or 1
        group.epoch = group.epoch or max(1, round(max(seconds, slowest) / unit_seconds / interval)) * interval
    return [draft.group for draft in drafts]


def _epoch_seconds(group: Group, problem: Problem, horizon: int) -> float:
    """Long enough to hide a round of calls to the workers, but leaving a short run some points for its curve."""
    seconds = EPOCH_SECONDS
    if group.name == "tempering":  # many rungs share each worker, and their swaps must be frequent
        seconds *= max(0.25, min(1, 2 / (group.islands or 1)))
    whole = horizon * problem.evaluation_seconds(str(group.name))
    points = 100 if problem.own_code else min(25, max(12, whole / SHORT_EPOCH_SECONDS))
    return min(seconds, whole / points)


def _ga_defaults(given: Group, problem: Problem, horizon: int) -> Tree:
    recipe = ga_recipe(given, problem, horizon)
    recipe.pop("only_if_named", None)
    if not given.population and given.elites:
        recipe["population"] = max(recipe["population"], 2 * given.elites)
    population = given.population or recipe["population"]
    if (given.survival or recipe["survival"]) == "generational":
        recipe["elites"] = min(2, population - 1)
    for role in ("crossover", "mutation"):
        if (getattr(given, role).name or recipe[role]["name"]) == "none":
            recipe[role] = {"name": "none"}
    child_seconds = recipe.pop("child_seconds", problem.evaluation_seconds("ga"))
    return recipe | {"tolerance": 1e-9, "restart": True, "unit_seconds": population * child_seconds}


def _check_ga(group: Group, users: Tree, catalogue: Catalogue) -> None:
    problem, mutation = catalogue.problem, group.mutation
    assert group.population and group.survival
    catalogue.find("survival", group.survival)
    if not group.selection.names:
        raise InputError("algorithm.selection cannot be none; `everyone` selects without pressure.")
    if group.survival != "generational":
        refuse(
            users, ("elites",), f"with algorithm.survival={group.survival}, where no parent is lost to a worse child"
        )
    if (group.elites or 0) >= group.population:
        raise InputError(f"algorithm.elites={group.elites} must be less than algorithm.population={group.population}.")
    _check_memory("population", group.population, problem)
    if group.local_search is True:
        generic = "descent" if problem.space.kind == "numeric" else None
        group.local_search = next(iter(problem.parts("local_search")), generic)
        if not group.local_search:
            raise InputError("algorithm.local_search: this problem has none. Give your own as file.py:name.")
    if isinstance(group.local_search, str):
        catalogue.find("local_search", group.local_search)
    for role in ("crossover", "mutation"):
        part = getattr(group, role)
        if not part.names:
            refuse(users, tuple(f"{role}.{key}" for key in part.given() if key != "name"), f"with no {role}")
        if part.final_probability is None and getattr(part, "final_rate", None) is None:
            refuse(users, (f"{role}.decay",), "without a final probability or rate")
    if not catalogue.takes("mutation", mutation, "rate"):
        reason = (
            f"with {' and '.join(mutation.names)}, which do not work gene by gene. Set algorithm.mutation.probability"
        )
        refuse(users, ("mutation.rate", "mutation.final_rate"), reason)
    elif mutation.rate is None:
        mutation.rate = min(0.5, 1 / problem.space.size)


def _check_memory(key: str, solutions: int, problem: Problem) -> None:
    if solutions * problem.space.size * problem.space.dtype().itemsize > MAX_ISLAND_BYTES:
        raise InputError(f"algorithm.{key}={solutions} needs more than the limit of 4 GiB an island.")


def _metropolis_defaults(given: Group, problem: Problem, horizon: int) -> Tree:
    assert given.name
    moves = _SPACE_MOVES.get(problem.space.kind) or moves_for(problem.space)
    recipe = next(iter(problem.recipes(given.name, horizon)), {})
    defaults = {"moves": {"name": moves}, "tolerance": 1e-3, **recipe}
    ladder = given.ladder
    if given.name == "annealing":
        defaults["schedule"] = {"name": "geometric"}
    else:
        defaults["ladder"] = {"name": "explicit" if ladder.temperatures else "adaptive"}
        too_long = problem.space.size > LONGEST_FIXED_LADDER and not (ladder.given() or given.hot or given.cold)
        if given.schedule.names or too_long:
            defaults["ladder"]["cooling"] = 0.1
        if (ladder.cooling or defaults["ladder"].get("cooling", 1)) < 1:
            defaults["schedule"] = {"name": "geometric"}
        if (given.replicas or 1) > 1:
            defaults["swap_interval"] = max(1, min(10, 2**16 // problem.space.size)) if not problem.own_code else 1
    sweep_seconds = problem.space.size * problem.evaluation_seconds(given.name)
    return defaults | {"unit_seconds": (given.replicas or 1) * sweep_seconds}


def _check_metropolis(group: Group, users: Tree, catalogue: Catalogue) -> None:
    ladder, schedule = group.ladder, group.schedule
    if not group.moves.names:
        raise InputError("algorithm.moves cannot be none.")
    if "correlated" in group.moves.names and catalogue.problem.space.size > 2000:
        raise InputError("algorithm.moves: correlated is limited to 2,000 variables.")
    if group.hot and group.cold and group.hot < group.cold:
        raise InputError(f"algorithm.hot={group.hot:g} must not be below algorithm.cold={group.cold:g}.")
    if group.name == "annealing":
        if not schedule.names:
            raise InputError("algorithm.schedule cannot be none; `constant` holds one temperature.")
        name = schedule.names[0]
        fixed = {"geometric": "p", "logarithmic": "c"}.get(name)
        if name in ("logarithmic", "constant"):
            refuse(users, ("hot",), f"with the {name} schedule, which algorithm.cold sets")
        if not is_source(name) and fixed in schedule.options:
            refuse(users, ("cold",), f"with algorithm.schedule.{fixed}")
        return
    assert group.islands and group.replicas
    _check_memory("replicas", group.replicas, catalogue.problem)
    if group.replicas == 1:
        refuse(users, ("swap_interval",), "with one replica an island")
    if ladder.name != "explicit":
        refuse(users, ("ladder.temperatures",), f"with the {ladder.name} ladder")
    elif len(ladder.temperatures or ()) != group.islands * group.replicas:
        rungs = group.islands * group.replicas
        raise InputError(f"algorithm.ladder.temperatures must list {rungs} temperatures, one for each replica.")
    else:
        refuse(users, ("hot", "cold"), "with an explicit ladder")
