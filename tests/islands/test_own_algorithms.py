"""An algorithm from the user's own file."""

import numpy as np
import pytest
from helpers import QUICK, ROOT, cli, outcome, result_in

import islands

SWARM = [
    "problem=function",
    "problem.name=sphere",
    "problem.dimensions=5",
    f"algorithm={ROOT}/examples/swarm.py:Swarm",
    "algorithm.particles=10",
    "islands=3",
    "horizon=6000",
    "pictures=false",
    "tracking=none",
]


def test_it_gets_migration_checkpoints_and_workers():
    assert cli(*SWARM, "cluster=inline", "stop.evaluations=6000", "output=whole") == 0
    assert result_in("whole")["best"] < 1e-6
    assert islands.load("whole").history["exchange/migrants_accepted"].sum() > 0
    assert cli(*SWARM, "cluster=inline", "stop.epochs=3", "output=parts") == 0
    assert cli("resume", "parts", "cluster=local", "stop.epochs=null", "stop.evaluations=6000") == 0
    assert outcome("parts") == outcome("whole")


def test_it_can_share_an_archipelago_and_search_any_space(run):
    class Guesses:
        def __init__(self, sample):
            self.sample = sample

        def ask(self):
            return self.sample(8)

        def tell(self, genes, energies):
            assert energies.tolist() == [np.abs(row - np.arange(4)).sum() for row in genes]

    disorder = islands.objective(islands.Permutation(4))(lambda x: np.abs(x - np.arange(4)).sum())
    assert run(disorder, algorithm=Guesses, stop={"evaluations": 500}).best == 0
    assert run(disorder, algorithm={"groups": [{"name": Guesses}, {"name": "ga"}]}, stop={"epochs": 3}).best == 0


@pytest.mark.parametrize(
    ("body", "setting", "message"),
    [
        ("def ask(self): return [[1, 2]]\n    def tell(self, x, f): pass", "seed=0", "row of 30 numbers"),
        ("def ask(self): return 1 / 0\n    def tell(self, x, f): pass", "seed=0", "ZeroDivisionError"),
        ("def ask(self): pass", "seed=0", "ask and tell"),
        ("def ask(self): pass\n    def tell(self, x, f): pass", "algorithm.size=3", "algorithm.size"),
    ],
)
def test_its_mistakes_are_named_before_a_run(tmp_path, capsys, body, setting, message):
    (tmp_path / "my.py").write_text(f"class Mine:\n    {body}\n")
    assert cli("problem=function", "algorithm=my.py:Mine", setting, *QUICK, "output=out") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
