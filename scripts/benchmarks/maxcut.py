"""Gset graphs, beside dwave-samplers and OpenJij."""

from dataclasses import replace
from statistics import mean, median

import dimod
import numpy as np
import openjij
from dwave.samplers import SimulatedAnnealingSampler

from .harness import TWO_WORKERS, figure, rates, seconds, timed, versus


class Peers:
    """Each gets the range of temperatures that suits these graphs; their own defaults are slower."""

    def __init__(self, path):
        edges = np.loadtxt(path, skiprows=1)
        self.model = dimod.BQM({}, {(int(a), int(b)): weight for a, b, weight in edges}, 0, "SPIN")
        self.total, self.nodes = edges[:, 2].sum(), len(self.model)
        field = np.sqrt(2 * (edges[:, 2] ** 2).sum() / self.nodes)
        self.betas = 1 / (0.9 * field), 1 / (0.12 * field)

    def anneal(self, name, sweeps, seed):
        """Seconds and cut."""
        if name == "dwave-samplers":
            taken, samples = timed(
                SimulatedAnnealingSampler().sample, self.model, num_sweeps=sweeps, beta_range=self.betas, seed=seed
            )
        else:
            low, high = self.betas
            taken, samples = timed(
                openjij.SASampler().sample, self.model, num_sweeps=sweeps, beta_min=low, beta_max=high, seed=seed
            )
        return taken, (self.total - samples.first.energy) / 2


NAMES = ("dwave-samplers", "OpenJij")


def annealing(bench, sweeps=20_000):
    """With four times the seeds, since cuts vary more between seeds than between solvers."""
    bench = replace(bench, seeds=range(1, 4 * len(bench.seeds) + 1))
    for graph in ("G1", "G22", "G55"):
        path = bench.file(f"gset/{graph}.txt")
        peers = Peers(path)
        found = {name: [peers.anneal(name, sweeps, seed) for seed in bench.seeds] for name in NAMES}
        settings = {"problem": {"path": path}, "islands": 1}
        ours = bench.runs("maxcut", stop={"evaluations": sweeps * peers.nodes}, **settings)
        speeds = {name: [sweeps * peers.nodes / taken / 1e6 for taken, _ in own] for name, own in found.items()}
        versus(graph, [rate / 1e6 for rate in rates(ours)], speeds, "M updates/s", 2)
        half = min(median(taken for taken, _ in own) for own in found.values()) / 2
        theirs = max(mean(cut for _, cut in own) for own in found.values())
        ours = bench.runs("maxcut", stop={"seconds": half}, **settings)
        figure(
            f"{graph}, mean cut in half the faster peer's time ({half:.2f} s)",
            [mean(own.best for own in ours)],
            at_least=theirs,
            digits=7,
        )


def tempering(bench, limit=5):
    for graph in ("G14", "G55"):
        path = bench.file(f"gset/{graph}.txt")
        peers, cuts = Peers(path), {}
        for name in NAMES:
            sweeps = round(20_000 * 2 * limit / peers.anneal(name, 20_000, 0)[0])
            times, cuts[name] = zip(*(peers.anneal(name, sweeps, seed) for seed in bench.seeds), strict=True)
            figure(f"{graph}, {name} in {median(times):.1f} s", cuts[name], digits=6)
        ours = bench.runs(
            "maxcut", problem={"path": path}, algorithm="tempering", cluster=TWO_WORKERS, stop={"seconds": limit}
        )
        figure(
            f"{graph}, islands in {median(seconds(ours)):.1f} s",
            [own.best for own in ours],
            at_least=max(map(median, cuts.values())),
            digits=6,
        )
