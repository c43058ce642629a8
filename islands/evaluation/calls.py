"""The calls of a slow objective, which may be made anywhere and finish in any order.

Each island numbers its calls and takes their outcomes in that order, so where and when they ran changes nothing.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

from ..operators.runtime.compiling import Array
from .caller import Outcome

SLOW_SECONDS = 0.002  # quicker calls cost less than sending them away, or than writing them down
SAMPLES = 8
MOST_RETURNS = 3  # to treating an objective as slow, so that one near the line does not move for ever
CHECK = "check"  # the owner of the calls that test whether an objective has changed, which must be fresh


class Call(NamedTuple):
    owner: str  # such as an island
    number: int
    digest: str  # of its genes


class Pending(Exception):
    """The outcome that an island needs next has not arrived."""


class CallJournal(Protocol):
    def read(self) -> Iterable[tuple[Call, Outcome, float]]: ...
    def add(self, call: Call, outcome: Outcome, waited: float) -> None: ...
    def keep(self, calls: Iterable[Call]) -> None: ...


class Calls:
    """This kind makes each call itself, when its outcome is needed."""

    are_sent = False  # whether calls go elsewhere, so that islands may have to wait

    def __init__(self, journal: CallJournal | None = None) -> None:
        self.journal, self.changed = journal, threading.Condition()
        entries = list(journal.read()) if journal else []
        self.known = {call: outcome for call, outcome, _ in entries}
        self.waits = {call: waited for call, _, waited in entries}  # the search time that each took in its day
        self.running: set[Call] = set()
        self.durations: deque[float] = deque(maxlen=SAMPLES)
        self.is_slow, self.returns = True, 0
        self.is_open = True  # to new calls
        self.rescorer, self.rescored = CHECK, 0
        self.replayed_seconds, self.last_arrival, self.arrivals = 0.0, time.perf_counter(), 0
        self.notes: deque[str] = deque()

    def __reduce__(self) -> Any:
        """Islands that move to workers take along the outcomes that they have not used yet."""
        return _with_known, (self.known,)

    def last_known(self, owner: str) -> int:
        with self.changed:
            return max((call.number for call in self.known if call.owner == owner), default=-1)

    def request(self, call: Call, genes: Array) -> None:
        with self.changed:
            if self.are_sent and self.is_open and call not in self.known and call not in self.running:
                if not self.running:
                    self.last_arrival = time.perf_counter()
                self.running.add(call)
                self.send(call, genes.copy())

    def send(self, call: Call, genes: Array) -> None:
        raise NotImplementedError

    def take(self, call: Call, genes: Array, make: Callable[[Array], Outcome]) -> Outcome:
        if call not in self.known and not self.are_sent:
            self.deliver(call, make(genes))
        with self.changed:
            if call not in self.known:
                self.request(call, genes)
                raise Pending
            self.replayed_seconds += self.waits.pop(call, 0.0)
            outcome = self.known.pop(call)
        self.durations.append(outcome.seconds)
        if not self.are_sent and self._seems_quick():  # its islands need not move, so there is no reason to wait
            self.is_slow = False
        return outcome

    def deliver(self, call: Call, outcome: Outcome) -> None:
        with self.changed:
            now = time.perf_counter()
            if self.journal and call.owner != CHECK and outcome.seconds >= SLOW_SECONDS / 4:
                self.journal.add(call, outcome, now - self.last_arrival if self.are_sent else outcome.seconds)
            self.known[call], self.last_arrival, self.arrivals = outcome, now, self.arrivals + 1
            self.running.discard(call)
            self.changed.notify_all()

    def wait(self, arrivals: int, seconds: float) -> None:
        """Until there have been more than so many arrivals."""
        with self.changed:
            self.changed.wait_for(lambda: self.arrivals > arrivals, max(0.0, seconds))

    def settle(self) -> None:
        """Withdraw the calls that have not begun, and wait for the others."""

    def checkpointed(self) -> None:
        """The outcomes that the islands have taken are now safe in a checkpoint."""
        with self.changed:
            if self.journal:
                self.journal.keep(self.known)

    def _seems_quick(self) -> bool:
        return len(self.durations) == SAMPLES and max(self.durations) < SLOW_SECONDS

    @property
    def is_surely_slow(self) -> bool:
        return self.is_slow and sum(seconds > SLOW_SECONDS for seconds in self.durations) >= min(
            2, len(self.durations) or 1
        )

    def reconsider(self, seconds_each: float) -> bool:
        """Decide whether the objective is slow, and say if that has changed.

        `seconds_each` is the search's own pace.
        """
        if self.is_slow and self._seems_quick():
            self.settle()
            self.is_slow = False
            return True
        if not self.is_slow and seconds_each > 3 * SLOW_SECONDS and self.returns < MOST_RETURNS:
            self.is_slow, self.returns = True, self.returns + 1
            self.durations.clear()
            return True
        return False

    def close(self) -> None:
        with self.changed:
            self.journal = None


def _with_known(known: dict[Call, Outcome]) -> Calls:
    calls = Calls()
    calls.known, calls.is_slow = known, False
    return calls
