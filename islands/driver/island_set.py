"""Some of a run's islands, in one process."""

import traceback
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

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


class Answer(NamedTuple):
    reports: dict[int, Report]
    compile_seconds: float  # in another process than the driver's, whose clock leaves out its own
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
        error: BaseException | None = None
        try:
            self._begin(work.starts)
            for index, island in self.islands.items():
                island.allow(work.limits[index], work.target)
            # The furthest behind goes first, so that a time limit finds them level.
            for island in sorted(self.islands.values(), key=lambda island: island.evaluations):
                if not island.finished:
                    island.advance(deadline)
                    if clock() > deadline or island.scorer.interrupted:
                        break
        except (IslandsError, KeyboardInterrupt) as own:
            error = own
        except Exception:
            error = UnattributedError(
                f"An operator or the objective raised an exception.\n{traceback.format_exc().rstrip()}"
            )
        reports = {index: island.report(work.to_beat, error is not None) for index, island in self.islands.items()}
        interrupted = any(island.scorer.interrupted for island in self.islands.values())
        return Answer(reports, (Stopwatch.seconds - compiled) * self.is_share, error, interrupted)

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
        return rescore(self.plan.problem, self.plan.calling, rows)

    def close(self) -> None:
        for island in self.islands.values():
            island.close()
