import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from helpers import cli, result_in, spawn, wait_for
from mlflow import MlflowClient
from servers import free_port, mlflow_server

import islands
from islands.credentials import redact
from islands.record.thinning import is_kept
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
    assert {key.partition("/")[0] for key in metrics} == {"best", "schedule", "rates", "exchange", "islands", "time"}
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


@pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("chromedriver")), reason="needs Chromium and its driver"
)
def test_the_ui_link_opens_on_curves_grouped_by_configuration():
    from browser import chromium

    assert cli("-m", *RUN, "algorithm=annealing,tempering", "seed=1,2", "output=study") == 0
    server = spawn("ui", "study", "--port", free_port())
    try:
        link = server.stdout.readline().strip()
        family = psutil.Process(server.pid).children(recursive=True)
        assert {own.laddr.ip for process in family for own in process.net_connections() if own.status == "LISTEN"} == {
            "127.0.0.1"
        }
        with chromium() as browser:
            browser.get(link)
            curves = (
                "return (document.querySelector('.js-plotly-plot')?.data ?? []).filter(own => own.x.length > 5).length"
            )
            wait_for(
                lambda: browser.execute_script(curves) == 2 * 3, 90
            )  # a mean and the two edges of its band, for each
            assert all(
                text in browser.page_source for text in ("Group: annealing", "Group: tempering", "tempering seed=2")
            )
    finally:
        os.kill(server.pid, signal.SIGINT)
        server.communicate(timeout=60)
    wait_for(lambda: not any(process.is_running() and process.status() != "zombie" for process in family), 20)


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
