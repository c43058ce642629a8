"""Ordinary slips in users' code give the right result or a message, and never a wrong result."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, cli, plan_for

import islands
from islands import Permutation, Real
from islands.driver.progress import Progress
from islands.driver.search import Search
from islands.methods import island

ORDER = islands.objective(Permutation(6))(lambda x: x @ np.arange(6))
BUDGET = {"evaluations": 1500}


def jiggle(x, rng):
    x[islands.below(rng, len(x))] += islands.normal(rng)


def stretch(first, second, rng):
    for gene in range(len(first)):
        first[gene], second[gene] = 3 * first[gene] - 2 * second[gene], 3 * second[gene] - 2 * first[gene]


def jiggling(walker):
    jiggle(walker.x, walker.rng)


@pytest.mark.parametrize(
    "method",
    [
        {"mutation": jiggle},
        {"crossover": stretch},
        {"local_search": jiggle},
        {"name": "annealing", "moves": jiggle},
        {"name": "annealing", "moves": islands.Move(jiggling)},
    ],
)
def test_numbers_stay_within_their_bounds(run, method):
    seen = []
    cost = islands.objective(Real(0, 1, size=3))(lambda x: seen.append(x) or x.sum())
    assert 0 <= run(cost, algorithm=method, stop=BUDGET).best < 0.5
    assert 0 <= np.min(seen) < np.max(seen) <= 1


def duplicate(x, rng):
    x[0] = x[1]


def on_a_copy(x, rng):
    return x[::-1].copy()


def as_generator(x, rng):
    x[rng.integers(6)] = 0


@pytest.mark.parametrize(
    ("mutation", "message"),
    [(duplicate, "outside the space"), (on_a_copy, "in place"), (as_generator, r"rng\.integers.*islands\.below")],
)
def test_a_plainly_wrong_operator_is_refused(run, mutation, message):
    with pytest.raises(islands.InputError, match=f"algorithm.mutation: {mutation.__name__}.*{message}"):
        run(ORDER, algorithm={"mutation": mutation})


def test_an_operator_with_its_own_randomness_gets_a_warning(run):
    def shuffled(x, rng):
        np.random.shuffle(x)

    with pytest.warns(UserWarning, match="shuffled does not repeat itself"):
        run(ORDER, algorithm={"mutation": shuffled}, stop=BUDGET)


def test_a_solution_outside_the_space_is_never_the_result(run):
    with pytest.raises(islands.IslandsError, match="outside the space"):
        run(ORDER, algorithm={"local_search": duplicate}, stop=BUDGET)


@pytest.mark.parametrize("options", [{}, {"compiled": True}, {"batch": True}])
def test_a_constraint_that_answers_true_or_false_is_refused(run, options):
    def at_least_one(x):
        return x[..., 0] >= 1

    cost = islands.objective(Real(0, 5, size=2), constraints=at_least_one, **options)(lambda x: x.sum(axis=-1))
    with pytest.raises(islands.IslandsError, match=r"constraint, at_least_one, that returns .* at most 0"):
        run(cost, stop=BUDGET)
    with pytest.raises(islands.InputError, match=r"no setting problem\.true_is_broken"):
        run(cost, stop=BUDGET, problem={"true_is_broken": True})


def test_other_faults_of_constraints_name_them(run):
    with pytest.raises(islands.InputError, match="constraints must be functions"):
        islands.objective(Real(0, 1), constraints=["x > 1"])
    for answer, message in ((None, "constraint, constraint_0, that returns None"), (math.nan, "or a constraint")):
        with pytest.raises(islands.ObjectiveError, match=message):
            run(islands.objective(Real(0, 1), constraints=lambda x, own=answer: own)(float), stop=BUDGET)


def test_a_source_that_starts_a_run_is_told_to_guard_it(capsys):
    Path("my.py").write_text(
        "import islands\ncost = islands.objective(islands.Real(0, 1))(abs)\nislands.optimize(cost)\n"
    )
    assert cli("problem=custom", "problem.source=my.py:cost", *QUICK) == 2
    assert '__name__ == "__main__"' in capsys.readouterr().err
    assert not Path("outputs").exists()


def test_a_topology_that_fails_is_not_taken_for_a_full_disk(run):
    with pytest.raises(islands.IslandsError, match=r"(?s)migration\.topology raised.*edges\.txt"):
        run("onemax", epoch=1, migration={"topology": lambda count, rng: Path("edges.txt").read_text()})


def test_isolated_evaluations_draw_their_own_noise(run):
    noise = islands.objective(Real(0, 1), noisy=True)(lambda x: np.random.random())
    result = run(noise, islands=4, problem={"timeout": 60, "log_evaluations": True}, stop={"evaluations": 80})
    assert len({line.split(",")[1] for line in (result.folder / "evaluations.csv").read_text().splitlines()[1:]}) == 80


def test_a_rare_number_is_found_however_the_work_is_cut(monkeypatch):
    calls = iter(range(10**6))
    late = islands.objective(Real(0, 1))(lambda x: x if next(calls) > 10_500 else math.nan)
    monkeypatch.setattr(island.Pace, "adjust", lambda *args: None)
    search = Search(
        plan_for("islands=1", "algorithm.population=11000", "stop.evaluations=11000", objective=late), Progress()
    )
    while not (update := search.advance(0)).progress.stopped_by:
        assert update.error is None
    assert update.progress.best.energy < 0.1


def test_an_infinite_best_is_valid_json(run):
    result = run(islands.objective(Real(0, 1))(lambda x: -math.inf))
    assert json.loads((result.folder / "result.json").read_bytes(), parse_constant=pytest.fail)["best"] == -math.inf


def test_a_picture_that_fails_costs_no_result(run, monkeypatch, capsys):
    monkeypatch.setattr("islands.problems.output.Output.draw", lambda *args: 1 / 0)
    assert run("onemax", pictures=True).best == 100
    assert "could not be drawn" in capsys.readouterr().err
