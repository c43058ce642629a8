"""Feature selection that a statistician would accept: extended BIC, nested estimates, and folds that fit the rows."""

import math

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cli, result_in
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, cross_val_score

from islands import InputError
from islands.problems.features.loading import feature_selection


def table(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns)).round(4)).add_prefix("x")


def saved(frame):
    frame.to_csv("t.csv", index=False)
    return "t.csv"


def test_many_predictors_get_extended_bic_and_about_the_true_ones(run):
    rng, x = np.random.default_rng(1), table(300, 800).to_numpy().copy()
    for column in range(1, 800):
        x[:, column] = 0.8 * x[:, column - 1] + 0.6 * x[:, column]
    true = rng.choice(800, 10, replace=False)
    y = x[:, true] @ rng.choice([-1, 1], 10) + rng.normal(size=300)
    result = run("features", problem={"path": saved(pd.DataFrame(x).add_prefix("x").assign(y=y))})
    chosen = [int(name[1:]) for name in result.solution]
    assert len(set(chosen) ^ set(true)) <= 2
    rss, k = ((y - LinearRegression().fit(x[:, chosen], y).predict(x[:, chosen])) ** 2).sum(), len(chosen)
    assert result.best == pytest.approx(
        300 * math.log(rss / 300) + (k + 1) * math.log(300) + 2 * math.log(math.comb(800, k))
    )
    assert "extended BIC" in " ".join(result.notes)
    assert "criterion: ebic" in (result.folder / "config.yaml").read_text()
    assert feature_selection(saved(table(300, 20))).criterion == "bic"


def test_the_headline_is_a_nested_estimate_which_noise_does_not_fool(capsys):
    path = saved(table(60, 40, seed=3).assign(label=np.random.default_rng(3).permutation(["a", "b"] * 30)))
    words = ["problem=features", f"problem.path={path}", "problem.criterion=cv", "problem.model=GaussianNB"]
    assert cli(*words, "stop.evaluations=400", *QUICK, "pictures=true", "output=out") == 0
    result, lines = result_in("out"), capsys.readouterr().out.splitlines()
    assert result["details"]["nested"]["value"] < 0.63 < 0.7 < result["best"]
    assert lines[1].split()[:2] == ["estimate", f"{result['details']['nested']['value']:.4g}"]
    assert lines[2].split()[0] == "searched"


def test_the_nested_estimate_finds_a_real_signal_on_any_workers(run):
    problem = {"path": saved(table(80, 4).assign(y=lambda t: t["x1"] + 0.1 * table(80, 1, 5)["x0"])), "criterion": "cv"}
    first, second = (run("features", problem=problem, cluster=cluster) for cluster in ("inline", "local"))
    assert first.details["nested"] == second.details["nested"]
    assert first.details["nested"]["value"] == pytest.approx(0.99, abs=0.01)


def test_folds_keep_groups_together_and_time_in_order():
    frame = table(60, 3).assign(patient=[f"p{row % 12:02}" for row in range(60)])
    frame = frame.assign(day=pd.date_range("2024-01-01", periods=60).astype(str), y=frame["x0"] + table(60, 1, 7)["x0"])
    x, y, every = frame[["x0", "x1", "x2"]], frame["y"], np.ones(3, bool)
    grouped = feature_selection(saved(frame), criterion="cv", groups="Patient")
    expected = cross_val_score(LinearRegression(), x, y, groups=frame["patient"], cv=GroupKFold(5)).mean()
    assert grouped.validate(every) == pytest.approx(expected)
    inner = grouped.within_fold(0).validate
    assert all(set(inner.design.blocks[a]).isdisjoint(inner.design.blocks[b]) for a, b in inner.splits)
    expected = cross_val_score(LinearRegression(), x, y, cv=TimeSeriesSplit(5)).mean()
    assert feature_selection("t.csv", criterion="cv", time=True, drop=["patient"]).validate(every) == pytest.approx(
        expected
    )
    shuffled = feature_selection(
        saved(frame.sample(frac=1, random_state=0)), criterion="cv", time="day", drop=["patient"]
    )
    assert shuffled.validate(every) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [(0, 1), (2, 4), ("no", "yes"), ("well", "ill")])
@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc", "f1", "average_precision", "neg_log_loss"])
def test_classes_get_a_classifier_however_they_are_written(classes, scoring):
    frame = table(60, 2).assign(y=lambda t: np.where(t["x0"] > 0.3, classes[1], classes[0]))
    validate = feature_selection(saved(frame), criterion="cv", scoring=scoring).validate
    coded = feature_selection(saved(frame.assign(y=1 * (frame["x0"] > 0.3))), criterion="cv", scoring=scoring).validate
    assert validate.classifies
    assert validate(np.array([True, False])) == pytest.approx(coded(np.array([True, False])), abs=1e-3)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("abc", {"scoring": "f1"}, "Use f1_macro"),
        ("abc", {"scoring": "roc_auc"}, "Use roc_auc_ovr"),
        ("abc", {"scoring": "r2"}, "is text"),
        ([0.5, 1.5, 2.1], {"scoring": "accuracy"}, "is continuous"),
        ([0, 1, 1], {"scoring": "accuracy", "model": "Ridge"}, "regressor, which problem.scoring=accuracy cannot"),
        ("abb", {"scoring": "neg_log_loss", "model": "LinearSVC"}, "cannot be scored"),
        ("abb", {"scoring": "f1", "positive": "c"}, "no class 'c'"),
        ([0.5, 1.5, 2.1], {"groups": "x0", "time": "x1"}, "not both"),
    ],
)
def test_the_model_the_scorer_and_the_target_are_checked_together(target, options, message):
    with pytest.raises(InputError, match=message):
        feature_selection(saved(table(30, 3).assign(y=list(target) * 10)), criterion="cv", **options)
