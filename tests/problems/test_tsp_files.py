import re
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, needs_data

from islands import InputError
from islands.problems.tsp.distances import tour_length
from islands.problems.tsp.problem import TravellingSalesman

TSPLIB = DATA / "tsplib"
TOURS = sorted(path.name.partition(".")[0] for path in TSPLIB.glob("*.opt.tour"))
HEADER = "NAME : five\nTYPE : TSP\nDIMENSION : 5\nEDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n"
CITIES = "7 0 0\n3 30.5 0\n9 30.5 40\n1 0 40\n5 -10 20\n"
TABLE = "name,x,y\nA,0,0\nB,3.5,0\nC,3.5,4\nD,0,4\n"


def load(text, name="cities.tsp", encoding="utf-8", **options):
    Path(name).write_bytes(text.encode(encoding))
    return TravellingSalesman(name, **options)


def length(problem, ids):
    problem.prepare()
    return tour_length(problem.encode(ids), problem.metric)


def ids_in(path):
    return [int(word) for word in re.findall(r"-?\d+", path.read_text().partition("TOUR_SECTION")[2]) if word != "-1"]


@needs_data
@pytest.mark.parametrize("name", TOURS)
def test_published_optimal_tours_have_their_published_lengths(name):
    optima = dict(line.split(",")[::2] for line in (TSPLIB / "optima.csv").read_text().split())
    assert length(TravellingSalesman(TSPLIB / f"{name}.tsp"), ids_in(TSPLIB / f"{name}.opt.tour")) == int(optima[name])


@needs_data
@pytest.mark.parametrize(("name", "expected"), [("pcb442", 221440), ("gr666", 423710), ("att532", 309636)])
def test_the_formats_check_lengths(name, expected):
    assert length(TravellingSalesman(TSPLIB / f"{name}.tsp"), range(1, int(name[-3:]) + 1)) == expected


@needs_data
def test_every_shared_instance_reads_except_one_with_fixed_edges():
    for name, cities, _ in (line.split(",") for line in (TSPLIB / "optima.csv").read_text().split()[1:]):
        assert len(TravellingSalesman(next(TSPLIB.glob(f"{name}.*tsp"))).instance.ids) == int(cities)
    with pytest.raises(InputError, match="line 6: FIXED_EDGES_SECTION"):
        TravellingSalesman(TSPLIB / "linhp318.tsp")


@pytest.mark.parametrize(
    "layout",
    ["FULL_MATRIX", *(f"{a}_{b}{c}" for a in ("UPPER", "LOWER") for b in ("", "DIAG_") for c in ("ROW", "COL"))],
)
@pytest.mark.parametrize("per_line", [1, 4, 99])
def test_one_matrix_reads_the_same_in_every_format(layout, per_line):
    matrix = np.triu(np.arange(25).reshape(5, 5), 1)
    matrix += matrix.T
    cells = [(j, i) if "COL" in layout else (i, j) for i in range(5) for j in range(5)]
    listed = [
        (i, j)
        for i, j in cells
        if "FULL" in layout or (i == j and "DIAG" in layout) or (i < j if "UPPER" in layout else i > j)
    ]
    weights = [str(9999 if i == j else matrix[i, j]) for i, j in listed]
    body = "\n".join(" ".join(weights[start : start + per_line]) for start in range(0, len(weights), per_line))
    problem = load(
        f"DIMENSION: 5\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{body}"
    )
    assert problem.instance.metric.table.tolist() == matrix.tolist()


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.lower,
        "\ufeff{}".format,
        "My cities\n\n{}\n\n EOF\nnotes".format,
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t"),
        lambda text: HEADER + CITIES.replace(" ", ";").replace(".", ","),
    ],
)
def test_tsplib_as_people_save_it(change):
    assert length(load(change(HEADER + CITIES)), [7, 3, 9, 1, 5]) == 31 + 40 + 31 + 22 + 22


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER.replace("5", "1000000000") + CITIES, "line 3: DIMENSION must be from 1 to 250,000"),
        (HEADER + CITIES[:-9], "DIMENSION is 5, but 4 cities"),
        (HEADER + CITIES.replace("30.5 40", "3O.5 40"), "line 8: expected numbers"),
        (HEADER + CITIES.replace("30.5 40", "nan 40"), "line 8: expected numbers"),
        (HEADER + CITIES.replace("9 ", "3 "), "line 8: city 3 is listed twice"),
        (HEADER.replace("EUC_2D", "XRAY1") + CITIES, "XRAY1 is not supported"),
        (HEADER.replace(": TSP", ": CVRP") + CITIES, "line 2: TYPE CVRP"),
        ("", "no DIMENSION"),
    ],
)
def test_a_broken_file_is_named_by_its_line(text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.upper().replace("\n", "\r\n"),
        TABLE.replace(",", ";").replace(".", ","),
        "My cities,,\n\n" + TABLE.replace("\nC", "\n,,\n\nC"),
        TABLE.partition("\n")[2].replace(",", "\t"),
        TABLE.replace(",", "   "),
        TABLE + "Total,7,8\n",
        "y,size,x,city\n0,9,0,A\n0,9,3.5,B\n4,9,3.5,C\n4,9,0,D\n",
    ],
)
def test_a_table_of_coordinates_as_people_save_it(text):
    assert length(load(text, "cities.csv"), list("ABCD")) == 15


def test_other_tables_of_coordinates():
    assert length(load("0,0\n1,1\n", "bare.csv"), [1, 2]) == pytest.approx(2 * 2**0.5)
    assert length(load("10 0 0\n11 3 4\n12 3 0\n", "numbered.txt"), [10, 11, 12]) == 12
    assert length(
        load("City,Latitude,Longitude\nP,90,0\nE,0,50\n", "globe.csv", closed=False), ["P", "E"]
    ) == pytest.approx(10007.6, abs=0.1)
    with pytest.raises(InputError, match="Name the coordinates x and y"):
        load("5,1,2\n9,3,4\n2,2,2\n", "three.csv")


def test_another_encoding_is_asked_for_by_name():
    text = TABLE.replace("A", "Zürich")
    with pytest.raises(InputError, match=r"problem\.encoding"):
        load(text, "cities.csv", "cp1252")
    assert TravellingSalesman("cities.csv", encoding="cp1252").instance.ids[0] == "Zürich"


def test_tours_keep_the_files_ids(run):
    Path("five.tsp").write_text(HEADER + CITIES)
    result = run("tsp", problem={"path": "five.tsp"})
    assert result.solution in ([7, 3, 9, 1, 5], [7, 5, 1, 9, 3])
    assert ids_in(result.folder / "solution.tour") == result.solution
