"""One move, bound to a problem and compiled into the Metropolis loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..operators.compiling import Function
from ..operators.metropolis import accepts, metropolis, nothing
from ..operators.moves import Move
from ..operators.parts import Loop, arguments, instantiate
from ..operators.state import Stateful
from ..problems.base import Measure, Problem


class Stepper(Stateful):
    saved = ("memories",)

    def __init__(
        self,
        part: Any,
        problem: Problem,
        measure: Measure,
        available: Mapping[str, Any],
        replicas: int,
        adapt: bool,
        accept: Function = accepts,
    ) -> None:
        move = part if isinstance(part, Move) else Move(instantiate(part, available))
        self.style = (
            "mutation"
            if move is not part
            else "trial"
            if not move.apply
            else "recount"
            if problem.constrained
            else "change"
        )
        self.memories = np.stack([move.new_memory(problem.space.size)] * replicas)
        apply, log_ratio = move.apply or nothing, move.log_ratio or nothing
        learn = move.learn if move.learn and adapt else nothing
        self.loop = Loop(
            metropolis, move.propose, apply, log_ratio, learn, measure.kernel, problem.refresh, accept, self.style
        )
        self.extras = (
            arguments(move.propose, 2 if self.style == "mutation" else 1, available),
            *(arguments(function, 2, available) for function in (apply, log_ratio, learn)),
            measure.extras,
            arguments(problem.refresh, 2, available),
        )
