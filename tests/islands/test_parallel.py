"""Slow objectives: one result on any workers, and no call paid for twice."""

import json
import os
import pickle
import random
import signal
import time
from contextlib import closing
from pathlib import Path

import faults
import numpy as np
import pandas as pd
import pytest
from helpers import cli, command, outcome, plan_for, result_in, spawn, wait_for

import islands
from islands.cluster.dispatch import Dispatcher, RayCalls
from islands.cluster.pool import Pool
from islands.config.schema import Cluster
from islands.evaluation.calls import Call
from islands.interrupt import Interrupt

SOURCE = """
import os, random, time
import numpy as np
import islands

def truth(x):
    value = ((x - 1) ** 2).sum() + np.sin(3 * x).sum()
    return islands.Score(value, {"edge": x[0] + x[1] - 1}, outputs={"top": x.max()})

@islands.objective(islands.Real(-5, 5, size=4))
def slow(x):
    with open("calls.txt", "a") as log, open("inputs.txt", "a") as inputs:
        log.write(f"{os.getpid()}\\n")
        inputs.write(f"{x.tolist()}\\n")
    time.sleep(random.uniform(0.003, 0.03) * float(open("pace.txt").read()))
    return truth(x)
"""
exec(SOURCE, OWN := {})
WORDS = ["problem=custom", "problem.source=my.py:slow", "tracking=none", "pictures=false", "seed=2"]
BUDGET = 300


@pytest.fixture(scope="module")
def cluster():
    with faults.local_cluster(1, cpus=8) as started:
        yield started


@pytest.fixture(autouse=True)
def objective_file(in_own_folder):
    Path("my.py").write_text(SOURCE)
    Path("pace.txt").write_text("1")


def calls_made():
    return Path("calls.txt").read_text().split() if Path("calls.txt").exists() else []


def inline(*words):
    """With no sleep, so that the objective counts as a cheap one."""
    Path("pace.txt").write_text("0")
    assert cli(*WORDS, *words, "cluster=inline", "output=inline") == 0
    assert len(calls_made()) == result_in("inline")["evaluations"]
    Path("pace.txt").write_text("1")
    Path("calls.txt").unlink()
    return outcome("inline")


@pytest.mark.xdist_group("eight")
@pytest.mark.parametrize(
    ("search", "counts"),
    [(["parallel=8"], (1, 3, 8)), (["algorithm=ga"], (3,)), (["algorithm=hybrid", "parallel=6"], (8,))],
)
def test_any_number_of_workers_gives_the_inline_result(cluster, search, counts):
    words = [*search, f"stop.evaluations={BUDGET}"]
    expected = inline(*words)
    for workers in counts:
        done = command(
            *WORDS, *words, *cluster.words, f"cluster.workers={workers}", f"output={workers}", env=cluster.environment
        )
        assert done.returncode == 0, done.stderr
        assert outcome(str(workers)) == expected
        assert len(calls_made()) == BUDGET
        assert min(workers, 2) <= len(set(calls_made())) <= workers
        Path("calls.txt").unlink()


@pytest.mark.xdist_group("eight")
def test_a_kill_costs_only_the_calls_in_flight(cluster):
    words = ["algorithm=ga", "parallel=4", f"stop.evaluations={BUDGET}"]
    expected = inline(*words)
    Path("pace.txt").write_text("5")
    driver = spawn(*WORDS, *words, *cluster.words, "output=out", env=cluster.environment)
    wait_for(lambda: len(calls_made()) > 60)
    os.kill(int(calls_made()[-1]), signal.SIGKILL)
    wait_for(lambda: len(calls_made()) > 100)
    os.kill(int(calls_made()[-1]), signal.SIGTERM)  # as at a preemption
    wait_for(lambda: len(calls_made()) > 180)
    driver.kill()
    driver.communicate()
    assert not Path("out/result.json").exists()
    assert command("resume", "out", env=cluster.environment).returncode == 0
    assert outcome("out") == expected
    assert len(calls_made()) <= BUDGET + 2 + 2 * 4 + 1  # the workers', the driver's, and the check on a resume
    assert not Path("out/calls.jsonl").exists()


def test_the_pilots_calls_are_not_made_again():
    Path("pace.txt").write_text("3")
    driver = spawn(*WORDS, "algorithm=ga", "stop.seconds=200", "cluster=inline", "output=out")
    wait_for(lambda: len(calls_made()) > 30)
    driver.kill()
    driver.communicate()
    assert not json.loads(Path("out/run.json").read_text())["planned"]
    driver = spawn("resume", "out")
    wait_for(lambda: len(calls_made()) > 60)
    driver.kill()
    driver.communicate()
    assert len(set(inputs := Path("inputs.txt").read_text().splitlines())) >= len(inputs) - 1


@pytest.mark.xdist_group("eight")
def test_a_sweep_shares_the_workers_and_all_is_frozen(cluster):
    words = ["algorithm=ga", "stop.evaluations=100"]
    expected = inline(*words, "parallel=8")
    done = command(
        "-m", *WORDS[:-1], "seed=2,3", *words, "parallel=all", *cluster.words, "output=out", env=cluster.environment
    )
    assert done.returncode == 0, done.stderr
    (folder,) = Path("out").glob("*seed2*")
    assert outcome(folder) == expected
    assert "parallel: 8" in (folder / "config.yaml").read_text()


def test_ask_and_tell_in_any_order_and_across_processes(run):
    space, settings = islands.Real(-5, 5, size=4), {"parallel": 4, "seed": 2, "stop": {"evaluations": 120}}
    expected = run(islands.objective(space)(OWN["truth"]), **settings)
    rng, waiting, told = random.Random(0), [], 0
    for until in (35, 36, 80, 999):
        with islands.Optimizer(space, output="asked", tracking="none", pictures=False, **settings) as optimizer:
            while told < until and not optimizer.done:
                waiting += [own for own in optimizer.ask(rng.randint(1, 5)) if own.id not in {t.id for t in waiting}]
                trial = pickle.loads(pickle.dumps(waiting.pop(rng.randrange(len(waiting)))))
                optimizer.tell(trial, OWN["truth"](trial.x))
                told += 1
            result = optimizer.result()
    assert told == 120
    assert outcome("asked") == outcome(expected.folder)
    assert result.outputs == expected.outputs == {"top": result.solution.max()}


def test_a_trial_is_told_once_and_to_its_own_optimizer():
    space, quiet = (
        {"n": islands.Integer(1, 99), "kind": islands.Choice(["a", "b"])},
        {"tracking": "none", "sense": "max"},
    )
    with (
        islands.Optimizer(space, output="a", **quiet) as first,
        islands.Optimizer(space, output="b", **quiet) as second,
    ):
        (trial,) = first.ask()
        with pytest.raises(islands.InputError, match="another optimizer"):
            second.tell(trial, 1)
        with pytest.raises(islands.InputError, match="not one number"):
            first.tell(trial, "high")
        first.tell(trial, trial.x["n"])
        with pytest.raises(islands.InputError, match="told already"):
            first.tell(trial, 1)
        assert (first.result().best, first.result().solution) == (trial.x["n"], trial.x)
        assert first.ask()


@pytest.mark.parametrize("batch", [False, True])
def test_one_call_gives_the_value_constraints_and_outputs(run, algorithm, batch):
    calls = []

    @islands.objective(islands.Real(0, 4, size=2), batch=batch)
    def design(x):
        calls.append(len(x) if batch else 1)
        a, b = x.T
        return islands.Score(a + b, constraints={"area": 1 - a * b, "loose": a - 9}, outputs={"ratio": a / (b + 1)})

    result = run(design, algorithm=algorithm, stop={"evaluations": 3000}, problem={"log_evaluations": True})
    a, b = result.solution
    assert (sum(calls), result.feasible, result.best) == (3000, True, pytest.approx(2, abs=0.05))
    assert (result.constraints, result.outputs) == ({"area": 1 - a * b, "loose": a - 9}, {"ratio": a / (b + 1)})
    log = pd.read_csv(result.folder / "evaluations.csv")
    assert log["area"].tolist() == pytest.approx((1 - log["x[0]"] * log["x[1]"]).tolist())
    assert islands.load(result.folder).constraints == result.constraints
    assert "area=" in result._repr_html_()


def test_a_score_that_changes_its_names_is_refused_even_when_failures_are_skipped(run):
    shifty = islands.objective(islands.Real(-1, 1))(lambda x: islands.Score(x, [x] * (1 + (x > 0))))
    with pytest.raises(islands.ObjectiveError, match=r"same names and lengths.*constraint\[1\]"):
        run(shifty, stop={"evaluations": 300}, problem={"on_error": "skip"})


def test_each_call_has_a_folder_that_is_kept_only_on_failure(run):
    Path("template").mkdir()
    Path("template/offset.txt").write_text("0.25")
    home = Path.cwd()

    @islands.objective(islands.Real(0, 1), workdir="template")
    def program(x):
        assert os.listdir() == ["offset.txt"]
        Path("input.txt").write_text(repr(x))
        if x > 0.6:
            raise RuntimeError("diverged")
        return islands.Score(abs(x - float(Path("offset.txt").read_text())), outputs={"double": 2 * x})

    problem = {"on_error": "skip", "log_evaluations": True}
    result = run(program, algorithm="ga", start=0.9, stop={"evaluations": 60}, problem=problem)
    log = pd.read_csv(result.folder / "evaluations.csv")
    failed, scored = log[log["status"] == "failed"], log[log["status"] == "ok"]
    assert (log["status"][0], Path.cwd(), result.best < 0.1) == ("failed", home, True)
    assert sorted(failed["kept_folder"]) == sorted(map(str, (result.folder / "work").iterdir()))
    assert [float(Path(folder, "input.txt").read_text()) for folder in failed["kept_folder"]] == failed["x"].tolist()
    assert (scored["double"] == 2 * scored["x"]).all()
    assert failed["kept_folder"].iloc[0] in result.notes[0]


def test_a_callback_sees_each_epoch_and_can_stop_the_run(run):
    seen = []
    result = run("function", stop={"epochs": 50}, callback=lambda status: seen.append(status) or status.epoch == 3)
    assert (result.stopped_by, [status.epoch for status in seen]) == ("callback", [0, 1, 2, 3])
    assert (seen[-1].best, seen[-1].evaluations) == (result.best, result.evaluations)
    assert islands.resume(result.folder).epochs == 50


def test_a_sweep_from_python_is_a_table(run):
    cost = islands.objective(islands.Real(-1, 1, size=2))(lambda x, centre=0.0: ((x - centre) ** 2).sum() + centre)
    quick = {"cluster": "inline", "tracking": "none", "pictures": False, "stop": {"evaluations": 200}}
    over = {"seed": range(2), "algorithm": ["ga", "annealing"], "params.centre": [0.5]}
    table = islands.sweep(cost, over=over, output="study", **quick)
    alone = [
        run(cost, seed=row.seed, algorithm=row.algorithm, params={"centre": 0.5}, stop=quick["stop"]).best
        for row in table.itertuples()
    ]
    assert table["best"].tolist() == alone == [islands.load(folder).best for folder in table["folder"]]
    started = time.time()
    assert islands.sweep(cost, over=over, output="study", **quick).equals(table)
    assert all(Path(folder, "result.json").stat().st_mtime < started for folder in table["folder"])


def test_a_large_array_is_shared_and_still_writable(run):
    table = np.arange(2.0**21)

    @islands.objective(islands.Real(0, 1))
    def lookup(x):
        table[0] = x
        return table[int(x * 1000) + 1] + ("islands-arrays" not in Path("/proc/self/maps").read_text())

    assert run(lookup, algorithm="ga", cluster="local", stop={"evaluations": 400}).best == 1


def test_a_slow_job_can_end_while_quick_ones_hold_every_worker():
    with closing(Pool(Cluster(workers=1), Interrupt(), print)) as pool:
        pool.want(1)
        dispatcher, held = Dispatcher(pool), pool.take(1)
        dispatcher.are_others_paused = lambda: True
        total = islands.objective(islands.Real(0, 1, size=2))(lambda x: x.sum())
        (calls := RayCalls(dispatcher, None)).use(plan_for(objective=total))
        calls.request(Call("0", 0, ""), np.ones(2))
        wait_for(lambda: calls.known, 60)
        dispatcher.wait_until_idle()
        assert (len(held), pool.idle, [own.answer[0] for own in calls.known.values()]) == (1, [], [2])
