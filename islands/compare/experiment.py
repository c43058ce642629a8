"""A comparison's dealings with MLflow: fetching an experiment's runs, and logging the outcome."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ..config.schema import Tracking
from ..credentials import redact
from ..operators.errors import InputError, IslandsError, suggestion
from ..record.files import CONFIG, HISTORY, MANIFEST, RESULT
from ..tracking.address import tracking_uri
from .runs import Trial, read_trials


def read_experiment(uri: str, name: str) -> list[Trial]:
    from ..tracking.store import MlflowException

    with tempfile.TemporaryDirectory() as folder:
        try:
            _download(uri, name, Path(folder))
        except MlflowException as error:
            raise IslandsError(f"Cannot read the experiment '{name}': {str(error)[:600]}") from None
        with suppress(InputError):
            return read_trials(Path(folder))
    raise InputError(f"The experiment '{name}' has no runs that have ended.")


def _download(uri: str, name: str, target: Path) -> None:
    """Lay an experiment's runs out as a sweep's folder."""
    from ..tracking.store import connect, sqlite_path

    if (database := sqlite_path(uri)) and not database.exists():
        raise InputError(f"There is no folder '{name}', and no MLflow store at {database}.")
    client = connect(uri)
    if not (experiment := client.get_experiment_by_name(name)):
        known = [own.name for own in client.search_experiments()]
        raise InputError(f"There is no folder or MLflow experiment '{name}'. {suggestion(name, known)}")
    token = None
    while True:
        page = client.search_runs([experiment.experiment_id], "tags.`islands.id` != ''", page_token=token)
        for run in page:
            (folder := target / run.info.run_id).mkdir()
            for artifact in client.list_artifacts(run.info.run_id):
                if artifact.path in (MANIFEST, CONFIG, RESULT, HISTORY):
                    client.download_artifacts(run.info.run_id, artifact.path, str(folder))
        if not (token := page.token):
            return


def log_comparison(output: Path, tracking: Tracking, experiment: str, name: str) -> None:
    """As the files of a run of its own, which a later comparison of the same name reuses."""
    from ..tracking.store import connect, experiment_id

    uri = tracking_uri(tracking.uri)
    try:
        client, own = connect(uri), experiment_id(uri, experiment)
        comparisons = client.search_runs([own], "tags.comparison != ''")
        run = next((run for run in comparisons if run.data.tags["comparison"] == name), None)
        run = run or client.create_run(own, tags={"comparison": name}, run_name=f"comparison of {name}")
        for pattern in ("summary.csv", "ranks.csv", "runs.csv", "*_convergence.p??", "*_time_to_target.p??"):
            for path in output.glob(pattern):
                client.log_artifact(run.info.run_id, str(path))
        client.set_terminated(run.info.run_id)
    except Exception as error:  # the files are written, whatever ails the server
        print(redact(f"They could not be logged to MLflow: {str(error)[:600]}"), file=sys.stderr)
