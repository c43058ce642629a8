"""The GA's defaults for a tour: edge assembly where the horizon lets it converge, else chained Lin-Kernighan."""

from typing import Any

LARGEST_POPULATION = 120
SMALLEST_POPULATION = 8


def member_seconds(cities: int) -> float:
    """Roughly what one member costs from its construction until the population converges."""
    return 2e-3 + 8e-8 * cities**1.65


def evaluation_seconds(cities: int) -> float:
    return member_seconds(cities) / (60 * cities)


def default_horizon(cities: int) -> int:
    return round(min(LARGEST_POPULATION * member_seconds(cities), 60) / evaluation_seconds(cities))


def ga_recipes(cities: int, symmetric: bool, horizon: int) -> list[dict[str, Any]]:
    affordable = int(horizon * evaluation_seconds(cities) / member_seconds(cities))
    population = min(LARGEST_POPULATION, max(SMALLEST_POPULATION, affordable))
    common = {"selection": {"name": "everyone"}, "local_search": "lin_kernighan"}
    assembly = common | {
        "population": population,
        "crossover": {"name": "edge_assembly", "probability": 1.0},
        "mutation": {"name": "none"},
        "survival": "entropy",
        "stall": 15,
        "child_seconds": 4e-5 + 8e-8 * cities,
        # Trading tours, rather than copying the best, keeps all the islands' edges alive.
        "migration": {"interval": 1, "share": 0.5, "emigrants": "random", "replace": "emigrants"},
    }
    chained = common | {
        "population": 1,
        "crossover": {"name": "none"},
        "mutation": {"name": "kicks", "probability": 1.0},
        "survival": "parent",
        "stall": 100 + cities // 10,
        "child_seconds": 4e-3 + 1.5e-7 * cities,
        "migration": {"interval": 1},
    }
    memetic = {
        "population": min(population, 30),
        "local_search": "lin_kernighan",
        "child_seconds": 5e-5 + 1e-6 * cities,
    }
    if not symmetric:
        return [chained, memetic]
    return [assembly, chained, memetic] if affordable >= SMALLEST_POPULATION else [chained, assembly, memetic]
