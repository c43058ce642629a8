"""Ray actors, one CPU each, lent to runs and kept warm between them.

Every run makes do with the actors that are ready, so runs that share a cluster cannot deadlock.
Those still waiting for a CPU tell an autoscaler what is wanted, and join in when they get one.
"""

import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from islands import __version__

from ..config.schema import Cluster
from ..interrupt import Interrupt
from ..operators.runtime.errors import IslandsError
from ..planning.plan import Plan
from .session import start_ray
from .shipping import pack

GATHER_SECONDS = 5  # to wait for the rest of the free CPUs, once one actor is ready
NOTE_SECONDS = 5  # without any worker, before the user is told what it is waiting for
WAIT_SECONDS = 900  # for a remote cluster with no suitable node to gain one
CHUNK_BYTES = 2**24

Actor = Any


class WorkerLostError(Exception):
    """An actor or its node died."""


class Shipment(NamedTuple):
    """A plan on its way to workers."""

    packed: Any  # in Ray's object store
    arrays: dict[str, memoryview]


def _worker_class() -> type:
    """Made here so that it travels by value, and can report from a node that lacks the package."""

    class Worker:
        def ready(self, pool: str) -> tuple[str, str]:
            """What it has installed, and its node."""
            import gc
            import socket

            import ray

            node = ray.get_runtime_context().get_node_id()
            gc.set_threshold(50_000)  # importing Numba makes no garbage
            try:
                import islands

                from .worker import Worker
            except ImportError as error:
                return f"no usable islands package ({error}) on {socket.gethostname()}", node
            self.worker = Worker(pool)
            return f"islands {islands.__version__} on {socket.gethostname()}", node

        def handle(self, message: bytes, packed: Any = None) -> bytes:
            return self.worker.handle(message, packed)

        def call(self, message: bytes, packed: Any = None) -> bytes:
            return self.worker.call(message, packed)

        def store(self, name: str | None, offset: int = 0, content: bytes = b"") -> None:
            self.worker.store(name, offset, content)

    return Worker


class Pool:
    def __init__(self, settings: Cluster, interrupt: Interrupt, note: Callable[[str], None]) -> None:
        self.settings, self.interrupt, self.note = settings, interrupt, note
        self.needs = {"CPU": 1.0, **(settings.resources or {})}
        self.lock = threading.RLock()
        self.returned = threading.Event()
        self.actors: list[Actor] = []
        self.starting: dict[Any, Actor] = {}
        self.idle: list[Actor] = []
        self.id, self.is_closed, self.storing = uuid.uuid4().hex, False, threading.Lock()
        self.nodes: dict[Actor, str] = {}
        self.stored: set[tuple[str, str]] = set()  # each large array's node and name
        self.failed_starts = 0
        self.fault: str | None = None  # why this cluster can run nothing

    @cached_property
    def ray(self) -> Any:
        try:
            return start_ray(self.settings)
        finally:  # a signal to the whole process group also reaches the Ray that is starting
            self.interrupt.abandon_if_asked()

    @cached_property
    def factory(self) -> Any:
        custom = {name: amount for name, amount in self.needs.items() if name not in ("CPU", "GPU")}
        as_actor = self.ray.remote(num_cpus=self.needs["CPU"], num_gpus=self.needs.get("GPU", 0), resources=custom)
        return as_actor(_worker_class())

    def capacity(self) -> int:
        """How many workers the cluster's living nodes can hold."""
        nodes = [node["Resources"] for node in self.ray.nodes() if node["Alive"]]
        return sum(int(min(node.get(name, 0) / amount for name, amount in self.needs.items())) for node in nodes)

    def want(self, count: int) -> None:
        """Keep this many actors alive or asked for."""
        count = min(count, self.settings.workers or count)
        if self.settings.name == "local":
            count = min(count, max(1, self.capacity()))
        with self.lock:
            while len(self.actors) < count:
                self._recruit()

    def _recruit(self) -> None:
        actor = self.factory.remote()
        self.actors.append(actor)
        self.starting[actor.ready.remote(self.id)] = actor

    def spare(self) -> int:
        """How many actors are ready and unused."""
        with self.lock:
            if self.starting:
                ready, _ = self.ray.wait(list(self.starting), num_returns=len(self.starting), timeout=0)
                for reference in ready:
                    self._welcome(reference, self.starting.pop(reference))
            return len(self.idle)

    def _welcome(self, reference: Any, actor: Actor) -> None:
        try:
            found, self.nodes[actor] = self.ray.get(reference)
        except self.ray.exceptions.RayError as error:
            self.failed_starts += 1
            if self.failed_starts > 2 + len(self.actors):
                self.fault = f"Ray cannot start workers: {error}"
            self.replace(actor)
            return
        if not found.startswith(f"islands {__version__} "):
            self.fault = f"A worker found {found}. Install islands {__version__} on every node."
            return
        self.failed_starts = 0
        self.idle.append(actor)

    def replace(self, actor: Actor) -> bool:
        """False if that has been done already."""
        with self.lock:
            if is_own := actor in self.actors:
                self._dismiss(actor)
                self._recruit()
            return is_own

    def _dismiss(self, actor: Actor) -> None:
        self.actors.remove(actor)
        self.nodes.pop(actor, None)
        self.ray.kill(actor)

    def release(self, count: int) -> None:
        """Let unused actors go until only this many are left, so that an autoscaler can take their nodes away."""
        with self.lock:
            while len(self.actors) > count and (self.starting or self.idle):
                self._dismiss(self.starting.popitem()[1] if self.starting else self.idle.pop())

    def take_idle(self) -> Actor | None:
        with self.lock:
            return self.idle.pop() if self.idle or self.spare() else None

    def take(self, most: int) -> list[Actor]:
        """At least one actor, and up to `most` if CPUs are free for them."""
        first_ready = None
        for _ in self._waiting():
            with self.lock:
                spare, now = self.spare(), time.monotonic()
                first_ready = (first_ready or now) if spare else None
                if first_ready and (spare >= most or not self._more_are_coming() or now - first_ready > GATHER_SECONDS):
                    taken, self.idle = self.idle[:most], self.idle[most:]
                    return taken
        raise AssertionError

    def wait_for_a_worker(self) -> None:
        """It may be busy."""
        for _ in self._waiting():
            if self.spare() or self.nodes:
                return

    def _waiting(self) -> Iterator[None]:
        """Yields for each new look, says what is awaited, and raises if it cannot come."""
        started, told = time.monotonic(), False
        limit = self.settings.wait or (WAIT_SECONDS if self.settings.name != "local" else NOTE_SECONDS)
        asked = ", ".join(f"{amount:g} {name}" for name, amount in self.needs.items())
        while not self.fault:
            yield
            waited = time.monotonic() - started
            if waited > min(NOTE_SECONDS, limit) and not self.nodes:
                if self.capacity():
                    if not told and (told := waited > 3 * NOTE_SECONDS):
                        self.note("Waiting for a free CPU on the Ray cluster.")
                elif waited > limit:
                    self.fault = (
                        f"No node of the Ray cluster can give a worker {asked}, after cluster.wait={limit:g} s."
                    )
                elif not told and (told := True):
                    self.note(
                        f"Waiting up to {limit:g} s (cluster.wait) for a Ray node that can give a worker {asked}."
                    )
            self.interrupt.abandon_if_asked()
            self.returned.wait(0.02)
            self.returned.clear()
        raise IslandsError(self.fault)

    def ship(self, plan: Plan) -> Shipment:
        packed, arrays = pack(plan)
        return Shipment(self.ray.put(packed), dict(zip(packed.arrays, arrays, strict=True)))

    def deliver(self, shipment: Shipment, actor: Actor) -> Any:
        """Give the actor's node any large arrays that it lacks. Returns what to send the actor itself."""
        for name, array in shipment.arrays.items():
            with self.storing:
                if (place := (self.nodes.get(actor, ""), name)) not in self.stored:
                    for offset in range(0, array.nbytes, CHUNK_BYTES):
                        self._get(actor.store.remote(name, offset, bytes(array[offset : offset + CHUNK_BYTES])))
                    self.stored.add(place)
        return shipment.packed

    def _more_are_coming(self) -> bool:
        """Whether an actor that is starting has, or can get, its CPU."""
        return bool(self.starting) and len(self.actors) - len(self.starting) < self.capacity()

    def give_back(self, actors: Sequence[Actor]) -> None:
        with self.lock:
            self.idle += [actor for actor in actors if actor in self.actors]
        self.returned.set()

    def call(self, calls: Sequence[tuple[Actor, str, tuple[Any, ...]]], shipment: Shipment | None = None) -> list[Any]:
        """Call a method of what each actor hosts, side by side."""
        references = []
        for actor, *call in calls:
            packed = shipment and shipment.packed
            with suppress(self.ray.exceptions.RayActorError):  # its call will show that too
                packed = shipment and self.deliver(shipment, actor)
            references.append(actor.handle.remote(pickle.dumps(call, pickle.HIGHEST_PROTOCOL), packed))
        answers, lost = [], None
        for (actor, _, _), reference in zip(calls, references, strict=True):
            try:
                answers.append(pickle.loads(self._get(reference)))
            except self.ray.exceptions.RayTaskError as error:
                raise IslandsError(f"A worker failed.\n{error}") from None
            except self.ray.exceptions.RayError as error:
                self.replace(actor)
                lost = error
        if lost:
            raise WorkerLostError(str(lost))
        for answer in answers:
            if isinstance(answer, BaseException):
                raise answer
        return answers

    def _get(self, reference: Any) -> bytes:
        while True:
            try:
                return self.ray.get(reference, timeout=0.2)
            except self.ray.exceptions.GetTimeoutError:
                self.interrupt.abandon_if_overdue()

    def close(self) -> None:
        with self.lock:
            self.is_closed = True
            if holders := {self.nodes[actor]: actor for actor in self.idle if self.stored}:
                self.ray.wait(
                    [actor.store.remote(None) for actor in holders.values()], num_returns=len(holders), timeout=5
                )
            for actor in self.actors:
                self.ray.kill(actor)
            self.actors, self.starting, self.idle = [], {}, []
