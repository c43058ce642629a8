import itertools
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, needs_data

import islands
from islands.problems.maxcut.problem import MaxCut

TEXT = "4 3\n1 2 1.5\n2 3 -1\n3 4 2\n"


def load(text):
    Path("g.txt").write_text(text, encoding="utf-8", newline="")
    return MaxCut("g.txt")


def test_real_and_negative_weights_are_cut_exactly(run, algorithm):
    rng = np.random.default_rng(0)
    edges = [(*rng.integers(1, 11, 2), rng.normal()) for _ in range(30)]  # with loops and repeats
    problem = load("11 30\n" + "".join(f"{a} {b} {weight}\n" for a, b, weight in edges))

    def cut(sides):
        return sum(weight for a, b, weight in edges if sides[a - 1] != sides[b - 1])

    for move in problem.parts("moves").values():
        islands.check_move(problem, move)
    result = run("maxcut", problem={"path": "g.txt"}, algorithm=algorithm)
    assert result.best == pytest.approx(cut(result.solution))
    assert result.best == pytest.approx(max(map(cut, itertools.product((0, 1), repeat=11))))


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace(" ", ";").replace(".", ","),
        TEXT.replace(" ", ","),
        "\ufeffMy graph\n\n" + TEXT.replace("\n", "\r\n\r\n"),
        "# note\n" + TEXT,
    ],
)
def test_an_edge_list_as_people_save_it(text):
    assert load(text).edges.tolist() == [[0, 1, 1.5], [1, 2, -1], [2, 3, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("3 4", "3 5"), "line 4"),
        (TEXT.replace("1 2", "0 2"), "from 1 to 4"),
        (TEXT[:-6], "declares 3 edges"),
        ("1000000000 1\n", "limits"),
    ],
)
def test_a_broken_edge_list(text, message):
    with pytest.raises(islands.InputError, match=message):
        load(text)


@needs_data
@pytest.mark.parametrize("algorithm", ["annealing", "tempering"])
@pytest.mark.parametrize(("name", "best"), [("G1", 11624), ("G11", 564)])
def test_the_best_known_cuts(run, algorithm, name, best):
    problem = {"path": DATA / f"gset/{name}.txt", "optimum": DATA / "gset/best_known.csv"}
    assert run("maxcut", problem=problem, algorithm=algorithm, stop={"gap": 0, "evaluations": 6 * 10**8}).best == best
