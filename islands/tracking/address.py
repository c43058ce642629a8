"""Where runs are logged, and how MLflow is kept quiet."""

import os
import re
from pathlib import Path

from ..credentials import redact
from ..operators.runtime.errors import InputError
from ..record.moving import sqlite_uri

DEFAULT_EXPERIMENT = "islands"


def tracking_uri(setting: str | None) -> str:
    """A SQLite path is made absolute, so that the address holds from any working folder."""
    from_environment = os.environ.get("MLFLOW_TRACKING_URI")
    if setting and from_environment and redact(from_environment) == setting:
        return from_environment  # a resumed run's own record lacks the credentials
    uri = setting or from_environment or "sqlite:///mlflow.db"
    if "://" not in uri and re.fullmatch(r"[\w.-]+:\d+(/.*)?", uri):
        raise InputError(f"tracking.uri={uri} has no scheme. Write http://{uri}.")
    if uri.startswith("sqlite:///") and not uri.startswith("sqlite:////"):
        return f"{sqlite_uri(Path.cwd()).rstrip('/')}/{Path(uri.removeprefix('sqlite:///'))}"
    return uri


def quiet_environment() -> dict[str, str]:
    """For a process that imports MLflow: no calls home, and no long waits on a dead server."""
    return {
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
        "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
        **os.environ,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    }
