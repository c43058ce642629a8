"""Where runs are logged, and keeping credentials out of everything that is written or shown."""

import os
import re
from pathlib import Path
from typing import Any

DEFAULT_EXPERIMENT = "islands"
_USER = re.compile(r"(?<=://)(?!/)[^\s'\"]*@")
_SECRET = re.compile(
    r"(?i)([?&;][\w.-]*(?:password|passwd|pwd|token|secret|key|sig|signature|credential)[\w.-]*=)[^&;\s'\"]+"
)


def tracking_uri(setting: str | None) -> str:
    """A SQLite path is made absolute, so that the address holds from any working folder."""
    from_environment = os.environ.get("MLFLOW_TRACKING_URI")
    if setting and from_environment and redact(from_environment) == setting:
        return from_environment  # a resumed run's own record lacks the credentials
    uri = setting or from_environment or "sqlite:///mlflow.db"
    if uri.startswith("sqlite:///") and not uri.startswith("sqlite:////"):
        folder = str(Path.cwd()).replace("%", "%25").replace("?", "%3F")
        return f"sqlite:///{Path(folder, uri.removeprefix('sqlite:///'))}"
    return uri


def redact(value: Any, prune: bool = False) -> Any:
    """Text, or a tree of it, without the credentials of any URI. `prune` also drops empty sections."""
    if isinstance(value, dict):
        return {key: own for key, item in value.items() if (own := redact(item, prune)) != {} or not prune}
    if isinstance(value, list):
        return [redact(item, prune) for item in value]
    return _SECRET.sub(r"\1hidden", _USER.sub("", value)) if isinstance(value, str) else value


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
