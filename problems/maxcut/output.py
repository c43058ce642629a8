"""A cut as a list of sides, and as a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...operators.runtime.compiling import Array
from ..files.text import write_csv
from ..output import Outcome, Output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .problem import GraphProblem  # noqa: F401


class CutOutput(Output["GraphProblem"]):
    columns = ("node", "side")

    def _names(self) -> Sequence[Any]:
        first = self.problem.first_node
        return self.problem.labels or range(first, first + self.problem.space.size)

    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        values = np.array(self.problem.states)[genes].tolist()
        write_csv(folder / "solution.csv", [self.columns, *zip(self._names(), values, strict=True)])
        return {}

    def variables(self, rows: Array, genes: Array) -> dict[str, Array]:
        labels, columns = self.problem.labels, np.array(self.problem.states)[rows].T
        return {str(labels[gene]) if labels else f"x[{gene}]": own for gene, own in zip(genes, columns, strict=True)}

    def draw(self, figure: "Figure", outcome: Outcome) -> None:
        """The adjacency matrix with the nodes sorted by side: cut edges fill the two off-diagonal blocks."""
        places = np.argsort(np.argsort(outcome.genes, kind="stable"))
        ends = self.problem.edges[:: len(self.problem.edges) // 50000 + 1, :2].astype(int)
        is_cut = outcome.genes[ends[:, 0]] != outcome.genes[ends[:, 1]]
        axes = figure.subplots()
        for label, shown in (("cut edges", ends[is_cut]), ("other edges", ends[~is_cut])):
            axes.plot(places[shown].ravel(), places[shown[:, ::-1]].ravel(), ".", markersize=1.5, label=label)
        axes.set(aspect="equal", xlabel="nodes, sorted by side", ylabel="nodes, sorted by side")
        axes.legend(markerscale=8, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
