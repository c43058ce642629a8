"""A run whose calls are made by the user: it is asked for trials, and told their scores."""

import math
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .api import begin, go_on
from .cluster.backends import Backend
from .display import Display
from .evaluation.caller import NO_LIMITS, Outcome
from .evaluation.calls import CHECK, SLOW_SECONDS, Call, CallJournal, Calls
from .evaluation.evaluator import NO_PARTS, same_layout
from .interrupt import Abandoned, Interrupt
from .operators.runtime.compiling import Array
from .operators.runtime.errors import EvaluationFailedError, InputError, IslandsError
from .operators.spaces import Space
from .planning.plan import Plan
from .problems.custom.objective import Senses, objective
from .record.files import MANIFEST
from .record.result import Result
from .running.launch import launch


@dataclass(frozen=True, eq=False)
class Trial:
    """`id` stands for it in another process, once the optimizer has been opened there."""

    id: str
    x: Any


def trials(x: Any) -> float:
    raise IslandsError("This run is driven by ask and tell. Open it with islands.Optimizer(space, output=FOLDER).")


class _Questions(Calls):
    are_sent = True

    def __init__(self, journal: CallJournal, interrupt: Interrupt) -> None:
        super().__init__(journal)
        self.interrupt = interrupt
        self.open: dict[Call, Array] = {}
        self.asked_at: dict[Call, float] = {}
        self.waiting_since = -1  # the count of arrivals at which the search last had nothing to do

    def send(self, call: Call, genes: Array) -> None:
        self.open[call] = genes

    def wait(self, arrivals: int, seconds: float) -> None:
        with self.changed:
            self.waiting_since = arrivals
            self.changed.notify_all()
            self.changed.wait_for(lambda: self.arrivals > arrivals or self.interrupt.asked, max(0.0, seconds))
        if self.interrupt.asked and self.rescorer != CHECK:
            raise Abandoned

    def reconsider(self, seconds_each: float) -> bool:
        return False


class _User(Backend):
    checks_objective = False

    def __init__(self, interrupt: Interrupt) -> None:
        self.interrupt, self.is_ready = interrupt, threading.Event()

    def new_calls(self, plan: Plan, journal: CallJournal) -> Calls:
        self.questions = _Questions(journal, self.interrupt)
        self.is_ready.set()
        return self.questions


class Optimizer:
    """Takes a space, and the settings of `optimize`. If `output` already holds its run, that is continued.

    The search runs in a thread, and gives the same result in whatever order its trials are told.
    """

    def __init__(
        self,
        space: Space | Mapping[str, Space],
        *,
        sense: Senses = "min",
        noisy: bool = False,
        residuals: bool = False,
        **settings: Any,
    ) -> None:
        self._objective = objective(space, sense=sense, noisy=noisy, residuals=residuals)(trials)
        self._settings, self._lock = {"cluster": "inline", **settings}, threading.RLock()
        self._offered: set[Call] = set()
        self._layout: str | None = None
        self._open()

    def _open(self) -> None:
        output, started = Path(self._settings.get("output") or "").expanduser(), time.time()
        if self._settings.get("output") and (output / MANIFEST).exists():
            plan, folder = go_on(output, self._objective, self._settings)
        else:
            plan, folder = begin(self._objective, self._settings)
        self.folder = self._settings["output"] = folder.path
        self._id, self._sign, self._read = (
            folder.manifest["id"][:8],
            plan.problem.call_sign,
            plan.problem.python_objective().read,
        )
        self._user, self._result, self._error = _User(Interrupt()), None, None

        def search() -> None:
            try:
                self._result = launch(plan, folder, Display(), self._user.interrupt, started, backend=self._user)
            except BaseException as error:
                self._error = error

        self._thread = threading.Thread(target=search, daemon=True)
        self._thread.start()

    def _settled(self) -> _Questions | None:
        """Wait until the search needs a score. None if it has ended."""
        if self._user.interrupt.asked and not self._has_finished():
            self._open()
        while self._thread.is_alive():
            if self._user.is_ready.wait(0.01):
                with (questions := self._user.questions).changed:
                    if questions.changed.wait_for(lambda: questions.waiting_since == questions.arrivals, 0.01):
                        return questions
        if self._error:
            raise self._error
        return None

    def _has_finished(self) -> bool:
        return bool(self._result and self._result.stopped_by != "interrupted")

    def _id_of(self, call: Call) -> str:
        return "-".join([self._id, *call.owner.split(), str(call.number), call.digest[:6]])

    @property
    def done(self) -> bool:
        with self._lock:
            return self._settled() is None

    def ask(self, count: int = 1) -> list[Trial]:
        """At most `count` new trials, and none if it must first be told more.

        After the run is opened again, the trials that were never told are offered again.
        """
        with self._lock:
            if not (questions := self._settled()):
                return []
            with questions.changed:
                new = {call: genes for call, genes in questions.open.items() if call not in self._offered}
            chosen = list(new)[: max(0, count)]
            self._offered.update(chosen)
            questions.asked_at |= dict.fromkeys(chosen, time.monotonic())
            return [Trial(self._id_of(call), self._objective.space.decode(new[call])) for call in chosen]

    def tell(self, trial: Trial | str, score: Any) -> None:
        """`score` is a number or a `Score`, and NaN for a trial that failed. It is on the disk when this returns."""
        name = trial.id if isinstance(trial, Trial) else str(trial)
        with self._lock:
            if not name.startswith(f"{self._id}-"):
                raise InputError(f"The trial {name} belongs to another optimizer.")
            questions = self._settled() or self._user.questions
            with questions.changed:
                call = next((call for call in questions.open if self._id_of(call) == name), None)
            if not call:
                raise InputError(f"The trial {name} has been told already.")
            try:
                value, violation, parts = self._read(score, NO_LIMITS, None)
            except EvaluationFailedError as error:
                raise InputError(f"tell: the trial {error}.") from None
            if math.isfinite(value):
                self._layout = same_layout(self._layout, parts.layout() if parts else NO_PARTS)
            seconds = max(SLOW_SECONDS, time.monotonic() - questions.asked_at.pop(call, math.inf))
            with questions.changed:
                del questions.open[call]
                questions.deliver(call, Outcome((self._sign * value, violation, parts), seconds))

    def result(self) -> Result:
        """The best so far. The search can go on afterwards."""
        with self._lock:
            self._settled()
            self.close()
            if not self._result:
                raise IslandsError("There is no result yet: no trial that the search needed first has been told.")
            return self._result

    def close(self) -> None:
        """Save the run and free its folder."""
        with self._lock:
            if self._thread.is_alive() and (questions := self._settled()):
                self._user.interrupt.ask()
                with questions.changed:
                    questions.changed.notify_all()
            self._thread.join()

    def __enter__(self) -> "Optimizer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
