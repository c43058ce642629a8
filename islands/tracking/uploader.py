"""The driver's end of the background writer."""

import atexit
import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..config.schema import Tracking
from .address import DEFAULT_EXPERIMENT, quiet_environment, tracking_uri

PATIENCE = 10.0  # seconds without a sign of life from a server
LOCAL_PATIENCE = 120.0  # for starting up, and for a SQLite store, which may be queueing for its lock


class Uploader:
    """One writer serves all the runs of a process."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[str] | None = None
        self.changed = threading.Condition()
        self.pending: dict[str, float] = {}  # the patience for each folder whose final upload is awaited
        self.errors: dict[str, str] = {}
        self.heard, self.ready = 0.0, False
        self.progressed = 0.0  # when it last finished something, as against saying that it is busy
        self.warn: Callable[[str], None] | None = None  # told of the first failure during a run
        atexit.register(self.close)

    def start(self) -> None:
        with self.changed:
            if not self.process or self.process.poll() is not None:
                self.heard, self.ready = time.monotonic(), False
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "islands.tracking.writer"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    text=True,
                    env=quiet_environment(),
                    start_new_session=True,  # it must outlive Ctrl-C, to mark the run as killed
                )
                threading.Thread(target=self._listen, args=(self.process,), daemon=True).start()

    def _listen(self, process: "subprocess.Popen[str]") -> None:
        for line in process.stdout or ():
            answer = json.loads(line)
            with self.changed:
                self.heard, self.ready = time.monotonic(), True
                self.progressed = self.progressed if answer.get("busy") else self.heard
                if folder := answer.get("folder"):
                    self.errors.pop(folder, None)
                    self.errors |= {folder: answer["error"]} if answer["error"] else {}
                    if answer["error"] and not answer["final"] and self.warn:
                        self.warn(f"MLflow is failing, and will be tried again; the search goes on. {answer['error']}")
                        self.warn = None
                    if answer["final"]:
                        self.pending.pop(folder, None)
                self.changed.notify_all()

    def send(self, folder: Path, settings: Tracking, final: bool, at_once: bool = False) -> None:
        """Ask for a folder to be watched or, if `final`, to be uploaded once more and then left."""
        self.start()
        uri = tracking_uri(settings.uri)
        request = {"folder": str(folder), "uri": uri, "experiment": settings.experiment or DEFAULT_EXPERIMENT}
        with self.changed, suppress(OSError):
            if final:
                self.heard = self.heard if self.pending else time.monotonic()
                self.pending[str(folder)] = LOCAL_PATIENCE if uri.startswith("sqlite:") else PATIENCE
            assert self.process and self.process.stdin
            print(json.dumps(request | {"final": final, "at_once": at_once}), file=self.process.stdin, flush=True)

    @contextmanager
    def watching(self, folder: Path, settings: Tracking, at_once: bool = False) -> Iterator[None]:
        """Mirror a folder while its run goes on, and ask for its final upload afterwards."""
        if settings.name == "none":
            yield
            return
        self.send(folder, settings, final=False, at_once=at_once)
        try:
            yield
        finally:
            self.send(folder, settings, final=True)

    def wait(self, folders: Iterable[Path], in_a_hurry: Callable[[], bool] = lambda: False) -> dict[str, str]:
        """Wait for some final uploads, while they make progress. Returns why any folder is not whole in MLflow."""
        own, started = dict.fromkeys(map(str, folders)), time.monotonic()
        with self.changed:
            while not self.pending.keys().isdisjoint(own) and self.process and self.process.poll() is None:
                patience = max(self.pending.values()) if self.ready else LOCAL_PATIENCE
                now = time.monotonic()
                if now - self.heard > patience or (in_a_hurry() and now - max(self.progressed, started) > 5):
                    break
                self.changed.wait(0.1)
            stuck = [folder for folder in own if self.pending.pop(folder, None)]
            errors = dict.fromkeys(stuck, "it does not answer")
            errors |= {folder: self.errors.pop(folder) for folder in own if folder in self.errors}
        if stuck:
            self.close()
        return errors

    def close(self) -> None:
        process, self.process = self.process, None
        if process:
            process.kill()
            process.wait()
            with suppress(OSError):
                assert process.stdin
                process.stdin.close()


UPLOADER = Uploader()
