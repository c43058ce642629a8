"""A user's own algorithm: a class with `ask` and `tell`, as a method."""

import math
from functools import partial
from inspect import Parameter
from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict

from ..config.schema import checked
from ..operators.genes import REAL
from ..operators.ledger import penalised
from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import InputError, IslandsError, users_traceback
from ..operators.runtime.operator_state import OperatorState
from ..operators.runtime.parts import arguments, name_of, options_of
from ..operators.runtime.state import State
from ..operators.runtime.streams import stream
from ..operators.spaces import Space
from ..problems.base import Problem
from .base import Draft, GroupSettings, Method
from .catalogue import Catalogue
from .island import Island, IslandContext
from .messages import EpochStart, Solution
from .numerics import generator_from
from .population import Batch, PopulationIsland, Strategy

STALL, TOLERANCE = 100, 1e-9  # it has converged after so many generations with no larger relative gain


class UsersSettings(GroupSettings):
    """Any other key is a parameter of the class."""

    model_config = ConfigDict(extra="allow")


class UsersMethod(Method[UsersSettings]):
    Settings = UsersSettings

    def __init__(self, kind: Any) -> None:
        if not (isinstance(kind, type) and all(callable(getattr(kind, name, None)) for name in ("ask", "tell"))):
            raise InputError(f"algorithm: {name_of(kind)} is not a class with the methods ask and tell.")
        self.kind = kind

    def keys(self) -> list[str]:
        return [*super().keys(), *options_of(self.kind)]

    def resolve(self, sized: UsersSettings, catalogue: Catalogue, horizon: int) -> Draft:
        """It is built and asked once, to learn the size of a generation and to show its mistakes before a run."""
        problem, options = catalogue.problem, dict(sized.model_extra or {})
        for name, parameter in options_of(self.kind).items():
            is_typed = parameter.annotation is not Parameter.empty and not isinstance(parameter.annotation, str)
            if name in options and is_typed and not str(options[name]).startswith("<"):
                options[name] = checked(f"algorithm.{name}", options[name], parameter.annotation)
        settings, rng = sized.model_copy(update=options), stream(0)
        try:
            algorithm = self.build(settings, catalogue, horizon, generator_from(rng), rng)[0]
            size = len(_as_genes(algorithm.ask(), problem.space, self.kind))
        except IslandsError:
            raise
        except Exception as error:
            raise InputError(
                f"algorithm: {self.kind.__name__} raised an exception.\n{users_traceback(error)}"
            ) from None
        seconds = size * max(self.evaluation_seconds(problem), 1e-6)
        return Draft(settings, size, seconds, self.epoch_seconds(problem, horizon), population=size)

    def build(
        self, settings: UsersSettings, catalogue: Catalogue, horizon: int, generator: Any, rng: Array
    ) -> tuple[Any, dict[str, Any]]:
        """The user's object, and what it was offered."""
        space = catalogue.problem.space

        def sample(count: int) -> Array:
            rows: Array = np.zeros((count, space.size), space.dtype)
            for genes in rows:
                space.sample(genes, rng)
            return rows

        low, high, _ = space.gene_bounds.T.copy()
        offered = {"low": low, "high": high, "rng": generator, "sample": sample, "horizon": horizon}
        options = catalogue.user_objects.restored(settings.model_extra or {})
        return self.kind(*arguments(self.kind, 0, offered | options)), offered

    def calls_at_once(self, settings: UsersSettings, problem: Problem) -> int:
        return 64  # its generations' size is not in its settings

    def island(self, settings: UsersSettings, context: IslandContext) -> Island:
        return PopulationIsland(context, settings.epoch or 1, partial(UsersStrategy, self, settings))


class UsersStrategy(Strategy):
    """Immigrants reach the user's algorithm in the places of the worst candidates that it is next told."""

    stored: ClassVar = {
        "generations": "generations",
        "best": "best",
        "stalled": "stalled",
        "algorithm": "state",
        "immigrants": "waiting",
    }

    def __init__(self, method: UsersMethod, settings: UsersSettings, island: PopulationIsland) -> None:
        super().__init__(island)
        context, self.generator = island.context, generator_from(island.rng)
        self.algorithm, offered = method.build(settings, context.catalogue, context.horizon, self.generator, island.rng)
        self.state = OperatorState(self.algorithm, {"rng": self.generator, "sample": offered["sample"]})
        self.waiting: list[State] = []
        self.generations, self.stalled, self.best = -1, 0, math.inf

    @property
    def converged(self) -> bool:  # type: ignore[override]
        return self.stalled >= STALL

    def ask(self) -> Batch:
        island = self.island
        rows = _as_genes(self.algorithm.ask(), island.space, type(self.algorithm))
        for slot, genes in enumerate(rows):
            if self.generations < 0 and slot < len(island.context.starts):
                island.start_point(genes, slot, warm=True)
            else:
                island.repair(genes)
        return Batch.of(rows)

    def tell(self, batch: Batch) -> None:
        genes, energies, island = batch.genes, batch.energies, self.island
        for immigrant, row in zip(
            map(Solution.restored, self.waiting), energies.argsort(kind="stable")[::-1], strict=False
        ):
            energy = penalised(island.ledger, immigrant.energy, immigrant.violation)
            if island.context.migration.accepts(energy, energies[row]):
                genes[row], energies[row] = immigrant.genes, energy
                island.admitted += 1
        best, self.waiting = float(energies.min()), []
        self.stalled = 0 if best + TOLERANCE * abs(best) < self.best else self.stalled + 1
        self.generations, self.best = self.generations + 1, min(self.best, best)
        self.algorithm.tell(genes, energies)

    def begin(self, start: EpochStart) -> int:
        self.waiting = [immigrant.save() for immigrant in start.immigrants]
        return 0

    def save(self) -> State:
        return super().save() | {"generator": self.generator.bit_generator.state}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.generator.bit_generator.state = state["generator"]


def _as_genes(asked: Any, space: Space, kind: type) -> Array:
    """Numbers are clipped and rounded into the space. For an ordering, they are replaced by their ranks."""
    rows = np.array(asked, float, ndmin=2)
    if rows.ndim != 2 or rows.shape[1] != space.size or not len(rows) or np.isnan(rows).any():
        raise InputError(
            f"algorithm: {kind.__name__}.ask must return a row of {space.size} numbers for each candidate, "
            f"but gave {asked!r:.200}"
        )
    if space.kind == "permutation":
        return rows.argsort(axis=1, kind="stable").argsort(axis=1).astype(space.dtype)
    low, high, kinds = space.bounds.T
    return np.ascontiguousarray(np.where(kinds == REAL, rows, rows.round()).clip(low, high), space.dtype)
