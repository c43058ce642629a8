"""What the user sees while a run goes on, and after it."""

import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from .operators.runtime.numba_internals import is_compiling
from .operators.runtime.plain import plain
from .problems.files.text import counted

if TYPE_CHECKING:
    from .driver.progress import Progress
    from .planning.plan import Plan
    from .problems.base import Problem
    from .record.result import Result

PLAIN_SECONDS = 5.0
BINDING = 1e-4
COMPILING = "compiling kernels (done once, then cached)"


def printable(text: str) -> str:
    """Users' text, without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


class Display:
    """Shows only notes."""

    def __init__(self) -> None:
        self.line = "starting"
        self.fraction: float | None = None

    def note(self, text: str) -> None:
        print(printable(text), file=sys.stderr, flush=True)

    def progress(self, plan: "Plan", progress: "Progress", workers: int) -> None:
        stop, (genes, energy, violation, _) = plan.given.stop, progress.best
        spent = (
            (progress.seconds, stop.seconds),
            (progress.evaluations, stop.evaluations),
            (progress.epochs, stop.epochs),
        )
        self.fraction = max((min(1.0, used / budget) for used, budget in spent if budget), default=None)
        best = "none yet"
        if genes is not None:
            best = f"{plan.problem.value(energy, genes):.10g}{' (infeasible)' if violation else ''}"
        self.line = (
            f"best {best} · {progress.evaluations:,} evaluations · epoch {progress.epochs:,} · "
            f"{progress.seconds:.1f} s · {counted(workers, 'worker')}"
        )

    @contextmanager
    def shown(self) -> Iterator[None]:
        """A live bar on a terminal, a line that changes in a notebook, and a plain line now and then elsewhere."""
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        with self._in_cell() if hasattr(shell, "kernel") else self._live() if sys.stderr.isatty() else self._plain():
            yield

    @contextmanager
    def _in_cell(self) -> Iterator[None]:
        done = threading.Event()
        handle = import_module("IPython.display").display({"text/plain": self.line}, raw=True, display_id=True)

        def refresh() -> None:
            while not done.wait(0.25):
                handle.update({"text/plain": COMPILING if is_compiling() else self.line}, raw=True)

        (thread := threading.Thread(target=refresh, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            handle.update({"text/plain": self.line}, raw=True)

    @contextmanager
    def _live(self) -> Iterator[None]:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        def render() -> Table:
            row = Table.grid(padding=(0, 1))
            bar = ProgressBar(
                1, self.fraction or 0, width=16, pulse=self.fraction is None, animation_time=time.monotonic()
            )
            row.add_row(bar, Text(COMPILING if is_compiling() else self.line, no_wrap=True))
            return row

        with Live(get_renderable=render, console=Console(stderr=True), transient=True, refresh_per_second=4):
            yield

    @contextmanager
    def _plain(self) -> Iterator[None]:
        done = threading.Event()

        def report() -> None:
            told, shown_at, pause = False, time.monotonic(), PLAIN_SECONDS
            while not done.wait(0.5):
                if not told and (told := is_compiling()):
                    self.note(COMPILING)
                elif time.monotonic() - shown_at >= pause and not is_compiling():
                    self.note(self.line)
                    shown_at, pause = time.monotonic(), min(60, 1.2 * pause)

        threading.Thread(target=report, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def summary(plan: "Plan", result: "Result") -> str:
    from .usercode.objects import label

    config, problem = plan.config, plan.problem
    rows = _headline(problem, result)
    if not result.feasible:
        rows.append(("infeasible", f"the constraints are broken by {result.violation:.6g}"))
    if result.gap is not None:
        rows.append(("gap", f"{result.gap:.4%}"))
    if front := result.details.get("front"):
        rows.append(("front", f"{counted(front['size'], 'solution')}, in front.csv"))
        rows += [(name, _shortened(values)) for name, values in front.get("points", {}).items()]
    rows.append(("solution", _shortened(result.solution)))
    rows += _parts(result)
    rows += problem.output.summary(result.details)
    rows += [("found by", result.details["found_by"])] if "found_by" in result.details else []
    wasted = "".join(
        f", {count:,} {kind}" for kind, count in (("NaN", result.nans), ("failed", result.failures)) if count
    )
    rows.append(("evaluations", f"{result.evaluations:,} in {counted(result.epochs, 'epoch')}{wasted}"))
    rows.append(("seconds", f"{result.seconds['search']:.2f} of search, {result.seconds['total']:.1f} in all"))
    rows += [("stopped by", result.stopped_by), ("folder", str(result.folder))]
    if result.mlflow:
        rows.append(("MLflow", f"{result.mlflow['uri']} (see it with: islands ui)"))
    title = (
        f"{problem.name}: {label(str(config.algorithm.name))} on {counted(plan.islands, 'island')}, seed {config.seed}"
    )
    return printable("\n".join([title, *(f"  {name:<12} {text}" for name, text in rows), *result.notes]))


def _headline(problem: "Problem", result: "Result") -> list[tuple[str, str]]:
    meaning = f"{problem.unit}, {'maximised' if result.sense == 'max' else 'minimised'}"
    if result.standard_error is not None:
        mean = f"{result.best:.6g} ± {result.standard_error:.2g}"
        return [
            ("best", f"{mean} ({meaning}; the mean of {result.details['repeats']} fresh calls, and its standard error)")
        ]
    if not problem.flatters:
        return [("best", f"{result.best:.10g} ({meaning})")]
    nested = result.details.get("nested", {"fault": "it was not run"})
    estimate = (
        f"none: {nested['fault']}"
        if "fault" in nested
        else (
            f"{nested['value']:.4g} ± {nested['error']:.2g} ({nested['scoring']} on rows that the selection never saw, "
            "by nested cross-validation)"
        )
    )
    return [("estimate", estimate), ("searched", f"{result.best:.10g} ({meaning}; too hopeful for new data)")]


def _parts(result: "Result") -> list[tuple[str, str]]:
    """A constraint binds if the solution is on its edge, to within a ten-thousandth."""
    states = {
        name: f"{value:.3g}" + (" (broken)" if value > 0 else " (binds)" if value > -BINDING else "")
        for name, value in sorted(result.constraints.items(), key=lambda pair: -pair[1])
    }
    shown = {"constraints": states, "equalities": result.equalities, "outputs": result.outputs}
    return [(kind, _shortened(values)) for kind, values in shown.items() if values]


def _shortened(solution: object) -> str:
    whole = _as_text(plain(solution))
    return whole if len(whole) <= 200 else f"{whole[:60].rpartition(', ')[0]}, ... (see result.json)"


def _as_text(value: object, bracketed: bool = False) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={_as_text(item, bracketed=True)}" for key, item in value.items())
    if isinstance(value, list):
        items = ", ".join(map(_as_text, value[:100]))
        return f"[{items}]" if bracketed else items
    return f"{value:.6g}" if isinstance(value, float) else str(value)
