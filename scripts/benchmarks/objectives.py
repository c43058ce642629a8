"""Users' own objectives: time to a target, and what the framework adds to a call."""

import math
import time
from contextlib import suppress

import numpy as np
import pygmo
from scipy.optimize import dual_annealing

import islands
from islands.problems.functions import problem as functions

from .harness import TWO_WORKERS, figure, rates, seconds, versus

SHIFT = np.random.default_rng(2027).uniform(-2, 2, 30)
ROTATION, SCALES = np.linalg.qr(np.random.default_rng(2027).standard_normal((30, 30)))[0], np.geomspace(1, 1000, 30)
TARGET, BUDGET = 1e-6, 300_000


def rastrigin(x):
    z = x - SHIFT
    return 300 + (z * z - 10 * np.cos(2 * np.pi * z)).sum()


def rosenbrock(x):
    z = x - SHIFT
    return (100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2).sum()


def rotated_rosenbrock(x):
    return rosenbrock(SHIFT + ROTATION @ (x - SHIFT))


def rotated_ellipsoid(x):
    return ((SCALES * (ROTATION @ (x - SHIFT))) ** 2).sum()


class ReachedError(Exception):
    pass


def peer_seconds(solve, function):
    """Infinite if it misses the target."""

    def watched(x):
        if (value := function(x)) <= TARGET:
            raise ReachedError
        return value

    started = time.perf_counter()
    with suppress(ReachedError):
        solve(watched)
        return math.inf
    return time.perf_counter() - started


def by_pygmo(name, low, high, seed):
    def solve(function):
        class Problem:
            def fitness(self, x):
                return [function(x)]

            def get_bounds(self):
                return [low] * 30, [high] * 30

        options = {"force_bounds": True} if name == "cmaes" else {}
        algorithm = getattr(pygmo, name)(
            BUDGET // (80 if name == "cmaes" else 20), ftol=0, xtol=0, seed=seed, **options
        )
        pygmo.algorithm(algorithm).evolve(pygmo.population(Problem(), 20, seed=seed))

    return solve


def time_to_target(bench):
    """Our defaults against the best of four peers for each function."""
    for function, low, high in (
        (rastrigin, -5.12, 5.12),
        (rosenbrock, -5, 10),
        (rotated_rosenbrock, -10, 10),
        (rotated_ellipsoid, -5, 10),
    ):
        objective, name = islands.objective(islands.Real(low, high, size=30))(function), function.__name__

        def ours(objective=objective, **settings):
            found = bench.runs(objective, stop={"target": TARGET, "evaluations": BUDGET}, **settings)
            return [own.seconds["search"] if own.best <= TARGET else math.inf for own in found]

        peers = {
            f"pygmo {own}": [peer_seconds(by_pygmo(own, low, high, seed), function) for seed in bench.seeds]
            for own in ("sade", "de1220", "cmaes")
        }
        box = [(low, high)] * 30
        peers["SciPy dual_annealing"] = [
            peer_seconds(lambda f, seed=seed, box=box: dual_annealing(f, box, seed=seed), function)
            for seed in bench.seeds
        ]
        versus(name, ours(), peers, "s", 2)


def overhead(bench, budget=200_000):
    space, stop = islands.Real(-5.12, 5.12, size=30), {"evaluations": budget}
    trivial = islands.objective(space)(lambda x: x.item(0))
    figure(
        "GA, time an evaluation of an objective that does nothing",
        [1e6 / rate for rate in rates(bench.runs(trivial, algorithm="ga", stop=stop))],
        "µs",
        at_most=3,
    )
    rugged = islands.objective(space)(lambda x: math.sin(40 * x.item(0) * x.item(1)) + x.item(2) * x.item(3))
    costs = [1e6 / rate for rate in rates(bench.runs(rugged, stop=stop))]
    figure("the portfolio, the same for one that does next to nothing", costs, "µs", at_most=10)

    @islands.objective(space, compiled=True)
    def own(x, shift):
        return functions.rastrigin(x, shift)

    for algorithm in ("ga", "annealing"):
        settings = {"algorithm": algorithm, "stop": {"evaluations": 10**6}, "epoch": 200}
        built_in = rates(bench.runs("function", **settings))
        users = rates(bench.runs(own, params={"shift": np.zeros(30)}, **settings))
        figure(
            f"{algorithm}, a compiled objective against the same built in",
            [a / b for a, b in zip(users, built_in, strict=True)],
            "times",
            0.9,
        )

    @islands.objective(space)
    def slow(x):
        until = time.process_time() + 0.02
        while time.process_time() < until:
            pass
        return x @ x

    one, two = (
        seconds(bench.runs(slow, cluster=TWO_WORKERS | {"workers": workers}, algorithm="ga", stop={"evaluations": 300}))
        for workers in (1, 2)
    )
    figure("a 20 ms objective, two workers against one", [a / b for a, b in zip(one, two, strict=True)], "times", 1.8)
