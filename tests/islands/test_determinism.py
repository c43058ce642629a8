"""A seed fixes the result, however the work is cut up or placed."""

import time

import numpy as np
import pandas as pd
import pytest
from helpers import cli, outcome, plan_for

import islands
from islands.driver.progress import Progress
from islands.driver.search import Search
from islands.methods import island
from islands.operators.runtime.clock import Stopwatch
from islands.record.checkpoint import read_checkpoint, write_checkpoint

PROBLEMS = {
    "tsp": ["problem.cities=60"],
    "function": ["problem=function", "problem.dimensions=6"],
    "features": ["problem=features"],
    "maxcut": ["problem=maxcut", "problem.nodes=50"],
    "image": ["problem=image", "problem.size=12"],
}


@islands.objective(islands.Integer(0, 5, size=12), constraints=lambda x: 20 - x.sum())
def full_of_ties(x):
    return np.nan if x[0] == x[1] == 5 else (x % 3).sum() // 2


def test_inline_one_worker_and_two_agree(run, algorithm):
    settings = {
        "problem": {"cities": 150},
        "algorithm": algorithm,
        "islands": 5,
        "epoch": 3,
        "stop": {"epochs": 12},
        "seed": 3,
    }
    clusters = ["inline", {"name": "local", "workers": 1}, {"name": "local", "workers": 2}]
    first, *others = [outcome(run("tsp", cluster=cluster, **settings).folder) for cluster in clusters]
    assert others == [first, first]
    assert outcome(run("tsp", **settings | {"seed": 0}).folder) != first


def rows_and_best(plan, tmp_path=None):
    """With a folder: pause after every smallest step, and go through a checkpoint at some pauses."""
    search, rows, pauses = Search(plan, Progress()), [], 0
    while True:
        update = search.advance(0 if tmp_path else 10)
        assert update.error is None
        rows += [repr({key: float(value) for key, value in row.items() if key != "seconds"}) for row in update.rows]
        if update.progress.stopped_by:
            return rows, update.progress.best.genes.tolist()
        pauses += 1
        if tmp_path and (pauses < 6 or pauses % 61 == 0):
            write_checkpoint(tmp_path, search.save())
            search = Search(plan, Progress())
            search.restore(read_checkpoint(tmp_path)[0])


@pytest.mark.parametrize("problem", [*PROBLEMS, "python"])
def test_pausing_and_restoring_anywhere_changes_nothing(tmp_path, monkeypatch, problem, algorithm):
    migration = ["migration=random", "migration.emigrants=random"]
    small = ["algorithm.population=8"] * (algorithm in ("ga", "hybrid"))
    overrides = [*PROBLEMS.get(problem, ()), f"algorithm={algorithm}", *migration, *small, "epoch=3", "stop.epochs=6"]
    plan = plan_for(*overrides, objective=full_of_ties if problem == "python" else None)
    whole = rows_and_best(plan)
    monkeypatch.setattr(island.Pace, "adjust", lambda pace, steps, seconds: setattr(pace, "steps", 7))
    assert rows_and_best(plan, tmp_path) == whole


def test_a_paused_descent_changes_nothing(tmp_path):
    @islands.objective(islands.Real(-2, 2, size=2))
    def terraces(x):
        return np.abs(x).sum().round(2)

    plan = plan_for("algorithm.population=7", "epoch=9", "stop.evaluations=2500", objective=terraces)
    assert rows_and_best(plan, tmp_path) == rows_and_best(plan)


def test_a_paused_polish_changes_nothing(tmp_path):
    @islands.objective(islands.Real(-2, 2, size=3))
    def bowl(x):
        return np.cosh(x - 0.3).sum()

    plan = plan_for("algorithm.polish=true", "stop.evaluations=900", objective=bowl)
    assert rows_and_best(plan, tmp_path) == rows_and_best(plan)


@pytest.mark.parametrize("algorithm", ["ga", "annealing"])
def test_without_exchange_ten_epochs_of_ten_equal_one_of_a_hundred(run, algorithm):
    method = {"name": algorithm} | ({"stall": 3, "population": 6} if algorithm == "ga" else {})
    settings = {"problem": {"dimensions": 4}, "algorithm": method, "migration": "none"}
    many, one = (run("function", epoch=100 // epochs, stop={"epochs": epochs}, **settings) for epochs in (10, 1))
    assert (many.best, many.evaluations, many.solution.tolist()) == (one.best, one.evaluations, one.solution.tolist())


def test_the_resolved_config_repeats_a_timed_run(run):
    timed = run("maxcut", stop={"seconds": 0.3})
    epochs = int(timed.history["epoch"].iloc[-3])
    assert cli("-cd", timed.folder, "stop.seconds=null", f"stop.epochs={epochs}", "output=again") == 0
    again = pd.read_csv("again/history.csv")
    assert again["islands/best_0"].iloc[-1] == timed.history["islands/best_0"].iloc[-3]


def test_compiling_is_left_out_of_the_search_time_once(run):
    @islands.objective(islands.Real(0, 1))
    def cost(x):
        with Stopwatch.running():
            time.sleep(0.02)
        time.sleep(0.01)
        return x

    started = time.perf_counter()
    searched = run(cost, stop={"evaluations": 20}).seconds["search"]
    assert 20 * 0.01 <= searched <= time.perf_counter() - started - 20 * 0.02
