"""Nothing is leaked, and nothing is lost: secrets, users' stores, kills, interruptions and failures."""

import itertools
import json
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import yaml
from faults import differences_from_mlflow, kill_tree
from helpers import QUICK, cli, outcome, result_in, spawn, wait_for
from omegaconf import OmegaConf

import islands
from islands.record.checkpoint import read_checkpoint

SECRET = "hunter2-0a9b8c"
SOURCE = f"""
import islands

@islands.objective(islands.Real(0, 1))
def cost(x, token="", header="", offset=0, fails=False):
    assert token[::-1] == {SECRET[::-1]!r} and header in ("", "Bearer " + token)
    if x > 0.7 and fails:
        raise OSError(f"refused: {{token}}")
    return x + offset
"""
RUN = ["problem=custom", "problem.source=my.py:cost", "problem.params.token=${oc.env:API_TOKEN}", "pictures=false"]
RUN += ["problem.params.header='Bearer ${problem.params.token}'", "stop.evaluations=40", "cluster=inline"]


def written():
    return b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file() and "checkpoint" not in path.name)


@pytest.fixture
def secret(monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    Path("my.py").write_text(SOURCE)


def test_values_from_the_environment_are_saved_unresolved(secret, capsys, monkeypatch):
    assert cli(*RUN, "output=out") == cli("-m", *RUN, "seed=1,2", "output=study") == cli("--cfg", *RUN) == 0
    assert cli("resume", "out", "stop.evaluations=60") == cli("resume", "study", "stop.evaluations=60") == 0
    assert cli("-cd", "out", "output=again") == cli("compare", "study") == 0
    assert cli(*RUN, "start=0.9", "problem.params.fails=true", "output=failed") == 1
    assert cli(*RUN, "start=0.9", "problem.params.fails=true", "problem.on_error=skip", "output=skipped") == 0
    assert "token: ${oc.env:API_TOKEN}" in Path("out/config.yaml").read_text()
    assert (
        SECRET.encode()
        not in written() + "".join(capsys.readouterr()).encode() + Path("skipped/checkpoint.npz").read_bytes()
    )
    monkeypatch.delenv("API_TOKEN")
    assert cli("resume", "out") == 2
    assert "API_TOKEN" in capsys.readouterr().err


def test_a_setting_from_the_environment_cannot_change_in_a_resume(monkeypatch, capsys):
    monkeypatch.setenv("TASK", "3")
    words = ["problem=onemax", "seed=${oc.env:TASK}", "algorithm=hybrid", "algorithm.population=1${oc.env:TASK}"]
    assert cli(*words, "stop.epochs=1", *QUICK, "output=out") == cli("resume", "out", "stop.epochs=2") == 0
    assert (result_in("out")["seed"], Path("out/config.yaml").read_text().count("oc.env:TASK")) == (3, 2)
    monkeypatch.setenv("TASK", "4")
    assert cli("resume", "out") == 2
    assert "a setting from the environment has changed" in capsys.readouterr().err


def test_the_callers_own_config_keeps_its_secrets(secret, run):
    exec(SOURCE, own := {})
    params = {"token": "${oc.env:API_TOKEN}", "header": "Bearer ${vault.token}", "offset": "${shift}"}
    config = OmegaConf.create({"vault": {"token": "${oc.env:API_TOKEN}"}, "shift": 5, "params": params})
    result = run(own["cost"], params=config.params, stop={"evaluations": 30}, tracking="mlflow")
    assert 5 <= islands.resume(result.folder, own["cost"], params=config.params).best < 6
    assert SECRET.encode() not in written()


SMALL = ["problem=onemax", "stop.epochs=2", "cluster=inline", "pictures=false"]


def test_another_versions_store_is_never_migrated(capsys):
    import sqlalchemy
    from alembic import command
    from mlflow.store.db import utils
    from mlflow.store.tracking.dbmodels.initial_models import Base

    engine = sqlalchemy.create_engine("sqlite:///mlflow.db")
    Base.metadata.create_all(engine)
    with engine.begin() as connection:
        (config := utils._get_alembic_config("sqlite:///mlflow.db")).attributes["connection"] = connection
        command.upgrade(config, "+40")
    engine.dispose()
    before = Path("mlflow.db").read_bytes()
    assert cli("-m", *SMALL, "seed=1,2", "output=study") == 0
    message = capsys.readouterr().err
    assert all(words in message for words in ("another version of MLflow", "tracking.uri=", "islands upload"))
    assert cli("compare", "study") == 0
    assert cli("ui", "study") == cli("upload", "study") == cli("compare", "islands") == 1
    assert Path("mlflow.db").read_bytes() == before
    assert cli("upload", "study", "tracking.uri=sqlite:///islands.db") == 0
    with closing(sqlite3.connect("islands.db")) as store:
        assert store.execute("select count(*) from runs where name like '%seed=%'").fetchone() == (2,)


def test_running_a_killed_sweep_again_completes_it_everywhere():
    words = ["-m", *SMALL, "seed=range(40)", "output=study"]
    sweep = spawn(*words)
    wait_for(lambda: len(list(Path("study").glob("*/result.json"))) >= 25)
    kill_tree(sweep.pid)
    sweep.communicate()
    first, second, third = sorted(path.parent for path in Path("study").glob("*/result.json"))[:3]
    for folder, kept in ((first, "config.yaml"), (second, "run.json")):  # as if killed between the two files
        manifest = json.loads((folder / "run.json").read_text()) | {"planned": False, "status": "running"}
        (folder / "run.json").write_text(json.dumps(manifest))
        for path in folder.iterdir():
            path.name == kept or path.unlink()
    for partial in (third / f".result.json.{sweep.pid}", Path("study", f".sweep.json.{sweep.pid}")):
        partial.write_text("{")
    assert cli(*words) == 0
    assert len(list(Path("study").glob("*/result.json"))) == 40
    assert differences_from_mlflow(Path("study")) == []


@pytest.mark.parametrize("call", [1, 3, 40, 41, 170, 171])
@pytest.mark.parametrize("batch", [False, True])
def test_a_keyboard_interrupt_in_the_objective_is_an_interruption(run, algorithm, call, batch):
    def make(interrupted):
        calls = [0]

        @islands.objective(islands.Real(-5, 5, size=3), batch=batch)
        def cost(x):
            if interrupted and calls[0] <= call < calls[0] + x.size // 3:
                interrupted.clear()
                raise KeyboardInterrupt
            calls[0] += x.size // 3
            return abs(x).sum(axis=-1)

        return cost

    settings = {"algorithm": algorithm, "stop": {"evaluations": 300}, "output": "out"}
    try:
        result = run(make([True]), **settings)
        assert (result.stopped_by, result.best) == ("interrupted", abs(result.solution).sum())
        assert read_checkpoint(Path("out"))[0]["search"]["progress"]["evaluations"] == result.evaluations <= call
    except KeyboardInterrupt:  # its first batch had no result yet
        assert batch
    islands.resume("out", make([]))
    assert outcome("out") == outcome(run(make([]), **settings | {"output": "calm"}).folder)


def test_a_keyboard_interrupt_on_a_worker_is_an_interruption(capsys):
    source = "import islands\n@islands.objective(islands.Real(0, 1))\ndef cost(x):\n    if x < 0.01:\n"
    Path("my.py").write_text(f"{source}        raise KeyboardInterrupt\n    return x\n")
    for name, extra in (("out", []), ("timed", ["problem.timeout=9"])):
        assert (
            cli("problem=custom", "problem.source=my.py:cost", *extra, *QUICK, "cluster=local", f"output={name}") == 130
        )
        assert "islands resume" in capsys.readouterr().err
        assert (result_in(name)["stopped_by"], Path(name, "checkpoint.npz").exists()) == ("interrupted", True)


def test_an_interruption_during_the_pilot_keeps_its_work(run):
    calls = itertools.count()

    @islands.objective(islands.Real(0, 1))
    def cost(x):
        time.sleep(0.001)
        if next(calls) == 10:
            signal.raise_signal(signal.SIGINT)
        return x

    first = run(cost, stop={"seconds": 100}, problem={"log_evaluations": True})
    assert (first.stopped_by, (first.folder / "checkpoint.npz").exists()) == ("interrupted", True)
    result = islands.resume(first.folder, cost, stop={"seconds": first.seconds["search"] + 0.2})
    assert result.best <= first.best
    assert len(pd.read_csv(first.folder / "evaluations.csv")) == result.evaluations == next(calls) - 1


@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_a_signal_while_ray_starts_is_an_interruption(flags):
    driver = spawn(*flags, "problem=onemax", "stop.epochs=2", "tracking=none", "output=out")
    wait_for(lambda: any(child.name() == "gcs_server" for child in psutil.Process(driver.pid).children()))
    driver.terminate()
    _, errors = driver.communicate(timeout=100)
    assert (driver.returncode, "Traceback" in errors, "islands resume" in errors) == (143, False, True), errors
    assert cli("resume", "out", "cluster=inline", "pictures=false") == 0


def test_each_cause_of_a_skipped_evaluation_is_reported(run):
    @islands.objective(islands.Real(0, 1))
    def cost(x):
        if x < 0.2:
            raise ValueError(f"diverged at {x}")
        if 0.2 <= x < 0.22:
            time.sleep(60)
        return {}[7] if x > 0.8 else x

    problem = {"on_error": "skip", "timeout": 0.2, "log_evaluations": True}
    result = run(cost, problem=problem, start=[0.1, 0.21, 0.9, 0.5], islands=1, stop={"evaluations": 14})
    log = pd.read_csv(result.folder / "evaluations.csv")
    counts = {entry["cause"].split(" (")[0]: entry["count"] for entry in result.causes}
    assert counts == {
        "raised ValueError: diverged at …": (log["x"] < 0.2).sum(),
        "raised KeyError: 7": (log["x"] > 0.8).sum(),
        "ran past problem.timeout=0.2 s, 2 times": (log["status"] == "timeout").sum(),
    }
    assert sum(counts.values()) == result.failures
    assert {entry["input"] for entry in result_in(result.folder)["causes"]} == {"0.1", "0.21", "0.9"}
    assert sum("The first input was" in note for note in result.notes) == 3


def test_endless_causes_take_bounded_room(run):
    def cost(x):
        if x % 2:
            raise ValueError(f"case {x}")
        return x

    objective = islands.objective(islands.Integer(0, 10**6))(cost)
    result = run(objective, problem={"on_error": "skip"}, stop={"evaluations": 400})
    assert len(result.causes) <= 12 < sum(entry["count"] for entry in result.causes) == result.failures


def test_the_optuna_sweeper_follows_the_sense_and_passes_over_failures(capsys):
    source = 'import islands\n@islands.objective(islands.Real(0, 1), sense="max")\ndef gain(x, offset=0.0):\n'
    Path("my.py").write_text(f"{source}    assert offset < 6\n    return x + offset\n")
    sweeper = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=8", "hydra.sweeper.sampler.seed=0", *QUICK]
    sweeper += ["problem=custom", "problem.source=my.py:gain", "stop.evaluations=30"]
    assert cli(*sweeper, "problem.params.offset=interval(0,9)", "output=study") == 1
    values = [result_in(path.parent)["best"] for path in Path("study").glob("*/result.json")]
    assert 1 < len(values) < len(list(Path("study").glob("*/run.json"))) == 8
    assert yaml.safe_load(Path("study/optimization_results.yaml").read_text())["best_value"] == np.max(values)
    assert cli(*sweeper, "problem.params.offset=interval(7,9)", "output=hopeless") == 1
    assert cli(*sweeper, "problem.params.offset=interval(0,1)", "hydra.sweeper.direction=minimize") == 2
