import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cli, outcome, result_in, spawn, wait_for
from mlflow import MlflowClient
from scipy import stats

SMALL = ["problem=maxcut", "problem.nodes=150", "stop.epochs=6", "epoch=2", "pictures=false"]
OBJECTIVE = """
import islands

@islands.objective(islands.Real(-5, 5, size=2))
def cost(x, offset=0.0):
    assert offset != 13, "unlucky"
    return (x**2).sum() + offset
"""


def jobs(folder="study"):
    return {json.loads(path.read_text())["name"]: path.parent for path in Path(folder).glob("*/run.json")}


def test_jobs_equal_the_same_configs_run_alone_and_a_sweep_can_grow(capsys):
    sweep = ["-m", *SMALL, "algorithm=ga,annealing", "algorithm.population=9", "output=study"]
    assert cli(*sweep, "seed=1,2") == 0
    assert set(jobs()) == {"ga population=9 seed=1", "ga population=9 seed=2", "annealing seed=1", "annealing seed=2"}
    assert cli(*SMALL, *QUICK, "algorithm=annealing", "seed=2", "output=alone") == 0
    assert outcome(jobs()["annealing seed=2"]) == outcome("alone")
    stamps = {path: path.stat().st_mtime_ns for path in Path("study").glob("*/result.json")}
    assert cli(*sweep, "seed=range(1,4)") == 0
    assert "6 of 6 jobs finished (4 of them earlier)" in capsys.readouterr().out
    assert {path: path.stat().st_mtime_ns for path in stamps} == stamps
    runs = MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db").search_runs(["1"], "tags.sweep = 'study'")
    assert {run.info.run_name for run in runs} == set(jobs())
    assert {(run.info.status, run.data.params["algorithm"]) for run in runs} == {
        ("FINISHED", "ga"),
        ("FINISHED", "annealing"),
    }

    assert cli("compare", "study") == cli("compare", "islands", "--output", "again") == 0
    assert Path("study/comparison/summary.csv").read_text() == Path("again/summary.csv").read_text()
    assert cli("draw", "study") == 0
    assert len(list(Path("study").glob("*/solution.png"))) == 6


def test_a_failed_job_stops_no_other_and_problems_are_never_pooled(capsys):
    Path("my.py").write_text(OBJECTIVE)
    words = ["problem=custom", "problem.source=my.py:cost", "problem.params.offset=0,13,100", "stop.evaluations=300"]
    assert cli("-m", *words, "algorithm=ga,annealing", "tracking=none", "pictures=false", "output=study") == 1
    shown = capsys.readouterr()
    assert "4 of 6 jobs finished" in shown.out
    assert "Failed: offset=13 ga seed=0" in shown.err
    assert "unlucky" in shown.err
    shutil.rmtree(jobs()["offset=100 ga seed=0"])
    assert cli("compare", "study") == 0
    summary = pd.read_csv("study/comparison/summary.csv").set_index(["problem", "configuration"])
    assert (
        summary.loc[("cost offset=100", "annealing"), "median"]
        >= 100
        > summary.loc[("cost offset=0", "annealing"), "median"]
    )
    assert (summary["failed"].sum(), summary["missing"].sum()) == (2, 1)
    assert cli("compare", "study", "--target", "1") == 2


def test_an_interrupted_sweep_is_resumed():
    words = ["-m", "problem=maxcut", "seed=range(6)", "stop.epochs=25", "epoch=8000", "tracking=none", "pictures=false"]
    sweep = spawn(*words, "output=study")
    wait_for(lambda: len(list(Path("study").glob("*/history.csv"))) >= 3)
    sweep.send_signal(signal.SIGINT)
    assert "islands resume" in sweep.communicate(timeout=60)[1]
    interrupted = [
        name
        for name, folder in jobs().items()
        if (folder / "result.json").exists() and result_in(folder)["stopped_by"] == "interrupted"
    ]
    assert cli("resume", "study") == 0
    assert [result_in(folder)["epochs"] for folder in jobs().values()] == [25] * 6
    assert (
        cli(*(word for word in words[1:] if "range" not in word), *QUICK, interrupted[0].split()[-1], "output=alone")
        == 0
    )
    assert outcome(jobs()[interrupted[0]]) == outcome("alone")


def test_hydras_optuna_sweeper_gets_each_jobs_best_value():
    Path("my.py").write_text(OBJECTIVE)
    sweeper = [
        "hydra/sweeper=optuna",
        "hydra.sweeper.n_trials=4",
        "hydra.sweeper.n_jobs=2",
        "hydra.sweeper.sampler.seed=0",
    ]
    words = [
        "problem=custom",
        "problem.source=my.py:cost",
        "problem.params.offset=interval(0,9)",
        "stop.evaluations=200",
    ]
    assert cli("-m", *sweeper, *words, *QUICK, "output=study") == 0
    best = min(result_in(folder)["best"] for folder in jobs().values())
    assert len(jobs()) == 4
    assert f"best_value: {best}" in Path("study/optimization_results.yaml").read_text()


def test_the_comparisons_figures_match_a_direct_calculation():
    assert (
        cli("+experiment=study_mutation", "algorithm.mutation.rate=0.005,0.02,0.2", "stop.evaluations=6000", *QUICK)
        == 0
    )
    assert cli("compare", "study_mutation", "--target", "165") == 0
    summary = pd.read_csv("study_mutation/comparison/summary.csv")
    runs = pd.read_csv("study_mutation/comparison/runs.csv")
    assert (len(runs), set(runs["algorithm.mutation.rate"])) == (30, {0.005, 0.02, 0.2})
    assert summary["configuration"].tolist()[::2] == ["mutation.rate=0.005", "mutation.rate=0.2"]
    for row in summary.itertuples():
        own = runs[runs["configuration"] == row.configuration]
        assert (row.median, row.success) == (own["best"].median(), (own["best"] >= 165).mean())
        assert (row.low, row.high) == tuple(stats.quantile_test(own["best"]).confidence_interval())
        spent = own["evaluations_to_target"].fillna(own["evaluations"]).sum()
        assert row.expected_evaluations == pytest.approx(spent / (10 * row.success) if row.success else np.inf)
    assert summary["p_value"].iloc[-1] < 0.001
    assert len(list(Path("study_mutation/comparison").glob("*.p[nd][gf]"))) == 4


@pytest.mark.parametrize(("study", "configurations"), [("study_islands", 3), ("study_crossover", 5)])
def test_the_other_studies_run(study, configurations):
    assert cli(f"+experiment={study}", "seed=0", "stop.evaluations=3000", *QUICK) == 0
    assert len(jobs(study)) == configurations
