"""The names of a run's files, and writes that a crash or a full disk cannot leave half done."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..operators.runtime.plain import plain

FORMAT = 2  # of checkpoints, run.json and sweep.json
RESULT_FORMAT = 1

CONFIG, MANIFEST, RESULT, MIRROR = "config.yaml", "run.json", "result.json", "mlflow.json"
HISTORY, EVALUATIONS = "history.csv", "evaluations.csv"
FRONT, DRAWS, POSTERIOR = "front.csv", "draws.csv", "posterior.csv"
TRACE_PICTURE, CORNER_PICTURE = "trace.png", "corner.png"
CALLS, WORK, SUMMARY = "calls.jsonl", "work", "summary.txt"
CHECKPOINT, PREVIOUS_CHECKPOINT = "checkpoint.npz", "checkpoint.previous.npz"
CONVERGENCE_PICTURE, SOLUTION_PICTURE = "convergence.png", "solution.png"
SOLUTIONS = ("solution.tour", "solution.csv", "baselines.csv", "restored.png", FRONT)
SAMPLES = (DRAWS, POSTERIOR, TRACE_PICTURE, CORNER_PICTURE, "uncertainty.png")
PICTURES = (CONVERGENCE_PICTURE, SOLUTION_PICTURE)
ARTIFACTS = (CONFIG, MANIFEST, RESULT, HISTORY, EVALUATIONS, *PICTURES, *SOLUTIONS, *SAMPLES)
SWEEP, MIRROR_LOCK = "sweep.json", ".mlflow.lock"


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text)


def write_atomically(path: Path, content: bytes | Iterable[bytes], keep_old_as: Path | None = None) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        if keep_old_as and path.exists():
            path.replace(keep_old_as)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def clear_partial_files(folder: Path) -> None:
    """Delete what killed processes left of their atomic writes."""
    for path in folder.glob(".*.*[0-9]"):
        name, _, writer = path.name[1:].rpartition(".")
        if (
            name in (*ARTIFACTS, MIRROR, CHECKPOINT, SWEEP, CALLS, SUMMARY)
            and writer.isdecimal()
            and not _is_alive(int(writer))
        ):
            path.unlink(missing_ok=True)


def _is_alive(process: int) -> bool:
    try:
        os.kill(process, 0)
    except (OSError, OverflowError):
        return False
    return True


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json_text(value).encode())


def json_text(value: Any) -> str:
    text = json.dumps(plain(value), indent=2, ensure_ascii=False)
    # JSON has no infinity, but readers overflow to it. Only a bare value can end a line without a quote.
    return re.sub(r"Infinity(?=,?\n)", "1e999", f"{text}\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
