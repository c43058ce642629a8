"""The driver's work for replicas: choosing their range of temperatures, and restarting them when they are stuck."""

from collections.abc import Sequence

import numpy as np

from ...problems.base import Problem
from ..base import Coordinator, Situation
from ..messages import EpochStart, Report, sample_sizes
from .settings import MetropolisSettings, Temperatures


class Thermostat(Coordinator):
    def __init__(self, settings: MetropolisSettings, problem: Problem) -> None:
        self.settings, self.problem = settings, problem

    def direct(self, reports: Sequence[Report], starts: Sequence[EpochStart], situation: Situation) -> None:
        for start in starts:
            start.restart = situation.is_stuck and situation.has_budget and bool(self.settings.adapt)
        self.set_temperatures(reports, starts, situation)

    def set_temperatures(self, reports: Sequence[Report], starts: Sequence[EpochStart], situation: Situation) -> None:
        if not situation.epoch:
            temperatures = Temperatures(self.ends(reports, fixed_ladder=False))
            for start in starts:
                start.own = temperatures

    def ends(self, reports: Sequence[Report], fixed_ladder: bool, cooling: float = 1.0) -> tuple[float, float]:
        """At the hot end a typical change is often accepted; at the cold end not even a small one is."""
        if known := self.problem.tuning.temperatures(fixed_ladder):
            hot, cold = known
        else:
            small, typical = np.quantile(sample_sizes(reports, 0), [0.05, 0.5]).tolist()
            # Real steps shrink with the temperature, so it decides the precision reached.
            hot, cold = 0.5 * typical, small / 8 if self.problem.space.discrete else typical * 1e-12
        cold = min(cold / cooling, hot / 1.1)  # a cooled ladder's coldest rung gets there at the end
        if given := self.settings.hot:
            return given, self.settings.cold or min(cold, given / 10)
        if given := self.settings.cold:
            return max(hot, 10 * given), given
        return hot, cold
