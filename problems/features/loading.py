"""From the settings of `problem=features` to one of its two problems."""

from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge
from pydantic import InstanceOf, StrictBool

from ...operators.runtime.errors import InputError
from ..files.data import Data
from ..files.options import Decimal, Encoding, Name, Names, Separator
from ..files.tables import Dialect, Table, read_table
from ..files.text import existing, instance_name
from .design import design_from
from .problem import LeastSquaresSelection, Selection, ValidatedSelection
from .trade_off import SizeAgainstFit


def _bundled_table() -> Table:
    from sklearn.datasets import load_diabetes

    return Table(Path("diabetes"), load_diabetes(as_frame=True).frame, ".")


def feature_selection(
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
    front: bool = False,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: Decimal = None,
    sheet: Name = None,
    header: bool | None = None,
    names: Literal["first", "last"] | None = None,
    index: bool | None = None,
    data: InstanceOf[Data] | None = None,
) -> Selection:
    """The table at `path`, or scikit-learn's diabetes data."""
    named, dialect = (
        None if target is None else str(target),
        Dialect(encoding, separator, decimal, sheet, header, names),
    )
    table = data.table() if data else read_table(existing(path), dialect, named) if path else _bundled_table()
    design = design_from(table, named, drop or (), keep or (), categorical or (), index, groups, time)
    if design.kept.all():
        raise InputError(f"{table.path} leaves no predictor to choose. {table.reading} {' '.join(design.notes)}")
    problem: Selection
    if front and (criterion or baselines):
        raise InputError("problem.front=true weighs size against R², so it takes no criterion and no baselines.")
    if criterion == "cv":
        from .validation import CrossValidation  # scikit-learn is slow to import

        validate = CrossValidation(design, model, folds or 5, scoring, positive, bool(time))
        problem = ValidatedSelection(design, validate, max_features, nested is not False)
    else:
        for_cv = {"model": model, "folds": folds, "scoring": scoring, "positive": positive}
        for key, value in (for_cv | {"groups": groups, "time": time, "nested": nested}).items():
            if value is not None:
                raise InputError(f"problem.{key} has no effect without problem.criterion=cv.")
        problem = (
            SizeAgainstFit(design, max_features) if front else LeastSquaresSelection(design, criterion, max_features)
        )
    problem.name, problem.reading = "table" if data else instance_name(table.path), table.reading
    problem.baselines = problem.baselines if baselines is None else baselines
    return problem
