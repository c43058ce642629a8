"""The Python interface."""

import os
import time
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from .config.compose import default_composer
from .config.tree import Tree, assign, flatten
from .credentials import redact
from .display import Display
from .interrupt import Interrupt
from .operators.runtime.errors import InputError
from .planning.plan import Plan, make_plan
from .planning.starts import as_setting
from .problems.custom.objective import Objective
from .record.folder import Folder
from .record.manifest import Manifest
from .record.result import Result, read_result
from .running.launch import launch, new_folder, reopen
from .usercode.objects import UserObjects, being_loaded


def optimize(objective: Objective | str | None = None, /, *, progress: bool = False, **settings: Any) -> Result:
    """Search for the best solution of an objective, or of a built-in problem such as "tsp".

    The settings are the command's keys, with dicts for sections:

        optimize(cost, algorithm="tempering", seed=1, stop={"seconds": 10})
        optimize("tsp", problem={"path": "berlin52.tsp"}, algorithm={"name": "ga", "population": 50})

    Ctrl-C returns the best so far, with `stopped_by` set to "interrupted".
    """
    if being_loaded():
        raise InputError('It starts a run when it is imported. Put that under `if __name__ == "__main__":`.')
    started, user_objects = time.time(), UserObjects()
    groups, values = _split(objective, settings, user_objects)
    plan = make_plan(default_composer().compose(groups, values), user_objects)
    labels: Manifest = {"groups": groups, "settings": redact(flatten(values))}
    return _launch(plan, new_folder(plan, labels), progress, started)


def resume(
    folder: str | os.PathLike[str], objective: Objective | None = None, /, *, progress: bool = False, **settings: Any
) -> Result:
    """Continue the run in a folder. Pass again any objective, operator or array that it was given in Python."""
    started, user_objects = time.time(), UserObjects()
    groups, values = _split(objective, settings, user_objects)
    changes = default_composer().changes(groups, values)
    return _launch(*reopen(Path(folder), changes, user_objects), progress, started)


def load(folder: str | os.PathLike[str]) -> Result:
    """The result in a run's folder. It needs neither the objective nor its data."""
    return read_result(Path(folder))


def _launch(plan: Plan, folder: Folder, progress: bool, started: float) -> Result:
    display = Display()
    with Interrupt().listening() as interrupt, display.shown() if progress else nullcontext():
        result = launch(plan, folder, display, interrupt, started)
    for note in result.notes if result else ():
        if note.startswith("Warning: "):
            warnings.warn(note.removeprefix("Warning: "), stacklevel=3)
    if interrupt.asked:
        display.note(f"Interrupted. Continue with: islands.resume({str(folder.path)!r}, ...)")
    interrupt.pass_on_termination()
    if not result:
        raise KeyboardInterrupt
    return result


def _split(objective: Any, settings: Mapping[str, Any], user_objects: UserObjects) -> tuple[dict[str, str], Tree]:
    """Config groups, and the other settings. None, like an empty section, changes nothing."""
    composer, is_own = default_composer(), objective is not None and not isinstance(objective, str)
    if is_own and not isinstance(objective, Objective):
        raise InputError("The objective has no search space. Decorate it with @islands.objective(...).")
    tree: Tree = {}
    groups, source = {}, user_objects.register(objective) if is_own else None
    for key, value in settings.items():
        key = "problem.params" if key == "params" else key
        if isinstance(value, str) and composer.options(key):
            groups[key] = value
        elif key == "algorithm" and isinstance(value, type):
            assign(tree, "algorithm.name", user_objects.register(value))
        elif key == "start" and value is not None:
            tree[key] = as_setting(value, objective.space if is_own else None)
        elif value is not None or ("." in key and key != "problem.params"):
            assign(tree, key.replace("/", "."), user_objects.register(value, key))
    if objective is not None:
        name, section = "custom" if is_own else objective, tree.get("problem")
        if (other := groups.get("problem", name)) != name:
            raise InputError(f"problem={other!r} contradicts the objective that was passed. Leave one out.")
        if isinstance(section, dict) and section.get("kind") not in (
            None,
            composer.compose({"problem": name}, {})["problem"]["kind"],
        ):
            raise InputError(f"problem.kind={section['kind']!r} contradicts the objective that was passed.")
        groups = {"problem": name} | groups
    if is_own:
        assign(tree, "problem.source", source)
    return groups, tree
