"""Calling a Python objective: decoding, the cache, failures, and the log of evaluations."""

import hashlib
import math
import sys
import time
from typing import Any, NamedTuple

import numpy as np

from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import EvaluationFailedError, ObjectiveError, users_traceback
from ..operators.runtime.numba_internals import Function
from ..problems.base import Problem
from .failures import Causes, add_cause, cause_of
from .isolation import Isolated

CACHE_SIZE = 2**16
KEY_BYTES = 16

Score = tuple[float, float]  # energy and violation


class Calling(NamedTuple):
    """How a run calls its objective."""

    skips: bool = False  # failures, rather than stopping at one
    logs: bool = False
    timeout: float | None = None
    isolated: bool = False  # in a process of its own


class Evaluation(NamedTuple):
    genes: Array
    energy: float
    violation: float
    status: str
    seconds: float


class Rescored(NamedTuple):
    log: list[Evaluation]
    causes: Causes


def rescore(problem: Problem, calling: Calling, rows: Array) -> Rescored:
    """Call the objective on each row, whatever is known about it."""
    evaluator = Evaluator(problem, calling)
    evaluator.cached, evaluator.logs = False, True
    try:
        if evaluator.batch:
            evaluator.many(rows)
        else:
            for genes in rows:
                evaluator.one(genes)
    finally:
        evaluator.close()
    return Rescored(evaluator.log, evaluator.causes)


class Evaluator:
    def __init__(self, problem: Problem, calling: Calling) -> None:
        self.space, self.sign = problem.space, problem.sign
        self.value, self.violation, self.batch, self.cached = problem.python_objective()
        self.skips, self.logs = calling.skips, calling.logs
        self.cache: dict[bytes, Score] = {}
        self.log: list[Evaluation] = []
        self.failures = 0
        self.causes: Causes = {}
        direct = self._call_batch if self.batch else self._call_one
        self.isolated = Isolated(direct, calling.timeout) if calling.isolated else None
        self.call: Function = self.isolated or direct
        self.decode = self.space.decode

    def one(self, genes: Array) -> tuple[float, float, int]:
        """A candidate's energy and violation, and how many calls they took."""
        if self.batch:
            scores, costs = self.many(genes[None])
            return scores[0, 0], scores[0, 1], costs[0]
        if self.cached and (known := self.cache.get(key := self._key(genes))):
            return *known, 0
        started = time.perf_counter() if self.logs else 0.0
        try:
            score: Score = self.call(genes)
            if self.logs:
                self._enter(genes, score, time.perf_counter() - started)
        except EvaluationFailedError as error:
            score = self._failed(genes, error, time.perf_counter() - started)
        if self.cached:
            self._remember(key, score)
        return score[0], score[1], 1

    def many(self, rows: Array) -> tuple[Array, Array]:
        """The same for a batch objective, in one call."""
        if not self.cached:
            return self._score_batch(rows), np.ones(len(rows), np.int64)
        keys = [self._key(genes) for genes in rows]
        found = {key: self.cache[key] for key in keys if key in self.cache}
        new = {key: row for row, key in enumerate(keys) if key not in found}
        costs = np.zeros(len(rows), np.int64)
        if new:
            costs[list(new.values())] = 1
            for key, (energy, violation) in zip(new, self._score_batch(rows[list(new.values())]).tolist(), strict=True):
                found[key] = energy, violation
                self._remember(key, found[key])
        return np.array([found[key] for key in keys]), costs

    def _score_batch(self, rows: Array) -> Array:
        started = time.perf_counter()
        try:
            scores = self.call(rows)
        except EvaluationFailedError as error:
            # Which row is at fault is unknown, and trying each would overspend the budget.
            seconds = (time.perf_counter() - started) / len(rows)
            return np.array([self._failed(genes, error, seconds, rows) for genes in rows])
        if self.logs:
            seconds = (time.perf_counter() - started) / len(rows)
            for genes, score in zip(rows, scores, strict=True):
                self._enter(genes, score, seconds)
        return scores

    def _call_one(self, genes: Array) -> Score:
        try:
            x = self.decode(genes)
            violation = float(self.violation(x)) if self.violation else 0.0
            value = self.value(x)
        except (Exception, SystemExit) as error:
            raise _raised(error) from None
        try:
            return self.sign * float(value), violation
        except (TypeError, ValueError):
            return self.sign * _only_number(value), violation

    def _call_batch(self, rows: Array) -> Array:
        scores = np.zeros((len(rows), 2))
        try:
            x = self.space.decode_batch(rows)
            scores[:, 1] = self.violation(x) if self.violation else 0.0
            values = np.asarray(self.value(x), float)
        except (Exception, SystemExit) as error:
            raise _raised(error) from None
        if values.squeeze().shape != np.shape(scores[:, 0].squeeze()):
            fault = f"returned shape {values.shape} for {len(rows)} candidates, not a value for each"
            raise EvaluationFailedError(fault, "returned the wrong shape")
        scores[:, 0] = self.sign * values.ravel()
        return scores

    def _failed(self, genes: Array, error: EvaluationFailedError, seconds: float, batch: Array | None = None) -> Score:
        self.failures += 1
        if self.logs:
            self.log.append(Evaluation(genes.copy(), math.nan, math.nan, error.status, seconds))
        if not self.skips:
            x = self.space.decode(genes) if batch is None else self.space.decode_batch(batch)
            raise ObjectiveError(f"The objective {error}\nThe input was: {_exactly(x)}")
        add_cause(self.causes, error.cause, 1, "" if error.cause in self.causes else _exactly(self.decode(genes)))
        return math.nan, 0.0

    def _enter(self, genes: Array, score: Any, seconds: float) -> None:
        status = "nan" if math.isnan(score[0]) or math.isnan(score[1]) else "infeasible" if score[1] else "ok"
        self.log.append(Evaluation(genes.copy(), float(score[0]), float(score[1]), status, seconds))

    def _remember(self, key: bytes, score: Score) -> None:
        if len(self.cache) >= CACHE_SIZE:
            self.cache = dict(list(self.cache.items())[CACHE_SIZE // 2 :])
        self.cache[key] = score

    def _key(self, genes: Array) -> bytes:
        return hashlib.blake2b(self.space.canonical(genes).tobytes(), digest_size=KEY_BYTES).digest()

    def close(self) -> None:
        if self.isolated:
            self.isolated.close()


def _only_number(value: Any) -> float:
    """The number in a tuple, list or array of one."""
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError):
        cause = f"returned a {type(value).__name__}, which is not one number"
        raise EvaluationFailedError(f"returned {value!r:.200}, which is not one number", cause) from None


def _exactly(x: Any) -> str:
    with np.printoptions(floatmode="unique", threshold=1000, linewidth=sys.maxsize):
        return repr(x)


def _raised(error: BaseException) -> EvaluationFailedError:
    if isinstance(error, EvaluationFailedError):
        return error
    return EvaluationFailedError(f"raised an exception.\n{users_traceback(error)}", cause_of(error))
