"""Warm starts: solutions, or earlier runs, as genes."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from omegaconf import OmegaConf

from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import InputError
from ..operators.runtime.plain import plain
from ..operators.spaces import Space
from ..problems.base import Problem
from ..problems.files.text import existing

# Stand for a solution in a list: its genes where JSON cannot hold its values, or the folder of a run.
GENES, RUN = "<genes>", "<run>"


@runtime_checkable
class Finished(Protocol):
    """A run's result."""

    folder: Path
    solution: Any


def as_setting(start: Any, space: Space | None) -> Any:
    """What Python passed, as a config can hold it: a folder, or a list of solutions."""
    start = OmegaConf.to_container(start, resolve=True) if OmegaConf.is_config(start) else start
    if isinstance(start, Finished):
        return str(start.folder)
    if isinstance(start, os.PathLike) or (isinstance(start, str) and not _is_solution(start, space)):
        return str(start)
    if isinstance(start, list | tuple | np.ndarray) and np.ndim(start if isinstance(start, np.ndarray) else []):
        are_solutions = all(isinstance(item, Finished) or _is_solution(item, space) for item in start)
        if are_solutions or not _is_solution(start, space):
            return [_stored(item, space) for item in start]
    return [_stored(start, space)]


def _is_solution(value: Any, space: Space | None) -> bool:
    try:
        return space is not None and space.encode(value) is not None
    except InputError:
        return False


def _stored(solution: Any, space: Space | None) -> Any:
    if isinstance(solution, Finished):
        return {RUN: str(solution.folder)}
    if space and _is_solution(solution, space) and not space.survives_json(genes := space.encode(solution)):
        return {GENES: genes.tolist()}
    return plain(solution)


def warm_starts(start: Any, problem: Problem) -> list[Array]:
    solutions = [{RUN: start}] if isinstance(start, str) else start if isinstance(start, list) else [start]
    try:
        return [] if start is None else [_genes(solution, problem) for solution in solutions]
    except (InputError, TypeError) as error:
        with suppress(InputError, TypeError):
            if isinstance(start, list):  # one solution, and not a list of them
                return [problem.encode(start)]
        raise InputError(f"start must be a run's folder, a solution or a list of solutions. {error}") from None


def _genes(solution: Any, problem: Problem) -> Array:
    if isinstance(solution, dict) and RUN in solution:
        return _of_run(Path(solution[RUN]), problem)
    if isinstance(solution, dict) and GENES in solution:
        genes: Array = np.array(solution[GENES], problem.space.dtype)
        if genes.shape != (problem.space.size,) or not problem.space.contains(genes):
            raise InputError("Its genes lie outside the search space.")
        return genes
    return problem.encode(solution)


def _of_run(folder: Path, problem: Problem) -> Array:
    result = json.loads(existing(folder / "result.json", "start").read_bytes())
    solution = result["solution"]
    with suppress(KeyError, InputError):  # its own genes, if they mean the same in this space
        if plain(problem.solution(genes := _genes({GENES: result["details"]["genes"]}, problem))) == solution:
            return genes
    return problem.encode(folder / solution if problem.output.solution_is_file else solution)
