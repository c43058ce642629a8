"""Evaluations a second for a population of 200 on one core."""

import random

import numpy as np
import pygmo
from deap import tools
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import islands

from .harness import rates, timed, versus

POPULATION, BITS = 200, 1000


class OneMax:
    def fitness(self, x):
        return [-x.sum()]

    def get_bounds(self):
        return [0] * BITS, [1] * BITS

    def get_nix(self):
        return BITS


def pygmo_rate(problem, generations, seed, **operators):
    population = pygmo.population(problem, POPULATION, seed=seed)
    algorithm = pygmo.algorithm(pygmo.sga(generations, cr=0.9, param_s=3, seed=seed, **operators))
    taken, _ = timed(algorithm.evolve, population)
    return POPULATION * generations / taken


def deap_rate(seed, generations=100):
    class Member(list):
        pass

    def evolve():
        for _ in range(generations):
            children = [Member(parent) for parent in tools.selTournament(members, POPULATION, 3)]
            for first, second in zip(children[::2], children[1::2], strict=True):
                if random.random() < 0.9:
                    tools.cxOnePoint(first, second)
            for child in children:
                child[random.randrange(BITS)] ^= 1
                child.fitness = sum(child)
            members[:] = children

    random.seed(seed)
    members = [Member(row) for row in np.random.default_rng(seed).integers(2, size=(POPULATION, BITS)).tolist()]
    for member in members:
        member.fitness = sum(member)
    return POPULATION * generations / timed(evolve)[0]


def pymoo_rate(seed, generations=50):
    problem, algorithm = get_problem("rastrigin", n_var=100), GA(POPULATION, eliminate_duplicates=False)
    taken, _ = timed(minimize, problem, algorithm, ("n_gen", generations), seed=seed)
    return POPULATION * generations / taken


def throughput(bench):
    """Both sides call Python for OneMax, and compiled code for Rastrigin."""

    def ours(objective, problem, crossover, generations):
        method, stop = (
            {"name": "ga", "population": POPULATION, "crossover": crossover},
            {"evaluations": POPULATION * generations},
        )
        return rates(bench.runs(objective, problem=problem, algorithm=method, islands=1, stop=stop))

    on_bits = {"m": 1 / BITS, "crossover": "single", "mutation": "uniform"}
    peers = {
        "pygmo": [pygmo_rate(OneMax(), 300, seed, **on_bits) for seed in bench.seeds],
        "DEAP": [deap_rate(seed) for seed in bench.seeds],
    }
    counting = islands.objective(islands.Binary(BITS))(lambda x: -x.sum())
    versus("OneMax in Python, 1,000 bits", ours(counting, {}, "one_point", 300), peers, "evaluations/s", 2)
    on_reals = {"m": 0.01, "eta_c": 15, "param_m": 20, "crossover": "sbx", "mutation": "polynomial"}
    peers = {
        "pygmo": [pygmo_rate(pygmo.rastrigin(100), 500, seed, **on_reals) for seed in bench.seeds],
        "pymoo": [pymoo_rate(seed) for seed in bench.seeds],
    }
    versus("SBX, Rastrigin d=100", ours("function", {"dimensions": 100}, "sbx", 500), peers, "evaluations/s", 2)
