"""Opening an MLflow store safely beside other processes."""

import fcntl
import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from .address import quiet_environment

os.environ.update(quiet_environment())

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException


def sqlite_path(uri: str) -> Path | None:
    return Path(unquote(uri.removeprefix("sqlite:///"))) if uri.startswith("sqlite:///") else None


@cache
def connect(uri: str) -> MlflowClient:
    with ExitStack() as held:
        if database := sqlite_path(uri):  # two processes that both migrate a fresh store crash
            database.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(held.enter_context(Path(f"{database}.lock").open("w")), fcntl.LOCK_EX)
        client = MlflowClient(uri)
        client.search_experiments(max_results=1)
        return client


def experiment_id(uri: str, name: str) -> str:
    client = connect(uri)
    if not (found := client.get_experiment_by_name(name)):
        database = sqlite_path(uri)
        try:
            return client.create_experiment(name, (database.parent / "mlartifacts").as_uri() if database else None)
        except MlflowException:  # another process may have just made it
            if not (found := client.get_experiment_by_name(name)):
                raise
    if found.lifecycle_stage != "active":
        raise MlflowException(f"The experiment '{name}' is deleted. Restore it, or set tracking.experiment.")
    return found.experiment_id
