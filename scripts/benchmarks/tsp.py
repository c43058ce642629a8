"""Tours on default settings, with the cities shuffled. They have two workers, except beside LKH."""

import csv
import multiprocessing
from pathlib import Path
from statistics import median

import fast_tsp
import numpy as np
from elkai import _elkai

from islands.problems.tsp.neighbours import as_matrix
from islands.problems.tsp.tsplib import read_tsplib

from .harness import TWO_WORKERS, figure, rates, seconds, timed, versus
from .system import PLAIN, peak_memory


def optima(bench):
    with bench.file("tsplib/optima.csv").open() as file:
        return {row["name"]: (int(row["cities"]), int(row["optimum"])) for row in csv.DictReader(file)}


def shuffled(bench, name):
    """Some files list their cities in the optimal order."""
    source = next(bench.file("tsplib").glob(f"{name}.*tsp"))
    header, marker, body = source.read_text().partition("NODE_COORD_SECTION")
    if not marker or "EXPLICIT" in header:
        return source
    return written(
        name,
        header,
        np.random.default_rng(1).permutation(
            [words[1:] for line in body.splitlines() if len(words := line.split()) == 3]
        ),
    )


def written(name, header, points):
    path = Path(f"{name}.tsp").absolute()
    path.write_text(
        f"{header}NODE_COORD_SECTION\n" + "".join(f"{index} {x} {y}\n" for index, (x, y) in enumerate(points, 1))
    )
    return path


def generated(name, cities, clusters):
    rng = np.random.default_rng(cities)
    points = rng.uniform(0, 1e6, (clusters or cities, 2))
    if clusters:
        points = points[rng.integers(clusters, size=cities)] + rng.normal(0, 1e6 / cities**0.5, (cities, 2))
    return written(name, f"DIMENSION: {cities}\nEDGE_WEIGHT_TYPE: EUC_2D\n", points.round())


def solve(bench, path, seeds=None, **stop):
    return [
        bench.run("tsp", problem={"path": path}, cluster=TWO_WORKERS, seed=seed, stop=stop)
        for seed in seeds or bench.seeds
    ]


def length(matrix, tour):
    return matrix[tour, np.roll(tour, 1)].sum()


def annealing(bench):
    path, optimum = shuffled(bench, "pr1002"), optima(bench)["pr1002"][1]
    one_core = bench.runs("tsp", problem={"path": path}, algorithm="annealing", islands=1, stop={"evaluations": 10**8})
    figure("pr1002, one core", [rate / 1e6 for rate in rates(one_core)], "M proposals/s", 25)
    found = bench.runs(
        "tsp",
        problem={"path": path, "optimum": optimum},
        algorithm="annealing",
        cluster=TWO_WORKERS,
        stop={"seconds": 10},
    )
    figure("pr1002, gap after 10 s", [100 * own.gap for own in found], "%", at_most=1)


def lkh_seconds(path, optimum, seed, limit):
    """Stopped at the optimum. Infinite if it misses that."""
    settings = f"PROBLEM_FILE = :stdin:\nRUNS = 1\nMAX_TRIALS = 100000000\nSEED = {seed}\nOPTIMUM = {optimum}\n"
    with multiprocessing.Pool(1) as pool:  # it has no limit on its total time
        try:
            return pool.apply_async(_timed_lkh, (f"{settings}STOP_AT_OPTIMUM = YES\n", path.read_text())).get(limit)
        except multiprocessing.TimeoutError:
            return np.inf


def _timed_lkh(settings, problem):
    return timed(_elkai.solve_problem, settings, problem)[0]


def time_to_optimum(bench, limit=30):
    """One core each, and both stop at the optimum."""
    for name in ("pcb442", "rat783", "pr1002", "pr2392", "pcb3038"):
        path, optimum = shuffled(bench, name), optima(bench)[name][1]
        found = bench.runs("tsp", problem={"path": path}, stop={"target": optimum, "seconds": limit})
        ours = [own.seconds["search"] if own.best <= optimum else np.inf for own in found]
        versus(name, ours, {"LKH": [lkh_seconds(path, optimum, seed, limit) for seed in bench.seeds]}, "s", 2)


def tied_distances(bench):
    for name in ("rbg358", "kro124p", "ftv33", "br17"):
        optimum = optima(bench)[name][1]
        found = solve(bench, shuffled(bench, name), range(1, 11), target=optimum, seconds=2)
        label = f"{name}, the optimum within 2 s, in a median of {median(seconds(found)):.2f} s"
        figure(label, [sum(own.best <= optimum for own in found)], "seeds of 10", 10)


def small_annealing(bench):
    for name in ("kroA100", "rd100", "gr120"):
        settings = {"problem": {"path": shuffled(bench, name)}, "algorithm": "annealing", "cluster": TWO_WORKERS}
        stop = {"seconds": 8, "target": optima(bench)[name][1]}
        found = [bench.run("tsp", **settings, seed=seed, stop=stop) for seed in range(1, 21)]
        label = f"{name}, the optimum within 8 s, in a median of {median(seconds(found)):.2f} s"
        figure(label, [sum(own.stopped_by == "target" for own in found)], "seeds of 20", 19)


def under_a_time_limit(bench):
    """The peer has one core, and so twice the time."""
    paths = [
        shuffled(bench, "fl1577"),
        shuffled(bench, "rl5915"),
        generated("uniform3000", 3000, 0),
        generated("clustered5000", 5000, 50),
    ]
    for path in paths:
        matrix = as_matrix(read_tsplib(path, None).metric).table.astype(int)
        for limit in (5, 15):
            # fast-tsp takes 16-bit distances only.
            scale = max(1, matrix.max() / 65535)
            theirs = length(matrix, fast_tsp.find_tour((matrix / scale).round().astype(int).tolist(), 2 * limit))
            ours = [100 * (own.best / theirs - 1) for own in solve(bench, path, seconds=limit)]
            figure(f"{path.stem}, {limit} s against fast-tsp's {theirs:,} in {2 * limit} s", ours, "%", at_most=0)


def small_instances(bench):
    for name, (cities, optimum) in optima(bench).items():
        if cities <= 1100 and (path := shuffled(bench, name)).suffix == ".tsp":
            found = solve(bench, path, range(1, 11), target=optimum, seconds=20)
            label = f"{name}, in a median of {median(seconds(found)):.2f} s and at most {max(seconds(found)):.1f} s"
            figure(label, [sum(own.best <= optimum for own in found)], "seeds of 10", 9)


def large_instances(bench):
    for name, allowed in (("fnl4461", 0.01), ("usa13509", 0.5), ("pla85900", 2)):
        path, optimum = shuffled(bench, name), optima(bench)[name][1]
        figure(
            f"{name}, gap within 60 s",
            [100 * (own.best / optimum - 1) for own in solve(bench, path, target=optimum, seconds=60)],
            "%",
            at_most=allowed,
        )


def memory(bench):
    words = [f"problem.path={shuffled(bench, 'pla85900')}", "stop.seconds=60", *PLAIN]
    figure(
        "pla85900, peak of one process with both islands and the driver", [peak_memory(*words)[1]], "MiB", at_most=1907
    )
