"""A tour as a TSPLIB file, a list of names and a picture."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.spaces import named_columns
from ..files.text import write_csv
from ..output import Outcome, Output
from .distances import tour_length
from .picture import draw_tour
from .tsplib import write_tour

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .problem import TravellingSalesman  # noqa: F401


class TourOutput(Output["TravellingSalesman"]):
    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        cities = self.problem.solution(genes)
        if isinstance(cities[0], str):
            write_csv(folder / "solution.csv", [("stop", "name"), *enumerate(cities, 1)])
            cities = (self.problem.rows(genes) + 1).tolist()
        length = self.problem.value(tour_length(genes, self.problem.metric), genes)
        comment = f"{'Tour' if self.problem.closed else 'Open path'} of length {length:.15g}"
        write_tour(folder / "solution.tour", self.problem.name, cities, comment)
        return {}

    def variables(self, rows: Array, genes: Array) -> dict[str, Array]:
        """The file's row, from 1, at each stop. A tour that is the same both ways is listed in one direction."""
        tour = self.problem
        if len(genes) < tour.space.size:
            return {}
        stops = np.array([tour.rows(own) for own in rows])
        if tour.symmetric and not tour.ends:
            rest = stops[:, int(tour.closed) :]
            rest[:] = np.where(rest[:, :1] > rest[:, -1:], rest[:, ::-1], rest)
        return named_columns(stops + 1, "stop")

    def draw(self, figure: "Figure", outcome: Outcome) -> None:
        draw_tour(figure.subplots(), self.problem.instance, self.problem.rows(outcome.genes), self.problem.closed)
