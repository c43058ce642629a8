"""Ctrl-C and SIGTERM: finish the slice and save, or give the slice up if it takes too long."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

GRACE_SECONDS = 1.0


class Abandoned(BaseException):
    """The work in hand was given up; the last checkpoint stands."""


class Interrupt:
    def __init__(self) -> None:
        self.number, self.asked_at = 0, 0.0
        self._abandonable = False
        self._timer: threading.Timer | None = None

    @property
    def asked(self) -> bool:
        return bool(self.number)

    @contextmanager
    def listening(self) -> Iterator["Interrupt"]:
        numbers = (signal.SIGINT, signal.SIGTERM) if _in_main_thread() else ()
        before = {number: signal.signal(number, self._receive) for number in numbers}
        try:
            yield self
        finally:
            if self._timer:
                self._timer.cancel()
                self._timer.join()
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _receive(self, number: int, frame: Any) -> None:
        if not self.asked:
            self.number, self.asked_at = number, time.monotonic()
            # The second signal breaks into an objective that is running in this process.
            self._timer = threading.Timer(GRACE_SECONDS + 0.05, signal.pthread_kill, (threading.get_ident(), number))
            self._timer.start()
        elif self._abandonable:
            self.abandon_if_overdue()

    @contextmanager
    def abandonable(self) -> Iterator[None]:
        """Work that may be broken off, since it writes no files."""
        self._abandonable = _in_main_thread()
        try:
            yield
        finally:
            self._abandonable = False

    def pass_on_termination(self) -> None:
        """A program that was told to end must not go on to its next run."""
        if self.number == signal.SIGTERM:
            signal.raise_signal(signal.SIGTERM)

    def abandon_if_asked(self) -> None:
        if self.asked:
            raise Abandoned

    def abandon_if_overdue(self) -> None:
        if self.asked and time.monotonic() - self.asked_at > GRACE_SECONDS:
            raise Abandoned


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
