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

import mlflow
import sqlalchemy
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db import utils as db_utils
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

ARTIFACT_FOLDER = "mlartifacts"
DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


@cache
def connect(uri: str) -> MlflowClient:
    with ExitStack() as held:
        if database := sqlite_path(uri):  # two processes that both migrate a fresh store crash
            database.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(held.enter_context(Path(f"{database}.lock").open("w")), fcntl.LOCK_EX)
            if not (database.exists() and database.stat().st_size):
                _create(database)
        if uri.partition(":")[0].partition("+")[0] in DATABASES:
            _require_our_schema(uri)
        client = MlflowClient(uri)
        client.search_experiments(max_results=1)
        if database:
            _follow_artifacts(uri, database.resolve().parent / ARTIFACT_FOLDER)
        return client


def _create(database: Path) -> None:
    """Under another name until it is whole: a kill would leave it at an old schema, which is never migrated."""
    partial = database.with_name(f".{database.name}.new")
    for leftover in (partial, Path(f"{partial}-journal")):
        leftover.unlink(missing_ok=True)
    engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(partial)))
    db_utils._initialize_tables(engine)
    engine.dispose()
    partial.replace(database)


def _require_our_schema(uri: str) -> None:
    """MLflow would migrate an older store in place, after which its owner's MLflow could not open it."""
    engine = sqlalchemy.create_engine(uri)
    try:
        has_runs = sqlalchemy.inspect(engine).has_table("experiments")
        found = db_utils._get_schema_version(engine)
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise MlflowException(f"Cannot open {uri}: {str(error).splitlines()[0]}") from None
    finally:
        engine.dispose()
    if (has_runs or found) and found != db_utils._get_latest_schema_revision():
        raise MlflowException(
            f"{uri} is from another version of MLflow than {mlflow.__version__}, and was left as it is. Add "
            "tracking.uri=sqlite:///islands.db to use a new store, or name a server. Or, if its owner agrees, "
            "back it up and run `mlflow db upgrade` on it."
        )


def _follow_artifacts(uri: str, folder: Path) -> None:
    """MLflow notes where files are by absolute paths.

    Mend those of experiments whose files have moved with the store.
    """
    engine, here = sqlalchemy.create_engine(uri), folder.as_uri()
    with engine.begin() as store:
        for experiment, old in store.exec_driver_sql("SELECT experiment_id, artifact_location FROM experiments").all():
            if old == here or not re.fullmatch(f"file:.*/{ARTIFACT_FOLDER}", old or ""):
                continue
            runs = (
                store.exec_driver_sql("SELECT run_uuid FROM runs WHERE experiment_id = ?", (experiment,))
                .scalars()
                .all()
            )
            if any((folder / run).is_dir() for run in runs):
                store.exec_driver_sql(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", (here, experiment)
                )
                update = "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?) WHERE experiment_id = ?"
                store.exec_driver_sql(update, (old, here, experiment))
                _artifact_repos_cache.clear()
    engine.dispose()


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
