"""A new combinatorial problem with its own compiled move: colour a graph so that no edge joins equals.

python examples/colouring.py
islands problem=custom problem.source=examples/colouring.py:clashes \\
    algorithm=annealing algorithm.moves=examples/colouring.py:recolour
"""

import numpy as np

import islands

NODES, COLOURS = 150, 4
rng = np.random.default_rng(0)
hidden = rng.integers(COLOURS, size=NODES)  # edges join different hidden colours, so zero is reachable
edges = np.triu((rng.random((NODES, NODES)) < 0.12) & (hidden[:, None] != hidden), 1)
adjacent = edges | edges.T


def same_colour(x, node, colour):
    count = 0
    for other in range(NODES):
        count += adjacent[node, other] and x[other] == colour
    return count


@islands.objective(islands.Choice(range(COLOURS), size=NODES), compiled=True)
def clashes(x):
    return sum([same_colour(x, node, x[node]) for node in range(NODES)]) / 2


def propose(walker):
    x, node = walker.x, islands.below(walker.rng, NODES)
    colour = (x[node] + 1 + islands.below(walker.rng, COLOURS - 1)) % COLOURS
    return float(same_colour(x, node, colour) - same_colour(x, node, x[node])), (node, colour)


def apply(walker, step):
    node, colour = step
    walker.x[node] = colour


recolour = islands.Move(propose, apply)

if __name__ == "__main__":
    islands.check_move(clashes, recolour)
    result = islands.optimize(clashes, algorithm={"name": "annealing", "moves": recolour}, stop={"target": 0})
    print(f"{result.best:.0f} clashes after {result.evaluations:,} moves")
