"""Signs of life during an upload, by which the command tells a slow link from a dead server."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

LEAST_SECONDS, SLOWEST_BYTES_PER_SECOND = 60, 10_000
TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"


class Heartbeat:
    def __init__(self, say: Callable[..., None] = lambda **message: None) -> None:
        self.say = say
        self.busy_until = 0.0

    def made(self) -> None:
        self.say()

    @contextmanager
    def sending(self, path: Path) -> Iterator[None]:
        """A file is sent in one request, which says nothing until it is done. So it gets time by its size."""
        seconds = LEAST_SECONDS + path.stat().st_size // SLOWEST_BYTES_PER_SECOND
        usual, self.busy_until = os.environ[TIMEOUT], time.monotonic() + seconds
        os.environ[TIMEOUT] = str(max(int(usual), seconds))
        try:
            yield
        finally:
            os.environ[TIMEOUT], self.busy_until = usual, 0.0
        self.made()

    @contextmanager
    def reading(self, runs: int) -> Iterator[None]:
        """A sweep's folders are all read before anything is sent."""
        self.busy_until = time.monotonic() + 5 + runs / 50
        try:
            yield
        finally:
            self.busy_until = 0.0

    def keep_reporting(self) -> None:
        """Say every second that a file is still within its time."""

        def report() -> None:
            while True:
                time.sleep(1)
                if time.monotonic() < self.busy_until:
                    self.say(busy=True)

        threading.Thread(target=report, daemon=True).start()
