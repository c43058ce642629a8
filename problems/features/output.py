"""The chosen predictors, with their coefficients and the greedy baselines."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...operators.runtime.clock import clock
from ...operators.runtime.compiling import Array
from ..files.text import counted, write_csv
from ..output import Outcome, Output
from .stepwise import METHODS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .problem import Selection  # noqa: F401


class SelectionOutput(Output["Selection"]):
    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        write_csv(folder / "solution.csv", [[name] for name in ("column", *self.problem.solution(genes))])
        return self._sizes()

    def _sizes(self) -> dict[str, Any]:
        return dict(zip(("rows", "predictors"), self.problem.design.predictors.shape, strict=True))

    def variables(self, rows: Array, genes: Array) -> dict[str, Array]:
        design = self.problem.design
        return dict(zip(np.array(design.names)[~design.kept][genes].tolist(), rows.T, strict=True))

    def run_baselines(self, folder: Path) -> dict[str, Any]:
        if not self.problem.baselines:
            return {}
        found = {method: row for method in METHODS if (row := self._baseline(method))}
        lines = [
            (name, row["value"], row["seconds"], len(row["solution"]), ", ".join(row["solution"]))
            for name, row in found.items()
        ]
        write_csv(folder / "baselines.csv", [("method", "value", "seconds", "predictors", "columns"), *lines])
        return {"baselines": found}

    def _baseline(self, method: str) -> dict[str, Any] | None:
        started, problem = clock(), self.problem
        if not (found := problem.greedy(method)):
            return None
        genes, energy = found
        return {
            "value": problem.value(energy, genes),
            "seconds": clock() - started,
            "solution": problem.solution(genes),
        }

    def summary(self, details: Mapping[str, Any]) -> list[tuple[str, str]]:
        lines = [("data", f"{details['rows']} rows, {counted(details['predictors'], 'predictor')}")]
        if 0 < len(slopes := details.get("coefficients", {})) <= 12:
            terms = "".join(f" {'-' if slope < 0 else '+'} {abs(slope):.4g} {name}" for name, slope in slopes.items())
            lines.append(("fit", f"{self.problem.design.target_name} = {details['intercept']:.4g}{terms}"))
        for method, row in details.get("baselines", {}).items():
            lines.append(
                (
                    method,
                    f"{row['value']:.10g} with {counted(len(row['solution']), 'predictor')}, in {row['seconds']:.2g} s",
                )
            )
        return lines

    def draw(self, figure: "Figure", outcome: Outcome) -> None:
        from .picture import draw_selection

        draw_selection(figure, self.problem.design, self.problem.mask(outcome.genes), outcome, self.problem.unit)


class LeastSquaresOutput(SelectionOutput):
    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        design = self.problem.design
        columns, target = design.predictors[:, self.problem.mask(genes)], design.target
        means, scales = columns.mean(axis=0), columns.std(axis=0)
        slopes = np.linalg.lstsq((columns - means) / scales, target - target.mean(), rcond=None)[0] / scales
        intercept = float(target.mean() - means @ slopes)
        coefficients = dict(zip(self.problem.solution(genes), slopes.tolist(), strict=True))
        write_csv(
            folder / "solution.csv", [("column", "coefficient"), ("(intercept)", intercept), *coefficients.items()]
        )
        return self._sizes() | {"intercept": intercept, "coefficients": coefficients}


class ValidatedOutput(SelectionOutput):
    def title(self, outcome: Outcome) -> str:
        nested = outcome.details.get("nested", {})
        estimate = (
            f"nested {nested['scoring']} {nested['value']:.3g} ± {nested['error']:.2g}, " if "value" in nested else ""
        )
        return f"{self.problem.name}: {estimate}{self.problem.unit} {outcome.value:.10g}"
