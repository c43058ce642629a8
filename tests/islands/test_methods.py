"""CMA-ES, the local searches, the surrogate, and the portfolio of them."""

import numpy as np
import pytest
import yaml
from helpers import outcome, plan_for
from scipy.optimize import least_squares
from scipy.stats import special_ortho_group

import islands
from islands.driver.progress import Progress
from islands.driver.search import Search
from islands.methods.cmaes.strategy import inside, outside
from islands.record.checkpoint import read_checkpoint, write_checkpoint

NEW = ["cmaes", "local", "surrogate", "portfolio"]
TURN = special_ortho_group.rvs(10, random_state=1)
MIXED = {
    "rate": islands.Real(1e-6, 1, log=True),
    "n": islands.Integer(1, 40, size=3),
    "kind": islands.Choice(list("abcd")),
}


def ellipsoid(x):
    return 10 ** np.linspace(0, 6, 10) @ (TURN @ (x - 1)) ** 2


def mixed(x):
    return np.log(x["rate"] / 1e-3) ** 2 + ((x["n"] - [3, 17, 40]) ** 2).sum() / 10 + "cabd".index(x["kind"])


def valley(x):
    value = (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
    return np.nan if x[0] < -1 else islands.Score(value, {"disc": x @ x - 3}, {"tie": x[0] - x[3] - 0.2})


def test_cmaes_needs_what_pycma_needs(run):
    """pycma 4.6 takes a median of about 4,300 evaluations to 1e-8 on this function, from a step size of 2."""
    objective = islands.objective(islands.Real(-50, 50, size=10))(ellipsoid)
    stop = {"target": 1e-8, "evaluations": 20_000}

    def needed(surrogate):
        method = {"name": "cmaes", "surrogate": surrogate, "sigma": 0.02}
        return np.median(
            [
                run(objective, algorithm=method, seed=seed, stop=stop, start=np.full(10, 3.0)).evaluations
                for seed in range(3)
            ]
        )

    assert 3400 < needed(False) < 5000
    assert needed(True) < 400


def test_the_diagonal_form_takes_thousands_of_variables(run):
    problem = {"name": "sphere", "dimensions": 1000, "shift": 1}
    history = run("function", problem=problem, algorithm="cmaes", stop={"evaluations": 60_000}).history
    assert history["best"].iloc[-1] < 1e-4 * history["best"].iloc[0]


def test_the_map_into_the_box_has_an_inverse():
    points = np.linspace(0, 1, 101)
    assert inside(outside(points)) == pytest.approx(points)
    assert (abs(inside(np.linspace(-9, 9, 999)) - 0.5) <= 0.5).all()


@pytest.mark.parametrize("name", NEW)
def test_mixed_variables_with_a_best_on_a_bound(run, name):
    result = run(
        islands.objective(MIXED)(mixed), algorithm=name, stop={"evaluations": 250 if name == "surrogate" else 3000}
    )
    assert (result.solution["n"].tolist(), result.solution["kind"]) == ([3, 17, 40], "c")
    assert result.solution["rate"] == pytest.approx(1e-3, rel=0.05)


@pytest.mark.parametrize(("name", "budget"), [("local", 300), ("portfolio", 300), ("cmaes", 10_000), ("ga", 40_000)])
def test_an_equality_is_followed(run, name, budget):
    """The point of a sphere that is furthest along the diagonal."""
    objective = islands.objective(islands.Real(-2, 3, size=4), sense="max", equalities=lambda x: x @ x - 1)(np.sum)
    result = run(objective, algorithm=name, stop={"evaluations": budget})
    assert (result.feasible, result.best) == (True, pytest.approx(2, abs=2e-3))
    assert abs(result.equalities["equality_0"]) <= 1e-4
    tight = run(objective, algorithm="local", stop={"evaluations": 300}, problem={"equality_tolerance": 1e-9})
    assert tight.best == pytest.approx(2, abs=1e-7)


def test_a_compiled_objectives_constraints_reach_the_local_search(run):
    objective = islands.objective(islands.Real(0, 9, size=3), compiled=True, constraints=lambda x: 1 - x.prod())
    assert run(objective(lambda x: x.sum()), stop={"evaluations": 300}).best == pytest.approx(3, abs=1e-6)


def test_residuals_are_fitted_as_least_squares_fits_them(run):
    times = np.linspace(0, 4, 30)

    def errors(x):
        return x[0] * np.exp(-x[1] * times) + x[2] - 2 * np.exp(-1.3 * times) - np.cos(40 * times) / 50

    result = run(islands.objective(islands.Real(-1, 5, size=3), residuals=True)(errors), stop={"evaluations": 120})
    assert result.best == pytest.approx(2 * least_squares(errors, [2, 1, 0]).cost, rel=1e-8)


@pytest.mark.parametrize("name", ["cmaes", "local", "portfolio"])
@pytest.mark.parametrize(("shift", "scale", "factor"), [(0, 1, 1), (1e3, 1e-2, 1e-9), (-7e6, 1e6, 1e9)])
def test_units_do_not_matter(run, name, shift, scale, factor):
    space = islands.Real(shift - 5 * scale, shift + 2 * scale, size=10)
    objective = islands.objective(space)(lambda x: factor * (3 + ellipsoid((x - shift) / scale)))
    assert run(objective, algorithm=name, stop={"evaluations": 3000, "target": factor * 3.001}).stopped_by == "target"


@pytest.mark.parametrize("more", [[], ["parallel=5"]])
@pytest.mark.parametrize("name", NEW)
@pytest.mark.parametrize(
    ("space", "function"),
    [
        (islands.Real(-2, 2, size=4), valley),
        (MIXED, mixed),
        (islands.Real(-5, 5, size=10), ellipsoid),
        (islands.Binary(40), np.std),
    ],
    ids=["valley", "mixed", "ellipsoid", "bits"],
)
def test_a_checkpoint_anywhere_changes_nothing(tmp_path, name, space, function, more):
    budget = 80 if name == "surrogate" else 1300
    plan = plan_for(
        f"algorithm={name}", f"stop.evaluations={budget}", *more, objective=islands.objective(space)(function)
    )

    def finished(seconds, every):
        search, rows, slices = Search(plan, Progress()), [], 0
        while not search.progress.stopped_by:
            update, slices = search.advance(seconds), slices + 1
            assert not update.error
            rows += [repr(row | {"seconds": 0}) for row in update.rows]
            if slices % every == 0:
                write_checkpoint(tmp_path, search.save())
                search.close()
                search = Search(plan, Progress())
                search.restore(read_checkpoint(tmp_path)[0])
        return rows, search.progress.evaluations

    assert finished(0, budget // 25) == finished(99, 99) == (finished(99, 99)[0], budget - 1)


def test_the_portfolio_is_the_default_and_says_who_found_the_best(run):
    rugged = islands.objective(islands.Real(-5, 5, size=10))(lambda x: np.floor(abs(TURN @ (x - 1)) * 5).sum())
    result = run(rugged, stop={"evaluations": 5000})
    shares = result.history.filter(like="shares/")
    assert (result.best, result.details["found_by"], list(shares)) == (0, "cmaes", ["shares/local", "shares/cmaes"])
    assert shares.sum(axis=1).iloc[:-1].tolist() == pytest.approx([1] * (len(shares) - 1))
    assert outcome(run(rugged, stop={"evaluations": 5000}, cluster="local").folder) == outcome(result.folder)
    for settings in ({"algorithm": {"population": 9}}, {"migration": "ring"}, {"epoch": 3}):
        folder = run(rugged, stop={"evaluations": 50}, **settings).folder
        assert yaml.safe_load((folder / "config.yaml").read_text())["algorithm"]["name"] == "ga"


@pytest.mark.parametrize(
    "space",
    [
        islands.Real(-1, 2, size=3),
        islands.Binary(12),
        islands.Permutation(6),
        islands.Integer(0, 9),
        islands.Real(1, 1),
    ],
)
@pytest.mark.parametrize("stop", [{}, {"evaluations": 1}, {"evaluations": 7}, {"seconds": 0.3}])
def test_the_portfolio_ends_on_any_space_and_budget(run, space, stop):
    calls = []
    result = run(islands.objective(space)(lambda x: calls.append(np.ravel(x)[0] ** 2) or calls[-1]), stop=stop)
    assert (result.best, result.evaluations) == (min(calls), len(calls))
    assert len(calls) <= stop.get("evaluations", 10**7)
