"""Feature selection by a least-squares criterion, or by cross-validation."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...operators.runtime.compiling import Array, kernel
from ...operators.runtime.errors import InputError
from ...operators.runtime.streams import below
from ...operators.spaces import Binary
from ..base import Problem, PythonObjective
from . import least_squares
from .design import Design
from .output import LeastSquaresOutput, ValidatedOutput
from .stepwise import greedy_subset
from .tuning import LeastSquaresTuning, ValidatedTuning

if TYPE_CHECKING:
    from .validation import CrossValidation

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


class Selection(Problem):
    """One bit for each predictor that is not forced in."""

    repair = staticmethod(enforce_cap)
    baselines = False  # whether the greedy searches are run too

    def __init__(self, design: Design, most: int, sense: str) -> None:
        """`most` caps the predictors, those that are forced in included."""
        self.design, self.sense, self.notes = design, sense, (*design.notes, *self.notes)
        kept, free = int(design.kept.sum()), int((~design.kept).sum())
        if most <= kept:
            raise InputError(f"problem.keep forces {kept} predictors in, which leaves no room under the cap of {most}.")
        self.cap = min(free, most - kept)
        self.start_share = min(0.5, self.cap / 2 / free)
        self.space = Binary(free, self.start_share)
        self.tie_break = least_squares.TIE * len(design.names) if sense == "max" else 0.0

    def identity(self) -> Any:
        design = self.design
        return (
            tuple(design.names),
            design.predictors,
            design.target,
            *([] if design.blocks is None else [design.blocks]),
        )

    def resources(self) -> dict[str, Any]:
        return {"cap": self.cap}

    def construct(self, genes: Array, rng: Array) -> None:
        """Start small: a fit costs the cube of its size, and good subsets are seldom large."""
        Binary(len(genes), min(self.start_share, STARTING_PREDICTORS / len(genes))).sample(genes, rng)

    def mask(self, genes: Array) -> Array:
        """Over all the predictors."""
        chosen = self.design.kept.copy()
        chosen[~self.design.kept] = genes
        return chosen

    def value(self, energy: float, genes: Array) -> float:
        return energy if self.sense == "min" else least_squares.TIE * int(self.mask(genes).sum()) - energy

    def solution(self, genes: Array) -> list[str]:
        return [name for name, chosen in zip(self.design.names, self.mask(genes), strict=True) if chosen]

    def encode(self, solution: Any) -> Array:
        if isinstance(solution, str):
            raise InputError("A solution is a list of predictors' names.")
        if unknown := [name for name in solution if name not in self.design.names]:
            raise InputError(f"There is no predictor named '{unknown[0]}'.")
        return np.isin(self.design.names, solution)[~self.design.kept].astype(np.int8)

    def greedy(self, method: str) -> tuple[Array, float] | None:
        """The subset and the energy that a classic greedy search finds, if it can be run."""
        raise NotImplementedError


class LeastSquaresSelection(Selection):
    energy, refresh = staticmethod(least_squares.energy), staticmethod(least_squares.refresh)
    tuning_class, output_class = LeastSquaresTuning, LeastSquaresOutput

    def __init__(self, design: Design, criterion: str | None, max_features: int | None) -> None:
        (rows, predictors), kept = design.predictors.shape, int(design.kept.sum())
        if design.target.dtype == object:
            raise InputError(
                f"The target '{design.target_name}' is text, which {criterion or 'bic'} cannot fit. "
                "Set problem.criterion=cv to classify it, or choose another problem.target."
            )
        if criterion is None and least_squares.bic_overfits(rows, predictors - kept):
            criterion = "ebic"
            self.notes += (
                f"{predictors - kept:,} predictors are many for {rows:,} rows, and plain BIC would admit some by "
                "chance, so the criterion is extended BIC (problem.criterion=ebic).",
            )
        if max_features is None and predictors > rows - 2:
            max_features = max(kept + 1, int(rows / math.log(rows)))
            self.notes += (f"With {predictors} predictors and {rows} rows, problem.max_features is {max_features}.",)
        self.criterion = criterion or "bic"
        super().__init__(
            design, min(max_features or predictors, rows - 2), "max" if criterion == "adjusted_r2" else "min"
        )
        self.unit, self.chosen = UNITS[self.criterion], {"criterion": self.criterion}
        self.baselines = self.space.size <= CHEAP_BASELINES

    def prepare(self) -> None:
        design = self.design
        self.model = least_squares.regression_from(
            design.predictors, design.kept, design.target, self.cap, self.criterion
        )

    def resources(self) -> dict[str, Any]:
        return super().resources() | {"model": self.model, "fit": self.new_cache()}

    def new_cache(self) -> Array:
        return least_squares.new_fit(self.cap)

    def parts(self, role: str) -> Mapping[str, Any]:
        return least_squares.MOVES if role == "moves" else {}

    def greedy(self, method: str) -> tuple[Array, float] | None:
        rows, predictors = self.design.predictors.shape
        if method == "backward" and predictors > rows - 2:
            return None
        model = self.model._replace(cap=self.space.size if method == "backward" else self.cap)
        fit, energies = least_squares.new_fit(model.cap), np.zeros(self.space.size)

        def energy(x: Array) -> float:
            return least_squares.energy(x, model, fit)

        def toggled(x: Array, allowed: Array) -> Array:
            least_squares.price_toggles(x, fit, model, energies)
            return energies

        return (genes := greedy_subset(method, self.space.size, self.cap, energy, toggled)), energy(genes)


class ValidatedSelection(Selection):
    is_cached = True
    compiled = False
    own_code = flatters = True
    tuning_class, output_class = ValidatedTuning, ValidatedOutput

    def __init__(self, design: Design, validate: "CrossValidation", max_features: int | None, nested: bool) -> None:
        super().__init__(design, max_features or len(design.names), "max")
        validate.try_out(int(design.kept.sum()) + self.cap)
        self.validate, self.notes = validate, (*self.notes, *validate.notes)
        self.unit, self.outer_folds = f"searched {validate.scoring}", validate.folds * nested

    def python_objective(self) -> PythonObjective:
        return PythonObjective(self._capped_score)

    def _capped_score(self, genes: Array) -> float:
        return -math.inf if genes.sum() > self.cap else -self._energy(genes)

    def _energy(self, genes: Array) -> float:
        return least_squares.TIE * self.mask(genes).sum() - self.validate(self.mask(genes))

    def greedy(self, method: str) -> tuple[Array, float]:
        def toggled(x: Array, allowed: Array) -> Array:
            flips = (x ^ (np.arange(len(x)) == gene) for gene in range(len(x)))
            return np.array(
                [self._energy(flipped) if ok else np.inf for flipped, ok in zip(flips, allowed, strict=True)]
            )

        return (genes := greedy_subset(method, self.space.size, self.cap, self._energy, toggled)), self._energy(genes)

    def within_fold(self, fold: int) -> "ValidatedSelection":
        inner = copy.copy(self)
        inner.validate = self.validate.within(fold)
        inner.design = inner.validate.design
        return inner

    def estimate(self, solutions: Sequence[Array]) -> dict[str, Any]:
        subsets = [self.mask(genes) for genes in solutions]
        scores = [self.validate.on_fold(fold, chosen) for fold, chosen in enumerate(subsets)]
        error = float(np.std(scores, ddof=1) / len(scores) ** 0.5)
        return {"scoring": self.validate.scoring, "value": float(np.mean(scores)), "error": error, "folds": scores}
