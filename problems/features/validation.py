"""Cross-validation of any scikit-learn model, as a subset's score."""

import pydoc
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators

from ...operators.compiling import Array
from ...operators.errors import InputError, suggestion
from .design import Design


class CrossValidation:
    """The mean score over folds that are the same for every subset."""

    def __init__(self, design: Design, model: Any, folds: int, scoring: str | None) -> None:
        self.predictors, self.target = design.predictors, design.target
        has_classes = design.target.dtype == object
        self.model = _estimator(model, has_classes)
        classifies = is_classifier(self.model)
        if has_classes and not classifies:
            raise InputError(f"problem.model is a regressor, but the target '{design.target_name}' is text.")
        if classifies and not has_classes and (design.target % 1).any():
            raise InputError(f"problem.model is a classifier, but the target '{design.target_name}' is continuous.")
        self.scoring = scoring or ("accuracy" if classifies else "r2")
        if self.scoring not in get_scorer_names():
            raise InputError(f"problem.scoring: no score '{scoring}'. {suggestion(self.scoring, get_scorer_names())}")
        self.empty_model = DummyClassifier() if classifies else DummyRegressor()
        splitter = (StratifiedKFold if classifies else KFold)(folds, shuffle=True, random_state=0)
        try:
            self.splits = list(splitter.split(self.predictors, self.target))
        except ValueError as error:
            raise InputError(f"problem.folds: {error}") from None

    def __call__(self, chosen: Array) -> float:
        columns, target, scorer = self.predictors[:, chosen], self.target, get_scorer(self.scoring)
        model = self.model if chosen.any() else self.empty_model
        scores = [
            scorer(clone(model).fit(columns[train], target[train]), columns[test], target[test])
            for train, test in self.splits
        ]
        return float(np.mean(scores))


def _estimator(model: Any, has_classes: bool) -> Any:
    """From a class name, a dict of `_target_` and arguments, or an estimator itself."""
    if model is None:
        linear = _estimator("LogisticRegression" if has_classes else "LinearRegression", has_classes)
        return make_pipeline(StandardScaler(), linear) if has_classes else linear
    if isinstance(model, str | dict):
        model = _built({"_target_": model} if isinstance(model, str) else model)
    if not hasattr(model, "get_params"):
        raise InputError("problem.model must name a scikit-learn estimator, or hold its name as _target_.")
    unseeded = [name for name, value in model.get_params().items() if name.endswith("random_state") and value is None]
    return clone(model).set_params(**dict.fromkeys(unseeded, 0))


def _built(spec: Any) -> Any:
    if isinstance(spec, list):
        return [_built(item) for item in spec]
    if not isinstance(spec, dict) or "_target_" not in spec:
        return spec
    name, settings = spec["_target_"], {key: _built(value) for key, value in spec.items() if key != "_target_"}
    factory: Any = pydoc.locate(name) if "." in name else dict(all_estimators()).get(name)
    if not callable(factory):
        raise InputError(f"problem.model: no estimator '{name}'. {suggestion(name, dict(all_estimators()))}")
    try:
        return factory(*settings.pop("_args_", ()), **settings)
    except TypeError as error:
        raise InputError(f"problem.model: {error}") from None
