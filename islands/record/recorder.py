"""Writing a run's history, checkpoints and result to its folder."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..credentials import redact_message
from ..driver.progress import Progress, Update, gap
from ..driver.recount import Recount
from ..evaluation.evaluator import Evaluation
from ..evaluation.failures import commonest_first, listed
from ..methods.sampling.posterior import Posterior
from ..operators.runtime.state import State
from ..operators.spaces import named_values
from ..planning.plan import Plan
from ..problems.base import Problem
from ..problems.output import Outcome
from ..problems.parts import Parts
from ..usercode.objects import label
from .checkpoint import write_checkpoint
from .files import EVALUATIONS, HISTORY, MIRROR, RESULT, RESULT_FORMAT, SUMMARY, read_json, write_atomically, write_json
from .folder import Folder
from .front_file import named_objectives, with_parts, write_front
from .journal import Journal, read_history
from .posterior_files import not_mixed, write_posterior
from .result import Result
from .summary import summary

_DRAWING = threading.Lock()  # Matplotlib is not safe for a sweep's threads


class Recorder:
    def __init__(self, folder: Folder, note: Callable[[str], None]) -> None:
        self.folder, self.path, self.note = folder, folder.path, note
        self.journals = {name: Journal(self.path / name, widens=name == EVALUATIONS) for name in (HISTORY, EVALUATIONS)}
        self.disk_is_failing = False

    def add(self, plan: Plan, update: Update) -> None:
        self.journals[HISTORY].add([] if plan.is_pilot else update.rows)
        self.journals[EVALUATIONS].add(_log_row(plan, evaluation) for evaluation in update.log)
        self._try(self.flush)

    def flush(self) -> None:
        for journal in self.journals.values():
            journal.flush()

    def checkpoint(self, content: State, then: Callable[[], None] = lambda: None) -> State:
        """Write a checkpoint if the disk allows, and return it either way. `then` follows a successful write."""
        state = content | {"lengths": self.lengths()}

        def write() -> None:
            self.flush()
            write_checkpoint(self.path, state)
            then()

        self._try(write)
        return state

    def lengths(self) -> dict[str, int]:
        lengths = {name: journal.length + len(journal.waiting) for name, journal in self.journals.items()}
        return lengths | {f"{name} header": len(journal.header()) for name, journal in self.journals.items()}

    def rewind(self, lengths: dict[str, int]) -> None:
        for name, journal in self.journals.items():
            journal.rewind(lengths.get(name, 0), lengths.get(f"{name} header"))

    def event(self, text: str) -> None:
        self.note(text := redact_message(text))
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

    def write_result(
        self, plan: Plan, progress: Progress, started: float, recount: Recount | None, details: dict[str, Any]
    ) -> Result:
        problem, optimum = plan.problem, plan.config.problem.optimum
        genes, energy, violation, parts = progress.best
        value, violation = problem.value(energy, genes), violation + problem.faults(genes)
        self.flush()
        details, is_whole = (
            problem.output.write(genes, self.path) | details,
            progress.stopped_by not in ("interrupted", "error"),
        )
        if progress.front:
            details |= write_front(self.path, problem, progress.front)
        if is_whole:
            details |= problem.output.run_baselines(self.path)
        notes = [*filter(None, [problem.reading]), *problem.notes, *listed(progress.causes), *_doubts(problem, recount)]
        if plan.samples and details["sample"]["faults"]:
            notes.insert(0, not_mixed(details["sample"]))
        if len(plan.groups) > 1 and progress.found_by and not problem.noisy:
            details["found_by"] = label(progress.found_by)
        if recount and problem.noisy:
            details["repeats"] = recount.repeats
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
            evaluations=progress.evaluations,
            epochs=progress.epochs,
            nans=progress.nans,
            failures=progress.failures,
            stopped_by=str(progress.stopped_by),
            seed=plan.config.seed,
            seconds={
                "search": progress.seconds,
                "total": self.folder.manifest.get("seconds", 0) + time.time() - started,
            },
            mlflow=self.mirror_address(),
            notes=notes,
            details=details,
            solution=problem.solution(genes),
            standard_error=recount.error if recount else None,
            causes=commonest_first(progress.causes),
            folder=self.path,
            **(parts or Parts()).by_name(),
        )
        write_atomically(self.path / SUMMARY, f"{summary(plan, result)}\n".encode())
        write_json(
            self.path / RESULT,
            {"format": RESULT_FORMAT, **{key: item for key, item in vars(result).items() if key != "folder"}},
        )
        return result

    def write_posterior(self, posterior: Posterior, with_pictures: bool) -> dict[str, Any]:
        if with_pictures:
            from .posterior_figures import draw_posterior

            self._try_drawing(lambda: draw_posterior(self.path, posterior))
        return write_posterior(self.path, posterior)

    def draw(self, plan: Plan, outcome: Outcome) -> None:
        from .figures import draw_pictures

        self._try_drawing(lambda: draw_pictures(self.path, plan.problem, outcome))

    def _try_drawing(self, draw: Callable[[], None]) -> None:
        try:
            with _DRAWING:
                draw()
        except Exception as error:  # the result matters more
            self.event(f"The pictures could not be drawn: {error!r}")

    def mirror_address(self) -> dict[str, str] | None:
        with suppress(FileNotFoundError):
            return {key: value for key, value in read_json(self.path / MIRROR).items() if key in ("uri", "run_id")}
        return None


def _doubts(problem: Problem, recount: Recount | None) -> list[str]:
    """What the user must know of how far the reported value can be trusted."""
    if recount and recount.searched:
        _, energy, violation, _ = recount.searched
        seen = f"{problem.sign * energy + 0.0:.10g}" + f" with a violation of {violation:.6g}" * problem.constrained
        return [
            f"Warning: the objective did not repeat. The search saw {seen} for this solution, and the "
            "reported value is "
            "from a fresh call. The usual causes are calls that share a file or a global, and randomness, "
            "which needs noisy=True."
        ]
    if recount and not recount.repeats:
        return ["Warning: the objective did not repeat. It gave no number when this solution was scored again."]
    if problem.noisy and not recount:
        return [
            "Warning: there was no room for repeats, so this is the luckiest single value, and flatters the solution."
        ]
    return []


def _log_row(plan: Plan, evaluation: Evaluation) -> dict[str, Any]:
    problem = plan.problem
    row = {
        "value": problem.value(evaluation.energy, evaluation.genes),
        "status": evaluation.status,
        "seconds": evaluation.seconds,
    }
    parts = evaluation.parts or Parts()
    if problem.objectives:
        del row["value"]
        row = named_objectives(problem, parts.values if len(parts.values) else problem.signs * math.nan) | row
    row |= {"violation": evaluation.violation} if problem.constrained or parts.is_constrained else {}
    inputs = named_values(problem.space.decode(evaluation.genes))
    row = {f"x.{name}" if name in row else name: value for name, value in inputs.items()} | row
    return with_parts(row, parts) | ({"kept_folder": evaluation.folder} if evaluation.folder else {})
