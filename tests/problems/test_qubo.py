import itertools
from pathlib import Path

import dimod
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import islands
from islands.problems.files.data import as_data
from islands.problems.qubo.problem import Qubo

Q = np.random.default_rng(0).integers(-9, 10, (9, 9)) * (np.random.default_rng(1).random((9, 9)) < 0.7)
STATES = np.array(list(itertools.product((0, 1), repeat=9)))
ENTRIES = {(i, j): int(Q[i, j]) for i, j in np.argwhere(Q).tolist()}
UPPER = np.triu(Q + Q.T) - np.diag(Q.diagonal())


def values(problem):
    problem.prepare()
    return [problem.value(problem.energy(x, problem.graph), x) for x in STATES.astype(np.int8)]


def listed(matrix, first, separator=" "):
    rows = [(i + first, j + first, matrix[i, j]) for i, j in np.argwhere(matrix)]
    return len(rows), "".join(separator.join(map(str, row)) + "\n" for row in rows)


EXACT = [x @ Q @ x for x in STATES]
FRAME = pd.DataFrame(Q, index=list("abcdefghi"), columns=list("abcdefghi"))


@pytest.mark.parametrize(
    "data", [Q, Q.tolist(), UPPER, (Q + Q.T) / 2, sparse.csr_array(Q), ENTRIES, FRAME, FRAME.iloc[::-1]]
)
def test_every_form_of_data_means_x_q_x(data):
    assert values(Qubo(data=as_data(data))) == EXACT


FILES = {
    "counts": "9 {}\n{}".format(*listed(Q, 1)),
    "csv": "Model 7\n\nI;J;Weight\n" + listed(Q, 0, ";")[1] + "\n",
    "coo": "# vartype=BINARY\n" + listed(UPPER, 0)[1],
    "qbsolv": "c a comment\np qubo 0 9 0 {}\nc nodes\n{}c done\n".format(*listed(UPPER, 0)),
    "matrix": "\n".join(",".join(map(str, row)) for row in Q),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_file_means_x_q_x(kind):
    Path("model").write_text(FILES[kind])
    assert values(Qubo(Path("model"))) == EXACT


def test_symmetric_formats_count_each_triangle():
    doubled = [2 * own for own in EXACT]
    io.mmwrite("model.mtx", sparse.coo_array(Q + Q.T), symmetry="symmetric")
    assert values(Qubo(Path("model.mtx"))) == doubled
    Path("bqp").write_text("2\n1 1\n1 1 5\n9 {}\n{}".format(*listed(np.triu(Q + Q.T), 1)))
    assert (values(problem := Qubo(Path("bqp"), instance=2)), problem.sense) == (doubled, "max")
    with pytest.raises(islands.InputError, match=r"problem\.instance, from 1 to 2"):
        Qubo(Path("bqp"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 3\n1 1 2\n1 2 3\n", "declares 3 entries, but lists 2"),
        ("2 1\n1 3 2\n", "line 2: expected two variables from 1 to 2"),
        ("1 1 2\n1 2\n", "line 2: expected two variables and a weight"),
        ("1 1 2\n1 2 3\n2 2 -1\n", "could be a matrix or three entries"),
        ("1,1,about 2\n1,2,3\n", "line 1: expected numbers"),
        ("Weight,i,j\n2,1,1\n3,1,2\n", "the weight last"),
        ("999999999999 1\n1 1 1\n", "the limit is"),
    ],
)
def test_a_faulty_file_is_refused_by_its_cause(text, message):
    Path("model").write_text(text)
    with pytest.raises(islands.InputError, match=message):
        Qubo(Path("model"))


@pytest.mark.parametrize("sense", ["min", "max"])
def test_every_algorithm_finds_the_enumerated_optimum(run, algorithm, sense):
    result = run("qubo", problem={"data": Q, "sense": sense}, algorithm=algorithm, stop={"evaluations": 20_000})
    assert result.best == result.solution @ Q @ result.solution == (min if sense == "min" else max)(EXACT)


@pytest.mark.parametrize("kind", ["SPIN", "BINARY"])
def test_dimods_models_keep_their_labels_and_offset(run, kind):
    model = dimod.generators.gnp_random_bqm([(at, "q") for at in range(10)], 0.6, kind, random_state=3)
    result = run("qubo", problem={"data": model})
    assert result.best == pytest.approx(model.energy(result.solution))
    assert result.best == pytest.approx(dimod.ExactSolver().sample(model).first.energy)
    assert run("qubo", problem={"data": model}, start=result, stop={"evaluations": 2}).solution == result.solution
    if kind == "SPIN":
        assert run("qubo", problem={"data": model.to_ising()[:2]}).best == pytest.approx(result.best - model.offset)


@pytest.mark.parametrize("density", [0.05, 1])
def test_moves_predict_the_energy_of_sparse_and_dense_models(density):
    problem = Qubo(data=as_data(sparse.random_array((60, 60), density=density, rng=np.random.default_rng(0))))
    for move in problem.parts("moves").values():
        islands.check_move(problem, move)
    assert len(problem.graph.matrix) == 60 * (density == 1)
