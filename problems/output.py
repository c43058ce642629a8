"""How a problem's solution is written, summarised and drawn."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from ..operators.runtime.compiling import Array
from ..operators.spaces import named_columns
from .pictures import draw_genes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .base import Problem

P = TypeVar("P", bound="Problem")


class Outcome(NamedTuple):
    """A finished search, as a picture sees it."""

    genes: Array
    value: float
    details: Mapping[str, Any]
    history: Mapping[str, Array]


class Output(Generic[P]):
    solution_is_file = False  # whether result.json names a file in the place of the solution
    shows_mean = False  # whether a sample is best shown by each gene's mean

    def __init__(self, problem: P) -> None:
        self.problem = problem

    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        """Write the solution in its field's format, and return any further facts for result.json."""
        return {}

    def run_baselines(self, folder: Path) -> dict[str, Any]:
        """The same for what its field's classic methods find. A run that was cut short does not wait for them."""
        return {}

    def variables(self, rows: Array, genes: Array) -> dict[str, Array]:
        """Draws as a column for each name. The rows hold only the listed genes."""
        if len(genes) < self.problem.space.size:
            return {f"gene[{gene}]": column for gene, column in zip(genes, rows.T, strict=True)}
        return named_columns(self.problem.space.decode_batch(rows))

    def write_uncertainty(self, deviations: Array, folder: Path) -> dict[str, Any]:
        """Like `write`, for the genes' standard deviations, if it `shows_mean`."""
        return {}

    def summary(self, details: Mapping[str, Any]) -> list[tuple[str, str]]:
        """Those facts as labelled lines for the terminal."""
        return []

    def draw(self, figure: "Figure", outcome: Outcome) -> None:
        draw_genes(figure.subplots(), self.problem.space, outcome.genes)

    def title(self, outcome: Outcome) -> str:
        return f"{self.problem.name}: {self.problem.unit} {outcome.value:.10g}"
