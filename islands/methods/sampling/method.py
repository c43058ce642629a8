"""Sampling as a method: its defaults, and the settings that would spoil its draws."""

from ...config.schema import Config
from ...config.tree import Tree, flatten
from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ...problems.base import Problem
from ...problems.tuning import LONGEST_FIXED_LADDER
from ..base import EPOCH_SECONDS, Coordinator, Draft, Method
from ..catalogue import Catalogue
from ..island import Island, IslandContext
from .coordinator import SamplingCoordinator
from .island import NO_EQUALITIES, Sampler, kept_genes
from .settings import SamplingSettings

MOST_DRAWS, MOST_VALUES = 100_000, 2**22
_SPOILING = ("migration", "algorithm.polish", "algorithm.groups", "problem.penalty")
_FOR_OPTIMISERS = ("stop.target", "stop.gap", "stop.patience")


class Sampling(Method[SamplingSettings]):
    Settings = SamplingSettings
    has_population, is_sampler = False, True

    def check_config(self, given: Config, problem: Problem) -> None:
        for key, value in flatten(given.given()).items():
            if key.startswith(_SPOILING) and value not in ("none", False):
                raise InputError(f"{key} would change the distribution of the draws, so sampling refuses it.")
            if key in _FOR_OPTIMISERS:
                raise InputError(f"{key} is for a search. End sampling with stop.ess, or with a budget.")
        if problem.noisy:
            raise InputError("A noisy objective cannot be sampled: a chain would stay on its luckiest values.")
        if problem.has_equalities:
            raise InputError(NO_EQUALITIES)

    def sized(self, given: SamplingSettings, problem: Problem) -> SamplingSettings:
        return given.model_copy(update={"islands": given.islands or max(4, given.parallel or 1)})

    def evaluation_seconds(self, problem: Problem) -> float:
        return max(problem.tuning.step_seconds(), 1e-5 * problem.is_black_box)

    def usual_horizon(self, sized: SamplingSettings, problem: Problem) -> int:
        if problem.is_black_box or problem.own_code:
            return 20_000 + 5000 * problem.space.size
        return (sized.islands or 1) * problem.tuning.usual_steps()

    def follows_schedule(self, settings: SamplingSettings) -> bool:
        return True

    def resolve(self, sized: SamplingSettings, catalogue: Catalogue, horizon: int) -> Draft:
        problem = catalogue.problem
        if not (temperature := sized.temperature or problem.tuning.temperature()):
            advice = "Give a log-likelihood with sense='max', or set" if problem.own_code else "Set"
            raise InputError(
                f"{advice} algorithm.temperature: solutions are drawn in proportion to "
                f"exp({'-' * (problem.sense == 'min')}value / temperature)."
            )
        if problem.log_prior and temperature != 1:
            raise InputError("algorithm.temperature would heat the prior too. Divide the log-likelihood instead.")
        is_too_large = problem.space.size > LONGEST_FIXED_LADDER or problem.output.shows_mean
        draws = max(400, min(MOST_DRAWS, MOST_VALUES // len(kept_genes(problem))))
        defaults: Tree = {
            "temperature": temperature,
            "warm_up": 0.4,
            "draws": draws,
            "replicas": 1 if is_too_large else None,
        }
        seconds = self.evaluation_seconds(problem)
        epoch_seconds = min(3 * EPOCH_SECONDS, seconds * horizon / 100)
        return Draft(SamplingSettings(**defaults | sized.given()), 1, seconds, epoch_seconds)

    def island(self, settings: SamplingSettings, context: IslandContext) -> Island:
        return Sampler(settings, context)

    def coordinator(self, settings: SamplingSettings, problem: Problem, rng: Array) -> Coordinator:
        return SamplingCoordinator(settings, problem, rng)
