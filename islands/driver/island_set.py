"""Some of a run's islands, in one process."""

import traceback
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, cast

from ..evaluation.calls import Calls
from ..evaluation.evaluator import Rescored, rescore
from ..methods.messages import EpochStart, Report, Solution
from ..operators.runtime.clock import Stopwatch, clock
from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import IslandsError
from ..operators.runtime.state import State
from ..planning.plan import Plan


class Slice(NamedTuple):
    """One call's worth of work."""

    starts: Mapping[int, EpochStart]  # for the islands that start an epoch
    limits: Sequence[int]  # on each island's total of evaluations
    target: float
    to_beat: tuple[float, float]
    seconds: float
    is_last: bool = False  # before the time limit


class Answer(NamedTuple):
    reports: dict[int, Report]
    uncounted_seconds: float  # such as those spent compiling in a worker, which the driver's clock includes
    error: BaseException | None
    interrupted: bool = False  # by a KeyboardInterrupt in the objective, which leaves a state that can be saved


class UnattributedError(IslandsError):
    """An exception from compiled code or an operator. A replay can tell if the objective raised it."""


class IslandSet(Protocol):
    """All of a run's islands, wherever they are."""

    def advance(self, work: Slice) -> Answer: ...
    def save(self, starts: Mapping[int, EpochStart]) -> dict[int, State]: ...
    def restore(self, states: Mapping[int, State]) -> None: ...
    def leaders(self, count: int) -> dict[int, list[Solution]]: ...
    def rescore(self, rows: Array) -> Rescored: ...
    def close(self) -> None: ...


class LocalIslands:
    """All of them, or a worker's share."""

    def __init__(self, plan: Plan, share: Sequence[int] | None = None) -> None:
        self.plan, self.is_share = plan, share is not None
        self.islands = {index: plan.island(index) for index in share or range(len(plan.specs))}

    def advance(self, work: Slice) -> Answer:
        compiled, deadline = Stopwatch.seconds, clock() + work.seconds
        calls, error = self.plan.calls, cast(BaseException | None, None)
        try:
            self._begin(work.starts)
            for index, island in self.islands.items():
                island.allow(work.limits[index], work.target)
                island.prefetch()
            self._work(deadline)
            if work.is_last and calls and calls.are_sent:
                self._use_calls_under_way(calls)
        except (IslandsError, KeyboardInterrupt) as own:
            error = own
        except Exception:
            error = UnattributedError(
                f"An operator or the objective raised an exception.\n{traceback.format_exc().rstrip()}"
            )
        reports = {index: island.report(work.to_beat, error is not None) for index, island in self.islands.items()}
        interrupted = any(island.scorer.interrupted for island in self.islands.values())
        uncounted = (Stopwatch.seconds - compiled) * self.is_share
        if calls:  # outcomes from the journal took their time before the resume
            uncounted, calls.replayed_seconds = uncounted - calls.replayed_seconds, 0.0
        return Answer(reports, uncounted, error, interrupted)

    def _work(self, deadline: float) -> None:
        calls = self.plan.calls if self.plan.calls and self.plan.calls.are_sent else None
        while True:
            arrivals = calls.arrivals if calls else 0
            # The furthest behind goes first, so that a time limit finds them level.
            for island in sorted(self.islands.values(), key=lambda island: island.evaluations):
                if not island.finished:
                    island.advance(deadline if not calls else max(deadline, clock() + 0.01))
                    if island.scorer.interrupted or (clock() > deadline and not calls):
                        return
            if not calls or clock() > deadline or all(island.finished for island in self.islands.values()):
                return
            calls.wait(arrivals, deadline - clock())

    def _use_calls_under_way(self, calls: Calls) -> None:
        calls.is_open = False
        try:
            calls.settle()
            for island in self.islands.values():
                island.advance(clock() + 1)
        finally:
            calls.is_open = True

    def _begin(self, starts: Mapping[int, EpochStart]) -> None:
        for index, island in self.islands.items():
            if index in starts:
                island.begin(starts[index])

    def save(self, starts: Mapping[int, EpochStart]) -> dict[int, State]:
        """They are carried out first, so that the saved state needs none."""
        self._begin(starts)
        return {index: island.save() for index, island in self.islands.items()}

    def restore(self, states: Mapping[int, State]) -> None:
        for index, island in self.islands.items():
            island.restore(states[index])

    def leaders(self, count: int) -> dict[int, list[Solution]]:
        return {index: island.leaders(count) for index, island in self.islands.items()}

    def rescore(self, rows: Array) -> Rescored:
        return rescore(self.plan.problem, self.plan.calling, self.plan.calls, rows)

    def close(self) -> None:
        for island in self.islands.values():
            island.close()
