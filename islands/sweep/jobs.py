"""A sweep's jobs: checking them all, and naming each from its config."""

import copy
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..config.compose import Composer
from ..config.environment import resolve_environment
from ..config.library import Library
from ..config.plan import Plan, make_plan, with_absolute_paths
from ..config.problems import load_problem
from ..config.schema import NoEffectError, validate
from ..config.tree import Tree, assign, flatten, pruned
from ..credentials import redact
from ..operators.errors import InputError
from ..operators.fingerprint import fingerprint
from ..problems.base import Problem
from ..record.files import file_name
from .labels import VENUE, configuration_factors, describe, problem_factors, varying

MAX_JOBS = 100_000


@dataclass
class Job:
    folder: str
    tree: Tree
    labels: Tree  # for its run.json: the groups and settings chosen, and what identifies its problem

    @property
    def choices(self) -> Tree:
        return self.labels["groups"] | self.labels["settings"]


class Planner:
    """Makes plans, reading each data file once for all the jobs that use it."""

    def __init__(self) -> None:
        self._problem = lru_cache(maxsize=8)(self._load)
        self._digests: dict[str, str] = {}

    def _load(self, settings: str) -> tuple[Problem, Library]:
        """Few problems are kept, so one may be read again, from a file that was edited meanwhile."""
        library = Library()
        problem = load_problem(validate({"problem": json.loads(settings)}).problem, library)
        digest = fingerprint(problem.identity(), containers=False, this_package=False)
        if self._digests.setdefault(settings, digest) != digest:
            raise InputError(f"The data or the objective of {problem.name} has changed since the sweep began.")
        return problem, library

    def problem(self, tree: Tree) -> Problem:
        return self._problem(_problem_key(tree))[0]

    def plan(self, tree: Tree) -> Plan:
        problem, shared = self._problem(_problem_key(tree))
        library = Library()
        library.objects, library.modules = dict(shared.objects), shared.modules
        return make_plan(tree, library, problem)


def _problem_key(tree: Tree) -> str:
    return json.dumps(with_absolute_paths(resolve_environment(tree)[0]["problem"]), sort_keys=True)


def make_jobs(composer: Composer, planner: Planner, batch: Sequence[Sequence[str]]) -> list[Job]:
    """A job for each list of overrides. A setting is left out where it has no effect, if it has one elsewhere."""
    drafts = [composer.split(overrides)[:2] for overrides in batch]
    for key in varying(groups | flatten(values) for groups, values in drafts):
        if VENUE.fullmatch(key):
            raise InputError(f"{key} cannot vary within a sweep.")
    jobs = [
        Job("", composer.compose(groups, values), {"groups": groups, "settings": flatten(values)})
        for groups, values in drafts
    ]
    ignored: dict[str, NoEffectError] = {}
    for job in sorted(jobs, key=lambda job: _problem_key(job.tree)):
        try:
            _check(job, planner, ignored)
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
    searched = {key: value for key, value in settings.items() if not VENUE.fullmatch(key)}
    name = file_name(f"{plan.problem.name[:60]}_{plan.config.algorithm.name}_seed{plan.config.seed}")
    job.folder = f"{name}_{fingerprint(json.dumps(searched, sort_keys=True))[:10]}"
    job.tree = with_absolute_paths(pruned(job.tree))
    job.labels = (
        redact(copy.deepcopy(job.labels))
        | plan.identity()
        | {"algorithm": plan.config.algorithm.name, "islands": plan.islands}
    )


def name_jobs(jobs: Iterable[Job], sweep: str) -> None:
    """Name each run after what varies: `ga seed=3`."""
    jobs = list(jobs)
    factors = configuration_factors(job.choices for job in jobs)
    several = len({job.labels["instance"] for job in jobs}) > 1
    of_problem = problem_factors(job.choices for job in jobs)
    for job in jobs:
        own = describe(job.choices, factors) or job.labels["algorithm"]
        configuration = " ".join(
            filter(None, [job.labels["instance"] * several, describe(job.choices, of_problem), own])
        )
        job.labels |= {
            "sweep": sweep,
            "configuration": configuration,
            "name": f"{configuration} seed={job.labels['seed']}",
        }
