"""The background writer: a process of its own, so that MLflow can neither slow nor stall a search.

It reads requests as JSON lines, and answers each final one when that folder is wholly uploaded.
"""

import fcntl
import gc
import json
import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..credentials import redact
from ..record.files import MIRROR_LOCK, SWEEP
from .heartbeat import Heartbeat

LIVE_SECONDS = 5.0
LAST_SECONDS = 20.0  # after the driver has died, to mark its runs as killed

Request = dict[str, Any]


class Writer:
    def __init__(self) -> None:
        self.answers, sys.stdout = sys.stdout, sys.stderr
        self.speaking = threading.Lock()
        self.requests: queue.Queue[Request] = queue.Queue()
        self.driver_is_gone = threading.Event()
        self.heartbeat = Heartbeat(self.say)
        self.watched: dict[str, Request] = {}
        self.mirrors: dict[str, Any] = {}
        self.outages: dict[str, tuple[float, Exception]] = {}  # by address: until when it is not tried, and why

    def say(self, **message: Any) -> None:
        with self.speaking, suppress(OSError):
            print(json.dumps(message), file=self.answers, flush=True)

    def read_requests(self) -> None:
        for line in sys.stdin:
            self.requests.put(json.loads(line))
        self.driver_is_gone.set()
        self.requests.put({})
        time.sleep(LAST_SECONDS)
        os._exit(0)  # a later upload makes up for anything left

    def serve(self) -> None:
        threading.Thread(target=self.read_requests, daemon=True).start()
        self.heartbeat.keep_reporting()
        from . import mirror  # noqa: F401  # slow, so it is done while the run starts

        self.say()
        due = time.monotonic() + LIVE_SECONDS
        while True:
            try:
                request = self.requests.get(timeout=max(0.0, due - time.monotonic()))
            except queue.Empty:
                for request in self.watched.values():
                    self.sync(request)
                due = time.monotonic() + LIVE_SECONDS
                continue
            if not request:
                break
            self.watched[request["folder"]] = request
            if self.driver_is_gone.is_set():  # only the runs that MLflow shows as running are urgent
                continue
            if request["final"]:
                del self.watched[request["folder"]]
            if request["final"] or request["at_once"]:
                self.sync(request)
        time.sleep(0.1)  # until the driver's locks are released too
        for folder in list(self.mirrors):
            self.sync(self.watched[folder])

    def sync(self, request: Request) -> None:
        folder, error = request["folder"], None
        until, outage = self.outages.get(request["uri"], (0, None))
        try:
            if outage and time.monotonic() < until:  # do not wait again for each run
                raise outage
            with _only_writer(Path(folder)):
                self.upload(Path(folder), request["uri"], request["experiment"])
        except Exception as failure:
            if "API request to" in str(failure) and failure is not outage:
                self.outages[request["uri"]] = time.monotonic() + 1, failure
            error = redact(str(failure) or repr(failure))[:600]
        if error or request["final"]:
            self.mirrors.pop(folder, None)
        self.say(folder=folder, final=request["final"], error=error)

    def upload(self, folder: Path, uri: str, experiment: str) -> None:
        from .mirror import Mirror

        if (folder / SWEEP).exists():
            from .overview import of_folder

            with self.heartbeat.reading(len(os.listdir(folder))):
                of_folder(folder, uri, experiment, self.heartbeat)
            return
        if str(folder) not in self.mirrors:
            self.mirrors[str(folder)] = Mirror(folder, uri, experiment, self.heartbeat)
        self.mirrors[str(folder)].sync()


@contextmanager
def _only_writer(folder: Path) -> Iterator[None]:
    """The writer of a killed command may still be at work when the command is run again."""
    with (folder / MIRROR_LOCK).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


if __name__ == "__main__":
    gc.set_threshold(200_000)  # importing MLflow makes no garbage
    os.nice(5)  # the search comes first
    Writer().serve()
    os._exit(0)
