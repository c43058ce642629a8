"""Cross-validation of any scikit-learn model, as a subset's score."""

import copy
import pydoc
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError, suggestion
from .design import Design

MOST_CODES = 10  # a target with no more whole values than this may be classes
TRIED_PREDICTORS = 20
_FOR_REGRESSION = re.compile(r"r2|explained_variance|.*_error(_score)?|.*_deviance|d2_(pinball|tweedie).*")
# These single out one of two classes. Each has the ending of its version for more classes.
_FOR_TWO_CLASSES = {
    **dict.fromkeys(("f1", "precision", "recall", "jaccard"), "_macro"),
    **dict.fromkeys(("average_precision", "neg_brier_score", "positive_likelihood_ratio"), ""),
    "neg_negative_likelihood_ratio": "",
}
_POSITIVE_WORDS = ("1", "yes", "y", "true", "t", "positive", "pos")


class CrossValidation:
    """The mean score over folds that are the same for every subset."""

    def __init__(
        self, design: Design, model: Any, folds: int, scoring: str | None, positive: str | None, in_time: bool
    ) -> None:
        if scoring and scoring not in get_scorer_names():
            raise InputError(f"problem.scoring: no score '{scoring}'. {suggestion(scoring, get_scorer_names())}")
        self.folds, self.in_time, self.notes = folds, in_time, list[str]()
        self.model = _estimator(model, model is None and self._has_classes(design, scoring))
        self.classifies = is_classifier(self.model)
        self.scoring = scoring or ("accuracy" if self.classifies else "r2")
        self._check_agreement(design, model is not None)
        self.empty_model = DummyClassifier() if self.classifies else DummyRegressor()
        self.design, self.target = design, self._coded_target(design, positive)
        self.splits = list(self._splits())

    def _has_classes(self, design: Design, scoring: str | None) -> bool:
        """By the scorer, or else by the target."""
        if scoring:
            return not _FOR_REGRESSION.fullmatch(scoring)
        if design.target.dtype == object:
            return True
        codes = 0 if (design.target % 1).any() else len(np.unique(design.target))
        if codes == 2:
            self.notes.append(f"The two values of {design.target_name} are classes. problem.scoring=r2 fits a number.")
        elif 2 < codes <= MOST_CODES:
            self.notes.append(f"{design.target_name} is fitted as a number. problem.scoring=accuracy makes it classes.")
        return codes == 2

    def _check_agreement(self, design: Design, is_model_given: bool) -> None:
        kind, name = "classifier" if self.classifies else "regressor", design.target_name
        subject = f"problem.model is a {kind}" if is_model_given else f"problem.scoring={self.scoring} is for a {kind}"
        if design.target.dtype == object and not self.classifies:
            raise InputError(f"{subject}, but the target '{name}' is text.")
        if design.target.dtype != object and self.classifies and (design.target % 1).any():
            raise InputError(f"{subject}, but the target '{name}' is continuous.")
        for_numbers = bool(_FOR_REGRESSION.fullmatch(self.scoring))
        if not (self.classifies or for_numbers) or (for_numbers and design.target.dtype == object):
            raise InputError(f"{subject}, which problem.scoring={self.scoring} cannot score on '{name}'.")

    def _coded_target(self, design: Design, positive: str | None) -> Array:
        """As 1 and 0 where the scorer singles out a class."""
        classes = np.unique(design.target).tolist() if self.classifies else []
        ending = _FOR_TWO_CLASSES.get(self.scoring) or ("_ovr" if self.scoring == "roc_auc" else "")
        if len(classes) > 2 and ending:
            raise InputError(
                f"problem.scoring={self.scoring} is for two classes, but '{design.target_name}' has {len(classes)}. "
                f"Use {self.scoring}{ending}."
            )
        if len(classes) != 2 or self.scoring not in _FOR_TWO_CLASSES:
            if positive is not None:
                raise InputError(f"problem.positive has no effect with problem.scoring={self.scoring} on this target.")
            return design.target
        words = {(own if isinstance(own, str) else f"{own:g}").casefold(): own for own in classes}
        if positive is not None and positive.casefold() not in words:
            raise InputError(f"problem.positive: there is no class '{positive}'. {suggestion(positive, words)}")
        rarer = min(reversed(words), key=lambda word: (design.target == words[word]).sum())
        word = (positive or next((word for word in _POSITIVE_WORDS if word in words), rarer)).casefold()
        self.notes.append(f"For {self.scoring}, the positive class is {word} (problem.positive).")
        return design.target if words[word] == 1 else (design.target == words[word]).astype(int)

    def _splits(self) -> Iterator[tuple[Array, Array]]:
        blocks = self.design.blocks
        try:
            if blocks is None:
                splitter = (StratifiedKFold if self.classifies else KFold)(self.folds, shuffle=True, random_state=0)
                yield from splitter.split(self.target, self.target)
            elif self.in_time:
                times = np.unique(blocks)
                for parts in TimeSeriesSplit(self.folds).split(times):
                    earlier, later = (np.flatnonzero(np.isin(blocks, times[part])) for part in parts)
                    yield earlier, later
            else:
                splitter = (StratifiedGroupKFold if self.classifies else GroupKFold)(self.folds)
                yield from splitter.split(self.target, self.target, blocks)
        except ValueError as error:
            raise InputError(f"problem.folds: {error}") from None

    def try_out(self, cap: int) -> None:
        """Score one subset, to refuse a model, a scorer and folds that do not work together."""
        chosen = np.arange(len(self.design.names)) < min(cap, TRIED_PREDICTORS)
        with warnings.catch_warnings(record=True) as caught:
            try:
                if not np.isnan(self(chosen)):
                    return
                cause = str(caught[-1].message) if caught else "it is not a number"
            except Exception as error:
                cause = str(error)
        raise InputError(
            f"problem.model cannot be scored by problem.scoring={self.scoring} on problem.folds={self.folds} "
            f"of '{self.design.target_name}': {cause}"
        )

    def within(self, fold: int) -> "CrossValidation":
        """The same on one fold's training rows alone."""
        inner, rows = copy.copy(self), self.splits[fold][0]
        inner.design, inner.target = self.design.of_rows(rows), self.target[rows]
        with warnings.catch_warnings(action="ignore"):
            inner.splits = list(inner._splits())
        return inner

    def on_fold(self, fold: int, chosen: Array) -> float:
        predictors, (train, test) = self.design.predictors, self.splits[fold]
        model = clone(self.model if chosen.any() else self.empty_model)
        model.fit(predictors[np.ix_(train, chosen)], self.target[train])
        return float(get_scorer(self.scoring)(model, predictors[np.ix_(test, chosen)], self.target[test]))

    def __call__(self, chosen: Array) -> float:
        return float(np.mean([self.on_fold(fold, chosen) for fold in range(self.folds)]))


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
