"""`islands ui`: a light MLflow server on loopback, and a link that opens on the curves."""

import json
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
from ..interrupt import Interrupt
from ..operators.errors import InputError, IslandsError
from ..operators.fingerprint import fingerprint
from ..record.files import SWEEP
from .address import DEFAULT_EXPERIMENT, quiet_environment, tracking_uri
from .store import MlflowException, connect, sqlite_path
from .view import search_filter, view_state

USUAL_PORT = 5000


def serve(tracking: Tracking, folder: Path | None, port: int | None) -> int:
    uri = tracking_uri(tracking.uri)
    if (database := sqlite_path(uri)) and not database.exists():
        raise InputError(f"There is no MLflow store at {database}. Run something here first, or name a run's folder.")
    try:
        page = _preset_page(uri, tracking.experiment or DEFAULT_EXPERIMENT, folder)
    except MlflowException as error:
        raise IslandsError(f"Cannot read {uri}: {str(error)[:600]}") from None
    if uri.startswith("http"):
        print(f"{redact(uri).rstrip('/')}{page}")
        return 0
    port = _free_port(port)
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    # The address goes by the environment, since anyone on the machine can read a command line.
    environment = quiet_environment() | {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with Interrupt().listening() as interrupt, tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            print("Starting MLflow ...", file=sys.stderr, flush=True)
            announced = False
            while not interrupt.asked and server.poll() is None:
                if not announced and (announced := _is_up(port)):
                    print(f"http://127.0.0.1:{port}{page}\nPress Ctrl-C to stop.", flush=True)
                time.sleep(0.2)
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(10)
        if not interrupt.asked:
            log.seek(0)
            raise IslandsError(f"The MLflow server stopped.\n{log.read()[-1500:]}")
    return 0


def _preset_page(uri: str, name: str, folder: Path | None) -> str:
    client = connect(uri)
    if not (experiment := client.get_experiment_by_name(name)):
        known = ", ".join(own.name for own in client.search_experiments())
        raise InputError(f"{uri} has no experiment '{name}'. Set tracking.experiment to one of: {known}.")
    own = experiment.experiment_id
    sweep = folder.resolve().name if folder and (folder / SWEEP).exists() else None
    runs = [run.data for run in client.search_runs([own], search_filter(sweep), max_results=100)]
    finals = [run.metrics["best/value"] for run in runs if "best/value" in run.metrics]
    view = json.dumps(view_state(sweep, any(run.params.get("sense") == "max" for run in runs), finals))
    key = fingerprint(view)
    client.set_experiment_tag(own, f"mlflow.sharedViewState.{key}", view)
    return f"/#/experiments/{own}/runs?workflowType=machine_learning&compareRunsMode=CHART&viewStateShareKey={key}"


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
