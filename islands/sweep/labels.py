"""Short names for runs, made of the settings in which they differ."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

# Where and how a job runs, as against what it computes.
VENUE = re.compile(r"(cluster|tracking|checkpoint)(\..*)?|output|pictures")


def varying(choices: Iterable[Mapping[str, Any]]) -> list[str]:
    rows = list(choices)
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if len({repr(row.get(key)) for row in rows}) > 1]


def configuration_factors(choices: Iterable[Mapping[str, Any]]) -> list[str]:
    """What varies, besides the seed and the problem."""
    return [key for key in varying(choices) if not (re.fullmatch(r"seed|problem(\..*)?", key) or VENUE.fullmatch(key))]


def problem_factors(choices: Iterable[Mapping[str, Any]]) -> list[str]:
    """What varies in the problem, besides its file, which its name shows."""
    return [key for key in varying(choices) if key.startswith("problem.") and key != "problem.path"]


def describe(choices: Mapping[str, Any], keys: Sequence[str]) -> str:
    """Such as `ga mutation.rate=0.01`: a group by its choice, and a value by its key."""
    words = []
    for key in keys:
        if (value := choices.get(key)) is not None:
            if isinstance(value, str) and "/" in value:
                value = PurePath(value).name
            is_choice = isinstance(value, str) and value != "none" and ("." not in key or key.endswith(".name"))
            words.append(value if is_choice else f"{re.sub(r'^(algorithm|problem)[./](params.)?', '', key)}={value}")
    return " ".join(words)
