"""The GA's defaults: the problem's recipe where it agrees with the user's settings, over the textbook's."""

import math
from dataclasses import replace
from typing import Any

from ...config.tree import Tree
from ...operators.genes import CATEGORY, KIND
from ...problems.base import Problem
from ...problems.tuning import Operator, Recipe
from .settings import GaSettings


def choose_recipe(given: GaSettings, problem: Problem, horizon: int) -> Recipe:
    if problem.objectives:
        return _for_a_front(given, problem, horizon)
    recipes = [*problem.tuning.recipes(horizon), *_differential(given, problem, horizon)]
    named = [recipe for recipe in recipes if _main_operator(recipe) in (*given.crossover.names, *given.mutation.names)]
    recipe = next(iter(named or [recipe for recipe in recipes if _agrees(recipe, given)]), Recipe())
    for role in ("crossover", "mutation"):
        chosen, own = getattr(given, role), getattr(recipe, role)
        if own and chosen.name not in (None, own.name) and _main_operator(recipe) not in chosen.names:
            recipe = replace(recipe, **{role: None})  # type: ignore[arg-type]  # its options are not the chosen one's
    return recipe


def as_settings(recipe: Recipe) -> Tree:
    operators = {"selection": recipe.selection, "crossover": recipe.crossover, "mutation": recipe.mutation}
    return {
        "population": recipe.population,
        **{role: {"name": own.name, **own.options} for role, own in operators.items() if own},
        "local_search": recipe.local_search,
        "survival": recipe.survival,
        "stall": recipe.stall,
    }


def textbook(problem: Problem, horizon: int) -> Recipe:
    space = problem.space
    operators: dict[str, tuple[str, Any]] = {
        "binary": ("uniform", "flip"),
        "numeric": ("sbx", "polynomial"),
        "permutation": ("order", ["inversion", "swap", "insertion"]),
    }
    crossover, mutation = operators[space.kind]
    return Recipe(
        population=min(200, max(8, round(math.sqrt(horizon) / 2))),
        selection=Operator("tournament"),
        crossover=Operator(crossover, {"probability": 0.9}),
        mutation=Operator(mutation, {"probability": 0.5 if space.kind == "permutation" else 1.0}),
        local_search=False,
        survival="generational",
        stall=100 if space.kind != "permutation" else 100 + 2 * space.size,
    )


def _for_a_front(given: GaSettings, problem: Problem, horizon: int) -> Recipe:
    """The archive keeps the whole front, so the population can be small, and quick to converge."""
    count, space = len(problem.objectives), problem.space
    is_numeric = space.kind == "numeric" and not (space.bounds[:, KIND] == CATEGORY).all()
    return Recipe(
        population=min(50 * count, max(6 * count, round(count * math.sqrt(horizon) / 5))),
        selection=None if given.selection.name else Operator("tournament", {"size": 2}),
        crossover=Operator(["sbx", "differential"], {"probability": 1.0})
        if is_numeric and not given.crossover.name
        else None,
        mutation=Operator("polynomial", {"probability": 0.5}) if is_numeric and not given.mutation.name else None,
        survival="nsga2" if count == 2 else "nsga3",
    )


def _differential(given: GaSettings, problem: Problem, horizon: int) -> list[Recipe]:
    space = problem.space
    if space.kind != "numeric" or (space.bounds[:, KIND] == CATEGORY).all():
        return []
    # The descent scores one point at a time, and is slow along a constraint's edge or on whole numbers.
    descends = not (given.crossover.name or problem.in_batches or problem.constrained or space.discrete)
    descends &= (given.parallel or 1) == 1
    recipe = Recipe(
        population=max(6, min(round(math.sqrt(horizon) / 3), 20 + 4 * space.size, 150)),
        selection=Operator("everyone"),
        crossover=Operator("differential", {"probability": 1.0}),
        mutation=Operator("none"),
        local_search="descent" if descends else None,
        survival="parent",
        stall=30,
        only_if_named=problem.noisy,  # a parent is never scored again, so it would survive on a lucky draw
    )
    return [recipe]


def _main_operator(recipe: Recipe) -> Any:
    """The operator that a recipe is built around, if its children compete with their parents."""
    if recipe.survival in (None, "generational"):
        return None
    return next((own.name for own in (recipe.crossover, recipe.mutation) if own and own.name != "none"), None)


def _agrees(recipe: Recipe, given: GaSettings) -> bool:
    """Someone who sets textbook operators or rates wants the textbook GA."""
    if _main_operator(recipe) is None:
        return True
    is_textbook = given.selection.given() or given.crossover.name or given.elites is not None
    is_unused = any(
        getattr(recipe, role).name == "none" and getattr(given, role).given() for role in ("crossover", "mutation")
    )
    is_too_small = recipe.population == 1 and (given.population or 1) > 1
    is_other = given.mutation.name or given.survival == "generational"
    return not (is_textbook or is_unused or is_too_small or is_other or recipe.only_if_named)
