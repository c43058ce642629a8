"""An island's use of a Python objective: the cache, failures, the order of calls, and their log."""

import hashlib
import math
import sys
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import EvaluationFailedError, ObjectiveError
from ..operators.runtime.state import State
from ..problems.base import Problem
from ..problems.parts import Parts, PartsByRow
from .caller import Caller, Calling, Outcome, Scored
from .calls import Call, Calls, Pending
from .failures import Causes, add_cause, combined

CACHE_SIZE = 2**16
KEY_BYTES = 16


class Evaluation(NamedTuple):
    genes: Array
    energy: float
    violation: float
    status: str
    seconds: float
    parts: Parts | None = None
    folder: str | None = None  # that a failed call left


class Rescored(NamedTuple):
    log: list[Evaluation]
    causes: Causes


def rescore(problem: Problem, calling: Calling, calls: Calls | None, rows: Array) -> Rescored:
    """Call the objective on each row, whatever is known about it."""
    evaluator = Evaluator(problem, calling._replace(logs=True), calls, calls.rescorer if calls else "")
    evaluator.cached, evaluator.count = False, calls.rescored if calls else 0
    try:
        evaluator.prefetch(rows)
        for genes in [rows] if evaluator.batch else rows:
            while True:
                arrivals = calls.arrivals if calls else 0
                try:
                    (evaluator.many if evaluator.batch else evaluator.one)(genes)
                    break
                except Pending:
                    assert calls
                    calls.wait(arrivals, 0.1)
    finally:
        evaluator.close()
    if calls:
        calls.rescored = evaluator.count
    return Rescored(evaluator.log, evaluator.causes)


class Evaluator:
    """`owner` names it among those that share the `calls`."""

    def __init__(self, problem: Problem, calling: Calling, calls: Calls | None = None, owner: str = "") -> None:
        self.problem, self.space, self.calling = problem, problem.space, calling
        self.batch, self.cached = problem.takes_batches, problem.is_cached
        self.calls, self.owner, self.last_known = calls, owner, calls.last_known(owner) if calls else -1
        self.count = self.failures = 0  # of its calls
        self.is_simple = False  # whether a call needs only counting
        self.awaited: tuple[Call, Array] | None = None
        self.no_values = [math.nan] * len(problem.objectives)
        self.cache: dict[bytes, tuple[float, ...]] = {}
        self.log: list[Evaluation] = []
        self.causes: Causes = {}
        self.layout: str | None = None  # of the parts, once a call has given a number
        self.is_constrained = self.has_equalities = False
        self.best: tuple[float, float] = (math.inf, math.inf)  # the violation and energy that `best_parts` go with
        self.best_parts: Parts | None = None
        self.collected: Any = None  # each candidate's parts in turn, if someone wants them
        if not (calls and calls.are_sent):
            self.call = self.caller.call
        keeps_more = self.may_wait or calling.logs or calling.isolated or self.cached
        self.has_for_rows = bool(not keeps_more and self.caller.objective.for_rows)

    @cached_property
    def caller(self) -> Caller:
        return Caller(self.problem, self.calling)

    @property
    def takes_rows(self) -> bool:
        """Whether a quick compiled objective can score many rows without coming back to Python."""
        return self.has_for_rows and self.count > self.last_known and not (self.calls and self.calls.is_slow)

    @property
    def may_wait(self) -> bool:
        return bool(self.calls and self.calls.are_sent)

    @property
    def must_wait(self) -> bool:
        return bool(self.calls and self.awaited and self.awaited[0] in self.calls.running)

    def one(self, genes: Array) -> tuple[float, float, int]:
        """A candidate's energy and violation, and how many calls they took."""
        if self.is_simple and not (
            self.calls and self.calls.is_slow
        ):  # the usual case of a cheap objective, kept short
            try:
                answer = self.call(genes)
            except EvaluationFailedError as error:
                return self._take(genes, error, 0.0)
            if answer[2] is not None:
                return self._take(genes, answer, 0.0)
            self.count += 1
            return answer[0], answer[1], 1
        if self.batch:
            scores, costs = self.many(rows := genes[None])
            genes[:] = rows[0]
            return scores[0, 0], scores[0, 1], costs[0]
        if self.awaited:
            genes[:] = self.awaited[1]  # a move that draws its own random numbers may now have proposed another
        if self.cached and (known := self.cache.get(key := self._key(genes))):
            if self.collected is not None:
                self.collected.append(Parts(values=np.array(known[2:])))
            return known[0], known[1], 0
        return self._take(genes, *self._outcome(genes), key if self.cached else None)

    def _take(self, genes: Array, answer: Any, seconds: float, key: bytes | None = None) -> tuple[float, float, int]:
        self.count += 1
        energy, violation, parts = answer if type(answer) is tuple else self._failed(genes, answer, seconds)
        if parts is not None or self.layout != NO_PARTS:
            self._notice(energy, violation, parts)
        if self.calling.logs and type(answer) is tuple:
            self._enter(genes, energy, violation, parts, seconds)
        if self.collected is not None:
            self.collected.append(parts)
        if key:
            self._remember(key, (energy, violation, *(parts.values.tolist() if parts else self.no_values)))
        keeps_more = self.cached or self.calling.logs or self.may_wait or self.problem.objectives
        self.is_simple = self.layout == NO_PARTS and self.count > self.last_known and not keeps_more
        return energy, violation, 1

    def many(self, rows: Array) -> tuple[Array, Array]:
        """The same for a batch objective, in one call."""
        if self.awaited and len(rows) == 1:
            rows[:] = self.awaited[1][:1]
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

    def prefetch(self, rows: Array, most: int | None = None) -> None:
        """Start up to `most` of the calls that scoring these rows in turn will make."""
        if not (self.calls and self.calls.are_sent):
            return
        if self.cached:
            new: dict[bytes, Array] = {}
            for genes in rows[: most if self.batch else None]:
                if (key := self._key(genes)) not in self.cache:
                    new.setdefault(key, genes)
            rows = np.array(list(new.values()))
        for ahead, genes in enumerate([rows[:most]] if self.batch else rows[:most]):
            if len(genes):
                self.calls.request(self._named(genes, ahead), genes)

    def _named(self, genes: Array, ahead: int = 0) -> Call:
        return Call(self.owner, self.count + ahead, hashlib.blake2b(genes.tobytes(), digest_size=8).hexdigest())

    def _outcome(self, genes: Array) -> Outcome:
        if not (self.calls and (self.calls.is_slow or self.count <= self.last_known)):
            return self.caller.outcome(genes)
        call = self._named(genes)
        try:
            outcome, self.awaited = self.calls.take(call, genes, lambda own: self.caller.outcome(own)), None
        except Pending:
            self.awaited = call, genes.copy()
            raise
        return outcome

    def _score_batch(self, rows: Array) -> Array:
        answer, seconds = self._outcome(rows)
        self.count, seconds = self.count + 1, seconds / len(rows)
        if isinstance(answer, BaseException):
            # Which row is at fault is unknown, and trying each would overspend the budget.
            if self.collected is not None:
                self.collected = PartsByRow(None, len(rows))
            return np.array([self._failed(genes, answer, seconds, rows)[:2] for genes in rows])
        return self._take_batch(rows, answer, seconds)

    def in_one_go(self, rows: Array) -> tuple[Array, Array] | None:
        """The same as `one` for each row, if it `takes_rows` and none fails."""
        if not (answer := self.caller.call_for_rows(rows)):
            return None
        self.count += len(rows)
        return self._take_batch(rows, answer, 0.0), np.ones(len(rows), np.int64)

    def _take_batch(self, rows: Array, answer: Scored, seconds: float) -> Array:
        energies, violations, parts = answer
        if parts is not None or self.layout != NO_PARTS:
            best = np.lexsort((energies, np.where(np.isfinite(energies), violations, np.inf)))[0]
            self._notice(float(energies[best]), float(violations[best]), parts and parts.row(best))
        if self.collected is not None:
            self.collected = PartsByRow(parts, len(rows))
        for row, genes in enumerate(rows if self.calling.logs else ()):
            self._enter(genes, float(energies[row]), float(violations[row]), parts and parts.row(row), seconds)
        return np.column_stack([energies, violations])

    def _notice(self, energy: float, violation: float, parts: Parts | None) -> None:
        """Keep the best's parts. A call that gives no number need not give its parts either."""
        if not energy < math.inf or math.isnan(violation):
            return
        if (layout := parts.layout() if parts else NO_PARTS) != self.layout:
            self.layout = same_layout(self.layout, layout)
            self.is_constrained = bool(parts and parts.is_constrained)
            self.has_equalities = bool(parts and parts.equality_names)
        if (violation, energy) < self.best:
            self.best, self.best_parts = (violation, energy), parts

    def _failed(self, genes: Array, error: Any, seconds: float, batch: Array | None = None) -> Scored:
        if not isinstance(error, EvaluationFailedError):
            raise error
        self.failures += 1
        if self.calling.logs:
            self.log.append(Evaluation(genes.copy(), math.nan, math.nan, error.status, seconds, None, error.folder))
        kept = f" (its folder is kept: {error.folder})" if error.folder else ""
        if not self.calling.skips:
            x = self.space.decode(genes) if batch is None else self.space.decode_batch(batch)
            raise ObjectiveError(f"The objective {error}\nThe input was: {_exactly(x)}{kept}")
        is_new = error.cause not in self.causes
        add_cause(self.causes, error.cause, 1, _exactly(self.space.decode(genes)) + kept if is_new else "")
        return math.nan, 0.0, None

    def _enter(self, genes: Array, energy: float, violation: float, parts: Parts | None, seconds: float) -> None:
        status = "nan" if math.isnan(energy) or math.isnan(violation) else "infeasible" if violation else "ok"
        self.log.append(Evaluation(genes.copy(), energy, violation, status, seconds, parts))

    def _remember(self, key: bytes, score: tuple[float, ...]) -> None:
        if len(self.cache) >= CACHE_SIZE:
            self.cache = dict(list(self.cache.items())[CACHE_SIZE // 2 :])
        self.cache[key] = score

    def _key(self, genes: Array) -> bytes:
        return hashlib.blake2b(self.space.canonical(genes).tobytes(), digest_size=KEY_BYTES).digest()

    def save(self) -> State:
        return {
            "keys": np.frombuffer(b"".join(self.cache), np.uint8).reshape(-1, KEY_BYTES),
            "scores": np.array(list(self.cache.values())),
            "failures": self.failures,
            "causes": combined([self.causes]),
            "calls": self.count,
            "layout": [self.layout, self.is_constrained, self.has_equalities],
            "best": list(self.best),
            "best_parts": self.best_parts and self.best_parts.save(),
        }

    def restore(self, state: State) -> None:
        self.is_simple = False
        self.failures, self.causes, self.count = state["failures"], combined([state["causes"]]), state["calls"]
        self.cache = dict(zip(map(bytes, state["keys"]), map(tuple, state["scores"].tolist()), strict=True))
        self.layout, self.is_constrained, self.has_equalities = state["layout"]
        self.best, self.best_parts = tuple(state["best"]), state["best_parts"] and Parts.restored(state["best_parts"])

    def close(self) -> None:
        if "caller" in vars(self):
            self.caller.close()


NO_PARTS = Parts().layout()


def same_layout(first: str | None, second: str | None) -> str | None:
    if first and second and first != second:
        raise ObjectiveError(
            f"The objective must give the same names and lengths in every call. One call gave {first[:300]}, "
            f"and another gave {second[:300]}."
        )
    return first or second


def _exactly(x: Any) -> str:
    with np.printoptions(floatmode="unique", threshold=1000, linewidth=sys.maxsize):
        return repr(x)
