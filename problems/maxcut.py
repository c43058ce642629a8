"""Max-cut: split a graph's nodes in two so that the edges between the sides weigh the most."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
from annotated_types import Interval

from ..operators.compiling import Array, inline, kernel
from ..operators.moves import Move, Walker
from ..operators.spaces import Binary
from ..operators.streams import below
from .base import Outcome, Problem
from .edges import MAX_NODES, read_edges
from .options import Encoding
from .text import existing, instance_name, write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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


class MaxCut(Problem):
    """A Gset edge list at `path`, or a random graph of `nodes` nodes drawn from the seed `instance`."""

    sense, unit, algorithm = "max", "cut", "annealing"
    energy, refresh = staticmethod(negative_cut), staticmethod(fill_fields)
    generated_by = ("nodes", "instance")

    def __init__(
        self,
        path: Path | None = None,
        encoding: Encoding = None,
        counts: bool | None = None,
        nodes: Annotated[int, Interval(ge=2, le=MAX_NODES)] = 400,
        instance: Annotated[int, Interval(ge=0)] = 0,
    ) -> None:
        if path:
            self.name = instance_name(path)
            nodes, edges, self.first_node, self.notes = read_edges(existing(path), encoding, counts)
        else:
            self.name, self.first_node = f"graph{nodes}", 1
            ends = np.random.default_rng(instance).integers(nodes, size=(5 * nodes, 2))
            edges = np.column_stack([ends, np.ones(len(ends))])
        self.edges = edges[edges[:, 0] != edges[:, 1]]  # a loop is never cut
        self.space = Binary(nodes)
        self.floor = -self.edges[:, 2].clip(0).sum()

    def prepare(self) -> None:
        sources = self.edges[:, :2].astype(np.uint32).T.ravel()
        order = np.argsort(sources, kind="stable")
        starts = np.append(0, np.bincount(sources, minlength=self.space.size).cumsum()).astype(np.uint64)
        self.graph = Graph(starts, np.roll(sources, len(self.edges))[order], np.tile(self.edges[:, 2], 2)[order])

    def identity(self) -> Any:
        return self.space.size, self.edges

    def resources(self) -> dict[str, Any]:
        return {"graph": self.graph, "fields": self.new_cache()}

    def new_cache(self) -> Array:
        return np.zeros(self.space.size)

    def parts(self, role: str) -> Mapping[str, Any]:
        moves = {"sweep": Move(propose_next, flip), "flip": Move(propose_any, flip)}
        return {"moves": moves, "local_search": {"climb": climb}}.get(role, {})  # type: ignore[return-value]

    def recipes(self, algorithm: str, horizon: int) -> list[dict[str, Any]]:
        if algorithm == "ga":
            rate = min(0.5, max(0.05, 1 / self.space.size))
            return [{"local_search": "climb", "population": 40, "mutation": {"name": "flip", "rate": rate}}]
        return [{"moves": {"name": "sweep" if self.space.size > 16 else "flip"}}]

    def evaluation_seconds(self, algorithm: str) -> float:
        return 1e-6 + 1.5e-8 * len(self.edges) if algorithm == "ga" else 7e-9

    def horizon(self, algorithm: str) -> int:
        return 20000 if algorithm == "ga" else min(10000 * self.space.size, max(10**8, 100 * self.space.size))

    @property
    def rows_per_batch(self) -> int:
        return 2**21 // (len(self.edges) + self.space.size)

    def temperatures(self, fixed_ladder: bool) -> tuple[float, float]:
        """A spin glass freezes near the typical field of a random state."""
        field = float(np.sqrt(2 * (self.edges[:, 2] ** 2).sum() / self.space.size)) or 1.0
        return (0.4 * field, 0.075 * field) if fixed_ladder else (0.45 * field, 0.06 * field)

    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        write_csv(folder / "solution.csv", [("node", "side"), *enumerate(genes.tolist(), self.first_node)])
        return {}

    def draw(self, figure: "Figure", outcome: Outcome) -> None:
        """The adjacency matrix with the nodes sorted by side: cut edges fill the two off-diagonal blocks."""
        places = np.argsort(np.argsort(outcome.genes, kind="stable"))
        ends = self.edges[:: len(self.edges) // 50000 + 1, :2].astype(int)
        is_cut = outcome.genes[ends[:, 0]] != outcome.genes[ends[:, 1]]
        axes = figure.subplots()
        for label, shown in (("cut edges", ends[is_cut]), ("other edges", ends[~is_cut])):
            axes.plot(places[shown].ravel(), places[shown[:, ::-1]].ravel(), ".", markersize=1.5, label=label)
        axes.set(aspect="equal", xlabel="nodes, sorted by side", ylabel="nodes, sorted by side")
        axes.legend(markerscale=8, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
        self.title(figure, outcome)
