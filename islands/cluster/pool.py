"""Ray actors, one CPU each, lent to runs and kept warm between them.

Every run makes do with the actors that are ready, so runs that share a cluster cannot deadlock.
Those still waiting for a CPU tell an autoscaler what is wanted, and join in when they get one.
"""

import pickle
import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from islands import __version__

from ..config.schema import Cluster
from ..interrupt import Interrupt
from ..operators.runtime.errors import IslandsError
from .session import start_ray

GATHER_SECONDS = 5  # to wait for the rest of the free CPUs, once one actor is ready
UNMET_SECONDS = 15  # for a cluster with no suitable node to gain one

Actor = Any


class WorkerLostError(Exception):
    """An actor or its node died."""


def _worker_class() -> type:
    """Made here so that it travels by value, and can report from a node that lacks the package."""

    class Worker:
        def ready(self) -> str:
            import gc
            import socket

            gc.set_threshold(50_000)  # importing Numba makes no garbage
            try:
                import islands

                from .worker import Worker
            except ImportError as error:
                return f"no usable islands package ({error}) on {socket.gethostname()}"
            self.worker = Worker()
            return f"islands {islands.__version__} on {socket.gethostname()}"

        def handle(self, message: bytes, packed: Any = None) -> bytes:
            return self.worker.handle(message, packed)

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
        self.starting[actor.ready.remote()] = actor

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
            found = self.ray.get(reference)
        except self.ray.exceptions.RayError as error:
            self.failed_starts += 1
            if self.failed_starts > 2 + len(self.actors):
                self.fault = f"Ray cannot start workers: {error}"
            return self._replace(actor)
        if not found.startswith(f"islands {__version__} "):
            self.fault = f"A worker found {found}. Install islands {__version__} on every node."
            return None
        self.failed_starts = 0
        self.idle.append(actor)

    def _replace(self, actor: Actor) -> None:
        with self.lock:
            if actor in self.actors:
                self.actors.remove(actor)
                self.ray.kill(actor)
                self._recruit()

    def take(self, most: int) -> list[Actor]:
        """At least one actor, and up to `most` if CPUs are free for them."""
        started, first_ready, told = time.monotonic(), None, False
        while True:
            with self.lock:
                spare, now = self.spare(), time.monotonic()
                if self.fault:
                    raise IslandsError(self.fault)
                first_ready = (first_ready or now) if spare else None
                if first_ready and (spare >= most or not self._more_are_coming() or now - first_ready > GATHER_SECONDS):
                    taken, self.idle = self.idle[:most], self.idle[most:]
                    return taken
            if now - started > UNMET_SECONDS and not spare and not self.capacity():
                asked = ", ".join(f"{amount:g} {name}" for name, amount in self.needs.items())
                self.fault = f"No node of the Ray cluster can give a worker {asked}."
            elif now - started > UNMET_SECONDS and not spare and not told and len(self.starting) == len(self.actors):
                told = True
                self.note("Waiting for a free CPU on the Ray cluster.")
            self.interrupt.abandon_if_asked()
            self.returned.wait(0.02)
            self.returned.clear()

    def _more_are_coming(self) -> bool:
        """Whether an actor that is starting has, or can get, its CPU."""
        return bool(self.starting) and len(self.actors) - len(self.starting) < self.capacity()

    def give_back(self, actors: Sequence[Actor]) -> None:
        with self.lock:
            self.idle += [actor for actor in actors if actor in self.actors]
        self.returned.set()

    def call(self, calls: Sequence[tuple[Actor, str, tuple[Any, ...]]], packed: Any = None) -> list[Any]:
        """Call a method of each actor's hosted, side by side."""
        references = [
            actor.handle.remote(pickle.dumps(call, pickle.HIGHEST_PROTOCOL), packed) for actor, *call in calls
        ]
        answers, lost = [], None
        for (actor, _, _), reference in zip(calls, references, strict=True):
            try:
                answers.append(pickle.loads(self._get(reference)))
            except self.ray.exceptions.RayTaskError as error:
                raise IslandsError(f"A worker failed.\n{error}") from None
            except self.ray.exceptions.RayError as error:
                self._replace(actor)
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
            for actor in self.actors:
                self.ray.kill(actor)
            self.actors, self.starting, self.idle = [], {}, []
