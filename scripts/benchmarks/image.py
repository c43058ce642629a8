"""Restoring camera.png, against the exact minimum from graph cuts."""

import tracemalloc

import numpy as np
from exact import image_energy, integer_minimiser
from PIL import Image

from islands.problems.files.data import as_data
from islands.problems.image.pictures import psnr
from islands.problems.image.problem import ImageRestoration

from .harness import figure, seconds


def restoration(bench):
    problem = {"path": bench.file("images/camera.png"), "noise": 20, "alpha": 0.001}
    y = ImageRestoration(**problem).observed
    exact = image_energy(integer_minimiser(y, 4, 5), y, 0.001, 20)
    figure(
        "512x512, above the exact minimum after 2 s",
        [100 * (own.best / exact - 1) for own in bench.runs("image", problem=problem, stop={"seconds": 2})],
        "%",
        at_most=0.01,
    )
    for side in (512, 1024, 2048):
        Image.open(problem["path"]).resize((side, side)).save("scaled.png")
        settings = {"problem": problem | {"path": "scaled.png"}, "stop": {"evaluations": 30 * side**2}}
        figure(
            f"{side}x{side}, 30 sweeps",
            [1e9 * taken / side**2 for taken in seconds(bench.runs("image", **settings))],
            "ns a pixel",
        )
        tracemalloc.start()
        bench.run("image", **settings)
        figure(f"{side}x{side}, peak of allocations", [tracemalloc.get_traced_memory()[1] / side**2], "bytes a pixel")
        tracemalloc.stop()


def denoising(bench):
    """Total variation gets the weight that suits each picture best. Of these, only moon was used in tuning."""
    from skimage import data
    from skimage.restoration import denoise_tv_chambolle

    pictures = {"camera": np.array(Image.open(bench.file("images/camera.png"))), "moon": data.moon()}
    for name, clean in (pictures | {"page": data.page(), "gravel": data.gravel()}).items():
        noisy = ImageRestoration(data=as_data(clean), noise=20).observed.astype(float)
        theirs = max(psnr(denoise_tv_chambolle(noisy, weight=weight), clean) for weight in np.geomspace(5, 60, 15))
        ours = bench.run("image", problem={"data": clean, "noise": 20}).details["psnr"]
        figure(f"{name} with noise of σ 20", [ours], "dB", at_least=round(theirs, 2), digits=4)
