"""Submitting a command to Slurm. `slurm_job.py` is what then runs."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ..config.schema import Cluster
from ..credentials import redact
from ..operators.runtime.errors import InputError, IslandsError

COMMAND = "ISLANDS_SLURM_COMMAND"  # in the job's environment and not its script, since it may hold credentials
INSIDE = "ISLANDS_IN_SLURM_JOB"
DEFAULT_MINUTES = 60
LONGEST_NOTICE = 120  # seconds before the time limit, at which the job checkpoints


def must_submit(settings: Cluster) -> bool:
    return settings.name == "slurm" and INSIDE not in os.environ


def batch_script(settings: Cluster, output: Path, words: list[str]) -> str:
    minutes = settings.minutes or DEFAULT_MINUTES
    options = {
        "job-name": "islands",
        "nodes": settings.nodes or 1,
        "ntasks-per-node": 1,
        **({"cpus-per-task": settings.cpus} if settings.cpus else {"exclusive": True}),
        "time": minutes,
        "partition": settings.partition,
        "requeue": True,
        "signal": f"B:USR1@{min(LONGEST_NOTICE, 10 * minutes)}",
        "output": str(output / "slurm.log").replace("%", "%%"),
        "open-mode": "append",
    } | {name.replace("_", "-"): value for name, value in (settings.options or {}).items()}
    lines = ["#!/bin/sh"]
    for name, value in options.items():
        if not re.fullmatch(r"[\w-]+", name) or "\n" in str(value):
            raise InputError(f"cluster: {name}={value!r} cannot be an option of sbatch.")
        if value is not None and value is not False:
            lines.append(f"#SBATCH --{name}" + ("" if value is True else f"={shlex.quote(str(value))}"))
    shown = " ".join(shlex.join(redact(words)).splitlines())
    job = shlex.join([sys.executable, "-m", "islands.cluster.slurm_job", str(output)])
    return "\n".join([*lines, f"# It runs: islands {shown}", f"exec {job}", ""])


def submit(settings: Cluster, output: Path, words: list[str], store: list[str] | None) -> str:
    """Returns what to tell the user. `store` holds the settings of an MLflow store that is filled only at the end."""
    if not shutil.which("sbatch"):
        raise InputError("cluster=slurm needs Slurm's sbatch command. Run this on a login node.")
    script, text = output / "slurm.sh", batch_script(settings, output, words)
    output.mkdir(parents=True, exist_ok=True)
    script.write_text(text, encoding="utf-8")
    environment = os.environ | {COMMAND: json.dumps({"words": words, "store": store})}
    sent = subprocess.run(
        ["sbatch", "--parsable", "--export=ALL", script], env=environment, capture_output=True, text=True
    )
    if sent.returncode:
        raise IslandsError(f"Slurm refused {script}: {sent.stderr.strip()}")
    job, where = sent.stdout.strip().partition(";")[0], shlex.quote(str(output))
    steps = {
        "its place in the queue": f"squeue --job {job}",
        "its progress": f"tail -F {shlex.quote(str(output / 'slurm.log'))}",
        "to stop it": f"scancel {job}",
        "when it has ended": f"islands ui {where}",
    }
    return "\n".join([f"Submitted Slurm job {job}.", *(f"  {purpose:<24}{line}" for purpose, line in steps.items())])
