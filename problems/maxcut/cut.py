"""The weight of a cut, and moves that keep each node's field up to date."""

from typing import Any, NamedTuple

import numpy as np

from ...operators.metropolis.moves import Walker
from ...operators.runtime.compiling import Array, inline, kernel
from ...operators.runtime.streams import below


class Graph(NamedTuple):
    """Node i's edges are those from starts[i] to starts[i + 1]."""

    starts: Array
    ends: Array
    weights: Array


@kernel
def negative_cut(x: Array, graph: Graph) -> float:
    total = 0.0
    for node in range(len(x)):
        if x[node]:
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                total -= graph.weights[edge] * (1 - x[graph.ends[edge]])
    return total


@kernel
def fill_fields(x: Array, fields: Array, graph: Graph) -> None:
    """A node's field is the weight of its edges to side 1, less that of its edges to side 0."""
    for node in range(len(x)):
        fields[node] = 0.0
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            fields[node] += graph.weights[edge] * (2 * x[graph.ends[edge]] - 1)


@inline
def propose_next(walker: Walker) -> tuple[float, Any]:
    node = np.uint64(walker.site)
    return walker.cache[node] * (1 - 2 * walker.x[node]), node


@inline
def propose_any(walker: Walker) -> tuple[float, Any]:
    x, rng, _, cache, memory = walker
    return propose_next(Walker(x, rng, below(rng, len(x)), cache, memory))


@inline
def flip(walker: Walker, node: Any, graph: Graph) -> None:
    walker.x[node] ^= 1
    change = 4.0 * walker.x[node] - 2.0
    for edge in range(graph.starts[node], graph.starts[node + np.uint64(1)]):
        walker.cache[graph.ends[edge]] += change * graph.weights[edge]


@kernel
def climb(x: Array, rng: Array, graph: Graph, fields: Array) -> None:
    """Flip nodes while any flip gains."""
    fill_fields(x, fields, graph)
    node = quiet = 0
    while quiet < len(x):
        walker = Walker(x, rng, node, fields, fields)
        change, step = propose_next(walker)
        quiet += 1
        if change < -1e-9:
            flip(walker, step, graph)
            quiet = 0
        node = node + 1 if node + 1 < len(x) else 0
