"""`islands.sample` against exact answers, within the Monte Carlo error that it reports."""

import itertools
import math
import warnings

import numpy as np
import pandas as pd
import pytest
from exact import boltzmann, real_minimiser, route_length
from helpers import QUICK, cli, result_in
from PIL import Image
from scipy import stats

import islands
from islands import Binary, Choice, Integer, Permutation, Real
from islands.methods.sampling.diagnostics import diagnose
from islands.methods.sampling.draws import Thinned
from islands.tracking.store import connect


def likelihood(space, function, **options):
    return islands.objective(space, sense="max", **options)(function)


@pytest.fixture
def sample(tmp_path):
    numbers = itertools.count()

    def sample(objective, evaluations=30_000, **settings):
        quick = {"cluster": "inline", "tracking": "none", "pictures": False, "output": tmp_path / str(next(numbers))}
        return islands.sample(objective, **quick | {"stop": {"evaluations": evaluations}} | settings)

    return sample


def assert_mean(result, values, expected):
    chains = np.asarray(values, float).reshape(result.details["sample"]["chains"], -1)
    assert result.mixed
    assert abs(chains.mean() - expected) < 4.5 * chains.std() / math.sqrt(diagnose(chains).ess)


COVARIANCE = np.array([[1, 0.095, 0], [0.095, 0.01, 0], [0, 0, 0.25]])
CENTRE, PRECISION = np.array([1.0, -2.0, 3.0]), np.linalg.inv(COVARIANCE)
gaussian = likelihood(Real(-10, 10, size=3), lambda x: -0.5 * (x - CENTRE) @ PRECISION @ (x - CENTRE))


def test_a_correlated_gaussian(sample):
    result = sample(gaussian)
    assert list(result.draws) == ["chain", "draw", "x[0]", "x[1]", "x[2]"]
    offsets = result.draws.to_numpy()[:, 2:] - CENTRE
    for i, j in itertools.combinations_with_replacement(range(3), 2):
        assert_mean(result, offsets[:, i], 0)
        assert_mean(result, offsets[:, i] * offsets[:, j], COVARIANCE[i, j])
    assert result.log_evidence == pytest.approx(np.linalg.slogdet(2 * np.pi * COVARIANCE / 400)[1] / 2, abs=0.03)
    assert result.posterior.loc["x[2]", "97.5%"] == pytest.approx(3.98, abs=0.06)
    assert result.details["sample"]["ess"] > 0.1 * result.evaluations


def test_a_wrong_hastings_correction_fails_that_test(sample, monkeypatch):
    from islands.operators.metropolis import reference_moves as moves

    monkeypatch.setattr(moves, "GUIDED", islands.Move(moves.propose, learn=moves.learn, memory=moves.GUIDED.memory))
    with warnings.catch_warnings(action="ignore"):
        assert sample(gaussian).draws["x[2]"].var() < 0.2


def test_two_modes_of_unequal_weight_and_width(sample):
    def density(x):
        narrow, wide = (((x - 5) / 0.2) ** 2).sum(), (((x + 4) / 0.7) ** 2).sum()
        return np.logaddexp(math.log(0.25 / 0.2**3) - narrow / 2, math.log(0.75 / 0.7**3) - wide / 2)

    result = sample(likelihood(Real(-10, 10, size=3), density))
    assert_mean(result, result.draws["x[0]"] > 0, 0.25)


def test_bounds_log_scales_whole_numbers_and_choices(sample):
    space = {"edge": Real(0, 5), "rate": Real(1e-3, 1e3, log=True), "count": Integer(0, 30), "fixed": Real(2, 2)}
    odds = {"red": 0.7, "green": 0.2, "NA": 0.1}

    def density(x):
        poisson = x["count"] * math.log(4) - 4 - math.lgamma(x["count"] + 1)
        return -3 * x["edge"] + 2 * math.log(x["rate"]) - x["rate"] + poisson + math.log(odds[x["colour"]])

    result = sample(likelihood(space | {"colour": Choice(list(odds))}, density), 50_000)
    assert_mean(result, result.draws.edge, 1 / 3)
    assert_mean(result, result.draws.rate, 2)  # the prior 1 / rate leaves a gamma distribution of shape 2
    assert_mean(result, result.draws["count"] == 0, math.exp(-4))
    assert_mean(result, result.draws.colour == "NA", 0.1)
    assert result.posterior.loc["colour=red", "mean"] == pytest.approx(0.7, abs=0.04)
    assert result.log_evidence == pytest.approx(-math.log(15 * math.log(1e6) * 31 * 3), abs=0.1)


@pytest.mark.parametrize("batch", [False, True])
def test_a_prior_is_normalised_and_guards_the_likelihood(sample, batch):
    def density(x):
        assert (x > 0).all()
        return -0.5 * (x[..., 0] - 1) ** 2

    def half_normal(x):
        return np.where(x[..., 0] > 0, 7 - 0.5 * x[..., 0] ** 2, -np.inf)

    result = sample(likelihood(Real(-8, 8, size=1), density, batch=batch), 8000, log_prior=half_normal)
    assert_mean(result, result.draws["x[0]"], stats.truncnorm(-(0.5**0.5), np.inf, 0.5, 0.5**0.5).mean())
    assert result.log_evidence == pytest.approx(math.log(2**0.5 * stats.norm.cdf(0.5**0.5)) - 0.25, abs=0.06)


def test_constraints_and_nan_have_no_density(sample):
    triangle = likelihood(
        Real(0, 1, size=2), lambda x: np.nan if x[0] > 0.5 else 0.0, constraints=lambda x: x.sum() - 1
    )
    result = sample(triangle)
    assert_mean(result, result.draws["x[0]"], 2 / 9)
    assert result.log_evidence == pytest.approx(math.log(3 / 8), abs=0.05)


RING = np.roll(np.eye(8), 1, axis=1) * np.linspace(-1, 1.5, 8) + np.diag(np.linspace(0.4, -0.3, 8))


def ising(spins):
    return spins @ (RING - np.diag(RING.diagonal())) @ spins + RING.diagonal() @ spins


@pytest.mark.parametrize("built_in", [False, True])
def test_a_small_ising_model(sample, built_in):
    states = np.array(list(itertools.product((-1, 1), repeat=8)))
    energies = np.array([ising(own) for own in states])
    if built_in:
        result = sample("qubo", 10**6, problem={"data": RING, "spins": True}, temperature=0.8)
    else:
        result = sample(likelihood(Binary(8, ones=0.1), lambda x: -ising(2 * x - 1) / 0.8), 10**5)
    spins = 2 * (result.draws.to_numpy()[:, 2:] > 0) - 1
    for site in range(8):
        assert_mean(result, spins[:, site], boltzmann(energies, 0.8) @ states[:, site])
    assert result.log_evidence == pytest.approx(np.log(np.exp(-energies / 0.8).mean()), abs=0.1)


def test_orderings_and_tours(sample):
    points = np.random.default_rng(1).random((6, 2))
    matrix = np.linalg.norm(points[:, None] - points, axis=2)
    lengths = np.array([route_length(matrix, order) for order in itertools.permutations(range(6))])
    own = sample(likelihood(Permutation(6), lambda x: -route_length(matrix, x) / 0.3), 60_000)
    tour = sample("tsp", 300_000, problem={"data": points}, temperature=0.3)
    for result, orders in ((own, own.draws.to_numpy()[:, 2:]), (tour, tour.draws.to_numpy()[:, 2:] - 1)):
        assert_mean(result, [route_length(matrix, order) for order in orders], boltzmann(lengths, 0.3) @ lengths)


def shells(x):
    rest = x[1:] @ x[1:]
    near, far = (((x[0] - centre) ** 2 + rest) ** 0.5 - 2 for centre in (-3.5, 3.5))
    return np.logaddexp(-50 * near**2, -50 * far**2) - 0.5 * math.log(0.02 * math.pi)


@pytest.mark.parametrize(
    ("space", "density", "expected"),
    [
        (Real(0, 10 * math.pi, size=2), lambda x: (2 + math.cos(x[0] / 2) * math.cos(x[1] / 2)) ** 5, 235.856),
        (Real(-6, 6, size=2), shells, -1.75),
        (Real(-6, 6, size=5), shells, -5.67),
        (Real(-6, 6, size=10), shells, -14.59),
    ],
)
def test_known_evidences(sample, space, density, expected):
    result = sample(likelihood(space, density), stop={})
    assert result.stopped_by == "ess"
    assert abs(result.log_evidence - expected) < min(0.2, 0.02 + 5 * result.log_evidence_error)


def test_a_stuck_chain_is_the_first_thing_reported(sample):
    needles = likelihood(Real(-10, 10, size=12), lambda x: -1e4 * (np.sin(x) ** 2).sum())
    with pytest.warns(UserWarning, match="has not mixed.*R-hat"):
        result = sample(needles, 6000)
    assert result.mixed is False
    assert (result.folder / "summary.txt").read_text().splitlines()[1].lstrip().startswith("NOT MIXED")
    with pytest.warns(UserWarning, match="before it had enough draws"):
        assert sample(gaussian, 40).draws.empty


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"migration": "ring"}, "would change the distribution"),
        ({"algorithm": {"polish": True}}, "would change the distribution"),
        ({"algorithm": {"moves": "correlated"}}, "no effect with algorithm=sampling"),
        ({"algorithm": "ga"}, "one algorithm"),
        ({"stop": {"target": 1}}, "stop.ess"),
        ({"log_prior": lambda x: 0.0, "temperature": 2}, "heat the prior"),
    ],
)
def test_settings_that_would_spoil_the_draws_are_refused(sample, settings, message):
    with pytest.raises(islands.InputError, match=message):
        sample(gaussian, **settings)


def test_an_objective_that_is_no_likelihood_needs_a_temperature(sample):
    cost = islands.objective(Real(-5, 5, size=2), residuals=True)(lambda x: x - 1)
    with pytest.raises(islands.InputError, match=r"algorithm\.temperature"):
        sample(cost)
    result = sample(cost, 8000, temperature=2)
    assert_mean(result, (result.draws["x[0]"] - 1) ** 2, 1)


@pytest.mark.filterwarnings("ignore:the sampler has not mixed")
@pytest.mark.parametrize("problem", ["own", "maxcut"])
def test_the_draws_survive_interruptions_and_extensions(sample, problem):
    calls = itertools.count(1)

    def interrupted(x):
        if next(calls) % 700 == 0:
            raise KeyboardInterrupt
        return gaussian(x)

    own = likelihood(gaussian.space, interrupted) if problem == "own" else None
    settings = {"horizon": 6000} | ({} if own else {"problem": {"nodes": 12}, "temperature": 1})
    whole, part = sample(gaussian if own else problem, 9000, **settings), sample(own or problem, 7001, **settings)
    while part.stopped_by == "interrupted" or part.evaluations < 8000:
        more = {} if part.stopped_by == "interrupted" else {"stop": {"evaluations": 9000}}
        part = islands.resume(part.folder, own, **more)
    length = min(own.draws.draw.max() for own in (whole, part))
    assert length >= whole.draws.draw.max() - 2 > 10
    pd.testing.assert_frame_equal(*(own.draws[own.draws.draw < length].reset_index(drop=True) for own in (whole, part)))


def test_the_draws_are_the_same_on_workers_and_reach_mlflow(sample):
    remote = sample(gaussian, 6000, cluster={"name": "local", "workers": 2}, tracking="mlflow", pictures=True)
    pd.testing.assert_frame_equal(remote.draws, sample(gaussian, 6000).draws)
    client = connect(remote.mlflow["uri"])
    metrics = client.get_run(remote.mlflow["run_id"]).data.metrics
    assert (metrics["final/log_evidence"], metrics["final/mixed"]) == (pytest.approx(remote.log_evidence), 1)
    files = {own.path for own in client.list_artifacts(remote.mlflow["run_id"])}
    assert files >= {"draws.csv", "posterior.csv", "trace.png", "corner.png"}


def test_it_stops_at_an_effective_size_that_arviz_confirms(sample):
    with warnings.catch_warnings(action="ignore"):
        import arviz

    result = sample(gaussian, stop={"ess": 1500, "evaluations": 10**7}, algorithm={"draws": 5000})
    data = islands.load(result.folder).to_arviz()
    assert (result.stopped_by, data.posterior["x"].shape[::2]) == ("ess", (4, 3))
    assert result.details["sample"]["ess"] >= 1500 and len(result.draws) <= 5000
    assert arviz.ess(data)["x"].to_numpy() == pytest.approx(result.posterior.ess[:3], rel=0.03)
    assert arviz.rhat(data)["x"].to_numpy() == pytest.approx(result.posterior.r_hat[:3], abs=1e-3)


def test_thinning_does_not_depend_on_how_the_rows_arrive():
    series = Thinned(20)
    for rows in np.split(np.arange(1000), [3, 4, 4, 250, 777]):
        series.extend(rows)
    assert series.rows.tolist() == list(range(0, 1000, 64))


def test_an_image_is_restored_by_its_mean_with_a_map_of_uncertainty():
    y = np.random.default_rng(0).integers(90, 160, size=(6, 7), dtype=np.uint8)
    Image.fromarray(y).save("y.png")
    model = ["problem=image", "problem.path=y.png", "problem.alpha=0.005", "problem.sigma=10"]
    assert cli(*model, "algorithm=sampling", "stop.evaluations=1000000", "output=run", *QUICK) == 0
    assert abs(np.array(Image.open("run/restored.png")) - real_minimiser(y, 1)).max() < 1
    covariance = np.array([100 * real_minimiser(row.reshape(y.shape), 1).ravel() for row in np.eye(y.size)])
    deviations = np.array(Image.open("run/uncertainty.png")) * result_in("run")["details"]["uncertainty"]["white"] / 255
    assert deviations.ravel() == pytest.approx(covariance.diagonal() ** 0.5, rel=0.06)
