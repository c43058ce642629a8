"""cluster=slurm on a real Slurm. scripts/test-slurm runs this."""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import faults
import pytest
from helpers import QUICK, cli, command, outcome, wait_for

OBJECTIVE = """
import os, time
import islands

@islands.objective(islands.Real(-5, 5, size=4))
def cost(x):
    if node := os.environ.get("SLURMD_NODENAME"):
        with open("calls.txt", "a") as log:
            log.write(node + "\\n")
        time.sleep(0.4)
    return (abs(x - 1) ** 1.5).sum()
"""
WORDS = ["problem=custom", "problem.source=my.py:cost", "algorithm=ga"]
SLURM = ["cluster=slurm", "cluster.nodes=2", "cluster.partition=usual", "cluster.minutes=2", "pictures=false"]


def settings(home):
    files = {
        "StateSaveLocation": "state",
        "SlurmdSpoolDir": "%n",
        "SlurmctldPidFile": "c.pid",
        "SlurmdPidFile": "%n.pid",
    }
    return [
        *(f"{key}={home}/{name}" for key, name in files.items()),
        *(f"NodeName=n{n} NodeHostname=localhost NodeAddr=127.0.0.1 Port=1700{n} CPUs=1" for n in (1, 2)),
        "PartitionName=usual Nodes=ALL Default=YES PriorityTier=1",
        "PartitionName=urgent Nodes=ALL PriorityTier=2",
        "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE",
        f"ClusterName=islands\nSlurmctldHost=localhost(127.0.0.1)\nAuthInfo=socket={home}/munge,cred_expire=5",
        "SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nProctrackType=proctrack/linuxproc",
        "SlurmdParameters=config_overrides\nSchedulerParameters=sched_interval=2",
    ]


@pytest.fixture(scope="module", autouse=True)
def slurm():
    with tempfile.TemporaryDirectory() as home:
        Path(home, "slurm.conf").write_text("\n".join(settings(home)) + "\n")
        Path(home, "key").touch(0o600)
        Path(home, "key").write_bytes(os.urandom(64))
        os.environ["SLURM_CONF"] = f"{home}/slurm.conf"
        files = [
            f"--{option}={home}/{name}"
            for option, name in (("key-file", "key"), ("socket", "munge"), ("pid-file", "m"), ("seed-file", "s"))
        ]
        daemons = []
        for words in (
            ["munged", "-F", "-f", *files],
            ["slurmctld", "-D"],
            *(["slurmd", "-D", "-N", f"n{n}"] for n in (1, 2)),
        ):
            with open(f"{home}/daemons.log", "a") as log:
                daemons.append(subprocess.Popen(words, stderr=log))
            time.sleep(1.5)
        try:
            wait_for(lambda: shell("sinfo -h -p usual -o %t") == "idle", 60)
            yield
        finally:
            shell("scancel --me")
            for daemon in daemons[::-1]:
                faults.kill_tree(daemon.pid)
                daemon.wait()


def shell(line):
    return subprocess.run(line.split(), capture_output=True, text=True).stdout.strip()


def calls():
    return Path("calls.txt").read_text().split() if Path("calls.txt").exists() else []


def submitted(*words):
    Path("my.py").write_text(OBJECTIVE)
    done = command(*words)
    assert done.returncode == 0, done.stderr
    return re.search(r"squeue --job (\d+)", done.stdout)[1]


def wait_for_the_end(job):
    def has_ended():
        time.sleep(1)
        return not shell(f"squeue -h -j {job}")

    wait_for(has_ended, 900)
    return shell(f"scontrol show job {job}")


def test_a_sweep_survives_a_preemption_and_a_time_limit():
    job = submitted("-m", *WORDS, *SLURM, "seed=1,2", "stop.evaluations=350", "output=study")
    wait_for(lambda: len(calls()) > 40 or not shell(f"squeue -h -j {job}"))
    shell("sbatch --partition=urgent --nodes=2 --output=/dev/null --wrap=true")
    state, log = wait_for_the_end(job), Path("study/slurm.log").read_text()
    assert "JobState=COMPLETED" in state, log
    assert int(re.search(r"Restarts=(\d+)", state)[1]) >= 2
    assert ("PREEMPTION" in log, "The time limit is near" in log, set(calls())) == (True, True, {"n1", "n2"})
    assert len(calls()) <= 700 + 20
    assert faults.differences_from_mlflow(Path("study")) == []
    assert cli(*WORDS, *QUICK, "seed=2", "stop.evaluations=350", "output=inline") == 0
    assert outcome(next(Path("study").glob("*seed2*"))) == outcome("inline")


def test_a_single_run_is_submitted_and_so_is_its_extension():
    assert "COMPLETED" in wait_for_the_end(submitted(*WORDS, *SLURM, "stop.evaluations=10", "output=one"))
    assert "COMPLETED" in wait_for_the_end(submitted("resume", "one", "stop.evaluations=20"))
    assert (outcome("one")[0][2], Path("one/mlflow.db").exists()) == (20, True), Path("one/slurm.log").read_text()
