"""The max-cut problem, and what it shares with QUBO."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Interval
from pydantic import InstanceOf

from ...operators.metropolis.moves import Move
from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ...operators.spaces import Binary
from ..base import Problem
from ..files.data import Data
from ..files.options import Encoding
from ..files.text import existing, instance_name
from . import cut
from .edges import MAX_NODES, edges_in, read_edges
from .output import CutOutput
from .tuning import CutTuning


class GraphProblem(Problem):
    """A bit for each node. Its energy is the biases of the ones, less the weight of the edges that they cut."""

    energy, refresh = staticmethod(cut.negative_cut), staticmethod(cut.fill_fields)
    tuning_class, output_class = CutTuning, CutOutput
    edges: Array  # rows (i, j, weight)
    biases: Array
    offset = 0.0
    labels: list[Any] | None = None  # of the nodes, unless they are numbered
    first_node = 0
    states = (0, 1)  # what a solution calls a bit's two values

    def prepare(self) -> None:
        self.graph = cut.graph_of(self.space.size, self.edges, self.biases, self.offset)

    def resources(self) -> dict[str, Any]:
        return {"graph": self.graph, "fields": self.new_cache()}

    def new_cache(self) -> Array:
        return np.zeros(self.space.size)

    def parts(self, role: str) -> Mapping[str, Any]:
        flip = cut.flip_in_matrix if cut.is_dense(self.space.size, self.edges) else cut.flip
        moves = {"sweep": Move(cut.propose_next, flip), "flip": Move(cut.propose_any, flip)}
        return {"moves": moves, "local_search": {"climb": cut.climb}}.get(role, {})  # type: ignore[return-value]

    def solution(self, genes: Array) -> Any:
        values = np.array(self.states)[genes]
        return dict(zip(self.labels, values.tolist(), strict=True)) if self.labels else values

    def encode(self, solution: Any) -> Array:
        if isinstance(solution, Mapping):
            known = {str(label): value for label, value in solution.items()}
            if missing := [label for label in self.labels or range(self.space.size) if str(label) not in known]:
                raise InputError(f"The solution has no value for {missing[0]!r}.")
            solution = [known[str(label)] for label in self.labels or range(self.space.size)]
        if self.states != (0, 1) and np.isin(solution, self.states).all():
            solution = np.equal(solution, self.states[1])
        return self.space.encode(solution)


class MaxCut(GraphProblem):
    """A Gset edge list at `path`, or a random graph of `nodes` nodes drawn from the seed `instance`."""

    sense, unit = "max", "cut"

    def __init__(
        self,
        path: Path | None = None,
        encoding: Encoding = None,
        counts: bool | None = None,
        nodes: Annotated[int, Interval(ge=2, le=MAX_NODES)] = 400,
        instance: Annotated[int, Interval(ge=0)] = 0,
        data: InstanceOf[Data] | None = None,
    ) -> None:
        if data:
            self.name, (nodes, edges, self.first_node, self.notes, self.labels) = "graph", edges_in(data)
        elif path:
            self.name = instance_name(path)
            nodes, edges, self.first_node, self.notes, _ = read_edges(existing(path), encoding, counts)
        else:
            self.name, self.first_node = f"graph{nodes}", 1
            ends = np.random.default_rng(instance).integers(nodes, size=(5 * nodes, 2))
            edges = np.column_stack([ends, np.ones(len(ends))])
        self.edges = edges[edges[:, 0] != edges[:, 1]]  # a loop is never cut
        self.space, self.biases = Binary(nodes), np.zeros(nodes)
        self.floor = -self.edges[:, 2].clip(0).sum()

    def identity(self) -> Any:
        return self.space.size, self.edges
