"""The command of examples/kuberay, through Ray's job server. scripts/test-ray-jobs runs this."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import faults
import yaml
from helpers import ROOT, wait_for
from servers import SERVER_ENVIRONMENT, is_listening, mlflow_server_command


def test_the_manifests_command_runs_as_a_ray_job(tmp_path):
    *_, job = yaml.safe_load_all((ROOT / "examples/kuberay/sweep.yaml").read_text())
    name, programs = socket.gethostname(), Path(sys.executable).parent
    line = job["spec"]["entrypoint"].replace("/source", str(ROOT)).replace("/results", str(tmp_path))
    environment = os.environ | SERVER_ENVIRONMENT | {"PATH": f"{programs}:{os.environ['PATH']}"}
    environment |= {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.urandom(16).hex(),
    }
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        commands = (
            [programs / "ray", "start", "--head", "--block", "--num-cpus=2", "--disable-usage-stats"],
            [*mlflow_server_command(tmp_path, "0.0.0.0", 5000), f"--allowed-hosts={name}:5000,127.0.0.1:*"],
        )
        environment["RAY_TMPDIR"] = folder
        servers = [subprocess.Popen(words, env=environment) for words in commands]
        try:
            wait_for(
                lambda: is_listening(8265) and is_listening(5000) and Path(folder, "ray/ray_current_cluster").exists()
            )
            words = shlex.split(line.replace("//mlflow:", f"//{name}:"))
            submit = [programs / "ray", "job", "submit", "--address=http://127.0.0.1:8265", "--", *words]
            done = subprocess.run(submit, env=environment, capture_output=True, text=True, timeout=600)
            assert "6 of 6 jobs finished" in done.stdout, done.stdout + done.stderr
            assert faults.differences_from_mlflow(tmp_path / "study") == []
        finally:
            for server in servers:
                faults.kill_tree(server.pid)
                server.wait()
