"""`problem.data`: built-in problems on arrays, DataFrames and dicts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exact import route_length, shortest_route
from helpers import cli, outcome
from scipy import sparse

import islands

RNG = np.random.default_rng(0)
POINTS, NAMES = RNG.random((7, 2)) * 50 + 40, list("gfedcba")
MATRIX = np.linalg.norm(POINTS[:, None] - POINTS, axis=2)
TABLE = pd.DataFrame(RNG.normal(size=(80, 4)), columns=list("abcd")).assign(
    y=lambda own: own.a - 2 * own.c + RNG.normal(0, 0.1, 80)
)
ADJACENCY = np.triu(RNG.integers(3, size=(9, 9)), 1)
PICTURE = RNG.integers(256, size=(9, 8))


@pytest.mark.parametrize(
    ("data", "ids"),
    [
        (POINTS, range(7)),
        (MATRIX, range(7)),
        (pd.DataFrame(POINTS, columns=["x", "y"]), range(7)),
        (pd.DataFrame(POINTS, NAMES, ["x", "y"]), NAMES),
        ({"name": NAMES, "x": POINTS[:, 0], "y": POINTS[:, 1]}, NAMES),
        (dict(zip(NAMES, POINTS.tolist(), strict=True)), NAMES),
        (pd.DataFrame(MATRIX, NAMES, NAMES).iloc[::-1], NAMES),
        ({(NAMES[i], NAMES[j]): MATRIX[i, j] for i in range(7) for j in range(i)}, NAMES),
    ],
)
def test_tours(run, data, ids):
    result = run("tsp", problem={"data": data})
    assert result.best == pytest.approx(shortest_route(MATRIX))
    assert result.best == pytest.approx(route_length(MATRIX, [list(ids).index(city) for city in result.solution]))


def test_tables(run):
    for data in (
        TABLE,
        TABLE.to_dict("list"),
        (TABLE.iloc[:, :4], TABLE.y),
        TABLE.assign(b=["u", None, "v", "u"] * 20),
    ):
        assert run("features", problem={"data": data}).solution == ["a", "c"]
    assert run("features", problem={"data": TABLE.to_numpy()}).solution == ["column1", "column3"]


def test_graphs(run):
    edges = np.column_stack([np.argwhere(ADJACENCY), ADJACENCY[ADJACENCY > 0]])
    pairs, sides = {(i, j): w for i, j, w in edges.tolist()}, np.arange(512)[:, None] >> np.arange(9) & 1
    best = max((ADJACENCY * (x[:, None] != x)).sum() for x in sides)
    for data in (ADJACENCY, ADJACENCY + ADJACENCY.T, sparse.csr_array(ADJACENCY + ADJACENCY.T), edges, pairs):
        assert run("maxcut", problem={"data": data}).best == best


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("tsp", RNG.random((40, 2))),
        ("features", TABLE),
        ("maxcut", ADJACENCY),
        ("image", PICTURE),
        ("qubo", MATRIX - 25),
    ],
)
def test_a_run_resumes_without_being_given_its_data_again(run, kind, data):
    settings = {"problem": {"data": data}, "algorithm": "annealing", "epoch": 2, "horizon": 5000}
    whole, part = (run(kind, stop={"epochs": epochs}, **settings) for epochs in (8, 3))
    assert cli("resume", part.folder.rename("moved"), "stop.epochs=5") == 0
    assert (
        outcome(islands.resume("moved", problem={"data": data}, stop={"epochs": 8}).folder)[0]
        == outcome(whole.folder)[0]
    )
    with pytest.raises(islands.InputError, match=r"Cannot resume with problem\.data"):
        islands.resume("moved", problem={"data": data * 0})


def test_a_sweep_keeps_one_copy_of_each():
    over = {"seed": [1, 2], "problem.data": [ADJACENCY, 2 * ADJACENCY]}
    table = islands.sweep("maxcut", over=over, cluster="inline", tracking="none", pictures=False, output="study")
    assert table.best.tolist() == [table.best[0], 2 * table.best[0]] * 2
    assert len(list(Path("study").rglob("data_*.npz"))) == 2


@pytest.mark.parametrize(
    ("kind", "problem", "message"),
    [
        ("image", {"data": PICTURE / 255}, "Scale it to levels of 0 to 255"),
        ("qubo", {"data": PICTURE}, "must be square"),
        ("qubo", {"data": {(0, 1): np.nan}}, "finite"),
        ("qubo", {"data": "model.txt"}, r"set problem\.path"),
        ("tsp", {"data": POINTS, "cities": 5}, r"no effect with problem\.data"),
        ("features", {"data": [[1, 2], [3]]}, "cannot read this list"),
    ],
)
def test_bad_data_is_refused_by_its_cause(run, kind, problem, message):
    with pytest.raises(islands.InputError, match=message):
        run(kind, problem=problem)
