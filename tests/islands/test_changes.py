"""A run or a sweep never goes on with code or data other than it began with, and always does with the same."""

import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import QUICK, cli, command, result_in

import islands
from islands.operators.runtime.fingerprint import fingerprint
from islands.sweeps.runner import Runner

SOURCE = """
import enum, pathlib, time
import islands

CALLS = []

class Mode(enum.Enum):
    OFFSET = 5

class Base:
    scale = 2
    STARTED, HERE, memo = time.time(), pathlib.Path(__file__), {}

class Model(Base):
    shift = 0.25

    @staticmethod
    def bend(x):
        return x**2

@islands.objective({"x": islands.Real(-1, 1), "k": islands.Choice([1, 20, 300])})
def cost(v, b=0, a=0):
    CALLS.append(v)
    Model.memo[Model.HERE] = v
    return Model.scale * Model.bend(v["x"] - Model.shift) + v["k"] + Mode.OFFSET.value

def nudge(x, rng):
    CALLS.append(None)
    x[0] += 0.1 * islands.normal(rng)
"""
RUN = ["problem=custom", "problem.source=my.py:cost", "stop.evaluations=100", *QUICK]


@pytest.fixture(autouse=True)
def source(in_own_folder):
    Path("my.py").write_text(SOURCE)


def edit(old, new):
    Path("my.py").write_text(SOURCE.replace(old, new))


def jobs():
    return sorted(path.parent for path in Path("study").glob("*/run.json"))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("OFFSET = 5", "OFFSET = 700", "a class that the objective uses"),
        ("scale = 2", "scale = 3", "a class that the objective uses"),
        ("shift = 0.25", "shift = 0.5", "a class that the objective uses"),
        ("x**2", "x**4", "a class that the objective uses"),
        ("[1, 20, 300]", "[300, 20, 7]", "the search space"),
        ('"k": islands', '"j": islands', "the search space"),
    ],
)
def test_an_edit_is_refused_by_name(capsys, old, new, named):
    assert cli(*RUN, "output=out") == 0
    edit(old, new)
    assert cli("resume", "out", "stop.evaluations=200") == 2
    assert f"{named} has changed" in capsys.readouterr().err


def test_an_unchanged_file_may_move():
    assert cli(*RUN, "output=out") == 0
    Path("my.py").rename("moved.py")
    assert cli("resume", "out", "problem.source=moved.py:cost", "stop.evaluations=200") == 0


def test_options_count_by_their_content():
    def meaning(slope):
        options = [{"act": lambda x: slope * x}, [1, 2]]
        return fingerprint(islands.Choice(options).meaning, containers=False)

    assert meaning(1) == meaning(1) != meaning(2)


def test_a_comparison_pools_neither_spaces_nor_releases():
    for name, seed in (("first", 1), ("old", 2)):
        assert cli(*RUN, f"seed={seed}", f"output=study/{name}") == 0
    old = json.loads(Path("study/old/run.json").read_bytes())
    old["versions"]["islands"], old["digests"] = "0.1.0", {"objective": old["digests"]["objective"]}
    Path("study/old/run.json").write_text(json.dumps(old))
    edit("[1, 20, 300]", "[7, 20, 300]")
    assert cli(*RUN, "output=study/other") == cli("compare", "study") == 0
    summary = pd.read_csv("study/comparison/summary.csv")
    assert summary.groupby("problem")["configuration"].apply(sorted).tolist() == [
        ["islands.version=0.1", "islands.version=0.3"],
        ["islands.version=0.3"],
    ]


def test_a_counter_on_a_class_is_no_change(run):
    class Calls:
        count = 0

    @islands.objective(islands.Real(0, 1))
    def cost(x):
        Calls.count += 1
        return x

    first = run(cost, stop={"evaluations": 50})
    assert islands.resume(first.folder, cost, stop={"evaluations": 80}).evaluations == 80
    assert Calls.count == 81  # with the check of the saved best


@pytest.mark.filterwarnings("ignore:Numba cannot compile")
def test_trying_an_operator_out_is_no_change():
    assert cli(*RUN, "algorithm.mutation=my.py:nudge", "output=out") == 0
    assert cli("resume", "out", "stop.evaluations=200") == 0


@pytest.mark.parametrize("value", ["inf", "'https://host.example/pkg@1.2/d.csv?design=a'"])
def test_awkward_parameters_are_saved_as_they_are(value):
    assert cli(*RUN, f"problem.params.a={value}", "output=out") == 0
    assert cli("resume", "out", "stop.evaluations=200") == 0


def test_a_sweeps_parameters_may_come_in_any_order():
    assert cli("-m", *RUN, "problem.params.b=2", "problem.params.a=3", "output=study") == 0
    assert cli("resume", "study", "stop.evaluations=200") == 0
    assert result_in(jobs()[0])["evaluations"] == 200


def test_a_sweep_never_mixes_two_objectives_and_a_refusal_harms_nothing(capsys):
    sweep = ["-m", *RUN, "seed=1,2,3", "output=study"]
    assert cli(*sweep) == 0
    shutil.rmtree(jobs()[0])
    edit("+ v[", "+ 1000 + v[")
    assert cli("resume", "study") == cli(*sweep) == 2
    assert capsys.readouterr().err.count("problem.source has changed") == 2
    edit("", "")
    assert cli("resume", "study") == 0
    assert [result_in(folder)["best"] < 1000 for folder in jobs()] == [True] * 3


def test_an_interrupted_extension_reaches_every_job(monkeypatch):
    assert cli("-m", *RUN, "seed=1,2,3", "output=study") == 0
    work = Runner._work

    def work_then_stop(runner, *args):
        work(runner, *args)
        runner.interrupt.number = 2

    with monkeypatch.context() as patch:
        patch.setattr(Runner, "_work", work_then_stop)
        assert cli("resume", "study", "stop.evaluations=300") == 130
    assert cli("resume", "study") == 0
    assert [result_in(folder)["evaluations"] for folder in jobs()] == [300] * 3
    assert json.loads(Path("study/sweep.json").read_bytes())["extension"] == {}


def write_project(folder, module, offset):
    Path(folder).mkdir()
    Path(folder, f"{module}.py").write_text(f"OFFSET = {offset}\n")
    Path(folder, "own.py").write_text(
        f"import islands\n@islands.objective(islands.Binary(1))\ndef cost(x):\n    import {module}\n"
        f"    return {module}.OFFSET\n"
    )


def test_two_neighbours_of_one_name_are_refused(capsys):
    write_project("a", "twin", 1)
    write_project("b", "twin", 2000)
    assert cli("-m", "problem=custom", "problem.source=a/own.py:cost,b/own.py:cost", *QUICK) == 2
    assert "Rename one" in capsys.readouterr().err


def test_workers_leave_no_copy_of_a_neighbour():
    write_project("a", "never_left", 17)
    done = command("problem=custom", "problem.source=a/own.py:cost", "tracking=none", "pictures=false", "output=out")
    assert done.returncode == 0
    assert result_in("out")["best"] == 17
    for depth in ("*", "ray/*/*"):
        assert not list(Path(tempfile.gettempdir()).glob(f"{depth}/never_left.py"))
