"""Several objectives."""

import itertools
from pathlib import Path

import moocore
import numpy as np
import pandas as pd
import pytest
from helpers import cli, outcome
from sklearn.datasets import load_diabetes

import islands
from islands.methods.pareto.front import evenly
from islands.methods.pareto.ranking import by_crowding
from islands.problems.functions.fronts import dtlz, zdt

WEIGHTS, WORTHS = np.random.default_rng(3).integers(1, 60, (2, 10))
SPACE = islands.Real(-2, 2, size=3)


def undominated(points):
    """The slow twin. Both columns are minimised."""
    points = set(map(tuple, points))
    return sorted(a for a in points if not any(b != a and all(np.less_equal(b, a)) for b in points))


def spheres(x):
    return (x**2).sum(axis=-1), -1e6 * ((x - 1) ** 2).sum(axis=-1)


def limited(x):
    return islands.Score(spheres(x), {"edge": 0.2 - x[..., 0]}, outputs={"first": x[..., 0]})


def test_a_knapsacks_exact_front(run):
    pack = islands.objective(islands.Binary(10), sense={"weight": "min", "worth": "max"})(
        lambda x: (WEIGHTS @ x, WORTHS @ x)
    )
    front = run(pack, stop={"evaluations": 900}).front
    exact = undominated((WEIGHTS @ x, -WORTHS @ x) for x in itertools.product([0, 1], repeat=10))
    assert list(zip(front["weight"], -front["worth"], strict=True)) == exact
    assert (front.filter(like="x[") @ WEIGHTS == front["weight"]).all()


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("name", ["portfolio", "ga", "local", "cmaes"])
def test_the_front_is_that_of_all_feasible_evaluations(run, name, batch):
    objective = islands.objective(SPACE, sense=["min", "max"], batch=batch)(limited)
    result = run(objective, algorithm=name, stop={"evaluations": 400}, problem={"log_evaluations": True})
    log = pd.read_csv(result.folder / "evaluations.csv").query("status == 'ok'")
    assert list(zip(result.front["f1"], -result.front["f2"], strict=True)) == undominated(
        zip(log["f1"], -log["f2"], strict=True)
    )
    assert result.front["first"].tolist() == result.front["x[0]"].tolist()
    assert (result.evaluations, result.history["best"].diff().min() > -1e-12 * result.best) == (400, True)
    corner, (first, second) = result.details["front"]["reference"], result.front[["f1", "f2"]].to_numpy().T
    widths = np.diff(np.minimum(np.append(first, np.inf), corner["f1"]))
    assert result.best == pytest.approx(widths @ np.maximum(second - corner["f2"], 0))


def test_one_front_from_a_seed_and_one_reference_from_any(run):
    objective, same = islands.objective(SPACE, sense=["min", "max"])(limited), {"horizon": 600, "pictures": True}
    whole = run(objective, stop={"epochs": 30}, **same)
    parts = islands.resume(
        run(objective, stop={"epochs": 11}, **same).folder, objective, stop={"epochs": 30}, cluster="local"
    )
    assert outcome(parts.folder) == outcome(whole.folder)
    assert parts.front.equals(whole.front)
    other = run(objective, algorithm="ga", seed=5, stop={"evaluations": 50})
    assert other.details["front"]["reference"] == whole.details["front"]["reference"]
    assert (whole.folder / "solution.png").exists()


def test_ask_and_tell_gives_the_same_front(run):
    settings = {"parallel": 3, "stop": {"evaluations": 150}}
    with islands.Optimizer(SPACE, sense=["min", "max"], tracking="none", pictures=False, **settings) as optimizer:
        while not optimizer.done:
            for trial in optimizer.ask(5)[::-1]:
                optimizer.tell(trial, spheres(trial.x))
        assert optimizer.result().front.equals(
            run(islands.objective(SPACE, sense=["min", "max"])(spheres), **settings).front
        )


def test_a_large_front_is_thinned_evenly_and_keeps_its_ends():
    first = np.linspace(0, 1, 2001) ** 3
    kept = first[evenly(np.column_stack([first, 1e9 * (1 - first)]), 33)]
    assert (kept[0], kept[-1]) == (0, 1)
    assert np.diff(kept) == pytest.approx(1 / 32, rel=0.1)


def test_the_built_in_functions_and_their_fronts(run):
    assert zdt(1, np.array([[0.25, 0, 0]])).tolist() == [[0.25, 0.5]]
    assert dtlz(1, 3, np.array([[0.3, 0.8, 0.5, 0.5]])).sum() == pytest.approx(0.5)
    front = run("function", problem={"name": "zdt2"}, stop={"evaluations": 5000}).front
    assert np.median(front["f2"] - (1 - front["f1"] ** 2)) < 0.01 < 0.98 < np.ptp(front["f1"])
    result = run(
        "function",
        problem={"name": "dtlz2", "dimensions": 8, "front_size": 100},
        stop={"evaluations": 8000},
        pictures=True,
    )
    radii = np.linalg.norm(result.front[["f1", "f2", "f3"]], axis=1)
    assert (80 <= len(radii) <= 100, np.median(radii)) == (True, pytest.approx(1, abs=0.02))


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        (lambda x: (1, 2, 3), {}, "3 values for 2 objectives"),
        (lambda x: 1.0, {}, "1 values for 2 objectives"),
        (spheres, {"algorithm": "annealing"}, "one objective"),
        (spheres, {"algorithm": {"polish": True}}, "several objectives"),
        (spheres, {"algorithm": {"survival": "parent"}}, "nsga2"),
        (spheres, {"problem": {"reference": [1, 2, 3]}}, "problem.reference"),
    ],
)
def test_what_has_no_meaning_is_refused(run, function, settings, message):
    with pytest.raises(islands.IslandsError, match=message):
        run(islands.objective(SPACE, sense=["min", "max"])(function), stop={"evaluations": 50}, **settings)


def test_a_nan_in_any_value_ranks_last(run):
    holed = islands.objective(SPACE, sense=["min", "min"])(
        lambda x: (x[0], np.nan if x[0] < 0 else 1 - x[0] + x[1] ** 2)
    )
    result = run(holed, stop={"evaluations": 500})
    assert result.nans > 0 <= result.front["f1"].min() < 0.05


def test_the_best_subset_of_every_size(run):
    predictors, target = load_diabetes(return_X_y=True)

    def fit(columns):
        rows = np.column_stack([np.ones(len(target)), predictors[:, columns]])
        return 1 - np.var(target - rows @ np.linalg.lstsq(rows, target)[0]) / np.var(target)

    exact = [max(fit(list(own)) for own in itertools.combinations(range(10), size)) for size in range(11)]
    front = run("features", problem={"front": True}, pictures=True).front
    assert (front["predictors"].tolist(), front["r2"].tolist()) == (list(range(11)), pytest.approx(exact, abs=1e-9))
    assert front["columns"][2] == "bmi, s5"


def test_a_sweep_is_ranked_by_hypervolume_and_its_fronts_are_drawn(tmp_path):
    words = ["problem=function", "problem.name=dtlz2", "problem.dimensions=6", "stop.evaluations=500", "cluster=inline"]
    assert cli("-m", *words, "algorithm=ga,portfolio", "seed=1,2,3", "pictures=false", "output=study") == 0
    assert cli("compare", "study") == 0
    runs = [islands.load(path.parent) for path in (tmp_path / "study").glob("*/front.csv")]
    assert (len(runs), len({repr(own.details["front"]["reference"]) for own in runs})) == (6, 1)
    assert len(list((tmp_path / "study/comparison").glob("*_fronts.png"))) == 1


def test_a_compiled_objective_gives_the_front_of_its_python_twin_and_names_a_failing_input(run):
    def two(x):
        if x[0] > 0.9999:
            raise ValueError("too large")
        return x[0], 1 - x[0] * x[0] + x[1]

    settings = {"algorithm": {"name": "ga", "crossover": "sbx"}, "stop": {"evaluations": 6000}}
    forms = [
        islands.objective(islands.Real(0, 1, size=2), sense=["min"] * 2, compiled=own)(two) for own in (False, True)
    ]
    plain, quick = (run(own, problem={"on_error": "skip"}, **settings) for own in forms)
    assert plain.front.equals(quick.front) and plain.failures == quick.failures > 0
    with pytest.raises(islands.ObjectiveError, match=r"The input was: array\(\[(0.9999|1\.)"):
        run(forms[1], **settings)


def test_crowding_agrees_with_its_definition():
    values = np.random.default_rng(0).random((60, 2))
    ranks, room = moocore.pareto_rank(values), np.zeros(60)
    for rank, column in itertools.product(set(ranks), values.T):
        rows = sorted(np.flatnonzero(ranks == rank), key=column.__getitem__)
        ends = [-np.inf, *column[rows], np.inf]
        room[rows] += np.subtract(ends[2:], ends[:-2]) / np.ptp(column[ranks == ranks.min()])
    assert by_crowding(values, 30).tolist() == np.lexsort((-room, ranks)).tolist()


def test_a_resume_notices_that_the_objectives_have_changed(run, tmp_path):
    (tmp_path / "shift").write_text("0")
    two = islands.objective(islands.Real(0, 1), sense=["min", "max"])(lambda x: (x, x + int(Path("shift").read_text())))
    folder = run(two, stop={"evaluations": 100}).folder
    assert islands.resume(folder, two, stop={"evaluations": 150}).evaluations == 150
    (tmp_path / "shift").write_text("1")
    with pytest.raises(islands.InputError, match="has changed"):
        islands.resume(folder, two, stop={"evaluations": 200})
