"""Scoring a user's objective again, so that the reported value is one that the solution really has."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..evaluation.evaluator import Evaluation, Rescored
from ..evaluation.failures import Causes, combined
from ..methods.messages import NO_SOLUTION, Solution
from ..operators.runtime.compiling import Array
from ..operators.runtime.state import State, Stateful
from ..problems.base import Problem
from .progress import COST_KEYS, Costs

MOST_REPEATS, MOST_CANDIDATES = 400, 16
CHECK_REPEATS = 8
FALSE_ALARMS = 1e-6  # the chance that noise alone makes an objective seem changed

Rescore = Callable[[Array], Rescored]


def reserve(problem: Problem, evaluations: int) -> int:
    """How many of so many evaluations are kept for the end: one or, under noise, about a tenth."""
    if not problem.recounts:
        return 0
    if not problem.noisy:
        return min(1, evaluations - 1)
    return min(MOST_REPEATS, max(evaluations // 10, min(12, evaluations // 3)))


@dataclass
class Recount(Costs, Stateful):
    best: Solution = NO_SOLUTION
    repeats: int = 0  # the fresh values that its score rests on
    error: float | None = None  # the standard error of their mean, under noise
    searched: Solution | None = None  # as the search saw it, if that did not repeat

    stored: ClassVar = {
        **COST_KEYS,
        "repeats": "repeats",
        "standard_error": "error",
    }

    def save(self) -> State:
        return super().save() | {"best": self.best.save(), "searched": self.searched and self.searched.save()}

    @classmethod
    def restored(cls, state: State) -> "Recount":
        searched = state["searched"] and Solution.restored(state["searched"])
        (recount := cls(best=Solution.restored(state["best"]), searched=searched)).restore(state)
        return recount


class Recounter:
    """`scale` is a typical size of the objective's values, against which rounding near zero is judged."""

    def __init__(self, rescore: Rescore, scale: float) -> None:
        self.rescore, self.rounding = rescore, 1e-12 * min(1.0, scale)
        self.log: list[Evaluation] = []
        self.causes: Causes = {}

    def scores(self, solutions: Sequence[Solution], repeats: int = 1) -> Array:
        """[solution, repeat, (violation, energy)], with NaN for a failure. Repeats take turns, in case noise drifts."""
        log, causes = self.rescore(np.array([solution.genes for solution in solutions] * repeats))
        self.log, self.causes = self.log + log, combined([self.causes, causes])
        found = np.array([(evaluation.violation, evaluation.energy) for evaluation in log])
        return found.reshape(repeats, len(solutions), 2).swapaxes(0, 1)

    def agree(self, first: ArrayLike, second: ArrayLike) -> bool:
        return bool(np.isclose(first, second, rtol=1e-9, atol=(1e-12, self.rounding)).all())

    def once(self, best: Solution) -> Recount:
        fresh = self.scores([best])[0, 0]
        if np.isnan(fresh).any():
            return self._counted(Recount(best=best))
        if self.agree(fresh, best.rank):
            return self._counted(Recount(best=best._replace(parts=self.log[-1].parts), repeats=1))
        violation, energy = fresh.tolist()
        return self._counted(
            Recount(best=Solution(best.genes, energy, violation, self.log[-1].parts), repeats=1, searched=best)
        )

    def by_repeats(self, candidates: list[Solution], allowance: int) -> Recount:
        """Half of the repeats choose, by successive halving.

        The rest score the winner, free of the luck that chose it.
        """
        candidates = candidates[: max(1, min(MOST_CANDIDATES, allowance // 6))]
        seen: list[list[Array]] = [[] for _ in candidates]
        alive, left = list(range(len(candidates))), allowance // 2
        while len(alive) > 1 and left >= len(alive):
            repeats = max(1, left // math.ceil(math.log2(len(alive))) // len(alive))
            for index, scores in zip(alive, self.scores([candidates[index] for index in alive], repeats), strict=True):
                seen[index].extend(scores)
            left -= repeats * len(alive)
            alive = sorted(alive, key=lambda index: _mean(np.array(seen[index])))[: math.ceil(len(alive) / 2)]
        winner = candidates[alive[0]]
        fresh = _usable(self.scores([winner], allowance - len(self.log))[0])
        if not len(fresh):
            return self._counted(Recount(best=candidates[0]))
        error = float(fresh[:, 1].std(ddof=1) / len(fresh) ** 0.5) if len(fresh) > 1 else None
        violation, energy = _mean(fresh)
        parts = next((own.parts for own in self.log[::-1] if own.status in ("ok", "infeasible")), None)
        return self._counted(
            Recount(best=Solution(winner.genes, energy, violation, parts), repeats=len(fresh), error=error)
        )

    def _counted(self, recount: Recount) -> Recount:
        statuses = [evaluation.status for evaluation in self.log]
        nans, scored = statuses.count("nan"), statuses.count("ok") + statuses.count("infeasible")
        return replace(
            recount, evaluations=len(statuses), nans=nans, failures=len(statuses) - nans - scored, causes=self.causes
        )

    def noisy_change(self, recount: Recount) -> Array | None:
        """The solution's mean score today, if that differs from the stored mean by more than noise can explain."""
        from scipy import stats

        fresh = _usable(self.scores([recount.best], CHECK_REPEATS)[0])
        if recount.error is None or len(fresh) < 2 or self.agree(_mean(fresh), recount.best.rank):
            return None
        # Rare outliers make the smaller sample's spread too low, so both means are judged by the larger spread.
        spread = max(recount.error * recount.repeats**0.5, fresh[:, 1].std(ddof=1))
        limit = stats.t.isf(FALSE_ALARMS / 2, recount.repeats + len(fresh) - 2)
        allowed = limit * spread * (1 / recount.repeats + 1 / len(fresh)) ** 0.5
        return np.array(_mean(fresh)) if abs(_mean(fresh)[1] - recount.best.energy) > allowed + self.rounding else None


def _usable(scores: Array) -> Array:
    return scores[np.isfinite(scores).all(axis=1)]


def _mean(scores: Array) -> tuple[float, float]:
    violation, energy = _usable(scores).mean(axis=0).tolist() if len(_usable(scores)) else (math.inf, math.inf)
    return violation, energy
