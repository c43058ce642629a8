"""A GA's default settings: the problem's recipe where it agrees with the user, over the space's."""

import math
from typing import Any

from ..operators.genes import CATEGORY, KIND
from ..problems.base import Problem
from .schema import Group
from .tree import Tree, merged


def ga_recipe(given: Group, problem: Problem, horizon: int) -> Tree:
    recipes = [*problem.recipes("ga", horizon), *_differential(given, problem, horizon)]
    named = [recipe for recipe in recipes if _signature(recipe) in (*given.crossover.names, *given.mutation.names)]
    recipe = dict(next(iter(named or [recipe for recipe in recipes if _agrees(recipe, given)]), {}))
    for role in ("crossover", "mutation"):
        chosen = getattr(given, role)
        if chosen.name not in (None, recipe.get(role, {}).get("name")) and _signature(recipe) not in chosen.names:
            recipe.pop(role, None)  # its options belong to an operator that is not in use
    return merged(_textbook(problem, horizon), recipe)


def _textbook(problem: Problem, horizon: int) -> Tree:
    space = problem.space
    crossover, mutation = {
        "binary": ("uniform", "flip"),
        "numeric": ("sbx", "polynomial"),
        "permutation": ("order", ["inversion", "swap", "insertion"]),
    }[space.kind]
    return {
        "population": min(200, max(8, round(math.sqrt(horizon) / 2))),
        "selection": {"name": "tournament"},
        "crossover": {"name": crossover, "probability": 0.9},
        "mutation": {"name": mutation, "probability": 0.5 if space.kind == "permutation" else 1.0},
        "local_search": False,
        "survival": "generational",
        "stall": 100 if space.kind != "permutation" else 100 + 2 * space.size,
    }


def _differential(given: Group, problem: Problem, horizon: int) -> list[Tree]:
    space = problem.space
    if space.kind != "numeric" or (space.bounds[:, KIND] == CATEGORY).all():
        return []
    recipe = {
        "population": max(6, min(round(math.sqrt(horizon) / 3), 20 + 4 * space.size, 150)),
        "selection": {"name": "everyone"},
        "crossover": {"name": "differential", "probability": 1.0},
        "mutation": {"name": "none"},
        "survival": "parent",
        "stall": 30,
    }
    # The descent scores one point at a time, and crawls along a constraint's edge or a lattice.
    if not (given.crossover.name or problem.in_batches or problem.constrained or space.discrete):
        recipe["local_search"] = "descent"
    # A parent that is never scored again would live on a lucky draw of the noise.
    return [recipe | {"only_if_named": problem.noisy}]


def _signature(recipe: Tree) -> Any:
    """The operator that a recipe is built around, if its children compete with their parents."""
    if recipe.get("survival", "generational") == "generational":
        return None
    return recipe["crossover"]["name"] if recipe["crossover"]["name"] != "none" else recipe["mutation"]["name"]


def _agrees(recipe: Tree, given: Group) -> bool:
    """Someone who sets textbook operators or rates wants the textbook GA."""
    if _signature(recipe) is None:
        return True
    textbook = given.selection.given() or given.crossover.name or given.elites is not None
    unused = any(recipe[role]["name"] == "none" and getattr(given, role).given() for role in ("crossover", "mutation"))
    crowded = recipe["population"] == 1 and (given.population or 1) > 1
    other = given.mutation.name or given.survival == "generational"
    return not (textbook or unused or crowded or other or recipe.get("only_if_named"))
