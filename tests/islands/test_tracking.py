import itertools
import json
import signal
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from faults import differences_from_mlflow, kill_tree
from helpers import cli, last_epoch, result_in, spawn, wait_for
from mlflow import MlflowClient
from servers import POSTGRES, free_port, mlflow_server, postgres_server, slow_link

import islands
from islands.credentials import redact
from islands.driver.thinning import is_kept
from islands.tracking import uploader

RUN = ["problem=maxcut", "cluster=inline", "pictures=false", "stop.epochs=5"]


def logged(address):
    client = MlflowClient(address["uri"])
    return client, client.get_run(address["run_id"])


def test_a_run_is_mirrored_with_its_params_curves_and_files(run):
    problem = {"cities": 60, "optimum": 6e6}
    result = run(
        "tsp", problem=problem, algorithm="hybrid", epoch=1, stop={"epochs": 701}, tracking="mlflow", pictures=True
    )
    client, found = logged(result.mlflow)
    params, metrics = found.data.params, found.data.metrics
    assert (found.info.status, params["algorithm"], params["problem.cities"], params["seed"]) == (
        "FINISHED",
        "hybrid",
        "60",
        "0",
    )
    assert params["version.islands"] == islands.__version__
    assert (metrics["best/value"], metrics["best/gap"]) == (result.best, pytest.approx(result.gap))
    assert {key.partition("/")[0] for key in metrics} == {
        "best",
        "final",
        "schedule",
        "rates",
        "exchange",
        "islands",
        "time",
    }
    kept = result.history[result.history["epoch"].map(is_kept) | (result.history["epoch"] == 701)]
    curve = client.get_metric_history(found.info.run_id, "best/value")
    assert [(point.step, point.value) for point in curve] == list(zip(kept["evaluations"], kept["best"], strict=True))
    assert len(curve) < 300
    names = {artifact.path for artifact in client.list_artifacts(found.info.run_id)}
    assert {"result.json", "history.csv", "config.yaml", "solution.tour", "solution.png", "convergence.png"} <= names
    assert result_in(result.folder)["mlflow"] == result.mlflow


def test_the_kept_rows_grow_with_the_logarithm_of_a_runs_length():
    assert [sum(map(is_kept, range(epochs))) for epochs in (128, 2**10, 2**20)] == [128, 320, 960]


def test_a_failed_run_is_marked_failed(run):
    with pytest.raises(islands.ObjectiveError):
        run(islands.objective(islands.Real(0, 1))(lambda x: 1 / 0), tracking="mlflow")
    (found,) = MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db").search_runs(["1"])
    assert found.info.status == "FAILED"
    assert "ZeroDivisionError" in found.data.tags["error"]


def test_eight_commands_at_once_on_a_fresh_store():
    commands = [spawn(*RUN, f"seed={seed}") for seed in range(8)]
    for process in commands:
        _, errors = process.communicate(timeout=300)
        assert (process.returncode, "incomplete" in errors) == (0, False), errors
    runs = MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db").search_runs(["1"])
    assert sorted((run.data.params["seed"], run.info.status, run.data.metrics["time/epoch"]) for run in runs) == [
        (str(seed), "FINISHED", 5) for seed in range(8)
    ]


def test_a_stopped_or_frozen_server_fails_no_run_and_upload_makes_it_whole(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(uploader, "PATIENCE", 3)
    port = free_port()
    uri = f"tracking.uri=http://alice:s3cret@127.0.0.1:{port}"
    assert cli(*RUN, uri, "output=study/stopped") == 0
    with mlflow_server(tmp_path, port) as server:
        family = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
        for process in family:
            process.send_signal(signal.SIGSTOP)
        assert cli(*RUN, uri, "output=study/frozen") == 0
        for process in family:
            process.send_signal(signal.SIGCONT)
        shown = "".join(capsys.readouterr())
        assert shown.count("islands upload") == 2
        monkeypatch.setattr(uploader, "PATIENCE", 60)
        for _ in range(2):  # a second upload adds nothing
            assert cli("upload", "study", uri) == 0
        for name in ("stopped", "frozen"):
            client, found = logged(result_in(f"study/{name}")["mlflow"])
            assert found.info.status == "FINISHED"
            assert [point.value for point in client.get_metric_history(found.info.run_id, "time/epoch")] == list(
                range(6)
            )
        assert len(client.search_runs([found.info.experiment_id])) == 2
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"s3cret" not in written + shown.encode()


def test_times_are_the_runs_own_however_late_the_upload():
    assert cli(*RUN, "tracking=none", "output=out") == cli("upload", "out") == 0
    manifest, (_, found) = json.loads(Path("out/run.json").read_text()), logged(result_in("out")["mlflow"])
    assert (found.info.start_time, found.info.end_time) == (
        round(1000 * manifest["started"]),
        round(1000 * manifest["ended"]),
    )


def test_a_failed_run_ends_at_its_results_value(run):
    calls = itertools.count()
    objective = islands.objective(islands.Real(0, 1))(lambda x: -(call := next(calls)) + 0 / (500 - call))
    with pytest.raises(islands.ObjectiveError):
        run(objective, tracking="mlflow", output="out", epoch=1000)
    assert logged(result_in("out")["mlflow"])[1].data.metrics["best/value"] == result_in("out")["best"] == -499


@pytest.mark.parametrize("with_writer", [False, True])
def test_a_killed_run_is_marked_killed_at_its_last_value(with_writer):
    driver = spawn(*RUN[:3], "problem.nodes=5000", "stop.seconds=100", "horizon=1e10", "output=out")
    wait_for(lambda: Path("out/mlflow.json").exists() and last_epoch("out") > 3)
    kill_tree(driver.pid) if with_writer else driver.kill()
    driver.communicate()
    killed, address = time.time(), json.loads(Path("out/mlflow.json").read_text())
    if with_writer:
        assert cli("compare", "out") == 0
    found = wait_for(lambda: (run := logged(address)[1]).data.tags.get("islands.uploaded") and run, 60)
    assert (found.info.status, found.data.metrics["best/value"]) == (
        "KILLED",
        pd.read_csv("out/history.csv")["best"].iloc[-1],
    )
    assert found.info.end_time <= 1000 * killed


def test_pictures_that_are_drawn_later_are_uploaded_and_rungs_sort_in_order():
    assert cli(*RUN, "algorithm=tempering", "output=out") == cli("draw", "out") == 0
    client, found = logged(result_in("out")["mlflow"])
    assert "solution.png" in {artifact.path for artifact in client.list_artifacts(found.info.run_id)}
    rungs = sorted(key for key in found.data.metrics if "rung" in key)
    assert [int(key.rpartition("_")[2]) for key in rungs] == list(range(16))


def test_a_large_file_crosses_a_slow_link(tmp_path, monkeypatch):
    monkeypatch.setattr(uploader, "PATIENCE", 3)
    assert cli(*RUN, "tracking=none", "output=out") == 0
    Path("out/evaluations.csv").write_bytes(b"0\n" * 10**6)
    with mlflow_server(tmp_path, port := free_port()), slow_link(port, 300_000) as slow_port:
        assert cli("upload", "out", f"tracking.uri=http://127.0.0.1:{slow_port}") == 0
    assert [path.stat().st_size for path in tmp_path.glob("artifacts/**/evaluations.csv")] == [2 * 10**6]


@pytest.mark.skipif(not POSTGRES, reason="needs PostgreSQL's server")
def test_a_sweep_is_logged_to_postgresql_whose_schema_is_left_alone(capsys, monkeypatch):
    import sqlalchemy

    with postgres_server() as uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        assert cli("-m", *RUN, "algorithm=ga,annealing", "seed=1,2", "output=study") == cli("compare", "study") == 0
        assert differences_from_mlflow(Path("study"), uri) == []
        summaries = MlflowClient(uri).search_runs(["1"], "metrics.median > 0")
        assert [run.data.metrics["runs"] for run in summaries] == [2, 2]
        assert "could not" not in capsys.readouterr().err
        engine = sqlalchemy.create_engine(older := f"{uri}?application_name=older")
        with engine.begin() as store:
            store.exec_driver_sql("UPDATE alembic_version SET version_num = '1bd49d398cd23'")
        engine.dispose()
        assert cli(*RUN, f"tracking.uri={older}") == 0
    shown = capsys.readouterr().err
    assert "another version of MLflow" in shown
    assert b"s3cret" not in shown.encode() + b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgresql://me:p@ss/word@db:5432/runs", "postgresql://db:5432/runs"),
        ("see https://host/path?token=abc&x=1 now", "see https://host/path?token=hidden&x=1 now"),
        ("postgresql://me:pa'ss w@db/runs", "postgresql://db/runs"),
        ("https://ab/cd+token@host/", "https://host/"),
        ("https://me:pa;key=ss@host/?x-sig=1", "https://host/?x-sig=hidden"),
        ("Server=db;UID=me;PWD=hunter2", "Server=db;UID=me;PWD=hidden"),
        ("mssql+pyodbc:///?odbc_connect=PWD%3Dsecret", "mssql+pyodbc:///?odbc_connect=hidden"),
        ("https://a.example/pkg@1.2/d.csv?design=a&sig=b", "https://a.example/pkg@1.2/d.csv?design=a&sig=hidden"),
        ("sqlite:////home/me@lab/mlflow.db", "sqlite:////home/me@lab/mlflow.db"),
    ],
)
def test_credentials_are_removed_and_nothing_else(text, expected):
    assert redact(text) == expected


def test_a_working_folder_with_an_awkward_name(tmp_path, monkeypatch):
    (folder := tmp_path / "me@lab 5% größer").mkdir()
    monkeypatch.chdir(folder)
    assert cli(*RUN, "output=out") == 0
    assert logged(result_in("out")["mlflow"])[1].info.status == "FINISHED"
    assert (folder / "mlflow.db").exists()
