"""What the user sees while a run goes on."""

import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from .operators.runtime.numba_internals import is_compiling
from .problems.files.text import counted

if TYPE_CHECKING:
    from .driver.progress import Progress
    from .planning.plan import Plan

PLAIN_SECONDS = 5.0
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
