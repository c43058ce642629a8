"""The framework itself: workers, start-up, recording, the driver and sweeps."""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from .harness import TWO_WORKERS, figure, rates, timed

PLAIN = ["cluster=inline", "tracking=none"]


def command(*words, check=True, **environment):
    line = [sys.executable, "-m", "islands", *map(str, words)]
    return timed(subprocess.run, line, check=check, capture_output=True, env=os.environ | environment)[0]


def two_workers(bench, kinds=("maxcut", "qubo", "features", "tsp", "image", "function"), seconds=1.5):
    """Each problem under each algorithm, on default settings, with the evaluations of a timed run in one process."""
    figure("the machine's own gain: two separate processes against one", [_two_processes() for _ in range(3)], "times")
    problems = {"features": {"path": random_table(150), "baselines": False}, "tsp": {"cities": 1000}}
    problems |= {"function": {"dimensions": 100}, "image": {"size": 256}}
    for kind in kinds:
        for algorithm in ("ga", "annealing", "tempering", "hybrid"):
            settings = {"problem": problems.get(kind, {}), "algorithm": algorithm}
            settings |= (
                {"islands": 2} if (kind, algorithm) == ("image", "annealing") else {}
            )  # its default is one chain
            bench.run(kind, **settings, cluster=TWO_WORKERS, stop={"epochs": 1})
            settings["stop"] = {"evaluations": bench.run(kind, **settings, stop={"seconds": seconds}).evaluations}
            one, two = (rates(bench.runs(kind, **settings, cluster=own)) for own in ("inline", TWO_WORKERS))
            figure(f"{kind}, {algorithm}: two workers against one process", list(np.divide(two, one)), "times", 1.8)


def _two_processes():
    """Virtual CPUs may share a core, and then nothing can gain much from the second."""

    def rate(folder):
        command("problem=maxcut", "stop.seconds=2", "pictures=false", *PLAIN, f"output={folder}")
        return json.loads(Path(folder, "result.json").read_bytes())["evaluations"]

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as threads:
        return sum(threads.map(rate, [f"{scratch}/a", f"{scratch}/b"])) / rate(f"{scratch}/alone")


def random_table(columns):
    x = np.random.default_rng(columns).normal(size=(2000, columns + 1))
    frame = pd.DataFrame(x[:, :-1]).add_prefix("x").assign(y=x[:, :10].sum(axis=1) + x[:, -1])
    frame.to_csv(f"table{columns}.csv", index=False)
    return f"table{columns}.csv"


def time_limits(bench, seconds=2):
    for kind, problem in (("tsp", {"cities": 200_000}), ("maxcut", {"nodes": 10**6})):
        for algorithm in ("ga", "annealing", "tempering"):
            found = bench.runs(
                kind, problem=problem, algorithm=algorithm, cluster=TWO_WORKERS, stop={"seconds": seconds}
            )
            taken = [own.seconds["search"] for own in found]
            figure(f"{kind} {problem}, {algorithm}: given {seconds} s", taken, "s", at_most=1.1 * seconds + 0.5)


def start_up(bench):
    trivial = ["problem.cities=50"]
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (command(*trivial, "tracking=none", ISLANDS_CACHE_DIR=cache) for _ in range(2))
    figure("compiling on the first run, with two workers", [cold - warm], "s", at_most=20)
    for label, words, limit in (
        ("with Ray and MLflow", trivial, 6),
        ("inline without tracking", trivial + PLAIN, 1.5),
        ("--help", ["--help"], 1),
        ("a config error", ["algorithm/crossover=sbx"], 1),
    ):
        command(*words, check=False)
        figure(label, [command(*words, check=False) for _ in bench.seeds], "s", at_most=limit)


def recording(bench):
    cases = {
        "pr1002": ("tsp", {"path": bench.file("tsplib/pr1002.tsp")}, 1200),
        "512x512": ("image", {"path": bench.file("images/camera.png"), "noise": 20}, 200),
    }
    for name, (kind, problem, epochs) in cases.items():
        settings = {
            "problem": problem,
            "algorithm": "tempering",
            "islands": 16,
            "cluster": TWO_WORKERS,
            "stop": {"epochs": epochs // 4 if kind == "tsp" else epochs},
        }
        bench.run(kind, **settings | {"tracking": "mlflow", "stop": {"epochs": 1}})
        costs = []
        for seed in bench.seeds:
            bare, full = rates(
                [
                    bench.run(kind, seed=seed, **settings | own)
                    for own in ({"checkpoint": {"seconds": 1e9}}, {"tracking": "mlflow"})
                ]
            )
            costs.append(100 * (1 - full / bare))
        figure(f"{name}, 16 replicas: cost of checkpoints and tracking", costs, "%", at_most=3)
    for epochs in (2000, 20_000):
        store = Path(f"long{epochs}.db").absolute()
        peak = peak_memory(
            "problem=maxcut",
            "algorithm=tempering",
            "epoch=10",
            "pictures=false",
            f"stop.epochs={epochs}",
            "cluster=inline",
            f"tracking.uri=sqlite:///{store}",
        )[1]
        figure(f"{epochs:,} epochs, {count(store, 'metrics'):,} MLflow rows, peak memory", [peak], "MiB")


def count(store, rows):
    with closing(sqlite3.connect(store)) as database:
        return database.execute(f"select count(*) from {rows}").fetchone()[0]


def peak_memory(*words):
    """Seconds, and the driver's own peak in MiB."""
    program = "import islands.cli; islands.cli.entry(); print(open('/proc/self/status').read())"
    taken, output = timed(subprocess.check_output, [sys.executable, "-c", program, *words], stderr=subprocess.DEVNULL)
    return taken, int(output.partition(b"VmHWM:")[2].split()[0]) / 1024


def driver_cost(bench, epochs=300):
    bench.run("function", cluster=TWO_WORKERS, stop={"epochs": 1})  # so that starting Ray is not counted
    for islands in (16, 64, 256):
        for algorithm in ("ga", "tempering"):
            settings = {
                "problem": {"dimensions": 100},
                "algorithm": algorithm,
                "islands": islands,
                "epoch": 1,
                "cluster": TWO_WORKERS,
            }
            spent = []
            for length in (10, 10 + epochs):
                started = time.process_time()
                bench.run("function", stop={"epochs": length}, horizon=islands * 1000, **settings)
                spent.append(time.process_time() - started)
            figure(
                f"{islands} islands, {algorithm}: the driver's CPU time an epoch",
                [1e3 * (spent[1] - spent[0]) / epochs],
                "ms",
            )


def sweeps(bench):
    job = ["-m", "problem=maxcut"]
    command(*job[1:], *PLAIN, "stop.epochs=1")
    store = Path("sweep.db").absolute()
    taken, _ = peak_memory(*job, "seed=range(200)", "stop.seconds=1", "output=sweep", f"tracking.uri=sqlite:///{store}")
    searching = sum(json.loads(path.read_bytes())["seconds"]["search"] for path in Path("sweep").glob("*/result.json"))
    figure(
        "200 jobs of 1 s, share of the cores' time spent searching", [100 * searching / taken / os.cpu_count()], "%", 85
    )
    figure("whole MLflow runs", [count(store, "runs where status = 'FINISHED'")], at_least=200)


def tiny_jobs(bench, counts=(500, 10_000)):
    """The CPU time is that of the whole machine, which should be idle otherwise."""
    import psutil

    found = []
    for jobs in counts:
        store, before = Path(f"tiny{jobs}.db").absolute(), psutil.cpu_times()
        words = (
            f"seed=range({jobs})",
            "stop.epochs=1",
            "epoch=10",
            f"output=tiny{jobs}",
            f"tracking.uri=sqlite:///{store}",
        )
        _, peak = peak_memory("-m", "problem=maxcut", *words)
        spent = sum(getattr(psutil.cpu_times(), name) - getattr(before, name) for name in ("user", "nice", "system"))
        results = [json.loads(path.read_bytes()) for path in Path(f"tiny{jobs}").glob("*/result.json")]
        found.append([peak * 1024, 1000 * (spent - sum(own["seconds"]["search"] for own in results))])
        whole = count(store, "runs join tags using (run_uuid) where status = 'FINISHED' and key = 'islands.id'")
        figure(f"whole MLflow runs of {jobs:,}", [whole], at_least=jobs, digits=6)
    memory, cost = np.diff(found, axis=0)[0] / np.ptp(counts)
    figure("the driver's growth for each job", [memory], "KB", at_most=2)
    figure("a job's CPU time beyond its search", [cost], "ms", at_most=30)


def every_problem(bench):
    """Each problem under each algorithm for a second, at a usual size and ten times that, both ways in."""

    def objective(size):
        decorator = f"@islands.objective(islands.Real(-5, 5, size={size}))"
        body = "def cost(x):\n    return (np.abs(np.cumsum(x - 1)) ** 1.5).sum()"
        Path(f"own{size}.py").write_text(f"import islands\nimport numpy as np\n{decorator}\n{body}\n")
        return f"own{size}.py:cost"

    sizes = {
        "tsp": ("cities", 700, 7000),
        "maxcut": ("nodes", 1500, 15_000),
        "function": ("dimensions", 40, 400),
        "image": ("size", 300, 950),
        "features": ("path", random_table(60), random_table(600)),
        "custom": ("source", objective(12), objective(120)),
    }
    for kind, (key, *values) in sizes.items():
        for algorithm in ("ga", "annealing", "tempering", "hybrid"):
            for value in values:
                result = bench.run(kind, problem={key: value}, algorithm=algorithm, stop={"seconds": 1})
                whole = command(
                    f"problem={kind}", f"problem.{key}={value}", f"algorithm={algorithm}", "stop.seconds=1", *PLAIN
                )
                label = f"{kind} {value}, {algorithm}: best {result.best:.7g} in {result.seconds['search']:.2f} s"
                figure(f"{label}, {whole:.1f} s through the command", rates([result]), "evaluations/s")


def many_islands(bench):
    """Ray is told of 16 CPUs, so that there are 16 actors."""
    from faults import local_cluster, workers_under
    from helpers import outcome

    words = ["problem=function", "algorithm=ga", "islands=256", "migration=torus", "epoch=5", "stop.epochs=20"]
    command(*words, *PLAIN, "output=inline256")
    with local_cluster(nodes=0) as cluster:
        cluster.add_node(cpus=16)
        line = [sys.executable, "-m", "islands", *words, *cluster.words, "tracking=none", "output=remote256"]
        driver, most = (
            subprocess.Popen(line, env=cluster.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
            0,
        )
        while driver.poll() is None:
            most = max(most, len(workers_under(cluster.process.pid)))
            time.sleep(0.5)
    print(f"  256 islands on {most} actors give the inline result: {outcome('inline256') == outcome('remote256')}")
