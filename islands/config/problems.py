"""Building the problem that a config names."""

from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import Any

from ..operators.errors import InputError, suggestion
from ..operators.parts import parameters
from ..problems.base import Problem
from ..problems.custom import CustomProblem, Objective
from ..problems.text import existing, fields, opened, starts_with_number
from .library import Library
from .schema import NoEffectError, ProblemSettings, checked

KINDS = {
    "tsp": "tsp.problem:TravellingSalesman",
    "image": "image.problem:ImageRestoration",
    "features": "features.problem:FeatureSelection",
    "function": "functions:StandardFunction",
    "maxcut": "maxcut:MaxCut",
}
READER_KEYS = ("separator", "sheet", "distances", "columns", "counts")
# The problems that read each kind of file.
_SUFFIXES = {
    **dict.fromkeys((".tsp", ".atsp"), ("tsp",)),
    **dict.fromkeys((".csv", ".tsv", ".xlsx"), ("tsp", "features")),
    **dict.fromkeys((".txt", ""), ("maxcut", "features")),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".pgm", ".tif", ".tiff", ".bmp"), ("image",)),
}


def load_problem(settings: ProblemSettings, library: Library) -> Problem:
    given = dict(settings.model_extra or {})
    _refuse_unknown(given, settings.kind)
    if settings.kind == "custom":
        return _custom(given, library)
    kind = _class_of(settings.kind)
    for key in getattr(kind, "generated_by", ()):
        if key in given and "path" in given:
            raise NoEffectError(f"problem.{key}", "with problem.path")
    for key in READER_KEYS:
        if key in given and "path" not in given:
            raise NoEffectError(f"problem.{key}", "without problem.path")
    known = parameters(kind)
    values = {
        key: checked(f"problem.{key}", library.unstow(value), known[key].annotation) for key, value in given.items()
    }
    try:
        return kind(**values)
    except InputError as error:
        raise InputError(f"{error}{_other_reader(settings.kind, values.get('path'))}") from None


def _other_reader(kind: str, path: Path | None) -> str:
    """A file is often given without its `problem=`, and so is read as a tour."""
    readers = _SUFFIXES.get(path.suffix.lower(), ()) if path and path.is_file() else ()
    others = " or ".join(f"problem={other}" for other in readers if other != kind)
    is_doubtful = kind not in readers or kind == "tsp"
    return f" It was read for problem={kind}. Is it for {others}?" if others and is_doubtful else ""


def _class_of(kind: str) -> Any:
    module, name = KINDS[kind].split(":")
    return getattr(import_module(f"islands.problems.{module}"), name)


def _settings_of(kind: str) -> list[str]:
    return ["source", "params"] if kind == "custom" else list(parameters(_class_of(kind)))


def _refuse_unknown(given: dict[str, Any], kind: str) -> None:
    known = _settings_of(kind)
    for key in given:
        if key not in known:
            hint = suggestion(key, [*known, *ProblemSettings.model_fields])
            if owners := [other for other in (*KINDS, "custom") if key in _settings_of(other)]:
                hint = f"It belongs to problem={' or '.join(owners)}."
            raise InputError(f"There is no setting problem.{key} for problem={kind}. {hint}")


def _custom(given: dict[str, Any], library: Library) -> Problem:
    if not isinstance(given.get("source"), str):
        raise InputError("problem=custom needs problem.source=file.py:name.")
    source = library.get(given["source"], "problem.source")
    if not isinstance(source, Objective):
        raise InputError(
            f"problem.source: {given['source']} has no search space. Decorate it with @islands.objective(...)."
        )
    params = library.unstow(checked("problem.params", given.get("params", {}), dict[str, Any]))
    return CustomProblem(source, params)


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
