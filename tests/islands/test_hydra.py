"""Hydra's habits work, or are refused by name."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from helpers import QUICK, cli, result_in

from islands.config.keys import KEYS
from islands.config.schema import Config, Section
from islands.methods.registry import METHODS
from islands.operators.runtime.parts import parameters
from islands.problems.registry import PROBLEMS

RUN = ["problem=onemax", "stop.epochs=1", *QUICK]


def test_hydras_keys_name_the_folders():
    assert cli(*RUN, "seed=4", "hydra.run.dir=runs/${now:%Y}/${hydra.job.name}_${seed}") == 0
    assert result_in(f"runs/{time.strftime('%Y')}/islands_4")["seed"] == 4
    assert cli(*RUN, "output=${hydra:runtime.cwd}/${hydra:runtime.choices.problem}") == 0
    assert result_in("onemax")
    assert cli(*RUN, "hydra.mode=MULTIRUN", "seed=1,2", "hydra.sweep.dir=many/${now:%H-%M-%S-%f}") == 0
    assert len(list(Path("many").glob("*/*/result.json"))) == 2 * len(list(Path("many").iterdir())) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-m", "hydra/launcher=submitit_slurm"], "cluster=slurm"),
        (["-m", "hydra.launcher.n_jobs=4"], "hydra.launcher.n_jobs is not supported"),
        (["-m", "hydra.sweep.subdir=x"], "hydra.sweep.subdir is not supported"),
        (["-m", "hydra.run.dir=x"], "no effect on a sweep"),
        (["hydra.sweep.dir=x"], "no effect on a single run"),
        (["hydra.job.chdir=true"], "workdir"),
        (["hydra.run.dir=x", "output=y"], "both name the folder"),
        (["output=${hydra:job.num}"], "job.num} is not supported"),
        (["-cp", "mine", "-cn", "moved"], "hydra.job.chdir is not supported"),
        (["average.seed=[1,2]"], "add -m"),
        (["cluster.nodes=2"], "no effect with cluster=inline"),
    ],
)
def test_the_rest_is_refused_by_name(capsys, words, message):
    Path("mine").mkdir()
    Path("mine/moved.yaml").write_text("defaults: [config, _self_]\nhydra: {job: {chdir: true}}")
    assert cli(*RUN, *words) == 2
    assert message in capsys.readouterr().err
    assert os.listdir() == ["mine"]


def test_cfg_info_and_completion(capsys, monkeypatch):
    def printed(*words):
        assert cli(*words) == 0
        return capsys.readouterr().out

    assert printed("--cfg", "job", "--resolve", *RUN) == printed("--cfg", *RUN) == printed(*RUN, "-c")
    assert yaml.safe_load(printed("--cfg", "job", "-p", "stop", *RUN)) == {"epochs": 1}
    assert yaml.safe_load(printed("--cfg", "hydra", *RUN))["hydra"]["runtime"]["choices"]["problem"] == "onemax"
    assert "problem: onemax" in printed("--info", "defaults", *RUN)
    assert "pkg://islands.conf" in printed("--info", *RUN)
    assert "query=bash" in printed("-sc", "install=bash")
    for line, offered in (("islands stop.ev", "stop.evaluations=\n"), ("islands seed=1 algorithm=cm", "cmaes\n")):
        monkeypatch.setenv("COMP_LINE", line)
        assert printed("-sc", "query=bash", "islands", "cm", "=") == offered
    assert "first step size" in printed("keys", "cmaes")


def test_every_key_is_explained():
    def keys_of(section, prefix=""):
        for name, field in section.model_fields.items():
            is_section = isinstance(field.annotation, type) and issubclass(field.annotation, Section)
            yield from keys_of(field.annotation, f"{prefix}{name}.") if is_section else [prefix + name]

    known = {*keys_of(Config), *(f"problem.{key}" for entry in PROBLEMS.values() for key in parameters(entry.load()))}
    known |= {
        f"algorithm.{key}"
        for method in METHODS.values()
        for key in method.Settings.model_fields
        if key not in Config.model_fields
    }
    assert known == {key for key in KEYS if key.count(".") < 2} - {"average"}


def test_a_sweeper_tunes_on_the_mean_over_seeds_and_instances():
    words = ["problem=maxcut", "problem.nodes=30", "algorithm=ga", "stop.evaluations=60", *QUICK, "output=tuned"]
    sweeper = [
        "hydra/sweeper=optuna",
        "hydra.sweeper.n_trials=3",
        "hydra.sweeper.n_jobs=1",
        "hydra.sweeper.sampler.seed=1",
    ]
    assert (
        cli(
            "-m",
            *words,
            *sweeper,
            "algorithm.population=range(4,40)",
            "average.seed=[1,2]",
            "average.problem.instance=[5,6]",
        )
        == 0
    )
    by_size = {}
    for config in Path("tuned").glob("*/config.yaml"):
        by_size.setdefault(yaml.safe_load(config.read_text())["algorithm"]["population"], []).append(
            result_in(config.parent)["best"]
        )
    assert set(map(len, by_size.values())) == {4}
    verdict = yaml.safe_load(Path("tuned/optimization_results.yaml").read_text())
    assert verdict["best_value"] == max(sum(values) / 4 for values in by_size.values())


def test_a_mistake_is_found_before_a_job_is_queued(capsys):
    assert cli("-m", "cluster=slurm", "algorithm=ga", "algorithm.population=10,-1", "output=out") == 2
    assert "population" in capsys.readouterr().err
    assert not Path("out").exists()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_the_embedded_ray_keeps_to_the_cpus_that_it_is_allowed():
    program = """
import os, islands, ray
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
islands.optimize("onemax", tracking="none", pictures=False, stop={"epochs": 1})
print(ray.cluster_resources()["CPU"])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split()[-1] == "1.0"
