"""One move, bound to a problem and compiled into the Metropolis loop."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ...evaluation.scoring import Scorer
from ...operators.bounds import bounds_keeper
from ...operators.ledger import Ledger
from ...operators.metropolis.loop import Chains, StepBlock, accepts, metropolis, nothing
from ...operators.metropolis.moves import Move
from ...operators.runtime.compiling import Array
from ...operators.runtime.numba_internals import Function
from ...operators.runtime.operator_state import OperatorStates
from ...operators.runtime.parts import Loop, arguments, instantiate, own_copies
from ...operators.runtime.state import Stateful
from ...problems.base import Problem

FROZEN = np.array([1e300])  # a schedule under which no step goes uphill


def new_chains(problem: Problem, count: int, rng: Array) -> Chains:
    space = problem.space
    return Chains(
        states=np.zeros((count, space.size), space.dtype),
        caches=np.stack([problem.new_cache()] * count),
        scores=np.tile([math.inf, 0.0], (count, 1)),
        betas=np.ones(count),
        trial=np.zeros(space.size, space.dtype),
        rng=rng,
        tally=np.zeros(4),
    )


class Stepper(Stateful):
    stored: ClassVar = {"memories": "memories", "operators": "states"}

    def __init__(
        self,
        part: Any,
        problem: Problem,
        scorer: Scorer,
        available: Mapping[str, Any],
        replicas: int,
        adapt: bool,
        accept: Function = accepts,  # the tests give a wrong one, to show that they would notice
    ) -> None:
        move = _own_move(part) if isinstance(part, Move) else Move(instantiate(part, available))
        self.states = OperatorStates(move.functions, available)
        self.may_wait, measure = scorer.may_wait, scorer.measure
        self.undone = [own for own in self.states.each.values() if own.owner is not None]
        self.style = _style(part, problem)
        self.memories = np.stack([move.new_memory(problem.space.size)] * replicas)
        apply, log_ratio = move.apply or nothing, move.log_ratio or nothing
        learn = move.learn if move.learn and adapt else nothing
        parts = move.propose, apply, log_ratio, learn, measure.kernel, problem.refresh
        self.loop = Loop(metropolis, *parts, bounds_keeper(move.propose, problem.space), accept, self.style)
        self.extras = (
            arguments(move.propose, 2 if self.style == "mutation" else 1, available),
            *(arguments(function, 2, available) for function in (apply, log_ratio, learn)),
            measure.extras,
            problem.space.bounds,
            arguments(problem.refresh, 2, available),
        )

    def walk(self, chains: Chains, ledger: Ledger, block: StepBlock, betas: Array, done: int, until: int) -> int:
        """Take steps `done` to `until` of a block, and return how far it got."""
        # A step that must wait for its call is proposed again later, so the move must not remember this try.
        memories, states = (
            (self.memories.copy(), [own.snapshot() for own in self.undone]) if self.may_wait else (None, [])
        )
        until = min(until, done + 1) if self.may_wait else until
        reached = self.loop.run(chains, self.memories, ledger, block, betas, done, until, self.extras)
        if self.may_wait and reached == done:
            self.memories[:] = memories
            for own, state in zip(self.undone, states, strict=True):
                own.restore(state)
        return reached


def _own_move(move: Move) -> Move:
    propose, apply, log_ratio, learn = own_copies(move.propose, move.apply, move.log_ratio, move.learn)
    return replace(move, propose=propose, apply=apply, log_ratio=log_ratio, learn=learn)


def _style(part: Any, problem: Problem) -> str:
    """How the Metropolis loop prices a step."""
    if not isinstance(part, Move):
        return "mutation"
    if not part.apply:
        return "trial"
    return "recount" if problem.constrained else "change"
