"""Calling an objective in a process of its own, so that a crash or a hang costs one evaluation."""

import faulthandler
import math
import os
import signal
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

import numpy as np

from ..operators.runtime.errors import EvaluationFailedError, IslandsError
from ..operators.runtime.numba_internals import Function

CRASH_TRIES, TIMEOUT_TRIES = 3, 2


class Isolated:
    def __init__(self, function: Function, timeout: float | None) -> None:
        self.function, self.timeout = function, timeout
        self.child = 0

    def __call__(self, argument: Any) -> Any:
        crashes = timeouts = 0
        while True:
            try:
                if not self.child:
                    self._start()
                self.pipe.send(argument)
                if self.pipe.poll(self.timeout):
                    answer = self.pipe.recv()
                    if isinstance(answer, BaseException):
                        raise answer
                    return answer
                timeouts += 1
            except (EOFError, ConnectionError):
                crashes += 1
            except KeyboardInterrupt:  # its answer must not be taken for the next input's
                self.close()
                raise
            code = self.close()
            if timeouts == TIMEOUT_TRIES:
                raise EvaluationFailedError(
                    f"ran past problem.timeout={self.timeout:g} s, {timeouts} times", status="timeout"
                )
            if crashes == CRASH_TRIES:
                cause = signal.Signals(-code).name if code < 0 else f"exit code {code}"
                raise EvaluationFailedError(f"crashed its process ({cause}), {crashes} times", status="crashed")

    def _start(self) -> None:
        self.pipe, other_end = Pipe()
        with warnings.catch_warnings(action="ignore"):  # the child uses none of the parent's threads
            self.child = os.fork()
        if not self.child:
            self._serve(other_end)
        other_end.close()

    def _serve(self, pipe: Connection) -> NoReturn:
        try:
            os.setpgid(0, 0)  # so that the programs it starts end with it
            self.pipe.close()
            faulthandler.disable()
            np.random.seed()  # or every child would draw the same noise
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGSEGV, signal.SIGABRT, signal.SIGALRM):
                signal.signal(number, signal.SIG_DFL)
            while True:
                argument = pipe.recv()
                signal.alarm(math.ceil(self.timeout) + 5 if self.timeout else 0)  # in case the parent is gone
                try:
                    answer = self.function(argument)
                except (EvaluationFailedError, IslandsError, KeyboardInterrupt) as error:
                    answer = error
                signal.alarm(0)
                pipe.send(answer)
        finally:
            os._exit(1)

    def close(self) -> int:
        """End the process, and return its exit code."""
        child, self.child = self.child, 0
        if not child:
            return 0
        self.pipe.close()
        for kill in (os.killpg, os.kill):
            with suppress(OSError):
                kill(child, signal.SIGKILL)
        try:
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        except ChildProcessError:
            return 1
