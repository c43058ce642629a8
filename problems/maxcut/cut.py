"""The weight of a cut, and moves that keep each node's field up to date."""

from typing import Any, NamedTuple

import numpy as np

from ...operators.metropolis.moves import Walker
from ...operators.runtime.compiling import Array, inline, kernel
from ...operators.runtime.streams import below

DENSE_SHARE = 0.2


class Graph(NamedTuple):
    """Node i's edges are those from starts[i] to starts[i + 1]. A node on side 1 adds its bias to the energy."""

    starts: Array
    ends: Array
    weights: Array
    matrix: Array  # the same weights, if there are so many that whole rows are quicker to add; else empty
    biases: Array
    offset: float


def graph_of(nodes: int, edges: Array, biases: Array, offset: float) -> Graph:
    """`edges` has rows (i, j, weight), with i and j different."""
    starts = np.append(0, np.bincount(edges[:, :2].astype(np.intp).ravel(), minlength=nodes).cumsum()).astype(np.uint64)
    ends, weights = np.zeros(2 * len(edges), np.uint32), np.zeros(2 * len(edges))
    side = nodes if is_dense(nodes, edges) else 0
    graph = Graph(starts, ends, weights, np.zeros((side, side)), biases, offset)
    _fill_graph(np.ascontiguousarray(edges), starts.astype(np.int64), graph)
    return graph


def is_dense(nodes: int, edges: Array) -> bool:
    return nodes > 32 and 2 * len(edges) > DENSE_SHARE * nodes**2


@kernel
def _fill_graph(edges: Array, places: Array, graph: Graph) -> None:
    for side in range(2):
        for edge in range(len(edges)):
            node, other, weight = int(edges[edge, side]), int(edges[edge, 1 - side]), edges[edge, 2]
            graph.ends[places[node]], graph.weights[places[node]] = other, weight
            places[node] += 1
            if len(graph.matrix):
                graph.matrix[node, other] += weight


@kernel
def negative_cut(x: Array, graph: Graph) -> float:
    total = graph.offset
    for node in range(len(x)):
        if x[node]:
            total += graph.biases[node]
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                total -= graph.weights[edge] * (1 - x[graph.ends[edge]])
    return total


@kernel
def fill_fields(x: Array, fields: Array, graph: Graph) -> None:
    """A node's field is its bias and the weight of its edges to side 1, less that of its edges to side 0."""
    for node in range(len(x)):
        fields[node] = graph.biases[node]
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
def flip_in_matrix(walker: Walker, node: Any, graph: Graph) -> None:
    walker.x[node] ^= 1
    change, row, fields = 4.0 * walker.x[node] - 2.0, graph.matrix[node], walker.cache
    for other in range(len(row)):
        fields[other] += change * row[other]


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
