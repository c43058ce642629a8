"""Pausing a sweep's other jobs while one calls its objective with nothing else running."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Gate:
    def __init__(self) -> None:
        self.workers = 1  # that a pause leaves idle
        self.changed = threading.Condition()
        self.searching = self.waiting = 0
        self.turn = threading.Lock()

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self.changed:
            self.changed.wait_for(lambda: not self.waiting)
            self.searching += 1
        try:
            yield
        finally:
            with self.changed:
                self.searching -= 1
                self.changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self.changed:
            self.waiting += 1
        try:
            with self.turn:
                with self.changed:
                    self.changed.wait_for(lambda: not self.searching)
                yield
        finally:
            with self.changed:
                self.waiting -= 1
                self.changed.notify_all()

    def is_worth_closing(self, evaluations: int) -> bool:
        """For a job of so many evaluations: unless the pauses would take over a tenth of a large cluster's time."""
        return self.workers <= max(8, evaluations // 20)
