"""Annealing and parallel tempering as methods: their defaults and their checks."""

import math
from typing import TypeVar

from ...config.schema import Part
from ...config.tree import Tree, merged
from ...operators.metropolis.real_moves import moves_for
from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ...problems.base import Problem
from ...problems.tuning import LONGEST_FIXED_LADDER
from ..base import EPOCH_SECONDS, Coordinator, Draft, Method, check_memory, refuse
from ..catalogue import Catalogue
from ..island import Island, IslandContext
from .ladder import Ladder
from .replicas import Replicas
from .settings import AnnealingSettings, MetropolisSettings, ReplicaLayout, TemperingSettings
from .thermostat import Thermostat

_SPACE_MOVES = {"binary": ["flip", "trade"], "permutation": ["inversion", "swap", "insertion"]}

M = TypeVar("M", bound=MetropolisSettings)


class _Metropolis(Method[M]):
    has_population = False

    def evaluation_seconds(self, problem: Problem) -> float:
        return problem.tuning.step_seconds()

    def follows_schedule(self, settings: M) -> bool:
        return True

    def operators(self, settings: M) -> list[tuple[str, Part, int]]:
        return [("moves", settings.moves, 1)]

    def _with_defaults(self, sized: M, own: Tree, catalogue: Catalogue) -> M:
        problem = catalogue.problem
        moves = problem.tuning.moves() or _SPACE_MOVES.get(problem.space.kind) or moves_for(problem.space)
        defaults = {"initial": "constructed", "adapt": True, "tolerance": 1e-3, "moves": {"name": moves}, **own}
        settings = self.Settings(**merged(defaults, sized.given()))
        if not settings.moves.names:
            raise InputError("algorithm.moves cannot be none.")
        if "correlated" in settings.moves.names and problem.space.size > 2000:
            raise InputError("algorithm.moves: correlated is limited to 2,000 variables.")
        if settings.hot and settings.cold and settings.hot < settings.cold:
            raise InputError(f"algorithm.hot={settings.hot:g} must not be below algorithm.cold={settings.cold:g}.")
        settings.moves = catalogue.resolved("moves", settings.moves)
        settings.schedule = catalogue.resolved("schedule", settings.schedule, several=False)
        return settings


class Annealing(_Metropolis[AnnealingSettings]):
    Settings = AnnealingSettings

    def sized(self, given: AnnealingSettings, problem: Problem) -> AnnealingSettings:
        return given.model_copy(update={"islands": given.islands or max(problem.tuning.chains, given.parallel or 1)})

    def usual_horizon(self, sized: AnnealingSettings, problem: Problem) -> int:
        return (sized.islands or 1) * problem.tuning.usual_steps()

    def resolve(self, sized: AnnealingSettings, catalogue: Catalogue, horizon: int) -> Draft:
        problem, users = catalogue.problem, sized.given()
        cycles = 1 if sized.schedule.given() else max(1, int((horizon / problem.tuning.long_cooling()) ** 0.85))
        settings = self._with_defaults(sized, {"schedule": {"name": "geometric"}, "cycles": cycles}, catalogue)
        if not settings.schedule.names:
            raise InputError("algorithm.schedule cannot be none; `constant` holds one temperature.")
        name = settings.schedule.names[0]
        if name in ("logarithmic", "constant"):
            refuse(users, ["hot"], f"with the {name} schedule, which algorithm.cold sets")
        if (option := {"geometric": "p", "logarithmic": "c"}.get(name)) in settings.schedule.options:
            refuse(users, ["cold"], f"with algorithm.schedule.{option}")
        sweep = problem.space.size
        return Draft(settings, sweep, sweep * self.evaluation_seconds(problem), self.epoch_seconds(problem, horizon))

    def island(self, settings: AnnealingSettings, context: IslandContext) -> Island:
        needs_hot = settings.schedule.name not in ("constant", "logarithmic")
        are_given = bool(settings.cold and (settings.hot or not needs_hot))
        return Replicas(settings, ReplicaLayout(are_given, cycles=settings.cycles or 1), context)

    def coordinator(self, settings: AnnealingSettings, problem: Problem, rng: Array) -> Coordinator:
        return Thermostat(settings, problem)


class Tempering(_Metropolis[TemperingSettings]):
    Settings = TemperingSettings

    def sized(self, given: TemperingSettings, problem: Problem) -> TemperingSettings:
        islands, replicas, rungs = given.islands, given.replicas, len(given.ladder.temperatures or ())
        if not (islands or replicas or rungs) and (given.parallel or 1) > 2:  # an island makes one call at a time
            islands = given.parallel or 1
            replicas = math.ceil(problem.tuning.rungs() / islands)
        elif islands in (None, 1) and not replicas and not rungs:  # one replica would be no ladder
            islands = islands or 2
            replicas = problem.tuning.rungs() // islands
        elif not islands:
            islands = max(1, rungs // (replicas or 1)) if rungs else 2
        return given.model_copy(update={"islands": islands, "replicas": replicas or max(1, rungs // islands)})

    def usual_horizon(self, sized: TemperingSettings, problem: Problem) -> int:
        """A ladder's replicas help each other, so each needs less than a lone chain."""
        return (sized.islands or 1) * (sized.replicas or 1) * problem.tuning.usual_steps() // 4

    def resolve(self, sized: TemperingSettings, catalogue: Catalogue, horizon: int) -> Draft:
        problem, replicas = catalogue.problem, sized.replicas or 1
        settings = self._with_defaults(sized, _ladder_defaults(sized, problem), catalogue)
        _check_ladder(settings, sized.given(), problem)
        # Many rungs share each worker, and their swaps must be frequent.
        longest = EPOCH_SECONDS * (1 if problem.own_code else 2) * max(0.25, min(1, 2 / (settings.islands or 1)))
        sweep_seconds = problem.space.size * self.evaluation_seconds(problem)
        seconds = replicas * sweep_seconds, self.epoch_seconds(problem, horizon, longest)
        return Draft(settings, replicas * problem.space.size, *seconds, settings.swap_interval or 1)

    def island(self, settings: TemperingSettings, context: IslandContext) -> Island:
        are_given = bool(settings.ladder.temperatures or (settings.cold and settings.hot))
        return Replicas(
            settings, ReplicaLayout(are_given, True, settings.replicas or 1, settings.swap_interval), context
        )

    def coordinator(self, settings: TemperingSettings, problem: Problem, rng: Array) -> Coordinator:
        return Ladder(settings, problem, rng)


def _ladder_defaults(given: TemperingSettings, problem: Problem) -> Tree:
    ladder, size = given.ladder, problem.space.size
    defaults: Tree = {"ladder": {"name": "explicit" if ladder.temperatures else "adaptive"}}
    if given.schedule.names or (size > LONGEST_FIXED_LADDER and not (ladder.given() or given.hot or given.cold)):
        defaults["ladder"]["cooling"] = 0.1
    if (ladder.cooling or defaults["ladder"].get("cooling", 1)) < 1:
        defaults["schedule"] = {"name": "geometric"}
    if (given.replicas or 1) > 1:
        defaults["swap_interval"] = 1 if problem.own_code else max(1, min(10, 2**16 // size))
    return defaults


def _check_ladder(settings: TemperingSettings, users: Tree, problem: Problem) -> None:
    assert settings.islands and settings.replicas
    ladder, rungs = settings.ladder, settings.islands * settings.replicas
    check_memory("replicas", settings.replicas, problem)
    if settings.replicas == 1:
        refuse(users, ["swap_interval"], "with one replica an island")
    if ladder.name != "explicit":
        refuse(users, ["ladder.temperatures"], f"with the {ladder.name} ladder")
    elif len(ladder.temperatures or ()) != rungs:
        raise InputError(f"algorithm.ladder.temperatures must list {rungs} temperatures, one for each replica.")
    else:
        refuse(users, ["hot", "cold"], "with an explicit ladder")
