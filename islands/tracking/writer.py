"""The background writer: a process of its own, so that MLflow can neither slow nor stall a search.

It reads requests as JSON lines, and answers each final one when that folder is wholly uploaded.
"""

import gc
import json
import os
import queue
import sys
import threading
import time
from pathlib import Path
from typing import Any

from ..credentials import redact

LIVE_SECONDS = 5.0


def _read_requests(requests: "queue.Queue[dict[str, Any]]") -> None:
    for line in sys.stdin:
        requests.put(json.loads(line))
    os._exit(0)  # the driver is gone, and a later upload makes up for anything left


def serve() -> None:
    gc.set_threshold(200_000)  # importing MLflow makes no garbage
    os.nice(5)  # the search comes first
    requests: queue.Queue[dict[str, Any]] = queue.Queue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    answers, sys.stdout = sys.stdout, sys.stderr
    from .mirror import Mirror

    def say(**message: Any) -> None:
        print(json.dumps(message), file=answers, flush=True)

    watched: dict[str, dict[str, Any]] = {}
    mirrors: dict[str, Mirror] = {}
    outages: dict[str, tuple[float, Exception]] = {}

    def sync(request: dict[str, Any]) -> None:
        folder, error = request["folder"], None
        try:
            if time.monotonic() < outages.get(request["uri"], (0, None))[0]:  # do not wait again for each run
                raise outages[request["uri"]][1]
            if folder not in mirrors:
                mirrors[folder] = Mirror(Path(folder), request["uri"], request["experiment"], say)
            mirrors[folder].sync()
        except Exception as failure:
            if "API request to" in str(failure) and failure is not outages.get(request["uri"], (0, None))[1]:
                outages[request["uri"]] = time.monotonic() + 1, failure
            error = redact(str(failure) or repr(failure))[:600]
        if error or request["final"]:
            mirrors.pop(folder, None)
        say(folder=folder, final=request["final"], error=error)

    say()
    due = time.monotonic() + LIVE_SECONDS
    while True:
        try:
            request = requests.get(timeout=max(0.0, due - time.monotonic()))
        except queue.Empty:
            for request in watched.values():
                sync(request)
            due = time.monotonic() + LIVE_SECONDS
            continue
        watched[request["folder"]] = request
        if request["final"]:
            del watched[request["folder"]]
        if request["final"] or request["at_once"]:
            sync(request)


if __name__ == "__main__":
    serve()
