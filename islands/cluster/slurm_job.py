"""Inside a Slurm job: start Ray on its nodes, run the command, and requeue the job at its time limit."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..record.files import MANIFEST
from .ray_internals import run_node
from .slurm import COMMAND, INSIDE

START_SECONDS = 300
MOST_REQUEUES = 200
ISLANDS = [sys.executable, "-m", "islands"]
NODE = [sys.executable, "-m", "islands.cluster.slurm_job", "--node"]


def main(output: Path) -> int:
    command = json.loads(os.environ.pop(COMMAND))
    words, store = command["words"], command["store"]
    if (output / MANIFEST).exists() and words[0] != "resume":  # a sweep's own line continues it
        words = ["resume", str(output)]
    untracked = ["tracking=none", "tracking.uri=null", "tracking.experiment=null"] if store else []
    with socket.create_server(("", 0)) as probe:
        address = f"{_own_address()}:{probe.getsockname()[1]}"
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32), RAY_USAGE_STATS_ENABLED="0")
    os.environ |= {"RAY_ADDRESS": address, INSIDE: "1"}
    signals: list[int] = []
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda received, frame: signals.append(received))
    cpus = [f"--cpus-per-task={count}"] if (count := os.environ.get("SLURM_CPUS_PER_TASK")) else []
    nodes = subprocess.Popen(["srun", "--cpu-bind=none", "--kill-on-bad-exit=0", *cpus, *NODE])
    try:
        if not _wait_for_head(address, lambda: nodes.poll() is None):
            print(f"islands: Ray did not start at {address}.", file=sys.stderr)
            return 1
        driver = subprocess.Popen([*ISLANDS, *words, *untracked])
        while driver.poll() is None and not signals:
            time.sleep(0.2)
        driver.terminate()  # it checkpoints
        code = driver.wait()
    finally:
        nodes.terminate()
    if code and signals == [signal.SIGUSR1] and int(os.environ.get("SLURM_RESTART_COUNT", 0)) < MOST_REQUEUES:
        print("The time limit is near. The job is requeued, and will go on from its checkpoints.", flush=True)
        return subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]]).returncode
    if store and signal.SIGTERM not in signals:
        subprocess.run([*ISLANDS, "upload", output, *store])
    return code


def _own_address() -> str:
    """The one that Slurm itself reaches this node by."""
    node = subprocess.check_output(
        ["sinfo", "--noheader", "--format=%o", f"--nodes={os.environ['SLURMD_NODENAME']}"], text=True
    )
    return socket.gethostbyname(node.split()[0])


def _wait_for_head(address: str, may_come: Callable[[], bool] = lambda: True) -> bool:
    (host, _, port), deadline = address.rpartition(":"), time.monotonic() + START_SECONDS
    while time.monotonic() < deadline and may_come():
        with suppress(OSError), socket.create_connection((host, int(port)), timeout=2):
            return True
        time.sleep(0.3)
    return False


def node() -> None:
    """The first node is the head. Ports and folders are its own, since jobs may share a machine."""
    address = os.environ.pop("RAY_ADDRESS")
    port = address.rpartition(":")[2]
    cpus = int(os.environ.get("SLURM_CPUS_PER_TASK") or os.environ["SLURM_CPUS_ON_NODE"])
    options = [f"--num-cpus={cpus}", "--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
    options.append(f"--node-ip-address={_own_address()}")
    os.environ["RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"] = "0"
    with tempfile.TemporaryDirectory(
        prefix="ray", dir="/tmp", ignore_cleanup_errors=True
    ) as folder:  # socket paths must be short
        if os.environ["SLURM_PROCID"] == "0":
            options += ["--head", f"--port={port}", "--include-dashboard=false"]
        elif _wait_for_head(address):
            options.append(f"--address={address}")
        run_node([*options, f"--temp-dir={folder}"])


if __name__ == "__main__":
    if sys.argv[1] == "--node":
        node()
    else:
        sys.exit(main(Path(sys.argv[1])))
