"""Building the problem that a config names."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic import NonNegativeFloat

from ..config.schema import NoEffectError, ProblemSettings, checked
from ..operators.runtime.errors import InputError, suggestion
from ..operators.runtime.parts import parameters
from ..problems.base import Problem
from ..problems.custom.objective import Objective
from ..problems.files.text import existing, fields, opened, starts_with_number
from ..problems.registry import DEFAULT_PROBLEM, PROBLEMS
from ..usercode.objects import UserObjects

READER_KEYS = ("separator", "sheet", "distances", "columns", "counts", "format")
FILE_KEYS = ("encoding", "separator", "decimal", "sheet", "header", "names", "counts", "format")


def load_problem(settings: ProblemSettings, user_objects: UserObjects) -> Problem:
    given, entry = dict(settings.model_extra or {}), PROBLEMS[settings.kind]
    known = parameters(build := entry.load())
    _refuse_unknown(given, settings.kind)
    if "source" in known:
        tolerance = checked("problem.equality_tolerance", given.get("equality_tolerance"), NonNegativeFloat | None)
        objective = _objective(given.get("source"), user_objects)
        return build(
            objective,
            _parameters(given.get("params", {}), user_objects),
            tolerance,
            _prior(given.get("log_prior"), user_objects),
        )
    source = next((key for key in ("data", "path") if key in given), None)
    unused = {"data": ("path", *entry.without_file, *FILE_KEYS), "path": entry.without_file, None: READER_KEYS}
    for key in given:
        if key in unused[source]:
            raise NoEffectError(f"problem.{key}", f"with problem.{source}" if source else "without problem.path")
    if source == "data":
        given["data"] = user_objects.find_data(user_objects.register(given["data"], "problem.data"))
    values = {
        key: checked(f"problem.{key}", user_objects.restored(value), known[key].annotation)
        for key, value in given.items()
    }
    try:
        return build(**values)
    except InputError as error:
        raise InputError(f"{error}{_other_reader(settings.kind, values.get('path'))}") from None


def _other_reader(kind: str, path: Path | None) -> str:
    """A file is often given without its `problem=`, and so is read as the default problem's."""
    suffix = path.suffix.lower() if path and path.is_file() else None
    readers = [name for name, entry in PROBLEMS.items() if suffix in entry.suffixes]
    others = " or ".join(f"problem={other}" for other in readers if other != kind)
    is_doubtful = kind not in readers or kind == DEFAULT_PROBLEM
    return f" It was read for problem={kind}. Is it for {others}?" if others and is_doubtful else ""


def _refuse_unknown(given: dict[str, Any], kind: str) -> None:
    known = parameters(PROBLEMS[kind].load())
    for key in given:
        if key not in known:
            hint = suggestion(key, [*known, *ProblemSettings.model_fields])
            if owners := [other for other, entry in PROBLEMS.items() if key in parameters(entry.load())]:
                hint = f"It belongs to problem={' or '.join(owners)}."
            raise InputError(f"There is no setting problem.{key} for problem={kind}. {hint}")


def _objective(source: Any, user_objects: UserObjects) -> Objective:
    if not isinstance(source, str):
        raise InputError("problem=custom needs problem.source=file.py:name.")
    if not isinstance(found := user_objects.get(source, "problem.source"), Objective):
        raise InputError(f"problem.source: {source} has no search space. Decorate it with @islands.objective(...).")
    return found


def _prior(source: Any, user_objects: UserObjects) -> Any:
    found = user_objects.get(source, "problem.log_prior") if isinstance(source, str) else source
    if found is not None and not callable(found):
        raise InputError("problem.log_prior must be a function, or file.py:name.")
    return found


def _parameters(given: Any, user_objects: UserObjects) -> dict[str, Any]:
    return user_objects.restored(checked("problem.params", given, dict[str, Any]))


def known_optimum(setting: float | str | None, name: str, file: str | None) -> float | None:
    """A number as it is; from a file, the last number in the row that starts with the instance's name."""
    if not isinstance(setting, str):
        return setting
    path, found = existing(setting, "problem.optimum"), defaultdict[str, set[float]](set)
    names = [own.casefold() for own in ((Path(file).name, name, Path(file).stem) if file else (name,))]
    with opened(path, None) as lines:
        for words in map(fields, lines):
            if len(words) > 1 and words[0].casefold() in names and starts_with_number(words[-1:]):
                found[words[0].casefold()].add(checked("problem.optimum", words[-1].replace(",", "."), float))
    if not found:
        raise InputError(f"problem.optimum: {path} has no row for '{name}'.")
    optimum, *others = next(found[own] for own in names if own in found)
    if others:
        raise InputError(f"problem.optimum: {path} gives different values for '{name}'.")
    return optimum
