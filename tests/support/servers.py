import os
import socket
import subprocess
import sys
from contextlib import contextmanager

from faults import kill_tree
from helpers import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def mlflow_server_command(folder, host, port):
    store = ["--backend-store-uri", f"sqlite:///{folder}/server.db", "--artifacts-destination", f"{folder}/artifacts"]
    return [sys.executable, "-m", "mlflow", "server", *store, "--host", host, "--port", str(port), "--workers", "1"]


SERVER_ENVIRONMENT = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def mlflow_server(folder, port):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen(
        mlflow_server_command(folder, "127.0.0.1", port), env=os.environ | SERVER_ENVIRONMENT, **quiet
    )
    try:
        wait_for(lambda: is_listening(port))
        yield server
    finally:
        kill_tree(server.pid)
        server.wait()
