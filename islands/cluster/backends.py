"""Placing a search: in this process, spread over actors, or whole inside one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

from ..driver.island_set import Answer, Slice
from ..driver.progress import Costs, Progress, Update
from ..driver.search import Search
from ..evaluation.calls import CallJournal, Calls
from ..evaluation.evaluator import Rescored
from ..methods.messages import EpochStart, Solution
from ..operators.runtime.compiling import Array
from ..operators.runtime.state import State
from ..planning.plan import Plan
from .dispatch import Dispatcher, RayCalls
from .pool import Actor, Pool, WorkerLostError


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
    checks_objective = True  # on a resume, by scoring the saved best again

    def start(self, plan: Plan) -> None:
        """Ask for its workers, which then start while the instance is prepared."""

    def capacity(self) -> int:
        """How many calls could run at once."""
        return 1

    def new_calls(self, plan: Plan, journal: CallJournal) -> Calls:
        return Calls(journal)

    def open(self, plan: Plan, before: Progress) -> Searching:
        return Search(plan, before)

    def expected_workers(self, plan: Plan) -> int:
        return 1

    def can_grow(self) -> bool:
        """Whether opening the search again would give it more workers."""
        return False

    def learn_speed(self, plan: Plan, calls: Calls) -> bool:
        """The objective has proved slow, or quick after all. True if the search must be opened again for that."""
        return False

    def wait_until_idle(self) -> None:
        """For the calls of all the runs that share its workers."""


class _Ray(Backend):
    """A slow objective's islands stay here and send their calls away. Other islands go to the workers themselves."""

    def __init__(self, dispatcher: Dispatcher, most: int = 1, is_alone: bool = False) -> None:
        self.dispatcher, self.pool, self.most, self.is_alone = dispatcher, dispatcher.pool, most, is_alone
        self.sends_calls = False

    def start(self, plan: Plan) -> None:
        if self.is_alone:  # a sweep asks for all its jobs' workers itself
            self.pool.want(plan.parallel or self.most)

    def capacity(self) -> int:
        self.pool.wait_for_a_worker()
        return max(1, min(self.pool.capacity(), self.pool.settings.workers or 2**31))

    def new_calls(self, plan: Plan, journal: CallJournal) -> Calls:
        calls = RayCalls(self.dispatcher, journal)
        calls.is_slow = bool(calls.known) or plan.problem.name not in self.dispatcher.cheap
        return calls

    def open(self, plan: Plan, before: Progress) -> Searching:
        self.sends_calls = isinstance(calls := plan.calls, RayCalls) and calls.is_slow
        if not (isinstance(calls, RayCalls) and self.sends_calls):
            return self._open_on_actors(plan, before)
        calls.use(replace(plan, calls=None))
        self.pool.wait_for_a_worker()
        self.workers = min(plan.calls_at_once, self.capacity())
        return Search(plan, before)

    def _open_on_actors(self, plan: Plan, before: Progress) -> Searching:
        raise NotImplementedError

    def learn_speed(self, plan: Plan, calls: Calls) -> bool:
        if not calls.is_slow:
            self.dispatcher.cheap.add(plan.problem.name)
        elif self.is_alone:
            self.pool.want(plan.calls_at_once)
        else:
            self.dispatcher.calls_wanted = max(self.dispatcher.calls_wanted, plan.calls_at_once)
        return calls.is_slow != self.sends_calls

    def wait_until_idle(self) -> None:
        self.dispatcher.wait_until_idle()


class RayIslands(_Ray):
    """The driver here, and the islands on up to `most` actors."""

    def _open_on_actors(self, plan: Plan, before: Progress) -> Searching:
        self.wanted = min(self.most, plan.islands, plan.parallel or plan.islands)
        if self.is_alone:
            self.pool.want(self.wanted)
        island_set = RemoteIslands(self.pool, plan, self.wanted)
        self.workers = len(island_set.actors)
        return Search(plan, before, island_set)

    def expected_workers(self, plan: Plan) -> int:
        capacity = self.pool.capacity() or self.capacity()  # a cluster that grows may have no node yet
        return min(self.most, plan.islands, capacity, self.pool.settings.workers or self.most)

    def can_grow(self) -> bool:
        return not self.sends_calls and self.workers < self.wanted and self.pool.spare() > 0


class RayJob(_Ray):
    """The driver too inside one actor, so that a sweep's many jobs do not queue for one process."""

    def _open_on_actors(self, plan: Plan, before: Progress) -> Searching:
        self.workers = 1
        return RemoteSearch(self.pool, plan, before)


class _OnActors:
    def __init__(self, pool: Pool, plan: Plan, most: int) -> None:
        self.pool, self.shipment = pool, pool.ship(plan)
        self.actors: list[Actor] = pool.take(most)

    def build(self, kind: str, args: list[tuple[Any, ...]]) -> None:
        try:
            self.pool.call([(actor, kind, own) for actor, own in zip(self.actors, args, strict=True)], self.shipment)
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
            max(answer.uncounted_seconds for answer in answers),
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
