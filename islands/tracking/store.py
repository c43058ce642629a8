"""Opening an MLflow store safely beside other processes."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from ..record.moving import sqlite_path
from .address import quiet_environment

os.environ.update(quiet_environment())

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from .mlflow_internals import ARTIFACT_FOLDER, create_store, follow_artifacts, require_our_schema

DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


@cache
def connect(uri: str) -> MlflowClient:
    with ExitStack() as held:
        if database := sqlite_path(uri):  # two processes that both migrate a fresh store crash
            database.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(held.enter_context(Path(f"{database}.lock").open("w")), fcntl.LOCK_EX)
            if not (database.exists() and database.stat().st_size):
                create_store(database)
        if uri.partition(":")[0].partition("+")[0] in DATABASES:
            require_our_schema(uri)
        client = MlflowClient(uri)
        client.search_experiments(max_results=1)
        if database:
            follow_artifacts(uri, database.resolve().parent / ARTIFACT_FOLDER)
        return client


def search(client: MlflowClient, experiment: str, condition: str) -> Iterator[Any]:
    """All the runs that meet a condition, the latest first."""
    token = None
    while True:
        yield from (page := client.search_runs([experiment], condition, max_results=250, page_token=token))
        if not (token := page.token):
            return


def as_key(name: str) -> str:
    """With only the characters that MLflow takes in the name of a metric, param or tag."""
    return re.sub(r"[^\w./ -]", "_", name)[:250]


def experiment_id(uri: str, name: str) -> str:
    client = connect(uri)
    if not (found := client.get_experiment_by_name(name)):
        database = sqlite_path(uri)
        try:
            return client.create_experiment(
                name, (database.resolve().parent / ARTIFACT_FOLDER).as_uri() if database else None
            )
        except MlflowException:  # another process may have just made it
            if not (found := client.get_experiment_by_name(name)):
                raise
    if found.lifecycle_stage != "active":
        raise MlflowException(f"The experiment '{name}' is deleted. Restore it, or set tracking.experiment.")
    return found.experiment_id
