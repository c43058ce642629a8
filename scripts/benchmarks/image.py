"""Restoring camera.png, against the exact minimum from graph cuts."""

import tracemalloc

from exact import image_energy, integer_minimiser
from PIL import Image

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
