"""The driver's work for a sampler: lead the warm-up, gather the draws, and say when there are enough."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ...config.schema import Stop
from ...operators.runtime.compiling import Array
from ...operators.runtime.state import State
from ...problems.base import Problem
from ..base import Coordinator, Situation
from ..messages import EpochStart, Report
from .draws import Draws
from .island import steps_per_turn
from .posterior import Posterior
from .settings import Observations, Rungs, SamplingSettings
from .warm_up import WarmUp

ROUND_GROWTH = 1.25
SCANS_IN_WARM_UP = 50  # at least, which limits the rungs of a short run
MOST_HORIZONS = 16  # that a run without any limit takes
SHOWN_RUNGS = 16


class SamplingCoordinator(Coordinator):
    """Its *work* is the ladders' total of evaluations, or of steps where known solutions are remembered."""

    stored: ClassVar = {
        name: name
        for name in ("warm_up", "draws", "work", "horizon", "began", "warm_until", "due", "is_warming_up", "verdict")
    }

    def __init__(self, settings: SamplingSettings, problem: Problem, rng: Array) -> None:
        self.settings, self.problem, self.warm_up = settings, problem, WarmUp(settings, problem, rng)
        self.draws, self.is_warming_up = self._no_draws(), True
        self.work = self.horizon = self.began = self.warm_until = self.due = (
            0  # the last is the work at which it next looks
        )
        self.verdict = {"ess": 0.0, "r_hat": math.nan, "has_mixed": False}

    def _no_draws(self) -> Draws:
        return Draws(self.settings.islands or 1, self.settings.draws or 1)

    def direct(self, reports: Sequence[Report], starts: Sequence[EpochStart], situation: Situation) -> None:
        seen: list[Observations] = [report.own for report in reports]
        self.work, self.horizon, rungs = sum(own.work for own in seen), situation.horizon, None
        if not self.warm_until:
            self.began, self.warm_until = self.work, math.ceil((self.settings.warm_up or 0) * self.horizon)
            rungs = self.warm_up.first_rungs(seen, self._affordable_rungs())
        else:
            self.warm_up.observe(seen, self.is_warming_up)
            if not self.is_warming_up:
                self.draws.add(seen)
            if self.work >= self.due:
                rungs = self._next_round() if self.is_warming_up else self._review(situation.stop)
        for start in starts:
            start.own = rungs

    def _affordable_rungs(self) -> int:
        return max(
            3, self.warm_until // ((self.settings.islands or 1) * SCANS_IN_WARM_UP * steps_per_turn(self.problem))
        )

    def _next_round(self) -> Rungs:
        length = math.ceil((ROUND_GROWTH - 1) * (self.work - self.began))
        self.is_warming_up, self.due = self.work < self.warm_until, self.work + length
        if self.is_warming_up and self.due + length / 2 > self.warm_until:
            self.due = self.warm_until
        return self.warm_up.next_rungs(self._affordable_rungs(), not self.is_warming_up)

    def _review(self, stop: Stop) -> Rungs | None:
        """If it has not mixed, and most of the budget is left, all that it has done counts as warm-up."""
        posterior = self.posterior()
        self.verdict = {**posterior.worst._asdict(), "has_mixed": not posterior.faults}
        self.due = math.ceil(self.work * (1.15 if self._wanted(stop) else 1.5))
        has_room = not (stop.seconds or stop.epochs) and 4 * self.work <= self._limit(stop)
        if self.verdict["has_mixed"] or not has_room or self.work < 2.5 * self.warm_until:
            return None
        self.draws, self.is_warming_up, self.warm_until = self._no_draws(), True, 2 * self.work
        self.due = math.ceil(ROUND_GROWTH * self.work)
        return self.warm_up.next_rungs(self._affordable_rungs(), False)

    def _wanted(self, stop: Stop) -> float | None:
        return stop.ess or (None if stop.has_budget else self.problem.tuning.usual_ess)

    def _limit(self, stop: Stop) -> float:
        return stop.evaluations or (math.inf if stop.has_budget or stop.ess else MOST_HORIZONS * self.horizon)

    def reason_to_stop(self, stop: Stop) -> str | None:
        if self.verdict["has_mixed"] and self.verdict["ess"] >= (self._wanted(stop) or math.inf):
            return "ess"
        return "steps" if self.horizon and self.work >= self._limit(stop) else None

    def posterior(self, islands: Sequence[State] = ()) -> Posterior:
        """`islands` are their saved states, which hold the sums over every gene."""
        betas, (tried, taken) = self.warm_up.betas, self.warm_up.jumps[-1].tolist()
        rate = taken / max(tried, 20)
        evidence = self.draws.evidence(betas, rate)
        found = Posterior(self.problem, *self.draws.chains(), len(betas), self.draws.round_trips, rate, evidence)
        if count := sum(own["summed"] for own in islands):
            found.mean, squares = sum(own["sums"] for own in islands) / count
            found.deviation = np.sqrt(np.maximum(squares - found.mean**2, 0))
        return found

    def levels(self) -> dict[str, float]:
        own, temperature = self.warm_up, self.settings.temperature or 1.0
        shown = np.linspace(len(own.betas) > 1, len(own.betas) - 1, SHOWN_RUNGS).round().astype(int)
        levels = {f"schedule/rung_{at}": temperature / own.betas[rung] for at, rung in enumerate(shown)}
        swap_rate = 1 - own.rejections.mean() / own.scans if own.scans and len(own.rejections) else math.nan
        return levels | {
            "exchange/swap_rate": swap_rate,
            "exchange/round_trips": self.draws.round_trips,
            "rates/jumps/acceptance": own.jump_rates[-1] if own.jumps[-1, 0] else math.nan,
            "sampling/rungs": len(own.betas),
            "sampling/ess": self.verdict["ess"],
            "sampling/r_hat": self.verdict["r_hat"],
        }
