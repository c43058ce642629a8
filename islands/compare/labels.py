"""Which runs share a problem and a configuration, and short names for them.

The problem is the instance with the settings that define it. The configuration is everything else that was set,
apart from the seed and from where the run took place.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, TypeVar

from islands import __version__

from ..config.schema import ProblemSettings
from ..planning.digests import OF_THE_CONFIGURATION, OF_THE_OBJECTIVE
from .runs import Trial

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

# Where and how a job runs, as against what it computes.
PLACEMENT = re.compile(r"(cluster|tracking|checkpoint)(\..*)?|output|pictures")
FILES = ("problem.path", "problem.source")
FOR_ONE_INSTANCE = ("problem.optimum", "start")  # these differ from problem to problem, in one configuration
LONGEST_NAME = 150


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def varying(choices: Iterable[Mapping[str, Any]]) -> list[str]:
    rows = list(choices)
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if len({repr(row.get(key)) for row in rows}) > 1]


def describe(choices: Mapping[str, Any], keys: Sequence[str]) -> str:
    """Such as `ga mutation.rate=0.01`: a group by its choice, and a value by its key."""
    words = []
    for key in keys:
        if (value := choices.get(key)) is not None:
            value = _file_name(value)
            is_choice = isinstance(value, str) and value != "none" and ("." not in key or key.endswith(".name"))
            short = re.sub(r"^(algorithm|problem)[./](params.)?|\.name$", "", key)
            words.append(value if is_choice and key != "start" else f"{short}={value}")
    return " ".join(words)


def _file_name(value: Any) -> Any:
    return PurePath(value).name if isinstance(value, str) and "/" in value else value


def defines_problem(key: str) -> bool:
    section, _, name = key.partition(".")
    return section == "problem" and (name == "kind" or name not in ProblemSettings.model_fields)


def configuration_of(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in settings.items()
        if not (key in ("seed", "problem.log_evaluations") or defines_problem(key) or PLACEMENT.fullmatch(key))
    }


def label(trials: list[Trial]) -> list[str]:
    """Name each one's problem, configuration and run. Returns the settings in which configurations differ."""
    _mark_releases(trials)
    problems = grouped(trials, _ProblemIds(trials))
    details = _name_problems(list(problems.values()))
    factors = _name_configurations(trials, list(problems.values()))
    is_one_instance = len({trial.labels["instance"] for trial in trials}) == 1
    for own, detail in zip(problems.values(), details, strict=True):
        for trial in own:
            words = [detail if is_one_instance else trial.problem, trial.configuration, f"seed={trial.labels['seed']}"]
            trial.name = " ".join(filter(None, words))
    return factors


def _mark_releases(trials: list[Trial]) -> None:
    """Releases differ in their defaults, so where there are several, the release is one more setting."""
    releases = [trial.labels.get("versions", {}).get("islands", __version__).rpartition(".")[0] for trial in trials]
    if len({release for release, trial in zip(releases, trials, strict=True) if "versions" in trial.labels}) > 1:
        for trial, release in zip(trials, releases, strict=True):
            trial.settings["islands.version"] = trial.choices["islands.version"] = release


class _ProblemIds:
    """The first release kept fewer digests; its runs go with the first that has them."""

    def __init__(self, trials: list[Trial]) -> None:
        fullest_last = sorted(trials, key=lambda trial: -len(trial.labels["digests"]))[::-1]
        self.usual = {trial.labels["problem"]: _digests(trial, OF_THE_OBJECTIVE) for trial in fullest_last}

    def __call__(self, trial: Trial) -> Hashable:
        problem, digests = trial.labels["problem"], _digests(trial, OF_THE_OBJECTIVE)
        return problem, digests if any(digests) else self.usual[problem]


def _digests(trial: Trial, names: Sequence[str]) -> tuple[Any, ...]:
    return tuple(map(trial.labels["digests"].get, names))


def _name_problems(problems: list[list[Trial]]) -> list[str]:
    """By instance, and among namesakes by their files and settings. Returns what tells each from its namesakes."""
    details: dict[int, str] = {}
    for instance, namesakes in grouped(problems, lambda own: own[0].labels["instance"]).items():
        settings = [{key: value for key, value in own[0].settings.items() if defines_problem(key)} for own in namesakes]
        keys = [key for key in varying(settings) if key not in FILES]
        files = _distinct_endings([str(own.get(FILES[0]) or own.get(FILES[1]) or "") for own in settings])
        found = _made_distinct(
            [f"{file} {describe(own, keys)}".strip() for file, own in zip(files, settings, strict=True)]
        )
        for own, file, detail in zip(namesakes, files, found, strict=True):
            details[id(own)] = detail
            for trial in own:
                trial.problem = detail if file else f"{instance} {detail}".strip()
    return [details[id(own)] for own in problems]


def _distinct_endings(paths: list[str]) -> list[str]:
    """As little of each path as tells the different ones apart."""
    parts = [PurePath(path).parts for path in paths]
    length = next(
        length
        for length in range(1000)
        if len({own[len(own) - length :] if length < len(own) else own for own in parts}) == len(set(parts))
    )
    return [str(PurePath(*own[-length:])) if length and own else "" for own in parts]


def _made_distinct(names: list[str]) -> list[str]:
    """Numbered where they would be the same, as for two versions of one function."""
    names = [name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…" for name in names]
    places = grouped(range(len(names)), names.__getitem__)
    return [
        f"{name} #{places[name].index(index) + 1}".strip() if len(places[name]) > 1 else name
        for index, name in enumerate(names)
    ]


def _name_configurations(trials: list[Trial], problems: list[list[Trial]]) -> list[str]:
    def differing(settings_of: Callable[[Trial], Mapping[str, Any]]) -> list[str]:
        within = (
            {key for own in problems for key in varying(map(settings_of, own))}
            if len(problems) > 1
            else FOR_ONE_INSTANCE
        )
        keys = varying(map(settings_of, trials))
        return [key for key in configuration_of(dict.fromkeys(keys)) if key in within or key not in FOR_ONE_INSTANCE]

    factors = differing(lambda trial: trial.settings)
    digests = [name for name in OF_THE_CONFIGURATION if _are_telling(trials, name)]

    def identity(trial: Trial) -> str:
        # An operator's file may have moved; its digest tells whether it is the same.
        values = [
            value if key == "start" else _file_name(value) for key in factors for value in [trial.settings.get(key)]
        ]
        return repr((values, _digests(trial, digests)))

    # Names as typed are shorter, since one config file can set many keys. They serve if they tell all apart.
    typed, groups = (
        [key for key in differing(lambda trial: trial.choices) if key != "problem"],
        grouped(trials, identity),
    )
    names = [describe(own[0].choices, typed) for own in groups.values()]
    if (
        len(set(names)) < len(names)
        or any(
            describe(trial.choices, typed) != name
            for name, own in zip(names, groups.values(), strict=True)
            for trial in own
        )
        or not all(names)
    ):
        names = [
            describe(own[0].settings, sorted(factors, key=lambda key: key != "algorithm.name"))
            for own in groups.values()
        ]
    names = [
        name or (own[0].settings["algorithm.name"] if len(groups) == 1 else "default")
        for name, own in zip(names, groups.values(), strict=True)
    ]
    for name, own in zip(_made_distinct(names), groups.values(), strict=True):
        for trial in own:
            trial.configuration = str(name)
    return factors


def _are_telling(trials: list[Trial], digest: str) -> bool:
    """Whether it differs between runs of one problem. Across problems, it also holds their parameters."""
    values = [
        {trial.labels["digests"].get(digest) for trial in own} - {None}
        for own in grouped(trials, lambda trial: trial.problem).values()
    ]
    return any(len(own) > 1 for own in values)
