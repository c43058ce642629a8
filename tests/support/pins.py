"""Seeded runs whose results are pinned, so that a change to them is never an accident.

When results are meant to change, `scripts/renew-pins` records them again.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import islands
from islands.operators.runtime.plain import plain

FILE = Path(__file__).parents[1] / "fixtures" / "pins.json"
POINTS = 8


@islands.objective(islands.Real(-5, 5, size=4))
def valley(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


@islands.objective(islands.Integer(0, 5, size=12), constraints=lambda x: 20 - x.sum(), sense="max")
def ties(x):
    return np.nan if x[0] == x[1] == 5 else (x % 3 * np.arange(12)).sum() // 2


PROBLEMS = {
    "tsp": ("tsp", {"cities": 120}, 60_000),
    "function": ("function", {"dimensions": 6}, 3000),
    "trap": ("function", {"name": "trap", "dimensions": 60}, 3000),
    "features": ("features", {}, 120),
    "maxcut": ("maxcut", {"nodes": 150}, 2500),
    "image": ("image", {"size": 8, "prior": "quadratic"}, 500),
    "valley": (valley, {}, 700),
    "ties": (ties, {}, 500),
}
ALGORITHMS = {name: {"name": name} for name in ("ga", "annealing", "tempering", "hybrid")}
CASES = {f"{problem} {name}": (problem, method) for problem in PROBLEMS for name, method in ALGORITHMS.items()}
CASES["valley polish"] = "valley", {"name": "ga", "polish": True}
CASES["function textbook"] = "function", {"name": "ga", "crossover": "sbx", "mutation": ["gaussian", "polynomial"]}


def start(case, folder):
    """Stopped part-way through an epoch."""
    objective, problem, budget = PROBLEMS[CASES[case][0]]
    quick = {"cluster": "inline", "tracking": "none", "pictures": False, "output": folder, "horizon": budget}
    return islands.optimize(
        objective, problem=problem, algorithm=CASES[case][1], seed=7, stop={"evaluations": budget // 2 + 1}, **quick
    )


def finish(case, folder):
    objective, _, budget = PROBLEMS[CASES[case][0]]
    result = islands.resume(folder, None if isinstance(objective, str) else objective, stop={"evaluations": budget})
    rows = result.history.iloc[np.linspace(0, len(result.history) - 1, POINTS).astype(int)]
    curve = {name: rows[name].tolist() for name in ("epoch", "evaluations", "best")}
    return curve | {"solution": plain(result.solution)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        lines = []
        for case in CASES:
            start(case, Path(scratch, case))
            lines.append(f"{json.dumps(case)}: {json.dumps(finish(case, Path(scratch, case)))}")
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"Pinned {len(lines)} runs in {FILE}", file=sys.stderr)
