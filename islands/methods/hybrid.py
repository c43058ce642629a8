"""The default mixture: populations beside a tempering ladder."""

from ..config.tree import Tree
from ..operators.runtime.errors import InputError
from ..problems.base import Problem


def populations_and_ladder(problem: Problem, horizon: int, islands: int | None, parallel: int | None) -> list[Tree]:
    if islands == 1:
        raise InputError("algorithm=hybrid needs islands=2 or more.")
    populations = islands and max(1, islands // 3)
    return [
        {"name": "ga", "islands": populations},
        {"name": "tempering", "islands": islands and islands - (populations or 0)},
    ]
