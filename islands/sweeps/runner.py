"""Running a sweep's jobs side by side, each in its own folder."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from islands import __version__

from ..cluster.backends import Backend, RayIslands, RayJob
from ..cluster.dispatch import Dispatcher
from ..cluster.pool import Pool, WorkerLostError
from ..compare.labels import FILES, PLACEMENT
from ..config.schema import Config
from ..config.tree import Tree, flatten
from ..credentials import redact_message
from ..display import Display
from ..driver.progress import Progress
from ..interrupt import Interrupt
from ..operators.runtime.errors import InputError, IslandsError
from ..operators.runtime.state import State
from ..planning.digests import what_changed
from ..record.checkpoint import read_checkpoint
from ..record.files import CONFIG, MANIFEST, RESULT, clear_partial_files, read_json
from ..record.reading import read_manifest
from ..record.sweep_file import Job
from ..running.gate import Gate
from ..running.launch import changed_plan, new_folder, reopen, with_changes
from ..running.run import Run
from ..running.trust import ChangedObjectiveError, require_same_objective, saved_progress
from ..tracking.uploader import UPLOADER
from .jobs import Planner

FIRST_DEMAND = 64  # workers, asked of a cluster that has few or none yet
PICTURED_JOBS = 12  # larger sweeps leave their pictures to `islands draw`


class Runner:
    """`config` is any job's: they all share its cluster and tracking."""

    def __init__(self, path: Path, config: Config, planner: Planner, display: Display, interrupt: Interrupt) -> None:
        self.path, self.config, self.planner, self.display, self.interrupt = path, config, planner, display, interrupt
        planner.given.data_folders.append(path)
        self.dispatcher: Dispatcher | None = None
        self.values: dict[str, float] = {}  # by folder, for the jobs that are finished
        self.failures: dict[str, tuple[str, str]] = {}  # each one's name and cause
        self.total = self.skipped = 0
        self.expects_more = False  # batches of jobs, from a sweeper
        self.planning = threading.Lock()
        self.changed, self.gate = threading.Event(), Gate()
        self.checked: set[str] = set()  # the problems whose objectives still give what earlier jobs found

    def run(self, jobs: list[Job], changes: Tree) -> list[float]:
        """Each job's best value, or NaN if it has no feasible one."""
        new = {job.folder: job for job in jobs if job.folder not in self.values}
        self.total += len(new)
        extended = any(key.startswith("stop.") for key in changes)
        waiting = deque(job for job in new.values() if extended or not self._is_finished(job))
        self.display.line = f"{len(self.values):,} of {self.total:,} jobs"
        if waiting and self.config.cluster.name != "inline":
            self._connect()
        if self.dispatcher is None:
            while waiting and not self.interrupt.asked:
                self._work(waiting.popleft(), Backend(), changes)
        elif waiting:
            self._dispatch(self.dispatcher, waiting, changes)
        return [self.values.get(job.folder, math.nan) for job in jobs]

    def _connect(self) -> Dispatcher:
        self.dispatcher = self.dispatcher or Dispatcher(Pool(self.config.cluster, self.interrupt, self.display.note))
        self.dispatcher.are_others_paused = lambda: self.gate.waiting > 0
        return self.dispatcher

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

    def refuse_changed_objectives(self, known: Iterable[Job], wanted: list[Job], changes: Tree) -> None:
        """Before any job is added or continued, score one earlier job's best again for each objective."""
        extended = any(key.startswith("stop.") for key in changes)
        needed = {job.labels["problem"] for job in wanted if extended or not _has_finished(self.path / job.folder)}
        for job in known:
            problem, folder = job.labels["problem"], self.path / job.folder
            if (
                problem in needed - self.checked
                and job.tree["problem"]["kind"] == "custom"
                and (folder / MANIFEST).exists()
            ):
                checkpoint, _ = read_checkpoint(folder)
                if checkpoint and saved_progress(checkpoint).best.genes is not None:
                    self._require_same_objective(folder, checkpoint, changes)
                    self.checked.add(problem)
        self.checked |= needed

    def _require_same_objective(self, folder: Path, checkpoint: State, changes: Tree) -> None:
        plan, backend = changed_plan(folder, read_manifest(folder), changes, self.planner.objects()), Backend()
        if self.config.cluster.name != "inline":
            self._connect().pool.want(1)
            backend = RayJob(self._connect())
        try:
            with self.interrupt.abandonable(), closing(backend.open(plan, Progress())) as search:
                if note := require_same_objective(plan.problem, folder, checkpoint, search.rescore, self.gate):
                    self.display.note(note)
        except ChangedObjectiveError as error:
            raise InputError(f"Cannot add to this sweep: {error}") from None
        except WorkerLostError:
            raise IslandsError(f"A worker died while {plan.problem.name} was checked. Run the command again.") from None

    def _is_finished(self, job: Job) -> bool:
        folder = self.path / job.folder
        if not _has_finished(folder):
            return False
        clear_partial_files(folder)
        if self.config.tracking.name == "mlflow":  # a kill may have come before its upload
            UPLOADER.send(folder, self.config.tracking, final=True)
        result = read_json(folder / RESULT)
        self.values[job.folder] = result["best"] if result["feasible"] else math.nan
        self.skipped += 1
        return True

    def _dispatch(self, dispatcher: Dispatcher, waiting: deque[Job], changes: Tree) -> None:
        pool = dispatcher.pool
        threads: list[threading.Thread] = []
        islands = max(job.labels.get("islands", 2) for job in waiting)
        jobs, looked, workers = len(waiting), -math.inf, 1
        while threads or (waiting and not self.interrupt.asked):
            if time.monotonic() - looked > 1:  # nodes may come and go
                looked, capacity = time.monotonic(), max(1, pool.capacity())
                workers = min(capacity, self.config.cluster.workers or capacity)
                each = min(max(1, workers // jobs), islands)
                self.gate.workers = workers
                needed = max(each, dispatcher.calls_wanted) * (len(waiting) + len(threads))
                # Actors that wait for a CPU are what an autoscaler sees. Asking for double lets a cluster grow in
                # steps.
                pool.want(min(needed, self.config.cluster.workers or max(FIRST_DEMAND, 2 * capacity)))
                if not waiting and not self.expects_more:
                    pool.release(needed)
            self.changed.clear()
            # One job more than there are workers, so that the next is ready when one is free.
            while waiting and len(threads) <= workers and not self.interrupt.asked:
                backend = RayIslands(dispatcher, each) if each > 1 else RayJob(dispatcher)
                threads.append(threading.Thread(target=self._work, args=(waiting.popleft(), backend, changes)))
                threads[-1].start()
            self.changed.wait(0.05)
            threads = [thread for thread in threads if thread.is_alive()]
            if pool.fault:
                waiting.clear()

    def _work(self, job: Job, backend: Backend, changes: Tree) -> None:
        try:
            self._run_job(job, backend, changes)
        except Exception as error:  # one job's failure stops no other
            cause = str(error) if isinstance(error, IslandsError) else repr(error)
            self.failures[job.folder] = job.labels["name"], redact_message(cause)
        self.display.fraction = (done := len(self.values) + len(self.failures)) / self.total
        failed = f" · {len(self.failures):,} failed" if self.failures else ""
        self.display.line = f"{done:,} of {self.total:,} jobs{failed}"
        self.changed.set()

    def _run_job(self, job: Job, backend: Backend, changes: Tree) -> None:
        started, path = time.time(), self.path / job.folder
        with self.planning:
            tree = with_changes(job.tree, changes)
            if (path / MANIFEST).exists():
                placement = {
                    key: value
                    for key, value in flatten(tree).items()
                    if (PLACEMENT.fullmatch(key) or key in FILES) and key != "output"
                }
                plan, folder = reopen(path, placement | changes, self.planner.objects())
            else:
                plan = self.planner.plan(tree)
                if plan.given.pictures is None and self.total > PICTURED_JOBS:
                    plan.given.pictures = plan.config.pictures = False
                (path / CONFIG).unlink(missing_ok=True)  # all that 0.2.0 had written, if it was killed just then
                folder = new_folder(plan, job.labels, path)
        with closing(folder), UPLOADER.watching(folder.path, plan.config.tracking):
            result = Run(
                plan, folder, backend, _JobDisplay(self.display, job), self.interrupt, started, self.gate
            ).execute()
        for note in result.notes if result else ():
            if note.startswith("Warning: "):
                self.display.note(f"{job.labels['name']}: {note}")
        if result and result.stopped_by != "interrupted":
            self.values[job.folder] = result.best if result.feasible else math.nan

    def close(self) -> None:
        if self.dispatcher:
            self.dispatcher.pool.close()


def _has_finished(folder: Path) -> bool:
    has_files = (folder / MANIFEST).exists() and (folder / RESULT).exists()
    return has_files and read_manifest(folder)["status"] == "finished"


def _require_same(then: dict[str, str], now: dict[str, str], advice: str) -> None:
    if changed := what_changed(then, now):
        raise InputError(f"Cannot add to this sweep: {changed} has changed since it began. {advice}")


class _JobDisplay(Display):
    def __init__(self, whole: Display, job: Job) -> None:
        super().__init__()
        self.whole, self.name = whole, job.labels["name"]

    def note(self, text: str) -> None:
        self.whole.note(f"{self.name}: {text}")
