"""The distinct causes of the evaluations that `on_error=skip` passes over."""

import re
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..credentials import redact_message
from ..problems.files.text import counted

MOST_CAUSES = 20
OTHERS = "failed in other ways"

Causes = dict[str, list]  # for each cause, its count and the first input that met it


def cause_of(error: BaseException) -> str:
    """The exception and where it was raised.

    Real numbers in its text differ from input to input, so they are masked.
    """
    text = re.sub(
        r"[-+]?\d*\.\d+(e[-+]?\d+)?|\d+e[-+]?\d+|0x[0-9a-f]+", "…", " ".join(redact_message(str(error)).split())
    )
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"raised {type(error).__name__}{': ' * bool(text)}{text[:300]} ({Path(place.filename).name}, line "
        f"{place.lineno})"
    )


def add_cause(causes: Causes, cause: str, count: int, example: str) -> None:
    if cause not in causes and len(causes) >= MOST_CAUSES // 2:  # whole numbers vary too, it seems
        cause = re.sub(r"\d+(?=.*\(.*, line \d+\)$)", "…", cause)
    if cause not in causes and len(causes) >= MOST_CAUSES:
        cause = OTHERS
    causes.setdefault(cause, [0, example])[0] += count


def combined(parts: Iterable[Causes]) -> Causes:
    total: Causes = {}
    for part in parts:
        for cause, (count, example) in part.items():
            add_cause(total, cause, count, example)
    return total


def commonest_first(causes: Causes) -> list[dict[str, Any]]:
    found = [{"cause": cause, "count": count, "input": example} for cause, (count, example) in causes.items()]
    return sorted(found, key=lambda entry: -entry["count"])


def listed(causes: Causes) -> list[str]:
    return [
        f"In {counted(entry['count'], 'evaluation')}, the objective {entry['cause']}. The first input was: "
        f"{entry['input'][:300]}"
        for entry in commonest_first(causes)
    ]
