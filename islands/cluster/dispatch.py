"""Making the calls of slow objectives on a pool's actors, for all the runs that share it."""

import pickle
import threading
import time
import uuid
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue

from ..evaluation.caller import Outcome
from ..evaluation.calls import Call, CallJournal, Calls
from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import IslandsError
from ..planning.plan import Plan
from .pool import Actor, Pool

QUICK_SECONDS = 0.05  # an actor is sent its next call early if calls are this short, to hide the round trip
DEATHS_BEFORE_GUARD, MOST_DEATHS = 2, 4  # of workers, during one call


class RayCalls(Calls):
    """One run's calls."""

    are_sent = True

    def __init__(self, dispatcher: "Dispatcher", journal: CallJournal | None) -> None:
        super().__init__(journal)
        self.dispatcher = dispatcher
        self.backlog: deque[tuple[Call, Array]] = deque()
        self.deaths = Counter[Call]()
        self.actors: set[Actor] = set()  # those that are working for it

    def use(self, plan: Plan) -> None:
        self.token, self.shipment = uuid.uuid4().hex, self.dispatcher.pool.ship(plan)
        self.most_actors = plan.parallel or 2**31

    def send(self, call: Call, genes: Array) -> None:
        self.backlog.append((call, genes))
        self.dispatcher.wake(self)

    def next_call(self) -> tuple[Call, Array] | None:
        with self.changed:
            return self.backlog.popleft() if self.backlog else None

    def withdraw(self) -> None:
        with self.changed:
            while self.backlog:
                self.running.discard(self.backlog.pop()[0])

    def settle(self) -> None:
        while self.running:
            arrivals = self.arrivals
            self.withdraw()
            self.dispatcher.pool.interrupt.abandon_if_asked()
            self.wait(arrivals, 0.1 * bool(self.running))

    def wait(self, arrivals: int, seconds: float) -> None:
        self.dispatcher.pool.interrupt.abandon_if_overdue()
        super().wait(arrivals, seconds)

    def close(self) -> None:
        self.withdraw()
        super().close()


class Dispatcher:
    """Its thread borrows the pool's idle actors while there are calls to make. Runs take turns."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.runs: dict[RayCalls, None] = {}  # those with a backlog, in their order of turns
        self.loads = Counter[Actor]()
        self.tokens: dict[Actor, deque[str]] = defaultdict(partial(deque, maxlen=4))  # the plans that each one holds
        self.cheap: set[str] = set()  # the objectives that have proved so
        self.calls_wanted = 1  # the most that one run has shown it can use at once
        self.are_others_paused: Callable[[], bool] = lambda: False  # the runs that hold actors for their islands
        self.borrowed: set[Actor] = set()  # from those runs
        self.thread = threading.Thread(target=self._serve, daemon=True)

    def wake(self, run: RayCalls) -> None:
        self.events.put(lambda: self.runs.setdefault(run))
        with self.pool.lock:
            if self.thread.ident is None:
                self.thread.start()

    def wait_until_idle(self) -> None:
        while self.runs or self.loads or not self.events.empty():
            self.pool.interrupt.abandon_if_asked()
            time.sleep(0.01)

    def _serve(self) -> None:
        while not self.pool.is_closed:
            try:
                self.events.get(timeout=0.02 if self.runs else 1)()
                if not self.events.empty():
                    continue
            except Empty:
                pass
            while any([self._give_turn(run) for run in list(self.runs)]):  # noqa: C419
                pass

    def _give_turn(self, run: RayCalls) -> bool:
        """Send one of its calls, if an actor can take it."""
        if not run.backlog:
            return bool(self.runs.pop(run))
        actor = self._free_actor() if len(run.actors) < run.most_actors else None
        if not actor and len(run.backlog) > 1 and max(run.durations.copy(), default=1) < QUICK_SECONDS:
            actor = next((own for own in run.actors if self.loads[own] == 1), None) if len(self.runs) == 1 else None
        if not (actor or self.pool.fault) or not (task := run.next_call()):
            self._release(run, actor)
            return False
        self.runs[run] = self.runs.pop(run)
        try:
            if self.pool.fault:
                raise IslandsError(self.pool.fault)
            self._send(run, actor, *task)
        except Exception as error:
            self._finish(run, actor, task, error)
        return True

    def _free_actor(self) -> Actor | None:
        """Paused runs may hold every actor, and they wait for these calls, so one of theirs is borrowed."""
        if self.borrowed:  # its run may have given it back meanwhile, and it must not be taken twice
            return None
        if (actor := self.pool.take_idle()) or self.loads or not self.are_others_paused():
            return actor
        with self.pool.lock:
            actor = next((own for own in self.pool.nodes if own not in self.pool.idle), None)
        self.borrowed |= {actor} - {None}
        return actor

    def _send(self, run: RayCalls, actor: Actor, call: Call, genes: Array) -> None:
        self.loads[actor] += 1
        run.actors.add(actor)
        tokens, packed = self.tokens[actor], None
        if run.token not in tokens:
            tokens.append(run.token)
            packed = self.pool.deliver(run.shipment, actor)
        message = run.token, list(tokens), run.deaths[call] >= DEATHS_BEFORE_GUARD, genes
        future = actor.call.remote(pickle.dumps(message, pickle.HIGHEST_PROTOCOL), packed).future()
        future.add_done_callback(lambda done: self.events.put(partial(self._receive, run, actor, (call, genes), done)))

    def _receive(self, run: RayCalls, actor: Actor, task: tuple[Call, Array], done: Future[bytes]) -> None:
        try:
            found = pickle.loads(done.result())
        except BaseException as error:
            found = error
        self._finish(run, actor, task, found)

    def _finish(self, run: RayCalls, actor: Actor, task: tuple[Call, Array], found: Outcome | BaseException) -> None:
        errors = self.pool.ray.exceptions
        if isinstance(found, errors.RayError) and not isinstance(found, errors.RayTaskError):
            if self.pool.replace(actor):  # or it was only waiting behind the call that the actor died in
                run.deaths[task[0]] += 1
                run.notes.append("A worker died. Its call is made again.")
            self.tokens.pop(actor, None)
            if run.deaths[task[0]] < MOST_DEATHS:
                run.backlog.appendleft(task)
                self.runs.setdefault(run)
                found = None  # type: ignore[assignment]
            else:
                found = IslandsError(f"Workers died {MOST_DEATHS} times during one call. Ray says: {found}")
        elif isinstance(found, BaseException) and not isinstance(found, IslandsError):
            found = IslandsError(f"A worker failed.\n{found}")
        self.loads[actor] -= 1
        self._release(run, actor)
        if found is not None:
            run.deliver(task[0], found if isinstance(found, Outcome) else Outcome(found, 0.0))

    def _release(self, run: RayCalls, actor: Actor | None) -> None:
        if self.loads[actor] <= 0:
            del self.loads[actor]
            run.actors.discard(actor)
            self.pool.give_back([] if actor in self.borrowed else [actor])
            self.borrowed.discard(actor)
