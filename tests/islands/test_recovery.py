"""Kills, signals, crashes and damaged files."""

import errno
import faulthandler
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import faults
import numpy as np
import psutil
import pytest
from helpers import QUICK, ROOT, cli, last_epoch, outcome, result_in, spawn, wait_for

import islands
from islands.record import files
from islands.record.checkpoint import read_checkpoint

SMALL = ["problem.cities=80", "algorithm=tempering", "islands=3", "epoch=20", "horizon=100000", *QUICK]


def undisturbed(words):
    assert cli(*words, *QUICK, "output=calm") == 0
    return outcome("calm")


@pytest.fixture(scope="module")
def cluster():
    with faults.local_cluster(nodes=2) as running:
        yield running


@pytest.mark.xdist_group("cluster")
def test_killing_a_worker_a_node_and_the_driver_changes_nothing(cluster, algorithm):
    words, kinds = [*faults.settings(algorithm, 1), "tracking=none"], ["worker", "node", "driver"]
    assert faults.disturb(words, "stormy", kinds, np.random.default_rng(len(algorithm)), cluster) == kinds
    assert outcome("stormy") == undisturbed(words)
    assert "A worker died" in Path("stormy/run.json").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_marks_the_run_killed_and_leaves_no_process(number):
    from mlflow import MlflowClient

    words = faults.settings("annealing", 2)
    driver = spawn(*words, "output=out", start_new_session=True)
    wait_for(lambda: last_epoch("out") >= 3 and Path("out/mlflow.json").exists())
    family = psutil.Process(driver.pid).children(recursive=True)
    (os.killpg if number == signal.SIGINT else os.kill)(driver.pid, number)  # Ctrl-C reaches the whole group
    _, errors = driver.communicate(timeout=60)
    assert driver.returncode == 128 + number
    assert "islands resume" in errors
    result = result_in("out")
    assert result["stopped_by"] == "interrupted"
    assert read_checkpoint(Path("out"))[0]["search"]["progress"]["evaluations"] == result["evaluations"]
    wait_for(lambda: not any(process.is_running() and process.status() != "zombie" for process in family), 3)
    client, run_id = MlflowClient(result["mlflow"]["uri"]), result["mlflow"]["run_id"]
    assert client.get_run(run_id).info.status == "KILLED"

    shutil.move("out", "moved")
    assert cli("resume", "moved", "cluster=inline") == 0
    assert outcome("moved") == undisturbed(words)
    assert result_in("moved")["mlflow"]["run_id"] == run_id
    assert client.get_run(run_id).info.status == "FINISHED"
    assert [metric.value for metric in client.get_metric_history(run_id, "time/epoch")] == list(
        range(faults.EPOCHS + 1)
    )


SLOW = """
import pathlib, time, islands

@islands.objective(islands.Real(0, 1))
def cost(x):
    pathlib.Path("calls").open("a").write(".")
    time.sleep(1.1 if pathlib.Path("calls").stat().st_size < 3 else 600)
    return x
"""


def test_ctrl_c_does_not_wait_for_a_slow_evaluation_and_keeps_the_finished_ones():
    Path("slow.py").write_text(SLOW)
    driver = spawn("problem=custom", "problem.source=slow.py:cost", "stop.evaluations=50", *QUICK, "output=out")
    wait_for(lambda: Path("calls").exists() and Path("calls").stat().st_size == 3)
    assert cli("resume", "out") == 2  # two processes cannot take one folder
    driver.send_signal(signal.SIGINT)
    driver.communicate(timeout=30)
    assert result_in("out")["evaluations"] == read_checkpoint(Path("out"))[0]["search"]["progress"]["evaluations"] == 2


def test_a_larger_budget_extends_a_finished_run():
    assert cli(*SMALL, "stop.epochs=5", "output=out") == 0
    first = outcome("out")
    assert cli("resume", "out") == 0
    assert outcome("out") == first
    assert cli("resume", "out", "stop.epochs=12") == 0
    assert outcome("out") == undisturbed([*SMALL, "stop.epochs=12"])


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:900] + bytes(50) + data[950:], lambda data: b""]
)
def test_a_damaged_checkpoint_falls_back_on_the_one_before(capsys, damage):
    assert cli(*SMALL, "stop.epochs=4", "output=out") == 0
    assert cli("resume", "out", "stop.epochs=8") == 0
    Path("out/checkpoint.npz").write_bytes(damage(Path("out/checkpoint.npz").read_bytes()))
    assert cli("resume", "out", "stop.epochs=12") == 0
    assert "checkpoint.npz is damaged; going on from the checkpoint before it" in capsys.readouterr().err
    assert outcome("out") == undisturbed([*SMALL, "stop.epochs=12"])


def test_changes_to_the_search_are_refused_by_name(capsys):
    Path("c.csv").write_text("0,0\n1,5\n7,2\n3,3\n9,9\n4,8\n6,1\n")
    assert cli("problem.path=c.csv", "stop.epochs=2", *QUICK, "output=out") == 0
    for change in ("seed=5", "algorithm=annealing", "algorithm.population=7", "problem.closed=false"):
        assert cli("resume", "out", change) == 2
        assert f"Cannot resume with {change.partition('=')[0]}" in capsys.readouterr().err
    shutil.copy("c.csv", "moved.csv")
    Path("c.csv").write_text(Path("c.csv").read_text().replace("7,2", "7,3"))
    assert cli("resume", "out") == 2
    assert "c.csv) has changed" in capsys.readouterr().err
    assert cli("resume", "out", "problem.path=moved.csv", "seed=0") == 0


def test_a_changed_objective_is_refused_but_a_new_comment_is_not(capsys):
    source = "import islands\nW = [1, 2]\n@islands.objective(islands.Real(0, 1))\ndef cost(x):\n    return W[0] * x\n"
    Path("my.py").write_text(source)
    assert cli("problem=custom", "problem.source=my.py:cost", "stop.evaluations=50", *QUICK, "output=out") == 0
    for changed, code in (
        (source.replace("* x", "+ x"), 2),
        (source.replace("[1, 2]", "[3, 2]"), 2),
        (f"# why\n\n{source}", 0),
    ):
        Path("my.py").write_text(changed)
        assert cli("resume", "out", "stop.evaluations=60") == code
    assert "problem.source" in capsys.readouterr().err


@pytest.mark.parametrize("folder", sorted((ROOT / "tests" / "fixtures").glob("format*/*")), ids=lambda path: path.name)
def test_runs_stored_by_each_format_still_open(folder):
    if (folder / "my.py").exists() and sys.version_info[:2] != (3, 11):
        pytest.skip("an objective is compared as bytecode")
    shutil.copytree(folder, "out")
    stored = result_in("out")
    assert cli("resume", "out") == 0
    assert (result_in("out")["best"], result_in("out")["solution"]) == (stored["best"], stored["solution"])
    assert cli("resume", "out", f"stop.epochs={stored['epochs'] + 3}") == 0
    assert result_in("out")["evaluations"] > stored["evaluations"]
    assert "damaged" not in Path("out/run.json").read_text()
    assert cli("draw", "out") == 0


def test_a_full_disk_never_damages_the_last_checkpoint(capsys, monkeypatch):
    assert cli(*SMALL, "stop.epochs=4", "output=out") == 0
    good, sync, writes = Path("out/checkpoint.npz").read_bytes(), os.fsync, iter(range(99999))

    def fill_up(descriptor):
        if next(writes) > 1:  # the config and run.json still fit
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(files.os, "fsync", fill_up)
        assert cli("resume", "out", "stop.epochs=12", "checkpoint.seconds=0") == 1
    assert "No space left on device. The best value was" in capsys.readouterr().err
    assert Path("out/checkpoint.npz").read_bytes() == good
    assert cli("resume", "out") == 0
    assert outcome("out") == undisturbed([*SMALL, "stop.epochs=12"])


def test_a_disk_that_really_fills_up(tmp_path):
    (tmp_path / "disk").mkdir()
    if (
        subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode
        if shutil.which("unshare")
        else True
    ):
        pytest.skip("mounting a small disk needs root")
    run = f"{sys.executable} -m islands"
    script = f"""
        mount -t tmpfs -o size=300k none disk && {run} {" ".join(SMALL)} stop.epochs=4 output=disk/out || exit 9
        head -c $(($(df -B1 --output=avail disk | tail -1) - 12288)) /dev/zero > disk/filler
        {run} resume disk/out stop.epochs=300 checkpoint.seconds=0 && exit 8
        rm disk/filler && {run} resume disk/out && cp -r disk/out out
    """
    done = subprocess.run(["unshare", "--mount", "bash", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "No space left" in done.stderr
    assert outcome("out") == undisturbed([*SMALL, "stop.epochs=300"])


@islands.objective(islands.Integer(0, 30, size=2))
def fragile(x):
    if x[0] == 7:
        faulthandler.disable()  # these two would print a stack among the tests' output
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGSEGV)
    return abs(x - 7).sum()


@pytest.mark.parametrize("algorithm", ["ga", "annealing"])
def test_an_input_that_crashes_its_process_is_named_or_skipped(run, algorithm):
    settings = {"algorithm": algorithm, "cluster": "local", "stop": {"evaluations": 400}, "output": "out"}
    with pytest.raises(islands.ObjectiveError, match=r"(?s)crashed its process \(SIGSEGV\), 3 times.*array\(\[ ?7,"):
        run(fragile, **settings)
    result = islands.resume("out", fragile, problem={"on_error": "skip"})
    assert (result.best, result.failures > 0) == (1, True)


def test_an_input_that_hangs_is_named_or_skipped(run):
    objective = islands.objective(islands.Integer(0, 5))(lambda x: time.sleep(600) if x == 0 else x)
    with pytest.raises(islands.ObjectiveError, match=r"(?s)problem.timeout=0.5 s.*input was: 0"):
        run(objective, problem={"timeout": 0.5}, islands=1)
    result = run(objective, problem={"timeout": 0.5, "on_error": "skip"}, islands=1)
    assert (result.best, result.failures) == (1, 1)
