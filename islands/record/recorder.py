"""Writing a run's history, checkpoints and result to its folder."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..config.plan import Plan
from ..driver.search import Standing, Update
from ..driver.stopping import gap
from ..kinds.evaluator import Evaluation
from ..operators.spaces import named_values
from ..operators.state import State
from ..problems.base import Outcome
from .checkpoint import write_checkpoint
from .files import EVALUATIONS, FORMAT, HISTORY, MIRROR, RESULT, read_json, write_json
from .folder import Folder
from .journal import Journal, read_history
from .result import Result

_DRAWING = threading.Lock()  # Matplotlib is not safe for a sweep's threads


class Recorder:
    def __init__(self, folder: Folder, note: Callable[[str], None]) -> None:
        self.folder, self.path, self.note = folder, folder.path, note
        self.journals = {name: Journal(self.path / name) for name in (HISTORY, EVALUATIONS)}
        self.disk_is_failing = False

    def add(self, plan: Plan, update: Update) -> None:
        self.journals[HISTORY].add([] if plan.is_pilot else update.rows)
        self.journals[EVALUATIONS].add(_log_row(plan, evaluation) for evaluation in update.log)
        self._try(self.flush)

    def flush(self) -> None:
        for journal in self.journals.values():
            journal.flush()

    def checkpoint(self, search: State) -> State:
        """Write a checkpoint if the disk allows, and return it either way."""
        state = {"search": search, "lengths": self.lengths()}

        def write() -> None:
            self.flush()
            write_checkpoint(self.path, state)

        self._try(write)
        return state

    def lengths(self) -> dict[str, int]:
        return {name: journal.length + len(journal.waiting) for name, journal in self.journals.items()}

    def rewind(self, lengths: dict[str, int]) -> None:
        for name, journal in self.journals.items():
            journal.rewind(lengths.get(name, 0))

    def event(self, text: str) -> None:
        self.note(text)
        events = [*self.folder.manifest["events"][-99:], f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}"]
        self._try(lambda: self.folder.update(events=events))

    def _try(self, write: Callable[[], None]) -> None:
        try:
            write()
        except OSError as error:
            if not self.disk_is_failing:
                self.note(
                    f"Cannot write to {self.path}: {error.strerror}. The search goes on; the last checkpoint stands."
                )
            self.disk_is_failing = True

    def write_result(self, plan: Plan, standing: Standing, started: float) -> Result:
        problem, optimum = plan.problem, plan.config.problem.optimum
        violation, energy, genes = standing.best
        value = problem.value(energy, genes)
        self.flush()
        details, is_whole = problem.write(genes, self.path), standing.stopped_by not in ("interrupted", "error")
        if is_whole:
            details |= problem.run_baselines(self.path)
        notes = list(problem.notes)
        if violation:
            notes.append("No feasible solution was found: this one breaks the constraints least.")
        if is_whole and plan.config.pictures is not False:
            self.draw(plan, Outcome(genes, value, details, read_history(self.path / HISTORY)))
        result = Result(
            best=value,
            sense=problem.sense,
            gap=gap(value, optimum, problem.sign) if isinstance(optimum, float) else None,
            feasible=not violation,
            violation=violation,
            evaluations=standing.evaluations,
            epochs=standing.epochs,
            nans=standing.nans,
            failures=standing.failures,
            stopped_by=str(standing.stopped_by),
            seed=plan.config.seed,
            seconds={
                "search": standing.seconds,
                "total": self.folder.manifest.get("seconds", 0) + time.time() - started,
            },
            mlflow=self.mirror_address(),
            notes=notes,
            details=details,
            solution=problem.solution(genes),
            folder=self.path,
        )
        write_json(
            self.path / RESULT,
            {"format": FORMAT, **{key: item for key, item in vars(result).items() if key != "folder"}},
        )
        return result

    def draw(self, plan: Plan, outcome: Outcome) -> None:
        from .figures import draw_pictures

        try:
            with _DRAWING:
                draw_pictures(self.path, plan.problem, outcome)
        except Exception as error:  # the result matters more
            self.event(f"The pictures could not be drawn: {error!r}")

    def mirror_address(self) -> dict[str, str] | None:
        with suppress(FileNotFoundError):
            return read_json(self.path / MIRROR)
        return None


def _log_row(plan: Plan, evaluation: Evaluation) -> dict[str, Any]:
    problem = plan.problem
    row = {
        "value": problem.value(evaluation.energy, evaluation.genes),
        "status": evaluation.status,
        "seconds": evaluation.seconds,
    }
    row |= {"violation": evaluation.violation} if problem.constrained else {}
    inputs = named_values(problem.space.decode(evaluation.genes))
    return {f"x.{name}" if name in row else name: value for name, value in inputs.items()} | row
