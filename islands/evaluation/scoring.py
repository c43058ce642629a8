"""One way for the compiled loops to score a candidate, whether the objective is compiled or Python."""

import math
import time
from typing import Any

import numpy as np

from ..operators.genes import copy
from ..operators.ledger import EVALUATIONS, LIMIT, PAUSED, UNSCORED, Ledger, must_wait, note
from ..operators.runtime.compiling import Array, CallSite, inline, kernel
from ..operators.runtime.numba_internals import Function, call_python
from ..operators.runtime.parts import specialised
from ..operators.runtime.state import State, Stateful
from ..problems.base import Measure, Problem
from .caller import Calling
from .calls import Calls, Pending
from .evaluator import Evaluation, Evaluator
from .failures import Causes, combined


@inline
def _ask_python(x: Array, extras: tuple[Array, Array, int]) -> tuple[float, float, int]:
    question, answer, address = extras
    copy(x, question)
    call_python(address)
    if answer[3]:  # the evaluator may have answered for the candidate that it was asked about before
        copy(question, x)
    return answer[0], answer[1], int(answer[2])


def _scoring_rows(measure: Function) -> Function:
    def score_rows(rows: Array, scores: Array, fresh: Array, start: int, stop: int, ledger: Ledger, extras: Any) -> int:
        for row in range(start, stop):
            if fresh[row]:
                if must_wait(ledger):
                    return row
                energy, violation, cost = measure(rows[row], extras)
                if cost == UNSCORED:
                    return row
                scores[row, 0], scores[row, 1] = note(ledger, rows[row], energy, violation, cost)
        return stop

    return score_rows


@kernel
def _note_batch(rows: Array, scores: Array, chosen: Array, found: Array, costs: Array, ledger: Ledger) -> None:
    for index, row in enumerate(chosen):
        scores[row, 0], scores[row, 1] = note(ledger, rows[row], found[index, 0], found[index, 1], costs[index])


class Scorer(Stateful):
    def __init__(self, problem: Problem, calling: Calling, ledger: Ledger, calls: Calls | None, owner: str) -> None:
        self.ledger, self.deadline, self.interrupted = ledger, math.inf, False
        in_python = not problem.compiled or calling.isolated or calling.logs or calling.gives_parts or calls
        self.evaluator = Evaluator(problem, calling, calls, owner) if in_python else None
        if self.evaluator:
            question, answer = np.zeros_like(ledger.best), np.array([0, 0, 0, self.evaluator.may_wait], float)
            self.answerer = self._answerer(self.evaluator.one, question, answer)
            self.measure = Measure(_ask_python, (question, answer, id(self.answerer)))
        else:
            self.measure = problem.measure(problem.resources())
        self._score_rows = CallSite(specialised(_scoring_rows, self.measure.kernel))

    def _answerer(self, evaluate: Function, question: Array, answer: Array) -> Function:
        slots: Any = memoryview(answer.data)
        counts, now = self.ledger.counts, time.perf_counter

        def answer_question() -> None:
            try:
                slots[0], slots[1], slots[2] = evaluate(question)
            except Pending:
                slots[0], slots[2], counts[PAUSED] = math.inf, UNSCORED, 1
            except KeyboardInterrupt:  # the loop stops just before this candidate, in a state that can be saved
                slots[0], slots[2], counts[PAUSED], self.interrupted = math.inf, UNSCORED, 1, True
            if now() > self.deadline:
                counts[PAUSED] = 1

        return answer_question

    def score(self, rows: Array, scores: Array, fresh: Array, start: int, stop: int) -> int:
        """Score the fresh rows from `start` until `stop` or a reason to wait; return the first row left."""
        if not (self.evaluator and (self.evaluator.batch or self.evaluator.takes_rows)):
            return self._score_rows.run(rows, scores, fresh, start, stop, self.ledger, self.measure.extras)
        counts = self.ledger.counts
        waiting = start + np.flatnonzero(fresh[start:stop])
        chosen = waiting[: counts[LIMIT] - counts[EVALUATIONS]]
        if len(chosen):
            try:
                found = (self.evaluator.many if self.evaluator.batch else self.evaluator.in_one_go)(rows[chosen])
            except (Pending, KeyboardInterrupt) as reason:
                counts[PAUSED], self.interrupted = 1, not isinstance(reason, Pending)
                return int(chosen[0])
            if not found:
                return self._score_rows.run(rows, scores, fresh, start, stop, self.ledger, self.measure.extras)
            _note_batch(rows, scores, chosen, *found, self.ledger)
        return stop if len(chosen) == len(waiting) else int(waiting[len(chosen)])

    @property
    def may_wait(self) -> bool:
        """Whether calls are made elsewhere, so that a step may be broken off to wait for one."""
        return bool(self.evaluator and self.evaluator.may_wait)

    @property
    def must_wait(self) -> bool:
        return bool(self.evaluator and self.evaluator.awaited and self.ledger.counts[PAUSED])

    @property
    def failures(self) -> int:
        return self.evaluator.failures if self.evaluator else 0

    @property
    def causes(self) -> Causes:
        return combined([self.evaluator.causes] if self.evaluator else [])

    def take_log(self) -> list[Evaluation]:
        if not self.evaluator:
            return []
        log, self.evaluator.log = self.evaluator.log, []
        return log

    def close(self) -> None:
        if self.evaluator:
            self.evaluator.close()

    def save(self) -> State:
        return self.evaluator.save() if self.evaluator else {}

    def restore(self, state: State) -> None:
        if self.evaluator and state:
            self.evaluator.restore(state)
