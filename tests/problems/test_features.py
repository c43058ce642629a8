import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exact import criterion, criterion_from
from helpers import DATA, needs_data

import islands
from islands import InputError
from islands.problems.features.loading import feature_selection

CRITERIA = ["bic", "aic", "adjusted_r2"]
TABLES = DATA / "tables"
TEXT = "size,area,price\n1200.5,North,250.5\n850.25,South,180\n1500,North,320.75\n990.5,South,199\n1100,North,230\n"


def made_table(rows=60, columns=7):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, columns)) * 10.0 ** (np.arange(columns) % 7 - 3)).add_prefix("x")
    table["y"] = 1000 * table["x0"] - 8 * table["x2"] + 0.02 * table["x4"] + rng.normal(0, 0.5, rows)
    return table


def saved(table):
    table.to_csv("table.csv", index=False)
    return "table.csv"


@pytest.mark.parametrize("keep", [[], ["x1"]])
@pytest.mark.parametrize("name", CRITERIA)
def test_the_best_subset_is_the_exhaustive_one(run, algorithm, name, keep):
    table = made_table()
    subsets = [
        list(subset)
        for k in range(8)
        for subset in itertools.combinations(table.columns[:-1], k)
        if set(keep) <= set(subset)
    ]
    values = [criterion(name, table[subset].to_numpy(), table["y"].to_numpy()) for subset in subsets]
    best = int(np.argmax(values) if name == "adjusted_r2" else np.argmin(values))
    result = run("features", problem={"path": saved(table), "criterion": name, "keep": keep}, algorithm=algorithm)
    assert (result.solution, result.best) == (subsets[best], pytest.approx(values[best]))
    fitted = np.linalg.lstsq(np.column_stack([np.ones(60), table[subsets[best]]]), table["y"], rcond=None)[0]
    assert [result.details["intercept"], *result.details["coefficients"].values()] == pytest.approx(fitted)


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize("cap", [None, 3])
def test_moves_predict_their_change_among_collinear_columns(name, cap):
    table = made_table().assign(twin=lambda t: t["x0"], total=lambda t: 10 * t["x2"] + t["x3"], flat=1)
    problem = feature_selection(saved(table), "y", criterion=name, max_features=cap)
    for move in problem.parts("moves").values():
        islands.check_move(problem, move, trials=2000)


def test_of_perfect_fits_the_smallest_wins(run, algorithm):
    table = made_table().assign(y=lambda t: 1000 * t["x0"] + t["x3"])
    assert run(
        "features", problem={"path": saved(table), "criterion": "adjusted_r2"}, algorithm=algorithm
    ).solution == ["x0", "x3"]


def test_a_cap_of_ten_among_a_thousand_is_feasible_from_the_start(run, algorithm):
    result = run(
        "features",
        problem={"path": saved(made_table(80, 1000)), "max_features": 10},
        algorithm=algorithm,
        stop={"evaluations": 60_000},
    )
    assert np.isfinite(result.history.filter(like="islands/best").iloc[0]).all()
    assert len(result.solution) <= 10
    assert {"x0", "x2"} <= set(result.solution)


def test_more_predictors_than_rows_get_a_stated_cap():
    problem = feature_selection(saved(made_table(40, 100)))
    assert problem.cap == 10
    assert "max_features is 10" in problem.notes[-1]


def test_what_is_left_out_is_said():
    table = made_table().assign(
        id=[f"row{i}" for i in range(60)],
        sparse=[1, *[None] * 59],
        flat=3,
        colour=["red", "Blue", "blue", "green", "blue"] * 12,
    )
    table.loc[5, "x1"] = None
    problem = feature_selection(saved(table), "Y", drop=["x6"])
    assert problem.design.names == ["x0", "x1", "x2", "x3", "x4", "x5", "colour_green", "colour_red"]
    assert (
        " ".join(problem.notes) == "Left out as mostly empty: sparse. Left out as identifiers: id. "
        "Left out 1 of 60 rows as incomplete. Left out as constant: flat."
    )


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace(",", ";").replace(".", ","),
        "\ufeffHouse prices\n\n" + TEXT.replace("\n", "\r\n\r\n"),
        TEXT.replace(",", "\t"),
        TEXT.replace("1200.5", '"1,200.5"'),
        TEXT.replace(",", " , "),
        TEXT.replace("\n", ",\n"),
        TEXT.replace("\n", "\nm²,-,EUR\n", 1),
        TEXT.replace("\n", "\n[sq ft],,(thousands)\n", 1),
        TEXT.replace("\n", "\nNA,North,?\n", 1),
        "".join(f"{index or ''},{line}\n" for index, line in enumerate(TEXT.splitlines())),
    ],
)
def test_a_table_as_people_save_it(text):
    Path("t.csv").write_text(text, encoding="utf-8", newline="")
    design = feature_selection("t.csv").design
    assert design.names == ["size", "area_South"]
    assert design.predictors.T.tolist() == [[1200.5, 850.25, 1500, 990.5, 1100], [0, 1, 0, 1, 0]]
    assert design.target.tolist() == [250.5, 180, 320.75, 199, 230]


def test_a_saved_index_is_left_out_unless_asked_for():
    made_table().sample(frac=1, random_state=0).to_csv("t.csv")
    assert "rows' index" in feature_selection("t.csv").notes[-1]
    assert feature_selection("t.csv", index=False).design.names == ["column1", *feature_selection("t.csv").design.names]


def test_a_doubt_about_the_header_is_said_and_can_be_settled():
    Path("t.csv").write_text(TEXT.replace("\n", "\ntatami,ward,yen\n", 1))
    assert "problem.names=first" in feature_selection("t.csv").notes[0]
    assert feature_selection("t.csv", names="first").design.names == ["size", "area_South"]


def test_a_perfect_score_meets_a_target_of_one(run):
    table = made_table()
    path = saved(table.assign(y=np.where(table["x0"] > 0, "up", "down"), x0=np.sign(table["x0"])))
    result = run("features", problem={"path": path, "criterion": "cv"}, stop={"target": 1.0})
    assert (result.best, result.stopped_by) == (1.0, "target")


def test_a_workbook_with_a_title():
    made_table().to_excel("t.xlsx", index=False, startrow=2)
    design = feature_selection("t.xlsx").design
    assert design.predictors == pytest.approx(made_table().to_numpy()[:, :-1])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TEXT.replace("1500", "large"), {}, "line 4, column 'size': 'large'"),
        (TEXT, {"target": "area"}, "problem.criterion=cv"),
        (TEXT, {"target": "prize"}, "Did you mean price"),
        (TEXT, {"folds": 3}, "problem.folds has no effect"),
        (TEXT.replace("area", "size"), {}, "two columns named 'size'"),
        (TEXT + "1,North,2,3\n", {}, "line 7"),
        ('a,b\n"1,200",1\n"2,500",2\n"3,100",4\n"4,000",3\n', {}, "problem.decimal"),
    ],
)
def test_a_doubtful_table_is_refused_by_its_cause(text, options, message):
    Path("t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        feature_selection("t.csv", **options)


def test_cross_validation_matches_scikit_learn_and_remembers_subsets(run):
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from sklearn.neighbors import KNeighborsClassifier

    table = made_table(columns=5).assign(y=lambda t: np.where(t["x0"] > 0, "up", "down"))
    model = {"_target_": "sklearn.neighbors.KNeighborsClassifier", "n_neighbors": 3}
    result = run(
        "features",
        problem={"path": saved(table), "criterion": "cv", "model": model, "folds": 3, "baselines": True},
        islands=1,
    )
    expected = cross_val_score(
        KNeighborsClassifier(3), table[["x0"]], table["y"], cv=StratifiedKFold(3, shuffle=True, random_state=0)
    )
    assert (result.solution, result.best) == (["x0"], pytest.approx(expected.mean()))
    assert result.evaluations <= 2**5
    assert result.details["baselines"]["forward"]["solution"] == ["x0"]


@needs_data
@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize(("dataset", "target"), [("Hitters", "Salary"), ("diabetes10", "y")])
def test_the_published_best_subsets(run, dataset, target, name):
    response = pd.read_csv(TABLES / f"{dataset}.csv")[target].dropna()
    known = pd.read_csv(TABLES / "best_subsets.csv").query("dataset == @dataset")
    values = criterion_from(name, known["rss"], ((response - response.mean()) ** 2).sum(), len(response), known["k"])
    best = values.idxmax() if name == "adjusted_r2" else values.idxmin()
    result = run("features", problem={"path": TABLES / f"{dataset}.csv", "target": target, "criterion": name})
    assert (set(result.solution), result.best) == (set(known["predictors"][best].split()), pytest.approx(values[best]))


COMMUNITIES = {"drop": ["state", "country", "community", "communityname", "fold", "OtherPerCap"]}


@needs_data
@pytest.mark.parametrize(
    ("dataset", "options", "best", "baselines"),
    [
        ("communities", COMMUNITIES, -7894.8363, {"forward": -7877.0489, "backward": -7892.310, "stepwise": -7884.107}),
        ("diabetes64", {"criterion": "aic"}, 3502.4741, {"stepwise": 3514.2327}),
        ("eyedata", {"max_features": 10, "criterion": "bic"}, -629.7103, {"forward": -619.7046}),
    ],
)
def test_the_best_known_subsets_and_the_greedy_baselines(run, dataset, options, best, baselines):
    results = [
        run("features", problem={"path": TABLES / f"{dataset}.csv", **options}, seed=seed, stop={"target": best + 1e-4})
        for seed in range(10)
    ]
    assert sum(result.best == pytest.approx(best, abs=1e-4) for result in results) >= 9
    assert {name: results[0].details["baselines"][name]["value"] for name in baselines} == pytest.approx(
        baselines, abs=1e-3
    )


@needs_data
@pytest.mark.parametrize(("dataset", "target"), [("ToyotaCorolla", "Price"), ("winequality-red", "quality")])
def test_untidy_public_tables_just_work(run, dataset, target):
    result = run("features", problem={"path": TABLES / f"{dataset}.csv", "target": target})
    design = feature_selection(TABLES / f"{dataset}.csv", target).design
    assert result.best == pytest.approx(
        criterion("bic", design.predictors[:, np.isin(design.names, result.solution)], design.target)
    )
    assert result.best <= min(row["value"] for row in result.details["baselines"].values()) + 1e-6


@needs_data
def test_a_table_with_no_header():
    design = feature_selection(TABLES / "sonar.csv", criterion="cv").design
    assert (design.predictors.shape, set(design.target)) == ((208, 60), {"M", "R"})
