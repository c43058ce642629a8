"""Placing a search: in this process, spread over actors, or whole inside one."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol

from ..driver.island_set import Answer, Slice
from ..driver.progress import Costs, Progress, Update
from ..driver.search import Search
from ..evaluation.evaluator import Rescored
from ..methods.messages import EpochStart, Solution
from ..operators.runtime.compiling import Array
from ..operators.runtime.state import State
from ..planning.plan import Plan
from .pool import Actor, Pool, WorkerLostError
from .shipping import pack


class Searching(Protocol):
    def advance(self, seconds: float) -> Update: ...
    def save(self) -> State: ...
    def restore(self, state: State, spent: Costs | None) -> Progress: ...
    def leaders(self, count: int) -> list[Solution]: ...
    def rescore(self, rows: Array) -> Rescored: ...
    def close(self) -> None: ...


class Backend:
    """This process."""

    workers = 1

    def start(self) -> None:
        """Ask for its workers, which then start while the instance is prepared."""

    def open(self, plan: Plan, before: Progress) -> Searching:
        return Search(plan, before)

    def expected_workers(self, plan: Plan) -> int:
        return 1

    def can_grow(self) -> bool:
        """Whether opening the search again would give it more workers."""
        return False


class RayIslands(Backend):
    """The driver here, and the islands on up to `most` actors."""

    def __init__(self, pool: Pool, most: int, is_alone: bool = False) -> None:
        self.pool, self.most, self.is_alone = pool, most, is_alone

    def start(self) -> None:
        if self.is_alone:  # a sweep asks for all its jobs' workers itself
            self.pool.want(self.most)

    def open(self, plan: Plan, before: Progress) -> Searching:
        self.wanted = min(self.most, plan.islands)
        island_set = RemoteIslands(self.pool, plan, self.wanted)
        self.workers = len(island_set.actors)
        return Search(plan, before, island_set)

    def expected_workers(self, plan: Plan) -> int:
        return max(1, min(self.most, plan.islands, self.pool.capacity(), self.pool.settings.workers or self.most))

    def can_grow(self) -> bool:
        return self.workers < self.wanted and self.pool.spare() > 0


class RayJob(Backend):
    """The driver too inside one actor, so that a sweep's many jobs do not queue for one process."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    def open(self, plan: Plan, before: Progress) -> Searching:
        return RemoteSearch(self.pool, plan, before)


class _OnActors:
    def __init__(self, pool: Pool, plan: Plan, most: int) -> None:
        self.pool, self.packed = pool, pool.ray.put(pack(plan))
        self.actors: list[Actor] = pool.take(most)

    def build(self, kind: str, args: list[tuple[Any, ...]]) -> None:
        try:
            self.pool.call([(actor, kind, own) for actor, own in zip(self.actors, args, strict=True)], self.packed)
        except BaseException:
            self.pool.give_back(self.actors)
            raise

    def each(self, method: str, args: list[tuple[Any, ...]]) -> list[Any]:
        return self.pool.call([(actor, method, own) for actor, own in zip(self.actors, args, strict=True)])

    def rescore(self, rows: Array) -> Rescored:
        return self.pool.call([(self.actors[0], "rescore", (rows,))])[0]

    def close(self) -> None:
        if not self.pool.interrupt.asked:  # an actor may still be in a long evaluation
            with suppress(WorkerLostError):
                self.each("close", [()] * len(self.actors))
        self.pool.give_back(self.actors)


class RemoteIslands(_OnActors):
    def __init__(self, pool: Pool, plan: Plan, most: int) -> None:
        super().__init__(pool, plan, most)
        self.shares = [range(first, len(plan.specs), len(self.actors)) for first in range(len(self.actors))]
        self.build("islands", [(share,) for share in self.shares])

    def _dealt(self, by_island: Mapping[int, Any]) -> list[dict[int, Any]]:
        return [{index: by_island[index] for index in share if index in by_island} for share in self.shares]

    def advance(self, work: Slice) -> Answer:
        answers: list[Answer] = self.each("advance", [(work._replace(starts=own),) for own in self._dealt(work.starts)])
        reports = {index: report for answer in answers for index, report in answer.reports.items()}
        error = next((answer.error for answer in answers if answer.error), None)
        return Answer(
            reports,
            max(answer.compile_seconds for answer in answers),
            error,
            any(answer.interrupted for answer in answers),
        )

    def save(self, starts: Mapping[int, EpochStart]) -> dict[int, State]:
        saved = self.each("save", [(own,) for own in self._dealt(starts)])
        return {index: state for states in saved for index, state in states.items()}

    def restore(self, states: Mapping[int, State]) -> None:
        self.each("restore", [(own,) for own in self._dealt(states)])

    def leaders(self, count: int) -> dict[int, list[Solution]]:
        found = self.each("leaders", [(count,)] * len(self.actors))
        return {index: own for leaders in found for index, own in leaders.items()}


class RemoteSearch(_OnActors):
    def __init__(self, pool: Pool, plan: Plan, before: Progress) -> None:
        super().__init__(pool, plan, 1)
        self.build("search", [(before,)])

    def advance(self, seconds: float) -> Update:
        return self.each("advance", [(seconds,)])[0]

    def save(self) -> State:
        return self.each("save", [()])[0]

    def restore(self, state: State, spent: Costs | None) -> Progress:
        return self.each("restore", [(state, spent)])[0]

    def leaders(self, count: int) -> list[Solution]:
        return self.each("leaders", [(count,)])[0]
