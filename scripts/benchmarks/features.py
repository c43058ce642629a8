"""Best subsets by BIC on one core, beside abess and DEAP."""

import random
import time
from statistics import median

import numpy as np
from abess import LinearRegression
from deap import algorithms, base, creator, tools
from exact import criterion
from scipy.linalg import lapack

from islands.problems.features.loading import feature_selection

from .harness import figure, timed, versus

TABLES = {
    "communities": {"drop": ["state", "country", "community", "communityname", "fold", "OtherPerCap"]},
    "diabetes64": {},
}


def by_abess(design):
    """Its seconds, and the BIC of its subset. It tries every size, with exchanges of up to 10 predictors."""
    model = LinearRegression(
        support_size=range(min(len(design.names), 60) + 1), ic_type="bic", exchange_num=10, thread=1
    )
    taken, _ = timed(model.fit, design.predictors, design.target)
    return taken, criterion("bic", design.predictors[:, model.coef_ != 0], design.target)


def by_deap(design, seed, seconds):
    """When a GA with fits from the Gram matrix found its lowest BIC of that time, and the BIC."""
    x, y = design.predictors - design.predictors.mean(axis=0), design.target - design.target.mean()
    gram, moments, rows = x.T @ x, x.T @ y, len(y)

    def bic(member):
        chosen = np.flatnonzero(member)
        residual = y @ y - moments[chosen] @ lapack.dposv(gram[chosen][:, chosen], moments[chosen])[1]
        return (rows * np.log(residual / rows) + (len(chosen) + 1) * np.log(rows),)

    def clone(member):
        twin = creator.Member(member)
        twin.fitness.values = member.fitness.values
        return twin

    box = base.Toolbox()
    box.register("evaluate", bic)
    box.register("clone", clone)
    box.register("mate", tools.cxTwoPoint)
    box.register("mutate", tools.mutFlipBit, indpb=0.01)
    box.register("select", tools.selTournament, tournsize=3)
    random.seed(seed)
    members = [creator.Member(random.random() < 0.2 for _ in moments) for _ in range(200)]
    started, best, found = time.perf_counter(), tools.HallOfFame(1), {}
    while time.perf_counter() < started + seconds:
        algorithms.eaSimple(members, box, 0.9, 0.5, 2, halloffame=best, verbose=False)
        found.setdefault(best[0].fitness.values[0], time.perf_counter() - started)
    return found[min(found)], min(found)


def subsets(bench, deap_seconds=2):
    """Our time to a subset that is as good as each peer's."""
    creator.create("Lowest", base.Fitness, weights=(-1,))
    creator.create("Member", list, fitness=creator.Lowest)
    for name, options in TABLES.items():
        problem = {"path": bench.file(f"tables/{name}.csv"), "criterion": "bic", "baselines": False, **options}
        design = feature_selection(**problem).design
        times, values = zip(*(by_abess(design) for _ in bench.seeds), strict=True)
        peers = {"abess": (times, values[0])}
        times, values = zip(*(by_deap(design, seed, deap_seconds) for seed in bench.seeds), strict=True)
        peers["DEAP"] = times, median(values)
        for peer, (times, value) in peers.items():
            found = bench.runs("features", problem=problem, stop={"target": value + 1e-6})
            ours = [own.seconds["search"] if own.stopped_by == "target" else np.inf for own in found]
            versus(f"{name}, to {peer}'s BIC of {value:.2f}", ours, {peer: times}, "s", 2)
        found = bench.runs("features", problem=problem)
        figure(
            f"{name}, our BIC with no budget, in {found[0].seconds['search']:.2f} s",
            [own.best for own in found],
            digits=6,
        )
