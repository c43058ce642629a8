"""A Hydra launcher whose jobs share one Ray, and the commands that start and resume a sweep."""

import itertools
import math
import shlex
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher

from ..config.compose import Composer, Overrides, hydra_errors
from ..config.environment import has_reference, resolve_environment
from ..config.hydra_internals import combinations, sweeper_with
from ..config.schema import check_sections
from ..config.tree import Tree, flatten
from ..display import Display, printable
from ..interrupt import Abandoned, Interrupt
from ..operators.runtime.errors import InputError
from ..record.files import MANIFEST, MIRROR, SWEEP
from ..record.folder import Folder, fresh_path
from ..record.moving import with_moved_files
from ..record.sweep_file import MAX_JOBS, Job, SweepFile, read_sweep
from ..running.launch import finish_uploads, with_changes
from ..tracking.address import tracking_uri
from ..tracking.uploader import UPLOADER
from .jobs import Planner, adopt_moved, make_jobs, name_jobs
from .runner import Runner


class IslandsLauncher(Launcher):
    """Hands each batch of a sweeper's jobs to the sweep, and each job's best value back."""

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.run_batch = task_function

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        pairs = zip(job_overrides, self.run_batch(job_overrides), strict=True)
        # A sweeper takes None for a failure. Told of one by the status, it would end the sweep.
        return [
            JobReturn(overrides, status=JobStatus.COMPLETED, _return_value=None if math.isnan(value) else value)
            for overrides, value in pairs
        ]


class Sweep:
    def __init__(
        self, composer: Composer | None, stack: ExitStack, planner: Planner | None = None, is_shown: bool = True
    ) -> None:
        self.composer, self.stack, self.planner, self.display = composer, stack, planner or Planner(), Display()
        self.display.line = "checking the jobs"
        self.interrupt = Interrupt()
        self.record = SweepFile()
        self.runner: Runner | None = None
        self.sense: str | None = None  # in which a sweeper ranks the jobs, if one does
        if is_shown:
            stack.enter_context(self.display.shown())

    def run_batch(self, batch: Sequence[Sequence[str]]) -> list[float]:
        assert self.composer
        values = self.run_jobs(make_jobs(self.composer, self.planner, _drafts(self.composer, batch)))
        return np.reshape(values, (len(batch), -1)).mean(axis=1).tolist()

    def run_jobs(self, jobs: list[Job]) -> list[float]:
        if self.sense and any(self.planner.problem(job.tree).sense != self.sense for job in jobs):
            raise InputError("A sweeper cannot rank jobs of which some are minimised and some maximised.")
        runner = self.runner or self.open(jobs[0].tree)
        runner.expects_more = bool(self.sense)
        adopt_moved(jobs, self.record.jobs, runner.path)
        runner.refuse_changed(jobs)
        runner.refuse_changed_objectives(self.record.jobs.values(), jobs, {})
        for job in jobs:
            if job.tree["tracking"]["name"] == "mlflow" and not has_reference(job.tree["tracking"].get("uri")):
                job.tree["tracking"]["uri"] = tracking_uri(job.tree["tracking"].get("uri"))
            self.record.jobs[job.folder] = job
        name_jobs(self.record, runner.path)
        self.record.write(runner.path)
        values = runner.run([self.record.jobs[job.folder] for job in jobs], {})
        self.interrupt.abandon_if_asked()
        return values

    def resume(self, path: Path, changes: Tree) -> None:
        stored = read_sweep(path)
        logged = next(
            (job for job in stored.jobs.values() if (path / job.folder / MIRROR).exists()),
            next(iter(stored.jobs.values())),
        )
        runner = self.open(with_changes(with_moved_files(logged.tree, path / logged.folder), changes), path)
        record, jobs = self.record, list(self.record.jobs.values())
        tracking = with_moved_files(logged.tree["tracking"], path / logged.folder)
        for job in jobs:
            job.tree = with_moved_files(job.tree | {"tracking": {}}, path / job.folder) | {"tracking": tracking}
        runner.refuse_stale(jobs, changes)
        runner.refuse_changed_objectives(jobs, jobs, record.extension | changes)
        record.extension |= {key: value for key, value in changes.items() if key.startswith("stop.")}
        name_jobs(record, runner.path)
        record.write(runner.path)
        runner.run(jobs, record.extension | changes)
        if len(runner.values) == runner.total:
            record.extension = {}
            record.write(runner.path)

    def open(self, tree: Tree, path: Path | None = None) -> Runner:
        config = check_sections(resolve_environment(tree)[0])
        path = path or (Path(config.output).expanduser() if config.output else fresh_path("sweep"))
        if (path / MANIFEST).exists():
            raise InputError(f"output: {path} holds a single run. Choose another folder for the sweep.")
        folder = self.stack.enter_context(closing(Folder(path)))
        if (folder.path / SWEEP).exists():
            self.record = read_sweep(folder.path)
        if config.tracking.name == "mlflow":
            UPLOADER.warn = self.display.note
            UPLOADER.start()
        self.stack.enter_context(self.interrupt.listening())
        self.runner = self.stack.enter_context(
            closing(Runner(folder.path, config, self.planner, self.display, self.interrupt))
        )
        return self.runner

    def close(self) -> Runner:
        runner = self.runner
        assert runner
        runner.close()
        self.display.line, self.display.fraction = "finishing the upload to MLflow", None
        if runner.config.tracking.name == "mlflow" and not self.interrupt.asked:
            UPLOADER.send(runner.path, runner.config.tracking, final=True)  # after its runs, for their summaries
        finish_uploads(
            [*(runner.path / folder for folder in self.record.jobs), runner.path], self.display, self.interrupt
        )
        self.stack.close()
        return runner

    def finish(self) -> int:
        runner = self.close()
        where, done = shlex.quote(str(runner.path)), len(runner.values)
        earlier = f" ({runner.skipped:,} of them earlier)" if runner.skipped else ""
        print(f"{done:,} of {runner.total:,} jobs finished{earlier}, in {runner.path}")
        for name, cause in runner.failures.values():
            self.display.note(f"Failed: {name}: {cause}")
        if self.interrupt.asked:
            self.display.note(f"Interrupted. Continue with: islands resume {where}")
            return 128 + self.interrupt.number
        print(printable(f"Compare them with: islands compare {where}"))
        return int(done < runner.total)


def _drafts(composer: Composer, batch: Sequence[Sequence[str]]) -> list[tuple[dict[str, str], Tree]]:
    """The groups and values of each job. Under `average`, each list of overrides gives several."""
    drafts = [composer.split(own)[:2] for own in batch]
    if not (section := composer.compose(*drafts[0]).get("average")):
        return drafts
    return [
        (groups, {key: own for key, own in values.items() if not key.startswith("average")} | more | {"average": None})
        for groups, values in drafts
        for more in _averaged_over(section)
    ]


def _averaged_over(section: Any) -> list[Tree]:
    """The runs that make up one of a sweeper's trials."""
    listed = flatten(section) if isinstance(section, dict) else {}
    if section is not None and not (listed and all(isinstance(own, list) and own for own in listed.values())):
        raise InputError("average takes keys with lists of values, such as average.seed=[1,2,3].")
    return [dict(zip(listed, values, strict=True)) for values in itertools.product(*listed.values())]


def start_sweep(composer: Composer, overrides: list[str], fixed: Overrides) -> int:
    config = composer.load(fixed.groups)
    arguments = [text for text in overrides if text not in fixed.hydra]
    with ExitStack() as stack:
        sweep = Sweep(composer, stack)
        try:
            if _is_basic(config):
                sweep.run_batch(_combinations(composer, [*_listed(config), *arguments]))
            else:
                _run_sweeper(composer, config, arguments, fixed, sweep)
        except Abandoned:
            pass
        return sweep.finish()


def _combinations(composer: Composer, texts: list[str]) -> list[list[str]]:
    """Hydra's own expansion. Its basic sweeper would also compose every job, which the sweep does anyway."""
    parsed = {override.key_or_group: override for override in map(composer.parse, texts)}
    with hydra_errors():
        sizes = [
            sum(1 for _ in zip(range(MAX_JOBS + 1), own.sweep_iterator(), strict=False))
            for own in parsed.values()
            if own.is_discrete_sweep()
        ]
        if math.prod(sizes) > MAX_JOBS:
            raise InputError(f"A sweep is limited to {MAX_JOBS:,} jobs.")
        return combinations(list(parsed.values()))


def _run_sweeper(composer: Composer, config: Any, arguments: list[str], fixed: Overrides, sweep: Sweep) -> None:
    """Let another of Hydra's sweepers, such as Optuna's, choose the jobs."""
    tree = resolve_environment(composer.compose(fixed.groups, fixed.values))[0]
    output = str(tree.get("output") or fresh_path("sweep"))
    if "direction" in config.hydra.sweeper:
        sweep.sense = sweep.planner.problem(_first_job(composer, arguments, config)).sense
        _follow_sense(config.hydra.sweeper, sweep.sense, fixed)
    config.hydra.sweep.dir, composer.allows_output = output, True
    launcher = IslandsLauncher()
    launcher.setup(hydra_context=None, task_function=sweep.run_batch, config=config)
    with hydra_errors():
        sweeper = sweeper_with(launcher, composer.loader, config, sweep.run_batch)
        try:
            sweeper.sweep([*(text for text in arguments if not text.startswith("output=")), f"output='{output}'"])
        except ValueError as error:  # Optuna has no best trial to report if all have failed
            if (
                isinstance(error, InputError)
                or not sweep.runner
                or not all(map(math.isnan, sweep.runner.values.values()))
            ):
                raise
    if (verdict := Path(output, "optimization_results.yaml")).exists():  # Hydra's sweepers all write this
        sweep.display.note(verdict.read_text(encoding="utf-8").rstrip())


def _first_job(composer: Composer, arguments: list[str], config: Any) -> Tree:
    """With the first value of each swept key."""
    firsts = []
    for override in map(composer.parse, [*_listed(config), *arguments]):
        if override.is_interval_sweep():
            firsts.append(f"{override.get_key_element()}={override.value().start}")  # type: ignore[union-attr]
        elif override.is_sweep_override():
            firsts.append(f"{override.get_key_element()}={next(override.sweep_string_iterator())}")
        else:
            firsts.append(str(override.input_line))
    groups, values, _ = composer.split(firsts)
    values |= _averaged_over(composer.compose(groups, values).get("average"))[0]
    return {key: own for key, own in composer.compose(groups, values).items() if key != "average"}


def check_sweep(composer: Composer, overrides: list[str], fixed: Overrides) -> Tree:
    """Refuse what would fail only after a wait in a queue. Returns the first job's config."""
    config, arguments = composer.load(fixed.groups), [text for text in overrides if text not in fixed.hydra]
    first = _first_job(composer, arguments, config)
    if _is_basic(config):
        make_jobs(composer, Planner(), _drafts(composer, _combinations(composer, [*_listed(config), *arguments])))
    else:
        Planner().problem(first)
    return first


def _is_basic(config: Any) -> bool:
    return config.hydra.sweeper._target_.endswith(".BasicSweeper")


def _listed(config: Any) -> list[str]:
    return [f"{key}={values}" for key, values in (config.hydra.sweeper.get("params") or {}).items()]


def _follow_sense(sweeper: Any, sense: str, fixed: Overrides) -> None:
    wanted = "maximize" if sense == "max" else "minimize"
    is_given = any(text.lstrip("+").startswith("hydra.sweeper.direction=") for text in fixed.hydra)
    if is_given and not str(sweeper.direction).endswith(wanted):
        raise InputError(f"hydra.sweeper.direction would find the worst job: this problem's is {wanted}. Leave it out.")
    sweeper.direction = wanted


def resume_sweep(path: Path, changes: Tree) -> int:
    with ExitStack() as stack:
        sweep = Sweep(None, stack)
        with suppress(Abandoned):
            sweep.resume(path, changes)
        return sweep.finish()
