"""The checks that the built-in operators pass, for users to run on their own.

Users' operators run here as plain Python, so that an index out of range raises.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from ..operators.metropolis.moves import Move, Walker
from ..operators.runtime.compiling import Array
from ..operators.runtime.numba_internals import Function
from ..operators.runtime.parts import arguments, instantiate, name_of
from ..operators.runtime.streams import stream
from ..operators.spaces import Space
from ..problems.base import Problem
from ..problems.custom.objective import Objective
from ..problems.custom.problem import CustomProblem

_DRAWS = "Draw with islands.uniform(rng), islands.below(rng, n) and islands.normal(rng)."


class _Bench:
    def __init__(
        self, subject: Objective | Problem, params: Mapping[str, Any] | None, options: Mapping[str, Any]
    ) -> None:
        self.problem = CustomProblem(subject, params) if isinstance(subject, Objective) else subject
        self.problem.prepare()
        self.space, self.rng = self.problem.space, stream(0)
        self.available = {**self.problem.all_resources(self.rng), "rate": 0.5, **options}

    def sample(self) -> Array:
        genes: Array = np.zeros(self.space.size, self.space.dtype)
        self.space.sample(genes, self.rng)
        return genes

    def call(self, function: Function, *fixed: Any) -> Any:
        return function(*fixed, *arguments(function, len(fixed), self.available))

    def energy(self, genes: Array) -> float:
        if not self.problem.compiled:
            objective = self.problem.python_objective()
            x = self.space.decode_batch(genes[None]) if objective.batch else self.space.decode(genes)
            return self.problem.sign * float(np.ravel(objective.value(x))[0])
        measure = self.problem.measure(self.problem.resources())
        return measure.kernel(genes, measure.extras)[0]

    def require_valid(self, genes: Array, culprit: str, before: Any) -> None:
        if not self.space.contains(genes):
            raise AssertionError(f"{culprit} turned {before} into {genes}, which is outside the space.")

    def walkers(self, move: Move, trials: int) -> Iterator[Walker]:
        """A walk that starts anew every 20 steps."""
        memory = move.new_memory(self.space.size)
        cache = self.problem.new_cache()
        for trial in range(trials):
            if trial % 20 == 0:
                x = self.sample()
                self.call(self.problem.refresh, x, cache)
            yield Walker(x, self.rng, trial % self.space.size, cache, memory)


def check_move(
    objective: Objective | Problem,
    move: Move,
    params: Mapping[str, Any] | None = None,
    trials: int = 300,
    **options: Any,
) -> None:
    """Raise AssertionError unless the move keeps solutions valid and predicts each change in energy.

    The energy is the objective, negated if that is maximised.
    """
    bench = _Bench(objective, params, options)
    for walker in bench.walkers(move, trials):
        before = walker.x.copy()
        if not move.apply:
            bench.call(move.propose, walker)
            bench.require_valid(walker.x, "The move", before)
            continue
        predicted, step = bench.call(move.propose, walker)
        if not np.array_equal(walker.x, before):
            raise AssertionError("propose changed walker.x; only apply may.")
        if predicted == np.inf:  # a refusal
            continue
        bench.call(move.apply, walker, step)
        bench.require_valid(walker.x, f"The step {step}", before)
        old, new = bench.energy(before), bench.energy(walker.x)
        if np.isfinite(old) and not abs(new - old - predicted) <= 1e-8 * max(abs(old), abs(predicted)):
            raise AssertionError(
                f"The step {step} from {before} predicted a change of {predicted}, but a recount gives {new - old}."
            )


def check_mutation(
    objective: Objective | Problem,
    mutation: Function,
    params: Mapping[str, Any] | None = None,
    trials: int = 300,
    **options: Any,
) -> None:
    """Raise AssertionError unless the mutation keeps solutions valid, and changes some in place."""
    _check_variation(_Bench(objective, params, options), mutation, 1, trials)


def check_crossover(
    objective: Objective | Problem,
    crossover: Function,
    params: Mapping[str, Any] | None = None,
    trials: int = 300,
    **options: Any,
) -> None:
    """Raise AssertionError unless the crossover keeps both children valid, and changes some in place."""
    _check_variation(_Bench(objective, params, options), crossover, 2, trials)


def _check_variation(bench: _Bench, part: Function, parents: int, trials: int) -> None:
    for fault in faults_of(instantiate(part, bench.available), parents, bench.available, bench.space, trials):
        if fault.kind != "erratic":  # as any operator with state is
            raise AssertionError(f"{name_of(part)} {fault.text}")


class Fault(NamedTuple):
    kind: Literal["draws", "returns", "outside", "erratic", "idle"]
    text: str


def faults_of(
    operator: Function, parents: int, available: Mapping[str, Any], space: Space, tries: int
) -> Iterator[Fault]:
    """What is wrong with a mutation or a crossover, on some random solutions."""
    extras, has_acted = arguments(operator, parents + 1, available), False
    for seed in range(tries):
        before: Array = np.zeros((parents, space.size), space.dtype)
        for index, genes in enumerate(before):
            space.sample(genes, stream(seed, index))
        after, again = before.copy(), before.copy()
        try:
            returned = operator(*after, stream(seed), *extras)
            operator(*again, stream(seed), *extras)
        except AttributeError as error:
            if not hasattr(np.random.Generator, name := error.name or ""):
                raise
            yield Fault("draws", f"calls rng.{name}, but rng is not a NumPy generator. {_DRAWS}")
            return
        has_acted |= (acts := not np.array_equal(before, after))
        if not acts and _are_other_solutions(returned, before):
            yield Fault("returns", "returns its result, which is not used. It must change its arguments in place.")
        if not all(map(space.contains, after)):
            yield Fault("outside", f"turned {before.squeeze()} into {after.squeeze()}, which is outside the space.")
        if not np.array_equal(after, again, equal_nan=True):
            yield Fault("erratic", f"does not repeat itself, so the seed will not fix the result. {_DRAWS}")
    if not has_acted:
        yield Fault("idle", "changed nothing. It must work in place; what it returns is not used.")


def _are_other_solutions(returned: Any, before: Array) -> bool:
    children = returned if isinstance(returned, tuple) else (returned,)
    are_genes = all(isinstance(child, np.ndarray) and child.shape == before[0].shape for child in children)
    return are_genes and len(children) == len(before) and not np.array_equal(children, before)
