"""Bringing a stored file up to today's format, one format at a time.

To change a format, raise `FORMAT`, write a module like `from_format1`, list its functions here, and add a run of the
old format to tests/fixtures.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...operators.runtime.errors import InputError
from ..files import FORMAT
from . import from_format1

# For each kind of file, the step from each format to the next.
STEPS: dict[str, dict[int, Callable[[Any], Any]]] = {
    "checkpoint": {1: from_format1.checkpoint},
    "manifest": {1: from_format1.manifest},
    "sweep": {1: from_format1.sweep},
}


def upgraded(kind: str, content: Any, path: Path) -> Any:
    if content["format"] > FORMAT:
        raise InputError(f"{path} has format {content['format']}, from a newer release; this one reads up to {FORMAT}.")
    for number in range(content["format"], FORMAT):
        content = STEPS[kind][number](content) | {"format": number + 1}
    return content
