"""One call of a Python objective, in this process or in a child of it."""

import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import EvaluationFailedError, IslandsError, users_traceback
from ..operators.runtime.numba_internals import Function
from ..problems.base import Problem
from ..problems.parts import Parts
from .failures import cause_of
from .isolation import Isolated

# The energy, the violation and the parts. For a batch, the first two are arrays.
Scored = tuple[Any, Any, Parts | None]
NUMBERS = (float, int)
NO_LIMITS: tuple[list[Any], list[Any]] = ([], [])


class Calling(NamedTuple):
    """How a run calls its objective."""

    skips: bool = False  # failures, rather than stopping at one
    logs: bool = False
    timeout: float | None = None
    isolated: bool = False  # in a process of its own
    work_folder: Path | None = None  # where calls get their own folders, if they ask for them
    gives_parts: bool = False  # even if it is compiled


class Outcome(NamedTuple):
    answer: Scored | BaseException
    seconds: float


class Caller:
    """`call` takes a candidate's genes, or a row of them for each candidate of a batch objective."""

    def __init__(self, problem: Problem, calling: Calling) -> None:
        self.objective, self.sign, self.calling = problem.python_objective(), problem.call_sign, calling
        self.value, self.limits, self.read = self.objective.value, self.objective.limits, self.objective.read
        self.is_plain = not (self.limits or self.objective.gives_vector)
        self.space, self.decode = problem.space, problem.space.decode
        self.direct: Function = self._call_batch if self.objective.batch else self._call_one
        self.isolated: Isolated | None = None
        self.call: Function = self.direct
        if self.objective.workdir:  # the working folder belongs to the whole process
            self.isolated, self.call = Isolated(self._enter_and_call, calling.timeout), self._call_in_folder
        elif calling.isolated:
            self.call = self.isolated = Isolated(self.direct, calling.timeout)

    def outcome(self, genes: Array) -> Outcome:
        started = time.perf_counter()
        try:
            answer: Scored | BaseException = self.call(genes)
        except EvaluationFailedError as error:
            answer = error
        return Outcome(answer, time.perf_counter() - started)

    def _call_one(self, genes: Array) -> Scored:
        try:
            x = self.decode(genes)
            limits = self.limits(x) if self.limits else NO_LIMITS
            returned = self.value(x)
        except (Exception, SystemExit) as error:
            raise _raised(error) from None
        if self.is_plain and isinstance(returned, NUMBERS):
            return self.sign * float(returned), 0.0, None
        value, violation, parts = self.read(returned, limits, None)
        return self.sign * value, violation, parts

    def _call_batch(self, rows: Array) -> Scored:
        try:
            x = self.space.decode_batch(rows)
            limits = self.limits(x) if self.limits else NO_LIMITS
            returned = self.value(x)
        except (Exception, SystemExit) as error:
            raise _raised(error) from None
        values, violations, parts = self.read(returned, limits, len(rows))
        return self.sign * values, np.broadcast_to(violations, len(rows)), parts

    def call_for_rows(self, rows: Array) -> Scored | None:
        """None if any call fails. They must then be made one by one, to tell which."""
        assert self.objective.for_rows
        try:
            values = self.objective.for_rows(self.space.decode_batch(rows))
        except Exception:
            return None
        if values is None:
            return None
        energies, _, parts = self.read(values, NO_LIMITS, len(rows))
        return energies, np.zeros(len(rows)), parts

    def _call_in_folder(self, genes: Array) -> Scored:
        assert self.isolated
        home = self.calling.work_folder
        if home := home if home and home.parent.is_dir() else None:  # another node may not see the run's folder
            home.mkdir(exist_ok=True)
        folder = tempfile.mkdtemp(prefix="call_", dir=home)
        try:
            answer = self.isolated((genes, folder))
        except EvaluationFailedError as error:
            error.folder = folder
            raise
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder, ignore_errors=True)
        return answer

    def _enter_and_call(self, task: tuple[Array, str]) -> Scored:
        genes, folder = task
        try:
            shutil.rmtree(folder)  # a second try starts clean
            if isinstance(template := self.objective.workdir, Path):
                shutil.copytree(template, folder)
            else:
                os.mkdir(folder)
        except OSError as error:
            raise IslandsError(f"workdir: cannot prepare a folder for a call: {error}") from None
        os.chdir(folder)
        return self.direct(genes)

    def close(self) -> None:
        if self.isolated:
            self.isolated.close()


def _raised(error: BaseException) -> EvaluationFailedError:
    if isinstance(error, EvaluationFailedError):
        return error
    return EvaluationFailedError(f"raised an exception.\n{users_traceback(error)}", cause_of(error))
