"""The max-cut problem."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Interval

from ...operators.metropolis.moves import Move
from ...operators.runtime.compiling import Array
from ...operators.spaces import Binary
from ..base import Problem
from ..files.options import Encoding
from ..files.text import existing, instance_name
from .cut import Graph, climb, fill_fields, flip, negative_cut, propose_any, propose_next
from .edges import MAX_NODES, read_edges
from .output import CutOutput
from .tuning import CutTuning


class MaxCut(Problem):
    """A Gset edge list at `path`, or a random graph of `nodes` nodes drawn from the seed `instance`."""

    sense, unit = "max", "cut"
    energy, refresh = staticmethod(negative_cut), staticmethod(fill_fields)
    tuning_class, output_class = CutTuning, CutOutput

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
