"""A sweep's jobs: checking them all, and naming each from its config."""

import copy
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PurePath

from ..compare.labels import PLACEMENT, configuration_of, describe, label, varying
from ..compare.runs import planned_trial
from ..config.compose import Composer
from ..config.environment import resolve_environment
from ..config.schema import NoEffectError, check_sections
from ..config.tree import Sharing, Tree, assign, flatten, pruned
from ..credentials import redact
from ..operators.runtime.errors import InputError
from ..operators.runtime.fingerprint import fingerprint
from ..planning.plan import Plan, make_plan, with_absolute_paths
from ..planning.problems import load_problem
from ..problems.base import Problem
from ..record.files import file_name
from ..record.sweep_file import Job, SweepFile
from ..usercode.objects import UserObjects


class Planner:
    """Makes plans, reading each data file once for all the jobs that use it."""

    def __init__(self, given: UserObjects | None = None) -> None:
        self.given = given or UserObjects()  # the objects that were passed in Python
        self._problem = lru_cache(maxsize=8)(self._load)
        self._digests: dict[str, str] = {}

    def objects(self) -> UserObjects:
        user_objects = UserObjects()
        user_objects.objects = dict(self.given.objects)
        user_objects.data, user_objects.data_folders = self.given.data, self.given.data_folders
        return user_objects

    def _load(self, settings: str) -> tuple[Problem, UserObjects]:
        """Few problems are kept, so one may be read again, from a file that was edited meanwhile."""
        user_objects = self.objects()
        problem = load_problem(check_sections({"problem": json.loads(settings)}).problem, user_objects)
        digest = fingerprint(problem.identity(), containers=False, this_package=False)
        if self._digests.setdefault(settings, digest) != digest:
            raise InputError(f"The data or the objective of {problem.name} has changed since the sweep began.")
        return problem, user_objects

    def problem(self, tree: Tree) -> Problem:
        return self._problem(_problem_key(tree))[0]

    def plan(self, tree: Tree) -> Plan:
        problem, shared = self._problem(_problem_key(tree))
        user_objects = self.objects()
        user_objects.objects, user_objects.modules = dict(shared.objects), shared.modules
        return make_plan(tree, user_objects, problem)


def _problem_key(tree: Tree) -> str:
    return json.dumps(with_absolute_paths(resolve_environment(tree)[0]["problem"]), sort_keys=True)


def make_jobs(composer: Composer, planner: Planner, drafts: Sequence[tuple[dict[str, str], Tree]]) -> list[Job]:
    """A job for each choice of groups and values.

    A setting is left out where it has no effect, if it has one elsewhere.
    """
    for key in varying(groups | flatten(values) for groups, values in drafts):
        if PLACEMENT.fullmatch(key):
            raise InputError(f"{key} cannot vary within a sweep.")
    shared = Sharing()
    jobs = [
        Job("", shared(composer.compose(groups, values)), {"groups": groups, "settings": flatten(values)})
        for groups, values in drafts
    ]
    ignored: dict[str, NoEffectError] = {}
    for job in sorted(jobs, key=lambda job: _problem_key(job.tree)):
        try:
            job.tree = copy.deepcopy(job.tree)
            _check(job, planner, ignored)
            job.tree, job.labels = shared(job.tree), shared(job.labels)
        except InputError as error:
            where = describe(job.choices, varying(other.choices for other in jobs))
            raise InputError(f"In the job {where}: {error}" if where else str(error)) from None
    used = {key for job in jobs for key in flatten(job.tree)}
    for key, refusal in ignored.items():
        if key not in used:
            raise refusal
    return jobs


def _check(job: Job, planner: Planner, ignored: dict[str, NoEffectError]) -> None:
    while True:
        try:
            plan = planner.plan(job.tree)
            break
        except NoEffectError as error:
            if error.key not in flatten(job.tree):
                raise
            ignored.setdefault(error.key, error)
            assign(job.tree, error.key, None)
            job.labels["settings"].pop(error.key, None)
            job.labels["groups"].pop(error.key.removesuffix(".name").replace(".", "/"), None)
    plan.check()
    settings = flatten(plan.given.model_dump(mode="json")) | flatten(plan.problem.chosen, "problem.")
    searched = {key: value for key, value in settings.items() if not PLACEMENT.fullmatch(key)}
    identity = plan.identity()
    name = file_name(f"{plan.problem.name[:60]}_{identity['algorithm']}_seed{plan.config.seed}")
    job.folder = f"{name}_{fingerprint(json.dumps(searched, sort_keys=True))[:10]}"
    job.tree = with_absolute_paths(pruned(job.tree))
    job.labels = redact(copy.deepcopy(job.labels)) | identity | {"islands": plan.islands}


def name_jobs(sweep: SweepFile, path: Path) -> None:
    """Name each run after what varies: `ga seed=3`."""
    trials = [planned_trial(job, path) for job in sweep.jobs.values()]
    label(trials)
    for job, trial in zip(sweep.jobs.values(), trials, strict=True):
        configuration = trial.name.rpartition(" seed=")[0]
        job.labels |= {"sweep": path.name, "sweep_id": sweep.id, "configuration": configuration, "name": trial.name}


def adopt_moved(jobs: Iterable[Job], known: Mapping[str, Job], path: Path) -> None:
    """A job's folder is named from its files' paths too. Where only those have changed, it keeps the one it has."""

    def content(job: Job) -> str:
        settings = planned_trial(job, path).settings
        own = {
            key: PurePath(value).name if str(value).startswith("/") and key != "start" else value
            for key, value in settings.items()
        }
        digests = job.labels["problem"], job.labels["seed"], sorted(job.labels["digests"].items())
        return repr((digests, sorted(configuration_of(own).items())))

    if new := [job for job in jobs if job.folder not in known]:
        folders = {content(job): name for name, job in known.items()}
        for job in new if folders else ():
            job.folder = folders.get(content(job), job.folder)
