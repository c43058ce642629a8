"""The feature selection problem."""

import copy
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from annotated_types import Ge
from pydantic import StrictBool

from ...operators.compiling import Array, clock, kernel
from ...operators.errors import InputError
from ...operators.spaces import Binary
from ...operators.streams import below
from ..base import Outcome, Problem, PythonObjective
from ..options import Decimal, Encoding, Name, Names, Separator
from ..tables import Dialect, Table, read_table
from ..text import counted, existing, instance_name, write_csv
from . import least_squares
from .design import design_from
from .stepwise import METHODS, greedy_subset

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STARTING_PREDICTORS = 20
CHEAP_BASELINES = 300  # predictors
UNITS = {"bic": "BIC", "ebic": "extended BIC", "aic": "AIC", "adjusted_r2": "adjusted R²"}


@kernel
def enforce_cap(x: Array, rng: Array, cap: int) -> None:
    """Keep a random `cap` of the bits that are set."""
    ones = 0
    for bit in x:
        ones += bit
    for gene in range(len(x) if ones > cap else 0):
        if x[gene]:
            x[gene] = below(rng, ones) < cap
            ones, cap = ones - 1, cap - x[gene]


def _bundled_table() -> Table:
    from sklearn.datasets import load_diabetes

    return Table(Path("diabetes"), load_diabetes(as_frame=True).frame, ".")


class FeatureSelection(Problem):
    """The table at `path`, or scikit-learn's diabetes data."""

    energy, repair = staticmethod(least_squares.energy), staticmethod(enforce_cap)

    def __init__(
        self,
        path: Path | None = None,
        target: str | int | None = None,
        drop: Names = None,
        keep: Names = None,
        categorical: Names = None,
        criterion: Literal["bic", "ebic", "aic", "adjusted_r2", "cv"] | None = None,
        model: Any = None,
        folds: Annotated[int, Ge(2)] | None = None,
        scoring: str | None = None,
        positive: Name = None,
        groups: Name = None,
        time: StrictBool | Name = None,
        nested: bool | None = None,
        max_features: Annotated[int, Ge(1)] | None = None,
        baselines: bool | None = None,
        encoding: Encoding = None,
        separator: Separator = None,
        decimal: Decimal = None,
        sheet: Name = None,
        header: bool | None = None,
        names: Literal["first", "last"] | None = None,
        index: bool | None = None,
    ) -> None:
        named, dialect = (
            None if target is None else str(target),
            Dialect(encoding, separator, decimal, sheet, header, names),
        )
        table = read_table(existing(path), dialect, named) if path else _bundled_table()
        self.design = design_from(table, named, drop or (), keep or (), categorical or (), index, groups, time)
        self.name, self.reading, self.notes = instance_name(table.path), table.reading, self.design.notes
        free = int((~self.design.kept).sum())
        if not free:
            raise InputError(f"{table.path} leaves no predictor to choose. {table.reading} {' '.join(self.notes)}")
        self.criterion = criterion or self._default_criterion(free)
        self.chosen = {"criterion": self.criterion}
        self.sense = "max" if criterion in ("adjusted_r2", "cv") else "min"
        self.tie_break = least_squares.TIE * len(self.design.names) if self.sense == "max" else 0.0
        self.compiled = criterion != "cv"
        if self.compiled:
            for_cv = {"model": model, "folds": folds, "scoring": scoring, "positive": positive}
            self._use_least_squares(for_cv | {"groups": groups, "time": time, "nested": nested})
        self.cap = min(free, self._cap(max_features))
        if not self.compiled:
            from .validation import CrossValidation

            self.validate = CrossValidation(self.design, model, folds or 5, scoring, positive, bool(time))
            self.validate.try_out(len(self.design.names) - free + self.cap)
            self.unit, self.own_code, self.flatters = f"searched {self.validate.scoring}", True, True
            self.notes += tuple(self.validate.notes)
            self.outer_folds = 0 if nested is False else self.validate.folds
        self.start_share = min(0.5, self.cap / 2 / free)
        self.space = Binary(free, self.start_share)
        self.baselines = self.compiled and free <= CHEAP_BASELINES if baselines is None else baselines

    def _default_criterion(self, free: int) -> str:
        if not least_squares.bic_overfits(rows := len(self.design.target), free):
            return "bic"
        self.notes += (
            f"{free:,} predictors are many for {rows:,} rows, and plain BIC would admit some by chance, "
            "so the criterion is extended BIC (problem.criterion=ebic).",
        )
        return "ebic"

    def _use_least_squares(self, for_cv: dict[str, Any]) -> None:
        for key, value in for_cv.items():
            if value is not None:
                raise InputError(f"problem.{key} has no effect without problem.criterion=cv.")
        if self.design.target.dtype == object:
            raise InputError(
                f"The target '{self.design.target_name}' is text, which {self.criterion} cannot fit. "
                "Set problem.criterion=cv to classify it, or choose another problem.target."
            )
        self.unit, self.algorithm, self.refresh = UNITS[self.criterion], "annealing", least_squares.refresh

    def _cap(self, max_features: int | None) -> int:
        (rows, predictors), kept = self.design.predictors.shape, int(self.design.kept.sum())
        if max_features is None and self.compiled and predictors > rows - 2:
            max_features = max(kept + 1, int(rows / math.log(rows)))
            self.notes += (f"With {predictors} predictors and {rows} rows, problem.max_features is {max_features}.",)
        cap = min(max_features or predictors, rows - 2 if self.compiled else predictors)
        if cap <= kept:
            raise InputError(f"problem.keep forces {kept} predictors in, which leaves no room under the cap of {cap}.")
        return cap - kept

    def prepare(self) -> None:
        if self.compiled:
            design = self.design
            self.model = least_squares.regression_from(
                design.predictors, design.kept, design.target, self.cap, self.criterion
            )

    def identity(self) -> Any:
        design = self.design
        return (
            tuple(design.names),
            design.predictors,
            design.target,
            *([] if design.blocks is None else [design.blocks]),
        )

    def resources(self) -> dict[str, Any]:
        return {"cap": self.cap, **({"model": self.model, "fit": self.new_cache()} if self.compiled else {})}

    def construct(self, genes: Array, rng: Array) -> None:
        """Start small: a fit costs the cube of its size, and good subsets are seldom large."""
        Binary(len(genes), min(self.start_share, STARTING_PREDICTORS / len(genes))).sample(genes, rng)

    def new_cache(self) -> Array:
        return least_squares.new_fit(self.cap if self.compiled else 0)

    def python_objective(self) -> PythonObjective:
        return PythonObjective(self._validated, cached=True)

    def _validated(self, genes: Array) -> float:
        if genes.sum() > self.cap:
            return -math.inf
        chosen = self._chosen(genes)
        return self.validate(chosen) - least_squares.TIE * chosen.sum()

    def _chosen(self, genes: Array) -> Array:
        chosen = self.design.kept.copy()
        chosen[~self.design.kept] = genes
        return chosen

    def parts(self, role: str) -> Mapping[str, Any]:
        return least_squares.MOVES if role == "moves" and self.compiled else {}

    def evaluation_seconds(self, algorithm: str) -> float:
        size = min(self.cap, 10 + self.space.size / 10)
        if not self.compiled:
            return 0.02
        return 4e-7 + 6e-10 * size**3 if algorithm == "ga" else 8e-8 + 7e-10 * size**2

    def horizon(self, algorithm: str) -> int:
        if not self.compiled:
            return min(30 * self.space.size, 600)
        sweeps = 300 if algorithm == "ga" else 2000
        return min(sweeps * self.space.size, max(200_000, 200 * self.space.size) if self.criterion == "ebic" else 2**62)

    def temperatures(self, fixed_ladder: bool) -> tuple[float, float] | None:
        """Multiples of the price of one more predictor."""
        if not self.compiled:
            return None
        price = 2.0 if self.criterion == "aic" else math.log(self.model.rows)
        if self.criterion == "ebic":  # any hotter, and chance predictors would crowd every fit
            return 2.2, 0.5  # at 2, subsets are visited by their posterior odds
        if self.criterion == "adjusted_r2":
            genes = np.zeros(self.space.size, np.int8)
            genes[np.argsort(-abs(self.model.moments))[:50][: self.cap]] = 1
            price = (1 + least_squares.energy(genes, self.model, self.new_cache())) / self.model.rows
        return 0.5 * price, 0.08 * price

    def value(self, energy: float, genes: Array) -> float:
        return energy if self.sense == "min" else least_squares.TIE * int(self._chosen(genes).sum()) - energy

    def solution(self, genes: Array) -> list[str]:
        return [name for name, chosen in zip(self.design.names, self._chosen(genes), strict=True) if chosen]

    def encode(self, solution: Any) -> Array:
        if isinstance(solution, str):
            raise InputError("A solution is a list of predictors' names.")
        if unknown := [name for name in solution if name not in self.design.names]:
            raise InputError(f"There is no predictor named '{unknown[0]}'.")
        return np.isin(self.design.names, solution)[~self.design.kept].astype(np.int8)

    def _baseline(self, method: str) -> dict[str, Any]:
        started = clock()
        if self.compiled:
            model = self.model._replace(cap=self.space.size if method == "backward" else self.cap)
            fit, energies = least_squares.new_fit(model.cap), np.zeros(self.space.size)

        def energy(x: Array) -> float:
            if self.compiled:
                return least_squares.energy(x, model, fit)
            return least_squares.TIE * self._chosen(x).sum() - self.validate(self._chosen(x))

        def toggled(x: Array, allowed: Array) -> Array:
            if self.compiled:
                least_squares.price_toggles(x, fit, model, energies)
                return energies
            return np.array(
                [energy(x ^ (np.arange(len(x)) == gene)) if ok else np.inf for gene, ok in enumerate(allowed)]
            )

        genes = greedy_subset(method, self.space.size, self.cap, energy, toggled)
        return {
            "value": self.value(energy(genes), genes),
            "seconds": clock() - started,
            "solution": self.solution(genes),
        }

    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        rows, predictors = self.design.predictors.shape
        details: dict[str, Any] = {"rows": rows, "predictors": predictors}
        names = self.solution(genes)
        if self.compiled:
            columns, target = self.design.predictors[:, self._chosen(genes)], self.design.target
            means, scales = columns.mean(axis=0), columns.std(axis=0)
            slopes = np.linalg.lstsq((columns - means) / scales, target - target.mean(), rcond=None)[0] / scales
            details["intercept"] = float(target.mean() - means @ slopes)
            details["coefficients"] = dict(zip(names, slopes.tolist(), strict=True))
            table = [("column", "coefficient"), ("(intercept)", details["intercept"]), *details["coefficients"].items()]
        write_csv(folder / "solution.csv", table if self.compiled else [[name] for name in ("column", *names)])
        return details

    def run_baselines(self, folder: Path) -> dict[str, Any]:
        if not self.baselines:
            return {}
        rows, predictors = self.design.predictors.shape
        can_fit_all = not self.compiled or predictors <= rows - 2
        found = {method: self._baseline(method) for method in METHODS if method != "backward" or can_fit_all}
        lines = [
            (name, row["value"], row["seconds"], len(row["solution"]), ", ".join(row["solution"]))
            for name, row in found.items()
        ]
        write_csv(folder / "baselines.csv", [("method", "value", "seconds", "predictors", "columns"), *lines])
        return {"baselines": found}

    def within_fold(self, fold: int) -> "FeatureSelection":
        inner = copy.copy(self)
        inner.validate = self.validate.within(fold)
        inner.design = inner.validate.design
        return inner

    def estimate(self, solutions: Sequence[Array]) -> dict[str, Any]:
        subsets = [self._chosen(genes) for genes in solutions]
        scores = [self.validate.on_fold(fold, chosen) for fold, chosen in enumerate(subsets)]
        error = float(np.std(scores, ddof=1) / len(scores) ** 0.5)
        return {"scoring": self.validate.scoring, "value": float(np.mean(scores)), "error": error, "folds": scores}

    def summary(self, details: Mapping[str, Any]) -> list[tuple[str, str]]:
        lines = [("data", f"{details['rows']} rows, {counted(details['predictors'], 'predictor')}")]
        if 0 < len(slopes := details.get("coefficients", {})) <= 12:
            terms = "".join(f" {'-' if slope < 0 else '+'} {abs(slope):.4g} {name}" for name, slope in slopes.items())
            lines.append(("fit", f"{self.design.target_name} = {details['intercept']:.4g}{terms}"))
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

        draw_selection(figure, self.design, self._chosen(outcome.genes), outcome, self.unit)
        self.title(figure, outcome)
