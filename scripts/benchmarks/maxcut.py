"""Graphs and QUBO models on one core, beside dwave-samplers."""

from statistics import mean, median

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler, TabuSampler
from scipy.spatial import Delaunay

from .harness import figure, rates, timed, versus

HOT_AND_COLD = ((0.9, 0.12), (0.6, 0.2))  # the peer's ranges, as shares of a typical field; it gets the better


def graphs(bench):
    """Rows (i, j, weight), with nodes from 0."""
    rng = np.random.default_rng(2027)
    triangles = np.vstack([Delaunay(rng.random((2000, 2))).simplices for _ in range(2)])
    planar = np.unique(np.sort(np.vstack([triangles[:, pair] for pair in ([0, 1], [1, 2], [0, 2])])), axis=0)
    grid = np.arange(2000).reshape(40, 50)
    torus = np.vstack([np.column_stack([grid.ravel(), np.roll(grid, 1, axis).ravel()]) for axis in (0, 1)])
    dense = np.transpose(np.triu_indices(500, 1))
    return {
        "random (G22)": np.loadtxt(bench.file("gset/G22.txt"), skiprows=1) - [1, 1, 0],
        "two planar graphs joined": np.column_stack([planar, np.ones(len(planar))]),
        "toroidal": np.column_stack([torus, rng.choice([-1.0, 1.0], len(torus))]),
        "dense": np.column_stack([dense, rng.choice([-1.0, 1.0], len(dense))]),
    }


def anneal(model, seeds, **options):
    """Each seed's seconds and energy."""
    runs = [timed(SimulatedAnnealingSampler().sample, model, seed=seed, **options) for seed in seeds]
    return [taken for taken, _ in runs], [samples.first.energy for _, samples in runs]


def annealing(bench, sweeps=10_000):
    seeds = range(1, 2 * len(bench.seeds) + 1)  # cuts vary more between seeds than between solvers
    for name, edges in graphs(bench).items():
        model = dimod.BQM({}, {(int(a), int(b)): weight for a, b, weight in edges}, 0, "SPIN")
        updates, field = sweeps * len(model), np.sqrt(2 * (edges[:, 2] ** 2).sum() / len(model))
        tries = [anneal(model, seeds, num_sweeps=sweeps, beta_range=1 / field / np.array(own)) for own in HOT_AND_COLD]
        times, energies = min(tries, key=lambda own: mean(own[1]))
        ours = bench.runs("maxcut", problem={"data": edges}, stop={"evaluations": 2 * updates})
        peer = {"dwave-samplers": [updates / taken / 1e6 for taken in times]}
        versus(name, [rate / 1e6 for rate in rates(ours)], peer, "M updates/s", 3)
        half, theirs = median(times) / 2, (edges[:, 2].sum() - mean(energies)) / 2
        cuts = [bench.run("maxcut", problem={"data": edges}, seed=seed, stop={"seconds": half}).best for seed in seeds]
        figure(f"{name}, the mean cut in half the peer's time ({half:.2f} s)", [mean(cuts)], at_least=theirs, digits=7)


def models():
    """Upper triangles: one of OR-Library's kind, a dense one, and two with penalties."""
    rng = np.random.default_rng(2027)

    def random(size, density):
        return np.triu(rng.integers(-100, 101, (size, size)) * (rng.random((size, size)) < density))

    independent = 2 * np.triu(rng.random((1000, 1000)) < 0.02, 1) - np.eye(1000)
    linked = np.triu(rng.random((300, 300)) < 0.05, 1)
    halves = np.diag((linked + linked.T).sum(axis=1) - 299.0) - 2 * linked + 2 * np.triu(np.ones((300, 300)), 1)
    sparse, dense = random(2500, 0.1), random(1000, 1)
    return {"sparse": sparse, "dense": dense, "independent set": independent, "bisection": halves}


def qubo(bench, seconds=1.0):
    """Annealing gets the sweeps that fill the time, under its own range of temperatures and a narrower one."""
    for name, matrix in models().items():
        model, found = dimod.BQM(matrix.astype(float), "BINARY"), {}
        field = np.sqrt((np.triu(matrix, 1) ** 2).sum() / 2 / len(matrix))
        for label, options in (("annealing", {}), ("tuned annealing", {"beta_range": (2 / field, 16 / field)})):
            short, long = (anneal(model, [0], num_sweeps=sweeps, **options)[0][0] for sweeps in (200, 3200))
            sweeps = max(200, round(200 + 3000 * (seconds - short) / (long - short)))
            found[label] = anneal(model, bench.seeds, num_sweeps=sweeps, **options)
        runs = [timed(TabuSampler().sample, model, timeout=int(1000 * seconds), seed=seed) for seed in bench.seeds]
        found["tabu"] = [taken for taken, _ in runs], [samples.first.energy for _, samples in runs]
        print("   ", "; ".join(f"{peer} {mean(own[1]):,.1f} in {median(own[0]):.2f} s" for peer, own in found.items()))
        ours = mean(own.best for own in bench.runs("qubo", problem={"data": matrix}, stop={"seconds": seconds / 2}))
        best = min(mean(energies) for _, energies in found.values())
        figure(f"{name}, the mean energy in {seconds / 2} s", [ours], at_most=best, digits=9)
