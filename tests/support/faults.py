"""Killing a run's workers, nodes and driver, and a cluster of several nodes on this machine."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress

import psutil
from helpers import last_epoch, result_in, spawn, wait_for

EPOCHS = 60
# Runs of a few seconds that exercise migration, restarts, adaptive shares and ladder tuning.
RUNS = {
    "ga": ["problem.cities=500", "algorithm.population=20", "islands=3", "epoch=8"],
    "annealing": ["problem.cities=100", "islands=3", "migration=ring", "migration.interval=7", "epoch=5000"],
    "tempering": ["problem.cities=100", "islands=5", "epoch=3000"],
    "hybrid": ["problem=function", "islands=5", "epoch=100", "problem.name=rosenbrock", "problem.dimensions=60"],
}


def settings(algorithm, seed):
    shared = [f"stop.epochs={EPOCHS}", "checkpoint.seconds=0.3", "pictures=false"]
    return [f"algorithm={algorithm}", f"seed={seed}", *RUNS[algorithm], *shared]


def workers_under(pid):
    found = []
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * ("ray::" in "".join(process.cmdline()[:1]) and "Worker" in process.cmdline()[0])
    return found


def reach(driver, folder, epoch):
    """Wait for an epoch; False if the run ended first."""
    wait_for(lambda: last_epoch(folder) >= epoch or driver.poll() is not None)
    return driver.poll() is None and last_epoch(folder) < EPOCHS


def disturb(words, folder, faults, rng, cluster=None):
    """Run to the end through faults at random epochs, and return the kinds that struck while it ran."""
    backend = ["cluster=remote", f"cluster.address={cluster.address}"] if cluster else []
    environment = cluster.environment if cluster else None
    driver, struck = spawn(*words, *backend, f"output={folder}", env=environment), []
    try:
        for fault, epoch in zip(
            faults, sorted(rng.choice(range(1, EPOCHS * 2 // 3), len(faults), replace=False)), strict=True
        ):
            owner = cluster.process.pid if cluster else driver.pid
            if not reach(driver, folder, max(epoch, last_epoch(folder) + 1)) or not (workers := workers_under(owner)):
                break
            if fault == "worker":
                workers[rng.integers(len(workers))].kill()
            elif fault == "node":
                cluster.kill_node_of(workers[rng.integers(len(workers))])
            else:
                driver.kill()
                driver.communicate()
                driver = spawn("resume", folder, f"cluster.workers={rng.integers(1, 3)}", env=environment)
            struck.append(fault)
        _, errors = driver.communicate(timeout=300)
        assert driver.returncode == 0, errors
    finally:
        driver.kill()
    return struck


_CLUSTER = """
import sys
from unittest import mock
from ray._private.node import Node
from ray.cluster_utils import Cluster

with mock.patch.object(Node, "start_api_server"):  # it would call cloud metadata addresses
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 4}
    small = {"object_store_memory": 2**27, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "_system_config": quick, **small})
    print(cluster.address, flush=True)
    for cpus, gpus in map(str.split, sys.stdin):
        cluster.add_node(num_cpus=int(cpus), num_gpus=int(gpus), wait=False, **small)
        print(flush=True)
    cluster.shutdown()
"""


class LocalCluster:
    def __init__(self):
        self.folder = tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)
        self.environment = os.environ | {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_TMPDIR": self.folder.name,  # or Ray's note of the current cluster would mislead a later ray.init
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen([sys.executable, "-c", _CLUSTER], env=self.environment, text=True, **pipes)
        self.address = self.process.stdout.readline().strip()
        self.words = ["cluster=remote", f"cluster.address={self.address}"]

    def add_node(self, cpus=1, gpus=0):
        print(cpus, gpus, file=self.process.stdin, flush=True)
        self.process.stdout.readline()

    def kill_node_of(self, worker):
        raylet = next(parent for parent in worker.parents() if parent.name() == "raylet")
        kill_tree(raylet.pid)
        self.add_node()


def kill_tree(pid):
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


@contextmanager
def local_cluster(nodes, cpus=1):
    cluster = LocalCluster()
    try:
        for _ in range(nodes):
            cluster.add_node(cpus)
        yield cluster
    finally:
        kill_tree(cluster.process.pid)
        cluster.process.communicate()
        cluster.folder.cleanup()


def differences_from_mlflow(sweep, uri=None):
    """How a finished sweep's folders differ from their runs in MLflow, and any partial files that are left."""
    from mlflow import MlflowClient

    found = [f"{path} is left" for path in sweep.rglob(".*") if not path.name.endswith(".lock")]
    for folder in (path.parent for path in sweep.glob("*/run.json")):
        result = result_in(folder)
        if not result["mlflow"]:
            found.append(f"{folder.name} has no run")
            continue
        client, run_id = MlflowClient(uri or result["mlflow"]["uri"]), result["mlflow"]["run_id"]
        run, files = client.get_run(run_id), {artifact.path for artifact in client.list_artifacts(run_id)}
        twins = client.search_runs([run.info.experiment_id], f"tags.`islands.id` = '{run.data.tags['islands.id']}'")
        epochs = [point.value for point in client.get_metric_history(run_id, "time/epoch")]
        seen = (
            run.info.status,
            run.data.metrics.get("best/value"),
            "result.json" in files,
            len(twins),
            sorted(set(epochs)),
        )
        if seen != ("FINISHED", result["best"], True, 1, list(range(result["epochs"] + 1))):
            found.append(f"{folder.name} is in MLflow as {seen}")
    return found


def disturb_sweep(words, folder, jobs, kills, rng):
    """Run a sweep again after each kill of its driver, at random counts of results, and return how many struck."""
    struck = 0
    for results in [*sorted(rng.choice(jobs - 2, kills, replace=False)), None]:
        driver = spawn("-m", *words, f"output={folder}")
        if results is not None:
            wait_for(
                lambda own=driver, count=results: (
                    own.poll() is not None
                    or (len(list(folder.glob("*/result.json"))) > count and workers_under(own.pid))
                )
            )
            time.sleep(rng.uniform(0, 0.3))
            struck += driver.poll() is None
            driver.kill()
        _, errors = driver.communicate(timeout=600)
    assert driver.returncode == 0, errors
    return struck
