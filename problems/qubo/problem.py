"""Minimising x'Qx over bits, or an Ising energy over spins, as a cut with biases."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Interval
from pydantic import InstanceOf

from ...operators.runtime.errors import InputError
from ...operators.runtime.streams import stream
from ...operators.spaces import Binary
from ..files.data import Data, as_pairs
from ..files.options import Encoding
from ..files.text import existing, instance_name
from ..maxcut.cut import climb
from ..maxcut.edges import MAX_EDGES, MAX_NODES
from ..maxcut.output import CutOutput
from ..maxcut.problem import GraphProblem
from ..maxcut.tuning import CutTuning
from ..output import Outcome, Output
from .formats import read_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class QuboTuning(CutTuning):
    def temperatures(self, fixed_ladder: bool) -> tuple[float, float]:
        """From what flips cost at local minima, since penalties make a random state's fields a poor guide."""
        genes, fields, rng, costs = np.zeros(self.size, np.int8), self.problem.new_cache(), stream(0), []
        for _ in range(1 + 2000 // (self.size + 200)):
            self.problem.space.sample(genes, rng)
            climb(genes, rng, self.problem.graph, fields)
            costs.append(abs(fields))
        joined = np.concatenate(costs)
        if not len(joined := joined[joined > 1e-9 * joined.max()]):
            return super().temperatures(fixed_ladder)
        small, typical = np.quantile(joined, [0.03, 0.5]).tolist()
        return 0.24 * typical, max(1e-4 * typical, min(0.028 * typical, 0.25 * small))


class QuboOutput(CutOutput):
    columns = ("variable", "value")

    def draw(self, figure: "Figure", outcome: Outcome) -> None:
        Output.draw(self, figure, outcome)


class Qubo(GraphProblem):
    """Every entry counts, in either triangle. With `mirror`, each one off the diagonal stands for two."""

    unit = "energy"
    tuning_class, output_class = QuboTuning, QuboOutput

    def __init__(
        self,
        path: Path | None = None,
        data: InstanceOf[Data] | None = None,
        sense: Literal["min", "max"] | None = None,
        mirror: bool | None = None,
        spins: bool | None = None,
        format: Literal["entries", "matrix"] | None = None,
        encoding: Encoding = None,
        variables: Annotated[int, Interval(ge=1, le=MAX_NODES)] = 400,
        instance: Annotated[int, Ge(0)] | None = None,
    ) -> None:
        if data:
            self.name, model = "qubo", data.pairs()
            if instance is not None:
                raise InputError("problem.instance has no effect with problem.data.")
        elif path:
            self.name = instance_name(path) + (f".{instance}" if instance else "")
            model = read_model(existing(path), encoding, format, instance)
        else:
            self.name, model = f"qubo{variables}", _generated(variables, instance or 0)
        facts, entries = model.facts, model.arrays["values"]
        if facts["size"] > MAX_NODES or len(entries) > MAX_EDGES:
            raise InputError(f"A QUBO is limited to {MAX_NODES:,} variables and {MAX_EDGES:,} entries.")
        if spins is not None and spins != facts.get("spins", spins):
            raise InputError(f"problem.spins={str(spins).lower()} contradicts the model's own kind of variable.")
        self.sense, self.labels, self.first_node = (
            sense or facts.get("sense", "min"),
            model.labels,
            facts.get("first", 0),
        )
        self.space, self.states = Binary(facts["size"]), (-1, 1) if spins or facts.get("spins") else (0, 1)
        mirror = facts.get("mirror", False) if mirror is None else mirror
        self._as_cut(entries, 2 if mirror else 1, facts.get("offset", 0.0))
        kind, count = "spins of ±1" if self.states[0] else "bits", "twice" if mirror else "once"
        meaning = f"The variables are {kind} (problem.spins). Entries off the diagonal count {count} (problem.mirror)."
        self.notes = (*facts.get("notes", ()), meaning)

    def _as_cut(self, entries: Any, repeats: int, offset: float) -> None:
        """With c = 1 for a cut edge, x·y = (x + y - c) / 2 for bits, and s·t = 1 - 2c for spins."""
        size, is_own = self.space.size, entries[:, 0] == entries[:, 1]
        ends, weights = entries[~is_own, :2].astype(np.int64), self.sign * repeats * entries[~is_own, 2]
        own = np.bincount(entries[is_own, 0].astype(np.int64), self.sign * entries[is_own, 2], size).astype(float)
        keys, which = np.unique(ends.min(axis=1) * size + ends.max(axis=1), return_inverse=True)
        ends, weights = np.column_stack(np.divmod(keys, size)), np.bincount(which, weights, len(keys))
        if self.states[0]:
            self.biases, self.offset, weights = 2 * own, float(weights.sum() - own.sum()), 2 * weights
        else:
            self.biases, weights = own + np.bincount(ends.ravel(), weights.repeat(2) / 2, size), weights / 2
        self.edges, self.offset = np.column_stack([ends, weights]).astype(float), self.offset + self.sign * offset

    def identity(self) -> Any:
        return self.edges, self.biases, self.offset


def _generated(size: int, seed: int) -> Data:
    rng = np.random.default_rng(seed)
    rows, columns = np.hstack([[np.arange(size)] * 2, rng.integers(size, size=(2, 5 * size))])
    return as_pairs(rows, columns, rng.integers(-100, 101, len(rows)), size)
