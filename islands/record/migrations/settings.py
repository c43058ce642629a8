"""Reading stored settings so that they mean today what they meant when they were written."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

from ...config.tree import Tree
from ...operators.runtime.errors import InputError
from ...planning.digests import what_changed
from ...planning.plan import Plan, make_plan
from ...problems.custom.problem import CustomProblem
from ...usercode.objects import UserObjects
from ..manifest import Manifest

FIRST_RELEASE, SECOND_RELEASE = "0.1.0", "0.2.0"
BOOLEANS = "true_is_broken"  # a setting of 0.2.0, and the rule in 0.1.0


def migrated(tree: Tree, version: str) -> Tree:
    problem = {key: value for key, value in tree["problem"].items() if key != BOOLEANS}
    if version in (FIRST_RELEASE, SECOND_RELEASE) and problem["kind"] == "image":
        problem = {"prior": "quadratic"} | problem
    if version == FIRST_RELEASE and problem["kind"] == "features" and problem.get("path"):
        problem = {"index": False, "names": "last"} | problem
    if version in (FIRST_RELEASE, SECOND_RELEASE) and problem["kind"] == "tsp" and "algorithm" in tree:
        tree = tree | {"algorithm": _cooling_once(tree["algorithm"])}
    return tree | {"problem": problem}


def _cooling_once(algorithm: Tree) -> Tree:
    groups = {"groups": list(map(_cooling_once, algorithm["groups"]))} if algorithm.get("groups") else {}
    return ({"cycles": 1} if algorithm.get("name") == "annealing" else {}) | algorithm | groups


def as_begun(tree: Tree, manifest: Manifest) -> Tree:
    """A run's settings, in the form that its digests were taken from."""
    if "sweep" in manifest:  # its jobs share one problem, built from sorted settings
        tree = tree | {"problem": json.loads(json.dumps(tree["problem"], sort_keys=True))}
    return migrated(tree, manifest["versions"]["islands"])


def counts_true_as_broken(manifest: Manifest) -> bool:
    """Whether the run began when a constraint could return True or False."""
    is_first = manifest["versions"]["islands"] == FIRST_RELEASE
    return bool(is_first or manifest.get("true_is_broken") or manifest["given"]["problem"].get(BOOLEANS))


def stored_plan(
    folder: Path, tree: Tree, manifest: Manifest, user_objects: UserObjects | None = None
) -> tuple[Plan, str | None]:
    """A stored run's plan, and the name of whatever has changed since it began."""
    user_objects = user_objects or UserObjects()
    user_objects.data_folders = [folder, folder.resolve().parent]
    outcome: tuple[Plan, str | None] | InputError | None = None
    for reading in _readings(tree, manifest["versions"]["islands"]):
        try:
            plan = make_plan(reading, user_objects)
        except InputError as error:
            outcome = error if reading == tree else outcome
            continue
        if isinstance(plan.problem, CustomProblem):
            plan.problem.true_is_broken = counts_true_as_broken(manifest)
        changed = what_changed(manifest["digests"], plan.digests())
        # Up to 0.2.0, digests held the attributes that an objective's own method changes.
        if not (changed and what_changed(manifest["digests"], plan.digests(counters=True))):
            return plan, None
        outcome = (plan, changed) if reading == tree else outcome
    if not isinstance(outcome, tuple):
        raise outcome or InputError("The run's settings cannot be read.")
    return outcome


def _readings(tree: Tree, version: str) -> Iterator[Tree]:
    """Up to 0.2.0, readers made choices that no setting recorded. The run's digests show which."""
    problem = tree["problem"]
    if version not in (FIRST_RELEASE, SECOND_RELEASE) or problem["kind"] not in ("tsp", "features"):
        yield tree
        return
    options: list[list[Tree]] = []
    if problem.get("criterion") == "cv" and not problem.get("model"):
        options.append([{"scoring": "r2"}, {}])  # any numeric target was regressed
    if problem["kind"] == "tsp":
        options.append([{}, {"distances": "plane"}])
    if (path := Path(problem.get("path", ""))).suffix.lower() in (".xlsx", ".xlsm") and path.is_file():
        from ...problems.files.workbooks import sheet_names

        options.append([{}, *({"sheet": name} for name in sheet_names(path))])
    for choices in itertools.product(*options):
        yield tree | {"problem": {key: value for choice in choices for key, value in choice.items()} | problem}
