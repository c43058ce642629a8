"""The genetic algorithm as a method: its defaults, its checks, and its joint restarts."""

from collections.abc import Sequence
from functools import partial

from ...config.schema import Part
from ...config.tree import Tree, flatten, merged
from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ...operators.runtime.parts import parameters
from ...problems.base import Problem
from ..base import EPOCH_SECONDS, Coordinator, Draft, Method, Situation, batch_for_parallel, check_memory, refuse
from ..catalogue import Catalogue
from ..island import Island, IslandContext
from ..messages import EpochStart, Report
from ..pareto.island import FrontIsland
from ..pareto.ranking import ORDERS
from ..population import PopulationIsland
from .nsga import ParetoEvolution
from .recipes import as_settings, choose_recipe, textbook
from .settings import GaSettings
from .strategy import LOCAL_SEARCHES, Evolution

MOST_FOR_INFILL = 25_000  # evaluations; with more, the objective is likely to cost less than choosing its children


class GeneticAlgorithm(Method[GaSettings]):
    Settings = GaSettings
    restarts_jointly = takes_several_objectives = True

    def resolve(self, sized: GaSettings, catalogue: Catalogue, horizon: int) -> Draft:
        problem, users = catalogue.problem, sized.given()
        recipe = choose_recipe(sized, problem, horizon)
        defaults = merged(as_settings(textbook(problem, horizon)), as_settings(recipe))
        population = max(defaults["population"], 2 * (sized.elites or 0))
        population = sized.population or max(population, batch_for_parallel(sized))
        if (sized.survival or defaults["survival"]) == "generational":
            defaults["elites"] = min(2, population - 1)
        for role in ("crossover", "mutation"):
            if (getattr(sized, role).name or defaults[role]["name"]) == "none":
                defaults[role] = {"name": "none"}
        defaults |= {
            "population": population,
            "initial": "constructed",
            "adapt": True,
            "tolerance": 1e-9,
            "restart": not problem.objectives,
        }
        if can_fill := problem.objectives and problem.space.kind == "numeric":
            is_cheap = horizon > MOST_FOR_INFILL or problem.space.size > 2000
            defaults["infill"] = not (sized.crossover.name or sized.mutation.name or is_cheap)
        refuse(users, ["infill"] * (not can_fill), "without several objectives over numbers")
        settings = GaSettings(**merged(defaults, users))
        _check_survival(settings, users, catalogue)
        _resolve_operators(settings, users, catalogue)
        seconds = population * (recipe.child_seconds or self.evaluation_seconds(problem))
        epoch_seconds = self.epoch_seconds(problem, horizon, EPOCH_SECONDS if recipe.migration.interval else None)
        return Draft(settings, population, seconds, epoch_seconds, 1, recipe.migration, population)

    def follows_schedule(self, settings: GaSettings) -> bool:
        return any(key.rpartition(".")[2].startswith("final_") for key in flatten(settings.given()))

    def operators(self, settings: GaSettings) -> list[tuple[str, Part, int]]:
        return [("crossover", settings.crossover, 2), ("mutation", settings.mutation, 1)]

    def island(self, settings: GaSettings, context: IslandContext) -> Island:
        if context.problem.objectives:
            return FrontIsland(context, settings.epoch or 1, partial(ParetoEvolution, settings))
        return PopulationIsland(context, settings.epoch or 1, partial(Evolution, settings))

    def coordinator(self, settings: GaSettings, problem: Problem, rng: Array) -> Coordinator:
        return JointRestarts() if settings.restart else Coordinator()


class JointRestarts(Coordinator):
    """Migrants would overrun a lone new population, so connected ones restart together."""

    def direct(self, reports: Sequence[Report], starts: Sequence[EpochStart], situation: Situation) -> None:
        for start in starts:
            start.restart = situation.has_budget and situation.populations_converged


def _check_survival(settings: GaSettings, users: Tree, catalogue: Catalogue) -> None:
    assert settings.population and settings.survival
    if not catalogue.problem.objectives:
        catalogue.find("survival", settings.survival)
    elif settings.survival not in ORDERS:
        raise InputError(f"With several objectives, algorithm.survival must be {' or '.join(ORDERS)}.")
    else:
        refuse(users, [key for key in ("local_search", "restart") if users.get(key)], "with several objectives")
    if settings.survival != "generational":
        refuse(
            users, ["elites"], f"with algorithm.survival={settings.survival}, where no parent is lost to a worse child"
        )
    if (settings.elites or 0) >= settings.population:
        raise InputError(
            f"algorithm.elites={settings.elites} must be less than algorithm.population={settings.population}."
        )
    check_memory("population", settings.population, catalogue.problem)


def _resolve_operators(settings: GaSettings, users: Tree, catalogue: Catalogue) -> None:
    problem, mutation = catalogue.problem, settings.mutation
    if not settings.selection.names:
        raise InputError("algorithm.selection cannot be none; `everyone` selects without pressure.")
    if settings.local_search is True:
        settings.local_search = next(
            iter(catalogue.fitting("local_search", {}) or catalogue.fitting("local_search", LOCAL_SEARCHES)), None
        )
        if not settings.local_search:
            raise InputError("algorithm.local_search: this problem has none. Give your own as file.py:name.")
    if isinstance(settings.local_search, str):
        catalogue.find("local_search", settings.local_search, LOCAL_SEARCHES)
    for role in ("crossover", "mutation"):
        part = getattr(settings, role)
        if not part.names:
            refuse(users, [f"{role}.{key}" for key in part.given() if key != "name"], f"with no {role}")
        if part.final_probability is None and getattr(part, "final_rate", None) is None:
            refuse(users, [f"{role}.decay"], "without a final probability or rate")
    if not any("rate" in parameters(function) for function in catalogue.functions("mutation", mutation)):
        reason = (
            f"with {' and '.join(mutation.names)}, which do not work gene by gene. Set algorithm.mutation.probability"
        )
        refuse(users, ["mutation.rate", "mutation.final_rate"], reason)
    elif mutation.rate is None:
        mutation.rate = min(0.5, 1 / problem.space.size)
    settings.selection = catalogue.resolved("selection", settings.selection, several=False)
    settings.crossover = catalogue.resolved("crossover", settings.crossover)
    settings.mutation = catalogue.resolved("mutation", mutation)
