"""All that relies on MLflow's private parts and on its tables. Import `store` first, which silences MLflow."""

import re
from pathlib import Path

import mlflow
import sqlalchemy
from mlflow.exceptions import MlflowException
from mlflow.store.db import utils as db_utils
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

ARTIFACT_FOLDER = "mlartifacts"


def create_store(database: Path) -> None:
    """Under another name until it is whole: a kill would leave it at an old schema, which is never migrated."""
    partial = database.with_name(f".{database.name}.new")
    for leftover in (partial, Path(f"{partial}-journal")):
        leftover.unlink(missing_ok=True)
    engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(partial)))
    db_utils._initialize_tables(engine)
    engine.dispose()
    partial.replace(database)


def require_our_schema(uri: str) -> None:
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


def follow_artifacts(uri: str, folder: Path) -> None:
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
