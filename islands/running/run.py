"""One run from start to result: drive its search, keep its folder, and recover from dead workers."""

import errno
import math
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..cluster.backends import Backend, Searching
from ..cluster.pool import WorkerLostError
from ..config.schema import Stop
from ..credentials import redact_message
from ..display import Display
from ..driver.island_set import UnattributedError
from ..driver.progress import Progress, Status, Update, history_row, no_number
from ..driver.recount import MOST_CANDIDATES, Recount, Recounter, reserve
from ..driver.search import Search
from ..driver.stopping import UNLIMITED
from ..evaluation.calls import Calls
from ..interrupt import Interrupt
from ..methods.base import CALLS_FOR_EACH_WORKER
from ..methods.registry import REFINERS
from ..methods.sampling.draws import Evidence
from ..operators.runtime.clock import clock
from ..operators.runtime.errors import InputError, IslandsError
from ..operators.runtime.state import State
from ..planning.plan import Plan
from ..planning.resolve import is_timed, needs_pilot, search_share
from ..record.call_journal import CallFile
from ..record.checkpoint import CheckpointTimer, read_checkpoint
from ..record.files import CHECKPOINT, WORK
from ..record.folder import Folder
from ..record.recorder import Recorder
from ..record.result import Result
from .gate import Gate
from .nested import nested_estimate
from .posterior import normalised, posterior_in, prior_mass, with_mean_as_best
from .trust import ChangedObjectiveError, require_same_objective, saved_progress, typical_value

SLICE_SECONDS = QUICK_SECONDS = 0.25
FIRST_SLICE_SECONDS = 0.001  # and they double, so that a cheap objective is soon known to be one
PILOT_SHARE, LONGEST_PILOT = 0.03, 5.0
HORIZON_SHARE = 0.9  # of the time: a schedule that ends early loses less than one that is cut off
# Of workers, with no progress between them. A user's objective is a likely cause, so it gets fewer tries.
MOST_LOSSES, MOST_LOSSES_WITH_OWN_CODE = 6, 4
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)


class Run:
    def __init__(
        self,
        plan: Plan,
        folder: Folder,
        backend: Backend,
        display: Display,
        interrupt: Interrupt,
        started: float,
        gate: Gate | None = None,
        callback: Callable[[Status], Any] | None = None,
    ) -> None:
        self.plan, self.folder, self.backend, self.display, self.interrupt = plan, folder, backend, display, interrupt
        self.recorder, self.started, self.gate = Recorder(folder, display.note), started, gate or Gate()
        self.progress, self.callback = Progress(), callback
        self.calls: Calls | None = None
        self.knows_speed = False
        self.snapshot: State | None = None
        self.is_trusted = True  # whether the objective is known to give what the snapshot says
        self.recount: Recount | None = None
        self.details: dict[str, Any] = {}
        self.prior_mass: Evidence | None = None
        self.start_up = 0.0, 0.0  # the evaluations and seconds at the end of epoch 0
        self.losses, self.lost_at, self.guarded = 0, -1, False

    def execute(self) -> Result | None:
        """None if it was interrupted before it had any solution."""
        try:
            try:
                self._search()
            except KeyboardInterrupt:
                self.interrupt.ask()
                self.progress.stopped_by = None
            finally:
                if self.calls:
                    self.calls.close()
                with suppress(OSError):  # unless a failed call left its folder there
                    (self.folder.path / WORK).rmdir()
            self.progress.stopped_by = self.progress.stopped_by or "interrupted"
            if self.progress.best.genes is None and self.progress.stopped_by != "interrupted":
                raise no_number(self.progress, self.plan.problem.constrained)
            return self._finish("interrupted" if self.progress.stopped_by == "interrupted" else "finished")
        except ChangedObjectiveError as error:
            self.folder.undo_reopening()
            raise InputError(f"Cannot resume: {error}") from None
        except Exception as error:
            self.progress.stopped_by = "error"
            with suppress(OSError):
                self._finish("failed", redact_message(str(error)))
            if isinstance(error, OSError) and self._is_own_write(error):
                raise IslandsError(self._disk_message(error)) from None
            raise

    def _is_own_write(self, error: OSError) -> bool:
        """A write to a file that is already open names none."""
        return error.errno in DISK_ERRORS or Path(str(error.filename)).is_relative_to(self.folder.path)

    def _disk_message(self, error: OSError) -> str:
        genes, energy, *_ = self.progress.best
        best = "" if genes is None else f" The best value was {self.plan.problem.value(energy, genes):.10g}."
        path = self.folder.path
        return f"Cannot write to {path}: {error.strerror or error}.{best} Make room, then: islands resume {path}"

    def _finish(self, status: str, error: str | None = None) -> Result | None:
        result = None
        try:
            if self.progress.best.genes is not None:
                if self.plan.samples:
                    self._write_posterior(status == "finished")
                result = self.recorder.write_result(self.plan, self.progress, self.started, self.recount, self.details)
        finally:
            if result or status != "finished":
                seconds = self.folder.manifest.get("seconds", 0) + time.time() - self.started
                self.folder.update(status=status, error=error, seconds=seconds, ended=time.time())
        return result

    def _write_posterior(self, is_whole: bool) -> None:
        posterior = posterior_in(self.plan, self.snapshot and self.snapshot["search"])
        if self.plan.problem.log_prior:
            posterior.evidence = normalised(posterior.evidence, self.prior_mass)
        self.progress = with_mean_as_best(self.plan, self.progress, posterior)
        self.details |= self.recorder.write_posterior(posterior, is_whole and self.plan.config.pictures is not False)

    def _search(self) -> None:
        self.backend.start(self.plan)
        if self.plan.config.parallel == "all":
            self.plan = self.plan.with_parallel(self.backend.capacity())
            self.backend.start(self.plan)
        if self.plan.may_be_slow:
            self.calls = self.backend.new_calls(self.plan, CallFile(self.folder.path, self.plan.calling.skips))
        started = clock()
        self.plan.prepare()
        before = Progress(seconds=clock() - started)
        if not self.folder.manifest["planned"]:
            if is_timed(self.plan.given):
                # The nominal horizon supposes a core for each island.
                share = self.backend.expected_workers(self.plan) / self.plan.islands
                self.plan = self.plan.with_horizon(math.ceil(self.plan.horizon * share))
                if needs_pilot(self.plan.groups, self.plan.problem):
                    before = self._pilot(before)
            self.folder.write_config(self.plan)
            self.folder.update(planned=True)
            self.interrupt.abandon_if_asked()
        else:
            self._load_checkpoint()
        if self.snapshot and not self.snapshot["search"]:
            before = saved_progress(self.snapshot)
        self._drive(self.plan, before)
        if self.progress.stopped_by and self.progress.best.genes is not None and self.plan.problem.outer_folds:
            self.display.line = "searching within each fold, for the nested estimate"
            self.details = {
                "nested": nested_estimate(self.plan, self.progress.evaluations, self.backend, self.interrupt)
            }
        if self.progress.stopped_by and self.plan.samples and self.plan.problem.log_prior:
            self.prior_mass = prior_mass(self.plan, self.interrupt)

    def _load_checkpoint(self) -> None:
        self.snapshot, damaged = read_checkpoint(self.folder.path)
        self.is_trusted = not self.snapshot or not self.backend.checks_objective
        for name in damaged:
            self.recorder.event(
                f"{name} is damaged; going on from {'the checkpoint before it' if self.snapshot else 'the start'}."
            )
        if damaged == [CHECKPOINT]:  # or the next checkpoint would push the good one out
            (self.folder.path / CHECKPOINT).unlink()

    def _pilot(self, before: Progress) -> Progress:
        """Time a whole search in miniature, and freeze the horizon that the rest of the seconds will buy."""
        config, budget = self.plan.config, self.plan.config.stop.seconds or 0
        seconds = min(PILOT_SHARE * budget, LONGEST_PILOT)
        nominal = max(1, round(self.plan.horizon * seconds / budget))
        pilot = replace(self.plan, config=config.model_copy(deep=True), is_pilot=True)
        limit = before.seconds + 2 * seconds
        pilot.config.horizon = nominal
        pilot.config.algorithm = config.algorithm.model_copy(update=dict.fromkeys(REFINERS))
        pilot.config.stop = Stop(seconds=limit, evaluations=nominal, target=config.stop.target, gap=config.stop.gap)
        try:
            self._drive(pilot, before)
        except KeyboardInterrupt:  # what it has measured so far will do
            self.interrupt.ask()
        done = self.progress = replace(self.progress, stopped_by=None)
        if not done.evaluations:
            self.interrupt.abandon_if_asked()
        # Starting the islands is done once, so it is left out of the rate if there is anything else to go by.
        evaluations, since = self.start_up if 0 < 2 * self.start_up[0] < done.evaluations else (0, before.seconds)
        rate = (done.evaluations - evaluations) / max(done.seconds - since, 1e-6)
        left = budget * search_share(config) - done.seconds
        self.plan = self.plan.with_horizon(max(1, math.ceil(rate * left * HORIZON_SHARE)))
        self.snapshot = self._checkpoint({"search": None, "before": done.save()})
        return done

    def _drive(self, plan: Plan, before: Progress) -> None:
        """Open the search as often as it takes, each time from the last snapshot."""
        while True:
            try:
                with self.interrupt.abandonable():
                    placed = replace(plan, guarded=self.guarded, calls=self.calls, work_folder=self.folder.path / WORK)
                    search = self.backend.open(placed, before)
                if (callback := self.callback) and isinstance(search, Search) and not plan.is_pilot:
                    search.callback = lambda progress: callback(Status.of(plan, progress))
                with closing(search):
                    if self._restore(search):
                        return
                    if self._advance(search, plan):
                        if self.calls and self.progress.stopped_by:
                            self.calls.settle()
                        return None if plan.is_pilot else self._score_again(search)
            except WorkerLostError as error:
                self.interrupt.abandon_if_asked()
                self._count_loss(error)
            except UnattributedError:
                if self.guarded or not (plan.problem.own_code and plan.problem.compiled):
                    raise
                self.guarded = True

    def _restore(self, search: Searching) -> bool:
        """Go back to the last snapshot. True if the run had ended there, and its budget is no larger now."""
        snapshot = self.snapshot or {"search": None, "lengths": {}}
        if not self.is_trusted:
            with self.interrupt.abandonable():
                note = require_same_objective(self.plan.problem, self.folder.path, snapshot, search.rescore, self.gate)
            self.is_trusted = True
            if note:
                self.recorder.event(note)
        recount = Recount.restored(snapshot["recount"]) if "recount" in snapshot else None
        # Under any other budget it is forgotten, so that an extended run equals one that had that budget from the
        # start.
        is_charged = recount and saved_progress(snapshot).stopped_by == "evaluations"
        if snapshot["search"]:
            self.progress = search.restore(snapshot["search"], recount if is_charged else None)
        has_ended = bool(recount and self.progress.stopped_by)
        self.recorder.rewind(
            snapshot["lengths" if has_ended or is_charged or not recount else "lengths_before_recount"]
        )
        if recount and has_ended:
            self._adopt(recount)
        return has_ended

    def _score_again(self, search: Searching) -> None:
        progress, problem = self.progress, self.plan.problem
        if not problem.recounts or progress.best.genes is None or not (allowance := self._repeats_allowed()):
            return
        recounter, started = Recounter(search.rescore, typical_value(self.folder.path)), clock()
        alone = self.gate.is_worth_closing(progress.evaluations) and not problem.noisy
        if self.calls:
            self.calls.rescorer, self.calls.rescored = f"recount {progress.evaluations}", 0
        with self.interrupt.abandonable(), self.gate.alone() if alone else self.gate.shared():
            if alone:
                self.backend.wait_until_idle()
            if problem.noisy:
                recount = recounter.by_repeats(search.leaders(MOST_CANDIDATES), allowance)
            else:
                recount = recounter.once(progress.best)
        recount.seconds = clock() - started
        self._adopt(recount)
        log = recounter.log if self.plan.config.problem.log_evaluations else []
        self.recorder.add(self.plan, Update(self.progress, [history_row(self.plan, self.progress)], log))
        if progress.stopped_by and self.snapshot:
            ending = {"recount": recount.save(), "lengths_before_recount": self.snapshot["lengths"]}
            self.snapshot = self._checkpoint(self.snapshot | ending)

    def _repeats_allowed(self) -> int:
        progress, problem, stop = self.progress, self.plan.problem, self.plan.config.stop
        left = (stop.evaluations or UNLIMITED) - progress.evaluations
        if progress.stopped_by == "evaluations":
            return max(0, min(left, reserve(problem, stop.evaluations or 0)))
        each = progress.evaluations // (self.plan.islands if stop.seconds else 1)
        wanted = min(left, reserve(problem, max(each, 10)))
        if not progress.stopped_by and not problem.noisy:
            return 0
        if not progress.stopped_by:  # after Ctrl-C, only the repeats that are quick
            wanted = min(
                wanted, int(QUICK_SECONDS * progress.evaluations / self.plan.islands / (progress.seconds + 1e-9))
            )
        return max(0, wanted)

    def _adopt(self, recount: Recount) -> None:
        self.recount, self.progress = recount, replace(self.progress.with_costs(recount), best=recount.best)

    def _advance(self, search: Searching, plan: Plan) -> bool:
        """True when the search is over, and False when it should move to other workers."""
        timer = CheckpointTimer(plan.config.checkpoint.seconds)
        seconds, saved_at = (
            FIRST_SLICE_SECONDS if self.calls and self.calls.are_sent and self.calls.is_slow else SLICE_SECONDS,
            None,
        )
        while True:
            earlier = self.progress
            with self.interrupt.abandonable(), self.gate.shared():
                update, seconds = search.advance(seconds), min(2 * seconds, SLICE_SECONDS)
            self._record(plan, update)
            over = bool(update.progress.stopped_by) or self.interrupt.asked
            moving = not over and (self._judge_speed(plan, earlier) or (not plan.is_pilot and self.backend.can_grow()))
            if plan.is_pilot and moving:
                self.snapshot = {"search": search.save(), "lengths": self.recorder.lengths()}
            elif not plan.is_pilot and (over or moving or (timer.is_due() and saved_at != self.progress.evaluations)):
                with timer.saving():
                    self.snapshot, saved_at = self._checkpoint({"search": search.save()}), self.progress.evaluations
            if over or moving:
                return over

    def _checkpoint(self, content: State) -> State:
        return self.recorder.checkpoint(content, self.calls.checkpointed if self.calls else lambda: None)

    def _judge_speed(self, plan: Plan, earlier: Progress) -> bool:
        """True if the search must move, because its objective has proved quick or slow."""
        if not (calls := self.calls):
            return False
        while calls.notes:
            self.recorder.event(calls.notes.popleft())
        made = self.progress.evaluations - earlier.evaluations
        pace = (self.progress.seconds - earlier.seconds) * self.backend.workers / made if made > 0 else 0.0
        if calls.reconsider(pace):
            self.start_up = self.progress.evaluations, self.progress.seconds
            return self.backend.learn_speed(plan, calls)
        if calls.is_surely_slow and not self.knows_speed:
            self.knows_speed = True
            self.backend.learn_speed(plan, calls)
            if not plan.parallel and (cpus := self.backend.capacity()) > max(
                2, plan.calls_at_once / CALLS_FOR_EACH_WORKER
            ):
                self.display.note(
                    f"This search will leave some of the {cpus} CPUs idle. parallel={cpus} would fill them."
                )
        return False

    def _record(self, plan: Plan, update: Update) -> None:
        self.progress = update.progress
        if update.rows and not self.start_up[0]:
            self.start_up = update.rows[0]["evaluations"], update.rows[0]["seconds"]
        self.recorder.add(plan, update)
        self.display.progress(plan, update.progress, self.backend.workers)
        if update.interrupted:
            self.interrupt.ask()
        if update.error:
            raise update.error

    def _count_loss(self, error: WorkerLostError) -> None:
        """A worker that dies twice at one place was most likely killed by the objective."""
        reached = self.progress.evaluations
        self.losses = self.losses + 1 if reached <= self.lost_at else 1
        self.lost_at = max(self.lost_at, reached)
        if self.losses >= (MOST_LOSSES_WITH_OWN_CODE if self.plan.problem.own_code else MOST_LOSSES):
            raise IslandsError(f"Workers died {self.losses} times with no progress between. Ray says: {error}")
        self.recorder.event(f"A worker died after {reached:,} evaluations. Going on from the last checkpoint.")
        if self.losses > 1 and self.plan.problem.own_code and not self.guarded:
            self.guarded = True
            self.recorder.event("The objective now runs in a process of its own, to find any input that crashes it.")
