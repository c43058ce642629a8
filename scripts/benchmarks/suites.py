"""Evaluations needed on public suites, with default settings, beside the peers. No instance here was tuned on."""

import warnings
from contextlib import suppress
from statistics import mean, median

import numpy as np
from scipy.optimize import least_squares, minimize

import islands

from .harness import figure

TARGETS = 10.0 ** np.linspace(2, -8, 51)
INSTANCES = (4, 5)


class SpentError(Exception):
    pass


class Counted:
    """An objective that notes its best so far after each call, and ends a peer's run at the budget."""

    def __init__(self, function, budget, floor=0.0):
        self.function, self.budget, self.floor, self.curve = function, budget, floor, []

    def __call__(self, x):
        if len(self.curve) >= self.budget or (self.curve and self.curve[-1] <= TARGETS[-1] and self.floor):
            raise SpentError
        value = float(self.function(np.asarray(x)))
        self.curve.append(min([value - self.floor, *self.curve[-1:]]))
        return value


def peer_curve(peer, function, low, high, budget, seed, floor=0.0, **options):
    counted = Counted(function, budget, floor)
    with warnings.catch_warnings(action="ignore"), suppress(SpentError):
        peer(counted, np.asarray(low, float), np.asarray(high, float), np.random.default_rng(seed), **options)
    return counted.curve


def slsqp(function, low, high, rng):
    while True:
        minimize(
            function,
            rng.uniform(low, high),
            method="SLSQP",
            bounds=list(zip(low, high, strict=True)),
            options={"ftol": 1e-11, "maxiter": 1000},
        )


def pycma(function, low, high, rng, population=None):
    """With restarts that double the population, unless that is given."""
    import cma

    for restart in range(99):
        size = population or (4 + int(3 * np.log(len(low)))) << restart
        options = {"bounds": [low, high], "popsize": size, "verbose": -9, "seed": int(rng.integers(1, 2**31))}
        cma.CMAEvolutionStrategy(rng.uniform(0.8 * low, 0.8 * high), 0.2 * (high - low)[0], options).optimize(function)


def tpe(function, low, high, rng, whole=0, batch=1):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=int(rng.integers(2**31)), constant_liar=batch > 1)
    )

    def point(trial):
        ends = list(enumerate(zip(low, high, strict=True)))
        return [
            trial.suggest_int(str(i), int(a), int(b)) if i < whole else trial.suggest_float(str(i), a, b)
            for i, (a, b) in ends
        ]

    while True:
        for trial, x in [(trial, point(trial)) for trial in [study.ask() for _ in range(batch)]]:
            study.tell(trial, function(x))


def cma_with_margin(function, low, high, rng, whole):
    from cmaes import CMAwM

    steps, scale = (np.arange(len(low)) < whole).astype(float), np.diag((high - low) ** 2)
    for restart in range(99):
        size = (4 + int(3 * np.log(len(low)))) << restart
        search = CMAwM(
            rng.uniform(low, high),
            0.2,
            np.column_stack([low, high]),
            steps,
            seed=int(rng.integers(2**31)),
            population_size=size,
            cov=scale,
        )
        while not search.should_stop():
            search.tell([(told, function(x)) for x, told in [search.ask() for _ in range(size)]])


def one_plus_one(function, low, high, rng):
    x = rng.integers(2, size=len(low))
    value = function(x)
    while True:
        if (flips := rng.random(len(x)) < 1 / len(x)).any() and (new := function(x ^ flips)) <= value:
            x, value = x ^ flips, new


def our_curve(bench, function, space, budget, seed, floor=0.0, **settings):
    curve = []

    def noted(x):
        value = function(x)
        curve.append(min([value - floor, *curve[-1:]]))
        return value

    stop = {"evaluations": budget} | ({"target": floor + TARGETS[-1]} if floor else {})
    bench.run(islands.objective(space)(lambda x: noted(x)), seed=seed, stop=stop, **settings)
    return curve


def bbob_problems(size, instances):
    import ioh

    return [ioh.get_problem(number, instance, size) for number in range(1, 25) for instance in instances]


def share(curves, budget):
    return mean(float((curve[:budget][-1] <= TARGETS).mean()) for curve in curves)


def bbob(bench, instances=INSTANCES, goals=None):
    """The share of 51 targets that is reached. `half` is ours with half of the evaluations."""
    goals = goals or {10: {20: 0.19, 100: 0.39, 1000: 0.69, 10_000: 0.85}, 20: {100: 0.33, 1000: 0.60, 10_000: 0.79}}
    for size, wanted in goals.items():
        problems, space = bbob_problems(size, instances), islands.Real(-5, 5, size=size)
        peers = {
            name: [
                peer_curve(peer, own, [-5] * size, [5] * size, size * min(most, max(wanted)), seed, own.optimum.y)
                for seed, own in enumerate(problems)
            ]
            for name, peer, most in (("SLSQP", slsqp, 1000), ("pycma", pycma, 10_000))
        }
        for each, goal in wanted.items():
            ours = [our_curve(bench, own, space, size * each, seed, own.optimum.y) for seed, own in enumerate(problems)]
            label, theirs = (
                f"BBOB, {size} variables, {each:,} each",
                {name: share(curves, size * each) for name, curves in peers.items()},
            )
            figure(f"{label}, islands", [share(ours, size * each)], at_least=goal)
            print("   ", ", ".join(f"{name} {value:.3f}" for name, value in theirs.items()), end="; ")
            needed = next(
                (
                    used
                    for used in np.geomspace(size, size * each, 60)
                    if share(ours, int(used)) >= max(theirs.values())
                ),
                None,
            )
            print(
                f"islands reaches the better of them on {needed / (size * each):.2f} of the budget"
                if needed
                else "islands is behind"
            )


def bbob_to_1000(bench):
    bbob(bench, goals={10: {20: 0.19, 100: 0.39, 1000: 0.69}, 20: {100: 0.33, 1000: 0.60}})


def ahead(label, ours, theirs, goal):
    """Of 24 functions, by the mean logarithm of the distance to the best value over a function's instances."""
    logs = [
        np.log10(np.maximum([curve[-1] for curve in curves], 1e-8)).reshape(24, -1).mean(axis=1)
        for curves in (ours, *theirs)
    ]
    figure(
        f"{label}: functions ahead or level", [int((logs[0] <= np.min(logs[1:], axis=0) + 1e-9).sum())], at_least=goal
    )


def in_parallel(bench, instances=INSTANCES):
    problems, box = bbob_problems(6, instances), ([-5] * 6, [5] * 6)
    for parallel, budget in ((8, 240), (32, 1600)):
        ours = [
            our_curve(bench, own, islands.Real(-5, 5, size=6), budget, seed, own.optimum.y, parallel=parallel)
            for seed, own in enumerate(problems)
        ]
        for name, peer, options in (("pycma", pycma, {"population": parallel}), ("TPE", tpe, {"batch": parallel})):
            theirs = [
                peer_curve(peer, own, *box, budget, seed, own.optimum.y, **options) for seed, own in enumerate(problems)
            ]
            ahead(f"parallel={parallel}, {budget} evaluations, against {name}", ours, [theirs], 18)


def mixed_integers(bench, instances=INSTANCES):
    import cocoex

    suite = cocoex.Suite("bbob-mixint", f"instances: {','.join(map(str, instances))}", "dimensions: 10")
    for budget, name, peer, goal in ((200, "TPE", tpe, 18), (5000, "CMA-ES with margin", cma_with_margin, 20)):
        ours, theirs = [], []
        for seed, own in enumerate(suite):
            low, high, whole = own.lower_bounds, own.upper_bounds, own.number_of_integer_variables
            space = {"n": islands.Integer(low[:whole], high[:whole]), "x": islands.Real(low[whole:], high[whole:])}
            mine = our_curve(bench, lambda x, own=own: own(np.concatenate([x["n"], x["x"]])), space, budget, seed)[-1]
            other = peer_curve(peer, own, low, high, budget, seed, whole=whole)[-1]
            ours.append([mine - min(mine, other)])
            theirs.append([other - min(mine, other)])
        gaps = (np.array(ours) - np.array(theirs)).reshape(24, -1).mean(axis=1)
        figure(
            f"bbob-mixint, {budget} evaluations, against {name}: functions ahead or level",
            [int((gaps <= 1e-8).sum())],
            at_least=goal,
        )


def bits(bench, instances=INSTANCES):
    import ioh

    for budget in (1000, 20_000):
        behind = []
        for number in (1, 2, 3, 4, 6, 7, 8, 10, 14, 17, 18, 19, 20, 22, 23):
            problems, gaps = (
                [ioh.get_problem(number, own, 100, ioh.ProblemClass.PBO) for own in instances for _ in range(2)],
                [],
            )
            for seed, own in enumerate(problems):
                loss = lambda x, own=own: -own(x.tolist())  # noqa: E731
                ours = our_curve(bench, loss, islands.Binary(100), budget, seed)[-1]
                gaps.append(ours - peer_curve(one_plus_one, loss, [0] * 100, [1] * 100, budget, seed)[-1])
            behind += [number] * (mean(gaps) > 1e-9)
        figure(f"PBO, {budget} evaluations: functions of 15 behind a (1+1) EA {behind}", [len(behind)], at_most=2)


def constrained(bench, seeds=(31, 32, 33)):
    """To within 1e-4 of the best known value."""
    import pygmo

    solved, calls = [], []
    for seed in seeds:
        results = {}
        for number in sorted(set(range(1, 25)) - {20, 22}):
            own = pygmo.problem(inner := pygmo.cec2006(number))
            equal, target = 1 + own.get_nec(), own.fitness(inner.best_known())[0] + 1e-4

            def score(x, own=own, equal=equal):
                found = own.fitness(x)
                return islands.Score(found[0], found[equal:], found[1:equal])

            objective = islands.objective(islands.Real(*own.get_bounds()))(score)
            results[number] = bench.run(objective, seed=seed, stop={"evaluations": 20_000, "target": target})
        print(f"    seed {seed} missed {[number for number, own in results.items() if own.stopped_by != 'target']}")
        needed = [own.evaluations for own in results.values() if own.stopped_by == "target"]
        solved.append(len(needed))
        calls.append(median(needed))
    figure("CEC 2006, problems solved of 22", solved, at_least=21)
    figure("CEC 2006, median evaluations", calls, at_most=500)


def fit_ratio(bench, seed):
    """A sum of damped waves. Our evaluations to come within 0.1% of the least sum of squares, over the peer's."""
    rng, waves, times, calls = np.random.default_rng(seed), 2 + seed % 2, np.linspace(0, 6, 80), []
    low, high = np.tile([0.1, 0.05, 0.3], waves), np.tile([5.0, 2.0, 6.0], waves)

    def model(x):
        return (x[0::3] * np.exp(-np.outer(times, x[1::3])) * np.cos(np.outer(times, x[2::3]))).sum(axis=1)

    def errors(x):
        calls.append(((residuals := model(x) - data) ** 2).sum())
        return residuals

    data = model(truth := rng.uniform(low, high)) + 0.02 * rng.standard_normal(len(times))
    target = 2 * least_squares(errors, truth, bounds=(low, high)).cost * 1.001
    calls.clear()
    while len(calls) < 20_000 and not min(calls, default=np.inf) <= target:
        least_squares(errors, rng.uniform(low, high), bounds=(low, high))
    theirs = next((index + 1 for index, value in enumerate(calls) if value <= target), 20_000)
    objective = islands.objective(islands.Real(low, high), residuals=True)(errors)
    return bench.run(objective, seed=seed, stop={"evaluations": 20_000, "target": target}).evaluations / theirs


def fits(bench):
    ratios = [fit_ratio(bench, seed) for seed in range(200, 260)]
    figure(
        "fits: our evaluations over restarted least_squares', geometric mean",
        [float(np.exp(np.log(ratios).mean()))],
        at_most=1,
    )
