"""Ctrl-C and SIGTERM: finish the slice and save, or give the slice up if it takes too long."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

GRACE_SECONDS = 1.0
SIGNALS = (signal.SIGINT, signal.SIGTERM)

_FOR_CHILDREN: dict[int, Any] = {}  # the handlers that a forked process gets in the place of ours
_FORKING = threading.local()


class Abandoned(KeyboardInterrupt):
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
        numbers = SIGNALS if _in_main_thread() else ()
        before = {number: signal.signal(number, self._receive) or signal.SIG_DFL for number in numbers}
        added = [number for number in numbers if _FOR_CHILDREN.setdefault(number, before[number]) is before[number]]
        try:
            yield self
        finally:
            for number in added:
                _FOR_CHILDREN.pop(number, None)
            if self._timer:
                self._timer.cancel()
                self._timer.join()
            for number, handler in before.items():
                signal.signal(number, handler)

    def ask(self) -> None:
        """For a KeyboardInterrupt that was raised, which is taken as Ctrl-C."""
        if not self.asked:
            self.number, self.asked_at = signal.SIGINT, time.monotonic()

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


def _hold_signals() -> None:
    """A pool may terminate a child at once, before that has its own handlers."""
    _FORKING.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _FOR_CHILDREN)


def _release_signals() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _FORKING.mask)


def _reset_handlers() -> None:
    while _FOR_CHILDREN:
        signal.signal(*_FOR_CHILDREN.popitem())
    _release_signals()


os.register_at_fork(before=_hold_signals, after_in_parent=_release_signals, after_in_child=_reset_handlers)
