"""The descent that takes turns with a population on real numbers."""

import numpy as np
import pytest
from helpers import plan_for

import islands
from islands.driver.progress import Progress
from islands.driver.search import Search

SPACE = islands.Real(-5, 5, size=4)


def test_it_solves_what_the_population_alone_cannot(run):
    settings = {"problem": {"dimensions": 100, "shift": 1}, "stop": {"evaluations": 150_000}}
    assert run("function", **settings).best < 1e-6
    assert run("function", algorithm={"local_search": False}, **settings).best > 1


def test_it_starts_again_when_it_stalls_and_every_call_is_counted():
    values = []
    cost = islands.objective(SPACE)(lambda x: values.append(np.abs(x).max().round(1)) or values[-1])
    search = Search(plan_for("algorithm=ga", "islands=2", "stop.evaluations=5000", objective=cost), Progress())
    progress = search.advance(1000).progress
    assert (progress.evaluations, progress.best.energy) == (len(values), min(values))
    first, second = search.islands.islands.values()
    assert (first.strategy.side_search.restarts > 1, second.strategy.side_search.tallies()) == (True, {})


@pytest.mark.parametrize(
    ("space", "options", "overrides", "expected"),
    [
        (SPACE, {}, [], "descent"),
        ({"x": SPACE, "n": islands.Integer(0, 5)}, {}, ["algorithm.population=30"], "descent"),
        (islands.Integer(0, 5, size=4), {}, [], False),
        (islands.Integer(0, 5, size=4), {}, ["algorithm.local_search=true"], "descent"),
        (SPACE, {"batch": True}, [], False),
        (SPACE, {"noisy": True}, [], False),
        (SPACE, {"constraints": lambda x: x[0]}, [], False),
        (SPACE, {}, ["algorithm/crossover=differential"], False),
        (SPACE, {}, ["algorithm/selection=roulette"], False),
    ],
)
def test_when_it_is_the_default(space, options, overrides, expected):
    plan = plan_for("algorithm=ga", *overrides, objective=islands.objective(space, **options)(lambda x: 0))
    assert plan.config.algorithm.local_search == expected
