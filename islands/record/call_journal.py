"""The outcomes of a slow objective's calls since the last checkpoint, a line of JSON each."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..credentials import redact_message
from ..evaluation.caller import Outcome
from ..evaluation.calls import Call
from ..operators.runtime.errors import EvaluationFailedError
from ..problems.parts import Parts
from .files import CALLS, write_atomically


class CallFile:
    """Failures are kept only if the run skips them. One that stops it is worth another try on a resume."""

    def __init__(self, folder: Path, keeps_failures: bool) -> None:
        self.path, self.keeps_failures = folder / CALLS, keeps_failures
        self.lines: dict[Call, bytes] = {}

    def read(self) -> Iterator[tuple[Call, Outcome, float]]:
        for line in self.path.read_bytes().split(b"\n") if self.path.exists() else ():
            with suppress(ValueError, KeyError, TypeError):  # a kill can cut a line short
                entry = json.loads(line)
                call, outcome = Call(entry["owner"], entry["number"], entry["digest"]), _outcome(entry)
                self.lines[call] = b"\n" + line
                yield call, outcome, entry["waited"]

    def add(self, call: Call, outcome: Outcome, waited: float) -> None:
        answer, entry = outcome.answer, call._asdict() | {"seconds": outcome.seconds, "waited": waited}
        if isinstance(answer, tuple):
            energy, violation, parts = answer
            entry |= {"energy": energy, "violation": violation, "parts": parts and parts.save()}
        elif isinstance(answer, EvaluationFailedError) and self.keeps_failures:
            entry |= {"cause": redact_message(answer.cause), "status": answer.status, "folder": answer.folder}
        else:
            return
        self.lines[call] = b"\n" + json.dumps(entry, default=np.ndarray.tolist).encode()
        with suppress(OSError), self.path.open("ab") as file:  # the checkpoints report a full disk
            file.write(self.lines[call])

    def keep(self, calls: Iterable[Call]) -> None:
        before, self.lines = len(self.lines), {call: self.lines[call] for call in calls if call in self.lines}
        with suppress(OSError):
            if not self.lines:
                self.path.unlink(missing_ok=True)
            elif len(self.lines) < before:
                write_atomically(self.path, b"".join(self.lines.values()))


def _outcome(entry: dict[str, Any]) -> Outcome:
    if "cause" in entry:
        error = EvaluationFailedError(entry["cause"], status=entry["status"])
        error.folder = entry["folder"]
        return Outcome(error, entry["seconds"])
    energy, violation = (
        np.array(own) if isinstance(own, list) else own for own in (entry["energy"], entry["violation"])
    )
    return Outcome((energy, violation, entry["parts"] and Parts.restored(entry["parts"])), entry["seconds"])
