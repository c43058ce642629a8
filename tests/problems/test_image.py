import itertools

import numpy as np
import pytest
from exact import image_energy, integer_minimiser, real_minimiser
from helpers import DATA, needs_data
from PIL import Image

import islands
from islands.problems.image import pictures
from islands.problems.image.problem import ImageRestoration

CAMERA = DATA / "images" / "camera.png"


def saved(pixels, name="picture.png"):
    Image.fromarray(pixels).save(name)
    return name


def test_graph_cuts_agree_with_enumeration():
    y = np.array([[0, 3, 1], [3, 0, 2]])
    candidates = (np.reshape(levels, y.shape) for levels in itertools.product(range(4), repeat=6))
    assert image_energy(integer_minimiser(y, 1, 2), y, 0.25, 1) == min(image_energy(x, y, 0.25, 1) for x in candidates)


@pytest.mark.parametrize("prior", ["quadratic", "truncated"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (6, 1), (5, 7)])
def test_the_energy_is_the_formula_and_moves_predict_it(run, shape, prior):
    y = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    options = {"path": saved(y), "alpha": 0.01, "sigma": 30, "prior": prior}
    problem = ImageRestoration(**options)
    for move in problem.parts("moves").values():
        islands.check_move(problem, move)
    result = run("image", problem=options)
    restored = np.array(Image.open(result.folder / result.solution))
    assert result.best == pytest.approx(image_energy(restored, y, 0.01, 30, result.details.get("edge", np.inf) ** 2))


def test_the_noise_is_estimated():
    noisy = ImageRestoration(size=256, noise=12).observed
    assert ImageRestoration(saved(noisy)).sigma == pytest.approx(12, rel=0.06)


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (np.arange(48, dtype=np.uint8).reshape(4, 4, 3), "in colour"),
        (np.full((4, 4), 40_000, np.uint16), "16-bit"),
        (np.zeros((4, 4, 2), np.uint8), "transparent"),
    ],
)
def test_pictures_that_would_be_mangled_are_refused_by_name(pixels, message):
    with pytest.raises(islands.InputError, match=message):
        ImageRestoration(saved(pixels))


def test_grey_stored_as_colour_is_read_exactly():
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert (ImageRestoration(saved(np.dstack([grey] * 3))).observed == grey).all()


@needs_data
def test_annealing_comes_within_a_hundredth_of_a_percent_of_the_exact_minimum(run):
    options = {"path": CAMERA, "noise": 20, "alpha": 0.001}
    y = ImageRestoration(**options).observed
    exact = image_energy(integer_minimiser(y, 4, 5), y, 0.001, 20)
    assert exact - 1e-6 <= run("image", problem=options, stop={"evaluations": 4 * 10**7}).best < 1.0001 * exact


@needs_data
def test_the_edge_preserving_prior_beats_the_best_quadratic_one(run):
    problem = ImageRestoration(CAMERA, noise=20)
    best_quadratic = max(
        pictures.psnr(real_minimiser(problem.observed, weight), problem.clean) for weight in np.geomspace(0.2, 3, 15)
    )
    found = {
        prior: run("image", problem={"path": CAMERA, "noise": 20, "prior": prior}, stop={"evaluations": 3 * 10**7})
        for prior in ("quadratic", "truncated")
    }
    assert found["truncated"].details["psnr"] > best_quadratic + 0.3
    assert found["quadratic"].details["psnr"] > best_quadratic - 0.1  # so alpha was chosen well


def test_the_adaptive_energy_is_the_weighted_formula(run):
    y = np.random.default_rng(0).integers(256, size=(5, 7), dtype=np.uint8)
    problem = ImageRestoration(saved(y), sigma=60)
    for move in problem.parts("moves").values():
        islands.check_move(problem, move)
    result = run("image", problem={"path": "picture.png", "sigma": 60})
    x, weights = np.array(Image.open(result.folder / result.solution), float), problem.field.weights.reshape(5, 7, 2)
    roughness = (weights[:, :-1, 0] * np.diff(x) ** 2).sum() + (weights[:-1, :, 1] * np.diff(x, axis=0) ** 2).sum()
    assert result.best == pytest.approx(problem.field.alpha * roughness + ((x - y) ** 2).sum() / 7200)


@needs_data
def test_the_default_prior_beats_total_variation(run):
    assert (
        run("image", problem={"path": CAMERA, "noise": 20}, stop={"evaluations": 10**7}).details["psnr"] > 29.7
    )  # its best is 29.63
