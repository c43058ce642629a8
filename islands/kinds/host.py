"""Some of a run's islands, in one process."""

import traceback
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..config.plan import Plan
from ..operators.compiling import Array, Stopwatch, clock
from ..operators.errors import IslandsError
from ..operators.state import State
from .evaluator import Rescored, rescore
from .island import Island
from .messages import Order, Report, Solution
from .population import Population
from .replicas import Replicas


class Slice(NamedTuple):
    """One call's worth of work."""

    orders: Mapping[int, Order]  # for the islands that start an epoch
    limits: Sequence[int]  # on each island's total of evaluations
    target: float
    to_beat: tuple[float, float]
    seconds: float


class Answer(NamedTuple):
    reports: dict[int, Report]
    compile_seconds: float
    error: BaseException | None
    interrupted: bool = False  # by a KeyboardInterrupt in the objective, which leaves a state that can be saved


class UnattributedError(IslandsError):
    """An exception from compiled code or an operator. A replay can tell if the objective raised it."""


def island_count(plan: Plan) -> int:
    return plan.islands + bool(plan.config.algorithm.polish)


class Host:
    def __init__(self, plan: Plan, indices: Sequence[int] | None = None) -> None:
        self.plan, members = plan, plan.members()
        self.islands: dict[int, Island] = {}
        for index in range(island_count(plan)) if indices is None else indices:
            if index == len(members):
                from .polisher import Polisher

                self.islands[index] = Polisher(plan, index)
            else:
                kind = Population if members[index].group.name == "ga" else Replicas
                self.islands[index] = kind(plan, index, members[index])

    def advance(self, work: Slice) -> Answer:
        compiled, deadline = Stopwatch.seconds, clock() + work.seconds
        error: BaseException | None = None
        try:
            self._begin(work.orders)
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
        return Answer(reports, Stopwatch.seconds - compiled, error, interrupted)

    def _begin(self, orders: Mapping[int, Order]) -> None:
        for index, island in self.islands.items():
            if index in orders:
                island.begin(orders[index])

    def save(self, orders: Mapping[int, Order]) -> dict[int, State]:
        """Orders are carried out first, so that the saved state needs none."""
        self._begin(orders)
        return {index: island.save() for index, island in self.islands.items()}

    def restore(self, states: Mapping[int, State]) -> None:
        for index, island in self.islands.items():
            island.restore(states[index])

    def leaders(self, count: int) -> dict[int, list[Solution]]:
        return {index: island.leaders(count) for index, island in self.islands.items()}

    def rescore(self, rows: Array) -> Rescored:
        return rescore(self.plan, rows)

    def close(self) -> None:
        for island in self.islands.values():
            island.scorer.close()
