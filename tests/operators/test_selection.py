import numpy as np
import pytest

from islands.operators.genetic import selection
from islands.operators.runtime.streams import stream


def weights(energies, maximising):
    result = np.zeros(len(energies))
    selection.roulette_weights(np.array(energies, float), result, maximising)
    return result


def shares(select, energies, *extras):
    pool = np.zeros(40_000, np.int64)
    select(np.array(energies, float), pool, stream(0), *extras)
    return np.bincount(pool, minlength=len(energies)) / len(pool)


def test_the_textbook_weights():
    fitness = [int(bits, 2) for bits in ("011", "001", "110", "010")]
    assert weights(-np.array(fitness), True) == pytest.approx([3 / 12, 1 / 12, 6 / 12, 2 / 12])
    assert shares(selection.roulette, -np.array(fitness), np.zeros(4), True) == pytest.approx(
        np.divide(fitness, 12), abs=0.01
    )


def test_eight_adjusted_r2_values():
    values = np.array([0.75, 0.78, 0.41, 0.52, 0.33, 0.47, 0.58, 0.39])
    assert weights(-values, True) == pytest.approx(values / values.sum())
    kept = shares(selection.truncation, -values, np.argsort(-values), 0.25)
    assert kept == pytest.approx([0.5, 0.5, 0, 0, 0, 0, 0, 0], abs=0.01)


@pytest.mark.parametrize("maximising", [False, True])
def test_roulette_survives_awkward_values(maximising):
    favoured = weights([-5, 0, 5], maximising)
    assert favoured[0] > favoured[1] > favoured[2] > 0
    assert weights([0, 0, 0], maximising) == pytest.approx([1 / 3] * 3)
    assert weights([np.inf] * 2, maximising) == pytest.approx([0.5] * 2)
    assert weights([1, np.inf], maximising).tolist() == [1, 0]
    assert weights([1, 1 + 1e-12, 1 + 1e-12], maximising).min() > 0.1


def test_tournament_matches_its_exact_odds():
    exact = [((4 - rank) ** 3 - (3 - rank) ** 3) / 4**3 for rank in range(4)]
    assert shares(selection.tournament, [1, 2, 3, 4], 3) == pytest.approx(exact, abs=0.01)
