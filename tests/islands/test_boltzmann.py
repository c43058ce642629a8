"""Replicas and ladders against exact Boltzmann weights."""

import itertools
from collections import Counter

import numpy as np
import pytest
from exact import boltzmann, route_length
from helpers import plan_for

import islands
from islands.driver.progress import Progress
from islands.driver.search import Search
from islands.methods.metropolis.stepper import Stepper
from islands.operators.metropolis.loop import accepts
from islands.operators.runtime.compiling import inline

EDGES = [(1, 2, 1), (2, 3, 2), (3, 4, -1), (1, 4, 1.5), (1, 3, 0.5)]
SAMPLES = 4000


def graph(tmp_path, edges):
    (tmp_path / "g.txt").write_text(f"4 {len(edges)}\n" + "".join(f"{a} {b} {weight}\n" for a, b, weight in edges))
    states = list(itertools.product((0, 1), repeat=4))
    energies = [-sum(weight for a, b, weight in edges if x[a - 1] != x[b - 1]) for x in states]
    return ["problem=maxcut", "problem.path=g.txt"], states, energies


def search_for(*overrides, objective=None):
    plan = plan_for(*overrides, "algorithm.adapt=false", "stop.epochs=100000", objective=objective)
    plan.problem.floor = -np.inf
    return Search(plan, Progress())


def visits(search, key=tuple, samples=SAMPLES):
    """For each rung, the states that it held at the ends of epochs."""
    counts = {}
    for epoch in range(samples + 20):
        search.advance(0)
        while not all(island.finished for island in search.islands.islands.values()):
            search.advance(0)
        for island in search.islands.islands.values() if epoch >= 20 else ():
            for rung, state in zip(island.rungs, island.chains.states, strict=True):
                counts.setdefault(rung, Counter())[key(state.tolist())] += 1
    return counts


def worst_deviation(counts, states, expected):
    """In standard errors, over the states."""
    total = counts.total()
    observed = np.array([counts[state] for state in states]) / total
    return np.max(abs(observed - expected) / np.sqrt((expected * (1 - expected) + 1 / total) / total))


HELD = ["algorithm=annealing", "algorithm/schedule=constant", "islands=1", "epoch=20"]


@pytest.mark.parametrize("moves", ["flip", "sweep", "[flip,trade,swap]"])
def test_a_replica_matches_the_boltzmann_distribution(tmp_path, moves):
    problem, states, energies = graph(tmp_path, EDGES)
    search = search_for(*problem, *HELD, "algorithm.cold=1.5", f"algorithm.moves={moves}", "horizon=1000")
    assert worst_deviation(visits(search)[0], states, boltzmann(energies, 1.5)) < 4.5


@inline
def too_eager(cost, rng):
    return accepts(0.7 * cost, rng)


def test_a_wrong_acceptance_rule_fails_that_test(tmp_path):
    problem, states, energies = graph(tmp_path, EDGES)
    search = search_for(*problem, *HELD, "algorithm.cold=1.5")
    island = search.islands.islands[0]
    move = island.problem.parts("moves")["flip"]
    island.steppers = (Stepper(move, island.problem, island.scorer, island.resources, 1, False, too_eager),)
    assert worst_deviation(visits(search)[0], states, boltzmann(energies, 1.5)) > 4.5


@pytest.mark.parametrize(
    "layout", [["islands=4", "epoch=5"], ["islands=2", "algorithm.replicas=2", "epoch=4", "algorithm.swap_interval=2"]]
)
def test_every_rung_matches_its_boltzmann_distribution(tmp_path, layout):
    problem, states, energies = graph(tmp_path, EDGES)
    temperatures = [6, 3, 1.5, 0.9]
    search = search_for(*problem, "algorithm=tempering", f"algorithm.ladder.temperatures={temperatures}", *layout)
    counts = visits(search)
    for rung, temperature in enumerate(temperatures):
        assert worst_deviation(counts[rung], states, boltzmann(energies, temperature)) < 5
    assert search.epochs.exchange.coordinators[0].round_trips > 50


def test_a_wrong_swap_rule_fails_that_test(tmp_path, monkeypatch):
    from islands.methods.metropolis import ladder

    swap = ladder.swap_neighbours
    monkeypatch.setattr(
        ladder,
        "swap_neighbours",
        lambda holders, rungs, betas, scores, *rest: swap(holders, rungs, betas, -scores, *rest),
    )
    problem, states, energies = graph(tmp_path, EDGES)
    search = search_for(
        *problem,
        "algorithm=tempering",
        "algorithm.ladder.temperatures=[6,0.9]",
        "islands=2",
        "epoch=1",
        "algorithm.moves=flip",
    )
    assert worst_deviation(visits(search, samples=10_000)[1], states, boltzmann(energies, 0.9)) > 5


def test_as_beta_grows_the_mass_gathers_evenly_on_all_global_minima(tmp_path):
    problem, states, energies = graph(tmp_path, [(a, b, 1) for a, b in itertools.combinations(range(1, 5), 2)])
    minima = np.equal(energies, min(energies))
    search = search_for(
        *problem, "algorithm=tempering", "algorithm.ladder.temperatures=[2,0.7,0.3,0.05]", "islands=4", "epoch=5"
    )
    counts = visits(search)
    masses = [sum(counts[rung][state] for state in itertools.compress(states, minima)) / SAMPLES for rung in range(4)]
    assert masses == sorted(masses)
    assert masses[-1] == 1
    assert [counts[3][state] / SAMPLES for state in itertools.compress(states, minima)] == pytest.approx(
        [1 / 6] * 6, abs=0.04
    )


@pytest.mark.parametrize("move", ["two_opt", "or_opt"])
def test_the_symmetric_tour_moves_sample_exactly(move):
    search = search_for("problem.cities=6", *HELD, "algorithm.cold=4e5", f"algorithm.moves={move}")

    def cycle(tour):
        return frozenset(frozenset(edge) for edge in zip(tour, [*tour[1:], tour[0]], strict=True))

    lengths = {
        cycle(tour): route_length(search.plan.problem.metric.table, tour) for tour in itertools.permutations(range(6))
    }
    assert worst_deviation(visits(search, cycle)[0], list(lengths), boltzmann(list(lengths.values()), 4e5)) < 4.5


def test_a_hastings_correction_restores_the_balance():
    @islands.objective(islands.Integer(0, 4, size=1), compiled=True)
    def height(x):
        return 0.5 * x[0]

    def propose(walker):
        step = 1 if islands.uniform(walker.rng) < 0.8 else -1
        return (0.5 * step if 0 <= walker.x[0] + step <= 4 else np.inf), step

    def apply(walker, step):
        walker.x[0] += step

    def log_ratio(walker, step):
        return -step * np.log(4.0)

    def deviation(move):
        search = search_for(*HELD[:-1], "epoch=150", "algorithm.cold=1", objective=height)
        island = search.islands.islands[0]
        island.steppers = (Stepper(move, island.problem, island.scorer, island.resources, 1, False),)
        return worst_deviation(
            visits(search, samples=2000)[0], [(level,) for level in range(5)], boltzmann(np.arange(5) / 2, 1)
        )

    assert deviation(islands.Move(propose, apply, log_ratio)) < 4.5 < deviation(islands.Move(propose, apply))


def test_the_ladder_tunes_itself_towards_equal_rejection(run):
    def unevenness(ladder):
        method = {"name": "tempering", "ladder": ladder, "hot": 20, "cold": 0.8}
        history = run(
            "maxcut", problem={"nodes": 60}, algorithm=method, islands=8, epoch=5, stop={"epochs": 3000}
        ).history
        return history.filter(regex=r"exchange/swap_\d").tail(200).mean().std()

    assert unevenness("adaptive") < 0.5 * unevenness("geometric")


def test_real_steps_sample_exactly_once_adaptation_is_frozen():
    slope = islands.objective(islands.Real(0, 4, size=1), compiled=True)(lambda x: x[0])
    search = search_for(*HELD[:-1], "epoch=60", "algorithm.cold=1", objective=slope)
    counts = visits(search, lambda state: int(state[0]))[0]
    assert worst_deviation(counts, range(4), boltzmann(range(4), 1)) < 4.5
