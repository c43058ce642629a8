"""Which runs are compared with which, who wins, and the identity of a sweep."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, ROOT, cli, result_in
from mlflow import MlflowClient

from islands.compare.comparison import compare
from islands.compare.runs import Trial, read_trials
from islands.tracking import overview

SMALL = ["problem=maxcut", "problem.nodes=60", "stop.epochs=3", "epoch=1", "cluster=inline", "pictures=false"]
CONSTRAINED = """
import islands

@islands.objective(islands.Real(-5, 5, size=4), constraints=lambda x: 18.5 - x.sum())
def cost(x):
    return x.sum()
"""


def summary(folder="study"):
    assert cli("compare", folder) == 0
    return pd.read_csv(Path(folder, "comparison/summary.csv"))


def trial(configuration, seed, best, evaluations=10, seconds=1.0, /, status="finished", **settings):
    labels = {
        "instance": "f",
        "problem": "f",
        "digests": {},
        "seed": seed,
        "sense": "min",
        "groups": {},
        "settings": {},
    }
    result = {"best": best, "evaluations": evaluations, "seconds": {"search": seconds}} if status != "failed" else {}
    curve = {
        "best": np.array([99.0, best]),
        "evaluations": np.array([1, evaluations]),
        "seconds": np.array([0, seconds]),
    }
    settings = {"algorithm.name": configuration} | {f"stop.{key}": value for key, value in settings.items()}
    return Trial(labels, status, result=result, settings=settings, curve=curve)


def order(trials, **options):
    return [row.configuration for row in compare(trials, [], **options).contests[0].rows]


def test_of_equal_medians_the_surer_leads_however_few_evaluations_the_other_takes():
    hasty = [trial("hasty", seed, best) for seed, best in enumerate((1, 1, 2))]
    assert order(hasty + [trial("sure", seed, 1, 1000) for seed in range(3)]) == ["sure", "hasty"]


@pytest.mark.parametrize(("budget", "leader"), [({"seconds": 9}, "quick"), ({"evaluations": 10**6}, "frugal")])
def test_ties_are_broken_by_the_budgets_own_measure(budget, leader):
    trials = [trial("quick", 0, 1, 1000, 0.1, **budget), trial("frugal", 0, 1, 10, 0.5, **budget)]
    assert order(trials, target=1)[0] == leader


def test_runs_that_stop_at_a_target_rank_by_their_cost_and_not_by_how_far_past_it_they_land():
    assert order([trial("lucky", 0, 1e-9, 900, target=1e-6), trial("fast", 0, 9e-7, 90, target=1e-6)]) == [
        "fast",
        "lucky",
    ]


@pytest.mark.parametrize("status", ["failed", "infeasible"])
def test_failed_and_infeasible_runs_rank_last(status):
    shaky = [trial("shaky", 0, 1), *(trial("shaky", seed, 0, status=status) for seed in (1, 2))]
    rows = compare([*shaky, trial("steady", 0, 5)], []).contests[0].rows
    assert [(row.configuration, row.median, getattr(row, status)) for row in rows] == [
        ("steady", 5, 0),
        ("shaky", np.inf, 2),
    ]


def test_a_sweep_of_a_penalty_has_a_row_for_each_and_none_succeeds_if_none_is_feasible():
    Path("my.py").write_text(CONSTRAINED)
    words = [
        "-m",
        "problem=custom",
        "problem.source=my.py:cost",
        "algorithm=ga",
        "problem.penalty=0.001,1000",
        "seed=1,2",
        *QUICK,
    ]
    assert cli(*words, "stop.evaluations=4000", "output=study") == cli(*words, "stop.evaluations=5", "output=tiny") == 0
    assert summary()[["configuration", "infeasible"]].to_numpy().tolist() == [["penalty=1000", 0], ["penalty=0.001", 2]]
    assert summary("tiny")[["success", "infeasible"]].to_numpy().tolist() == [[0, 2], [0, 2]]


def graph(path, seed):
    Path(path).parent.mkdir(exist_ok=True)
    edges = np.random.default_rng(seed).integers(1, 41, (90, 2))
    Path(path).write_text("40 90\n" + "".join(f"{a} {b} 1\n" for a, b in edges))
    return path


def test_a_growing_sweep_keeps_one_name_for_each_configuration_and_tells_files_apart():
    words = ["-m", "problem=maxcut", "algorithm=ga,annealing", "cluster=inline", "pictures=false", "output=study"]
    assert cli(*words, f"problem.path={graph('a/net.txt', 0)}", "stop.epochs=2", "seed=1") == 0
    assert cli(*words, f"problem.path=a/net.txt,{graph('b/net.txt', 1)}", "stop.epochs=2,3", "seed=2") == 0
    names = {f"{name} stop.epochs={epochs}" for name in ("ga", "annealing") for epochs in (2, 3)}
    table = summary().set_index(["problem", "configuration"])
    assert set(table.index) == {(problem, name) for problem in ("a/net.txt", "b/net.txt") for name in names}
    assert table.loc[("a/net.txt", "ga stop.epochs=2"), "runs"] == 2
    runs = MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db").search_runs(["1"], "tags.sweep = 'study'")
    assert {run.data.tags["configuration"] for run in runs} == {" ".join(pair) for pair in table.index}
    shares = pd.read_csv("study/comparison/targets_reached.csv").query("unit == 'evaluations'")
    assert all(
        own.is_monotonic_increasing and 0 < own.max() <= 1 for _, own in shares.groupby("configuration")["share"]
    )
    page = Path("study/comparison/report.html").read_text()
    assert (page.count("data:image/png;base64"), page.count("<table>")) == (5, 3)
    assert not re.search(r"(src|href)=.(?!data:)", page)


def test_single_runs_are_grouped_by_all_that_was_set(run):
    Path("own").mkdir()
    Path("own/config.yaml").write_text((ROOT / "conf/config.yaml").read_text().replace("islands: null", "islands: 3"))
    for name, words in {"a": ["seed=1"], "b": ["seed=2", "algorithm=annealing"], "c": ["-cd", "own", "seed=1"]}.items():
        assert cli(*SMALL, "tracking=none", *words, f"output=study/{name}") == 0
    assert dict(summary()[["configuration", "runs"]].to_numpy()) == {"default": 2, "islands=3": 1}


def test_names_stay_text_in_the_report():
    assert (
        cli(
            "-m",
            "problem=maxcut",
            f"problem.path='{graph('<img onerror=x>.txt', 0)}'",
            *QUICK,
            "stop.epochs=1",
            "output=study",
        )
        == 0
    )
    summary()
    assert "&lt;img onerror=x&gt;" in Path("study/comparison/report.html").read_text()
    assert "<img onerror" not in Path("study/comparison/report.html").read_text()


def test_a_damaged_run_is_passed_over_and_a_bad_gap_is_refused(capsys):
    assert cli("-m", *SMALL, "tracking=none", "seed=range(6)", "output=study") == 0
    first, second, third, fourth, *_ = sorted(path.parent for path in Path("study").glob("*/run.json"))
    (first / "run.json").write_text("")
    (second / "result.json").write_text("{")
    (third / "history.csv").unlink()
    (fourth / "config.yaml").write_text("[")
    assert summary()[["runs", "missing"]].to_numpy().tolist() == [[6, 4]]
    assert capsys.readouterr().err.count("Passed over") == 4
    for option in ("--gap=nan", "--gap=-1", "--target=inf"):
        assert cli("compare", "study", option) == 2


def test_the_median_curves_equal_a_direct_calculation():
    words = ["-m", "problem=function", "problem.name=rosenbrock", "algorithm=ga,annealing", "algorithm.polish=true"]
    assert cli(*words, "seed=range(4)", "stop.evaluations=3000", *QUICK, "output=study") == 0
    (contest,) = compare(read_trials(Path("study"), []), []).contests
    for name, trials in contest.groups.items():
        histories = [pd.read_csv(own.folder / "history.csv") for own in trials]
        median = contest.band(name, "evaluations").median
        for budget, value in zip(contest.grids["evaluations"][-30:], median[-30:], strict=True):
            assert value == pytest.approx(
                np.median([own["best"][own["evaluations"] <= budget].min() for own in histories])
            )
        assert (
            median[-1]
            == contest.band(name, "seconds").median[-1]
            == np.median([result_in(own.folder)["best"] for own in trials])
        )


def shown(folder=None):
    """The summary runs that the link for a folder opens on, and the link."""
    uri = f"sqlite:///{Path.cwd()}/mlflow.db"
    page = overview.of_folder(Path(folder), uri, "islands") if folder else overview.of_latest_work(uri, None)
    client, key = MlflowClient(uri), page.links[0].rpartition("=")[2]
    view = json.loads(json.loads(client.get_experiment("1").tags[f"mlflow.sharedViewState.{key}"])["state"])
    return client.search_runs(["1"], view["searchFilter"]), key, " ".join(page.notes)


def test_a_sweeps_identity_survives_moving_and_growing_and_is_never_shared():
    keys = []
    for folder, seeds in (("a/study", "1"), ("b/study", "2,3")):
        assert cli("-m", *SMALL, f"seed={seeds}", f"output={folder}") == 0
        keys.append(shown(folder)[1])
    shutil.move("a/study", "renamed")
    shutil.copytree("renamed", "copy")
    assert cli("-m", *SMALL, "seed=4,5,6", "output=renamed") == 0
    shutil.rmtree("b/study")
    assert cli("-m", *SMALL, "seed=7", "output=b/study") == 0
    shutil.copytree("renamed", "second_copy")
    found = {folder: shown(folder) for folder in ("renamed", "b/study", "second_copy")}
    assert [[run.data.metrics["runs"] for run in runs] for runs, _, _ in found.values()] == [[4], [1], [4]]
    assert found["renamed"][1] == keys[0]
    assert len({keys[1], *(key for _, key, _ in found.values())}) == 4


def test_the_page_is_for_a_sweep_a_run_or_the_latest_work_and_says_what_is_absent(capsys):
    assert cli("-m", *SMALL, "algorithm=ga,annealing", "output=study") == 0
    runs, _, notes = shown()
    assert (len(runs), "the sweep" in notes, "study" in notes) == (2, True, True)
    assert cli(*SMALL, "output=one") == 0
    assert [run.info.run_id for run in shown("one")[0] + shown()[0]] == [result_in("one")["mlflow"]["run_id"]] * 2
    assert cli(*SMALL, "seed=1") == cli(*SMALL[2:], "problem.cities=20") == 0
    runs, _, notes = shown()
    assert {run.data.params["instance"]: run.data.metrics["runs"] for run in runs} == {"graph60": 2, "random20": 1}
    assert "3 runs made singly" in notes
    assert (
        cli("-m", *SMALL, "tracking=none", "seed=8", "output=study")
        == cli("-m", *SMALL, "tracking=none", "output=other")
        == 0
    )
    assert "1 of the 3 runs are not in the store" in shown("study")[2]
    assert cli("ui", "other") == 2
    assert "islands upload other" in capsys.readouterr().err


def test_a_project_folder_may_move(tmp_path, monkeypatch, capsys):
    (old := tmp_path / "old").mkdir()
    monkeypatch.chdir(old)
    words = ["-m", "problem=maxcut", f"problem.path={graph('data/net.txt', 0)}", *SMALL[2:], "output=study"]
    assert cli(*words, "seed=1,2") == 0
    monkeypatch.chdir(old.rename(tmp_path / "new"))
    assert cli(*words, "seed=1,2,3") == 0
    assert "3 of 3 jobs finished (2 of them earlier)" in capsys.readouterr().out
    assert cli("resume", "study", "stop.epochs=4") == cli("draw", "study") == cli("compare", "study") == 0
    shutil.move("study", "../away")
    assert cli("compare", "islands", "--output", "again") == 0
    assert pd.read_csv("again/summary.csv")["runs"].tolist() == [3]
    assert (old.exists(), capsys.readouterr().err) == (False, "")


def test_a_sweep_of_release_0_2_0_is_compared_shown_and_extended():
    shutil.copytree(ROOT / "tests/fixtures/sweep_0.2.0", "study")
    bests = [result_in(path.parent)["best"] for path in sorted(Path("study").glob("*annealing*/run.json"))]
    assert cli("upload", "study") == 0
    runs, key, _ = shown("study")
    assert {run.data.params["configuration"]: run.data.metrics["median"] for run in runs}["annealing"] == np.median(
        bests
    )
    assert cli("resume", "study", "stop.epochs=3") == 0
    assert (shown("study")[1], summary()["runs"].tolist()) == (key, [2, 2])
