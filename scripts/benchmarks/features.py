"""Subsets of the communities table by BIC."""

import random

import numpy as np
from deap import algorithms, base, creator, tools
from scipy.linalg import lapack
from sklearn.linear_model import LinearRegression

from islands.problems.features.loading import feature_selection

from .harness import figure, rates, seconds, timed, versus

OPTIONS = {"drop": ["state", "country", "community", "communityname", "fold", "OtherPerCap"], "baselines": False}
BEST_KNOWN = -7894.8363


def deap_rate(design, seed):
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
    taken, (_, log) = timed(algorithms.eaSimple, members, box, 0.9, 0.5, 100, verbose=False)
    return sum(log.select("nevals")) / taken


def genetic_opt_rate(design):
    from sklearn_genetic import GAFeatureSelectionCV

    search = GAFeatureSelectionCV(
        LinearRegression(), cv=2, scoring="r2", population_size=30, generations=3, verbose=False
    )
    taken, _ = timed(search.fit, design.predictors, design.target)
    return len(search.cv_results_["mean_test_score"]) / taken


def subsets(bench):
    path = bench.file("tables/communities.csv")
    design = feature_selection(path, **OPTIONS).design
    creator.create("Lowest", base.Fitness, weights=(-1,))
    creator.create("Member", list, fitness=creator.Lowest)
    peers = {
        "DEAP": [deap_rate(design, seed) for seed in bench.seeds],
        "sklearn-genetic-opt": [genetic_opt_rate(design)],
    }
    problem = {"path": path, **OPTIONS}
    versus(
        "communities",
        rates(bench.runs("features", problem=problem, stop={"evaluations": 10**6})),
        peers,
        "subsets/s",
        50,
    )
    found = [
        bench.run("features", problem=problem, seed=seed, stop={"seconds": 0.5, "target": BEST_KNOWN + 1e-4})
        for seed in range(10)
    ]
    figure("seeds of 10 with the best subset in 0.5 s", [sum(own.stopped_by == "target" for own in found)], at_least=10)
    figure("their time", seconds(found), "s")
