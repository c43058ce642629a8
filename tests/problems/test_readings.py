"""Where a file can be read in several ways, the reader says which it took, a key overrides it, or it asks."""

import itertools
import math
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import QUICK, ROOT, cli

from islands import InputError
from islands.problems.features.loading import feature_selection
from islands.problems.maxcut.problem import MaxCut
from islands.problems.tsp.problem import TravellingSalesman

CASES = ROOT.parent / "shared" / "cases"
PLACES = "A,48.5,2.5\nB,48.5,3.5\nC,49.5,3.5\nD,49.5,2.5\n"
MATRIX = [[0, 2.5, 9, 4], [2.5, 0, 3, 8], [9, 3, 0, 5], [4, 8, 5, 0]]


def saved(text, name="t.csv"):
    Path(name).write_text(text)
    return name


@pytest.mark.skipif(not CASES.is_dir(), reason="the cases are not in ../shared/cases")
@pytest.mark.parametrize(
    ("problem", "file", "options", "best", "solution"),
    [
        ("tsp", "sites.csv", {}, 1871.6, None),
        ("tsp", "distances.csv", {}, 56.5, {"Ashby", "Brill", "Corfe", "Dent", "Eyam"}),
        ("tsp", "roads.tsp", {}, 10, None),
        ("tsp", "square.tsp", {}, 14, None),
        ("maxcut", "edges.txt", {}, 4, None),
        ("maxcut", "ring.0", {"optimum": CASES / "ring_optima.csv"}, 4, None),
        ("maxcut", "ring.1", {"optimum": CASES / "ring_optima.csv"}, 2, None),
        ("features", "cars.data", {"target": "column1"}, 7.2863, {"column2", "column3"}),
        ("features", "hidden_sheet.xlsx", {}, None, {"u"}),
        ("features", "ill_coded.csv", {"criterion": "cv", "scoring": "accuracy"}, None, {"dose"}),
        ("features", "ill_coded.csv", {"criterion": "cv", "scoring": "roc_auc"}, None, {"dose"}),
        ("features", "ill_words.csv", {"criterion": "cv", "scoring": "f1"}, None, {"dose"}),
    ],
)
def test_the_known_cases(run, problem, file, options, best, solution):
    result = run(problem, problem={"path": CASES / file, **options})
    assert best is None or result.best == pytest.approx(best, rel=3e-5)
    assert solution is None or set(result.solution) == solution
    assert not result.gap


@pytest.mark.parametrize(
    "header", ["name,latitude_deg,longitude_deg", "Site,Lat (°N),Long (°E)", "s,decimalLatitude,gpsLon"]
)
def test_degrees_are_known_by_their_names(run, header):
    result = run("tsp", problem={"path": saved(f"{header}\n{PLACES}")})
    assert result.best == pytest.approx(
        111.195 * (2 + math.cos(math.radians(48.5)) + math.cos(math.radians(49.5))), abs=0.01
    )
    assert "on the globe" in result.notes[-1]
    assert run("tsp", problem={"path": "t.csv", "distances": "plane"}).best == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x\n1,5\n2,9\n3,2\n", "'id' numbers the rows"),
        ("1,5\n2,9\n3,2\n4,7\n", "'column1' numbers the rows"),
        (PLACES, "could be degrees"),
        ("site,a,b\n" + PLACES, "could be degrees"),
        ("from_lat,from_lon,to_lat,to_lon\n1,2,3,4\n5,6,7,8\n", "from_lat or to_lat"),
        ("0,1,2\n1,0,3\n2,3,0\n", "matrix of distances or three numbered points"),
        (",A,B,C\nA,0,,2\nB,,0,3\nC,2,3,0\n", "no distance from A to B"),
    ],
)
def test_two_likely_readings_are_asked_about(text, message):
    with pytest.raises(InputError, match=message):
        TravellingSalesman(saved(text))


def test_keys_settle_a_reading(capsys):
    words = [f"problem.path={saved(PLACES)}", "problem.distances=globe", "problem.columns=[column2,column3]"]
    assert cli(*words, "problem.separator=comma", *QUICK) == 0
    shown = capsys.readouterr().out
    assert "Read column2 as latitude and column3 as longitude" in shown
    assert "comma-separated" in shown


def matrix_text(labels, header, side, keep=lambda row, column: True):
    rows = [[str(cell) if keep(i, j) else "" for j, cell in enumerate(row)] for i, row in enumerate(MATRIX)]
    lines = [[label] * side + row for label, row in zip(labels, rows, strict=True)]
    return "\n".join(",".join(line) for line in [[""] * side + list(labels)] * header + lines)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (matrix_text("WXYZ", True, True), "WXYZ"),
        ("from/to" + matrix_text("ABCD", True, True), "ABCD"),
        (matrix_text("ABCD", True, False), "ABCD"),
        (matrix_text("ABCD", False, True), "ABCD"),
        (matrix_text("ABCD", False, False), [1, 2, 3, 4]),
        (matrix_text("5678", True, True), [5, 6, 7, 8]),
        (matrix_text("ABCD", True, True, lambda i, j: i != j), "ABCD"),
        (matrix_text("ABCD", True, True, lambda i, j: i >= j), "ABCD"),
        (matrix_text("ABCD", True, True, lambda i, j: i < j), "ABCD"),
        ("Road distances\n\n" + matrix_text("ABCD", True, True).replace(",", ";").replace(".", ","), "ABCD"),
        (pd.DataFrame(MATRIX, list("ABCD"), list("ABCD"))[list("DBCA")].to_csv(), "ABCD"),
    ],
)
def test_a_matrix_as_people_save_it(text, ids):
    instance = TravellingSalesman(saved(text)).instance
    assert (instance.ids, instance.metric.table.tolist()) == (list(ids), MATRIX)


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("ends", [{"closed": True}, {}, {"first": 3}, {"last": 5}, {"first": 3, "last": 5}])
def test_missing_roads_and_fixed_ends_match_enumeration(run, algorithm, symmetric, ends):
    rng = np.random.default_rng(len(ends) + symmetric)
    matrix = np.where(rng.random((7, 7)) < 0.25, np.inf, rng.uniform(1, 9, (7, 7)).round(3))
    matrix = np.triu(matrix) + np.triu(matrix).T if symmetric else matrix
    np.fill_diagonal(matrix, 0)
    np.savetxt("t.csv", matrix, "%.3f", ",")

    def length(route):
        if (route[0], route[-1]) != (ends.get("first", route[0]), ends.get("last", route[-1])):
            return np.inf
        stops = [*route, route[0]] if "closed" in ends else route
        return sum(matrix[a - 1, b - 1] for a, b in itertools.pairwise(stops))

    result = run("tsp", problem={"path": "t.csv", "closed": False} | ends, algorithm=algorithm)
    assert result.best == pytest.approx(length(result.solution))
    assert result.best == pytest.approx(min(map(length, itertools.permutations(range(1, 8)))))


def test_a_long_path_keeps_its_ends_even_where_cities_coincide(run, algorithm):
    points = "".join(f"c{city},{city // 2 * 1.5},0\n" for city in np.random.default_rng(0).permutation(700))
    problem = {"path": saved("name,x,y\n" + points), "closed": False, "first": "C1", "last": "c0"}
    result = run("tsp", problem=problem, algorithm=algorithm, stop={"evaluations": 10**6})
    assert (result.solution[0], result.solution[-1], len(set(result.solution))) == ("c1", "c0", 700)
    assert 2 * 349 * 1.5 <= result.best < 2 * 349 * 1.5 * (1.001 if algorithm == "ga" else 4)


def test_a_tour_that_cannot_exist_is_infeasible(run):
    result = run("tsp", problem={"path": saved("0,1,inf,inf\n1,0,inf,inf\ninf,inf,0,1\ninf,inf,1,0\n")}, pictures=True)
    assert (result.best, result.feasible, result.violation) == (np.inf, False, 2)


def test_a_table_may_be_named_tsp(run):
    assert run("tsp", problem={"path": saved("1 0 0\n2 6 0\n3 6 1\n4 0 1\n", "plain.tsp")}).best == 14


def test_numbered_files_keep_their_numbers_and_optima(run):
    saved("file,best\nnet.1,1\nnet.2.txt,5\n", "optima.csv")
    for name, weight in (("net.1", 1), ("net.2.txt", 5)):
        assert run("maxcut", problem={"path": saved(f"2 1\n1 2 {weight}\n", name), "optimum": "optima.csv"}).gap == 0
        assert MaxCut(name).name == name[:5]


@pytest.mark.parametrize("text", ["1 2\n2 3\n3 1\n", "from,to\n0,1\n1,2\n2,0\n", "1 2 1\n2 3 1\n3 1 1\n"])
def test_an_edge_list_without_counts(text):
    problem = MaxCut(saved(text))
    assert problem.edges.tolist() == [[0, 1, 1], [1, 2, 1], [2, 0, 1]]
    assert "every line as an edge" in problem.notes[0]


def test_an_edge_that_looks_like_counts_is_asked_about():
    with pytest.raises(InputError, match=r"problem\.counts=false"):
        MaxCut(saved("3 1\n1 2\n2 3\n"))
    assert len(MaxCut("t.csv", counts=False).edges) == 3


@pytest.mark.parametrize("between", ["\t", "  "])
def test_columns_set_apart_by_spaces_and_tabs(between):
    rows = np.random.default_rng(0).uniform(10, 99, (9, 3)).round(1)
    text = "".join(f'{a}   {b}  {c}{between}"part {a}, new"\n' for a, b, c in rows)
    problem = feature_selection(saved(text), "column1")
    assert problem.design.predictors.tolist() == rows[:, 1:].tolist()
    assert "space-separated" in problem.reading


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.active.append(["A note", "that is no table"])
    for name, (predictor, rows, state) in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = state
        for row in [[predictor, f"y{name}"], *np.random.default_rng(0).random((rows, 2)).tolist()]:
            sheet.append(row)
    book.save("t.xlsx")
    return "t.xlsx"


def test_the_sheet_is_visible_named_and_can_be_chosen():
    problem = feature_selection(workbook(Old=("v", 90, "hidden"), New=("u", 20, "visible")))
    assert (problem.design.names, "the sheet 'New'" in problem.reading) == (["u"], True)
    assert feature_selection("t.xlsx", sheet="old").design.names == ["v"]
    with pytest.raises(InputError, match=r"problem\.sheet to one of: A, B"):
        feature_selection(workbook(A=("a", 30, "visible"), B=("b", 20, "visible")))
    assert feature_selection("t.xlsx", target="yB").design.names == ["b"]
