"""Users' objectives, including each fault that users of other libraries report."""

import gc
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cli, plan_for, result_in

import islands
from islands import Binary, Choice, Integer, Permutation, Real
from islands.driver.progress import Progress
from islands.driver.search import Search

SPACES = {
    "real": Real(-5, 5, size=6),
    "integer": Integer(-9, 9, size=6),
    "binary": Binary(30),
    "permutation": Permutation(9),
}


def recording(space, function, **options):
    seen = []

    @islands.objective(space, **options)
    def objective(x):
        values = function(x)
        seen.extend(np.ravel(values).tolist())
        return values

    return objective, seen


def bumpy(x):
    return np.sin(np.cumsum(x, axis=-1) + 0.1).sum(axis=-1)


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("space", SPACES)
def test_the_count_is_the_calls_and_the_best_is_the_best_ever(run, algorithm, space, batch):
    objective, seen = recording(SPACES[space], bumpy, sense="max", batch=batch)
    result = run(objective, algorithm=algorithm, stop={"evaluations": 777})
    assert result.evaluations == len(seen) == 777
    assert result.best == max(seen) == pytest.approx(bumpy(result.solution))


@pytest.mark.parametrize("budget", [1, 2, 5, 31])
def test_tiny_budgets_are_kept(run, algorithm, budget):
    objective, seen = recording(SPACES["real"], bumpy)
    assert run(objective, algorithm=algorithm, stop={"evaluations": budget}).evaluations == len(seen) == budget


def test_a_timed_run_counts_its_pilot(run, algorithm):
    objective, seen = recording(SPACES["real"], bumpy)
    result = run(objective, algorithm=algorithm, stop={"seconds": 0.3}, problem={"log_evaluations": True})
    assert (result.evaluations, result.best, result.stopped_by) == (len(seen), min(seen), "seconds")
    assert len(pd.read_csv(result.folder / "evaluations.csv")) == len(seen)


def test_a_few_hundred_evaluations_beat_random_search(run, algorithm):
    objective = islands.objective(Real(-5, 5, size=4))(lambda x: ((x - 1) ** 2).sum())
    found = [run(objective, algorithm=algorithm, stop={"evaluations": 400}, seed=seed).best for seed in range(5)]
    by_chance = ((np.random.default_rng(0).uniform(-5, 5, (200, 400, 4)) - 1) ** 2).sum(axis=2).min(axis=1)
    assert np.median(found) < np.median(by_chance)


def test_known_solutions_are_not_scored_again_unless_noisy(run):
    def calls(noisy):
        inputs = []
        objective = islands.objective(Binary(12), noisy=noisy)(lambda x: inputs.append(x.tobytes()) or x.sum())
        run(objective, islands=1, algorithm={"population": 10}, epoch=1, stop={"epochs": 30})
        return inputs

    assert len(set(calls(False))) + 1 == len(calls(False)) < 200  # the best is scored again at the end
    assert len(calls(True)) == 10 * 31 + 31


def test_elites_and_unchanged_children_cost_nothing(run):
    objective, seen = recording(SPACES["real"], bumpy)
    method = {"population": 10, "crossover": {"name": "sbx", "probability": 0}, "mutation": {"probability": 0}}
    run(objective, islands=1, algorithm=method, epoch=1, stop={"epochs": 20})
    assert len(seen) == 10 + 1


def test_a_space_with_nothing_new_ends_as_converged(run, algorithm):
    objective, _ = recording(Binary(4), bumpy)
    result = run(objective, algorithm=algorithm, stop={"evaluations": 10**6})
    assert result.stopped_by == "converged"
    assert result.best == bumpy(np.indices([2] * 4).reshape(4, -1).T).min()


def test_a_constant_objective_finishes(run, algorithm):
    method = {"name": algorithm} | ({"selection": "roulette"} if algorithm == "ga" else {})
    result = run(islands.objective(Real(0, 1, size=2))(lambda x: 0), algorithm=method)
    assert (result.best, result.stopped_by) == (0, "converged")


def test_nan_is_counted_and_never_wins(run, algorithm):
    objective, seen = recording(SPACES["real"], lambda x: np.nan if x[0] > -3 else (x**2).sum())
    result = run(objective, algorithm=algorithm, stop={"evaluations": 6000})
    assert result.nans == np.isnan(seen).sum() > 0
    assert result.best == np.nanmin(seen) < 12


def test_nothing_but_nan_is_an_error(run, algorithm):
    with pytest.raises(islands.ObjectiveError, match="200 were NaN"):
        run(islands.objective(SPACES["real"])(lambda x: np.nan), algorithm=algorithm, stop={"evaluations": 200})


@pytest.mark.parametrize("algorithm", ["ga", "annealing", "tempering"])
def test_no_default_assumes_a_scale(run, algorithm):
    couplings = np.random.default_rng(0).normal(size=(40, 40))

    @islands.objective(Binary(40), compiled=True)
    def glass(x, scale):
        return scale * ((2.0 * x - 1) * (couplings @ (2.0 * x - 1))).sum()

    found = [
        run(glass, params={"scale": scale}, algorithm=algorithm, stop={"evaluations": 60_000}).best / scale
        for scale in (1.0, 1e-3, 1e6)
    ]
    assert found == pytest.approx([found[0]] * 3, rel=0.03)


@pytest.mark.parametrize("compiled", [False, True])
def test_changing_the_argument_harms_nothing(run, algorithm, compiled):
    def vandal(x):
        value = (x**2).sum()
        x[:] = 99
        return value

    results = [
        run(islands.objective(SPACES["real"], compiled=compiled)(f), algorithm=algorithm, stop={"evaluations": 500})
        for f in (vandal, lambda x: (x**2).sum())
    ]
    assert results[0].solution.tolist() == results[1].solution.tolist()


FAILING = """
import islands

@islands.objective(islands.Real(0, 1, size=2), compiled={compiled})
def cost(x):
    if x[0] < 0.01:
        raise ValueError("the solver diverged")
    return x[0] + x[1]
"""


@pytest.mark.parametrize(("compiled", "cluster"), [(False, "inline"), (False, "local"), (True, "inline")])
def test_an_exception_stops_the_run_with_its_input_or_is_skipped(tmp_path, capsys, algorithm, compiled, cluster):
    (tmp_path / "my.py").write_text(FAILING.format(compiled=compiled))
    words = [
        "problem=custom",
        "problem.source=my.py:cost",
        f"algorithm={algorithm}",
        "stop.evaluations=4000",
        *QUICK,
        f"cluster={cluster}",
    ]
    assert cli(*words, "output=out") == 1
    message = capsys.readouterr().err
    assert "the solver diverged" in message
    assert "The input was: array([0." in message
    assert compiled or 'my.py", line 7' in message
    assert result_in("out")["stopped_by"] == "error"
    assert result_in("out")["solution"][0] >= 0.01
    assert cli("resume", "out", "problem.on_error=skip") == 0
    assert result_in("out")["failures"] > 0
    assert result_in("out")["best"] < 0.1


def test_returning_no_number_is_explained(run):
    with pytest.raises(islands.ObjectiveError, match="returned None"):
        run(islands.objective(Real(0, 1))(lambda x: None))
    with pytest.raises(islands.ObjectiveError, match="returned shape"):
        run(islands.objective(Real(0, 1, size=2), batch=True)(np.sum))


@pytest.mark.parametrize("style", [{}, {"batch": True}, {"compiled": True}])
def test_constraints_rank_the_feasible_first(run, algorithm, style):
    objective = islands.objective(Real(-5, 5, size=2), constraints=[lambda x: 2 - x[..., 0] - x[..., 1]], **style)
    result = run(objective(lambda x: x[..., 0] ** 2 + x[..., 1] ** 2), algorithm=algorithm, stop={"evaluations": 8000})
    assert result.feasible
    assert result.solution.sum() >= 2
    assert result.best == pytest.approx(2, abs=0.1)


def test_an_infeasible_result_says_so(run, algorithm):
    objective = islands.objective(Real(0, 1), constraints=lambda x: 2 - x)(lambda x: x)
    result = run(objective, algorithm=algorithm, stop={"evaluations": 2000})
    assert not result.feasible
    assert result.violation == pytest.approx(1, abs=0.05)
    assert "No feasible solution" in result.notes[-1]


@pytest.mark.parametrize("style", [{}, {"batch": True}, {"compiled": True}])
def test_a_dict_of_variables(run, style):
    space = {
        "rate": Real(1e-6, 1, log=True),
        "depth": Integer(1, 9),
        "kind": Choice([10, 20, 30]),
        "order": Permutation(3),
    }

    def cost(x):
        return (
            np.log10(x["rate"] / 1e-3) ** 2
            + abs(x["depth"] - 4)
            + (x["kind"] != 20)
            + x["order"][..., 0] * 2
            + x["order"][..., 1]
        )

    best = run(islands.objective(space, **style)(cost), stop={"evaluations": 5000}).solution
    assert (best["depth"], best["kind"], best["order"].tolist()) == (4, 20, [0, 1, 2])
    assert best["rate"] == pytest.approx(1e-3, rel=0.05)


def test_compiled_and_plain_objectives_give_one_result(run, algorithm):
    results = [
        run(
            islands.objective(Real(0.1, 9, size=3, log=True), compiled=compiled)(
                lambda x, c=2.0: abs(x[0] - c) + x[1] + x[2]
            ),
            algorithm=algorithm,
            stop={"evaluations": 900},
            epoch=2,
        )
        for compiled in (False, True)
    ]
    assert results[0].best == pytest.approx(results[1].best, rel=1e-6)


def test_a_warm_start_from_solutions_or_a_run(run, algorithm):
    objective = islands.objective(Real(-5, 5, size=20))(lambda x: abs(x - 1).sum())
    first = run(objective, algorithm=algorithm, start=[np.ones(20)], stop={"evaluations": 50})
    assert first.best == run(objective, algorithm=algorithm, start=first.folder, stop={"evaluations": 50}).best == 0
    with pytest.raises(islands.InputError, match="outside the search space"):
        run(objective, start=[np.full(20, 6)])


def test_the_log_lists_every_evaluation(run):
    def cost(x):
        return {"=1+1": 1 / x["n"], "b": np.nan}[x["name"]]

    objective = islands.objective({"name": Choice(["=1+1", "b"]), "n": Integer(0, 2)})(cost)
    result = run(objective, islands=1, problem={"log_evaluations": True, "on_error": "skip"})
    log = pd.read_csv(result.folder / "evaluations.csv", keep_default_na=False)
    assert list(log) == ["name", "n", "value", "status", "seconds"]
    assert log["status"].value_counts().to_dict() == {"failed": 2, "nan": 2, "ok": 2 + 1}
    assert set(log["name"]) == {"'=1+1", "b"}


def test_the_polish_finishes_the_job_within_the_budget(run):
    objective, seen = recording(Real(-2, 2, size=5), lambda x: np.log1p((x - 0.3) ** 2 * np.arange(1, 6)).sum())
    rough = run(objective, algorithm="ga", stop={"evaluations": 1500}).best
    seen.clear()
    result = run(objective, algorithm={"name": "ga", "polish": True}, stop={"evaluations": 1500})
    assert result.best < 1e-10 < rough
    assert result.evaluations == len(seen) <= 1500


def test_closures_and_neighbouring_files_reach_the_workers(run, tmp_path):
    offset = np.arange(3)
    assert run(
        islands.objective(Integer(0, 5, size=3))(lambda x: abs(x - offset).sum()), cluster="local"
    ).solution.tolist() == [0, 1, 2]
    (project := tmp_path / "project").mkdir()
    (project / "early_neighbour.py").write_text("def shift(x):\n    return x - 3\n")
    (project / "late_neighbour.py").write_text("POWER = 2\n")
    (project / "my.py").write_text(
        "import islands, early_neighbour\n@islands.objective(islands.Integer(0, 9))\ndef cost(x, extra=0):\n"
        "    from late_neighbour import POWER\n    return early_neighbour.shift(x) ** POWER + extra\n"
    )
    assert (
        cli(
            "problem=custom",
            "problem.source=project/my.py:cost",
            "problem.params.extra=5",
            "tracking=none",
            "output=out",
        )
        == 0
    )
    assert (result_in("out")["solution"], result_in("out")["best"]) == (3, 5)


def test_what_cannot_travel_fails_before_launch(run, tmp_path):
    lock = threading.Lock()
    with pytest.raises(islands.InputError, match="cannot be sent to workers"):
        run(islands.objective(Real(0, 1))(lambda x: x * lock.locked()), cluster="local")
    assert not list(tmp_path.iterdir())


def test_memory_is_flat_over_ten_thousand_generations():
    objective = islands.objective(Real(-5, 5, size=5))(lambda x: x[0])
    search = Search(
        plan_for("islands=1", "algorithm.population=6", "epoch=100", "stop.epochs=110", objective=objective), Progress()
    )

    def memory_after(epoch):
        while search.advance(0).progress.epochs < epoch:
            pass
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    memory_after(5)
    tracemalloc.start()
    try:
        assert abs(memory_after(10) - memory_after(110)) < 100_000
    finally:
        tracemalloc.stop()


def test_the_polish_takes_memory_in_proportion_to_the_variables(run):
    settings = {"problem": {"name": "sphere", "dimensions": 4000}, "islands": 1, "stop": {"evaluations": 130_000}}
    method = {"name": "annealing", "polish": True}
    run("function", algorithm=method, stop={"evaluations": 500})  # so that compiling is not counted
    tracemalloc.start()
    result = run("function", algorithm=method, **settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.best < 1e-3
    assert peak < 8 * 4000**2 / 3
