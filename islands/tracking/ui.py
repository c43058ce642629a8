"""`islands ui`: a light MLflow server on loopback, and a link that opens on the curves."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

from ..config.schema import Tracking
from ..credentials import redact
from ..display import printable
from ..interrupt import Interrupt
from ..operators.runtime.errors import InputError, IslandsError
from ..record.moving import sqlite_path
from . import overview
from .address import DEFAULT_EXPERIMENT, quiet_environment, tracking_uri
from .store import MlflowException

USUAL_PORT = 5000
REFRESH_SECONDS = 15


def serve(tracking: Tracking, folder: Path | None, port: int | None) -> int:
    uri = tracking_uri(tracking.uri)
    if (database := sqlite_path(uri)) and not database.exists():
        advice = (
            f"Send its runs there with: islands upload {folder}"
            if folder
            else "Run something here first, or name a run's folder."
        )
        raise InputError(f"There is no MLflow store at {database}. {advice}")
    try:
        if folder:
            page = overview.of_folder(folder, uri, tracking.experiment or DEFAULT_EXPERIMENT)
        else:
            page = overview.of_latest_work(uri, tracking.experiment)
    except MlflowException as error:
        raise IslandsError(f"Cannot read {uri}: {str(error)[:600]}") from None
    for note in page.notes:
        print(printable(note), file=sys.stderr)
    if uri.startswith("http"):
        _announce(redact(uri).rstrip("/"), page.links)
        return 0
    port = _free_port(port)
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    # The address goes by the environment, since anyone on the machine can read a command line.
    environment = quiet_environment() | {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with Interrupt().listening() as interrupt, tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            print("Starting MLflow ...", file=sys.stderr, flush=True)
            announced, refreshed = False, time.monotonic()
            while not interrupt.asked and server.poll() is None:
                if not announced and (announced := _is_up(port)):
                    _announce(f"http://127.0.0.1:{port}", page.links)
                    print("Press Ctrl-C to stop.", flush=True)
                if page.refresh and time.monotonic() - refreshed > REFRESH_SECONDS:
                    started = time.monotonic()
                    with suppress(MlflowException, InputError):
                        page = page.refresh()
                    refreshed = time.monotonic() + 4 * (time.monotonic() - started)  # a large sweep is read less often
                time.sleep(0.2)
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(10)
        if not interrupt.asked:
            log.seek(0)
            raise IslandsError(f"The MLflow server stopped.\n{log.read()[-1500:]}")
    return 0


def _announce(server: str, links: list[str]) -> None:
    print(f"{server}/{links[0]}", *(f"The single runs: {server}/{link}" for link in links[1:]), sep="\n", flush=True)


def _free_port(chosen: int | None) -> int:
    for port in [chosen] if chosen else [USUAL_PORT, 0]:
        with suppress(OSError, OverflowError), socket.create_server(("127.0.0.1", port)) as listener:
            return listener.getsockname()[1]
    raise InputError(f"--port {chosen} is not free.")


def _is_up(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=1)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
