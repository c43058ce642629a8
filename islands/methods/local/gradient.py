"""Searches that follow slopes: SciPy's Gauss-Newton, SQP and quasi-Newton solvers."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from ...operators.runtime.compiling import Array
from .differences import Differences, StalledError
from .task import ENERGY, PARTS, VIOLATION, Task

LARGEST_FOR_SQP = 150  # variables; above it, dense algebra costs more than L-BFGS-B's extra steps
# In widths of the box. A model that is too flat is corrected much sooner than one that is too steep, but can
# break SLSQP's arithmetic, so a search that ends early is tried again with the next.
FIRST_STEPS = (1e5, 10.0, 0.01)
MOST_ITERATIONS = 1000
MARGIN = 1e-10  # inside each constraint, in widths of the box, so that rounding leaves the solution feasible

warnings.filterwarnings("ignore", "Values in x were outside bounds", module="scipy")  # by rounding, and then clipped


def descend(task: Task, step: float) -> None:
    """`step` is that of the differences."""
    own, (constraints, equalities, residuals) = Differences(task, step), task.part_counts
    with suppress(StalledError, np.linalg.LinAlgError):
        if residuals and not (constraints or equalities):
            _gauss_newton(own)
        elif own.jacobian(own.start).any():
            # Under constraints, a long first step can end in a corner from which no slope leads back.
            steps = (10 ** task.rng.uniform(-1, 1), *FIRST_STEPS[2:]) if constraints or equalities else FIRST_STEPS
            for first_step in steps:
                gradients = len(own.energies)
                _quasi_newton(own, first_step)
                if own.value[VIOLATION] > 1e3 * task.first[VIOLATION] + 1e-3:
                    own.anchor = own.start  # it has lost a start that was better
                elif len(own.energies) > gradients + 2 * len(own.start):
                    break


def _gauss_newton(own: Differences) -> None:
    from scipy.optimize import least_squares

    scale = np.sqrt(own.value[ENERGY]) or 1.0
    least_squares(
        lambda x: own.values(x)[PARTS:] / scale,
        own.start,
        lambda x: own.jacobian(x)[PARTS:] / scale,
        (0, 1),
        ftol=1e-10,
        xtol=1e-12,
        gtol=None,
        max_nfev=MOST_ITERATIONS,
    )


def _quasi_newton(own: Differences, first_step: float) -> None:
    """Each function is divided by the size of its first slope, so that its units do not matter."""
    from scipy.optimize import Bounds, minimize

    start = own.anchor.copy()
    sizes = np.linalg.norm(own.jacobian(start), axis=1)
    sizes[sizes == 0] = 1.0
    limits, offset, scale = _limits(own, sizes), own.value[ENERGY], sizes[ENERGY] / first_step
    worst = 1e6 * scale  # stands in for a failure, so that the line search steps back

    def value(x: Array) -> float:
        return min(own.values(x)[ENERGY] - offset, worst) / scale

    is_sqp = bool(limits) or len(start) <= LARGEST_FOR_SQP
    options = {"ftol": 1e-13 if limits else 1e-30} if is_sqp else {"ftol": 0, "gtol": 0, "maxcor": 30}
    minimize(
        value,
        start,
        jac=lambda x: own.jacobian(x)[ENERGY] / scale,
        method="SLSQP" if is_sqp else "L-BFGS-B",
        bounds=Bounds(0, 1),
        constraints=limits,
        options=options | {"maxiter": 60 + 10 * len(start) if limits else MOST_ITERATIONS},
    )


def _limits(own: Differences, sizes: Array) -> list[dict[str, Any]]:
    """An equality is a constraint on each side, at its tolerance."""
    constraints, equalities, _ = own.task.part_counts
    equal = PARTS + constraints + np.arange(equalities)
    columns = np.concatenate([PARTS + np.arange(constraints), equal, equal])
    signs = np.repeat([-1.0, -1.0, 1.0], [constraints, equalities, equalities]) / sizes[columns]
    room = np.repeat([-MARGIN, 0.0], [constraints, 2 * equalities])
    room[constraints:] = 0.9999 * own.task.equality_tolerance / sizes[columns[constraints:]]

    def slack(x: Array) -> Array:
        return np.nan_to_num(signs * own.values(x)[columns] + room, nan=-1e6, posinf=1e6, neginf=-1e6)

    return [{"type": "ineq", "fun": slack, "jac": lambda x: signs[:, None] * own.jacobian(x)[columns]}] * bool(
        len(columns)
    )
