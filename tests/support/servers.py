import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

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


POSTGRES = next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)


@contextmanager
def postgres_server():
    """Gives its address. It refuses to run as root, and so needs a folder that another user can reach."""
    user, port = {"user": "nobody"} if os.geteuid() == 0 else {}, free_port()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": folder, **user}
        subprocess.run([POSTGRES, "data", "--username=team", "--auth=trust", "--no-sync"], check=True, **quiet)
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        server = subprocess.Popen([POSTGRES.with_name("postgres"), *options], **quiet)
        try:
            ready = [POSTGRES.with_name("pg_isready"), "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.run(ready, **quiet).returncode == 0)
            yield f"postgresql+psycopg2://team:s3cret@127.0.0.1:{port}/postgres"
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait()


@contextmanager
def slow_link(port, bytes_per_second):
    """Gives the port of a proxy for a server, through which requests trickle."""

    def carry(source, target, pause):
        with suppress(OSError):
            while data := source.recv(2**14):
                time.sleep(pause * len(data))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for arguments in ((near, far, 1 / bytes_per_second), (far, near, 0)):
                    threading.Thread(target=carry, args=arguments, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
