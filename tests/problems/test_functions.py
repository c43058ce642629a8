import numpy as np
import pytest

from islands.problems.functions.landscapes import LANDSCAPES
from islands.problems.functions.problem import StandardFunction

FORMULAS = {
    "sphere": lambda z: (z**2).sum(),
    "rastrigin": lambda z: 10 * len(z) + (z**2 - 10 * np.cos(2 * np.pi * z)).sum(),
    "rosenbrock": lambda z: (100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2).sum(),
    "ackley": lambda z: 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(z**2))) - np.exp(np.cos(2 * np.pi * z).mean()),
    "schwefel": lambda z: (418.9828872724338 - z * np.sin(np.sqrt(abs(z)))).sum(),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_each_function_is_its_formula_with_a_minimum_of_zero_inside_its_box(name):
    energy, low, high, minimiser = LANDSCAPES[name]
    for x in np.random.default_rng(0).uniform(low, high, (20, 7)):
        assert energy(x, np.zeros(7)) == pytest.approx(FORMULAS[name](x), rel=1e-12)
    shifted = StandardFunction(name, 7, shift=0)
    assert shifted.shift.all()
    assert shifted.space.contains(shifted.shift + minimiser)
    assert energy(shifted.shift + minimiser, shifted.shift) == pytest.approx(0, abs=1e-9)


def test_the_trap_deceives():
    trap = StandardFunction("trap", 5)
    assert [-trap.energy(np.int8(np.arange(5) < ones), trap.shift) for ones in range(6)] == [4, 3, 2, 1, 0, 5]


@pytest.mark.parametrize(
    ("coding", "codes"), [("plain", "000 001 010 011 100 101 110 111"), ("gray", "000 001 011 010 110 111 101 100")]
)
def test_bits_code_evenly_spaced_levels(coding, codes):
    problem = StandardFunction("sphere", 8, bits=3, coding=coding)
    genes = np.array([int(bit) for bit in codes.replace(" ", "")], np.int8)
    assert problem.solution(genes) == pytest.approx(np.linspace(-5.12, 5.12, 8))
    assert (problem.encode(problem.solution(genes)) == genes).all()


@pytest.mark.parametrize("name", ["rastrigin", "rosenbrock", "ackley", "schwefel"])
def test_shifted_functions_are_solved_by_default(run, name):
    assert (
        run("function", problem={"name": name, "shift": 1}, stop={"target": 1e-6, "evaluations": 5 * 10**6}).best < 1e-6
    )


def test_annealings_steps_adapt_to_a_curved_valley(run):
    assert run("function", problem={"name": "rosenbrock", "dimensions": 10}, algorithm="annealing").best < 1e-6
