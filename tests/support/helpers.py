import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from islands.cli import main
from islands.config.compose import default_composer
from islands.planning.plan import make_plan
from islands.usercode.objects import UserObjects

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"
COMMAND = [sys.executable, "-m", "islands"]
QUICK = ["cluster=inline", "tracking=none", "pictures=false"]

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public instances are not in ../shared/data")


def cli(*words):
    """The command, in this process."""
    return main([str(word) for word in words])


def command(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=400, **options)


def spawn(*words, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def plan_for(*overrides, objective=None):
    composer, user_objects = default_composer(), UserObjects()
    groups, values, _ = composer.split(overrides)
    if objective:
        groups["problem"], values["problem.source"] = "custom", user_objects.register(objective)
    plan = make_plan(composer.compose(groups, values), user_objects)
    plan.prepare()
    return plan


def result_in(folder):
    return json.loads(Path(folder, "result.json").read_bytes())


def outcome(folder):
    """All that a seed must fix: the solution, the counts, and the history apart from its clock."""
    result = result_in(folder)
    history = pd.read_csv(Path(folder, "history.csv"), dtype=str).drop(columns="seconds")
    return [result[key] for key in ("best", "solution", "evaluations", "epochs", "nans")], history.to_csv()


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return found


def last_epoch(folder):
    path = Path(folder, "history.csv")
    lines = path.read_text().split("\n")[1:-1] if path.exists() else []
    return int(lines[-1].partition(",")[0]) if lines else -1
