"""Opening an MLflow store safely beside other processes."""

import fcntl
import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from .address import quiet_environment

os.environ.update(quiet_environment())

import mlflow
import sqlalchemy
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db import utils as db_utils

DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


def sqlite_path(uri: str) -> Path | None:
    return Path(unquote(uri.removeprefix("sqlite:///"))) if uri.startswith("sqlite:///") else None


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
