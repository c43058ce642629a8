"""How far a search has come."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from ..evaluation.evaluator import Evaluation
from ..evaluation.failures import Causes, combined, listed
from ..methods.messages import NO_SOLUTION, Solution
from ..methods.pareto.front import Front
from ..operators.runtime.errors import ObjectiveError
from ..operators.runtime.state import State, Stateful
from ..planning.plan import Plan

COST_KEYS = {name: name for name in ("evaluations", "seconds", "nans", "failures", "causes")}


@dataclass
class Costs:
    evaluations: int = 0
    seconds: float = 0.0
    nans: int = 0
    failures: int = 0
    causes: Causes = field(default_factory=dict)  # of the failures


@dataclass
class Progress(Costs, Stateful):
    best: Solution = NO_SOLUTION
    epochs: int = 0
    stopped_by: str | None = None
    front: Front | None = None
    found_by: str | None = None  # the method whose island found the best

    stored: ClassVar = {
        **COST_KEYS,
        "epochs": "epochs",
        "stopped_by": "stopped_by",
        "found_by": "found_by",
    }

    def save(self) -> State:
        return super().save() | {"best": self.best.save(), "front": self.front and self.front.save()}

    @classmethod
    def restored(cls, state: State) -> "Progress":
        front = state["front"] and Front.restored(state["front"])
        (progress := cls(best=Solution.restored(state["best"]), front=front)).restore(state)
        return progress

    def with_costs(self, more: Costs) -> "Progress":
        sums = {
            name: getattr(self, name) + getattr(more, name) for name in ("evaluations", "nans", "failures", "seconds")
        }
        return replace(self, **sums, causes=combined([self.causes, more.causes]))


class Status(NamedTuple):
    """What a user's callback is told after an epoch."""

    epoch: int
    evaluations: int
    seconds: float
    best: float  # NaN until there is one
    solution: Any
    feasible: bool

    @classmethod
    def of(cls, plan: Plan, progress: Progress) -> "Status":
        genes, value = progress.best.genes, history_row(plan, progress)["best"]
        solution = None if genes is None else plan.problem.solution(genes)
        return cls(
            progress.epochs, progress.evaluations, progress.seconds, value, solution, not progress.best.violation
        )


@dataclass
class Update:
    progress: Progress
    rows: list[dict[str, float]] = field(default_factory=list)
    log: list[Evaluation] = field(default_factory=list)
    error: BaseException | None = None
    interrupted: bool = False


def gap(value: float, optimum: float, sign: float) -> float:
    """How much worse than the optimum, relative to it; absolute where it is zero."""
    return sign * (value - optimum) / (abs(optimum) or 1.0)


def history_row(plan: Plan, progress: Progress) -> dict[str, float]:
    problem, optimum, (genes, energy, violation, parts) = plan.problem, plan.config.problem.optimum, progress.best
    value = math.nan if genes is None else problem.value(energy, genes)
    row = {"epoch": progress.epochs, "evaluations": progress.evaluations, "seconds": progress.seconds, "best": value}
    if isinstance(optimum, float):
        row["gap"] = gap(value, optimum, problem.sign)
    return row | ({"violation": violation} if problem.constrained or (parts and parts.is_constrained) else {})


def no_number(progress: Progress, constrained: bool) -> ObjectiveError:
    culprit = "The objective or a constraint" if constrained else "The objective"
    return ObjectiveError(
        f"{culprit} gave no usable number in {progress.evaluations:,} evaluations: {progress.nans:,} were NaN, "
        f"{progress.failures:,} failed, and any others were infinite."
        + "".join(f"\n{line}" for line in listed(progress.causes))
    )
