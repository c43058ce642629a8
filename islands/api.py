"""The Python interface."""

import itertools
import math
import os
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .config.compose import default_composer
from .config.tree import Tree, assign, flatten
from .credentials import redact
from .display import Display
from .driver.progress import Status
from .interrupt import Interrupt
from .operators.runtime.errors import InputError
from .planning.plan import Plan, make_plan
from .planning.starts import as_setting
from .problems.custom.objective import Objective
from .record.folder import Folder
from .record.manifest import Manifest
from .record.result import Result, read_result
from .record.sweep_file import MAX_JOBS
from .running.launch import launch, new_folder, reopen
from .usercode.objects import UserObjects, being_loaded

if TYPE_CHECKING:
    import pandas as pd

Callback = Callable[[Status], Any] | None


def optimize(
    objective: Objective | str | None = None, /, *, progress: bool = False, callback: Callback = None, **settings: Any
) -> Result:
    """Search for the best solution of an objective, or of a built-in problem such as "tsp".

    The settings are the command's keys, with dicts for sections:

        optimize(cost, algorithm="tempering", seed=1, stop={"seconds": 10})
        optimize("tsp", problem={"path": "berlin52.tsp"}, algorithm={"name": "ga", "population": 50})

    `callback` gets a `Status` after each epoch, and stops the run by returning True.
    Ctrl-C returns the best so far, with `stopped_by` set to "interrupted".
    """
    started = time.time()
    return _launch(*begin(objective, settings), progress, callback, started)


def sample(
    objective: Objective | str | None = None,
    /,
    log_prior: Callable[[Any], Any] | None = None,
    *,
    temperature: float | None = None,
    **settings: Any,
) -> Result:
    """Draw from the posterior of a log-likelihood, which is an objective with sense="max".

    The prior is uniform on the space's own scale, times exp(log_prior(x)) if that is given. Any other objective, or a
    built-in problem, is sampled at a `temperature`. The other settings are those of `optimize`.

        result = sample(log_likelihood, stop={"ess": 1000})
        result.draws, result.posterior, result.log_evidence
    """
    own = settings.pop("algorithm", None) or {}
    own = {"name": own} if isinstance(own, str) else own
    if not isinstance(own, Mapping) or own.get("name", "sampling") != "sampling":
        raise InputError("sample has one algorithm, sampling. Give only its keys, or call optimize.")
    settings["algorithm"] = {"name": "sampling", "temperature": temperature, **own}
    return optimize(objective, log_prior=log_prior, **settings)


def resume(
    folder: str | os.PathLike[str],
    objective: Objective | None = None,
    /,
    *,
    progress: bool = False,
    callback: Callback = None,
    **settings: Any,
) -> Result:
    """Continue the run in a folder. Pass again any objective, operator or array that it was given in Python."""
    started = time.time()
    return _launch(*go_on(Path(folder), objective, settings), progress, callback, started)


def sweep(
    objective: Objective | str | None = None,
    /,
    *,
    over: Mapping[str, Iterable[Any]],
    progress: bool = False,
    **settings: Any,
) -> "pd.DataFrame":
    """Run every combination of the values in `over`, side by side, and return a row for each run.

        sweep(cost, over={"seed": range(10), "algorithm": ["ga", "cmaes"]}, stop={"evaluations": 2000})

    Calling it again with the same `output` runs only what is missing.
    """
    from .sweeps.table import sweep_table

    _refuse_at_import()
    user_objects = UserObjects()
    for key, values in over.items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable) or key in settings:
            raise InputError(f"over: give {key} a list of values, and leave it out of the other settings.")
    factors = combinations({key: list(values) for key, values in over.items()})
    drafts = [
        _split(objective, settings | {_as_key(key): own for key, own in chosen.items()}, user_objects)
        for chosen in factors
    ]
    return sweep_table(factors, drafts, user_objects, progress)


def _as_key(key: str) -> str:
    return f"problem.{key}" if key.startswith("params.") else key


def combinations(over: dict[str, list[Any]]) -> list[dict[str, Any]]:
    if not 0 < math.prod(map(len, over.values())) <= MAX_JOBS:
        raise InputError(f"over must give from 1 to {MAX_JOBS:,} combinations.")
    return [dict(zip(over, values, strict=True)) for values in itertools.product(*over.values())]


def _refuse_at_import() -> None:
    if being_loaded():
        raise InputError('It starts a run when it is imported. Put that under `if __name__ == "__main__":`.')


def begin(objective: Objective | str | None, settings: Mapping[str, Any]) -> tuple[Plan, Folder]:
    _refuse_at_import()
    groups, values = _split(objective, settings, user_objects := UserObjects())
    plan = make_plan(default_composer().compose(groups, values), user_objects)
    labels: Manifest = {"groups": groups, "settings": redact(flatten(values))}
    return plan, new_folder(plan, labels)


def go_on(folder: Path, objective: Objective | None, settings: Mapping[str, Any]) -> tuple[Plan, Folder]:
    groups, values = _split(objective, settings, user_objects := UserObjects())
    return reopen(folder, default_composer().changes(groups, values), user_objects)


def load(folder: str | os.PathLike[str]) -> Result:
    """The result in a run's folder. It needs neither the objective nor its data."""
    return read_result(Path(folder))


def _launch(plan: Plan, folder: Folder, progress: bool, callback: Callback, started: float) -> Result:
    display = Display()
    with Interrupt().listening() as interrupt, display.shown() if progress else nullcontext():
        result = launch(plan, folder, display, interrupt, started, callback)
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
        key = f"problem.{key}" if key in ("params", "log_prior") else key
        if isinstance(value, str) and composer.options(key):
            groups[key] = value
        elif key == "algorithm" and isinstance(value, type):
            assign(tree, "algorithm.name", user_objects.register(value))
        elif key == "start" and value is not None:
            tree[key] = as_setting(value, objective.space if is_own else None)
        elif value is not None or ("." in key and key not in ("problem.params", "problem.log_prior")):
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
