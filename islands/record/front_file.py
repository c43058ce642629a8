"""A Pareto front as a table, as a few facts for the result, and as a picture."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..methods.pareto.front import Front, balanced, normalised
from ..operators.runtime.compiling import Array
from ..operators.spaces import named_values
from ..problems.base import Problem
from ..problems.files.text import write_csv
from ..problems.parts import Parts, flat_names
from .files import FRONT

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def named_objectives(problem: Problem, values: Array) -> dict[str, float]:
    """In the user's senses."""
    return dict(zip(problem.objectives, (problem.signs * values + 0.0).tolist(), strict=False))


def with_parts(row: dict[str, Any], parts: Parts) -> dict[str, Any]:
    for kind, values in parts.by_name().items():
        row = row | {f"{kind}.{name}" if name in row else name: value for name, value in flat_names(values).items()}
    return row


def _variables(solution: Any) -> dict[str, Any]:
    is_names = isinstance(solution, list) and all(isinstance(item, str) for item in solution)
    return {"columns": ", ".join(solution)} if is_names else named_values(solution)


def write_front(folder: Path, problem: Problem, front: Front) -> dict[str, Any]:
    rows = []
    for index in np.lexsort(front.values.T[::-1]):
        genes, _, _, parts = front.solution(index)
        row, inputs = named_objectives(problem, front.values[index]), _variables(problem.solution(genes))
        rows.append(
            with_parts(
                row | {f"x.{name}" if name in row else name: own for name, own in inputs.items()}, parts or Parts()
            )
        )
    columns = list(rows[0] if rows else problem.objectives)
    write_csv(folder / FRONT, [columns, *([row.get(name) for name in columns] for row in rows)])
    if not rows:
        return {"front": {"size": 0}}
    chosen = {
        f"best {name}": np.lexsort((*front.values.T, column))[0]
        for name, column in zip(problem.objectives, front.values.T, strict=True)
    }
    points = {
        label: named_objectives(problem, front.values[at])
        for label, at in (chosen | {"balanced": balanced(front.values)}).items()
    }
    reference = None if front.reference is None else named_objectives(problem, front.reference)
    return {"front": {"size": len(rows), "points": points, "reference": reference}}


def read_front(folder: Path, objectives: int) -> Array:
    with (folder / FRONT).open(encoding="utf-8", newline="") as file:
        return np.array([row[:objectives] for row in list(csv.reader(file))[1:]], float).reshape(-1, objectives)


def draw_front(figure: "Figure", folder: Path, problem: Problem) -> None:
    """A scatter for two objectives, and parallel coordinates for more."""
    names, axes = [f"{name} ({sense})" for name, sense in problem.objectives.items()], figure.subplots()
    if not len(values := read_front(folder, len(names))):
        return
    chosen = balanced(values * problem.signs)
    if len(names) == 2:
        axes.plot(*values.T, ".", markersize=4)
        axes.plot(*values[chosen], "o", color="C1", label="balanced")
        axes.set_xlabel(names[0], parse_math=False)
        axes.set_ylabel(names[1], parse_math=False)
    else:
        axes.plot(normalised(values).T, color="C0", alpha=max(0.05, min(0.6, 20 / len(values))), linewidth=0.8)
        axes.plot(normalised(values)[chosen], color="C1", linewidth=2, label="balanced")
        ranges = [
            f"{name}\n{column.min():.3g} to {column.max():.3g}" for name, column in zip(names, values.T, strict=True)
        ]
        axes.set_xticks(range(len(names)), ranges, parse_math=False)
        axes.set_yticks([0, 1], ["least", "most"])
    axes.legend(frameon=False)
