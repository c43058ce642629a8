"""How busy a sleeping objective keeps the workers. Ray is told of more CPUs than the machine has."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import faults
import numpy as np
import psutil
from helpers import command, spawn

from .harness import figure

SOURCE = """
import random, threading, time
import numpy as np
import islands

@islands.objective(islands.Real(-5, 5, size=6))
def sleeper(x, low=0.1, high=1.0):
    started = time.time()
    time.sleep(random.uniform(low, high))
    with open("calls.txt", "a") as log:
        log.write(f"{threading.get_native_id()} {started} {time.time()}\\n")
    return float((abs(np.asarray(x) - 1) ** 1.5).sum() + np.sin(3 * np.asarray(x)).sum())
"""
LARGE = """
import time
import numpy as np
import islands

TABLE = np.random.default_rng(0).random(500_000_000 // 8)

@islands.objective(islands.Real(0, 1, size=4))
def reader(x):
    return float(TABLE.sum() * 1e-9 + x.sum())
"""
QUIET = ["problem=custom", "tracking=none", "pictures=false"]


def busy_share(workers):
    """From the moment when every worker has begun a call, to the end of the last call."""
    process, started, ended = np.loadtxt("calls.txt").T
    Path("calls.txt").unlink()
    since = max(started[process == own].min() for own in set(process))
    return [100 * (ended - np.maximum(started, since)).clip(0).sum() / (workers * (ended.max() - since))]


def peers(workers, budget):
    import cma
    import optuna

    exec(SOURCE, own := {})
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    optuna.create_study().optimize(
        lambda trial: own["sleeper"]([trial.suggest_float(str(i), -5, 5) for i in range(6)]), budget, n_jobs=workers
    )
    figure(f"{workers} workers, Optuna", busy_share(workers), "% busy")
    search = cma.CMAEvolutionStrategy([0] * 6, 2, {"popsize": workers, "verbose": -9, "seed": random.randint(1, 99)})
    with ThreadPoolExecutor(workers) as pool:
        for _ in range(budget // workers):
            search.tell(points := search.ask(), list(pool.map(own["sleeper"], points)))
    figure(f"{workers} workers, pycma with a pool", busy_share(workers), "% busy")


def slow_calls(bench):
    Path("sleeper.py").write_text(SOURCE)
    for workers, low, high, each, goal in ((8, 0.1, 1, 30, 90), (8, 0.01, 0.01, 500, 80), (32, 0.1, 1, 30, 90)):
        with faults.local_cluster(1, workers) as cluster:
            words = [*QUIET, *cluster.words, "problem.source=sleeper.py:sleeper", f"parallel={workers}"]
            words += [f"problem.params.low={low}", f"problem.params.high={high}", f"stop.evaluations={each * workers}"]
            done = command(*words, env=cluster.environment)
            assert not done.returncode, done.stderr
        figure(f"{workers} workers, calls of {low} to {high} s, islands", busy_share(workers), "% busy", at_least=goal)
        if high == 1:
            peers(workers, each * workers)


def large_array(bench):
    """Proportional memory, which counts a shared page once."""
    Path("large.py").write_text(LARGE)
    for label, words in (("a run", []), ("a sweep", ["-m", "seed=1,2,3"])):
        driver, peaks = (
            spawn(*words, *QUIET, "problem.source=large.py:reader", "algorithm=ga", "stop.evaluations=100"),
            [0, 0],
        )
        while driver.poll() is None:
            with suppress(psutil.Error):
                sizes = [
                    sum(own.memory_full_info().pss for own in group)
                    for group in ([psutil.Process(driver.pid)], faults.workers_under(driver.pid))
                ]
                peaks = np.maximum(peaks, sizes)
            time.sleep(0.2)
        assert not driver.returncode, driver.communicate()
        figure(f"500 MB array in {label}: the driver", [peaks[0] / 1e6], "MB")
        figure(f"500 MB array in {label}: both workers together", [peaks[1] / 1e6], "MB")
