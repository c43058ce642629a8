"""The chosen predictors, and quality against time beside the greedy baselines."""

import numpy as np
from matplotlib.figure import Figure

from ...operators.runtime.compiling import Array
from ..output import Outcome
from .design import Design

SHOWN = 30


def draw_selection(figure: Figure, design: Design, chosen: Array, outcome: Outcome, unit: str) -> None:
    figure.set_size_inches(11, 5.5)
    figure.set_layout_engine("constrained")
    left, right = figure.subplots(1, 2)
    names = np.array(design.names, object)[chosen]
    if "coefficients" in outcome.details:
        slopes = np.array(list(outcome.details["coefficients"].values()))
        sizes = slopes * design.predictors[:, chosen].std(axis=0) / design.target.std()
        left.set_xlabel("standardised coefficient")
    else:
        sizes = np.ones(len(names))
        left.set(xticks=[], xlabel="chosen predictors")
    largest = np.argsort(-abs(sizes), kind="stable")[:SHOWN][::-1]
    left.barh(range(len(largest)), sizes[largest])
    left.set_yticks(range(len(largest)), [name[:30] for name in names[largest]], parse_math=False)

    seconds, best = outcome.history["seconds"], outcome.history["best"]
    first = min(1, len(best) - 1)  # a random start would flatten the differences that matter
    right.step(seconds[first:], best[first:], ".-", where="post", label="islands")
    for marker, (method, row) in zip("s^D", outcome.details.get("baselines", {}).items(), strict=False):
        right.plot(row["seconds"], row["value"], marker, label=method)
    right.set(xscale="log", xlabel="seconds", ylabel=unit)
    right.legend()
