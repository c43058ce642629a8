"""A cut as a list of sides, and as a picture."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...operators.runtime.compiling import Array
from ..files.text import write_csv
from ..output import Outcome, Output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .problem import MaxCut  # noqa: F401


class CutOutput(Output["MaxCut"]):
    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        write_csv(folder / "solution.csv", [("node", "side"), *enumerate(genes.tolist(), self.problem.first_node)])
        return {}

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
