"""Users' own operators, mixed archipelagos, migration and adaptive rates."""

import runpy

import numpy as np
import pytest
from helpers import QUICK, ROOT, cli, outcome, plan_for, result_in

import islands
from islands.driver.island_set import LocalIslands, Slice
from islands.methods.messages import EpochStart, Solution
from islands.operators import topology
from islands.operators.runtime.streams import stream

PARTS = """
import islands

def blend(first, second, rng, weight=0.5):
    for gene in range(len(first)):
        first[gene] = weight * first[gene] + (1 - weight) * second[gene]

def shrink(x, rng):
    x[islands.below(rng, len(x))] *= 0.5

def best_only(energies, pool, rng):
    pool[:] = energies.argmin()

def sudden(n, length, hot, cold):
    return 1 / (hot if n < length / 2 else cold)

def chain(count, rng):
    return [(island + 1, island) for island in range(count - 1)]

class Halve:
    def __init__(self, factor=0.9):
        self.factor = factor

    def __call__(self, x, rng):
        x *= self.factor
"""


@pytest.mark.filterwarnings("error:Numba cannot compile")
@pytest.mark.parametrize(
    "choice",
    [
        [
            "algorithm.crossover=my.py:blend",
            "algorithm.crossover.weight=0.3",
            "algorithm.mutation=my.py:shrink",
            "algorithm.selection=my.py:best_only",
            "migration.topology=my.py:chain",
        ],
        ["algorithm.mutation=my.py:Halve", "algorithm.mutation.factor=0.5"],
        ["algorithm=annealing", "algorithm.moves=my.py:shrink", "algorithm.schedule=my.py:sudden"],
        ["algorithm=annealing", "algorithm.moves=my.py:Halve"],
    ],
)
def test_parts_come_from_the_users_file(tmp_path, choice):
    (tmp_path / "my.py").write_text(PARTS)
    problem = ["problem=function", "problem.name=sphere", "problem.dimensions=5"]
    assert cli(*problem, *choice, "stop.evaluations=20000", *QUICK, "output=out") == 0
    assert result_in("out")["best"] < 1e-20
    for index, word in enumerate(choice):  # each of them must make a difference
        if "my.py" in word and not any(other.startswith(word.partition("=")[0] + ".") for other in choice):
            assert (
                cli(
                    *problem, *choice[:index], *choice[index + 1 :], "stop.evaluations=20000", *QUICK, f"output={index}"
                )
                == 0
            )
            assert outcome(str(index)) != outcome("out")


def test_a_part_that_numba_cannot_compile_runs_as_python(run):
    log = []

    def noting(x, rng):
        log.append(x.sum())
        x[islands.below(rng, len(x))] = 1

    with pytest.warns(UserWarning, match="cannot compile noting"):
        assert run("onemax", algorithm={"mutation": noting}).best == 100
    assert log


def test_the_checks_catch_wrong_operators():
    objective = islands.objective(islands.Permutation(6))(lambda x: x[0])

    def apply(walker, step):
        walker.x[[0, step]] = walker.x[[step, 0]]

    def duplicate(x, rng):
        x[0] = x[1]

    islands.check_move(objective, islands.Move(lambda walker: (walker.x[3] - walker.x[0], 3), apply))
    with pytest.raises(AssertionError, match="recount"):
        islands.check_move(objective, islands.Move(lambda walker: (walker.x[0] - walker.x[3], 3), apply))
    with pytest.raises(AssertionError, match="outside the space"):
        islands.check_mutation(objective, duplicate)
    with pytest.raises(AssertionError, match="in place"):
        islands.check_crossover(objective, lambda first, second, rng: second)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("knapsack", "worth 933"),
        ("model_fit", "'decay': 'power'"),
        ("colouring", "0 clashes"),
        ("external_program", "sags 10.0 mm"),
        ("ask_and_tell", "'ethanol'"),
        ("two_objectives", "weighs 13 kg"),
        ("fit_and_sample", "mixed: True"),
        ("swarm", "[1.5 1.5 1.5 1.5 1.5 1.5 1.5 1.5 1.5 1.5]"),
    ],
)
def test_the_examples_run(name, expected, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out


def test_topologies():
    rng = stream(0)
    assert topology.ring(3, rng) == [(0, 1), (1, 2), (2, 0)]
    assert set(topology.star(3, rng)) == {(0, 1), (1, 0), (0, 2), (2, 0)}
    assert {target for source, target in topology.torus(12, rng) if source == 0} == {1, 3, 4, 8}
    assert [sorted(ends) for ends in zip(*topology.random(5, rng), strict=True)] == [list(range(5))] * 2


@pytest.mark.parametrize(
    ("replace", "energy", "lost"),
    [("worst", 1e9, -1), ("if_better", 1e9, None), ("if_better", 0, -1), ("emigrants", 1e9, 0)],
)
def test_whom_an_immigrant_replaces(replace, energy, lost):
    local = LocalIslands(plan_for("problem=function", "algorithm.population=6", f"migration.replace={replace}"))
    report = local.advance(Slice({0: EpochStart(0, emigrants=1)}, [99, 99], -np.inf, (0, 0), 99)).reports[0]
    expected = sorted(local.islands[0].strategy.generation.energies)
    assert report.emigrants[0].energy == expected[0]
    local.islands[0].begin(EpochStart(1, immigrants=[Solution(np.zeros(30), energy, 0)]))
    if lost is not None:
        expected[lost] = energy
    assert sorted(local.islands[0].strategy.generation.energies) == sorted(expected)


def test_migrants_follow_the_users_edges_at_the_interval(run):
    migration = {"topology": [(0, 1)], "interval": 3, "size": 2, "replace": "worst"}
    history = run("function", islands=3, migration=migration, epoch=2, stop={"epochs": 7}).history
    assert history["exchange/migrants_accepted"].tolist() == [0, 0, 0, 0, 2, 0, 0, 2]


def test_a_hybrid_trades_between_populations_and_the_cold_replica(run):
    groups = [{"name": "ga", "population": 10, "islands": 1}, {"name": "tempering", "islands": 3}]
    history = run("function", algorithm={"groups": groups}, epoch=10, stop={"epochs": 20}).history
    assert history["exchange/migrants_accepted"].sum() > 5
    assert {"rates/group_0/crossover/differential/success", "schedule/group_1/rung_2"} <= set(history)
    leaders = history.filter(like="islands/best_").tail(1).to_numpy()[0]
    assert abs(leaders[0] - leaders[1:].min()) < 0.5 * history["best"].iloc[0] / 10


def test_shares_follow_success_above_a_floor(run):
    def ruin(x, rng):
        x[:] = 0

    method = {"mutation": {"name": ["flip", ruin]}, "crossover": "none", "population": 50}
    history = run("onemax", problem={"dimensions": 2000}, algorithm=method, epoch=20, stop={"epochs": 5}).history
    assert 0.07 < history["rates/mutation/ruin/use"].iloc[-1] < 0.14
    assert history["rates/mutation/ruin/success"].iloc[-1] == 0


def test_rates_follow_a_schedule(run):
    method = {
        "mutation": {"rate": 0.1, "final_rate": 0.001, "decay": "geometric"},
        "crossover": {"probability": 1, "final_probability": 0},
    }
    history = run(
        "onemax", problem={"dimensions": 2000}, algorithm=method, epoch=5, stop={"evaluations": 20_000}
    ).history
    progress = history["evaluations"] / 20_000
    assert np.log10(history["schedule/mutation_rate"]).tolist() == pytest.approx((-1 - 2 * progress).tolist(), abs=0.05)
    assert history["schedule/crossover_probability"].tolist() == pytest.approx((1 - progress).tolist(), abs=0.03)


@pytest.mark.parametrize("migration", ["ring", "none"])
def test_a_converged_population_restarts_while_budget_remains(run, migration):
    settings = {
        "problem": {"name": "trap", "dimensions": 60},
        "algorithm": {"population": 10, "stall": 5},
        "epoch": 5,
        "migration": migration,
    }
    assert run("function", **settings).stopped_by == "converged"
    result = run("function", stop={"evaluations": 5000}, **settings)
    assert (result.evaluations, result.stopped_by) == (5000, "evaluations")
    assert result.history["rates/restarts"].iloc[-1] > 3


def test_cooling_repeats_in_cycles_that_double(run):
    history = run("maxcut", islands=1, horizon=400 * 20 + 1, epoch=1, stop={"epochs": 100}).history
    reheated = history["epoch"][history["schedule/temperature"].diff() > 0]
    assert reheated.tolist() == [21, 61]


def test_patience_and_its_tolerance(run):
    def ended(tolerance):
        return run("function", epoch=1, stop={"patience": 10, "tolerance": tolerance})

    assert (ended(1e9).epochs, ended(1e9).stopped_by) == (10, "patience")
    assert ended(0).epochs > 10


def test_256_islands(run):
    result = run("function", islands=256, migration="torus", epoch=2, stop={"epochs": 3}, cluster="local")
    assert (result.epochs, result.history["exchange/migrants_accepted"].max() > 100) == (3, True)
