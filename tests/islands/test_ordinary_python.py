"""What people do in Python without a second thought."""

import gc
import subprocess
import sys
import types
import weakref
from collections import deque
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cli, command, outcome, result_in
from omegaconf import OmegaConf
from scipy import optimize

import islands
from islands import Integer, Real, below

BUDGET = {"evaluations": 400}
pytestmark = pytest.mark.filterwarnings("ignore:Numba cannot compile")


@islands.objective(Real(-5, 5, size=2))
def bowl(x, centre=1.0, extra=None):
    return ((x - centre) ** 2).sum()


def python(source, *arguments, **options):
    Path("program.py").write_text(source)
    done = subprocess.run(
        [sys.executable, "program.py", *arguments], capture_output=True, text=True, timeout=200, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("key", ["problem", "params", "algorithm", "migration", "checkpoint"])
@pytest.mark.parametrize("empty", [{}, None, OmegaConf.create({})])
def test_an_empty_section_changes_nothing(run, key, empty):
    assert run(bowl, stop=BUDGET, **{key: empty}).best == run(bowl, stop=BUDGET).best


def test_no_other_problem_is_solved_in_silence(run):
    assert len(run("onemax", problem={}, stop=BUDGET).solution) == 100
    assert run(bowl, problem={"kind": None, "source": None}, stop=BUDGET).best < 1
    for word in ("problem={}", "~problem", "problem.kind=null"):
        assert cli("problem=onemax", word, "stop.evaluations=9", *QUICK, f"output=out{len(word)}") == 0
        assert len(result_in(f"out{len(word)}")["solution"]) == 100
    for objective, problem in ((bowl, "tsp"), ("maxcut", "tsp"), ("maxcut", {"kind": "tsp"})):
        with pytest.raises(islands.InputError, match="contradicts"):
            run(objective, problem=problem)
    first = run(bowl, stop=BUDGET)
    assert islands.resume(first.folder, bowl, stop={}, problem=None).evaluations == 400


@pytest.mark.parametrize("mapping", [OmegaConf.create, types.MappingProxyType])
def test_any_mapping_is_a_section(run, mapping):
    settings = {"stop": BUDGET, "params": {"centre": 2.0, "extra": {"a": [], "b": {}}}, "algorithm": {"population": 9}}
    result = run(bowl, **{key: mapping(value) for key, value in settings.items()})
    assert outcome(result.folder) == outcome(run(bowl, **settings).folder)
    assert islands.resume(result.folder, bowl).best == result.best


@pytest.mark.parametrize("wrap", [lambda v: (v,), lambda v: [v], lambda v: np.array([[v]]), lambda v: pd.Series([v])])
def test_one_element_is_a_number(run, wrap):
    assert run(islands.objective(bowl.space)(lambda x: wrap(bowl(x))), stop=BUDGET).best == run(bowl, stop=BUDGET).best


def test_one_element_is_a_number_when_compiled_or_in_a_batch(run):
    for function, options in [
        (lambda x: (abs(x[0]),), {"compiled": True}),
        (lambda x: np.abs(x[:1]), {"compiled": True}),
        (lambda x: (abs(x[:, 0]),), {"batch": True}),
    ]:
        result = run(islands.objective(bowl.space, **options)(function), stop=BUDGET)
        assert result.best == abs(result.solution[0]) < 0.1
    with pytest.raises(islands.ObjectiveError, match="one number"):
        run(islands.objective(bowl.space, compiled=True)(lambda x: x), stop=BUDGET)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_constraint_gets_the_objectives_default(run, compiled):
    objective = islands.objective(Real(0, 9, size=1), constraints=lambda x, least: least - x[0], compiled=compiled)
    assert run(objective(lambda x, least=4.0: x[0]), stop={"evaluations": 2000}).best == pytest.approx(4, abs=1e-3)


@pytest.mark.parametrize("style", [{}, {"batch": True}, {"compiled": True}])
@pytest.mark.parametrize(
    "constraints",
    [
        optimize.LinearConstraint([[1, 1]], 2, np.inf),
        [optimize.NonlinearConstraint(lambda x: x[0] * x[1], 1, 5), optimize.Bounds(0, 4)],
        {"type": "ineq", "fun": lambda x, least: x.sum() - least, "args": (2,)},
    ],
)
def test_scipys_constraints(run, constraints, style):
    objective = islands.objective(bowl.space, constraints=constraints, **style)(lambda x: (x * x).sum(axis=-1))
    result = run(objective, stop={"evaluations": 6000})
    assert result.feasible
    assert 2 <= result.best < 2.02


def test_a_changed_scipy_constraint_is_refused(run):
    def make(least):
        return islands.objective(bowl.space, constraints=optimize.LinearConstraint([[1, 1]], least))(bowl.function)

    with pytest.raises(islands.InputError, match="has changed"):
        islands.resume(run(make(-9), stop=BUDGET).folder, make(-8))


@pytest.mark.parametrize("compiled", [False, True])
def test_logarithmic_integers_and_steps(run, algorithm, compiled):
    space = {"width": Integer(1, 4096, log=True), "share": Real(0, 1, step=0.1), "depth": Integer(2, 11, step=3)}
    objective = islands.objective(space, compiled=compiled)(
        lambda x: abs(np.log(x["width"] / 7)) + abs(x["share"] - 0.3) + abs(x["depth"] - 8)
    )
    result = run(objective, algorithm=algorithm, stop={"evaluations": 3000}, problem={"log_evaluations": True})
    assert (result.solution, result.best) == ({"width": 7, "share": 0.3, "depth": 8}, 0)
    log = pd.read_csv(result.folder / "evaluations.csv")
    assert set(log["share"]) <= {step / 10 for step in range(11)}
    assert (set(log["depth"]), log["width"].dtype) == ({2, 5, 8, 11}, int)


def test_logarithmic_integers_are_spread_over_their_magnitudes_and_scored_once(run):
    seen = []
    objective = islands.objective(Integer(1, 4096, log=True))(lambda x: seen.append(x) or 0)
    run(objective, islands=1, algorithm={"population": 300}, stop={"evaluations": 150})
    assert len(set(seen)) == len(seen) - 1  # the best is scored again
    assert sum(width <= 64 for width in seen) > 30


class Model:
    def __init__(self, centre):
        self.centre, self.calls = centre, 0

    def cost(self, x):
        self.calls += 1
        return ((x - self.centre) ** 2).sum()

    def floor(self, x):
        return self.centre + 1 - x[0]

    @islands.objective(Real(-5, 5, size=2), constraints=floor)
    def decorated(self, x):
        return ((x - self.centre) ** 2).sum()


@pytest.mark.parametrize("cluster", ["inline", "local"])
def test_bound_methods_are_objectives(run, cluster):
    objective = islands.objective(bowl.space)(Model(2.0).cost)
    first = run(objective, stop=BUDGET, cluster=cluster)
    assert islands.resume(first.folder, objective, stop={"evaluations": 3000}).best < 1e-6
    with pytest.raises(islands.InputError, match="has changed"):
        islands.resume(first.folder, islands.objective(bowl.space)(Model(3.0).cost))
    assert run(Model(2.0).decorated, stop={"evaluations": 4000}, cluster=cluster).best == pytest.approx(1, abs=0.01)


class Shrinking:
    def __init__(self, step=1.0):
        self.step, self.taken, self.recent, self.table = step, np.zeros(2), deque(maxlen=3), {"unused": print}

    def __call__(self, x, rng):
        gene = below(rng, 2)
        self.step *= 0.995
        self.taken[gene] += 1
        self.recent.append((gene, np.float32(self.step)))
        x[gene] += self.recent[0][1] * islands.normal(rng) / self.taken[gene] ** 0.1


@pytest.mark.parametrize("role", ["mutation", "moves"])
@pytest.mark.parametrize("operator", [Shrinking, Shrinking(), Shrinking().__call__], ids=["class", "object", "method"])
def test_an_operators_state_is_its_islands_own_and_is_checkpointed(run, role, operator):
    method = {"name": "ga" if role == "mutation" else "annealing", role: operator}
    shared = {"algorithm": method, "horizon": 2000, "epoch": 3}
    part, whole = run(bowl, **shared, stop={"epochs": 4}), run(bowl, **shared, stop={"epochs": 9}, cluster="local")
    islands.resume(part.folder, bowl, **shared, stop={"epochs": 9})
    assert outcome(part.folder) == outcome(whole.folder)


def test_state_that_cannot_be_checkpointed_is_refused(run):
    class Drawing:
        def __init__(self):
            self.generator = np.random.default_rng(0)

        def __call__(self, x, rng):
            x += self.generator.normal(size=2)

    with pytest.raises(islands.InputError, match="`generator`, of the type Generator"):
        run(bowl, algorithm={"mutation": Drawing}, stop=BUDGET)


def test_a_resume_takes_the_arguments_that_the_run_was_given(run):
    def nudge(x, rng):
        x[below(rng, 2)] += islands.normal(rng)

    given = {"algorithm": {"name": "hybrid", "mutation": nudge, "population": 8}, "seed": 3, "start": [0, 0]}
    given |= {"params": {"centre": 2}, "islands": 3, "output": "out", "migration": "ring"}
    run(bowl, **given, stop=BUDGET)
    assert islands.resume("out", bowl, **given, stop={"evaluations": 500}).evaluations == 500
    with pytest.raises(islands.InputError, match=r"Cannot resume with algorithm\.population"):
        islands.resume("out", bowl, **given | {"algorithm": given["algorithm"] | {"population": 9}})


IMPORTS_BELOW = """
import sys, islands
from islands import below

def nudge(x, rng):
    x[below(rng, 2)] *= 0.5

cost = islands.objective(islands.Real(-5, 5, size=2))(lambda x: abs(x).sum())
if sys.argv[1] == "start":
    quick = dict(cluster="inline", tracking="none", output="out", pictures=False)
    islands.optimize(cost, algorithm={"mutation": nudge}, stop={"epochs": 2}, **quick)
else:
    islands.check_mutation(cost, nudge)
    islands.resume("out", cost, algorithm={"mutation": nudge}, stop={"epochs": 4})
"""


def test_using_our_own_functions_is_no_change():
    python(IMPORTS_BELOW, "start")
    python(IMPORTS_BELOW, "resume")
    assert result_in("out")["epochs"] == 4


@pytest.mark.parametrize("compiled", [False, True])
def test_closures_do_not_outlive_their_runs(run, compiled):
    def search(number):
        data = np.full(300_000, float(number))
        run(islands.objective(bowl.space, compiled=compiled)(lambda x: abs(x[0] - data[0])), stop={"evaluations": 30})
        return weakref.ref(data)

    references = [search(number) for number in range(8)]
    gc.collect()
    assert sum(reference() is not None for reference in references) <= 4 * compiled


POOL = """
import concurrent.futures, multiprocessing, sys
import islands

def setup(offset):
    global OFFSET
    OFFSET = offset

def square(value):
    return (value - OFFSET) ** 2

@islands.objective(islands.Real(-5, 5, size=2))
def cost(x, method="fork"):
    with multiprocessing.get_context(method).Pool(3 if method == "fork" else 1, setup, (1,)) as pool:
        with concurrent.futures.ThreadPoolExecutor() as threads:
            return threads.submit(sum, pool.map(square, x)).result()

if __name__ == "__main__":
    for cluster in ("inline", "local"):
        for method, budget in (("fork", 30), ("spawn", 2)):
            settings = dict(cluster=cluster, tracking="none", pictures=False, params={"method": method})
            result = islands.optimize(cost, stop={"evaluations": budget}, **settings)
            assert result.best == sum((result.solution - 1) ** 2)
"""


def test_process_pools_inside_an_objective():
    python(POOL)


@pytest.mark.parametrize(("cluster", "method"), [("inline", "spawn"), ("local", "fork"), ("local", "spawn")])
def test_process_pools_inside_an_objective_from_the_command(cluster, method):
    Path("pooled.py").write_text(POOL)
    words = ["problem=custom", "problem.source=pooled.py:cost", f"problem.params.method={method}", "stop.evaluations=2"]
    done = command(*words, *QUICK, f"cluster={cluster}")
    assert done.returncode == 0, done.stderr


THREADS = """
import threading, islands

cost = islands.objective(islands.Real(-5, 5, size=2))(lambda x: abs(x).sum())
results = {}

def search(seed, **settings):
    result = islands.optimize(cost, seed=seed, stop={"evaluations": 300}, pictures=False, **settings)
    results[seed, bool(settings)] = result

threads = [threading.Thread(target=search, args=(seed,)) for seed in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
search(4)  # the thread that started Ray is gone
for seed in range(5):
    search(seed, cluster="inline", tracking="none")
    assert results[seed, False].best == results[seed, True].best
print(len({results[seed, False].mlflow["run_id"] for seed in range(5)}))
"""


def test_optimize_from_several_threads():
    assert python(THREADS).strip() == "5"


USES_A_PACKAGE = """
import sys
sys.path.insert(0, "site-packages")
import islands, physics
from physics import offset

@islands.objective(islands.Integer(0, 1, size=2), compiled=True)
def cost(x):
    return offset() + physics.offset() + physics.SHIFT + x[0]

result = islands.optimize(cost, stop={"evaluations": 50}, cluster="inline", tracking="none", pictures=False)
print(result.history["best"].min(), result.best, len(result.notes))
"""


def test_compiled_code_follows_an_upgraded_package():
    Path("site-packages").mkdir()
    for value, shift in ((1, 0), (100, 0), (100, 7)):
        source = f"import numba\nSHIFT = {shift}\n@numba.njit\ndef offset():\n    return {value}\n"
        Path("site-packages/physics.py").write_text(source)
        assert python(USES_A_PACKAGE, env={"PYTHONDONTWRITEBYTECODE": "1"}).split() == [
            f"{2 * value + shift}.0"
        ] * 2 + ["0"]


def test_compiled_code_checks_its_indices(run, algorithm):
    import numba

    helper = numba.njit(lambda x, index: x[index])
    for function in (lambda x: x[len(x)], lambda x: helper(x, 2 * (x[0] > 4)) ** 2 - x[0]):
        with pytest.raises(islands.ObjectiveError, match=r"(?s)IndexError.*The input was"):
            run(islands.objective(bowl.space, compiled=True)(function), algorithm=algorithm, stop=BUDGET)
