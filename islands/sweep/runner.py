"""Running a sweep's jobs side by side, each in its own folder."""

import math
import threading
import time
from collections import deque
from contextlib import closing
from pathlib import Path

from .. import __version__
from ..cluster.pool import Pool
from ..cluster.venue import Spread, Venue, Whole
from ..config.plan import what_changed
from ..config.schema import Config
from ..config.tree import Tree, flatten
from ..credentials import redact
from ..display import Display
from ..interrupt import Interrupt
from ..launch import new_folder, reopen, with_changes
from ..operators.errors import InputError, IslandsError
from ..record.files import MANIFEST, RESULT, read_json
from ..record.folder import read_manifest
from ..run import Run
from ..tracking.uploader import UPLOADER
from .jobs import Job, Planner
from .labels import VENUE

PICTURED_JOBS = 12  # larger sweeps leave their pictures to `islands draw`


class Runner:
    """`config` is any job's: they all share its cluster and tracking."""

    def __init__(self, path: Path, config: Config, planner: Planner, display: Display, interrupt: Interrupt) -> None:
        self.path, self.config, self.planner, self.display, self.interrupt = path, config, planner, display, interrupt
        self.pool: Pool | None = None
        self.values: dict[str, float] = {}  # by folder, for the jobs that are finished
        self.failures: dict[str, tuple[str, str]] = {}  # each one's name and cause
        self.total = self.skipped = 0
        self.planning = threading.Lock()
        self.changed = threading.Event()

    def run(self, jobs: list[Job], changes: Tree) -> list[float]:
        """Each job's best value, or NaN."""
        new = {job.folder: job for job in jobs if job.folder not in self.values}
        self.total += len(new)
        extended = any(key.startswith("stop.") for key in changes)
        waiting = deque(job for job in new.values() if extended or not self._is_finished(job))
        if self.config.cluster.name == "inline":
            while waiting and not self.interrupt.asked:
                self._work(waiting.popleft(), Venue(), changes)
        elif waiting:
            self._dispatch(waiting, changes)
        return [self.values.get(job.folder, math.nan) for job in jobs]

    def refuse_changed(self, jobs: list[Job]) -> None:
        """A job's folder is named from its settings alone, so it may hold a run on other data or code."""
        for job in jobs:
            if ((folder := self.path / job.folder) / MANIFEST).exists():
                manifest, advice = read_manifest(folder), "Choose another output."
                if (then := manifest["versions"]["islands"]) != __version__:
                    advice += f" Or islands {then} read it differently: see the changelog, and use islands resume."
                _require_same(manifest["digests"], job.labels["digests"], advice)

    def refuse_stale(self, jobs: list[Job], changes: Tree) -> None:
        """Jobs that never began would run today's data and code under the labels of the sweep's."""
        for job in jobs:
            if not (self.path / job.folder / MANIFEST).exists():
                now = self.planner.plan(with_changes(job.tree, changes)).digests()
                _require_same(job.labels["digests"], now, "Undo that, or start a new sweep.")

    def _is_finished(self, job: Job) -> bool:
        folder = self.path / job.folder
        if not (folder / MANIFEST).exists() or not (folder / RESULT).exists():
            return False
        if read_manifest(folder)["status"] != "finished":
            return False
        self.values[job.folder] = read_json(folder / RESULT)["best"]
        self.skipped += 1
        return True

    def _dispatch(self, waiting: deque[Job], changes: Tree) -> None:
        pool = self.pool = self.pool or Pool(self.config.cluster, self.interrupt, self.display.note)
        threads: list[threading.Thread] = []
        jobs, looked, workers = len(waiting), -math.inf, 1
        while threads or (waiting and not self.interrupt.asked):
            if time.monotonic() - looked > 2:  # nodes may come and go
                looked, capacity = time.monotonic(), max(1, pool.capacity())
                workers = min(capacity, self.config.cluster.workers or capacity)
                each = min(max(1, workers // jobs), self.config.islands or 1)
                pool.want(min(each * (len(waiting) + len(threads)), 2 * capacity))
            self.changed.clear()
            # One job more than there are workers, so that the next is ready when one is free.
            while waiting and len(threads) <= workers and not self.interrupt.asked:
                venue = Spread(pool, each) if each > 1 else Whole(pool)
                threads.append(threading.Thread(target=self._work, args=(waiting.popleft(), venue, changes)))
                threads[-1].start()
            self.changed.wait(0.05)
            threads = [thread for thread in threads if thread.is_alive()]
            if pool.fault:
                waiting.clear()

    def _work(self, job: Job, venue: Venue, changes: Tree) -> None:
        try:
            self._run_job(job, venue, changes)
        except Exception as error:  # one job's failure stops no other
            cause = str(error) if isinstance(error, IslandsError) else repr(error)
            self.failures[job.folder] = job.labels["name"], redact(cause)
        self.display.fraction = (done := len(self.values) + len(self.failures)) / self.total
        failed = f" · {len(self.failures):,} failed" if self.failures else ""
        self.display.line = f"{done:,} of {self.total:,} jobs{failed}"
        self.changed.set()

    def _run_job(self, job: Job, venue: Venue, changes: Tree) -> None:
        started, path = time.time(), self.path / job.folder
        with self.planning:
            tree = with_changes(job.tree, changes)
            if (path / MANIFEST).exists():
                venue_keys = {
                    key: value for key, value in flatten(tree).items() if VENUE.fullmatch(key) and key != "output"
                }
                plan, folder = reopen(path, venue_keys | changes)
            else:
                plan = self.planner.plan(tree)
                if plan.given.pictures is None and self.total > PICTURED_JOBS:
                    plan.given.pictures = plan.config.pictures = False
                folder = new_folder(plan, job.labels, path)
        with closing(folder), UPLOADER.watching(folder.path, plan.config.tracking):
            result = Run(plan, folder, venue, _JobDisplay(self.display, job), self.interrupt, started).execute()
        if result and result.stopped_by != "interrupted":
            self.values[job.folder] = result.best

    def close(self) -> None:
        if self.pool:
            self.pool.close()


def _require_same(then: dict[str, str], now: dict[str, str], advice: str) -> None:
    if changed := what_changed(then, now):
        raise InputError(f"Cannot add to this sweep: {changed} has changed since it began. {advice}")


class _JobDisplay(Display):
    def __init__(self, whole: Display, job: Job) -> None:
        super().__init__()
        self.whole, self.name = whole, job.labels["name"]

    def note(self, text: str) -> None:
        self.whole.note(f"{self.name}: {text}")
