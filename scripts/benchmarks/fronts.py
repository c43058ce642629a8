"""Several objectives, beside pymoo and pygmo."""

import moocore
import numpy as np

import islands

from .harness import figure, rates, timed, versus

# The defaults were tuned on pymoo's other problems, and on osy.
REPORTED = (
    "zdt2",
    "zdt3",
    "zdt6",
    "dtlz1",
    "dtlz4",
    "dtlz7",
    "wfg1",
    "wfg2",
    "wfg6",
    "wfg9",
    "osy",
    "tnk",
    "welded_beam",
    "truss2d",
    "carside",
)


def pymoo_points(problem, budget, seed):
    """All the feasible points that it evaluated."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.algorithms.moo.nsga3 import NSGA3
    from pymoo.optimize import minimize
    from pymoo.util.ref_dirs import get_reference_directions

    seen = []
    method = NSGA2() if problem.n_obj == 2 else NSGA3(get_reference_directions("das-dennis", 3, n_partitions=12))
    minimize(
        problem,
        method,
        ("n_eval", budget),
        seed=seed,
        callback=lambda own: seen.append(own.off.get("F")[own.off.get("feas")]),
    )
    return np.vstack(seen)


def volume_ratio(bench, name, budget, seed):
    from pymoo.problems import get_problem

    problem = get_problem(name, **({"n_var": 12, "n_obj": 2} if name.startswith("wfg") else {}))

    def score(rows):
        values, limits = problem.evaluate(rows, return_values_of=["F", "G"])
        return islands.Score(values, {"g": limits} if problem.n_ieq_constr else {})

    objective = islands.objective(islands.Real(problem.xl, problem.xu), sense=["min"] * problem.n_obj, batch=True)(
        score
    )
    ours = bench.run(objective, seed=seed, stop={"evaluations": budget // 2}).front.to_numpy()[:, : problem.n_obj]
    theirs = pymoo_points(problem, budget, seed)
    both = moocore.filter_dominated(np.vstack([ours, theirs]))
    corner = both.max(axis=0) + 0.1 * np.ptp(both, axis=0)
    return moocore.hypervolume(ours, corner) / max(moocore.hypervolume(theirs, corner), 1e-300)


def hypervolumes(bench, names=REPORTED, budget=10_000):
    ratios = {
        name: np.median([min(9.99, volume_ratio(bench, name, budget, seed)) for seed in bench.seeds]) for name in names
    }
    print("   ", ", ".join(f"{name} {ratio:.3f}" for name, ratio in ratios.items()))
    figure(
        f"share of problems level with pymoo's {budget:,} evaluations, on half",
        [np.mean([own >= 1 for own in ratios.values()])],
        at_least=0.75,
    )
    figure("the worst ratio of hypervolumes", [min(ratios.values())], at_least=0.95)


def throughput(bench):
    import pygmo

    def peer(seed):
        population = pygmo.population(pygmo.zdt(1, 30), 100, seed=seed)
        return 100_000 / timed(pygmo.algorithm(pygmo.nsga2(gen=1000, seed=seed)).evolve, population)[0]

    @islands.objective(islands.Real(0, 1, size=30), sense=["min", "min"], compiled=True)
    def zdt1(x):
        distance = 1 + 9 * x[1:].mean()
        return x[0], distance * (1 - np.sqrt(x[0] / distance))

    settings = {"algorithm": {"name": "ga", "population": 100, "crossover": "sbx"}, "islands": 1}
    ours = bench.runs(zdt1, stop={"evaluations": 100_000}, **settings)
    versus("NSGA-II on ZDT1", rates(ours), {"pygmo": [peer(seed) for seed in bench.seeds]}, "evaluations/s", at_least=2)
