import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import islands
from islands.operators.genetic import crossover, mutation
from islands.operators.metropolis import schedules
from islands.operators.runtime.parts import arguments
from islands.operators.runtime.streams import stream
from islands.operators.spaces import Mixed

SPACES = {
    "binary": [islands.Binary],
    "permutation": [islands.Permutation],
    "numeric": [
        lambda size: islands.Real(-1, 2, size),
        lambda size: islands.Integer(-2, 3, size),
        lambda size: Mixed(
            {"a": islands.Choice(["a", "b", "c"], size), "b": islands.Real(1, 9, log=True), "c": islands.Integer(4, 4)}
        ),
    ],
}
CASES = [
    pytest.param(part, parents, make, id=f"{name}-{kind}{index}")
    for parents, parts in ((2, crossover.CROSSOVERS), (1, mutation.MUTATIONS))
    for name, part in parts.items()
    for kind in part.fits
    for index, make in enumerate(SPACES[kind])
]


def vary(part, space, genes, rng, **options):
    available = {"bounds": space.bounds, "scratch": np.zeros((2, space.size), np.int32), "rate": 0.5, **options}
    part(*genes, rng, *arguments(part, len(genes) + 1, available))


@pytest.mark.parametrize(("part", "parents", "make"), CASES)
def test_operators_keep_solutions_valid(part, parents, make):
    @given(st.integers(1, 70), st.integers(0, 2**32))
    def holds(size, seed):
        space, rng = make(size), stream(seed)
        genes = np.zeros((parents, space.size), space.dtype)
        for row in genes:
            space.sample(row, rng)
        for _ in range(5):
            vary(part, space, genes, rng)
            assert all(space.contains(row) for row in genes)

    holds()


def test_one_point_swaps_the_tails_after_any_inner_cut():
    def crossed(seed):
        pool = np.array([[0] * 4, [1] * 4], np.int8)
        crossover.one_point(pool[0], pool[1], stream(seed))
        return tuple("".join(map(str, row)) for row in pool)

    assert set(map(crossed, range(40))) == {("0111", "1000"), ("0011", "1100"), ("0001", "1110")}


@given(st.integers(2, 30), st.integers(1, 40), st.integers(0, 2**32))
def test_k_point_makes_k_distinct_cuts(size, points, seed):
    genes = np.array([[0] * size, [1] * size], np.int8)
    vary(crossover.k_point, islands.Binary(size), genes, stream(seed), points=points)
    assert np.count_nonzero(np.diff(genes[0])) == min(points, size - 1)
    assert (genes.sum(axis=0) == 1).all()


@pytest.mark.parametrize("rate", [0, 0.01, 0.3, 1])
def test_rates_are_the_share_of_genes_changed(rate):
    space, genes = islands.Binary(100_000), np.array([[0] * 100_000, [1] * 100_000], np.int8)
    vary(crossover.uniform, space, genes, stream(0), cutoff=float(rate))
    assert genes[0].mean() == pytest.approx(rate, abs=0.005)
    genes[0] = 0
    vary(mutation.flip, space, genes[:1], stream(0), rate=float(rate))
    assert genes[0].mean() == pytest.approx(rate, abs=0.005)


def test_sbx_keeps_the_mean_and_has_its_published_spread():
    genes = np.array([[-1.0] * 100_000, [1.0] * 100_000])
    vary(crossover.sbx, islands.Real(-99, 99, 100_000), genes, stream(0), eta=2.0)
    spread = abs(genes[0])[abs(genes[0]) != 1]
    assert abs(genes.sum(axis=0)).max() < 1e-9
    assert len(spread) == pytest.approx(50_000, rel=0.02)
    assert [(spread < 0.5).mean(), (spread > 2).mean()] == pytest.approx([0.5 * 0.5**3] * 2, abs=0.005)


def test_schedules_follow_their_formulas():
    n = np.array([0.0, 1, 10])
    assert schedules.geometric(n, 10, 2, 0.5, 0.9) == pytest.approx(0.5 * 0.9**-n)
    assert schedules.geometric(n, 10, 2, 0.5)[[0, 2]] == pytest.approx([0.5, 2])
    assert schedules.logarithmic(n, 10, 2, 0.5, 3) == pytest.approx(np.log(n + 1) / 3)
    assert 1 / schedules.linear(n, 10, 2, 0.5) == pytest.approx([2, 1.85, 0.5])
    assert [schedules.cycle_at(step, 10) for step in (0, 9, 10, 29, 30)] == [
        (0, 10),
        (0, 10),
        (10, 20),
        (10, 20),
        (30, 40),
    ]


@given(st.integers(0, 2**32))
def test_a_mixed_space_encodes_what_it_decodes(seed):
    space = Mixed(
        {
            "p": islands.Permutation(5),
            "c": islands.Choice([None, (1, 2), "x"]),
            "b": islands.Binary(3),
            "i": islands.Integer(1, 9),
        }
    )
    genes = np.zeros(space.size)
    space.sample(genes, stream(seed))
    x = space.decode(genes)
    assert repr(space.decode(space.encode(x))) == repr(x)
    assert sorted(x["p"]) == list(range(5))
    assert type(x["i"]) is int


@pytest.mark.parametrize(
    "make",
    [
        lambda: islands.Real(1, 0),
        lambda: islands.Real(0, 1, log=True),
        lambda: islands.Integer(0, 1.5),
        lambda: islands.Binary(0),
        lambda: islands.Choice([]),
        lambda: islands.Real(0, np.inf),
    ],
)
def test_impossible_spaces_are_refused(make):
    with pytest.raises(islands.InputError):
        make()
