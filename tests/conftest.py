import itertools
import os

import pytest
from hypothesis import settings

import islands

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="", RAY_USAGE_STATS_ENABLED="0")
for inherited in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(inherited, None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    """`optimize`, by default inline, untracked and without pictures."""
    numbers = itertools.count()

    def optimize(objective, **settings):
        quick = {"cluster": "inline", "tracking": "none", "pictures": False, "output": tmp_path / f"run{next(numbers)}"}
        return islands.optimize(objective, **quick | settings)

    return optimize


@pytest.fixture(params=["ga", "annealing", "tempering", "hybrid"])
def algorithm(request):
    return request.param
