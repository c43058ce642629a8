"""The reported best is the value of the reported solution."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cli, outcome, result_in
from hypothesis import given, settings
from hypothesis import strategies as st

import islands

SOURCE = """
import pathlib, zlib
import islands
from islands import Binary, Choice, Integer, Permutation, Real
from islands.operators.runtime.plain import plain

SPACES = dict(
    real=Real(-5, 5, size=3), scalar=Real(0, 1), log=Real(1e-3, 10, size=2, log=True), step=Real(0, 1, 3, step=0.1),
    integer=Integer(-9, 9, size=4), log_integer=Integer(1, 4096, 2, log=True), binary=Binary(12),
    permutation=Permutation(7), choice=Choice(["a", None, (1, 2), abs], size=5),
    mixed={"a": Real(0, 1), "b": Integer(1, 99, log=True), "c": Choice("x y z".split()), "d": Permutation(3)},
)

def worth(x):
    return zlib.crc32(repr(plain(x)).encode()) / 2**32

def cost(x, calls):
    with open(calls, "a") as file:
        file.write(".")
    return worth(x)

for name, space in SPACES.items():
    for sense in ("min", "max"):
        globals()[f"{name}_{sense}"] = islands.objective(space, sense=sense)(cost)
"""
OWN = {}
exec(SOURCE, OWN)


@pytest.mark.parametrize("space", OWN["SPACES"])
@pytest.mark.parametrize("interface", ["python", "command", "sweep"])
def test_the_best_is_the_solutions_value_and_the_calls_are_within_the_budget(run, algorithm, space, interface):
    Path("any_space.py").write_text(SOURCE)
    numbers = itertools.count()

    @settings(max_examples=2)
    @given(st.integers(1, 300), st.sampled_from(["min", "max"]), st.integers(0, 99))
    def check(budget, sense, seed):
        budget, folder = budget if next(numbers) else 97, Path(f"out{next(numbers)}")
        calls, name = Path(f"{folder}.calls").absolute(), f"{space}_{sense}"
        if interface == "python":
            stop = {"evaluations": budget}
            run(OWN[name], algorithm=algorithm, seed=seed, stop=stop, params={"calls": str(calls)}, output=folder)
        else:
            words = ["problem=custom", f"problem.source=any_space.py:{name}", f"problem.params.calls={calls}"]
            words += [f"algorithm={algorithm}", f"seed={seed}", f"stop.evaluations={budget}", f"output={folder}"]
            assert cli(*["-m"] * (interface == "sweep"), *words, *QUICK) == 0
        result = result_in(next(folder.rglob("result.json")).parent)
        assert result["best"] == OWN["worth"](result["solution"])
        assert result["evaluations"] == calls.stat().st_size <= budget

    check()


@pytest.mark.parametrize("space", OWN["SPACES"])
def test_a_runs_own_result_is_a_warm_start(run, space):
    objective = islands.objective(OWN["SPACES"][space])(OWN["worth"])
    first = run(objective, stop={"evaluations": 200})
    for start in (first, first.folder, first.solution, [first.solution], [first, first.solution]):
        assert run(objective, start=start, seed=5, stop={"evaluations": 2}).best == first.best


def test_options_that_json_cannot_tell_apart_are_a_warm_start(run):
    options = [lambda: 3, lambda: 1, lambda: 2]
    objective = islands.objective(islands.Choice(options, size=3))(lambda x: sum(option() for option in x))
    first = run(objective, stop={"evaluations": 40})
    assert [run(objective, start=start, stop={"evaluations": 1}).best for start in (first, first.solution)] == [3, 3]


def test_one_solution_is_a_warm_start_for_built_in_problems(run):
    problem = {"name": "sphere", "dimensions": 3}
    assert run("function", problem=problem, start=[0, 0, 0], stop={"evaluations": 1}).best == 0
    assert run("features", start=["bmi", "s5"], islands=1, stop={"evaluations": 1}).solution == ["bmi", "s5"]
    assert cli("problem=onemax", "problem.dimensions=3", "start=[1,1,1]", "stop.evaluations=1", *QUICK) == 0


def noisy_bowl(seed, **options):
    rng = np.random.default_rng(seed)

    @islands.objective(islands.Real(-5, 5, size=3), noisy=True, **options)
    def bowl(x):
        return 10 + (x**2).sum(axis=-1) + rng.normal(0, 2, x.shape[:-1])

    return bowl


@pytest.mark.parametrize("stop", [{"evaluations": 3000}, {"epochs": 40}, {"seconds": 0.3}])
@pytest.mark.parametrize("batch", [False, True])
def test_a_noisy_best_is_a_fresh_mean_with_its_standard_error(run, algorithm, stop, batch):
    result = run(noisy_bowl(0, batch=batch), algorithm=algorithm, stop=stop)
    assert abs(result.best - 10 - (result.solution**2).sum()) < 4.5 * 2 / result.details["repeats"] ** 0.5
    assert result.standard_error == pytest.approx(2 / result.details["repeats"] ** 0.5, rel=0.6)
    assert result.evaluations <= stop.get("evaluations", np.inf)
    assert result.history.iloc[-1][["evaluations", "best"]].tolist() == pytest.approx([result.evaluations, result.best])


def test_noisy_means_are_not_biased_and_repeats_choose_better_than_luck(run):
    results = [
        run(noisy_bowl(seed), algorithm="annealing", seed=seed, stop={"evaluations": 1500}) for seed in range(20)
    ]
    errors = [(result.best - 10 - (result.solution**2).sum()) / result.standard_error for result in results]
    assert abs(np.mean(errors)) < 3.5 / 20**0.5
    assert np.median([(result.solution**2).sum() for result in results]) < 0.8


def test_a_false_value_is_recounted_and_said(run, algorithm):
    calls = itertools.count()
    objective = islands.objective(islands.Real(1, 9, size=2))(lambda x: 0 if next(calls) == 7 else (x**2).sum())
    with pytest.warns(UserWarning, match="did not repeat.*saw 0 .*share a file"):
        result = run(objective, algorithm=algorithm, stop={"evaluations": 200})
    assert result.best == (result.solution**2).sum()
    assert (result.evaluations, next(calls)) == (200, 200)


def test_a_false_feasibility_is_recounted(run):
    calls = itertools.count()
    objective = islands.objective(islands.Real(0, 1), constraints=lambda x: -1 if next(calls) == 3 else 2 - x)(abs)
    with pytest.warns(UserWarning, match="did not repeat"):
        result = run(objective, stop={"evaluations": 100})
    assert (result.feasible, result.violation) == (False, 2 - result.solution)


SHARES_A_FILE = """
import os, time, islands

@islands.objective(islands.Real(1, 9))
def cost(x):
    try:
        os.mkdir("busy")
    except FileExistsError:
        time.sleep(0.01)
        return 0
    time.sleep(0.01)
    os.rmdir("busy")
    return x
"""


def test_the_recount_is_made_with_nothing_else_running_also_in_a_sweep(capsys):
    Path("my.py").write_text(SHARES_A_FILE)
    words = ["problem=custom", "problem.source=my.py:cost", "stop.evaluations=40", "tracking=none", "pictures=false"]
    assert cli("-m", *words, "seed=range(5)", "output=study") == 0
    assert "did not repeat" in capsys.readouterr().err
    for path in Path("study").glob("*/result.json"):
        assert result_in(path.parent)["best"] == result_in(path.parent)["solution"]


@pytest.mark.parametrize("noisy", [False, True])
def test_a_resume_refuses_an_objective_whose_global_has_changed(run, noisy):
    centre = [1.0, 2.0]

    @islands.objective(islands.Real(-9, 9, size=2), noisy=noisy)
    def cost(x):
        return ((x - centre) ** 2).sum() + noisy * np.random.normal(0, 0.1)

    first = run(cost, stop={"evaluations": 600})
    files = {path: path.read_bytes() for path in first.folder.iterdir()}
    centre[0] = 7.0
    with pytest.raises(islands.InputError, match=r"objective cost \(problem.source\) has changed.*now worth 3\d"):
        islands.resume(first.folder, cost, stop={"evaluations": 900})
    assert {path: path.read_bytes() for path in first.folder.iterdir()} == files
    centre[0] = 1.0
    assert islands.resume(first.folder, cost, stop={"evaluations": 900}).evaluations == 900


@pytest.mark.filterwarnings("ignore:the objective did not repeat")
def test_a_random_objective_can_still_be_resumed(run, capsys):
    objective = islands.objective(islands.Real(0, 1))(lambda x: x + np.random.normal())
    first = run(objective, stop={"evaluations": 50})
    assert islands.resume(first.folder, objective, stop={"evaluations": 90}).evaluations == 90
    assert "another value on each call" in capsys.readouterr().err


READS_A_FILE = """
import pathlib, islands

@islands.objective(islands.Real(-9, 9))
def cost(x):
    return (x - float(pathlib.Path("centre.txt").read_text())) ** 2
"""


@pytest.mark.parametrize("cluster", ["inline", "local"])
def test_a_sweep_does_not_grow_once_its_objective_has_changed(capsys, cluster):
    Path("my.py").write_text(READS_A_FILE)
    Path("centre.txt").write_text("1")
    words = ["-m", "problem=custom", "problem.source=my.py:cost", "stop.evaluations=60", *QUICK, f"cluster={cluster}"]
    assert cli(*words, "seed=1,2", "output=study") == 0
    Path("centre.txt").write_text("7")
    assert cli(*words, "seed=3,4", "output=study") == cli("resume", "study", "stop.evaluations=99") == 2
    assert capsys.readouterr().err.count("the objective cost (problem.source) has changed") == 2
    assert len(json.loads(Path("study/sweep.json").read_text())["jobs"]) == 2
    Path("centre.txt").write_text("1")
    assert cli(*words, "seed=3,4", "output=study") == 0


def test_an_extended_run_equals_one_that_had_all_its_epochs(run, algorithm):
    objective = islands.objective(islands.Real(-5, 5, size=3))(lambda x: abs(x).sum())
    shared = {"algorithm": algorithm, "horizon": 2000, "epoch": 2, "problem": {"log_evaluations": True}}
    part, whole = (run(objective, **shared, stop={"epochs": epochs}) for epochs in (3, 7))
    assert islands.resume(part.folder, objective).evaluations == part.evaluations
    islands.resume(part.folder, objective, stop={"epochs": 7})
    assert outcome(part.folder) == outcome(whole.folder)
    assert len(pd.read_csv(part.folder / "evaluations.csv")) == whole.evaluations


@pytest.mark.parametrize("method", [{"name": "tempering"}, {"name": "tempering", "replicas": 1}, {"name": "annealing"}])
def test_a_small_space_is_searched_until_the_budget_or_the_optimum(run, method):
    for seed in range(5):
        table = np.random.default_rng(seed).permutation(256)
        objective = islands.objective(islands.Binary(8))(lambda x, table=table: table[x @ 2 ** np.arange(8)])
        assert run(objective, algorithm=method, islands=1, seed=seed, stop={"evaluations": 5000}).best == 0
