"""A constrained problem: the most valuable load that a knapsack can carry.

python examples/knapsack.py
islands problem=custom problem.source=examples/knapsack.py:worth problem.params.capacity=600
"""

import numpy as np

import islands

rng = np.random.default_rng(0)
weights = rng.integers(5, 60, size=40)
values = weights + rng.integers(0, 30, size=40)


def overweight(x, capacity=500):
    return weights @ x - capacity


@islands.objective(islands.Binary(40), sense="max", constraints=overweight)
def worth(x):
    return values @ x


if __name__ == "__main__":
    result = islands.optimize(worth, stop={"evaluations": 30_000})
    print(f"worth {result.best:.0f}, weighing {weights @ result.solution}, with items {result.solution.nonzero()[0]}")
