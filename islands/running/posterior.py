"""A sampler's outcome, read from its saved search."""

import math
from dataclasses import replace

import numpy as np

from ..cluster.backends import Backend
from ..config.schema import Algorithm, Config, Stop
from ..driver.exchange import Exchange
from ..driver.progress import Progress
from ..interrupt import Interrupt
from ..methods.catalogue import Catalogue
from ..methods.messages import Solution
from ..methods.sampling.coordinator import SamplingCoordinator
from ..methods.sampling.draws import Evidence
from ..methods.sampling.posterior import Posterior
from ..operators.runtime.compiling import Array
from ..operators.runtime.state import State
from ..planning.plan import Plan
from ..planning.resolve import resolve
from ..problems.custom.objective import Objective
from ..problems.custom.problem import CustomProblem
from .inner import search_to_end


def posterior_in(plan: Plan, search: State | None) -> Posterior:
    exchange = Exchange(plan)
    if search:
        exchange.restore(search["rounds"][0]["exchange"])
    coordinator = exchange.coordinators[0]
    assert isinstance(coordinator, SamplingCoordinator)
    return coordinator.posterior(search["islands"] if search else ())


def prior_mass(plan: Plan, interrupt: Interrupt) -> Evidence | None:
    """The user's prior need not be normalised over the space, so it is sampled alone to find its mass."""
    problem = plan.problem
    assert problem.log_prior
    prior = CustomProblem(Objective(problem.log_prior, problem.space, "max", problem.takes_batches))
    stop = Stop(evaluations=20_000 + 4000 * problem.space.size)
    given = Config(algorithm=Algorithm(name="sampling"), seed=plan.config.seed, stop=stop)
    inner = Plan(
        given, resolve(given, Catalogue(prior, plan.user_objects)), prior, plan.user_objects, starts=plan.starts
    )
    return posterior_in(inner, search_to_end(inner, Backend(), interrupt)[1]).evidence


def normalised(evidence: Evidence | None, mass: Evidence | None) -> Evidence | None:
    return evidence and mass and Evidence(evidence.log - mass.log, math.hypot(evidence.error, mass.error))


def with_mean_as_best(plan: Plan, progress: Progress, posterior: Posterior) -> Progress:
    if posterior.mean is None:
        return progress
    genes: Array = np.rint(posterior.mean).astype(plan.problem.space.dtype)
    measure = plan.problem.measure(plan.problem.resources())
    return replace(progress, best=Solution(genes, measure.kernel(genes, measure.extras)[0], 0.0))
