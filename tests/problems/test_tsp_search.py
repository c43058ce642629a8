from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from exact import route_length, shortest_route
from helpers import DATA, needs_data, plan_for
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import islands
from islands.driver.progress import Progress
from islands.driver.search import Search
from islands.operators.runtime.streams import stream
from islands.problems.tsp import cycles
from islands.problems.tsp.distances import tour_length
from islands.problems.tsp.neighbours import as_matrix
from islands.problems.tsp.problem import TravellingSalesman


def matrix_file(matrix):
    rows = "\n".join(" ".join(map(str, row)) for row in matrix)
    Path("m.atsp").write_text(
        f"DIMENSION: {len(matrix)}\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\n"
        f"EDGE_WEIGHT_SECTION\n{rows}"
    )
    return "m.atsp"


def random_matrix(size, symmetric, seed=0):
    matrix = np.random.default_rng(seed).integers(1, 99, (size, size)) * (1 - np.eye(size, dtype=int))
    return matrix + matrix.T if symmetric else matrix


def edges(tour):
    return Counter(frozenset(edge) for edge in zip(tour.tolist(), np.roll(tour, 1).tolist(), strict=True))


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize(("size", "symmetric"), [(6, True), (7, False), (30, True), (30, False), (450, None)])
def test_every_move_predicts_its_change(size, symmetric, closed):
    problem = TravellingSalesman(
        None if symmetric is None else matrix_file(random_matrix(size, symmetric)), closed, cities=size
    )
    moves = problem.parts("moves")
    assert ("two_opt" in moves) == (symmetric is not False)
    for move in moves.values():
        islands.check_move(problem, move, trials=1000)


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("size", [1, 2, 3, 4, 7])
def test_small_instances_are_solved_exactly(run, algorithm, size, symmetric, closed):
    matrix = random_matrix(size, symmetric)
    stop = {"seconds": 600} if size < 5 else {}  # a budget must not keep a tiny instance running
    result = run(
        "tsp", problem={"path": matrix_file(matrix), "closed": closed}, algorithm=algorithm, stop=stop, horizon=20_000
    )
    assert result.best == route_length(matrix, np.array(result.solution) - 1, closed) == shortest_route(matrix, closed)
    assert result.stopped_by == "converged"


@pytest.mark.parametrize(
    ("points", "expected"), [([(5, 5)] * 400, 0), ([(0, 0), (3, 4)] * 20, 10), ([(i // 2, 0) for i in range(800)], 798)]
)
def test_coincident_and_collinear_cities(run, algorithm, points, expected):
    Path("c.csv").write_text("".join(f"{x},{y}\n" for x, y in points))
    result = run("tsp", problem={"path": "c.csv"}, algorithm=algorithm, stop={"target": expected})
    assert result.best == expected
    assert sorted(result.solution) == list(range(1, len(points) + 1))


@given(st.integers(6, 40), st.integers(0, 2**32))
def test_ab_cycles_alternate_and_use_each_differing_edge_once(size, seed):
    a, b = (np.random.default_rng([seed, side]).permutation(size).astype(np.int32) for side in (0, 1))
    found, places = cycles.new_cycles(size), [np.argsort(tour).astype(np.int32) for tour in (a, b)]
    count, _ = cycles.split(found, a, b, *places, np.zeros(size, np.int32), stream(seed))
    used = [Counter(), Counter()]
    for cycle in np.split(found.cities[: found.starts[count]], found.starts[1:count]) if count else ():
        for index, city in enumerate(cycle):
            used[index % 2][frozenset((city, cycle[(index + 1) % len(cycle)]))] += 1
    assert used == [edges(a) - edges(b), edges(b) - edges(a)]


@pytest.mark.parametrize(
    "method",
    [
        [],
        ["algorithm.local_search=false"],
        ["algorithm.survival=parent"],
        ["algorithm/mutation=kicks"],
        ["algorithm/crossover=partially_mapped", "algorithm.local_search=or_opt"],
    ],
)
@pytest.mark.parametrize(
    "problem", [["problem.cities=6"], ["problem.cities=90", "problem.closed=false"], ["problem.cities=450"]]
)
def test_the_gas_members_stay_tours_with_their_true_lengths(problem, method):
    search = Search(plan_for(*problem, *method, "algorithm.population=9", "epoch=2", "stop.epochs=25"), Progress())
    while not (update := search.advance(0)).progress.stopped_by:
        assert update.error is None
        island = search.islands.islands[0]
        for tour, energy in (
            ()
            if island.strategy.starting
            else zip(island.strategy.generation.members, island.strategy.generation.energies, strict=True)
        ):
            assert island.space.contains(tour)
            assert tour_length(tour, island.problem.metric) == energy


def test_the_edge_counts_follow_the_population_through_migration():
    search = Search(plan_for("problem.cities=80", "algorithm.population=10", "epoch=1", "stop.epochs=6"), Progress())
    search.advance(60)
    island = search.islands.islands[0]
    counted = {
        frozenset((city, other)): count
        for city, slots in enumerate(island.strategy.survival.counts.table.tolist())
        for other, count in slots
        if count
    }
    assert counted == sum(map(edges, island.strategy.generation.members), Counter())


def test_local_search_leaves_almost_no_improving_two_opt_move(run):
    result = run(
        "tsp",
        algorithm={
            "local_search": "or_opt",
            "initial": "random",
            "population": 1,
            "crossover": "none",
            "mutation": "none",
        },
        islands=1,
    )
    problem = TravellingSalesman()
    problem.prepare()
    d, tour = as_matrix(problem.metric).table, problem.encode(result.solution)
    after = np.roll(tour, -1)
    gains = d[tour, after][:, None] + d[tour, after] - d[np.ix_(tour, tour)] - d[np.ix_(after, after)]
    assert (np.triu(gains, 1) > 0).sum() <= 3


@pytest.mark.parametrize("budget", [1, 100, 12_345, 2_000_000])
def test_local_search_and_crossover_keep_to_the_budget(run, budget):
    assert run("tsp", stop={"evaluations": budget}).evaluations == budget


def test_a_large_instance_needs_no_matrix():
    problem = TravellingSalesman(cities=30_000)
    problem.prepare()
    assert problem.metric.table.shape == (30_000, 2)


def solve(run, name, **settings):
    problem = {"path": next(DATA.glob(f"tsplib/{name}.*tsp")), "optimum": DATA / "tsplib/optima.csv"}
    return run("tsp", problem=problem, **settings)


@needs_data
def test_berlin52_is_solved_on_ray(run, algorithm):
    result = solve(run, "berlin52", algorithm=algorithm, cluster="local", stop={"target": 7542, "evaluations": 10**8})
    assert (result.best, result.gap, result.stopped_by) == (7542, 0, "target")


@needs_data
@pytest.mark.parametrize("name", ["si175", "brg180", "att532", "ali535", "dsj1000", "pr1002", "ftv33", "kro124p"])
def test_the_default_ga_finds_the_optimum(run, name):
    assert solve(run, name, stop={"gap": 0, "evaluations": 10**8}).gap == 0


@needs_data
def test_annealing_comes_within_one_percent_on_pr1002(run):
    assert solve(run, "pr1002", algorithm="annealing", islands=1, stop={"evaluations": 2 * 10**8}).gap < 0.01


@needs_data
def test_a_short_horizon_chooses_chained_lin_kernighan(run):
    result = solve(run, "pcb3038", stop={"evaluations": 2 * 10**6})
    assert "rates/mutation/kicks/success" in result.history
    assert result.gap < 0.015


def test_patching_solves_asymmetric_distances_with_many_ties(run):
    rng = np.random.default_rng(0)
    matrix = rng.integers(1, 6, (12, 12))[np.ix_(rng.integers(12, size=300), rng.integers(12, size=300))].astype(float)
    bound = matrix[linear_sum_assignment(matrix + 1e6 * np.eye(300))].sum()
    assert run("tsp", problem={"data": matrix}, stop={"evaluations": 50_000}).best == bound


def test_a_huge_tour_is_improved_in_pieces_between_which_it_can_stop(run):
    result = run("tsp", problem={"cities": 45_000}, islands=1, epoch=1, horizon=10**7, stop={"epochs": 9})
    assert np.diff(result.history.evaluations).max() < result.evaluations / 2
    assert result.best < 1.09 * 0.7124e6 * 45_000**0.5  # the expected optimum, for random cities
