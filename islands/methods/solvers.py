"""Driving a solver that wants to call the objective itself, such as SciPy's, by ask and tell."""

from collections.abc import Callable, Iterable
from typing import Any

from greenlet import greenlet

from ..operators.runtime.compiling import Array

Solver = Callable[[Callable[[Any], Array]], Any]


class PausedSolver:
    """The solver runs in a greenlet, which is paused whenever it wants some values.

    Its state cannot be saved. But it is deterministic, so the answers that it has had are its state, and a new one
    that is given them again arrives at the same place.
    """

    def __init__(self, solve: Solver, answers: Iterable[Array] = ()) -> None:
        self.answers: list[Array] = []
        self.running = greenlet(solve)
        self.question = self.running.switch(self._wait_for)
        for answer in answers:
            self.answer(answer)

    @staticmethod
    def _wait_for(question: Any) -> Array:
        return greenlet.getcurrent().parent.switch(question)

    @property
    def is_done(self) -> bool:
        """If so, `question` holds what the solver returned."""
        return bool(self.running.dead)

    def answer(self, values: Array) -> None:
        if not self.is_done:  # another version of the solver may end sooner
            self.answers.append(values)
            self.running.parent = greenlet.getcurrent()
            self.question = self.running.switch(values)

    def close(self) -> None:
        if not self.is_done:
            self.running.throw()
