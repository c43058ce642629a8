"""Settings, messages and files, as the command's user meets them."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import COMMAND, QUICK, ROOT, cli, result_in
from PIL import Image

MISTAKES = [
    ("algorithm.populaton=3", "no setting algorithm.populaton. Did you mean population?"),
    ("stop.second=3", "Did you mean seconds?"),
    ("problem.pth=x", "Did you mean path?"),
    ("algorithm=anealing", "Did you mean annealing?"),
    ("algorithm.population=0", "algorithm.population=0"),
    ("algorithm.crossover.probability=1.5", "algorithm.crossover.probability=1.5"),
    ("algorithm/selection=tournament algorithm.selection.size=0", "algorithm.selection.size=0"),
    ("algorithm/selection=roulette algorithm.selection.size=2", "algorithm.selection.size has no effect"),
    ("stop.seconds=soon", "stop.seconds='soon'"),
    ("stop=5", "stop=5"),
    ("seed=-1", "seed=-1"),
    ("seed=1,2", "Add -m"),
    ("berlin52.tsp", "Write key=value"),
    ("problem.path=nowhere.tsp", "problem.path: there is no file"),
    ("algorithm/crossover=sbx", "sbx does not fit a permutation space"),
    ("algorithm=annealing algorithm.population=5", "algorithm.population has no effect with algorithm=annealing"),
    ("algorithm=ga algorithm/schedule=linear", "algorithm.schedule.name has no effect"),
    ("algorithm=annealing migration.size=1", "migration.size has no effect"),
    ("algorithm=annealing algorithm.schedule.p=0.99 algorithm.cold=1", "algorithm.cold has no effect"),
    ("algorithm=annealing algorithm.hot=1 algorithm.cold=2", "must not be below"),
    ("algorithm=tempering islands=3 algorithm.ladder.temperatures=[1,2]", "must list 3"),
    ("algorithm/mutation=swap algorithm.mutation.rate=0.1", "algorithm.mutation.rate has no effect"),
    ("algorithm.elites=9 algorithm.population=9", "must be less than"),
    ("migration.topology=[[0,7]]", "names island 7"),
    ("cluster=inline cluster.workers=2", "cluster.workers has no effect"),
    ("tracking=none tracking.experiment=x", "tracking.experiment has no effect"),
    ("stop.gap=0.01", "needs problem.optimum"),
    ("problem.timeout=1", "problem.timeout has no effect"),
    ("algorithm.polish=true", "algorithm.polish has no effect"),
    ("problem=custom", "needs problem.source"),
    ("problem=custom problem.source=my.py:cost", "there is no file"),
    ("problem=function problem.name=rastrigen", "Did you mean rastrigin?"),
    ("hydra.verbose=true", "hydra.verbose is not supported"),
    ("comapre study", "Did you mean compare?"),
    ("run seed=1", "A run takes settings alone"),
    ("--seed 1", "write seed=VALUE"),
    ("compare study --targt 3", "See islands compare --help"),
    ("seconds=3", "Did you mean stop.seconds?"),
    ("stop.evaluations=10,000", "write stop.evaluations=10000"),
    ("problem=rastrigin", "problem=function problem.name=rastrigin"),
    ("problem.source=my.py:cost", "It belongs to problem=custom"),
    (f"problem.path={ROOT}/docs/images/mlflow.png", "Is it for problem=image?"),
    ("tracking.uri=127.0.0.1:5000", "Write http://127.0.0.1:5000"),
    ("-m hydra/sweeper=ax", "hydra-ax-sweeper"),
    ("problem=image problem.size=2100 algorithm=tempering algorithm.replicas=1024", "limit of 4 GiB"),
    ("-m seed=1,2 algorithm.population=5,0", "In the job"),
    ("-m algorithm=annealing,tempering algorithm.population=5", "algorithm.population has no effect"),
]


@pytest.mark.parametrize(("words", "message"), MISTAKES)
def test_a_mistake_gives_one_message_and_starts_nothing(capsys, tmp_path, words, message):
    assert cli(*words.split()) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "problem", ["tsp", "image problem.size=24", "features", "function", "maxcut", "function problem.bits=8"]
)
def test_every_problem_runs_under_every_algorithm(capsys, problem, algorithm):
    pictured = algorithm == "hybrid"
    words = [
        *f"problem={problem}".split(),
        f"algorithm={algorithm}",
        "stop.epochs=4",
        "epoch=4",
        *QUICK,
        f"pictures={pictured}",
    ]
    assert cli(*words, "output=out") == 0
    result = result_in("out")
    assert (result["format"], result["seed"], result["mlflow"]) == (1, 0, None)
    assert result["stopped_by"] in ("epochs", "converged")
    assert 0 < result["seconds"]["search"] < result["seconds"]["total"]
    assert f"{result['best']:.10g}" in capsys.readouterr().out
    for name in ("solution.png", "convergence.png") * pictured:
        pixels = np.asarray(Image.open(Path("out", name)).convert("RGB"), int)
        middle = pixels[len(pixels) // 8 : -len(pixels) // 8, pixels.shape[1] // 6 : -pixels.shape[1] // 12]
        # Empty axes are white in the middle, apart from a pale grid.
        assert (middle.min(axis=2) < 150).sum() > 100


def resolved(capsys, *words):
    assert cli("--cfg", *words) == 0
    return yaml.safe_load(capsys.readouterr().out)


OPTIONS = sorted(str(path.relative_to(ROOT / "conf").with_suffix("")) for path in (ROOT / "conf").glob("*/**/*.yaml"))


@pytest.mark.parametrize("option", OPTIONS)
def test_every_config_file_resolves_to_a_config_that_resolves_to_itself(capsys, tmp_path, option):
    group, _, name = option.rpartition("/")
    context = {
        "algorithm/schedule": "algorithm=annealing",
        "algorithm/ladder": "algorithm=tempering",
        "archipelago": "problem=onemax",
    }.get(group, "")
    if name in ("sbx", "differential", "polynomial", "gaussian", "one_point", "k_point", "uniform", "flip"):
        context = "problem=onemax" if name == "flip" else "problem=function"
    context += {
        **dict.fromkeys(("cmaes", "local", "surrogate"), " problem=function"),
        "sampling": " problem=image",
        "explicit": " algorithm.ladder.temperatures=[1,2]",
        "custom": f" problem.source={ROOT}/examples/knapsack.py:worth",
    }.get(name, "")
    config = resolved(capsys, f"{group}={name}", *context.split())
    (tmp_path / "again.yaml").write_text(yaml.safe_dump(config))
    assert resolved(capsys, "-cd", tmp_path, "-cn", "again") == config


def test_the_defaults_of_the_textbook_operators(capsys):
    method = resolved(capsys, "algorithm/crossover=order")["algorithm"]
    assert (method["elites"], method["local_search"], method["selection"]["name"]) == (2, "lin_kernighan", "tournament")
    ladder = resolved(capsys, "algorithm=tempering", "islands=16")
    assert (ladder["islands"], ladder["algorithm"]["replicas"], ladder["algorithm"]["ladder"]["name"]) == (
        16,
        1,
        "adaptive",
    )


@pytest.mark.parametrize("preset", ["textbook_ga", "classic_tsp_ga", "logarithmic_annealing", "geometric_annealing"])
def test_the_presets_make_progress(run, preset):
    history = run(None, experiment=preset, stop={"evaluations": 20_000}).history["best"]
    assert abs(history.iloc[-1] - history.iloc[0]) > 0.2 * history.iloc[0]


def test_a_users_config_wins_over_a_built_in_one_of_its_name(capsys, tmp_path):
    (tmp_path / "algorithm").mkdir()
    (tmp_path / "algorithm" / "ga.yaml").write_text("name: ga\npopulation: 33\n")
    assert resolved(capsys, "-cd", tmp_path, "algorithm=ga")["algorithm"]["population"] == 33


def test_a_folder_that_holds_a_run_or_a_users_file_is_never_overwritten(capsys):
    assert cli("problem=onemax", *QUICK, "output=out") == 0
    before = result_in("out")
    assert cli("problem=onemax", "seed=1", *QUICK, "output=out") == 2
    assert "islands resume out" in capsys.readouterr().err
    assert result_in("out") == before
    Path("config.yaml").write_text("mine")
    assert cli(*QUICK, "output=.") == 2
    assert Path("config.yaml").read_text() == "mine"


def test_names_stay_text_everywhere(capsys):
    names = ["=1+1", "[red]", r"$\x$", "\x1b[31m", "東京"]
    Path("städte (1).csv").write_text("name,x,y\n" + "".join(f"{name},{i},{i * i}\n" for i, name in enumerate(names)))
    assert cli("problem.path=städte (1).csv", "cluster=inline", "tracking=none", "output=out") == 0
    shown = capsys.readouterr().out
    assert "[red]" in shown
    assert "\x1b" not in shown
    assert sorted(result_in("out")["solution"]) == sorted(names)
    assert "1,'=1+1" in Path("out/solution.csv").read_text()


def test_a_terminal_gets_a_live_display():
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, "problem=maxcut", "stop.seconds=1", *QUICK],
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError):  # how a terminal's end shows
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0
    assert shown.count(b"evaluations \xc2\xb7") > 1
    assert b"\x1b[2K" in shown
